//! The annotations that tie a pod to a request.
//!
//! They belong on the pod or its template, not on its Job or Deployment. An annotated pod never
//! triggers an ordinary scale-up, even when the request it names does not exist.
//!
//! ```
//! use k8s_openapi::api::core::v1::PodTemplateSpec;
//! use provreq_api::{annotations::{self, Spelling}, classes};
//!
//! let mut template = PodTemplateSpec::default();
//! annotations::set(&mut template, "train", classes::CHECK_CAPACITY, Spelling::Current);
//! assert_eq!(annotations::request(&template), Some("train"));
//! ```

pub(crate) mod keys;

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Pod, PodTemplate, PodTemplateSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use self::keys::{ANNOTATION_KEYS, CLASS_KEYS, REQUEST_KEYS};
pub use self::keys::{CLASS_NAME, CONSUME_REQUEST};

/// Which keys [`set`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spelling {
    /// The current keys. Older ones are removed, so that they cannot name another request.
    #[default]
    Current,
    /// The current keys and the older ones.
    Both,
}

/// The name of the request that the pod consumes. The current key wins, even when empty.
pub fn request(pod: &impl PodLike) -> Option<&str> {
    read(pod, REQUEST_KEYS)
}

/// The class that the pod names. The current key wins, even when empty.
pub fn class(pod: &impl PodLike) -> Option<&str> {
    read(pod, CLASS_KEYS)
}

/// Makes the pod consume `request`.
pub fn set(pod: &mut impl PodLike, request: &str, class: &str, spelling: Spelling) {
    let annotations = pod.pod_metadata_mut().annotations.get_or_insert_default();
    for ((current, older), value) in ANNOTATION_KEYS.into_iter().zip([request, class]) {
        annotations.insert(current.into(), value.into());
        match spelling {
            Spelling::Current => annotations.remove(older),
            Spelling::Both => annotations.insert(older.into(), value.into()),
        };
    }
}

/// Makes the pod consume no request, by removing both annotations in both spellings.
///
/// A Pending pod can then trigger an ordinary scale-up again.
pub fn remove(pod: &mut impl PodLike) {
    if request(pod).is_none() && class(pod).is_none() {
        return;
    }
    let annotations = &mut pod.pod_metadata_mut().annotations;
    let present = annotations.get_or_insert_default();
    for (current, older) in ANNOTATION_KEYS {
        present.remove(current);
        present.remove(older);
    }
    annotations.take_if(|left| left.is_empty());
}

/// Moves older keys to their current spelling, and says whether there were any.
///
/// Where both are present the current value stays, as it is the one autoscalers use.
pub fn upgrade(pod: &mut impl PodLike) -> bool {
    let mut changed = false;
    for (current, older) in ANNOTATION_KEYS {
        if let Some(value) = annotations_of(pod)
            .and_then(|annotations| annotations.get(older))
            .cloned()
        {
            let annotations = pod.pod_metadata_mut().annotations.get_or_insert_default();
            annotations.remove(older);
            annotations.entry(current.into()).or_insert(value);
            changed = true;
        }
    }
    changed
}

/// A pod, or a template whose metadata ends up on pods.
pub trait PodLike {
    /// The metadata that the pod has or will have.
    fn pod_metadata(&self) -> Option<&ObjectMeta>;
    /// The same, created if absent.
    fn pod_metadata_mut(&mut self) -> &mut ObjectMeta;
}

impl PodLike for Pod {
    fn pod_metadata(&self) -> Option<&ObjectMeta> {
        Some(&self.metadata)
    }
    fn pod_metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl PodLike for PodTemplateSpec {
    fn pod_metadata(&self) -> Option<&ObjectMeta> {
        self.metadata.as_ref()
    }
    fn pod_metadata_mut(&mut self) -> &mut ObjectMeta {
        self.metadata.get_or_insert_default()
    }
}

impl PodLike for PodTemplate {
    fn pod_metadata(&self) -> Option<&ObjectMeta> {
        self.template.as_ref()?.pod_metadata()
    }
    fn pod_metadata_mut(&mut self) -> &mut ObjectMeta {
        self.template.get_or_insert_default().pod_metadata_mut()
    }
}

fn annotations_of(pod: &impl PodLike) -> Option<&BTreeMap<String, String>> {
    pod.pod_metadata()?.annotations.as_ref()
}

fn read<'a>(pod: &'a impl PodLike, (current, older): (&str, &str)) -> Option<&'a str> {
    let annotations = annotations_of(pod)?;
    annotations
        .get(current)
        .or_else(|| annotations.get(older))
        .map(String::as_str)
}
