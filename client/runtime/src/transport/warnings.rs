//! The server's `Warning` headers.

use std::collections::HashSet;

use http::{HeaderMap, header::WARNING};
use parking_lot::Mutex;

/// Warnings can hold object names, so the record of those already given has to be bounded.
const REMEMBERED: usize = 4096;

pub(crate) struct Warnings {
    handler: Box<dyn Fn(&str) + Send + Sync>,
    seen: Mutex<HashSet<String>>,
}

impl Warnings {
    pub fn new(handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { handler: Box::new(handler), seen: Mutex::default() }
    }

    pub fn report(&self, headers: &HeaderMap) {
        for text in
            headers.get_all(WARNING).iter().flat_map(|h| texts(&String::from_utf8_lossy(h.as_bytes())))
        {
            let mut seen = self.seen.lock();
            if seen.len() >= REMEMBERED {
                seen.clear();
            }
            let is_new = seen.insert(text.clone());
            drop(seen);
            if is_new {
                (self.handler)(&text);
            }
        }
    }
}

/// A header is `299 - "text"`, and a proxy may join several with commas or add a quoted date to each.
fn texts(header: &str) -> Vec<String> {
    let mut texts = Vec::new();
    let mut expects_text = true;
    let mut chars = header.chars();
    while let Some(c) = chars.next() {
        expects_text |= c == ',';
        if c == '"' {
            let mut text = String::new();
            while let Some(c) = chars.next().filter(|c| *c != '"') {
                text.extend(if c == '\\' { chars.next() } else { Some(c) });
            }
            if expects_text {
                texts.push(text);
            }
            expects_text = false;
        }
    }
    texts
}
