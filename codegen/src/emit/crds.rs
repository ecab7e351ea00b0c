//! The CRDs, available from code.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::{Module, doc};
use crate::{crd, model::KindModel};

pub(crate) fn crds(kinds: &[KindModel], yaml_dir: &str) -> Module {
    let name = |kind: &KindModel| {
        let is_unique = kinds.iter().filter(|other| other.plural_name() == kind.plural_name()).count() == 1;
        if is_unique { kind.plural_name() } else { format!("{}_{}", kind.group_name, kind.plural_name()) }
    };
    let functions = kinds.iter().map(|kind| format_ident!("{}", name(kind)));
    let items = kinds.iter().map(|kind| {
        let function = format_ident!("{}", name(kind));
        let constant = format_ident!("{}_YAML", name(kind).to_uppercase());
        let path = format!("{yaml_dir}/{}", kind.file_name());
        let json = raw_string(&format!("{:#}", crd::to_json(&kind.crd)));
        let constant_doc = doc(format!("The CRD of {} as YAML, ready for `kubectl apply`.", kind.name()));
        let function_doc = doc(format!("The CRD of {}, with all of its versions.", kind.name()));
        quote! {
            #constant_doc
            pub const #constant: &str = include_str!(#path);

            #function_doc
            pub fn #function() -> CustomResourceDefinition {
                const JSON: &str = #json;
                serde_json::from_str(JSON).expect("the generator serialized this from the same type")
            }
        }
    });
    let items = quote! {
        use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

        /// Every CRD in this module.
        pub fn all() -> Vec<CustomResourceDefinition> {
            Vec::from([#(#functions()),*])
        }

        #(#items)*
    };
    Module::new("crds", "The CustomResourceDefinitions.", items)
}

/// A literal that keeps the text's lines, so that a change to it reads well in a diff.
fn raw_string(text: &str) -> TokenStream {
    let mut hashes = "#".to_owned();
    while text.contains(&format!("\"{hashes}")) {
        hashes.push('#');
    }
    let literal = format!("r{hashes}\"{text}\"{hashes}").parse().unwrap_or_else(|_| Literal::string(text));
    quote!(#literal)
}
