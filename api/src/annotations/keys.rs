//! The keys of the annotations, in their current and older spellings.

/// Names the request whose capacity the pod uses. This one alone suffices.
pub const CONSUME_REQUEST: &str = "autoscaling.x-k8s.io/consume-provisioning-request";
/// Names the class of that request.
pub const CLASS_NAME: &str = "autoscaling.x-k8s.io/provisioning-class-name";

/// The current and the older key of the annotation that names the request.
pub const REQUEST_KEYS: (&str, &str) = (
    CONSUME_REQUEST,
    "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
);
/// The current and the older key of the annotation that names the class.
pub const CLASS_KEYS: (&str, &str) = (
    CLASS_NAME,
    "cluster-autoscaler.kubernetes.io/provisioning-class-name",
);
/// Each annotation's key with its older spelling, the only one that autoscalers 1.30.0 and 1.30.1 read.
pub const ANNOTATION_KEYS: [(&str, &str); 2] = [REQUEST_KEYS, CLASS_KEYS];
