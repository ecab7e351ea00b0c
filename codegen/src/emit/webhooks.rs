//! A ConversionReview handler for each kind that declares a webhook.

use heck::ToSnakeCase;
use quote::{format_ident, quote};

use super::{Crates, Module, doc};
use crate::model::{KindModel, VersionModel};

pub(crate) fn webhooks(kinds: &[KindModel], crates: &Crates) -> Module {
    let Crates { types: types_crate, runtime } = crates;
    let root = |version: &VersionModel| version.types.path(types_crate, &version.types.root);
    let handlers = kinds.iter().filter(|kind| kind.has_webhook()).map(|kind| {
        let name = format_ident!("convert_{}", kind.name().to_snake_case());
        let docs = doc(format!("Answers the API server's request to convert {} objects.", kind.name()));
        let storage = root(kind.storage());
        let others = kind.others().map(root);
        quote! {
            #docs
            pub fn #name(review: ConversionReview) -> ConversionReview {
                Converter::<#storage>::new() #(.version::<#others>())* .review(review)
            }
        }
    });
    let imports = kinds.iter().any(KindModel::has_webhook).then(|| {
        quote! {
            use kube::core::conversion::ConversionReview;
            use #runtime::conversion::Converter;
        }
    });
    Module::new(
        "webhooks",
        "Conversion webhook handlers, to serve over HTTPS.",
        quote!(#imports #(#handlers)*),
    )
}
