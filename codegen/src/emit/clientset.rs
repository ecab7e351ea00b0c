//! The clientset: an accessor per group, version and kind.

use std::collections::BTreeMap;

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{crates::Crates, module::Module, tokens::doc};
use crate::model::{KindModel, VersionModel};

pub(crate) fn clientset(kinds: &[KindModel], crates: &Crates) -> Module {
    let runtime = &crates.runtime;
    // The key is the name of the clientset's method that returns the group.
    let mut groups = BTreeMap::new();
    for kind in kinds {
        let served = || kind.versions.iter().filter(|version| version.served);
        for version in served() {
            let docs = format!("The kinds of `{}`.", kind.api_version(version));
            add_accessors(
                &mut groups,
                kind.group_version_name(version),
                docs,
                accessors(kind, version, crates, None),
            );
        }
        // Without a webhook all versions have one shape, so any of them decodes as the stored one.
        if kind.has_one_shape() && served().count() > 1 {
            let preferred = served().filter(|version| version.name == kind.storage().name);
            let names = preferred
                .chain(kind.others().filter(|version| version.served))
                .map(|v| &v.name);
            let negotiation = quote!(.negotiating(&[#(#names),*]));
            let docs = format!(
                "The kinds of `{}`, in whichever version the cluster serves.",
                kind.crd.spec.group
            );
            add_accessors(
                &mut groups,
                kind.group_name.clone(),
                docs,
                accessors(kind, kind.storage(), crates, Some(negotiation)),
            );
        }
    }

    let mut methods = TokenStream::new();
    let mut structs = TokenStream::new();
    for (name, Group { docs, accessors }) in groups {
        let method = format_ident!("{name}");
        let type_ = format_ident!("{}", name.to_upper_camel_case());
        let docs = doc(docs);
        methods.extend(quote! {
            #docs
            pub fn #method(&self) -> #type_<'_> {
                #type_(&self.0)
            }
        });
        structs.extend(quote! {
            #docs
            #[derive(Clone, Copy, Debug)]
            pub struct #type_<'a>(&'a Connection);

            impl #type_<'_> {
                #accessors
            }
        });
    }
    let items = quote! {
        use #runtime::{Connection, Error, informer::InformerFactory};

        /// A typed client for every kind and version. Clones share one connection and its informers.
        #[derive(Clone, Debug)]
        pub struct Clientset(Connection);

        impl Clientset {
            /// Uses this client with default settings. For others, convert a [`Connection`].
            pub fn new(client: kube::Client) -> Self {
                Self(Connection::new(client))
            }

            /// Connects as the kubeconfig or the pod's service account says.
            ///
            /// # Errors
            ///
            /// If there is neither, or it cannot be used.
            pub async fn try_default() -> Result<Self, Error> {
                Connection::try_default().await.map(Self)
            }

            /// The connection, which also gives typed clients for other kinds.
            pub fn connection(&self) -> &Connection {
                &self.0
            }

            /// The informers that were started through this clientset's clients.
            pub fn informers(&self) -> &InformerFactory {
                self.0.informers()
            }

            #methods
        }

        impl From<Connection> for Clientset {
            fn from(connection: Connection) -> Self {
                Self(connection)
            }
        }

        #structs
    };
    Module::new(
        "clientset",
        "Typed clients by group, version and kind.",
        items,
    )
}

/// A struct that the clientset returns for an API group or a group version.
struct Group {
    docs: String,
    accessors: TokenStream,
}

fn add_accessors(
    groups: &mut BTreeMap<String, Group>,
    name: String,
    docs: String,
    accessors: TokenStream,
) {
    let group = groups.entry(name).or_insert(Group {
        docs,
        accessors: TokenStream::new(),
    });
    group.accessors.extend(accessors);
}

fn accessors(
    kind: &KindModel,
    version: &VersionModel,
    crates: &Crates,
    negotiation: Option<TokenStream>,
) -> TokenStream {
    let runtime = &crates.runtime;
    let root = crates.root(&version.types);
    let plural = format_ident!("{}", kind.plural_name());
    let all = format_ident!("all_{}", kind.plural_name());
    let docs = |place: &str| doc(format!("The {} objects {place}.", kind.name()));
    let in_one = docs("in one namespace");
    let in_all = docs("in all namespaces");
    let in_cluster = docs("in the cluster");
    if kind.is_namespaced() {
        quote! {
            #in_one
            pub fn #plural(self, namespace: &str) -> #runtime::Namespaced<#root> {
                self.0.namespaced(namespace) #negotiation
            }

            #in_all
            pub fn #all(self) -> #runtime::AllNamespaces<#root> {
                self.0.all_namespaces() #negotiation
            }
        }
    } else {
        quote! {
            #in_cluster
            pub fn #plural(self) -> #runtime::ClusterScoped<#root> {
                self.0.cluster_scoped() #negotiation
            }
        }
    }
}
