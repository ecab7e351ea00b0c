//! A real Cluster Autoscaler, whose kwok provider adds Node objects and no machines.

use anyhow::Result;
use provreq_envtest::plane::{ControlPlane, free_ports};

use crate::operator::path_in;

/// The environment variable that names a cluster-autoscaler binary.
pub const AUTOSCALER_VARIABLE: &str = "PROVREQ_AUTOSCALER";
/// The label whose value says which group a node is in.
pub const NODE_GROUP_LABEL: &str = "pool";

/// Starts the autoscaler that [`AUTOSCALER_VARIABLE`] names. `node_list` is a `List` with a Node for each
/// group, in YAML or JSON. Our CRDs and one Ready node have to exist.
pub fn start_autoscaler(plane: &mut ControlPlane, node_list: &str) -> Result<()> {
    let binary = path_in(AUTOSCALER_VARIABLE)?;

    let config = format!(
        "{{apiVersion: v1alpha1, readNodesFrom: configmap, nodegroups: {{fromNodeLabelKey: {NODE_GROUP_LABEL}}}, \
         nodes: {{skipTaint: true}}, configmap: {{name: kwok-provider-templates}}}}"
    );
    for (name, key, text) in [
        ("kwok-provider-config", "config", &*config),
        ("kwok-provider-templates", "templates", node_list),
    ] {
        let entry = format!("--from-literal={key}={text}");
        plane.kubectl(
            &[
                "create",
                "configmap",
                name,
                "--namespace=kube-system",
                &entry,
            ],
            "",
        )?;
    }

    let [port, ..] = free_ports()?;
    let arguments = [
        "--cloud-provider=kwok",
        "--kubeconfig=admin",
        &format!("--address=127.0.0.1:{port}"),
        "--leader-elect=false",
        "--enable-provisioning-requests",
        "--capacity-buffer-controller-enabled",
        "--capacity-buffer-pod-injection-enabled",
        "--capacity-quotas-enabled",
        "--scan-interval=2s",
        // One test's broken nodes must not halt it for the others.
        "--ok-total-unready-count=1000",
    ];
    let variables = [
        ("KUBECONFIG", "admin"),
        ("KWOK_PROVIDER_MODE", "local"),
        ("POD_NAMESPACE", "kube-system"),
    ];
    let status = [
        "get",
        "configmap",
        "cluster-autoscaler-status",
        "--namespace=kube-system",
    ];
    plane.start_program(&binary, &arguments, &variables, |plane| {
        plane.kubectl(&status, "").is_ok()
    })
}
