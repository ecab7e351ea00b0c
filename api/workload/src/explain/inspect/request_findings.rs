//! Findings for each state of a request.

use jiff::{SignedDuration, Timestamp};
use provreq_api::{
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING, parameters},
    conditions::{self, reasons},
};

use super::{
    fit,
    format::{short_duration, short_list},
    gke,
    no_scale_up::NoScaleUp,
    request_case::RequestCase,
};
use crate::{
    diagnose::{Autoscaler, Booking, is_backing_off, kueue_objects::Queues, usage::untried_flavor},
    finding::{Code, Finding, Kubectl},
    inventory,
};

/// This is three of the autoscaler's loops.
const AUTOSCALER_GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(30);
const AUTOSCALER: &str = "the autoscaler";

impl RequestCase<'_, '_> {
    pub fn just_created(&self) -> Finding {
        Finding::new(
            Code::InProgress,
            "the request is new, and an autoscaler takes some seconds to look",
        )
        .advise("wait")
    }

    /// Explains why no autoscaler has written a status. Returns `None` while it is too early to tell.
    pub fn not_processed(&self) -> Option<Finding> {
        if self.evidence.autoscaler() == Autoscaler::Karpenter {
            let message = "the cluster has Karpenter, which never acts on a request";
            let advice = "check whether Cluster Autoscaler runs too; if not, start the pods without a request";
            return Some(Finding::new(Code::AutoscalerNotEnabled, message).advise(advice));
        }

        let class = self.request.spec.provisioning_class_name.as_str();
        if class == CHECK_CAPACITY
            && let Some(name) = self.request.parameter(parameters::PROCESSOR_INSTANCE)
            && !name.is_empty()
        {
            let message = format!("only the autoscaler instance {name:?} takes the request");
            let advice = "check that it runs; without processorInstance the default one would act";
            return Some(Finding::new(Code::AutoscalerNotEnabled, message).advise(advice));
        }
        if !matches!(
            class,
            CHECK_CAPACITY | BEST_EFFORT_ATOMIC_SCALE_UP | GKE_QUEUED_PROVISIONING
        ) {
            let message = format!(
                "the class {class:?} is not one of Cluster Autoscaler's, and nothing has acted on it"
            );
            let advice = "check that its vendor's controller is running";
            return Some(Finding::new(Code::AutoscalerNotEnabled, message).advise(advice));
        }

        if let Some(created) = inventory::created(self.object)
            && self.evidence.as_of().duration_since(created) < AUTOSCALER_GRACE_PERIOD
        {
            return None;
        }
        if class == GKE_QUEUED_PROVISIONING {
            let message = format!("nothing has acted on the request, and only GKE knows {class}");
            let advice = "check that this is a GKE cluster with queued provisioning";
            return Some(Finding::new(Code::AutoscalerNotEnabled, message).advise(advice));
        }
        let message = "no autoscaler has written a status for the request";
        let details = [
            "Cluster Autoscaler ignores requests without --enable-provisioning-requests",
            "from 1.33, and before 1.33.6, 1.34.5 and 1.35.2, it also needs --kube-api-content-type=application/json",
            "it needs permissions on requests, their status and PodTemplates; Karpenter never acts on a request",
        ];
        let finding = Finding::new(Code::AutoscalerNotEnabled, message)
            .details(details.map(String::from))
            .advise("check that Cluster Autoscaler is running, and then its flags and its log");
        Some(finding)
    }

    pub fn autoscaler_inactive(&self, inactivity: SignedDuration) -> Finding {
        let message = format!(
            "the autoscaler has not looked at the request for {}",
            short_duration(inactivity)
        );
        let status = Kubectl::new("get configmap cluster-autoscaler-status -n kube-system -o yaml");
        Finding::new(Code::AutoscalerNotEnabled, message)
            .detail("by default it tries again at least every ten minutes")
            .needing_action()
            .check(
                "check that Cluster Autoscaler is running, and when it last reported",
                status,
            )
    }

    /// Returns `None` unless a template is known to be missing, or the autoscaler reports that one is.
    pub fn missing_template(&self) -> Option<Finding> {
        let names = &self.missing_templates;
        let finding = match &names[..] {
            [] if !self.lacks_a_template() => return None,
            [] => Finding::new(Code::MissingTemplate, "a PodTemplate was missing")
                .quote(AUTOSCALER, &self.condition_text()),
            _ => {
                let quoted = short_list(names.iter().map(|name| format!("{name:?}")));
                Finding::new(
                    Code::MissingTemplate,
                    format!("the PodTemplate {quoted} does not exist"),
                )
            }
        };
        let is_gke_waiting = self.request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING
            && self.booking == Booking::Waiting;
        Some(if self.is_owned_by_kueue() {
            finding.advise(
                "Kueue makes the templates and retries a request that fails, so check its Workload",
            )
        } else if is_gke_waiting {
            finding
                .needing_action()
                .advise("create it now, since GKE waits only 2 minutes for it")
        } else {
            finding
                .needing_action()
                .advise("create the templates first, and then a new request")
        })
    }

    pub fn backing_off(&self) -> Finding {
        let message = "the autoscaler is backing off, although no pod is using the room that the request needs";
        let advice = if self.is_owned_by_kueue() {
            "wait for its next try, within ten minutes"
        } else {
            "wait for its next try, or make the request again, which is tried at once"
        };
        Finding::new(Code::BackingOff, message)
            .detail("another request's booking may hold that room, or a rule between pods may forbid it")
            .advise(advice)
    }

    pub fn waiting(&self, no_scale_up: &NoScaleUp) -> Finding {
        let now = self.evidence.now;
        match conditions::obstacle(self.request.conditions()) {
            Some(start) if start.reason == reasons::NOT_ACCEPTED => gke::starting(start, now),
            Some(obstacle) if obstacle.type_ == conditions::ACCEPTED => Finding::new(
                Code::NotAccepted,
                "GKE does not accept the request, and fails it after 2 minutes",
            )
            .quote("GKE", &self.condition_text())
            .advise(gke::advice(&obstacle.reason).map_or("", |(_, check)| check)),
            Some(obstacle) if obstacle.reason != gke::NOT_PROVISIONED => {
                self.no_capacity(no_scale_up)
            }
            _ if self.request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING => {
                gke::queued(&self.request, now)
            }
            _ if !no_scale_up.is_empty() => self.no_capacity(no_scale_up),
            _ => Finding::new(
                Code::InProgress,
                "the autoscaler has the request, and has reported no problem",
            )
            .advise("wait"),
        }
    }

    fn no_capacity(&self, no_scale_up: &NoScaleUp) -> Finding {
        let mut finding = self
            .cordoned()
            .or_else(|| self.untried_flavor())
            .unwrap_or_else(|| self.generic_no_capacity());
        // The message of this reason is always the same, so it is not worth quoting.
        if self.reason() != reasons::CAPACITY_IS_NOT_FOUND {
            finding = finding.quote(AUTOSCALER, &self.condition_text());
        }
        finding = no_scale_up.quote_in(finding);
        if is_backing_off(&self.request) && self.inactivity().is_none() {
            let backoff = "the autoscaler keeps trying for seven days, every 1 to 10 minutes however much room is freed";
            finding = finding.detail(backoff);
        }
        finding
    }

    fn generic_no_capacity(&self) -> Finding {
        if self.is_check_capacity() {
            return Finding::new(
                Code::NoCapacity,
                "there is no room yet, and this class adds no nodes",
            )
            .details(self.pod_needs())
            .detail(format!(
                "{BEST_EFFORT_ATOMIC_SCALE_UP} would add nodes, and {} would fail at once",
                parameters::NO_RETRY
            ))
            .advise("check what is free, where other requests' bookings count as taken");
        }
        let message = format!(
            "the autoscaler has found no capacity yet{}",
            gke::place(&self.request)
        );
        Finding::new(Code::NoCapacity, message).advise(match gke::advice(self.reason()) {
            Some((_, check)) => check,
            None => {
                "check that a node group suits the pods and may grow enough, and the cloud's quotas"
            }
        })
    }

    fn cordoned(&self) -> Option<Finding> {
        let nodes = self.cordoned_nodes();
        if nodes.is_empty() {
            return None;
        }
        let message = format!(
            "there is no capacity, and nodes that would suit the pods are cordoned: {}",
            short_list(nodes.iter())
        );
        let uncordon = Kubectl::new("uncordon").named("node", &nodes);
        Some(
            Finding::new(Code::NoCapacity, message)
                .fix_with("if they are fit for use, uncordon them", uncordon),
        )
    }

    fn untried_flavor(&self) -> Option<Finding> {
        let all = &self.evidence.all;
        let workload = self.kueue_workload?;
        let (chosen, free) = untried_flavor(all, Queues::of(all, workload)?.cluster?, workload)?;
        let finding = Finding::new(
            Code::NoCapacity,
            format!("Kueue chose the flavor {chosen}, which has no capacity"),
        )
        .detail(format!(
            "the flavor {free} has free quota, and Kueue will not try it while this request waits"
        ));
        // Kueue undoes an edit to the selector of a job that has reserved quota.
        Some(finding.advise(format!(
            "check whether {chosen} can grow; if not, create the job again with a selector for the nodes of {free}"
        )))
    }

    pub fn cordoned_nodes(&self) -> Vec<&str> {
        let Some(node_index) = self.evidence.node_index() else {
            return Vec::new();
        };
        let sets = self.evidence.pod_sets(&self.request);
        let nodes = sets.iter().flat_map(|set| node_index.cordoned(set.needs));
        let mut names: Vec<_> = nodes.map(|node| node.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn pod_needs(&self) -> Vec<String> {
        let sets = self.evidence.pod_sets(&self.request);
        sets.iter().map(fit::pod_needs).collect()
    }

    pub fn failed(&self, no_scale_up: &NoScaleUp) -> Finding {
        let finding = |message: String| {
            Finding::new(Code::Failed, message).quote(AUTOSCALER, &self.condition_text())
        };
        let finding = match (self.reason(), gke::advice(self.reason())) {
            (reasons::CAPACITY_IS_NOT_FOUND, _) if self.is_check_capacity() => finding(
                "there was no room, and this class adds no nodes".into(),
            )
            .details(self.pod_needs())
            .advise(format!(
                "check what is free, or whether {BEST_EFFORT_ATOMIC_SCALE_UP} should add nodes"
            )),
            (reasons::EXPIRED, _) => finding("no capacity was found in seven days".into())
                .advise("check the node groups' maximums and the cloud's quotas"),
            (_, Some((meaning, check))) => {
                finding(format!("{meaning}{}", gke::place(&self.request)))
                    .detail("while that holds, an equal request would fail again")
                    .advise(check)
            }
            (_, None) => {
                let templates =
                    Kubectl::new("describe").named("podtemplate", self.request.template_names());
                let templates = templates.namespace(inventory::namespace(self.object));
                finding(
                    "the autoscaler has failed the request, for a reason that is not known here"
                        .into(),
                )
                .check("check that against the templates", templates)
            }
        };
        self.with_retry_note(no_scale_up.quote_in(finding))
    }

    pub fn booked(&self, until: Timestamp) -> Finding {
        if let Some(incomplete_provision) = self.incomplete_provision {
            let finding = Finding::new(
                Code::InProgress,
                "this request is booked, and another of its provision is not",
            );
            let Some(waiting) = incomplete_provision.waiting else {
                return finding.advise("wait for the next to be made");
            };
            let explain =
                Kubectl::new("provreq explain").named("request", [inventory::name(waiting.object)]);
            return finding.check(
                "check that one",
                explain.namespace(inventory::namespace(waiting.object)),
            );
        }
        let advice = if self.is_owned_by_kueue() {
            "Kueue starts the pods once all of its checks have passed"
        } else {
            "start the pods before then"
        };
        self.with_scale_up(
            Finding::new(
                Code::Booked,
                format!("the capacity is booked until {until}"),
            )
            .advise(advice),
        )
    }

    pub fn consumed(&self) -> Finding {
        self.with_scale_up(Finding::new(
            Code::BookingConsumed,
            "the request's pods were scheduled",
        ))
    }

    pub fn used(&self) -> Finding {
        let message = "the request's pods were scheduled, and the booking holds no room for more";
        self.with_scale_up(Finding::new(Code::BookingConsumed, message))
    }

    pub fn expired(&self, at: Timestamp) -> Finding {
        let advice = if self.is_owned_by_kueue() {
            "if the workload has not started, Kueue retries by itself, up to its config's limit"
        } else {
            "check whether the pods run; if they never started, they need a new request"
        };
        let message =
            format!("the booking ran out at {at}, as it also does while the pods are running");
        self.with_scale_up(Finding::new(Code::BookingExpired, message).advise(advice))
    }

    pub fn revoked(&self) -> Finding {
        let message = "GKE has taken the nodes back, since their run duration is over";
        let mut finding = Finding::new(Code::Revoked, message).needing_action();
        if self.is_owned_by_kueue() {
            finding = finding.detail("Kueue does not retry that");
        }
        finding
            .advise("check that maxRunDurationSeconds is long enough, and start the workload again")
    }

    fn with_retry_note(&self, finding: Finding) -> Finding {
        if self.is_owned_by_kueue() {
            finding.detail("Kueue retries by itself, up to its config's limit")
        } else {
            finding.detail("the autoscaler will not try this request again")
        }
    }

    fn with_scale_up(&self, finding: Finding) -> Finding {
        finding.quote(AUTOSCALER, self.evidence.events().scale_up(self.object))
    }
}
