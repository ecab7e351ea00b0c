//! What the fake knows of built-in kinds beyond how their lists merge. Other defaults and checks are absent.

mod events;
mod jobs;

use base64::{Engine, prelude::BASE64_STANDARD};
pub(super) use events::{EVENTS_GROUP, as_core_event, as_newer_event};
use provreq_schema::names;
use serde_json::{Value, json};

use super::{
    KindSpec, Refusal, status,
    store::{finalizers, is_deleting},
};
use crate::fake::{items, set, text};

const WITH_GENERATION: &str = "CronJob CustomResourceDefinition DaemonSet Deployment EndpointSlice FlowSchema Ingress \
    IngressClass Job MutatingWebhookConfiguration NetworkPolicy Pod PodDisruptionBudget PodTemplate PriorityClass \
    PriorityLevelConfiguration ReplicaSet ReplicationController StatefulSet ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration";
const CREATED_BY_PUT: &str =
    "ClusterRole ClusterRoleBinding Endpoints Event Lease LimitRange Role RoleBinding Service";
const UPDATED_ONLY_BY_VERSION: &str = "CustomResourceDefinition Lease MutatingWebhookConfiguration PodDisruptionBudget ValidatingWebhookConfiguration";
const ORPHANING: &str = "Job ReplicationController";
pub(super) const SCALED: &str = "Deployment ReplicaSet ReplicationController StatefulSet";

/// The fields that a selector may use. `>` leads to where the value is, and `=` to what an absent one counts as.
const SELECTABLE: [(&str, &str); 10] = [
    ("CertificateSigningRequest", "spec.signerName"),
    (
        "Event",
        "involvedObject.apiVersion involvedObject.fieldPath involvedObject.kind involvedObject.name \
         involvedObject.namespace involvedObject.resourceVersion involvedObject.uid reason reportingComponent \
         source>source.component type",
    ),
    ("Job", "status.successful>status.succeeded=0"),
    ("Namespace", "status.phase"),
    ("Node", "spec.unschedulable=false"),
    (
        "Pod",
        "spec.hostNetwork=false spec.nodeName spec.restartPolicy=Always spec.schedulerName=default-scheduler \
         spec.serviceAccountName status.nominatedNodeName status.phase status.podIP",
    ),
    ("ReplicaSet", "status.replicas=0"),
    ("ReplicationController", "status.replicas=0"),
    ("Secret", "type"),
    ("Service", "spec.clusterIP spec.type=ClusterIP"),
];

/// A field that a selector may use.
pub(super) struct Selectable {
    pub name: String,
    /// Where it is in the stored object.
    pub pointer: String,
    pub when_absent: String,
}

impl Selectable {
    pub fn parse(spelling: &str) -> Self {
        let (field, when_absent) = spelling.split_once('=').unwrap_or((spelling, ""));
        let (name, path) = field.split_once('>').unwrap_or((field, field));
        Self {
            name: name.into(),
            pointer: format!("/{}", path.replace('.', "/")),
            when_absent: when_absent.into(),
        }
    }
}

pub(super) fn selectable(group: &str, kind: &str) -> Vec<Selectable> {
    let fields =
        SELECTABLE.iter().filter(|(known, _)| *known == kind).flat_map(|(_, fields)| fields.split(' '));
    let mut fields: Vec<_> = fields.map(Selectable::parse).collect();
    if group == EVENTS_GROUP {
        events::rename_selectable(&mut fields);
    }
    fields
}

impl KindSpec {
    /// Whether this is one of the built-in kinds that are named, with spaces between.
    pub(super) fn is_one_of(&self, kinds: &str) -> bool {
        self.crd.is_none() && kinds.split(' ').any(|kind| kind == self.kind)
    }

    pub(super) fn has_generation(&self) -> bool {
        self.crd.is_some() || self.is_one_of(WITH_GENERATION)
    }

    pub(super) fn is_created_by_put(&self) -> bool {
        self.is_one_of(CREATED_BY_PUT)
    }

    pub(super) fn needs_version_to_update(&self) -> bool {
        self.crd.is_some() || self.is_one_of(UPDATED_ONLY_BY_VERSION)
    }

    pub(super) fn orphans_by_default(&self) -> bool {
        self.is_one_of(ORPHANING)
    }
}

/// Makes an object as it is after passing through Go's types.
pub(super) fn decode(kind: &KindSpec, object: &mut Value) {
    // These hold free-form JSON, in which a null and an empty list mean something.
    if !kind.is_one_of("ControllerRevision CustomResourceDefinition") {
        drop_empty(object);
    }
    for field in ["annotations", "labels"] {
        if let Some(metadata) = object.get_mut("metadata").filter(|metadata| metadata[field] == json!({})) {
            set(metadata, field, Value::Null);
        }
    }
    if kind.is_one_of("Secret") {
        decode_secret(object);
    } else if kind.is_one_of("Job") {
        jobs::fill_defaults(object);
    }
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                drop_empty(item);
            }
        }
        Value::Object(members) => members.retain(|_, member| {
            drop_empty(member);
            !member.is_null() && (!member.is_array() || !items(member).is_empty())
        }),
        _ => {}
    }
}

fn decode_secret(secret: &mut Value) {
    let Some(members) = secret.as_object_mut() else { return };
    members.entry("type").or_insert("Opaque".into());
    let Some(Value::Object(texts)) = members.remove("stringData").filter(|texts| *texts != json!({})) else {
        return;
    };
    let data = members.entry("data").or_insert(json!({}));
    for (key, value) in texts {
        set(data, &key, BASE64_STANDARD.encode(text(&value)).into());
    }
}

/// Adds what the server generates for a new object, which has its name and uid.
pub(super) fn prepare(kind: &KindSpec, object: &mut Value) {
    if kind.is_one_of("Job") {
        jobs::generate_selector(object);
    } else if kind.is_one_of("Pod") {
        object["status"] = json!({ "phase": "Pending" });
    } else if kind.is_one_of("Namespace") {
        object["status"] = json!({ "phase": "Active" });
    }
}

pub(super) fn check_labels(object: &Value) -> Result<(), Refusal> {
    for (key, value) in object["metadata"]["labels"].as_object().into_iter().flatten() {
        let verdict = names::check_label_key(key).and(names::check_label_value(text(value)));
        verdict.map_err(|error| {
            status::invalid_field("metadata.labels", &format!("{key:?}: {value} {error}"))
        })?;
    }
    Ok(())
}

pub(super) fn check_update(kind: &KindSpec, new: &Value, old: &Value) -> Result<(), Refusal> {
    check_labels(new)?;
    if is_deleting(old) && finalizers(new).iter().any(|finalizer| !finalizers(old).contains(finalizer)) {
        return Err(status::invalid_field(
            "metadata.finalizers",
            "none can be added while the object is being deleted",
        ));
    }
    let mut frozen = Vec::new();
    if kind.is_one_of("ConfigMap Secret") && old["immutable"] == true {
        frozen.extend(["immutable", "data", "binaryData"]);
    }
    if kind.is_one_of("Secret") {
        frozen.push("type");
    }
    let mut changed = frozen.into_iter().find(|field| new[field] != old[field]);
    if kind.is_one_of("Job") {
        changed = jobs::changed_immutable_field(new, old);
    }
    changed.map_or(Ok(()), |field| Err(status::invalid_field(field, "field is immutable")))
}

/// For how many seconds a deleted object stays, unless the call asks for less. Only a running pod does.
pub(super) fn grace_period(object: &Value, requested: Option<i64>) -> i64 {
    let is_running_pod = object["apiVersion"] == "v1"
        && object["kind"] == "Pod"
        && !text(&object["spec"]["nodeName"]).is_empty()
        && !matches!(text(&object["status"]["phase"]), "Succeeded" | "Failed");
    if !is_running_pod {
        return 0;
    }
    match (object["metadata"]["deletionGracePeriodSeconds"].as_i64(), requested) {
        (Some(granted), _) => granted.min(requested.unwrap_or(granted)),
        (None, _) => requested.or(object["spec"]["terminationGracePeriodSeconds"].as_i64()).unwrap_or(30),
    }
}
