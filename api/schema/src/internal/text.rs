//! Printing untrusted text and errors to a terminal.

use std::{
    error::Error,
    fmt::{self, Write},
    iter,
};

/// Whether a terminal would act on the character, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Displays a value with its control characters escaped.
pub struct Plain<T>(pub T);

impl<T: fmt::Display> fmt::Display for Plain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.0.to_string().chars() {
            if is_unsafe(character) {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}

/// The error, and then each of its sources.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |error| (*error).source())
}

/// The messages of an error and its sources. Some errors, such as kube's, repeat their source's, which is left out.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut line = String::new();
    for text in causes(error).map(ToString::to_string) {
        // These prefixes only name a layer of kube's client.
        let text = text
            .trim_start_matches("ServiceError: ")
            .trim_start_matches("HyperError: ");
        if !line.ends_with(text) {
            if !line.is_empty() {
                line += ": ";
            }
            line += text;
        }
    }
    line
}
