//! What a typed client can carry.

use kube::Resource;
use serde::{Serialize, de::DeserializeOwned};

/// A kind that is known at compile time. Every kube-derived and k8s-openapi type is one.
pub trait Object:
    Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned + Send + Sync + 'static
{
}
