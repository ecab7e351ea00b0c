//! The fields that are read of Kueue's other kinds, in `v1beta2` and `v1beta1`. Whatever is missing or malformed is empty.

use provreq_api::kueue::{CONTROLLER_NAME, QUEUE_LABEL};
use serde_json::Value;

use crate::{
    inventory::{
        self, ADMISSION_CHECK, CLUSTER_QUEUE, Inventory, LOCAL_QUEUE, WORKLOAD, items, text,
    },
    kinds::templates::holders,
};

/// Kueue's own limits, which also bound the work for each workload.
const MOST_GROUPS: usize = 16;
const MOST_IN_A_LIST: usize = 64;

/// The LocalQueue that a Workload, or an object of any other kind, is for.
pub fn queue_name(object: &Value) -> Option<&str> {
    let name = if inventory::type_of(object) == WORKLOAD {
        object["spec"]["queueName"].as_str()
    } else {
        [object, &object["spec"]["template"]]
            .into_iter()
            .chain(holders(object).into_iter().map(|holder| holder.value))
            .find_map(|it| it["metadata"]["labels"][QUEUE_LABEL].as_str())
    };
    name.filter(|name| !name.is_empty())
}

/// The condition of this type, if it has this status.
pub(crate) fn condition<'a>(object: &'a Value, type_: &str, status: bool) -> Option<&'a Value> {
    let status = if status { "True" } else { "False" };
    items(&object["status"]["conditions"])
        .iter()
        .find(|found| found["type"] == type_ && found["status"] == status)
}

/// Whether a LocalQueue or a ClusterQueue is on hold.
pub(crate) fn is_stopped(queue: &Value) -> bool {
    matches!(text(&queue["spec"]["stopPolicy"]), "Hold" | "HoldAndDrain")
}

/// Whether Kueue makes requests for the check of this name. `None` if that is not at hand.
pub(crate) fn makes_requests<'a>(all: &Inventory<'a>, check: &'a str) -> Option<bool> {
    Some(
        all.find(ADMISSION_CHECK, None, check)?.object["spec"]["controllerName"] == CONTROLLER_NAME,
    )
}

/// The queues of one workload, as far as they are at hand.
#[derive(Clone, Copy)]
pub(crate) struct Queues<'a> {
    pub local_name: &'a str,
    pub local: Option<&'a Value>,
    pub cluster_name: Option<&'a str>,
    pub cluster: Option<ClusterQueue<'a>>,
}

impl<'a> Queues<'a> {
    /// `None` if it names no queue.
    pub fn of(all: &Inventory<'a>, object: &'a Value) -> Option<Self> {
        let local_name = queue_name(object)?;
        let local = all
            .find(LOCAL_QUEUE, inventory::namespace(object), local_name)
            .map(|found| found.object);
        let admitted_to = object["status"]["admission"]["clusterQueue"].as_str();
        let cluster_name = admitted_to.or_else(|| local?["spec"]["clusterQueue"].as_str());
        let cluster = cluster_name.and_then(|name| all.find(CLUSTER_QUEUE, None, name));
        Some(Self {
            local_name,
            local,
            cluster_name,
            cluster: cluster.map(|found| ClusterQueue(found.object)),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ClusterQueue<'a>(pub &'a Value);

/// One of a ClusterQueue's admission checks.
pub(crate) struct CheckRule<'a> {
    pub name: &'a str,
    /// It applies only to workloads that get one of these. With none, to all.
    #[cfg_attr(
        not(all(feature = "manifest", feature = "validation")),
        expect(dead_code, reason = "only plans read it")
    )]
    pub on_flavors: &'a [Value],
}

/// Resources that a pod set gets from one flavor together.
#[derive(Clone, Copy)]
pub(crate) struct ResourceGroup<'a>(&'a Value);

impl<'a> ClusterQueue<'a> {
    pub fn name(self) -> &'a str {
        inventory::name(self.0)
    }

    pub fn checks(self) -> impl Iterator<Item = CheckRule<'a>> {
        let spec = &self.0["spec"];
        let older = if self.has_dropped_checks() {
            &[]
        } else {
            items(&spec["admissionChecks"])
        };
        let older = older.iter().map(|name| CheckRule {
            name: text(name),
            on_flavors: &[],
        });
        let rules = items(&spec["admissionChecksStrategy"]["admissionChecks"]).iter();
        let rules = rules.map(|rule| CheckRule {
            name: text(&rule["name"]),
            on_flavors: items(&rule["onFlavors"]),
        });
        older.chain(rules).take(MOST_IN_A_LIST)
    }

    /// Whether it lists checks in a field that only `v1beta1` has.
    pub fn has_dropped_checks(self) -> bool {
        !self.0["spec"]["admissionChecks"].is_null()
            && !text(&self.0["apiVersion"]).ends_with("/v1beta1")
    }

    pub fn can_borrow(self) -> bool {
        ["cohortName", "cohort"]
            .iter()
            .any(|key| !text(&self.0["spec"][key]).is_empty())
    }

    pub fn groups(self) -> impl Iterator<Item = ResourceGroup<'a>> {
        items(&self.0["spec"]["resourceGroups"])
            .iter()
            .take(MOST_GROUPS)
            .map(ResourceGroup)
    }
}

impl<'a> ResourceGroup<'a> {
    pub fn covers(self, resource: &str) -> bool {
        items(&self.0["coveredResources"])
            .iter()
            .take(MOST_IN_A_LIST)
            .any(|covered| covered == resource)
    }

    pub fn flavors(self) -> impl Iterator<Item = &'a str> {
        items(&self.0["flavors"])
            .iter()
            .take(MOST_IN_A_LIST)
            .map(|flavor| text(&flavor["name"]))
    }

    /// Each flavor's own quota, as written.
    pub fn quotas(self, resource: &str) -> impl Iterator<Item = &'a Value> {
        items(&self.0["flavors"])
            .iter()
            .take(MOST_IN_A_LIST)
            .map(move |flavor| {
                let found = items(&flavor["resources"])
                    .iter()
                    .take(MOST_IN_A_LIST)
                    .find(|it| it["name"] == resource);
                found.map_or(&Value::Null, |found| &found["nominalQuota"])
            })
    }
}
