//! Doc comments and literals in generated code.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// A doc comment.
pub(super) fn doc(text: impl AsRef<str>) -> TokenStream {
    let text = format!(" {}", text.as_ref());
    quote!(#[doc = #text])
}

/// A literal that keeps the text's lines, so that a change to it reads well in a diff.
pub(super) fn raw_string(text: &str) -> TokenStream {
    let mut hashes = "#".to_owned();
    while text.contains(&format!("\"{hashes}")) {
        hashes.push('#');
    }
    let literal = format!("r{hashes}\"{text}\"{hashes}")
        .parse()
        .unwrap_or_else(|_| Literal::string(text));
    quote!(#literal)
}
