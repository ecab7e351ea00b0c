//! Mistakes in the class and its parameters.

use provreq_api::classes::{self, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING, parameters::*};

use super::{Code, Finding};

/// What a value must be, and the test for it.
type Expected = (&'static str, fn(&str) -> bool);

const SECONDS: Expected = ("a positive whole number of seconds", |text| {
    text.parse::<i64>().is_ok_and(|n| n > 0)
});

const RUN_DURATION: Expected = (
    "a whole number of seconds from 600 to 604800, which is seven days",
    |text| {
        text.parse()
            .is_ok_and(|seconds| (600..=DEFAULT_MAX_RUN_DURATION_SECONDS).contains(&seconds))
    },
);

/// Each known parameter, and the one class that reads it.
const PARAMETERS: [(&str, &str, Expected); 5] = [
    (
        NO_RETRY,
        CHECK_CAPACITY,
        ("exactly \"true\" or \"false\"", |text| {
            matches!(text, "true" | "false")
        }),
    ),
    (PROCESSOR_INSTANCE, CHECK_CAPACITY, ("any text", |_| true)),
    (VALID_UNTIL_SECONDS, GKE_QUEUED_PROVISIONING, SECONDS),
    (
        MAX_RUN_DURATION_SECONDS,
        GKE_QUEUED_PROVISIONING,
        RUN_DURATION,
    ),
    (
        CAPACITY_SEARCH_STRATEGY,
        GKE_QUEUED_PROVISIONING,
        ("\"OBTAINABILITY\"", |text| text == OBTAINABILITY),
    ),
];

pub(super) fn check<'a>(
    class: &str,
    parameters: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<Finding> {
    let mut warnings = Vec::from_iter(check_name(class));
    if classes::WORKING.contains(&class) {
        warnings
            .extend(parameters.filter_map(|(key, value)| check_parameter(Some(class), key, value)));
    }
    warnings
}

pub(super) fn check_pod_sets(class: &str, pod_sets: usize) -> Option<Finding> {
    (class == GKE_QUEUED_PROVISIONING && pod_sets > 1).then(|| {
        Finding::in_field(
            Code::UnsupportedOnGke,
            "spec.podSets",
            format!("there are {pod_sets} pod sets, and older GKE versions queue only one"),
            "unless yours takes several, merge them with podSetMergePolicy, or ask only for the sets that use a managed resource",
        )
    })
}

fn check_name(class: &str) -> Option<Finding> {
    let (code, problem, working) = match classes::replacement(class) {
        Some(working) => (Code::RetiredClass, "is retired", working),
        None => (
            Code::MisspeltClass,
            "looks misspelt",
            classes::suggestion(class)?,
        ),
    };
    Some(
        Finding::in_field(
            code,
            "spec.provisioningClassName",
            format!("class {class:?} {problem}"),
            format!("use {working:?}"),
        )
        .needing_action(),
    )
}

/// Without a class, the parameter is taken to be for the one that reads it.
pub(super) fn check_parameter(class: Option<&str>, key: &str, value: &str) -> Option<Finding> {
    let (known, reader, (expected, is_valid)) = PARAMETERS
        .into_iter()
        .find(|(known, ..)| known.eq_ignore_ascii_case(key))?;
    let (code, message, fix) = if class.is_some_and(|class| class != reader) {
        (
            Code::BadParameter,
            format!("{key} has no effect, since only {reader} reads it"),
            "remove it".into(),
        )
    } else if known != key {
        (
            Code::BadParameter,
            format!("{key} has no effect, since letter case matters"),
            format!("write {known}"),
        )
    } else if !is_valid(value) {
        (
            Code::BadParameter,
            format!("{key} cannot be {value:?}"),
            format!("write {expected}"),
        )
    } else {
        return None;
    };
    Some(Finding::in_field(
        code,
        format!("spec.parameters.{key}"),
        message,
        fix,
    ))
}
