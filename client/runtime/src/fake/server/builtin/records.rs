//! One record for each built-in kind that differs from the rest.

use provreq_schema::names;
use serde_json::{Value, json};

use super::{events::EVENTS_GROUP, jobs, secrets};

const ADMISSION: &str = "admissionregistration.k8s.io";
const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy)]
pub(in crate::fake) struct Record {
    group: &'static str,
    kind: &'static str,
    pub name: Name,
    pub generation: Generation,
    pub put: Put,
    /// Whether a delete without a policy leaves its dependents.
    pub orphans: bool,
    pub has_scale: bool,
    /// Whether it holds JSON of any form, in which a null and an empty list mean something.
    pub is_free_form: bool,
    /// The fields that a selector may use. `>` leads to where the value is, and `=` to what an absent one counts as.
    pub selectable: &'static [&'static str],
    pub fill_defaults: fn(&mut Value),
    /// Adds what the server generates for a new object, which has its name and uid.
    pub prepare: fn(&mut Value),
    /// The field that differs between the new object and the old, and may not.
    pub changed_immutable_field: fn(&Value, &Value) -> Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(in crate::fake) enum Name {
    /// Of at most this length.
    Subdomain(usize),
    Label,
    /// A label that starts with a letter.
    Service,
    /// Whatever can be part of a URL.
    Any,
}

/// Which changes the generation counts.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::fake) enum Generation {
    None,
    Spec,
    SpecAndAnnotations,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::fake) struct Put {
    pub creates: bool,
    pub needs_version: bool,
}

const CREATES: Put = Put {
    creates: true,
    needs_version: false,
};
const BY_VERSION: Put = Put {
    creates: false,
    needs_version: true,
};

const fn plain(group: &'static str, kind: &'static str) -> Record {
    Record {
        group,
        kind,
        name: Name::Subdomain(253),
        generation: Generation::None,
        put: Put {
            creates: false,
            needs_version: false,
        },
        orphans: false,
        has_scale: false,
        is_free_form: false,
        selectable: &[],
        fill_defaults: |_| {},
        prepare: |_| {},
        changed_immutable_field: |_, _| None,
    }
}

const fn counted(group: &'static str, kind: &'static str) -> Record {
    Record {
        generation: Generation::Spec,
        ..plain(group, kind)
    }
}

const fn of_rbac(kind: &'static str) -> Record {
    Record {
        name: Name::Any,
        put: CREATES,
        ..plain(RBAC, kind)
    }
}

/// What holds for every custom kind.
pub(in crate::fake) const CUSTOM: Record = Record {
    put: BY_VERSION,
    ..counted("", "")
};

const EVENT: Record = Record {
    put: CREATES,
    selectable: &[
        "involvedObject.apiVersion",
        "involvedObject.fieldPath",
        "involvedObject.kind",
        "involvedObject.name",
        "involvedObject.namespace",
        "involvedObject.resourceVersion",
        "involvedObject.uid",
        "reason",
        "reportingComponent",
        "source>source.component",
        "type",
    ],
    ..plain(EVENTS_GROUP, "Event")
};

const RECORDS: &[Record] = &[
    Record {
        changed_immutable_field: secrets::changed_data,
        ..plain("", "ConfigMap")
    },
    Record {
        put: CREATES,
        ..plain("", "Endpoints")
    },
    Record {
        group: "",
        name: Name::Any,
        ..EVENT
    },
    Record {
        put: CREATES,
        ..plain("", "LimitRange")
    },
    Record {
        name: Name::Label,
        selectable: &["status.phase"],
        prepare: |namespace| namespace["status"] = json!({ "phase": "Active" }),
        ..plain("", "Namespace")
    },
    Record {
        selectable: &["spec.unschedulable=false"],
        ..plain("", "Node")
    },
    Record {
        selectable: &[
            "spec.hostNetwork=false",
            "spec.nodeName",
            "spec.restartPolicy=Always",
            "spec.schedulerName=default-scheduler",
            "spec.serviceAccountName",
            "status.nominatedNodeName",
            "status.phase",
            "status.podIP",
        ],
        prepare: |pod| pod["status"] = json!({ "phase": "Pending" }),
        ..counted("", "Pod")
    },
    counted("", "PodTemplate"),
    Record {
        orphans: true,
        has_scale: true,
        selectable: &["status.replicas=0"],
        ..counted("", "ReplicationController")
    },
    Record {
        selectable: &["type"],
        fill_defaults: secrets::fill_defaults,
        changed_immutable_field: secrets::changed_data_or_type,
        ..plain("", "Secret")
    },
    Record {
        name: Name::Service,
        put: CREATES,
        selectable: &["spec.clusterIP", "spec.type=ClusterIP"],
        ..plain("", "Service")
    },
    Record {
        put: BY_VERSION,
        ..counted(ADMISSION, "MutatingWebhookConfiguration")
    },
    counted(ADMISSION, "ValidatingAdmissionPolicy"),
    counted(ADMISSION, "ValidatingAdmissionPolicyBinding"),
    Record {
        put: BY_VERSION,
        ..counted(ADMISSION, "ValidatingWebhookConfiguration")
    },
    Record {
        put: BY_VERSION,
        is_free_form: true,
        ..counted("apiextensions.k8s.io", "CustomResourceDefinition")
    },
    Record {
        is_free_form: true,
        ..plain("apps", "ControllerRevision")
    },
    counted("apps", "DaemonSet"),
    Record {
        generation: Generation::SpecAndAnnotations,
        has_scale: true,
        ..plain("apps", "Deployment")
    },
    Record {
        has_scale: true,
        selectable: &["status.replicas=0"],
        ..counted("apps", "ReplicaSet")
    },
    Record {
        name: Name::Label,
        has_scale: true,
        ..counted("apps", "StatefulSet")
    },
    Record {
        name: Name::Subdomain(52),
        ..counted("batch", "CronJob")
    },
    Record {
        name: Name::Subdomain(63),
        orphans: true,
        selectable: &["status.successful>status.succeeded=0"],
        fill_defaults: jobs::fill_defaults,
        prepare: jobs::generate_selector,
        changed_immutable_field: jobs::changed_immutable_field,
        ..counted("batch", "Job")
    },
    Record {
        name: Name::Any,
        selectable: &["spec.signerName"],
        ..plain("certificates.k8s.io", "CertificateSigningRequest")
    },
    Record {
        put: Put {
            creates: true,
            needs_version: true,
        },
        ..plain("coordination.k8s.io", "Lease")
    },
    counted("discovery.k8s.io", "EndpointSlice"),
    EVENT,
    counted(FLOW_CONTROL, "FlowSchema"),
    counted(FLOW_CONTROL, "PriorityLevelConfiguration"),
    counted(NETWORKING, "Ingress"),
    counted(NETWORKING, "IngressClass"),
    counted(NETWORKING, "NetworkPolicy"),
    Record {
        name: Name::Any,
        put: BY_VERSION,
        ..counted("policy", "PodDisruptionBudget")
    },
    of_rbac("ClusterRole"),
    of_rbac("ClusterRoleBinding"),
    of_rbac("Role"),
    of_rbac("RoleBinding"),
    counted("scheduling.k8s.io", "PriorityClass"),
];

impl Record {
    pub fn of(group: &str, kind: &str) -> Self {
        RECORDS
            .iter()
            .find(|record| (record.group, record.kind) == (group, kind))
            .copied()
            .unwrap_or(plain("", ""))
    }
}

impl Name {
    /// The rule that a name breaks.
    pub fn check(self, name: &str) -> Result<(), String> {
        match self {
            Self::Subdomain(longest) if name.len() > longest => {
                Err(format!("may have at most {longest} characters"))
            }
            Self::Subdomain(_) => names::check_object_name(name).map_err(|rule| rule.to_string()),
            Self::Service if name.starts_with(|first: char| first.is_ascii_digit()) => {
                Err("must start with a letter".into())
            }
            Self::Label | Self::Service => {
                names::check_namespace(name).map_err(|rule| rule.to_string())
            }
            Self::Any if name.contains(['/', '%']) || matches!(name, "." | "..") => {
                Err("cannot be part of a URL".into())
            }
            Self::Any => Ok(()),
        }
    }
}
