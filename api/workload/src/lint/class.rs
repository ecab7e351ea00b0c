//! Mistakes in the class and its parameters.

use provreq_api::classes::{self, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING, parameters::*};

use super::{Code, Finding};

/// A parameter that we know.
struct Parameter {
    key: &'static str,
    /// The one class that reads it.
    class: &'static str,
    /// What `is_valid` accepts, in words.
    expected: &'static str,
    is_valid: fn(&str) -> bool,
}

const PARAMETERS: [Parameter; 5] = [
    Parameter {
        key: NO_RETRY,
        class: CHECK_CAPACITY,
        expected: "exactly \"true\" or \"false\"",
        is_valid: |text| matches!(text, "true" | "false"),
    },
    Parameter {
        key: PROCESSOR_INSTANCE,
        class: CHECK_CAPACITY,
        expected: "any text",
        is_valid: |_| true,
    },
    Parameter {
        key: VALID_UNTIL_SECONDS,
        class: GKE_QUEUED_PROVISIONING,
        expected: "a positive whole number of seconds",
        is_valid: |text| matches!(text.parse::<i64>(), Ok(1..)),
    },
    Parameter {
        key: MAX_RUN_DURATION_SECONDS,
        class: GKE_QUEUED_PROVISIONING,
        expected: "a whole number of seconds from 600 to 604800, which is seven days",
        is_valid: |text| matches!(text.parse(), Ok(600..=DEFAULT_MAX_RUN_DURATION_SECONDS)),
    },
    Parameter {
        key: CAPACITY_SEARCH_STRATEGY,
        class: GKE_QUEUED_PROVISIONING,
        expected: "\"OBTAINABILITY\"",
        is_valid: |text| text == OBTAINABILITY,
    },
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
    if class != GKE_QUEUED_PROVISIONING || pod_sets <= 1 {
        return None;
    }
    Some(Finding::in_field(
        Code::UnsupportedOnGke,
        "spec.podSets",
        format!("there are {pod_sets} pod sets, and older GKE versions queue only one"),
        "unless yours takes several, merge them with podSetMergePolicy, or ask only for the sets that use a managed resource",
    ))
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

/// Without a class, the parameter is assumed to be for the class that reads it.
pub(super) fn check_parameter(class: Option<&str>, key: &str, value: &str) -> Option<Finding> {
    let known = PARAMETERS
        .iter()
        .find(|known| known.key.eq_ignore_ascii_case(key))?;
    let message;
    let fix;
    if class.is_some_and(|class| class != known.class) {
        message = format!("{key} has no effect, since only {} reads it", known.class);
        fix = "remove it".to_owned();
    } else if known.key != key {
        message = format!("{key} has no effect, since letter case matters");
        fix = format!("write {}", known.key);
    } else if !(known.is_valid)(value) {
        message = format!("{key} cannot be {value:?}");
        fix = format!("write {}", known.expected);
    } else {
        return None;
    }
    let path = format!("spec.parameters.{key}");
    Some(Finding::in_field(Code::BadParameter, path, message, fix))
}
