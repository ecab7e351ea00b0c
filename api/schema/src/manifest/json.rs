//! A stream of JSON values.

use std::{cell::Cell, fmt, io};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{
    error::{ErrorKind, Problem},
    limits::MAX_DEPTH,
    node::{Content, Entry, Node},
    scalar,
};

pub(super) fn parse(text: &str, on_document: &mut dyn FnMut(Node)) -> Result<(), Problem> {
    let line = Cell::new(1);
    let mut deserializer = serde_json::Deserializer::from_reader(LineCounter {
        rest: text.as_bytes(),
        line: &line,
    });
    // `end` fails as long as anything but whitespace is left.
    while deserializer.end().is_err() {
        let seed = Seed {
            line: &line,
            depth: 0,
        };
        let document = seed.deserialize(&mut deserializer).map_err(|error| {
            // `Seed` takes every value, so a data error can only be its own.
            if error.is_data() {
                return Problem::too_deep(error.line());
            }
            Problem::new(
                ErrorKind::Syntax,
                error.line(),
                format!("invalid JSON: {error}"),
            )
        })?;
        on_document(document);
    }
    Ok(())
}

/// serde_json tells positions only in errors, but it reads one byte at a time.
struct LineCounter<'a> {
    rest: &'a [u8],
    line: &'a Cell<usize>,
}

impl io::Read for LineCounter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some((&byte, rest))) = (buffer.first_mut(), self.rest.split_first())
        else {
            return Ok(0);
        };
        *slot = byte;
        self.rest = rest;
        if byte == b'\n' {
            self.line.set(self.line.get() + 1);
        }
        Ok(1)
    }
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    line: &'a Cell<usize>,
    depth: usize,
}

impl Seed<'_> {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth < MAX_DEPTH {
            Ok(Self {
                depth: self.depth + 1,
                ..self
            })
        } else {
            Err(E::custom("too deep"))
        }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        let line = self.line.get();
        Ok(Node {
            line,
            content: deserializer.deserialize_any(self)?,
        })
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Content, E> {
        Ok(Content::Scalar(scalar::number(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Content, E> {
        Ok(Content::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Content, A::Error> {
        let inner = self.inner()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Content::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Content, A::Error> {
        let inner = self.inner()?;
        let mut entries = Vec::new();
        while let Some(key) = access.next_key()? {
            entries.push(Entry::Member(key, access.next_value_seed(inner)?));
        }
        Ok(Content::Map(entries.into()))
    }
}
