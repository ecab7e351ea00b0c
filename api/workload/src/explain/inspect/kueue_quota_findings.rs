//! Findings for a workload whose quota other workloads are using.

use serde_json::{Value, json};

use super::{blocked_workload::BlockedWorkload, fixes, format::short_list};
use crate::{
    diagnose::{
        PodState,
        kueue_objects::{ClusterQueue, Queues, condition},
        usage::Shortage,
    },
    finding::{Code, Finding, Kubectl, title},
    inventory::{self, items, text},
};

impl<'a> BlockedWorkload<'_, 'a> {
    pub fn waiting_for_quota(&self) -> Finding {
        if let Some(queue) = self.queue() {
            if self.waits_for_its_own_pods(queue) {
                return self.rollout();
            }
            let shortage = self
                .evidence
                .usage()
                .shortage(&self.evidence.all, queue, self.workload);
            if let Shortage::LentOut {
                borrowers,
                is_never_reclaimed,
            } = shortage
            {
                return self.lent_out(queue, &borrowers, is_never_reclaimed);
            }
        }
        self.finding_with_messages(
            Code::WaitingForQuota,
            "other workloads have the quota that it needs",
        )
        .details(self.holders())
        .advise("wait for them to end")
    }

    pub fn behind_another(&self) -> Finding {
        Finding::new(
            Code::WaitingForQuota,
            "its queue is StrictFIFO, so Kueue judges it only after those ahead of it",
        )
        .details(self.holders())
        .check(
            "check the first of them",
            Kubectl::new("get workloads.kueue.x-k8s.io -A"),
        )
    }

    pub fn admission_blocked(&self) -> Finding {
        let message = "Kueue admits nothing until the pods of another workload are ready";
        let mut finding = self.finding_with_messages(Code::AdmissionBlocked, message);
        let unready = self.evidence.usage().unready();
        if !unready.is_empty() {
            let names = short_list(unready.iter().map(|workload| self.name_of(workload)));
            finding = finding.detail(format!("admitted, and not ready: {names}"));
        }
        let advice = "check why those are not ready; this is waitForPodsReady.blockAdmission in Kueue's configuration";
        finding.advise(advice)
    }

    pub fn preempted(&self) -> Finding {
        let preempted = condition(self.workload, "Preempted", true);
        let evicted = condition(self.workload, "Evicted", true);
        let preemption = preempted.or(evicted).unwrap_or(&Value::Null);
        let kueue_message = text(&preemption["message"]);
        let preemptor = between(kueue_message, "(UID: ", ',')
            .and_then(|uid| self.evidence.usage().workload(uid));
        let preemptor_queue = between(kueue_message, "preemptor path: ", ';')
            .and_then(|path| path.rsplit('/').next());
        let by = match (preemptor, preemptor_queue) {
            (Some(preemptor), _) => self.name_of(preemptor),
            (None, Some(queue)) => format!("a workload of the ClusterQueue {queue}"),
            (None, None) => "another workload".into(),
        };
        let message = format!("Kueue preempted it for {by}, and has put it back in the queue");
        // Kueue's own message names the preemptor only by its uid.
        let finding = Finding::new(Code::Preempted, message).details(self.holders());
        match text(&preemption["reason"]) {
            "InClusterQueue" => finding
                .detail("the preemptor comes first in the same ClusterQueue")
                .advise("wait for quota, or check its own priority"),
            "InCohortReclamation" => {
                let lender = preemptor_queue.unwrap_or("the lender");
                let finding = finding.detail(format!("it ran on quota borrowed from {lender}, which has taken that back, whatever the priority"));
                let raise = self
                    .queue()
                    .and_then(|queue| fixes::raise_quota(&self.evidence.all, queue, self.workload));
                match raise {
                    Some(command) => finding.fix_with(
                        "wait until that is free again, or give its queue quota of its own",
                        command,
                    ),
                    None => finding.advise("wait until that is free again"),
                }
            }
            _ => finding
                .quote("Kueue", kueue_message)
                .advise("wait for quota"),
        }
    }

    fn lent_out(
        &self,
        queue: ClusterQueue,
        borrowers: &[&str],
        is_never_reclaimed: bool,
    ) -> Finding {
        let who = match borrowers {
            [] => "another ClusterQueue of its cohort".into(),
            _ => format!("the ClusterQueue {}", short_list(borrowers.iter())),
        };
        let message = format!("{who} has borrowed the quota of {}", queue.name());
        let holders = borrowers
            .first()
            .and_then(|borrower| self.holders_in(borrower));
        let finding = self
            .finding_with_messages(Code::WaitingForQuota, message)
            .details(holders);
        if !is_never_reclaimed {
            return finding
                .advise("check its priority against the queue's preemption.reclaimWithinCohort");
        }
        let reclaim = json!({ "spec": { "preemption": { "reclaimWithinCohort": "Any" } } });
        finding
            .detail("reclaimWithinCohort is Never, so it waits for as long as the borrowers run")
            .fix_with(
                "let the queue take its quota back, which evicts the borrowers' running pods",
                Kubectl::merge_patch(queue.0, &reclaim),
            )
    }

    /// Whether this is a new pod of a Deployment whose old pods hold all the quota, and stay until the new pod is
    /// ready.
    fn waits_for_its_own_pods(&self, queue: ClusterQueue) -> bool {
        if inventory::type_of(self.subject) != ("apps", "Deployment")
            || !keeps_all_pods(self.subject)
        {
            return false;
        }
        let owner = text(&self.workload["metadata"]["ownerReferences"][0]["name"]);
        let Some(waiting) = self.pods.iter().find(|pod| pod.name == owner) else {
            return false;
        };
        let old = self
            .pods
            .iter()
            .filter(|pod| pod.state == PodState::Ready && pod.owner != waiting.owner);
        let old = old.count() as u64;
        old > 0 && queue.0["status"]["reservingWorkloads"].as_u64() == Some(old)
    }

    fn rollout(&self) -> Finding {
        let mut finding = self
            .finding_with_messages(
                Code::WaitingForQuota,
                "its rollout waits for quota that its own old pods hold",
            )
            .detail("the Deployment keeps those until a new pod is ready");
        // In a cohort, another queue may come to have quota to lend.
        let can_borrow = self.queue().is_some_and(|queue| queue.cohort().is_some());
        if !can_borrow {
            finding = finding.needing_action();
        }
        let patch = json!({ "spec": { "strategy": { "rollingUpdate": { "maxUnavailable": 1 } } } });
        finding.fix_with(
            "let it stop one healthy old pod at a time",
            Kubectl::merge_patch(self.subject, &patch),
        )
    }

    fn holders(&self) -> Option<String> {
        let queues = Queues::of(&self.evidence.all, self.workload)?;
        self.holders_in(queues.cluster_name?)
    }

    fn holders_in(&self, queue: &str) -> Option<String> {
        let holders = self.evidence.usage().holders(queue);
        if holders.is_empty() {
            return None;
        }
        let names = short_list(holders.iter().map(|workload| self.name_of(workload)));
        Some(format!("quota in {queue} is held by {names}"))
    }

    /// Names another Workload by the object that owns it.
    fn name_of(&self, other: &Value) -> String {
        let name = match items(&other["metadata"]["ownerReferences"]) {
            [owner] => title(owner),
            _ => title(other),
        };
        match inventory::namespace(other) {
            Some(namespace) if Some(namespace) != inventory::namespace(self.workload) => {
                format!("{name} in {namespace}")
            }
            _ => name,
        }
    }
}

/// Whether a Deployment's rollout allows no unavailable pod. Kubernetes rounds a percentage of maxUnavailable down.
fn keeps_all_pods(deployment: &Value) -> bool {
    let strategy = &deployment["spec"]["strategy"];
    let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or(1);
    let unavailable = &strategy["rollingUpdate"]["maxUnavailable"];
    let percent = text(unavailable)
        .strip_suffix('%')
        .and_then(|it| it.parse::<u64>().ok());
    let allows_none =
        *unavailable == 0 || percent.is_some_and(|percent| replicas.saturating_mul(percent) < 100);
    allows_none && strategy["rollingUpdate"]["maxSurge"] != 0
}

fn between<'t>(text: &'t str, start: &str, end: char) -> Option<&'t str> {
    let (_, rest) = text.split_once(start)?;
    let (inside, _) = rest.split_once(end)?;
    Some(inside)
}
