//! How the provisioning flow marks the attempts of a provision.

use provreq_api::names;

/// The label that names the provision.
pub const PROVISION_LABEL: &str = "provreq/provision";
/// The label that names the search, which may delete a request and make another in its place.
pub const SEARCH_LABEL: &str = "provreq/search";
/// The annotation on a request that is followed by another if it fails or expires.
pub const RETRIED_ANNOTATION: &str = "provreq/retried";
/// The annotation that says how many requests the provision needs, if that is more than one.
pub const PARTS_ANNOTATION: &str = "provreq/parts";
/// The annotation that numbers the attempt.
pub const ATTEMPT_ANNOTATION: &str = "provreq/attempt";

/// The provision's name, or its hash if it cannot be a label's value.
pub fn label_value(name: &str) -> String {
    match names::check_label_value(name) {
        Ok(()) => name.into(),
        Err(_) => sha1_smol::Sha1::from(name).digest().to_string(),
    }
}

/// The name of the part that begins with this pod set. Its hash keeps it from being another provision's name.
pub fn part_name(provision: &str, pod_set: &str) -> String {
    let digest = sha1_smol::Sha1::from(format!("{provision} {pod_set}")).digest();
    format!("{provision}-{pod_set}-{:.8}", digest.to_string())
}
