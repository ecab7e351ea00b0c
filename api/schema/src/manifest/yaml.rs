//! A stream of YAML documents, built from the parser's events so that scalars mean what they do to kubectl.

use std::collections::HashMap;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::{
    dashes,
    error::{ErrorKind, Problem},
    limits::{MAX_ALIAS_BYTES, MAX_DEPTH},
    node::{Content, Entry, Node},
    scalar,
};

const BYTES_PER_VALUE: usize = 16;

/// Like kubectl, this cuts the text at `---` lines first, and then reads one document from each piece.
pub(super) fn parse(text: &str, on_document: &mut dyn FnMut(Node)) -> Result<(), Problem> {
    let mut alias_budget = MAX_ALIAS_BYTES.saturating_add(text.len().saturating_mul(4));
    let mut start = 0;
    let mut end = 0;
    let mut lines_before = 0;
    // The added `---` ends the last document.
    for (index, line) in text.split_inclusive('\n').chain(["---"]).enumerate() {
        // Files that were joined bring their BOMs along.
        if let Some(rest) = line.trim_start_matches('\u{feff}').strip_prefix("---") {
            let piece = text[start..end].trim_start_matches('\u{feff}');
            if let Some(node) = document(piece, lines_before, &mut alias_budget)? {
                on_document(node);
            }
            if !rest.trim().is_empty() && !rest.trim().starts_with('#') {
                return Err(Problem::new(
                    ErrorKind::Syntax,
                    index + 1,
                    "only a comment may follow --- on its line",
                ));
            }
            start = end + line.len();
            lines_before = index + 1;
        }
        end += line.len();
    }
    Ok(())
}

fn document(
    text: &str,
    lines_before: usize,
    alias_budget: &mut usize,
) -> Result<Option<Node>, Problem> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let (text, dash) = dashes::hide(text);
    let mut builder = Builder {
        open: Vec::new(),
        anchors: HashMap::new(),
        alias_budget: *alias_budget,
        dash,
        root: None,
    };
    if let Err(mut problem) = builder.build(&text, options, lines_before) {
        if problem.kind == ErrorKind::Syntax {
            problem.path = builder.path();
        }
        return Err(problem);
    }
    *alias_budget = builder.alias_budget;
    Ok(builder.root)
}

fn syntax_problem(error: &ScanError, lines_before: usize) -> Problem {
    let line = lines_before + error.marker().line();
    let info = error.info();
    // The scanner reads ahead, and can meet its own limit before ours.
    if info.contains("recursion limit") {
        return Problem::too_deep(line);
    }
    Problem::new(ErrorKind::Syntax, line, format!("invalid YAML: {info}"))
}

/// A finished value, and its size with its aliases expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or a map whose end has not been read yet.
struct OpenCollection {
    line: usize,
    anchor: usize,
    bytes: usize,
    depth: usize,
    members: Members,
}

enum Members {
    List(Vec<Node>),
    /// The entries so far, and a key that is waiting for its value.
    Map(Vec<Entry>, Option<Key>),
}

enum Key {
    Merge,
    Text(String, usize),
}

struct Builder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Measured>,
    alias_budget: usize,
    /// What stands in the text for a lone dash.
    dash: Option<char>,
    root: Option<Node>,
}

impl Builder {
    fn build(&mut self, text: &str, options: Options, lines_before: usize) -> Result<(), Problem> {
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| syntax_problem(&error, lines_before))?;
            self.handle_event(event, lines_before + span.start.line())?;
        }
        Ok(())
    }

    fn handle_event(&mut self, event: Event, line: usize) -> Result<(), Problem> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_merge_key = text == "<<" && style == ScalarStyle::Plain && tag.is_none();
                if is_merge_key
                    && let Some(parent) = self.open.last_mut()
                    && let Members::Map(_, key @ None) = &mut parent.members
                {
                    *key = Some(Key::Merge);
                    return Ok(());
                }
                let text = match self.dash {
                    Some(dash) => text.replace(dash, "-").into(),
                    None => text,
                };
                let content = Content::Scalar(resolve(&text, style, tag.as_deref(), line)?);
                self.finish(
                    Measured {
                        node: Node { line, content },
                        bytes: BYTES_PER_VALUE + text.len(),
                        depth: 0,
                    },
                    anchor,
                )
            }
            Event::SequenceStart(_, anchor, _) => {
                self.start(line, anchor, Members::List(Vec::new()))
            }
            Event::MappingStart(_, anchor, _) => {
                self.start(line, anchor, Members::Map(Vec::new(), None))
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(OpenCollection {
                    line,
                    anchor,
                    bytes,
                    depth,
                    members,
                }) = self.open.pop()
                else {
                    return Ok(());
                };
                let content = match members {
                    Members::List(items) => Content::List(items.into()),
                    Members::Map(entries, _) => Content::Map(entries.into()),
                };
                self.finish(
                    Measured {
                        node: Node { line, content },
                        bytes,
                        depth,
                    },
                    anchor,
                )
            }
            Event::Alias(anchor) => self.alias(anchor, line),
            Event::DocumentStart(..) if self.root.is_some() => Err(Problem::new(
                ErrorKind::Syntax,
                line,
                "kubectl would ignore this document; put a --- line before it, with LF or CRLF line ends",
            )),
            _ => Ok(()),
        }
    }

    fn start(&mut self, line: usize, anchor: usize, members: Members) -> Result<(), Problem> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Problem::too_deep(line));
        }
        self.open.push(OpenCollection {
            line,
            anchor,
            bytes: BYTES_PER_VALUE,
            depth: 1,
            members,
        });
        Ok(())
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<(), Problem> {
        let unknown = || {
            Problem::new(
                ErrorKind::Syntax,
                line,
                "an alias must follow its anchor's value, in one document",
            )
        };
        let mut value = self.anchors.get(&anchor).ok_or_else(unknown)?.clone();
        value.node.line = line;
        self.alias_budget = self.alias_budget.checked_sub(value.bytes).ok_or_else(|| {
            let limit = format!(
                "{} MiB plus four times the input's size",
                MAX_ALIAS_BYTES >> 20
            );
            Problem::new(
                ErrorKind::Limit,
                line,
                format!("aliases expand to more than the limit of {limit}"),
            )
        })?;
        if self.open.len() + value.depth > MAX_DEPTH {
            Err(Problem::too_deep(line))
        } else {
            self.finish(value, 0)
        }
    }

    fn finish(&mut self, value: Measured, anchor: usize) -> Result<(), Problem> {
        // The parser gives 0 for a value that has no anchor.
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        let Measured { node, bytes, depth } = value;
        let Some(parent) = self.open.last_mut() else {
            self.root = Some(node);
            return Ok(());
        };
        parent.bytes += bytes;
        parent.depth = parent.depth.max(depth + 1);
        match &mut parent.members {
            Members::List(items) => items.push(node),
            Members::Map(entries, pending) => match pending.take() {
                None => *pending = Some(key(node)?),
                Some(Key::Text(key, line)) => {
                    entries.push(Entry::Member(key, Node { line, ..node }))
                }
                Some(Key::Merge) => merge(entries, &node)?,
            },
        }
        Ok(())
    }

    /// The path of the field that is being read.
    fn path(&self) -> String {
        let mut path = String::new();
        for open in &self.open {
            match &open.members {
                Members::List(items) => path += &format!("[{}]", items.len()),
                Members::Map(_, Some(Key::Text(key, _))) => path += &format!(".{key}"),
                Members::Map(..) => {}
            }
        }
        path.trim_start_matches('.').into()
    }
}

fn resolve(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    line: usize,
) -> Result<Value, Problem> {
    let refuse =
        |problem: &str| Problem::new(ErrorKind::Syntax, line, format!("{text:.64} {problem}"));
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        Some(Some(tag)) => {
            scalar::resolve_as(&tag, text).ok_or_else(|| refuse(&format!("is not a valid !!{tag}")))
        }
        None if style == ScalarStyle::Plain => scalar::resolve(text)
            .ok_or_else(|| refuse("is a number that JSON cannot hold; put it in quotes")),
        _ => Ok(text.into()),
    }
}

/// A key is resolved like any scalar and then written out again, so `yes` becomes `true` and `010` becomes `8`.
fn key(node: Node) -> Result<Key, Problem> {
    let text = match node.content {
        Content::Scalar(Value::String(text)) => text,
        Content::Scalar(value @ (Value::Bool(_) | Value::Number(_))) => value.to_string(),
        _ => {
            return Err(Problem::new(
                ErrorKind::Syntax,
                node.line,
                "a key cannot be null, a list or a map; put it in quotes",
            ));
        }
    };
    Ok(Key::Text(text, node.line))
}

/// kubectl merges at the place of `<<`, so merged entries replace earlier ones, and yield to later ones.
fn merge(entries: &mut Vec<Entry>, source: &Node) -> Result<(), Problem> {
    let sources = if let Content::List(items) = &source.content {
        items
    } else {
        std::slice::from_ref(source)
    };
    for source in sources.iter().rev() {
        let Content::Map(merged) = &source.content else {
            return Err(Problem::new(
                ErrorKind::Syntax,
                source.line,
                "<< takes a map or a list of maps",
            ));
        };
        entries.push(Entry::Merged(merged.clone()));
    }
    Ok(())
}
