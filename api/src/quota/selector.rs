//! Label selectors, checked as the autoscaler checks them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::Selector;

use crate::names;

/// What is wrong with a label selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
#[non_exhaustive]
pub struct SelectorError(String);

/// # Errors
///
/// If the autoscaler would refuse the selector.
pub fn parse(selector: &LabelSelector) -> Result<Selector, SelectorError> {
    for (key, value) in selector.match_labels.iter().flatten() {
        check_label(key, std::slice::from_ref(value))?;
    }
    for requirement in selector.match_expressions.iter().flatten() {
        check_requirement(requirement)?;
    }
    Selector::try_from(selector.clone()).map_err(|error| SelectorError(error.to_string()))
}

fn check_requirement(requirement: &LabelSelectorRequirement) -> Result<(), SelectorError> {
    let LabelSelectorRequirement {
        key,
        operator,
        values,
    } = requirement;
    let values = values.as_deref().unwrap_or_default();
    let problem = match (operator.as_str(), values) {
        ("In" | "NotIn", [_, ..]) | ("Exists" | "DoesNotExist", []) => {
            return check_label(key, values);
        }
        ("In" | "NotIn", _) => "needs values",
        ("Exists" | "DoesNotExist", _) => "takes no values",
        _ => "is not In, NotIn, Exists or DoesNotExist",
    };
    Err(SelectorError(format!(
        "the operator {operator:?} for {key:?} {problem}"
    )))
}

fn check_label(key: &str, values: &[String]) -> Result<(), SelectorError> {
    names::check_label_key(key).map_err(|rule| SelectorError(format!("the key {key:?} {rule}")))?;
    for value in values {
        names::check_label_value(value)
            .map_err(|rule| SelectorError(format!("the value {value:?} {rule}")))?;
    }
    Ok(())
}
