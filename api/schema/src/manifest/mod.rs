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

mod document;
mod error;
mod json;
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
pub use write::to_yaml;

/// The most bytes that one input may have: 512 MiB.
pub const MAX_BYTES: usize = 512 << 20;
/// How deeply maps and lists may nest, aliases included.
pub const MAX_DEPTH: usize = 100;
/// How many bytes YAML aliases may add to one input, on top of four times its own size: 16 MiB.
///
/// Each value counts as its text and 16 bytes.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;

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
    let mut documents = Vec::new();
    let parsed = text::decode(bytes).and_then(|text| {
        let parse = |parser: Parser| {
            let mut found = Vec::new();
            let result = parser(&text, &mut |node| document::flatten(&file, &node, None, &mut found));
            (found, result)
        };
        let (found, result) = match text.trim_start().starts_with('{').then(|| parse(json::parse)) {
            None => parse(yaml::parse),
            // It may be YAML after all: flow style, or JSON documents with `---` between them.
            Some((found, Err(problem))) if problem.kind == ErrorKind::Syntax && found.len() < 2 => {
                let got_further = |other: &Problem| other.line > problem.line && text.contains("\n---");
                Some(parse(yaml::parse))
                    .filter(|(_, result)| result.as_ref().err().is_none_or(got_further))
                    .unwrap_or((found, Err(problem)))
            }
            Some(as_json) => as_json,
        };
        documents = found;
        result
    });
    documents.extend(parsed.err().map(|problem| Err(problem.in_file(&file))));
    documents
}
