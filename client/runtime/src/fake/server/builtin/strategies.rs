//! The rules that differ between built-in kinds, which kube-apiserver keeps in each kind's strategy.

use provreq_schema::names;
use serde_json::{Value, json};

use super::{events::EVENTS_GROUP, jobs, secrets};

const ADMISSION: &str = "admissionregistration.k8s.io";
const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy)]
pub(in crate::fake) struct Strategy {
    group: &'static str,
    kind: &'static str,
    pub name: NameRule,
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
pub(in crate::fake) enum NameRule {
    /// Of at most this length.
    Subdomain(usize),
    Label,
    /// A label that starts with a letter.
    Service,
    /// Whatever can be part of a URL.
    Any,
}

/// Which changes increment the generation.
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
const NEEDS_VERSION: Put = Put {
    creates: false,
    needs_version: true,
};

const fn plain(group: &'static str, kind: &'static str) -> Strategy {
    Strategy {
        group,
        kind,
        name: NameRule::Subdomain(253),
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

const fn with_generation(group: &'static str, kind: &'static str) -> Strategy {
    Strategy {
        generation: Generation::Spec,
        ..plain(group, kind)
    }
}

const fn of_rbac(kind: &'static str) -> Strategy {
    Strategy {
        name: NameRule::Any,
        put: CREATES,
        ..plain(RBAC, kind)
    }
}

/// What holds for every custom kind.
pub(in crate::fake) const CUSTOM: Strategy = Strategy {
    put: NEEDS_VERSION,
    ..with_generation("", "")
};

const EVENT: Strategy = Strategy {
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

const STRATEGIES: &[Strategy] = &[
    Strategy {
        changed_immutable_field: secrets::changed_data,
        ..plain("", "ConfigMap")
    },
    Strategy {
        put: CREATES,
        ..plain("", "Endpoints")
    },
    Strategy {
        group: "",
        name: NameRule::Any,
        ..EVENT
    },
    Strategy {
        put: CREATES,
        ..plain("", "LimitRange")
    },
    Strategy {
        name: NameRule::Label,
        selectable: &["status.phase"],
        prepare: |namespace| namespace["status"] = json!({ "phase": "Active" }),
        ..plain("", "Namespace")
    },
    Strategy {
        selectable: &["spec.unschedulable=false"],
        ..plain("", "Node")
    },
    Strategy {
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
        ..with_generation("", "Pod")
    },
    with_generation("", "PodTemplate"),
    Strategy {
        orphans: true,
        has_scale: true,
        selectable: &["status.replicas=0"],
        ..with_generation("", "ReplicationController")
    },
    Strategy {
        selectable: &["type"],
        fill_defaults: secrets::fill_defaults,
        changed_immutable_field: secrets::changed_data_or_type,
        ..plain("", "Secret")
    },
    Strategy {
        name: NameRule::Service,
        put: CREATES,
        selectable: &["spec.clusterIP", "spec.type=ClusterIP"],
        ..plain("", "Service")
    },
    Strategy {
        put: NEEDS_VERSION,
        ..with_generation(ADMISSION, "MutatingWebhookConfiguration")
    },
    with_generation(ADMISSION, "ValidatingAdmissionPolicy"),
    with_generation(ADMISSION, "ValidatingAdmissionPolicyBinding"),
    Strategy {
        put: NEEDS_VERSION,
        ..with_generation(ADMISSION, "ValidatingWebhookConfiguration")
    },
    Strategy {
        put: NEEDS_VERSION,
        is_free_form: true,
        ..with_generation("apiextensions.k8s.io", "CustomResourceDefinition")
    },
    Strategy {
        is_free_form: true,
        ..plain("apps", "ControllerRevision")
    },
    with_generation("apps", "DaemonSet"),
    Strategy {
        generation: Generation::SpecAndAnnotations,
        has_scale: true,
        ..plain("apps", "Deployment")
    },
    Strategy {
        has_scale: true,
        selectable: &["status.replicas=0"],
        ..with_generation("apps", "ReplicaSet")
    },
    Strategy {
        name: NameRule::Label,
        has_scale: true,
        ..with_generation("apps", "StatefulSet")
    },
    Strategy {
        name: NameRule::Subdomain(52),
        ..with_generation("batch", "CronJob")
    },
    Strategy {
        name: NameRule::Subdomain(63),
        orphans: true,
        selectable: &["status.successful>status.succeeded=0"],
        fill_defaults: jobs::fill_defaults,
        prepare: jobs::generate_selector,
        changed_immutable_field: jobs::changed_immutable_field,
        ..with_generation("batch", "Job")
    },
    Strategy {
        name: NameRule::Any,
        selectable: &["spec.signerName"],
        ..plain("certificates.k8s.io", "CertificateSigningRequest")
    },
    Strategy {
        put: Put {
            creates: true,
            needs_version: true,
        },
        ..plain("coordination.k8s.io", "Lease")
    },
    with_generation("discovery.k8s.io", "EndpointSlice"),
    EVENT,
    with_generation(FLOW_CONTROL, "FlowSchema"),
    with_generation(FLOW_CONTROL, "PriorityLevelConfiguration"),
    with_generation(NETWORKING, "Ingress"),
    with_generation(NETWORKING, "IngressClass"),
    with_generation(NETWORKING, "NetworkPolicy"),
    Strategy {
        name: NameRule::Any,
        put: NEEDS_VERSION,
        ..with_generation("policy", "PodDisruptionBudget")
    },
    of_rbac("ClusterRole"),
    of_rbac("ClusterRoleBinding"),
    of_rbac("Role"),
    of_rbac("RoleBinding"),
    with_generation("scheduling.k8s.io", "PriorityClass"),
];

impl Strategy {
    pub fn of(group: &str, kind: &str) -> Self {
        STRATEGIES
            .iter()
            .find(|strategy| (strategy.group, strategy.kind) == (group, kind))
            .copied()
            .unwrap_or(plain("", ""))
    }
}

impl NameRule {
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
