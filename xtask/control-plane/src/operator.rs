//! Real operators of workloads, out of cluster.

use std::{
    env, fs,
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use provreq_envtest::plane::{ControlPlane, free_ports};

/// Where an operator is, and how it is run.
pub struct Operator {
    /// The environment variable that names its binary.
    pub variable: &'static str,
    /// The environment variable that names the folder with its CRDs and its `webhook/manifests.yaml`.
    pub manifests_variable: &'static str,
    /// The label of the pods that its webhooks are for.
    pub pod_label: &'static str,
    /// The folder of its CRDs, within that of its manifests.
    crds: &'static str,
    settings: Settings,
}

enum Settings {
    /// For one with webhooks, its own lines of the configuration file. `PORT` and `FOLDER` are filled in.
    File(&'static str),
    Flags(&'static [&'static str]),
}

/// JobSet's controller.
pub const JOB_SET: Operator = Operator {
    variable: "PROVREQ_JOBSET",
    manifests_variable: "PROVREQ_JOBSET_MANIFESTS",
    pod_label: "jobset.sigs.k8s.io/jobset-name",
    crds: "crd/bases",
    settings: Settings::File(
        "apiVersion: config.jobset.x-k8s.io/v1alpha1
internalCertManagement: {enable: false}
webhook: {host: 127.0.0.1, port: PORT, certDir: FOLDER}",
    ),
};

/// LeaderWorkerSet's controller.
pub const LEADER_WORKER_SET: Operator = Operator {
    variable: "PROVREQ_LWS",
    manifests_variable: "PROVREQ_LWS_MANIFESTS",
    pod_label: "leaderworkerset.sigs.k8s.io/name",
    crds: "crd/bases",
    settings: Settings::File(
        "apiVersion: config.lws.x-k8s.io/v1alpha1
internalCertManagement: {enable: false}
webhook: {host: 127.0.0.1, port: PORT, certDir: FOLDER}",
    ),
};

/// Kubeflow Trainer. It needs [`JOB_SET`] to run.
pub const TRAINER: Operator = Operator {
    variable: "PROVREQ_TRAINER",
    manifests_variable: "PROVREQ_TRAINER_MANIFESTS",
    crds: "crds",
    settings: Settings::File(
        "apiVersion: config.trainer.kubeflow.org/v1alpha1
certManagement: {enable: false}
webhook: {host: 127.0.0.1, port: PORT}",
    ),
    ..JOB_SET
};

/// KubeRay.
pub const KUBERAY: Operator = Operator {
    variable: "PROVREQ_KUBERAY",
    manifests_variable: "PROVREQ_KUBERAY_MANIFESTS",
    pod_label: "ray.io/cluster",
    crds: "crd/bases",
    settings: Settings::Flags(&[
        "--metrics-addr=0",
        "--health-probe-bind-address=0",
        "--enable-leader-election=false",
        // Its calls to Ray's dashboard then go to the API server.
        "--use-kubernetes-proxy",
    ]),
};

/// By default an operator listens on every address.
const COMMON_SETTINGS: &str = "kind: Configuration
health: {healthProbeBindAddress: '0'}
metrics: {bindAddress: '0'}
leaderElection: {leaderElect: false}";
/// One self-signed pair is its own authority.
const CERTIFICATE: &str = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=webhook \
                           -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt";
/// Where, below `TMPDIR`, an operator looks for that pair unless it is told otherwise.
const CERTIFICATES: &str = "k8s-webhook-server/serving-certs";

/// Where an operator's webhooks answer.
pub struct Webhooks {
    /// Without a path.
    pub url: String,
    /// The PEM of their authority.
    pub authority: Vec<u8>,
    /// The file that has their configurations.
    pub manifests: PathBuf,
}

impl Operator {
    /// Applies its CRDs and starts it. If it has webhooks, their configurations are for the caller to create.
    pub fn start(&self, plane: &mut ControlPlane) -> Result<Option<Webhooks>> {
        let binary = path_in(self.variable)?;
        let manifests = path_in(self.manifests_variable)?;
        apply_crds(plane, &manifests.join(self.crds))?;
        let own_settings = match self.settings {
            Settings::File(lines) => lines,
            Settings::Flags(flags) => {
                let arguments = [&["--kubeconfig=admin"], flags].concat();
                plane.start_program(&binary, &arguments, &[], |_| true)?;
                return Ok(None);
            }
        };

        let folder = plane.dir().join(self.variable);
        let certificates = folder.join(CERTIFICATES);
        fs::create_dir_all(&certificates)?;
        openssl(CERTIFICATE, &certificates)?;
        let [port, ..] = free_ports()?;
        let own_settings = own_settings
            .replace("PORT", &port.to_string())
            .replace("FOLDER", &format!("{certificates:?}"));
        let config = format!("{COMMON_SETTINGS}\n{own_settings}\n");
        fs::write(folder.join("config.yaml"), config)?;
        let config = format!("--config={}/config.yaml", self.variable);
        plane.start_program(
            &binary,
            &["--kubeconfig=admin", &config],
            &[("TMPDIR", &folder.to_string_lossy())],
            |_| TcpStream::connect(("127.0.0.1", port)).is_ok(),
        )?;
        Ok(Some(Webhooks {
            url: format!("https://127.0.0.1:{port}"),
            authority: fs::read(certificates.join("tls.crt"))?,
            manifests: manifests.join("webhook/manifests.yaml"),
        }))
    }
}

/// They take the place of any stand-ins.
fn apply_crds(plane: &ControlPlane, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.ends_with("kustomization.yaml") {
            continue;
        }
        let file = format!("--filename={}", path.display());
        plane.kubectl(&["apply", "--server-side", "--force-conflicts", &file], "")?;
        // kubectl's wait fails at once on a CRD that has no conditions yet.
        let wait = || plane.kubectl(&["wait", "--for=condition=Established", &file], "");
        if wait().is_err() {
            thread::sleep(Duration::from_secs(2));
            wait()?;
        }
    }
    Ok(())
}

/// The file or folder that an environment variable names.
pub(crate) fn path_in(variable: &str) -> Result<PathBuf> {
    let path = env::var_os(variable).with_context(|| format!("{variable} is not set"))?;
    let path = Path::new(&path).canonicalize();
    path.with_context(|| format!("{variable} names no file"))
}

pub(crate) fn openssl(line: &str, folder: &Path) -> Result<()> {
    let output = Command::new("openssl")
        .args(line.split_whitespace())
        .current_dir(folder)
        .output()
        .context("cannot run openssl")?;
    ensure!(
        output.status.success(),
        "openssl {line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
