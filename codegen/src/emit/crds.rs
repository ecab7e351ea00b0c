//! The CRDs, available from code.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{Module, doc, raw_string};
use crate::{crd, model::KindModel};

pub(crate) fn crds(kinds: &[KindModel], yaml_dir: &str) -> Module {
    let kinds: Vec<_> = kinds.iter().filter(|kind| kind.has_crd).collect();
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
    Module::new(
        "crds",
        "The CustomResourceDefinitions.",
        if kinds.is_empty() { TokenStream::new() } else { items },
    )
}
