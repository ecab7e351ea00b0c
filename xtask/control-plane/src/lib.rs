//! The test control plane, with the programs of other projects that this one's tests run beside it.

mod autoscaler;
mod kueue;
mod operator;

pub use autoscaler::{AUTOSCALER_VARIABLE, NODE_GROUP_LABEL, start_autoscaler};
pub use kueue::{KUEUE_MANIFESTS_VARIABLE, KUEUE_VARIABLE, start_kueue};
pub use operator::{JOB_SET, KUBERAY, LEADER_WORKER_SET, Operator, TRAINER, Webhooks};
pub use provreq_envtest::plane::{Binaries, ControlPlane, DEFAULT_VERSION, User, VERSIONS};
