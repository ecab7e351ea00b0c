//! Findings for a workload that Kueue has not admitted.

use provreq_api::kueue::QUEUE_LABEL;
use serde_json::json;

use super::{blocked_workload::BlockedWorkload, fixes, format::short_list};
use crate::{
    diagnose::{
        kueue_objects::Queues,
        queue::{BlockReason, Blocker, Invalid, KueueStep},
        quota::{FlavorMismatch, Inadmissible},
    },
    finding::{Code, Finding, Kubectl},
    inventory::{self, ADMISSION_CHECK, CLUSTER_QUEUE, LOCAL_QUEUE, text},
    lint::{kueue::TIME_LIMIT_LABEL, spelling::nearest},
};

impl BlockedWorkload<'_, '_> {
    pub fn finding(&self) -> Finding {
        let Blocker { kind, name, .. } = *self.blocker;
        match self.blocker.reason {
            BlockReason::LocalQueueMissing => self.local_queue_missing(),
            BlockReason::ClusterQueueMissing => {
                let message = format!("the ClusterQueue {name} does not exist");
                self.finding_needing_action(Code::ClusterQueueMissing, message)
                    .check(
                        "check which ClusterQueue the LocalQueue should name",
                        Kubectl::new("get clusterqueues"),
                    )
            }
            BlockReason::ClusterQueueInactive => {
                let message = format!("the {kind} {name} is inactive, so nothing is admitted");
                self.finding_needing_action(Code::ClusterQueueInactive, message)
                    .check(
                        "check what its Active condition names",
                        self.describe_blocker(),
                    )
            }
            BlockReason::CheckWithoutStatus => {
                let message = format!("Kueue has written no status for the AdmissionCheck {name}");
                let detail = "Kueue serves such checks only if the ProvisioningRequest CRD was there when it started";
                self.finding_needing_action(Code::ClusterQueueInactive, message)
                    .detail(detail)
                    .check(
                        "check that the CRD is there; if not, install it; then restart Kueue",
                        Kubectl::new("get crd provisioningrequests.autoscaling.x-k8s.io"),
                    )
            }
            BlockReason::QueueStopped => self.stopped(),
            BlockReason::NamespaceNotAllowed => self.namespace_not_allowed(),
            BlockReason::Invalid(invalid) => self.invalid(invalid),
            BlockReason::ExceedsQuota => self.exceeds_quota(),
            BlockReason::ResourceNotCovered => self.not_covered(),
            BlockReason::FlavorMismatch => self.flavor_mismatch(),
            BlockReason::NoTopology => self.no_topology(),
            BlockReason::WaitingForQuota => self.waiting_for_quota(),
            BlockReason::BehindAnother => self.behind_another(),
            BlockReason::AdmissionBlocked => self.admission_blocked(),
            BlockReason::Preempted => self.preempted(),
            BlockReason::LacksPods => {
                let message = "its pod group has lost pods, and Kueue waits for their replacements";
                self.finding_needing_action(Code::PodsNotCreated, message)
                    .advise("check which pods of the group are missing, and have them made again")
            }
            BlockReason::RetryBackoff => self.retry_backoff(),
            BlockReason::PodsReadyTimeout => {
                let message = "Kueue evicted it, since its pods were not ready in time";
                let advice = "check why its nodes or pods did not start, and Kueue's waitForPodsReady.timeout";
                self.finding_with_messages(Code::PodsReadyTimeout, message)
                    .details(self.next_try())
                    .advise(advice)
            }
            BlockReason::RetriesExhausted => {
                let message = "Kueue has deactivated it, since its last attempt failed or a check rejected it";
                let fix = "once that is fixed, delete the Workload; setting spec.active to true may not queue it again";
                let finding = self.finding_needing_action(Code::RetriesExhausted, message);
                self.with_delete_workload_fix(finding, fix)
            }
            BlockReason::OutOfTime => {
                let message =
                    format!("it has used up the time that the label {TIME_LIMIT_LABEL} allows");
                let fix = "raise that label if it needs longer, and delete the Workload to start the clock again";
                let finding = self.finding_needing_action(Code::Deactivated, message);
                self.with_delete_workload_fix(finding, fix)
            }
            BlockReason::NotRequeued => {
                let message =
                    "its Workload is active again, and Kueue has not put it back in the queue";
                let fix = "delete the Workload, and Kueue makes a new one";
                let finding = self.finding_needing_action(Code::NotRequeued, message);
                self.with_delete_workload_fix(finding, fix)
            }
            BlockReason::Deactivated => {
                let message = "somebody has deactivated its Workload";
                self.finding_needing_action(Code::Deactivated, message)
                    .fix_with(
                        "activate it again",
                        Kubectl::merge_patch(self.workload, &json!({ "spec": { "active": true } })),
                    )
            }
            BlockReason::OtherCheckPending => {
                let message = format!("the AdmissionCheck {name} has not passed it yet");
                self.finding_with_messages(Code::OtherCheckPending, message)
                    .check(
                        "check that its controller is running, and what that waits for",
                        self.describe_blocker(),
                    )
            }
            BlockReason::NoWorkerCluster => self.no_worker_cluster(),
            BlockReason::TopologyPending => {
                let message =
                    "its checks have passed, and Kueue has found it no place in its topology yet";
                let advice = "check that the new nodes are Ready, and have the labels of the flavor's Topology";
                let events = self.evidence.events();
                let failure = events.newest(self.workload, "SecondPassFailed");
                self.finding_with_messages(Code::TopologyPending, message)
                    .quote("Kueue", failure.unwrap_or_default())
                    .advise(advice)
            }
            BlockReason::FailedToStart => {
                let message = "Kueue admitted it, and could not start it";
                let advice = "check the pod template for what conflicts, such as a request's annotations, and make it again";
                self.finding_needing_action(Code::FailedToStart, message)
                    .advise(advice)
            }
            BlockReason::Due(step) => Finding::new(
                Code::InProgress,
                format!("Kueue is about to {}", self.step(step)),
            )
            .advise("wait"),
            BlockReason::Overdue(step) => not_acting(&self.step(step)),
            BlockReason::Unrecognized => {
                let message = "Kueue gives it no quota, for a reason that is not known here";
                self.finding_with_messages(Code::Unknown, message)
            }
            BlockReason::NotEvaluated => Finding::new(
                Code::Unknown,
                "Kueue has given no verdict on it, and its ClusterQueue was not read",
            ),
        }
    }

    fn finding_needing_action(&self, code: Code, message: impl Into<String>) -> Finding {
        self.finding_with_messages(code, message).needing_action()
    }

    fn describe_blocker(&self) -> Kubectl {
        let Blocker { kind, name, .. } = *self.blocker;
        let namespace = if kind == LOCAL_QUEUE.1 {
            inventory::namespace(self.workload)
        } else {
            None
        };
        Kubectl::new("describe")
            .named(&kind.to_lowercase(), [name])
            .namespace(namespace)
    }

    /// Adds the command that fixes the problem if there is one, and otherwise a command that describes the blocking
    /// object.
    fn with_fix_or_check(
        &self,
        finding: Finding,
        remedy: Option<Kubectl>,
        fix: &str,
        check: &str,
    ) -> Finding {
        match remedy {
            Some(command) => finding.fix_with(fix, command),
            None => finding.check(check, self.describe_blocker()),
        }
    }

    fn with_delete_workload_fix(&self, finding: Finding, fix: &str) -> Finding {
        match fixes::delete_workload(self.workload) {
            Some(command) => finding.fix_with(fix, command),
            None => finding.advise("check that the cause is gone, and make the workload again"),
        }
    }

    fn local_queue_missing(&self) -> Finding {
        let name = self.blocker.name;
        let namespace = inventory::namespace(self.workload);
        let finding = self.finding_needing_action(
            Code::LocalQueueMissing,
            format!("the LocalQueue {name} does not exist"),
        );
        let others = self.evidence.all.all_in(LOCAL_QUEUE, namespace).iter();
        let meant = nearest(name, others.map(|queue| inventory::name(queue.object)));
        if let Some(meant) = meant
            && let Some(command) = fixes::change_queue(self.subject, meant)
        {
            return finding.fix_with(format!("use the LocalQueue {meant}"), command);
        }
        finding.check(
            format!("check the label {QUEUE_LABEL} against the namespace's queues"),
            Kubectl::new("get localqueues").namespace(namespace),
        )
    }

    fn stopped(&self) -> Finding {
        let Blocker { kind, name, .. } = *self.blocker;
        let finding = self
            .finding_needing_action(Code::QueueStopped, format!("the {kind} {name} is on hold"));
        let queues = Queues::of(&self.evidence.all, self.workload);
        let queue = if kind == CLUSTER_QUEUE.1 {
            self.queue().map(|queue| queue.0)
        } else {
            queues.and_then(|it| it.local)
        };
        let resume = queue
            .map(|queue| Kubectl::merge_patch(queue, &json!({ "spec": { "stopPolicy": "None" } })));
        self.with_fix_or_check(
            finding,
            resume,
            "if the hold is over, lift it",
            "check its spec.stopPolicy",
        )
    }

    fn namespace_not_allowed(&self) -> Finding {
        let Blocker { kind, name, .. } = *self.blocker;
        let finding = self.finding_needing_action(
            Code::NamespaceNotAllowed,
            format!("the {kind} {name} takes no workloads from this namespace"),
        );
        let admit = match (self.queue(), inventory::namespace(self.workload)) {
            (Some(queue), Some(namespace)) => fixes::admit_namespace(queue, namespace),
            _ => None,
        };
        self.with_fix_or_check(
            finding,
            admit,
            "if it should, have it select the namespace",
            "check the ClusterQueue's spec.namespaceSelector",
        )
    }

    fn invalid(&self, invalid: Invalid) -> Finding {
        let invalid_finding = |message| self.finding_needing_action(Code::WorkloadInvalid, message);
        match invalid {
            Invalid::LimitRange => invalid_finding("its pods break a LimitRange of the namespace")
                .check(
                    "check their requests and limits against it",
                    Kubectl::new("describe limitranges")
                        .namespace(inventory::namespace(self.workload)),
                ),
            Invalid::DeviceClass => {
                invalid_finding("Kueue's configuration lacks a DeviceClass that its pods claim")
                    .advise("check resources.deviceClassMappings in Kueue's configuration")
            }
            Invalid::Other => invalid_finding("Kueue refuses it as it is written"),
        }
    }

    fn inadmissible(&self) -> Option<Inadmissible> {
        Inadmissible::of(&self.evidence.all, self.queue()?, self.workload)
    }

    /// Creates a finding for a workload that can never fit. It adds what the specs show only if Kueue has written no
    /// message.
    fn misfit_finding(&self, code: Code, message: &str) -> Finding {
        let Blocker { kind, name, .. } = *self.blocker;
        let finding = self.finding_needing_action(code, format!("the {kind} {name} {message}"));
        if self.blocker.messages.is_empty()
            && let Some(inadmissible) = self.inadmissible()
        {
            return finding.detail(inadmissible.to_string());
        }
        finding
    }

    fn exceeds_quota(&self) -> Finding {
        let finding = self.misfit_finding(
            Code::ExceedsQuota,
            "has too little quota for it, even when empty",
        );
        let raise = self
            .queue()
            .and_then(|queue| fixes::raise_quota(&self.evidence.all, queue, self.workload));
        self.with_fix_or_check(
            finding,
            raise,
            "ask for less, or raise the quota to what it needs",
            "check the ClusterQueue's quotas, or ask for less",
        )
    }

    fn not_covered(&self) -> Finding {
        let finding = self.misfit_finding(
            Code::ResourceNotCovered,
            "has no quota at all for a resource that it needs",
        );
        let cover = self
            .queue()
            .and_then(|queue| fixes::cover_resources(&self.evidence.all, queue, self.workload));
        self.with_fix_or_check(
            finding,
            cover,
            "do without that resource, or give the queue a quota for it",
            "check the ClusterQueue's resourceGroups",
        )
    }

    fn flavor_mismatch(&self) -> Finding {
        let finding =
            self.misfit_finding(Code::FlavorMismatch, "has no flavor that its pods can use");
        let tolerate = match self.inadmissible() {
            Some(Inadmissible::NoFlavor {
                mismatch: FlavorMismatch::Taint(taint),
                ..
            }) => fixes::tolerate(self.subject, &taint),
            _ => None,
        };
        self.with_fix_or_check(
            finding,
            tolerate,
            "if the pods may run on such nodes, tolerate the taint",
            "check the pods' selector and tolerations against the queue's flavors",
        )
    }

    fn no_topology(&self) -> Finding {
        let mut finding = self.finding_with_messages(
            Code::TopologyPending,
            "no nodes of its flavor give it a place in the topology that it asks for",
        );
        if let Some(queue) = self.queue()
            && !queue.may_make_requests(&self.evidence.all)
        {
            finding = finding
                .detail("the ClusterQueue has no provisioning check, so nothing buys nodes for it");
        }
        let advice = "check that the flavor has Ready nodes with the topology's labels, and that those have room";
        finding.advise(advice)
    }

    fn retry_backoff(&self) -> Finding {
        let check = self
            .evidence
            .all
            .find(ADMISSION_CHECK, None, self.blocker.name);
        let config = check.map(|check| text(&check.object["spec"]["parameters"]["name"]));
        self.finding_with_messages(
            Code::RetryBackoff,
            "its request has ended, and Kueue is between two attempts",
        )
        .details(self.next_try())
        .details(
            config.map(|name| format!("the delay is set in the ProvisioningRequestConfig {name}")),
        )
        .advise("meanwhile, check what made the last one fail")
    }

    fn no_worker_cluster(&self) -> Finding {
        let mut finding = self.finding_with_messages(
            Code::OtherCheckPending,
            "no worker cluster of MultiKueue has admitted it",
        );
        let clusters = inventory::items(&self.workload["status"]["nominatedClusterNames"]);
        if !clusters.is_empty() {
            let names = short_list(clusters.iter().map(text));
            finding = finding.detail(format!("it is offered to {names}"));
        }
        finding.advise("check it on the worker clusters, where its quota and its request are")
    }

    fn next_try(&self) -> Option<String> {
        Some(format!(
            "Kueue tries again by itself at {}",
            self.blocker.requeue_at?
        ))
    }

    fn step(&self, step: KueueStep) -> String {
        let name = self.blocker.name;
        match step {
            KueueStep::Evaluate => "judge it".into(),
            KueueStep::Requeue => "put it back in the queue".into(),
            KueueStep::MakeRequest => format!("make the request for the check {name}"),
            KueueStep::PassCheck => format!("pass the check {name}, whose request is provisioned"),
            KueueStep::Admit => "admit it, since all of its checks have passed".into(),
        }
    }
}

pub(super) fn not_acting(step: &str) -> Finding {
    Finding::new(Code::KueueNotActing, format!("Kueue has yet to {step}"))
        .detail("that takes it only a second or two")
        .check(
            "check that Kueue is running, and then its log",
            Kubectl::new("get pods -n kueue-system"),
        )
}
