//! A real Kueue, out of cluster.

use std::{fs, net::TcpStream};

use anyhow::Result;
use provreq_envtest::plane::{ControlPlane, free_ports};

use crate::operator::{openssl, path_in};

/// The environment variable that names a kueue binary.
pub const KUEUE_VARIABLE: &str = "PROVREQ_KUEUE";
/// The environment variable that names the folder `config/components` of the same release of Kueue.
pub const KUEUE_MANIFESTS_VARIABLE: &str = "PROVREQ_KUEUE_MANIFESTS";

/// Kueue keeps a certificate only if it is like one that it would have made: RSA, with these names, for ten years.
const CERTIFICATES: [&str; 4] = [
    "genrsa -traditional -out ca.key 2048",
    "genrsa -traditional -out tls.key 2048",
    "req -x509 -days 3650 -key ca.key -out ca.crt -subj /CN=kueue-ca -addext subjectAltName=DNS:kueue-ca",
    "req -x509 -days 3650 -key tls.key -out tls.crt -CA ca.crt -CAkey ca.key -subj /CN=kueue \
     -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth \
     -addext subjectAltName=DNS:kueue-webhook-service.kueue-system.svc,IP:127.0.0.1",
];

/// Starts the Kueue that [`KUEUE_VARIABLE`] names. `install` gets the URL of its webhooks and the PEM of their
/// authority, and has to apply its CRDs and webhook configurations. The request's CRD has to exist.
/// `settings` are more lines for its configuration.
pub fn start_kueue(
    plane: &mut ControlPlane,
    settings: &str,
    install: impl FnOnce(&ControlPlane, &str, &[u8]) -> Result<()>,
) -> Result<()> {
    let binary = path_in(KUEUE_VARIABLE)?;
    let certificates = plane.dir().join("kueue-certificates");
    fs::create_dir(&certificates)?;
    for line in CERTIFICATES {
        openssl(line, &certificates)?;
    }
    plane.kubectl(&["create", "namespace", "kueue-system"], "")?;
    let files = format!("--from-file={}", certificates.display());
    plane.kubectl(
        &[
            "create",
            "secret",
            "generic",
            "kueue-webhook-server-cert",
            "--namespace=kueue-system",
            &files,
        ],
        "",
    )?;

    let [port, ..] = free_ports()?;
    install(
        plane,
        &format!("https://127.0.0.1:{port}"),
        &fs::read(certificates.join("ca.crt"))?,
    )?;
    let config = format!(
        "apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
health: {{healthProbeBindAddress: '0'}}
metrics: {{bindAddress: '0'}}
webhook: {{host: 127.0.0.1, port: {port}, certDir: {certificates:?}}}
leaderElection: {{leaderElect: false}}
featureGates: {{VisibilityOnDemand: false}}
integrations: {{frameworks: [batch/job, pod, deployment]}}
{settings}
"
    );
    fs::write(plane.dir().join("kueue.yaml"), config)?;
    let arguments = ["--kubeconfig=admin", "--config=kueue.yaml"];
    plane.start_program(&binary, &arguments, &[], |_| {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
}
