//! Kubernetes' rules for object names, namespaces and labels.
//!
//! ```
//! use provreq_schema::names;
//!
//! assert!(names::check_object_name("train.v2").is_ok());
//! assert!(names::check_namespace("train.v2").is_err());
//! ```

/// The rule that a name breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// It has more bytes than this.
    #[error("must be no more than {0} bytes")]
    TooLong(usize),
    /// It is empty or has a character out of place. The text says what is allowed.
    #[error("must be {0}, and must start and end with a letter or digit")]
    Malformed(&'static str),
}

/// Checks the name of a custom resource, or of most built-in kinds: an RFC 1123 subdomain.
///
/// # Errors
///
/// The rule that it breaks.
pub fn check_object_name(name: &str) -> Result<(), NameError> {
    let well_formed = name.split('.').all(is_dns_label);
    check(
        name,
        253,
        well_formed,
        "dot-separated parts of lower-case letters, digits and '-'",
    )
}

/// Checks the name of a namespace: an RFC 1123 label.
///
/// # Errors
///
/// The rule that it breaks.
pub fn check_namespace(name: &str) -> Result<(), NameError> {
    check(
        name,
        63,
        is_dns_label(name),
        "lower-case letters, digits and '-'",
    )
}

/// Checks a label key or finalizer: a name with an optional subdomain and `/` before it.
///
/// # Errors
///
/// The rule that it breaks.
pub fn check_label_key(key: &str) -> Result<(), NameError> {
    let name = match key.split_once('/') {
        Some((prefix, name)) => {
            check_object_name(prefix)?;
            name
        }
        None => key,
    };
    check_label_part(name)
}

/// Checks a label value, which may be empty.
///
/// # Errors
///
/// The rule that it breaks.
pub fn check_label_value(value: &str) -> Result<(), NameError> {
    if value.is_empty() {
        Ok(())
    } else {
        check_label_part(value)
    }
}

fn check_label_part(text: &str) -> Result<(), NameError> {
    let well_formed = is_word(text, u8::is_ascii_alphanumeric, b"-_.");
    check(text, 63, well_formed, "letters, digits, '-', '_' and '.'")
}

fn check(text: &str, limit: usize, well_formed: bool, form: &'static str) -> Result<(), NameError> {
    if text.len() > limit {
        Err(NameError::TooLong(limit))
    } else if well_formed {
        Ok(())
    } else {
        Err(NameError::Malformed(form))
    }
}

fn is_dns_label(text: &str) -> bool {
    is_word(
        text,
        |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(),
        b"-",
    )
}

fn is_word(text: &str, anywhere: fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(anywhere)
        && bytes.last().is_some_and(anywhere)
        && bytes
            .iter()
            .all(|byte| anywhere(byte) || inside.contains(byte))
}

/// A name's prefix as the server checks it: a letter stands in for a final dash, and for the character before that.
#[cfg(feature = "validation")]
pub(crate) fn masked_prefix(prefix: &str) -> String {
    match prefix.strip_suffix('-') {
        Some(stem) if !stem.is_empty() => {
            let last_char = stem.floor_char_boundary(stem.len() - 1);
            format!("{}a", &stem[..last_char])
        }
        _ => prefix.into(),
    }
}
