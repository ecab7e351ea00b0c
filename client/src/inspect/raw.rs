//! Objects whose spec and status are yet to be decoded. The server stores some that cannot be.

use std::{borrow::Cow, marker::PhantomData};

use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// An object of the kind `K`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Raw<K> {
    #[serde(rename = "apiVersion", default)]
    pub api_version: String,
    pub metadata: ObjectMeta,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

impl<K: Resource<DynamicType = ()>> Resource for Raw<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
