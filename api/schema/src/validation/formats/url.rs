//! URLs as Go reads them. The url crate follows browsers, which accept and refuse different URLs.

use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

#[derive(Debug, Default, PartialEq, Eq)]
pub(in crate::validation) struct Url {
    pub scheme: String,
    /// With its port.
    pub host: String,
    path: String,
    pub query: String,
}

impl Url {
    /// A URL that a request could name, with any fragment taken off.
    pub fn parse(text: &str) -> Option<Self> {
        Self::of_request(text)?;
        Self::read(text.split('#').next()?, true)
    }

    /// An absolute URL or an absolute path. `#` has no meaning in it.
    pub fn of_request(text: &str) -> Option<Self> {
        Self::read(text, false)
    }

    fn read(text: &str, may_start_with_host: bool) -> Option<Self> {
        if text.contains(|c: char| c.is_ascii_control()) {
            return None;
        }
        let (scheme, rest) = match text.split_once(':') {
            Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
            _ => ("", text),
        };
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self {
            scheme: scheme.to_lowercase(),
            query: query.into(),
            ..Self::default()
        };
        if !path.starts_with('/') && text != "*" {
            return (!scheme.is_empty()).then_some(url);
        }
        let has_host = !scheme.is_empty() || (may_start_with_host && !path.starts_with("///"));
        if has_host && let Some(rest) = path.strip_prefix("//") {
            let authority;
            (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            url.host = host_of(authority)?;
        }
        url.path = path.into();
        escapes(path).all(|byte| byte.is_some()).then_some(url)
    }

    pub fn host_and_port(&self) -> (&str, &str) {
        let (name, port) = match self.host.rsplit_once(':') {
            Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => (name, port),
            _ => (self.host.as_str(), ""),
        };
        let without_brackets = name
            .strip_prefix('[')
            .and_then(|name| name.strip_suffix(']'));
        (without_brackets.unwrap_or(name), port)
    }

    pub fn escaped_path(&self) -> String {
        const KEPT: &[u8] = b"$&+,-./:;=@_~";
        if self.path.bytes().all(|byte| {
            byte.is_ascii_alphanumeric() || KEPT.contains(&byte) || b"!'()*[]%".contains(&byte)
        }) {
            return self.path.clone();
        }
        static ESCAPED: AsciiSet = {
            let mut set = NON_ALPHANUMERIC.remove(KEPT[0]);
            let mut index = 1;
            while index < KEPT.len() {
                set = set.remove(KEPT[index]);
                index += 1;
            }
            set
        };
        percent_encode(
            &percent_decode_str(&self.path).collect::<Vec<_>>(),
            &ESCAPED,
        )
        .to_string()
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

fn host_of(authority: &str) -> Option<String> {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_user = user
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(c));
    let port = match host.strip_prefix('[') {
        Some(bracketed) => {
            let (address, rest) = bracketed.rsplit_once(']')?;
            address.split("%25").next()?.parse::<Ipv6Addr>().ok()?;
            if rest.is_empty() {
                rest
            } else {
                rest.strip_prefix(':')?
            }
        }
        None => host.rsplit_once(':').map_or("", |(_, port)| port),
    };
    let is_host = host.chars().all(|c| {
        !c.is_ascii() || c.is_ascii_alphanumeric() || "!$&'()*+,;=:[]<>\"-_.~%".contains(c)
    });
    let is_valid = is_user
        && is_host
        && port.bytes().all(|byte| byte.is_ascii_digit())
        && escapes(user).all(|byte| byte.is_some())
        && escapes(host).all(|byte| byte.is_some_and(|byte| !byte.is_ascii() || byte == b'%'));
    is_valid.then(|| percent_decode_str(host).decode_utf8_lossy().into())
}

/// The byte that each `%` stands for, or `None` for a malformed one.
fn escapes(text: &str) -> impl Iterator<Item = Option<u8>> {
    text.split('%')
        .skip(1)
        .map(|rest| u8::from_str_radix(rest.get(..2).filter(|it| !it.starts_with('+'))?, 16).ok())
}
