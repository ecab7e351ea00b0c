use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{PodTemplate, PodTemplateSpec},
    apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference, Time},
};
use kube::ResourceExt;
use provreq_api::{
    classes,
    conditions::{self, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED, reasons},
    kueue::v1beta2::RetryStrategy,
    v1::ProvisioningRequest,
};
use provreq_workload::PodSet;

use super::{Action, Goal, TemplateFix, Verdict, next_action};
use crate::provision::{
    Outcome, PROVISION_LABEL, ProvisionError,
    description::Description,
    marks,
    observed::{CreatedObjects, Observed, OwnerLookup, ReadLevel},
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const V1: &str = "autoscaling.x-k8s.io/v1";

fn job(uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: "batch/v1".into(),
        kind: "Job".into(),
        name: uid.into(),
        uid: uid.into(),
        controller: Some(true),
        ..Default::default()
    }
}

/// The provision `p`, with the pod sets `a` and `b`, and two attempts a minute apart.
fn description() -> Description {
    let mut description = Description::new("ml", "p");
    description.class = Some(classes::CHECK_CAPACITY.into());
    description.retry = Some(RetryStrategy {
        backoff_limit_count: Some(1),
        ..Default::default()
    });
    description.owner = Some(Ok(job("ours")));
    description.workload.pod_sets = ["a", "b"]
        .map(|name| PodSet::new(name, 1, PodTemplateSpec::default()))
        .into();
    description
}

/// What was read, built up a fact at a time.
#[derive(Clone)]
struct World(Observed);

/// A list that found nothing, and the names of the first two attempts free.
fn nothing() -> World {
    let requests = ["p-1", "p-2"].map(|name| (name.into(), None)).into();
    World(Observed {
        read_level: ReadLevel::LatestList,
        api_version: V1.into(),
        requests,
        ..Observed::default()
    })
}

fn first() -> World {
    nothing().request(1).handed_over(1)
}

impl World {
    /// Adds an attempt's templates as they are created.
    fn templates(mut self, attempt: u32) -> Self {
        for mut template in description()
            .plan(attempt)
            .unwrap()
            .unwrap()
            .templates()
            .cloned()
        {
            template.metadata.uid = template.metadata.name.clone();
            template.metadata.generation = Some(1);
            self.0.templates.insert(template.name_any(), Some(template));
        }
        self
    }

    /// Adds an attempt's templates, and then its request.
    fn request(mut self, attempt: u32) -> Self {
        let mut request = description().plan(attempt).unwrap().unwrap().request;
        request.metadata.uid = request.metadata.name.clone();
        self.0.requests.insert(request.name_any(), Some(request));
        self.templates(attempt)
    }

    fn handed_over(self, attempt: u32) -> Self {
        self.held_by(attempt, attempt, V1)
    }

    fn held_by(mut self, attempt: u32, owner: u32, api_version: &str) -> Self {
        let reference =
            marks::reference_to(self.0.request(&format!("p-{owner}")).unwrap(), api_version);
        for set in ["a", "b"] {
            self = self.edit_template(&format!("ppt-p-{attempt}-{set}"), |it| {
                *it.owner_references_mut() = vec![reference.clone()];
            });
        }
        self
    }

    fn condition(self, name: &str, type_: &str, reason: &str, seconds_ago: i64) -> Self {
        let time = Time(NOW - jiff::SignedDuration::from_secs(seconds_ago));
        self.edit_request(name, |it| {
            it.set_condition(Condition {
                last_transition_time: time,
                ..conditions::new(type_, true, reason, "")
            })
            .unwrap();
        })
    }

    fn failed(self, name: &str, seconds_ago: i64) -> Self {
        self.condition(name, FAILED, reasons::EXPIRED, seconds_ago)
    }

    fn booked(self, name: &str, seconds_ago: i64) -> Self {
        self.condition(name, PROVISIONED, reasons::CAPACITY_IS_FOUND, seconds_ago)
    }

    fn without(mut self, names: &[&str]) -> Self {
        for name in names {
            if name.starts_with("ppt") {
                self.0.templates.insert((*name).into(), None);
            } else {
                self.0.requests.insert((*name).into(), None);
            }
        }
        self
    }

    /// Has the list of labelled templates show those that were read by name.
    fn listed(self) -> Self {
        self.with(|observed| {
            observed.labelled_templates = observed.templates.values().flatten().cloned().collect()
        })
    }

    fn created(self, attempt: u32, has_request: bool) -> Self {
        let templates = ["a", "b"]
            .map(|set| format!("ppt-p-{attempt}-{set}"))
            .into();
        self.with(|observed| {
            observed.created = CreatedObjects {
                attempt: format!("p-{attempt}"),
                templates,
                has_request,
            }
        })
    }

    fn terminating(self, template: &str) -> Self {
        self.edit_template(template, |it| {
            it.metadata.deletion_timestamp = Some(Time(NOW))
        })
    }

    fn gone(self, uid: &str) -> Self {
        self.without(&[uid])
            .with(|observed| observed.owner_lookups = [(uid.into(), OwnerLookup::Gone)].into())
    }

    fn read_level(self, read_level: ReadLevel) -> Self {
        self.with(|observed| observed.read_level = read_level)
    }

    fn edit_request(self, name: &str, edit: impl FnOnce(&mut ProvisioningRequest)) -> Self {
        self.with(|observed| edit(observed.requests.get_mut(name).unwrap().as_mut().unwrap()))
    }

    fn edit_template(self, name: &str, edit: impl FnOnce(&mut PodTemplate)) -> Self {
        self.with(|observed| edit(observed.templates.get_mut(name).unwrap().as_mut().unwrap()))
    }

    fn with(mut self, edit: impl FnOnce(&mut Observed)) -> Self {
        edit(&mut self.0);
        self
    }
}

/// The action in a few words.
fn words(next: Result<Action, ProvisionError>) -> String {
    let join = |names: Vec<String>| names.join(" ").replace("ppt-p-", "");
    let fix = |fix: TemplateFix| match fix {
        TemplateFix::Missing(template) => format!("+{}", template.name_any()),
        TemplateFix::WrongOwner(template) => template.name_any(),
    };
    match next {
        Ok(Action::ReadRequest(name)) => format!("read {name}"),
        Ok(Action::ReadTemplates(names)) => format!("read {}", join(names)),
        Ok(Action::ListCached) => "skim".into(),
        Ok(Action::ListLatest) => "survey".into(),
        Ok(Action::ReadOwner(owner)) => format!("look up {}", owner.name),
        Ok(Action::CompareByDryRun(template)) => {
            format!("probe {}", join(vec![template.name_any()]))
        }
        Ok(Action::CreateTemplates { templates, .. }) => {
            let owner = &templates[0].owner_references()[0].uid;
            format!(
                "create {} for {owner}",
                join(templates.iter().map(ResourceExt::name_any).collect())
            )
        }
        Ok(Action::CreateRequest(request)) => format!("create {}", request.name_any()),
        Ok(Action::Adopt(request)) => format!("adopt {}", request.name_any()),
        Ok(Action::SetTemplateOwner { templates, .. }) => {
            format!(
                "hand over {}",
                join(templates.into_iter().map(fix).collect())
            )
        }
        Ok(Action::Delete(all)) => format!(
            "delete {}",
            join(all.into_iter().map(|it| it.name).collect())
        ),
        Ok(Action::TryDelete(all)) => {
            format!("tidy {}", join(all.into_iter().map(|it| it.name).collect()))
        }
        Ok(Action::Finish(Verdict::Submitted(request))) => {
            format!("submitted {}", request.name_any())
        }
        Ok(Action::Finish(Verdict::Ready(request))) => format!("ready {}", request.name_any()),
        Ok(Action::Finish(Verdict::Retrying(_, left))) => format!("retry in {}", left.as_secs()),
        Ok(Action::Finish(Verdict::GaveUp(outcome, _))) => match outcome {
            Outcome::Failed(_) => "failed",
            Outcome::BookingExpired(_) => "expired",
            Outcome::Revoked(_) => "revoked",
            Outcome::Deleted { .. } => "deleted",
            Outcome::Recorded(_) => "recorded",
        }
        .into(),
        Ok(Action::Finish(Verdict::NothingToDo)) => "done".into(),
        Ok(Action::Finish(Verdict::Gone)) => "gone".into(),
        Err(ProvisionError::Occupied { reason, .. }) => format!("{reason:?}"),
        Err(error) => error.to_string(),
    }
}

fn check(goal: &Goal, rows: impl IntoIterator<Item = (World, &'static str)>) {
    check_described(&description(), goal, rows);
}

fn check_described(
    description: &Description,
    goal: &Goal,
    rows: impl IntoIterator<Item = (World, &'static str)>,
) {
    for (row, (World(observed), expected)) in rows.into_iter().enumerate() {
        assert_eq!(
            words(next_action(description, goal, &observed, NOW)),
            expected,
            "row {row}"
        );
    }
}

#[test]
fn an_attempt_is_made_in_stages() {
    check(
        &Goal::Advance,
        [
            (
                nothing().with(|observed| observed.requests.clear()),
                "read p-1",
            ),
            (nothing(), "create 1-a 1-b for ours"),
            (
                nothing().templates(1).without(&["ppt-p-1-b"]),
                "create 1-b for ours",
            ),
            (nothing().templates(1), "create p-1"),
            (nothing().request(1), "hand over 1-a 1-b"),
            (
                nothing().request(1).without(&["ppt-p-1-a"]),
                "hand over +1-a 1-b",
            ),
            (
                first().held_by(1, 1, "autoscaling.x-k8s.io/v1beta1"),
                "hand over 1-a 1-b",
            ),
            (
                first().edit_template("ppt-p-1-a", |it| {
                    it.owner_references_mut()[0].block_owner_deletion = Some(true)
                }),
                "submitted p-1",
            ),
            (
                first().with(|observed| observed.templates.clear()),
                "read 1-a 1-b",
            ),
            (first(), "submitted p-1"),
            (first().read_level(ReadLevel::Stale), "survey"),
        ],
    );
}

#[test]
fn a_booking_is_usable_until_its_end() {
    let consumed = |ago| {
        first().booked("p-1", ago).condition(
            "p-1",
            BOOKING_EXPIRED,
            reasons::CAPACITY_BOOKING_CONSUMED,
            ago,
        )
    };
    let marked = |ago| {
        first()
            .booked("p-1", 630)
            .condition("p-1", BOOKING_EXPIRED, "TimeIsUp", ago)
    };
    let revoked = first()
        .booked("p-1", 9000)
        .condition("p-1", CAPACITY_REVOKED, "Revoked", 0);
    check(
        &Goal::Advance,
        [
            (first().booked("p-1", 599), "ready p-1"),
            (first().booked("p-1", 600), "retry in 60"),
            (marked(5), "retry in 30"),
            (consumed(599), "ready p-1"),
            (consumed(610), "retry in 50"),
            (
                nothing().request(2).handed_over(2).booked("p-2", 600),
                "expired",
            ),
            (first().failed("p-1", 20), "retry in 40"),
            (first().failed("p-1", -3600), "retry in 60"),
            (revoked, "revoked"),
        ],
    );
}

#[test]
fn a_retry_frees_the_old_templates_first_and_the_old_request_last() {
    let due = || first().failed("p-1", 60);
    let freed = || due().without(&["ppt-p-1-a", "ppt-p-1-b"]);
    check(
        &Goal::Advance,
        [
            (due(), "tidy 1-a 1-b"),
            (due().created(1, true), "retry in 0"),
            (freed(), "create 2-a 2-b for p-1"),
            (
                due().terminating("ppt-p-1-a").terminating("ppt-p-1-b"),
                "create 2-a 2-b for p-1",
            ),
            (
                freed().with(|observed| observed.is_quota_behind = true),
                "retry in 1",
            ),
            (freed().templates(2).held_by(2, 1, V1), "create p-2"),
            (freed().templates(2).listed(), "create p-2"),
            (freed().request(2).held_by(2, 1, V1), "hand over 2-a 2-b"),
            (freed().request(2).handed_over(2), "tidy p-1"),
            (due().request(2).handed_over(2), "tidy 1-a 1-b p-1"),
            (
                nothing().request(2).handed_over(2).failed("p-2", 9000),
                "failed",
            ),
        ],
    );
    check(&Goal::Submit, [(due(), "submitted p-1")]);
}

#[test]
fn of_two_attempts_one_is_kept() {
    check(
        &Goal::Advance,
        [
            // An earlier attempt has come back.
            (
                nothing().request(2).handed_over(2).request(1),
                "tidy 1-a 1-b p-1",
            ),
            (
                nothing()
                    .request(2)
                    .handed_over(2)
                    .failed("p-2", 0)
                    .request(1),
                "tidy 1-a 1-b p-1",
            ),
            // A retry from before a release has come late.
            (first().request(2), "tidy 2-a 2-b p-2"),
            (nothing().request(2).created(2, true), "tidy 2-a 2-b p-2"),
            (
                nothing().request(2).created(2, true).condition(
                    "p-2",
                    FAILED,
                    reasons::FAILED_TO_CREATE_PODS,
                    0,
                ),
                "tidy 2-a 2-b p-2",
            ),
            // This one has no templates because another process is about to retry it.
            (
                nothing()
                    .request(2)
                    .created(2, true)
                    .failed("p-2", 0)
                    .without(&["ppt-p-2-a", "ppt-p-2-b"]),
                "failed",
            ),
            // Neither is confirmed, and the loser goes before the winner gets its templates.
            (nothing().request(1).request(2), "tidy 1-a 1-b p-1"),
            (nothing().request(2), "hand over 2-a 2-b"),
        ],
    );
}

#[test]
fn orphaned_templates_go_unless_somebody_may_want_them() {
    let held_by_the_second = || first().request(2).handed_over(2).listed().without(&["p-2"]);
    let theirs = |world: World| {
        world.edit_template("ppt-p-2-a", |it| {
            *it.owner_references_mut() = vec![job("theirs")]
        })
    };
    check(
        &Goal::Advance,
        [
            (first().templates(2).listed(), "tidy 2-a 2-b"),
            (theirs(first().templates(2)).listed(), "tidy 2-b"),
            (
                nothing()
                    .request(1)
                    .request(2)
                    .handed_over(2)
                    .edit_request("p-2", |it| *it.owner_references_mut() = vec![job("theirs")]),
                "tidy 1-a 1-b p-1",
            ),
            (
                first().failed("p-1", 0).templates(2).listed(),
                "retry in 60",
            ),
            (
                nothing()
                    .request(1)
                    .edit_request("p-1", |it| *it.owner_references_mut() = vec![job("theirs")])
                    .listed(),
                "tidy 1-a 1-b",
            ),
            (
                nothing().templates(1).edit_template("ppt-p-1-b", |it| {
                    *it.owner_references_mut() = vec![job("theirs")]
                }),
                "tidy 1-a",
            ),
            (held_by_the_second(), "look up p-2"),
            (held_by_the_second().gone("p-2"), "tidy 2-a 2-b"),
            (first().without(&["p-1"]), "look up p-1"),
            (first().gone("p-1"), "delete 1-a"),
        ],
    );
}

#[test]
fn what_is_in_the_way_has_a_reason() {
    let request = |edit: fn(&mut ProvisioningRequest)| first().edit_request("p-1", edit);
    let template = |edit: fn(&mut PodTemplate)| first().edit_template("ppt-p-1-b", edit);
    let probed = |world: World, is_same| {
        world.with(|observed| observed.has_same_pods = [("ppt-p-1-b".into(), is_same)].into())
    };
    let unmarked = |world: World| {
        world.edit_request("p-1", |it| {
            it.metadata = kube::api::ObjectMeta {
                name: it.metadata.name.take(),
                ..Default::default()
            }
        })
    };
    let defaulted = || template(|it| it.template = None);
    let edited = || defaulted().edit_template("ppt-p-1-b", |it| it.metadata.generation = Some(2));
    check(
        &Goal::Advance,
        [
            (request(|it| it.spec.pod_sets[0].count = 9), "submitted p-1"),
            (
                request(|it| *it.owner_references_mut() = vec![job("theirs")]),
                "OtherOwner",
            ),
            (
                request(|it| it.metadata.deletion_timestamp = Some(Time(NOW))),
                "BeingDeleted",
            ),
            (
                request(|it| {
                    it.metadata.labels = Some([(PROVISION_LABEL.into(), "q".into())].into())
                }),
                "OtherProvision",
            ),
            (
                first().with(|observed| observed.undecodable = ["p-1".into()].into()),
                "Altered",
            ),
            (unmarked(nothing().request(1)), "adopt p-1"),
            (
                unmarked(request(|it| it.spec.pod_sets[0].count = 9)),
                "Foreign",
            ),
            (
                template(|it| *it.owner_references_mut() = vec![job("theirs")]),
                "OtherOwner",
            ),
            (defaulted(), "submitted p-1"),
            (edited(), "probe 1-b"),
            (probed(edited(), true), "submitted p-1"),
            (probed(edited(), false), "Altered"),
            (
                defaulted().edit_template("ppt-p-1-b", |it| it.metadata.annotations = None),
                "submitted p-1",
            ),
            (
                probed(
                    edited().edit_template("ppt-p-1-b", |it| it.metadata.annotations = None),
                    false,
                ),
                "Outdated",
            ),
        ],
    );

    let mut resized = description();
    resized.workload.pod_sets[0].count = 9;
    check_described(&resized, &Goal::Advance, [(first(), "Outdated")]);
    let mut other_pods = description();
    other_pods.workload.pod_sets[0].template.spec = Some(Default::default());
    check_described(
        &other_pods,
        &Goal::Advance,
        [(first().without(&["ppt-p-1-a"]), "Outdated")],
    );
}

#[test]
fn the_fast_path_concludes_only_when_there_is_nothing_to_do() {
    let named = |world: World| world.read_level(ReadLevel::ByName);
    let cached = |world: World| world.read_level(ReadLevel::CachedList);
    let second = || nothing().request(2).handed_over(2);
    check(
        &Goal::Advance,
        [
            (World(Observed::default()), "read p-1"),
            (
                named(first().with(|observed| observed.templates.clear())),
                "read 1-a 1-b",
            ),
            (named(first()), "submitted p-1"),
            (named(first().booked("p-1", 0)), "ready p-1"),
            (named(nothing().request(1).booked("p-1", 0)), "survey"),
            (named(first().without(&["ppt-p-1-a"])), "survey"),
            (
                named(
                    first()
                        .edit_request("p-1", |it| *it.owner_references_mut() = vec![job("theirs")]),
                ),
                "survey",
            ),
            (named(nothing()), "skim"),
            // Format 1 did not confirm its requests, and left no digests on them.
            (
                named(first().edit_request("p-1", |it| {
                    it.annotations_mut()
                        .retain(|key, _| !key.ends_with("digest"))
                })),
                "skim",
            ),
            (named(first().failed("p-1", 0)), "skim"),
            (cached(nothing()), "survey"),
            (cached(second()), "submitted p-2"),
            (cached(second().templates(1).listed()), "survey"),
            (cached(first().failed("p-1", 0)), "retry in 60"),
            (cached(first().failed("p-1", 60)), "survey"),
        ],
    );
    check(&Goal::Submit, [(World(Observed::default()), "survey")]);
}

#[test]
fn a_release_spares_what_another_owns() {
    let theirs = || {
        first()
            .edit_request("p-1", |it| *it.owner_references_mut() = vec![job("theirs")])
            .listed()
    };
    check(
        &Goal::Release,
        [
            (World(Observed::default()), "survey"),
            (nothing(), "done"),
            (first().templates(2).listed(), "delete p-1 1-a 1-b 2-a 2-b"),
            (theirs(), "done"),
            (
                nothing().with(|observed| observed.has_deleted_since_list = true),
                "survey",
            ),
            // Format 1 did not label the templates that it adopted.
            (
                first().with(|observed| observed.templates.clear()),
                "read 1-a 1-b",
            ),
            (first(), "delete p-1 1-a 1-b"),
            (first().listed().without(&["p-1"]), "look up p-1"),
            (first().listed().gone("p-1"), "delete 1-a 1-b"),
        ],
    );
    let mut description = description();
    description.owner = None;
    check_described(&description, &Goal::Release, [(theirs(), "done")]);
    description.owner = Some(Err("is unusable"));
    check_described(
        &description,
        &Goal::Release,
        [(theirs(), "the owner is unusable")],
    );
}

#[test]
fn an_undo_takes_back_only_what_is_not_in_use() {
    let failed = || first().failed("p-1", 60);
    check(
        &Goal::Undo,
        [
            (World(Observed::default()).created(1, false), "read 1-a 1-b"),
            (nothing().templates(1).created(1, false), "delete 1-a 1-b"),
            (nothing().request(1).created(1, false), "done"),
            (nothing().request(1).created(1, true), "delete 1-b p-1"),
            (first().created(1, true), "done"),
            (
                failed().templates(2).held_by(2, 1, V1).created(2, false),
                "delete 2-a 2-b",
            ),
            (
                failed().request(2).held_by(2, 1, V1).created(2, true),
                "done",
            ),
        ],
    );
}

#[test]
fn a_request_that_is_gone_is_not_made_again_by_resuming() {
    check(
        &Goal::Resume,
        [(nothing(), "gone"), (first(), "submitted p-1")],
    );
}
