//! Rust paths and identifiers from the user's text.

use syn::Ident;

use crate::Error;

pub(crate) fn parse_path(text: &str) -> Result<syn::Path, Error> {
    syn::parse_str(text).map_err(|_| Error::Registration(format!("{text:?} is not a Rust path")))
}

pub(crate) fn parse_subfolder(name: &str) -> Result<Ident, Error> {
    match syn::parse_str(name) {
        Ok(ident) if name == identifier(name) => Ok(ident),
        _ => Err(Error::Registration(format!(
            "the subfolder {name:?} cannot name a Rust module"
        ))),
    }
}

/// A Kubernetes name as a Rust identifier.
pub(crate) fn identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if syn::parse_str::<Ident>(&name).is_ok() {
        name
    } else {
        format!("api_{name}")
    }
}
