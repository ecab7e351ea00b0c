//! A real etcd and kube-apiserver on loopback, for tests and benchmarks.

mod binaries;
mod process;

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpListener,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    thread,
};

use anyhow::{Context, Result, ensure};
pub use binaries::{Binaries, DEFAULT_VERSION, VERSIONS};
use process::{Process, TempDir};

/// etcd has no authentication, so it listens on a socket in the private folder. It needs a port in the socket's name.
const ETCD_SOCKET: &str = "etcd:0";

/// Who a kubeconfig signs in as.
#[derive(Clone, Copy, Debug)]
pub enum User {
    /// May do anything.
    Admin,
    /// Is called `restricted`, and may do only what a test grants.
    Restricted,
}

/// A running control plane. It stops, and its files go, when this is dropped or the process dies.
pub struct ControlPlane {
    // Dropped in this order.
    controllers: Vec<Process>,
    server: Option<Process>,
    etcd: Process,
    dir: TempDir,
    binaries: Binaries,
    port: u16,
    has_service_accounts: bool,
    server_flags: Vec<String>,
}

impl ControlPlane {
    /// Starts one with no CRDs, which also checks who may set an owner reference, as some clusters do.
    pub fn start(binaries: &Binaries) -> Result<Self> {
        Self::start_with(
            binaries,
            &["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"],
        )
    }

    /// Starts one whose API server also has these flags.
    pub fn start_with(binaries: &Binaries, flags: &[&str]) -> Result<Self> {
        // A port that was free a moment ago can be taken by the time the server binds it.
        Self::try_start(binaries, flags).or_else(|_| Self::try_start(binaries, flags))
    }

    fn try_start(binaries: &Binaries, flags: &[&str]) -> Result<Self> {
        let dir = TempDir::new()?;
        let [port, ..] = free_ports()?;
        let etcd_url = format!("unix://{ETCD_SOCKET}");
        let peer_url = "unix://etcd-peer:0";
        let arguments = [
            "--data-dir=etcd".into(),
            "--unsafe-no-fsync".into(),
            "--quota-backend-bytes=8000000000".into(),
            format!("--listen-client-urls={etcd_url}"),
            format!("--advertise-client-urls={etcd_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
        ];
        let etcd = Process::spawn(&binaries.path("etcd"), &arguments, dir.path())?;
        let binaries = binaries.clone();
        let mut plane = Self {
            controllers: Vec::new(),
            server: None,
            etcd,
            dir,
            binaries,
            port,
            has_service_accounts: false,
            server_flags: flags.iter().map(ToString::to_string).collect(),
        };
        plane.rotate_tokens()?;
        plane.restart_server()?;
        Ok(plane)
    }

    /// Gives each user a new token, in its kubeconfig. The server accepts it from its next start.
    pub fn rotate_tokens(&self) -> Result<()> {
        let dir = self.dir.path();
        let mut tokens = String::new();
        for (user, groups) in [
            (User::Admin, "system:masters"),
            (User::Restricted, "restricted"),
        ] {
            let token = new_token()?;
            tokens += &format!("{token},{0},{0},{groups}\n", name(user));
            write_secret(&self.kubeconfig(user), &kubeconfig(dir, self.port, &token))?;
        }
        write_secret(&dir.join("tokens.csv"), &tokens)
    }

    /// Kills the API server and starts it again on the same port and data.
    pub fn restart_server(&mut self) -> Result<()> {
        self.server = None;
        let mut arguments = vec![
            format!("--secure-port={}", self.port),
            format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.100.0.0/24",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            // The server writes this key before it reads these flags.
            "--service-account-key-file=certs/apiserver.key",
            "--service-account-signing-key-file=certs/apiserver.key",
            "--service-account-issuer=https://127.0.0.1",
        ];
        arguments.extend(fixed.map(String::from));
        arguments.extend(self.server_flags.iter().cloned());
        if !self.has_service_accounts {
            arguments.push("--disable-admission-plugins=ServiceAccount".into());
        }
        let minor = self.binaries.server_minor()?;
        if minor < 20 {
            arguments.push("--insecure-port=0".into());
        }
        if minor >= 34 {
            // Mutating admission with no webhook to serve.
            arguments.push("--feature-gates=MutatingAdmissionPolicy=true".into());
            arguments.push("--runtime-config=admissionregistration.k8s.io/v1beta1=true".into());
        }
        let server = Process::spawn(
            &self.binaries.path("kube-apiserver"),
            &arguments,
            self.dir.path(),
        )?;

        // If etcd has died, the server would keep trying to reach it, so stop waiting.
        let waited = server.wait_until(|| self.etcd.check_running().is_err() || self.is_ready());
        self.etcd.check_running()?;
        waited?;
        self.server = Some(server);
        Ok(())
    }

    fn is_ready(&self) -> bool {
        ["/readyz", "/api/v1/namespaces/default"]
            .into_iter()
            .all(|path| {
                let arguments = ["get", "--request-timeout=5s", "--raw", path];
                self.kubectl(&arguments, "").is_ok()
            })
    }

    /// Starts kube-controller-manager with only its garbage collector and its quota controller. Install
    /// CRDs first, since it looks for new kinds only every 30 seconds.
    pub fn start_garbage_collector(&mut self) -> Result<()> {
        self.start_controller(
            "kube-controller-manager",
            "--controllers=garbagecollector,resourcequota",
        )
    }

    /// Restarts the API server so that pods get a token volume, as on any real cluster. A namespace then
    /// needs a `default` ServiceAccount before it takes pods.
    pub fn enable_service_accounts(&mut self) -> Result<()> {
        self.has_service_accounts = true;
        self.restart_server()
    }

    /// Starts the scheduler, and kube-controller-manager for garbage collection, Jobs, Deployments and quotas.
    /// There is still no kubelet.
    pub fn start_running_jobs(&mut self) -> Result<()> {
        self.start_controller("kube-scheduler", "--profiling=false")?;
        self.start_controller(
            "kube-controller-manager",
            "--controllers=garbagecollector,job,deployment,replicaset,statefulset,resourcequota",
        )
    }

    fn start_controller(&mut self, program: &str, argument: &str) -> Result<()> {
        let arguments = [
            "--kubeconfig=admin",
            "--leader-elect=false",
            "--secure-port=0",
            argument,
        ];
        let binary = self.binaries.path(program);
        ensure!(
            binary.is_file(),
            "{} has no {program}",
            self.binaries.dir().display()
        );
        self.controllers.push(Process::spawn(
            &binary,
            &arguments.map(String::from),
            self.dir.path(),
        )?);
        Ok(())
    }

    /// Runs another program in [`dir`](Self::dir) for as long as this does, and waits until it is ready.
    pub fn start_program(
        &mut self,
        binary: &Path,
        arguments: &[&str],
        variables: &[(&str, &str)],
        is_ready: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let program = Process::spawn_with(binary, &arguments, variables, self.dir.path())?;
        program.wait_until(|| is_ready(self))?;
        self.controllers.push(program);
        Ok(())
    }

    /// The folder of its files, in which the admin's kubeconfig is `admin`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The path of a kubeconfig.
    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.dir.path().join(name(user))
    }

    /// Where etcd listens.
    pub fn etcd_socket(&self) -> PathBuf {
        self.dir.path().join(ETCD_SOCKET)
    }

    /// Applies a file or folder of CRDs with kubectl, and waits until all CRDs are established.
    pub fn apply_crds(&self, path: &Path) -> Result<()> {
        self.kubectl(
            &["apply", "--validate=true", "-f", &path.to_string_lossy()],
            "",
        )?;
        // `kubectl wait` fails on a CRD that has no status yet, so it gets a second try.
        let wait = ["wait", "--for=condition=Established", "crd", "--all"];
        if self.kubectl(&wait, "").is_err() {
            self.kubectl(&wait, "")?;
        }
        Ok(())
    }

    /// Runs kubectl as the admin, and returns what it printed. If it fails, the error holds its standard error.
    pub fn kubectl(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Result<String> {
        let mut child = Command::new(self.binaries.path("kubectl"))
            .args([
                "--kubeconfig".as_ref(),
                self.kubeconfig(User::Admin).as_os_str(),
            ])
            .args(arguments)
            .env("HOME", self.dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run kubectl")?;
        let pipe = child.stdin.take();
        let stdin = stdin.as_ref();
        let Output {
            status,
            stdout,
            stderr,
        } = thread::scope(|scope| {
            // Write on another thread, so that neither side blocks on a full pipe.
            scope.spawn(|| pipe.map(|mut pipe| pipe.write_all(stdin)));
            child.wait_with_output()
        })?;
        ensure!(
            status.success(),
            "kubectl {}: {}",
            arguments.join(" "),
            String::from_utf8_lossy(&stderr).trim()
        );
        Ok(String::from_utf8(stdout)?)
    }
}

/// The server's port is open to every local user, so a token must not be guessable.
fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

fn write_secret(path: &Path, text: &str) -> Result<()> {
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)?;
    Ok(file.write_all(text.as_bytes())?)
}

fn name(user: User) -> &'static str {
    match user {
        User::Admin => "admin",
        User::Restricted => "restricted",
    }
}

fn kubeconfig(dir: &Path, port: u16, token: &str) -> String {
    let authority = dir.join("certs/apiserver.crt");
    format!(
        "apiVersion: v1
kind: Config
current-context: test
clusters: [{{name: test, cluster: {{server: 'https://127.0.0.1:{port}', certificate-authority: {authority:?}}}}}]
users: [{{name: test, user: {{token: '{token}'}}}}]
contexts: [{{name: test, context: {{cluster: test, user: test}}}}]
"
    )
}

/// Ports on loopback that were free a moment ago.
pub fn free_ports() -> Result<[u16; 3]> {
    let mut ports = [0; 3];
    // The listeners stay open until the end, so that the ports differ.
    let mut listeners = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        listeners.push(listener);
    }
    Ok(ports)
}
