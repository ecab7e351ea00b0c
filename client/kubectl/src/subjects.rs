//! Parsing the arguments that name objects, as kubectl does.

use anyhow::Result;
use provreq_workload::explain::inspect::{Kind, Query};

use crate::output::Usage;

/// A query for each name, or one for all objects of a kind.
pub fn queries(words: &[String], selector: Option<&str>) -> Result<Vec<Query>> {
    let Some((first, rest)) = words.split_first() else {
        return Ok(vec![all(Kind::Request, selector)?]);
    };
    let kind: Option<Kind> = first.parse().ok();
    if let Some(kind) = kind
        && rest.is_empty()
        && means_all(kind, first)
    {
        return Ok(vec![all(kind, selector)?]);
    }
    if selector.is_some() {
        return Err(usage("give a name or a selector, and not both"));
    }
    let subjects = if kind.is_some() && !rest.is_empty() {
        rest.iter().map(|name| format!("{first}/{name}")).collect()
    } else {
        words.to_vec()
    };
    subjects
        .iter()
        .map(|subject| subject.parse().map_err(usage))
        .collect()
}

/// Whether a kind's name, given alone, means all objects of that kind.
fn means_all(kind: Kind, word: &str) -> bool {
    if matches!(kind, Kind::Request | Kind::Buffer | Kind::Quota) {
        return true;
    }
    // In the singular, a word such as `job` is more likely the name of a request.
    let resource = word.split('.').next().unwrap_or_default();
    resource.ends_with('s')
}

fn all(kind: Kind, selector: Option<&str>) -> Result<Query> {
    let mut query = Query::default()
        .with_selector(selector.unwrap_or_default())
        .map_err(usage)?;
    query.kind = kind;
    Ok(query)
}

fn usage(error: impl ToString) -> anyhow::Error {
    Usage(error.to_string()).into()
}
