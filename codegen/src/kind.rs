//! What the user registers: kinds, their versions, and how the versions differ.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, WebhookClientConfig,
};
use kube::CustomResourceExt;

use crate::Error;

/// A kind and all of its versions, which appear in the CRD in the order given.
///
/// Exactly one version is stored, so the others need `#[kube(storage = false)]`.
///
/// ```
/// # mod v1 {
/// #     #[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// #     #[kube(group = "example.com", version = "v1", kind = "Backup", namespaced)]
/// #     pub struct BackupSpec { pub schedule: String }
/// # }
/// # mod v1beta1 {
/// #     #[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// #     #[kube(group = "example.com", version = "v1beta1", kind = "Backup", namespaced, storage = false)]
/// #     pub struct BackupSpec { pub cron: String }
/// # }
/// use provreq_codegen::{Kind, Version};
///
/// let backup = Kind::new()
///     .version(Version::of::<v1::Backup>("v1"))
///     .version(Version::of::<v1beta1::Backup>("v1beta1"));
/// ```
///
/// # Errors
///
/// Nothing is checked here. [`Generator::run`](crate::Generator::run) refuses a kind that has no version,
/// one version twice, versions that differ in group, names or scope, or not exactly one that is stored.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Kind {
    pub(crate) versions: Vec<Version>,
    pub(crate) webhook: Option<WebhookClientConfig>,
    pub(crate) is_without_crd: bool,
    pub(crate) subfolder: Option<String>,
}

impl Kind {
    /// A kind with no versions yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a version.
    pub fn version(mut self, version: Version) -> Self {
        self.versions.push(version);
        self
    }

    /// Declares where the server finds the conversion webhook, and has its handler generated.
    pub fn webhook(mut self, client_config: WebhookClientConfig) -> Self {
        self.webhook = Some(client_config);
        self
    }

    /// Puts the CRD in a subfolder, for a kind that not everyone installs. `kubectl apply -f` then
    /// skips it, and it is in the module `crds::<name>`. The name has to be a Rust identifier.
    pub fn in_subfolder(mut self, name: &str) -> Self {
        self.subfolder = Some(name.into());
        self
    }

    /// Generates only clients and apply configurations, for a kind whose CRD is somebody else's.
    ///
    /// Its versions then need no schemas, and get no conversions.
    pub fn without_crd(mut self) -> Self {
        self.is_without_crd = true;
        self
    }
}

/// One version of a kind, and how it differs from the storage version.
///
/// In every declaration, `type_name` is the Rust name of a struct or enum in this version, and fields
/// and variants go by their Rust names.
///
/// ```
/// # mod v1beta1 {
/// #     #[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// #     #[kube(group = "example.com", version = "v1beta1", kind = "Backup", namespaced, storage = false)]
/// #     pub struct BackupSpec { pub cron: String }
/// # }
/// use provreq_codegen::Version;
///
/// // `cron` is called `schedule` in the stored version, which also has a field that this one lacks.
/// let older = Version::of::<v1beta1::Backup>("v1beta1")
///     .renamed("BackupSpec", "cron", "schedule")
///     .carried_from_storage("BackupSpec", "retention");
/// ```
///
/// # Errors
///
/// Nothing is checked here. [`Generator::run`](crate::Generator::run) refuses a difference that no
/// declaration accounts for, and a declaration that matches no difference.
#[derive(Clone, Debug)]
#[must_use]
pub struct Version {
    /// It is called only once the source has been read, since it can panic.
    pub(crate) crd: fn() -> CustomResourceDefinition,
    pub(crate) kind: String,
    name: String,
    /// The name of the root type in Rust.
    pub(crate) root_name: String,
    pub(crate) module: String,
    pub(crate) declarations: Vec<Declaration>,
}

impl Version {
    /// The root type `K`, which is public in `module` of its crate, such as `"v1"` or `"api::v1"`.
    ///
    /// The types that this module and those below it define are the version's own.
    pub fn of<K: CustomResourceExt>(module: &str) -> Self {
        let resource = K::api_resource();
        Self {
            crd: K::crd,
            kind: resource.kind,
            name: resource.version,
            root_name: std::any::type_name::<K>()
                .rsplit("::")
                .next()
                .unwrap_or_default()
                .into(),
            module: module.into(),
            declarations: Vec::new(),
        }
    }

    /// The field or variant `here` is called `in_storage` in the storage version.
    pub fn renamed(self, type_name: &str, here: &str, in_storage: &str) -> Self {
        self.declare(type_name, here, Change::Renamed(in_storage.into()))
    }

    /// Only the storage version has this field. In this version its value travels in the annotation
    /// `<group>/<storage version>-fields`, so that an update through this version keeps it.
    pub fn carried_from_storage(self, type_name: &str, field: &str) -> Self {
        self.declare(type_name, field, Change::OnlyInStorage(Absence::Carried))
    }

    /// The storage version lacks this field. Its value is stored in the annotation `<group>/<this version>-fields`.
    ///
    /// Versions that carry a field of the same name share its value. Give them one name with [`renamed`](Self::renamed).
    pub fn carried_to_storage(self, type_name: &str, field: &str) -> Self {
        self.declare(type_name, field, Change::OnlyHere(Absence::Carried))
    }

    /// Only the storage version has this field, and **an update through this version resets it** to its default.
    /// Kubernetes' API rules forbid that loss, so prefer [`carried_from_storage`](Self::carried_from_storage).
    pub fn only_in_storage(self, type_name: &str, field: &str) -> Self {
        self.declare(type_name, field, Change::OnlyInStorage(Absence::Dropped))
    }

    /// Only this version has this field. **It is dropped when stored,** and reads back as its default.
    /// Kubernetes' API rules forbid that loss, so prefer [`carried_to_storage`](Self::carried_to_storage).
    pub fn only_here(self, type_name: &str, field: &str) -> Self {
        self.declare(type_name, field, Change::OnlyHere(Absence::Dropped))
    }

    /// This field converts through two functions, given as paths such as `"crate::convert::to_millis"`.
    /// Each takes the field's value and returns the other version's.
    pub fn converted(
        self,
        type_name: &str,
        field: &str,
        to_storage: &str,
        from_storage: &str,
    ) -> Self {
        let change = Change::Converted {
            to_storage: to_storage.into(),
            from_storage: from_storage.into(),
            can_fail: false,
        };
        self.declare(type_name, field, change)
    }

    /// As [`converted`](Self::converted), for functions that return a `Result` whose error displays.
    ///
    /// The webhook reports an error with the object and the field. The two versions get `TryFrom` in place of `From`,
    /// and the types between the root and this field get neither.
    pub fn try_converted(
        self,
        type_name: &str,
        field: &str,
        to_storage: &str,
        from_storage: &str,
    ) -> Self {
        let change = Change::Converted {
            to_storage: to_storage.into(),
            from_storage: from_storage.into(),
            can_fail: true,
        };
        self.declare(type_name, field, change)
    }

    /// Both `From` impls between this type and its counterpart are written by hand.
    pub fn by_hand(self, type_name: &str) -> Self {
        self.declare(type_name, "", Change::ByHand)
    }

    pub(crate) fn refusal(&self, problems: Vec<String>) -> Error {
        Error::Refused {
            subject: format!("{} {}", self.kind, self.name),
            problems,
        }
    }

    fn declare(mut self, type_name: &str, member: &str, change: Change) -> Self {
        self.declarations.push(Declaration {
            type_name: type_name.into(),
            member: member.into(),
            change,
        });
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub type_name: String,
    pub member: String,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Renamed(String),
    OnlyInStorage(Absence),
    OnlyHere(Absence),
    Converted {
        to_storage: String,
        from_storage: String,
        can_fail: bool,
    },
    ByHand,
}

/// What becomes of a field in the version that lacks it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Absence {
    Dropped,
    Carried,
}

impl Declaration {
    pub fn is_carried(&self) -> bool {
        matches!(
            self.change,
            Change::OnlyHere(Absence::Carried) | Change::OnlyInStorage(Absence::Carried)
        )
    }

    /// Whether relabelling an object would be wrong even between schemas of one shape, as when seconds
    /// become milliseconds.
    pub fn changes_values(&self) -> bool {
        matches!(self.change, Change::Converted { .. } | Change::ByHand) || self.is_carried()
    }
}
