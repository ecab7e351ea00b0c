//! The words that say which objects are meant, as for kubectl.

use anyhow::Result;
use provreq_workload::explain::inspect::{Kind, Query};

use crate::output::Usage;

/// A query for each name, or one for all objects of a kind.
pub fn queries(words: &[String], selector: Option<&str>) -> Result<Vec<Query>> {
    let kind = words.first().and_then(|word| word.parse().ok());
    let subjects = match (kind, words) {
        (None, []) => return Ok(vec![all(Kind::Request, selector)?]),
        (Some(kind @ (Kind::Request | Kind::Buffer | Kind::Quota)), [_]) => {
            return Ok(vec![all(kind, selector)?]);
        }
        // In the singular, such a word is more likely a request's name.
        (Some(kind), [word])
            if word
                .split('.')
                .next()
                .is_some_and(|name| name.ends_with('s')) =>
        {
            return Ok(vec![all(kind, selector)?]);
        }
        _ if selector.is_some() => {
            return Err(Usage("give a name or a selector, and not both".into()).into());
        }
        (Some(_), [kind, names @ ..]) if !names.is_empty() => {
            names.iter().map(|name| format!("{kind}/{name}")).collect()
        }
        _ => words.to_vec(),
    };
    subjects
        .iter()
        .map(|subject| subject.parse().map_err(usage))
        .collect()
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
