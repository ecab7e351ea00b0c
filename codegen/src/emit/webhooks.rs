//! A ConversionReview handler for each kind that declares a webhook.

use heck::ToSnakeCase;
use quote::{format_ident, quote};

use super::{crates::Crates, module::Module, tokens::doc};
use crate::model::{KindModel, VersionModel};

pub(crate) fn webhooks(kinds: &[KindModel], crates: &Crates) -> Module {
    let runtime = &crates.runtime;
    let root = |version: &VersionModel| crates.root(&version.types);
    let handlers = kinds.iter().filter(|kind| kind.has_webhook()).map(|kind| {
        let namesakes = kinds.iter().filter(|other| other.has_webhook() && other.name() == kind.name());
        let group = if namesakes.count() > 1 { format!("{}_", kind.group_name) } else { String::new() };
        let name = format_ident!("convert_{group}{}", kind.name().to_snake_case());
        let docs = doc(format!("Answers the API server's request to convert {} objects.", kind.name()));
        let storage = root(kind.storage());
        let others: Vec<_> = kind.others().map(root).collect();
        quote! {
            #docs
            pub fn #name(review: ConversionReview) -> ConversionReview {
                Converter::<#storage>::new() #(.version::<#others>(#others::json_to_storage, #others::json_from_storage))* .review(review)
            }
        }
    });
    let imports = kinds.iter().any(KindModel::has_webhook).then(|| {
        quote! {
            use kube::core::conversion::ConversionReview;
            use #runtime::internal::Converter;
        }
    });
    Module::new(
        "webhooks",
        "Conversion webhook handlers, to serve over HTTPS.",
        quote!(#imports #(#handlers)*),
    )
}
