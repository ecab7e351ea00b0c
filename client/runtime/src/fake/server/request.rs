//! What an HTTP request asks for.

use std::collections::HashMap;

use bytes::Bytes;
use http::{Method, header, request::Parts};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::status::{self, ApiError};
use crate::{Call, Verb};

pub(super) const SCALE: &str = "scale";

pub(in crate::fake) struct Request {
    pub call: Call,
    pub version: String,
    pub body: Bytes,
    /// False if the method does not go with the path, as in a PUT to a collection.
    pub(super) is_routable: bool,
    has_valid_name: bool,
    query: HashMap<String, String>,
    headers: http::HeaderMap,
}

impl Request {
    /// `None` for a path that names no resource.
    pub fn parse(head: &Parts, body: Bytes) -> Option<Self> {
        let segments: Vec<_> = head
            .uri
            .path()
            .split('/')
            .skip(1)
            .map(|s| percent_decode_str(s).decode_utf8_lossy())
            .collect();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..]
                if !matches!(rest, [] | ["status" | "finalize"]) =>
            {
                (Some(*namespace), rest)
            }
            _ => (None, rest),
        };
        let resource = *rest.first().filter(|resource| !resource.is_empty())?;
        let name = rest.get(1).filter(|name| !name.is_empty());
        let query = parse_query(head.uri.query().unwrap_or_default());
        let is_watch = query
            .get("watch")
            .is_some_and(|value| value != "false" && value != "0");
        let (verb, is_routable) = match (&head.method, name) {
            (&Method::GET, None) => (if is_watch { Verb::Watch } else { Verb::List }, true),
            (&Method::POST, _) => (Verb::Create, rest.len() <= 2),
            (&Method::PUT, _) => (Verb::Update, name.is_some()),
            (&Method::PATCH, _) => (Verb::Patch, name.is_some()),
            (&Method::DELETE, None) => (Verb::DeleteCollection, true),
            (&Method::DELETE, Some(_)) => (Verb::Delete, rest.len() == 2),
            (method, _) => (Verb::Get, method == Method::GET),
        };
        let call = Call {
            verb,
            group: group.into(),
            resource: resource.into(),
            subresource: rest
                .get(2..)
                .filter(|more| !more.is_empty())
                .map(|more| more.join("/")),
            namespace: namespace.map(Into::into),
            name: if verb == Verb::Create {
                name_in_body(&body)
            } else {
                name.map(|name| (*name).into())
            },
        };
        let has_valid_name = has_valid_escapes(head.uri.path())
            && name.is_none_or(|name| !name.contains('%') && !matches!(*name, "." | ".."));
        let headers = head.headers.clone();
        Some(Self {
            call,
            version: version.into(),
            body,
            is_routable,
            has_valid_name,
            query,
            headers,
        })
    }

    /// The call as the server authorizes it. A create has no name yet, and a list has one if it selects one.
    pub fn authorized(&self) -> Call {
        let name = match self.call.verb {
            Verb::Create => None,
            Verb::List | Verb::Watch => {
                let selected = self
                    .param("fieldSelector")
                    .split(',')
                    .find_map(|term| term.strip_prefix("metadata.name="));
                selected.map(|name| name.trim_start_matches('=').into())
            }
            _ => self.call.name.clone(),
        };
        Call {
            name,
            ..self.call.clone()
        }
    }

    /// A query parameter, which is empty if absent.
    pub(super) fn param(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<u64>, ApiError> {
        let text = self.param(name);
        if text.is_empty() {
            return Ok(None);
        }
        match text.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(status::failure(400, format!("{name} must be a number"))),
        }
    }

    pub(super) fn is_dry_run(&self) -> bool {
        !self.param("dryRun").is_empty()
    }

    pub(super) fn is_status(&self) -> bool {
        self.call.subresource.as_deref() == Some("status")
    }

    pub(super) fn is_apply(&self) -> bool {
        self.content_type() == "application/apply-patch+yaml"
    }

    pub(super) fn content_type(&self) -> &str {
        self.header(header::CONTENT_TYPE)
            .split(';')
            .next()
            .unwrap_or_default()
    }

    pub(super) fn manager(&self) -> &str {
        let from_agent = self
            .header(header::USER_AGENT)
            .split('/')
            .next()
            .unwrap_or_default();
        [self.param("fieldManager"), from_agent]
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("unknown")
    }

    pub(super) fn wants_metadata_only(&self) -> bool {
        self.header(header::ACCEPT)
            .contains("as=PartialObjectMetadata")
    }

    pub(super) fn json(&self) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.body)
            .map_err(|error| status::failure(400, format!("the body is not JSON: {error}")))
    }

    pub(super) fn check_options(&self) -> Result<(), ApiError> {
        let accept = self.header(header::ACCEPT);
        if !self.has_valid_name {
            Err(status::failure(400, "the name cannot be part of a URL"))
        } else if accept.contains("as=Table")
            || !(accept.is_empty() || accept.contains("json") || accept.contains("*/*"))
        {
            Err(status::unsupported(format!("answers as {accept}")))
        } else if self.call.verb != Verb::Patch
            && !matches!(self.content_type(), "" | "application/json")
        {
            Err(status::unsupported(format!(
                "bodies of type {}",
                self.content_type()
            )))
        } else if !self.param("sendInitialEvents").is_empty() {
            Err(status::unsupported("streaming lists"))
        } else if !matches!(self.param("dryRun"), "" | "All") {
            Err(status::invalid_field("dryRun", "must be All"))
        } else if !matches!(
            self.param("fieldValidation"),
            "" | "Ignore" | "Warn" | "Strict"
        ) {
            Err(status::invalid_field(
                "fieldValidation",
                "must be Ignore, Warn or Strict",
            ))
        } else if self.param("fieldManager").len() > 128 {
            Err(status::invalid_field(
                "fieldManager",
                "may have at most 128 bytes",
            ))
        } else {
            Ok(())
        }
    }

    fn header(&self, name: header::HeaderName) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }
}

/// Like Go, this drops a parameter that cannot be decoded, and takes the first of two with one name.
fn parse_query(query: &str) -> HashMap<String, String> {
    let mut parameters = HashMap::new();
    for pair in query.split('&') {
        if !has_valid_escapes(pair) || pair.contains(';') {
            continue;
        }
        for (name, value) in form_urlencoded::parse(pair.as_bytes()).into_owned() {
            parameters.entry(name).or_insert(value);
        }
    }
    parameters
}

fn name_in_body(body: &[u8]) -> Option<String> {
    let object: Value = serde_json::from_slice(body).ok()?;
    object["metadata"]["name"].as_str().map(Into::into)
}

fn has_valid_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|rest| {
        rest.get(..2)
            .is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    })
}
