//! A stand-in for Cluster Autoscaler.

use futures::StreamExt;
use provreq_api::{
    classes::{self, parameters},
    v1::ProvisioningRequest,
};
use tokio::task::{AbortHandle, JoinSet};

use super::{Script, request_client::RequestClient, runner::ScriptRunner};
use crate::{Clientset, informer::Event};

/// A test double that writes conditions from a script. **It schedules nothing and looks at no nodes.**
///
/// Like the real one, it fails a request whose template is missing or goes during the booking, and ignores
/// unknown classes and requests for a `processorInstance`. It also leaves alone a request that already has
/// conditions. Its types, statuses, reasons and times are the real ones', and its messages are its own.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// use std::time::Duration;
/// use provreq_client::fake::{FakeCluster, Script, ScriptedAutoscaler};
///
/// let cluster = FakeCluster::new();
/// let _autoscaler = ScriptedAutoscaler::new(Script::new().fail("Expired", "no capacity for 7 days"))
///     .then(Script::new().no_capacity().wait(Duration::from_mins(1)).provision())
///     .spawn(cluster.unobserved_client());
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ScriptedAutoscaler {
    scripts: Vec<Script>,
    namespace: Option<String>,
}

/// A running [`ScriptedAutoscaler`], which stops when this is dropped.
#[derive(Debug)]
#[must_use = "the autoscaler stops when this is dropped"]
pub struct RunningAutoscaler(AbortHandle);

impl ScriptedAutoscaler {
    /// Plays this script for the first request, and for all later ones unless more are added.
    pub fn new(script: Script) -> Self {
        Self {
            scripts: vec![script],
            namespace: None,
        }
    }

    /// Plays this script for the next request. The last script serves all that remain.
    pub fn then(mut self, script: Script) -> Self {
        self.scripts.push(script);
        self
    }

    /// Acts only in this namespace, so that tests can share a control plane.
    pub fn namespace(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..self
        }
    }

    /// Starts acting on the requests of a fake or of a test control plane.
    pub fn spawn(self, client: kube::Client) -> RunningAutoscaler {
        RunningAutoscaler(tokio::spawn(self.run(Clientset::new(client))).abort_handle())
    }

    async fn run(mut self, clients: Clientset) {
        let all = clients.autoscaling().all_provisioning_requests();
        let mut events = match &self.namespace {
            Some(namespace) => all.in_namespace(namespace).informer().events(),
            None => all.informer().events(),
        };
        let mut runners = JoinSet::new();
        while let Some(event) = events.next().await {
            // Drop the tasks that have finished.
            while runners.try_join_next().is_some() {}
            if let Event::Added(request) = event
                && is_ours(&request)
            {
                let script = if self.scripts.len() > 1 {
                    self.scripts.remove(0)
                } else {
                    self.scripts[0].clone()
                };
                let client = RequestClient::new(&clients, &request);
                runners.spawn(async move {
                    let script = if client.is_impossible().await {
                        Script::new().no_capacity()
                    } else {
                        script
                    };
                    ScriptRunner::new(client).run(script).await;
                });
            }
        }
    }
}

impl Drop for RunningAutoscaler {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn is_ours(request: &ProvisioningRequest) -> bool {
    let class = request.spec.provisioning_class_name.as_str();
    let has_instance = request
        .parameter(parameters::PROCESSOR_INSTANCE)
        .is_some_and(|name| !name.is_empty());
    classes::WORKING.contains(&class)
        && !(class == classes::CHECK_CAPACITY && has_instance)
        && request.conditions().is_empty()
}
