//! Reading and writing manifests as kubectl does.
//!
//! The reader takes YAML or JSON, in UTF-8 or in UTF-16 with a BOM, and flattens lists. Scalars follow
//! YAML 1.1, so an unquoted `yes` is a boolean and `010` is 8.
//!
//! ```
//! use provreq_schema::manifest;
//!
//! let text = "
//! apiVersion: apps/v1
//! kind: Deployment
//! metadata: {name: web}
//! spec:
//!   replicas: 010
//! ";
//! let documents = manifest::read("web.yaml", text.as_bytes())?;
//! assert_eq!(documents[0].value()["spec"]["replicas"], 8);
//! assert_eq!(documents[0].line_of("spec.replicas"), 6);
//! # Ok::<(), manifest::Error>(())
//! ```

mod dashes;
mod document;
mod error;
mod json;
mod limits;
mod lines;
mod node;
mod scalar;
mod text;
mod write;
mod yaml;

use std::sync::Arc;

pub use document::RawDocument;
use error::Problem;
pub use error::{Error, ErrorKind};
pub use limits::{MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH};
pub use write::to_yaml;

type Parser = fn(&str, &mut dyn FnMut(node::Node)) -> Result<(), Problem>;

/// The objects in a manifest, or its first error. `file` is used only in errors.
///
/// # Errors
///
/// If the input is not text, is not YAML or JSON, is past a limit, or holds something that is no object.
pub fn read(file: &str, bytes: &[u8]) -> Result<Vec<RawDocument>, Error> {
    read_each(file, bytes).into_iter().collect()
}

/// As [`read`], but goes on after an object that is refused. A syntax error still ends the input.
pub fn read_each(file: &str, bytes: &[u8]) -> Vec<Result<RawDocument, Error>> {
    let file = Arc::from(file);
    let text = match text::decode(bytes) {
        Ok(text) => text,
        Err(problem) => return vec![Err(problem.in_file(&file))],
    };
    let Parsed {
        mut documents,
        problem,
    } = parse(&file, &text);
    if let Some(problem) = problem {
        documents.push(Err(problem.with_helm_hint(&text).in_file(&file)));
    }
    documents
}

/// What a parser made of an input.
struct Parsed {
    documents: Vec<Result<RawDocument, Error>>,
    /// What ended the input early.
    problem: Option<Problem>,
}

fn parse(file: &Arc<str>, text: &str) -> Parsed {
    if !text.trim_start().starts_with('{') {
        return parse_with(file, text, yaml::parse);
    }
    let as_json = parse_with(file, text, json::parse);
    let Some(json_problem) = &as_json.problem else {
        return as_json;
    };
    if json_problem.kind != ErrorKind::Syntax || as_json.documents.len() >= 2 {
        return as_json;
    }
    // It may be YAML after all: flow style, or JSON documents with `---` between them.
    let as_yaml = parse_with(file, text, yaml::parse);
    let got_further =
        |problem: &Problem| problem.line > json_problem.line && text.contains("\n---");
    if as_yaml.problem.as_ref().is_none_or(got_further) {
        as_yaml
    } else {
        as_json
    }
}

fn parse_with(file: &Arc<str>, text: &str, parser: Parser) -> Parsed {
    let mut documents = Vec::new();
    let result = parser(text, &mut |node| {
        document::flatten(file, &node, None, &mut documents)
    });
    Parsed {
        documents,
        problem: result.err(),
    }
}
