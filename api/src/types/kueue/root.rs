//! The traits that kube-derive would write, for a root whose `spec` is optional.

/// Gives the cluster-scoped `$root` the identity and CRD of the derived type `$derived`.
macro_rules! impl_root {
    ($root:ident like $derived:ident) => {
        const _: () = {
            use std::borrow::Cow;

            use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
            use kube::{CustomResourceExt, Resource, core::ApiResource};
            use serde::ser::{SerializeStruct, Serializer};

            impl Resource for $root {
                type DynamicType = ();
                type Scope = kube::core::ClusterResourceScope;

                fn kind(dynamic: &()) -> Cow<'_, str> {
                    $derived::kind(dynamic)
                }
                fn group(dynamic: &()) -> Cow<'_, str> {
                    $derived::group(dynamic)
                }
                fn version(dynamic: &()) -> Cow<'_, str> {
                    $derived::version(dynamic)
                }
                fn plural(dynamic: &()) -> Cow<'_, str> {
                    $derived::plural(dynamic)
                }
                fn meta(&self) -> &ObjectMeta {
                    &self.metadata
                }
                fn meta_mut(&mut self) -> &mut ObjectMeta {
                    &mut self.metadata
                }
            }

            impl CustomResourceExt for $root {
                fn crd() -> CustomResourceDefinition {
                    $derived::crd()
                }
                fn crd_name() -> &'static str {
                    $derived::crd_name()
                }
                fn api_resource() -> ApiResource {
                    $derived::api_resource()
                }
                fn shortnames() -> &'static [&'static str] {
                    $derived::shortnames()
                }
            }

            impl Serialize for $root {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let Self { metadata, spec } = self;
                    let fields = 3 + usize::from(spec.is_some());
                    let mut object = serializer.serialize_struct(stringify!($root), fields)?;
                    object.serialize_field("apiVersion", &Self::api_version(&()))?;
                    object.serialize_field("kind", &Self::kind(&()))?;
                    object.serialize_field("metadata", metadata)?;
                    if let Some(spec) = spec {
                        object.serialize_field("spec", spec)?;
                    }
                    object.end()
                }
            }
        };
    };
}

pub(super) use impl_root;
