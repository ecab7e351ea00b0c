use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tagged<T> {
    pub tag: String,
    pub value: T,
    pub note: Option<String>,
}
