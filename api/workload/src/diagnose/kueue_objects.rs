//! Reads fields of Kueue's objects, in `v1beta2` and `v1beta1`. A missing or malformed field reads as empty.

use jiff::Timestamp;
use provreq_api::kueue::{CONTROLLER_NAME, QUEUE_LABEL};
use provreq_schema::quantity;
use serde_json::Value;

use crate::{
    inventory::{
        self, ADMISSION_CHECK, CLUSTER_QUEUE, Inventory, KUEUE_CONFIGURATION, LOCAL_QUEUE,
        WORKLOAD, items, text,
    },
    kinds::{Kind, templates::template_nodes},
};

/// Kueue's own limits, which also bound the work for each workload.
const MAX_RESOURCE_GROUPS: usize = 16;
const MAX_LIST_ITEMS: usize = 64;
/// The LocalQueue that takes every workload of its namespace which names no other.
pub const DEFAULT_QUEUE: &str = "default";
pub(crate) const MULTI_KUEUE: &str = "kueue.x-k8s.io/multikueue";

/// The LocalQueue that a Workload, or an object of any other kind, is for.
pub fn queue_name(object: &Value) -> Option<&str> {
    let name = if inventory::type_of(object) == WORKLOAD {
        object["spec"]["queueName"].as_str()
    } else {
        [object, &object["spec"]["template"]]
            .into_iter()
            .chain(
                template_nodes(object)
                    .into_iter()
                    .map(|template_node| template_node.value),
            )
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

/// Whether the AdmissionCheck of this name is a provisioning check. Returns `None` if it was not read.
pub(crate) fn makes_requests<'a>(all: &Inventory<'a>, check: &'a str) -> Option<bool> {
    let check = all.find(ADMISSION_CHECK, None, check)?;
    Some(check.object["spec"]["controllerName"] == CONTROLLER_NAME)
}

/// The LocalQueue and ClusterQueue of one workload. Each object is `None` if it was not read.
#[derive(Clone, Copy)]
pub(crate) struct Queues<'a> {
    pub local_name: &'a str,
    pub local: Option<&'a Value>,
    pub cluster_name: Option<&'a str>,
    pub cluster: Option<ClusterQueue<'a>>,
}

impl<'a> Queues<'a> {
    /// Returns `None` if the object names no queue.
    pub fn of(all: &Inventory<'a>, object: &'a Value) -> Option<Self> {
        let local_name = queue_name(object).or_else(|| default_queue(all, object))?;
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

    /// Returns when the later of the two queues was created or became active.
    pub fn usable_since(&self) -> Option<Timestamp> {
        let mut latest = None;
        for queue in [self.local, self.cluster.map(|queue| queue.0)]
            .into_iter()
            .flatten()
        {
            let active = condition(queue, "Active", true);
            let activated = active.and_then(|it| inventory::time(&it["lastTransitionTime"]));
            latest = latest.max(activated).max(inventory::created(queue));
        }
        latest
    }
}

/// Kueue's webhook puts a new workload in the LocalQueue `default`. A stored workload without the label is older than
/// that queue, so it stays out.
fn default_queue<'a>(all: &Inventory<'a>, object: &'a Value) -> Option<&'static str> {
    if Kind::of_plannable(object).is_none() || inventory::is_live(object) {
        return None;
    }
    all.find(LOCAL_QUEUE, inventory::namespace(object), DEFAULT_QUEUE)?;
    Some(DEFAULT_QUEUE)
}

/// Whether Kueue's configuration, if it was read, excludes this resource from all quotas.
pub(crate) fn is_excluded(all: &Inventory, resource: &str) -> bool {
    let Some(configuration) = all.all(KUEUE_CONFIGURATION).last() else {
        return false;
    };
    let resources = &configuration.object["resources"];
    let mut prefixes = items(&resources["excludeResourcePrefixes"])
        .iter()
        .take(MAX_LIST_ITEMS);
    let mut transformations = items(&resources["transformations"])
        .iter()
        .take(MAX_LIST_ITEMS);
    prefixes.any(|prefix| resource.starts_with(text(prefix)))
        || transformations.any(|rule| rule["input"] == resource && rule["strategy"] == "Replace")
}

/// Whether Kueue's configuration has it ignore the resources that a queue does not cover.
pub(crate) fn ignores_uncovered(all: &Inventory) -> bool {
    let configuration = all.all(KUEUE_CONFIGURATION).last();
    configuration
        .is_some_and(|it| it.object["resources"]["quotaCheckStrategy"] == "IgnoreUndeclared")
}

#[derive(Clone, Copy)]
pub(crate) struct ClusterQueue<'a>(pub &'a Value);

/// One of a ClusterQueue's admission checks.
pub(crate) struct CheckRule<'a> {
    pub name: &'a str,
    /// The check applies only to workloads that get one of these flavors. If the list is empty, it applies to all.
    pub on_flavors: &'a [Value],
}

/// Resources that a pod set gets from one flavor together.
#[derive(Clone, Copy)]
pub(crate) struct ResourceGroup<'a> {
    position: usize,
    value: &'a Value,
}

/// A ClusterQueue's quotas for one flavor.
#[derive(Clone, Copy)]
pub(crate) struct FlavorQuota<'a> {
    group: usize,
    position: usize,
    value: &'a Value,
}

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
        older.chain(rules).take(MAX_LIST_ITEMS)
    }

    /// Whether it lists checks in a field that only `v1beta1` has.
    pub fn has_dropped_checks(self) -> bool {
        !self.0["spec"]["admissionChecks"].is_null()
            && !text(&self.0["apiVersion"]).ends_with("/v1beta1")
    }

    /// Whether the queue has a provisioning check, or a check that was not read.
    pub fn may_make_requests(self, all: &Inventory<'a>) -> bool {
        self.checks()
            .any(|rule| makes_requests(all, rule.name) != Some(false))
    }

    pub fn cohort(self) -> Option<&'a str> {
        let names = ["cohortName", "cohort"].map(|key| text(&self.0["spec"][key]));
        names.into_iter().find(|name| !name.is_empty())
    }

    pub fn groups(self) -> impl Iterator<Item = ResourceGroup<'a>> {
        let groups = items(&self.0["spec"]["resourceGroups"])
            .iter()
            .take(MAX_RESOURCE_GROUPS);
        groups
            .enumerate()
            .map(|(position, value)| ResourceGroup { position, value })
    }

    /// Returns how much the queue's workloads have reserved, or `None` if its status does not say.
    pub fn reserved(self, flavor: &str, resource: &str) -> Option<i128> {
        amount(&self.reservation(flavor, resource)?["total"])
    }

    /// Whether the queue has borrowed some of this resource from its cohort.
    pub fn borrows(self, flavor: &str, resource: &str) -> bool {
        let borrowed = self
            .reservation(flavor, resource)
            .and_then(|it| amount(&it["borrowed"]));
        borrowed > Some(0)
    }

    fn reservation(self, flavor: &str, resource: &str) -> Option<&'a Value> {
        let (_, of_flavor) = named(&self.0["status"]["flavorsReservation"], flavor)?;
        Some(named(&of_flavor["resources"], resource)?.1)
    }
}

impl<'a> ResourceGroup<'a> {
    pub fn covered(self) -> impl Iterator<Item = &'a str> {
        items(&self.value["coveredResources"])
            .iter()
            .take(MAX_LIST_ITEMS)
            .map(text)
    }

    pub fn covers(self, resource: &str) -> bool {
        self.covered().any(|covered| covered == resource)
    }

    pub fn flavors(self) -> impl Iterator<Item = FlavorQuota<'a>> {
        let flavors = items(&self.value["flavors"]).iter().take(MAX_LIST_ITEMS);
        flavors
            .enumerate()
            .map(move |(position, value)| FlavorQuota {
                group: self.position,
                position,
                value,
            })
    }

    /// Where it is in its ClusterQueue, as a JSON pointer.
    pub fn pointer(self) -> String {
        format!("/spec/resourceGroups/{}", self.position)
    }
}

impl<'a> FlavorQuota<'a> {
    pub fn name(self) -> &'a str {
        text(&self.value["name"])
    }

    pub fn nominal(self, resource: &str) -> Option<i128> {
        amount(&named(&self.value["resources"], resource)?.1["nominalQuota"])
    }

    /// Where it is in its ClusterQueue, as a JSON pointer.
    pub fn pointer(self) -> String {
        format!(
            "/spec/resourceGroups/{}/flavors/{}",
            self.group, self.position
        )
    }

    pub fn pointer_to(self, resource: &str) -> Option<String> {
        let (position, _) = named(&self.value["resources"], resource)?;
        Some(format!("{}/resources/{position}", self.pointer()))
    }
}

/// The item of a list that has this name, with its position.
fn named<'a>(list: &'a Value, name: &str) -> Option<(usize, &'a Value)> {
    let mut all = items(list)
        .iter()
        .take(MAX_RESOURCE_GROUPS * MAX_LIST_ITEMS)
        .enumerate();
    all.find(|(_, item)| item["name"] == name)
}

/// Parses a quantity into billionths of a unit. YAML may have turned it into a number.
pub(crate) fn amount(written: &Value) -> Option<i128> {
    match written {
        Value::String(text) => quantity::nanos(text),
        other => quantity::nanos(&other.to_string()),
    }
}
