//! Provisioning class names, and the parameter and detail keys that go with them.
//!
//! A class is a plain string, so a vendor's own works wherever these do.
//!
//! ```
//! use provreq_api::classes;
//!
//! assert_eq!(classes::replacement("check-capacity.kubernetes.io"), Some(classes::CHECK_CAPACITY));
//! assert_eq!(classes::suggestion("check-capasity.autoscaling.x-k8s.io"), Some(classes::CHECK_CAPACITY));
//! assert_eq!(classes::suggestion("check-capacity.example.com"), None);
//! ```

use strsim::osa_distance;

/// Books room on nodes that the cluster has or is already getting, and adds none.
pub const CHECK_CAPACITY: &str = "check-capacity.autoscaling.x-k8s.io";
/// Adds the nodes for all of the pods in one scale-up, or none of them.
pub const BEST_EFFORT_ATOMIC_SCALE_UP: &str = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
/// On GKE, waits in a queue until all of the nodes can be had together.
pub const GKE_QUEUED_PROVISIONING: &str = "queued-provisioning.gke.io";

/// The classes that an autoscaler is known to act on.
pub const WORKING: &[&str] = &[
    CHECK_CAPACITY,
    BEST_EFFORT_ATOMIC_SCALE_UP,
    GKE_QUEUED_PROVISIONING,
];

/// Names from earlier releases and proposals that no autoscaler acts on, each with its replacement.
pub const RETIRED: &[(&str, &str)] = &[
    ("check-capacity.kubernetes.io", CHECK_CAPACITY),
    ("atomic-scale-up.kubernetes.io", BEST_EFFORT_ATOMIC_SCALE_UP),
    (
        "atomic-scale-up.autoscaling.x-k8s.io",
        BEST_EFFORT_ATOMIC_SCALE_UP,
    ),
    (
        "best-effort-atomic-scale-up.kubernetes.io",
        BEST_EFFORT_ATOMIC_SCALE_UP,
    ),
];

/// The working class to use in place of a retired one.
pub fn replacement(class: &str) -> Option<&'static str> {
    RETIRED
        .iter()
        .find(|(retired, _)| *retired == class)
        .map(|(_, working)| *working)
}

/// The working class that `class` seems to be a misspelling of.
///
/// `None` for working and retired names, and for a name under somebody else's domain.
pub fn suggestion(class: &str) -> Option<&'static str> {
    const MAX_MISSPELLING_LENGTH: usize = 80;
    if class.len() > MAX_MISSPELLING_LENGTH
        || WORKING.contains(&class)
        || replacement(class).is_some()
    {
        return None;
    }
    let class = class.to_ascii_lowercase();
    let (label, domain) = split(&class);
    let working = WORKING.iter().map(|name| (*name, *name));
    // The replacement of the closest name, and how far that name's first label is from ours.
    let mut best = None;
    for (name, replacement) in working.chain(RETIRED.iter().copied()) {
        let (known_label, _) = split(name);
        let is_near = osa_distance(&class, name) <= 1
            || (is_upstream(domain) && is_close(label, known_label));
        let distance = osa_distance(label, known_label);
        if is_near && best.is_none_or(|(_, least)| distance < least) {
            best = Some((replacement, distance));
        }
    }
    best.map(|(replacement, _)| replacement)
}

/// Splits a class into its first label and its domain.
fn split(class: &str) -> (&str, &str) {
    class.split_once('.').unwrap_or((class, ""))
}

/// Whether a domain is one of the known classes' own, allowing for typos.
fn is_upstream(domain: &str) -> bool {
    const LONG: [&str; 3] = [
        "autoscaling.x-k8s.io",
        "autoscaling.kubernetes.io",
        "kubernetes.io",
    ];
    const SHORT: [&str; 5] = ["", "x-k8s.io", "k8s.io", "gke.com", "autoscaling.gke.io"];
    SHORT.contains(&domain)
        || LONG
            .iter()
            .any(|known| known.starts_with(domain) || osa_distance(domain, known) <= 3)
        || osa_distance(domain, "gke.io") <= 1
}

fn is_close(label: &str, known: &str) -> bool {
    osa_distance(label, known) <= 3 || (label.len() >= 5 && known.contains(label))
}

/// Keys of `spec.parameters`. Letter case matters.
pub mod parameters {
    /// Check-capacity, from autoscaler 1.32: `true` fails the request when there is no room, where
    /// otherwise it would be tried again.
    pub const NO_RETRY: &str = "noRetry";
    /// Check-capacity, from autoscaler 1.33: the autoscaler instance that takes the request. The
    /// default instance then ignores it.
    pub const PROCESSOR_INSTANCE: &str = "processorInstance";
    /// GKE's queue only: how many seconds after its creation the request fails if still waiting.
    pub const VALID_UNTIL_SECONDS: &str = "ValidUntilSeconds";
    /// GKE's queue: how many seconds the nodes run before they are deleted.
    pub const MAX_RUN_DURATION_SECONDS: &str = "maxRunDurationSeconds";
    /// GKE's queue: set to [`OBTAINABILITY`] to let GKE choose the zone.
    pub const CAPACITY_SEARCH_STRATEGY: &str = "capacitySearchStrategy";

    /// The one known value of [`CAPACITY_SEARCH_STRATEGY`]. It fails beside a zone node selector.
    pub const OBTAINABILITY: &str = "OBTAINABILITY";
    /// What GKE assumes without [`MAX_RUN_DURATION_SECONDS`]: seven days.
    pub const DEFAULT_MAX_RUN_DURATION_SECONDS: u32 = 604_800;
}

/// Keys that GKE writes to `status.provisioningClassDetails`.
pub mod details {
    /// The instance group that holds the nodes.
    pub const NODE_GROUP_NAME: &str = "NodeGroupName";
    /// The resize request, which is also the value of the nodes' [`GKE_NODE_LABEL`](super::GKE_NODE_LABEL).
    pub const RESIZE_REQUEST_NAME: &str = "ResizeRequestName";
    /// The node pool that holds the nodes.
    pub const NODE_POOL_NAME: &str = "NodePoolName";
    /// The nodes' accelerator.
    pub const ACCELERATOR_TYPE: &str = "AcceleratorType";
    /// The zone that GKE chose.
    pub const SELECTED_ZONE: &str = "SelectedZone";
    /// Whether GKE created the node pool by itself.
    pub const NODE_POOL_AUTO_PROVISIONED: &str = "NodePoolAutoProvisioned";
    /// The PodTemplate that the nodes are for.
    pub const POD_TEMPLATE_NAME: &str = "PodTemplateName";
    /// How GKE obtains the nodes.
    pub const PROVISIONING_MODE: &str = "ProvisioningMode";
    /// The zones in which GKE has committed to nodes.
    pub const COMMITTED_ZONES: &str = "CommittedZones";
    /// The instance groups in which GKE has committed to nodes.
    pub const COMMITTED_NODE_GROUPS: &str = "CommittedNodeGroups";
    /// The zones in which GKE obtained more than was needed.
    pub const OVERPROVISIONED_ZONES: &str = "OverprovisionedZones";
}

/// The label on nodes from GKE's queue, valued [`details::RESIZE_REQUEST_NAME`].
pub const GKE_NODE_LABEL: &str = "autoscaling.gke.io/provisioning-request";
/// The key of the `true:NoSchedule` taint on nodes from GKE's queue.
pub const GKE_QUEUED_TAINT: &str = "cloud.google.com/gke-queued";
