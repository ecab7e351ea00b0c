//! A queue for one test.

use provreq_api::kueue::CONTROLLER_NAME;
use provreq_control_plane::NODE_GROUP_LABEL;
use serde_json::{Value, json};

use super::World;

pub const CPU_QUOTA: &str = "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota";

/// Its objects are all named after the world's node group. A null is left out.
pub struct Queue {
    pub flavor: Value,
    pub config: Value,
    pub check: Value,
    pub cluster: Value,
    pub local: Value,
}

/// One of Kueue's objects.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

impl Queue {
    /// With a quota of 12 CPUs, and no check.
    pub fn new(world: &World) -> Self {
        let name = &world.group;
        let flavors =
            json!([{ "name": name, "resources": [{ "name": "cpu", "nominalQuota": 12 }] }]);
        let groups = json!([{ "coveredResources": ["cpu"], "flavors": flavors }]);
        Self {
            flavor: object(
                "ResourceFlavor",
                name,
                json!({ "nodeLabels": { NODE_GROUP_LABEL: name } }),
            ),
            config: Value::Null,
            check: Value::Null,
            cluster: object(
                "ClusterQueue",
                name,
                json!({ "namespaceSelector": {}, "resourceGroups": groups }),
            ),
            local: object("LocalQueue", name, json!({ "clusterQueue": name })),
        }
    }

    pub fn with_check(mut self, config: Value) -> Self {
        let name = self.cluster["metadata"]["name"]
            .as_str()
            .unwrap()
            .to_owned();
        let reference = json!({ "apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": name });
        self.config = object("ProvisioningRequestConfig", &name, config);
        self.check = object(
            "AdmissionCheck",
            &name,
            json!({ "controllerName": CONTROLLER_NAME, "parameters": reference }),
        );
        self.with(
            "admissionChecksStrategy",
            json!({ "admissionChecks": [{ "name": name }] }),
        )
    }

    pub fn with_cpus(mut self, cpus: u32) -> Self {
        *self.cluster.pointer_mut(CPU_QUOTA).unwrap() = json!(cpus);
        self
    }

    /// Sets a field of the ClusterQueue's spec.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.cluster["spec"][field] = value;
        self
    }

    pub fn create(self, world: &World) -> Vec<Value> {
        let mut objects = vec![
            self.flavor,
            self.config,
            self.check,
            self.cluster,
            self.local,
        ];
        objects.retain(|object| !object.is_null());
        for object in &objects {
            world.create(object.clone());
        }
        objects
    }
}
