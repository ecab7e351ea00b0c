//! The CRDs, available from code.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use provreq_schema::internal::crd::to_json;
use quote::{format_ident, quote};

use super::{
    module::Module,
    tokens::{doc, raw_string},
};
use crate::model::KindModel;

pub(crate) fn crds(kinds: &[KindModel], yaml_dir: &str) -> Module {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for kind in kinds.iter().filter(|kind| kind.has_crd) {
        folders
            .entry(kind.subfolder.as_ref())
            .or_default()
            .push(kind);
    }
    let docs = "The CustomResourceDefinitions.";
    if folders.is_empty() {
        return Module::new("crds", docs, TokenStream::new());
    }
    let top = folders.remove(&None).unwrap_or_default();
    if folders.is_empty() {
        return Module::new("crds", docs, folder(&top, &[], yaml_dir));
    }

    // A module with children is a folder, and so one level further from the YAML.
    let yaml_dir = &format!("../{yaml_dir}");
    let names: Vec<_> = folders.keys().flatten().copied().collect();
    let items = folder(&top, &names, yaml_dir);
    let children = folders.iter().filter_map(|(name, kinds)| {
        let name = name.as_ref()?.to_string();
        Some(Module::new(
            &name,
            &format!("The CRDs in the subfolder `{name}`."),
            folder(kinds, &[], yaml_dir),
        ))
    });
    Module::new("crds", docs, items).with_children(children)
}

fn folder(kinds: &[&KindModel], subfolders: &[&syn::Ident], yaml_dir: &str) -> TokenStream {
    let functions = kinds
        .iter()
        .map(|kind| format_ident!("{}", function_name(kind, kinds)));
    let items = kinds.iter().map(|kind| {
        let function = format_ident!("{}", function_name(kind, kinds));
        let constant = format_ident!("{}_YAML", function_name(kind, kinds).to_uppercase());
        let path = format!("{yaml_dir}/{}", kind.crd_path());
        let json = raw_string(&format!("{:#}", to_json(&kind.crd)));
        let constant_doc = doc(format!("The CRD of {} as YAML, ready for `kubectl apply`.", kind.name()));
        let function_doc = doc(format!("The CRD of {}, with all of its versions.", kind.name()));
        // kube's `crd()` decodes from a `Value`. Doing the same compiles that large decoder only once.
        quote! {
            #constant_doc
            pub const #constant: &str = include_str!(#path);

            #function_doc
            pub fn #function() -> CustomResourceDefinition {
                const JSON: &str = #json;
                serde_json::from_str(JSON).and_then(serde_json::from_value).expect("the generator serialized this from the same type")
            }
        }
    });
    let own = quote!(Vec::from([#(#functions()),*]));
    let all = match subfolders {
        [] => own,
        _ => quote!([#own, #(#subfolders::all()),*].concat()),
    };
    quote! {
        use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

        /// Every CRD in this module and in those below it.
        pub fn all() -> Vec<CustomResourceDefinition> {
            #all
        }

        #(#items)*
    }
}

/// The kind's plural, with its group in front if another kind in the folder has the same plural.
fn function_name(kind: &KindModel, folder: &[&KindModel]) -> String {
    let plural = kind.plural_name();
    let same_plural = folder.iter().filter(|other| other.plural_name() == plural);
    if same_plural.count() == 1 {
        plural
    } else {
        format!("{}_{plural}", kind.group_name)
    }
}
