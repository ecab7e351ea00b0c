//! The code for one `json::Mapping`, while it is put together.

use proc_macro2::TokenStream;
use quote::quote;

#[derive(Default)]
pub(super) struct Mapped {
    pub form: Form,
    /// The carried fields within.
    pub carried: Vec<String>,
}

#[derive(Default)]
pub(super) enum Form {
    #[default]
    Same,
    /// Each with its name in the version that is not stored.
    Members(Vec<(String, TokenStream)>),
    Other(TokenStream),
}

impl Mapped {
    pub fn is_same(&self) -> bool {
        matches!(self.form, Form::Same)
    }

    pub fn code(&self) -> TokenStream {
        match &self.form {
            Form::Same => quote!(json::Mapping::Same),
            Form::Members(members) => {
                let members = members.iter().map(|(_, member)| member);
                quote!(json::Mapping::Members(Vec::from([#(#members),*])))
            }
            Form::Other(code) => code.clone(),
        }
    }

    pub fn add(&mut self, name: &str, member: TokenStream) {
        match &mut self.form {
            Form::Members(members) => members.push((name.into(), member)),
            form => *form = Form::Members(vec![(name.into(), member)]),
        }
    }

    pub fn has_member(&self, name: &str) -> bool {
        matches!(&self.form, Form::Members(members) if members.iter().any(|(known, _)| known == name))
    }
}
