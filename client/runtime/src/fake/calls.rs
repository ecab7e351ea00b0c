//! The log of calls.

use kube::Resource;
use serde_json::Value;

use crate::Call;

/// A call that the fake received.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoggedCall {
    /// The verb and its target.
    pub call: Call,
    /// The API version that was called.
    pub version: String,
    /// The body, if it was JSON.
    pub body: Option<Value>,
    /// The HTTP status of the answer. `None` if there is none yet, or the connection was made to break.
    pub code: Option<u16>,
}

impl LoggedCall {
    /// Whether the call was about the kind `K`, in any version.
    pub fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.call.group == K::group(&()) && self.call.resource == K::plural(&())
    }
}
