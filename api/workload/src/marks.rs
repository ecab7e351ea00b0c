//! How the provisioning flow marks the attempts of a provision.

use provreq_api::names;

/// The label that names the provision or, where that has several parts, the object's own part.
pub const PROVISION_LABEL: &str = "provreq/provision";
/// The label that names the whole provision, on the requests of all its parts.
pub const PARENT_LABEL: &str = "provreq/search";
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
        Err(_) => hash(name),
    }
}

/// The name of the part that begins with this pod set. Its hash keeps it from being another provision's name.
pub fn part_name(provision: &str, pod_set: &str) -> String {
    let suffix = short_hash(&format!("{provision} {pod_set}"));
    format!("{provision}-{pod_set}-{suffix}")
}

/// The SHA-1 of the text, as 40 hexadecimal digits.
pub(crate) fn hash(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()
}

/// The first 8 digits of [`hash`], as a suffix that tells names apart.
pub(crate) fn short_hash(text: &str) -> String {
    hash(text)[..8].to_owned()
}
