//! The versions of Kueue's ProvisioningRequestConfig.

mod root;
pub mod v1beta1;
pub mod v1beta2;

/// How many retries follow the first attempt unless a config says otherwise.
pub const DEFAULT_BACKOFF_LIMIT_COUNT: i32 = 3;
/// The delay before the first retry unless a config says otherwise.
pub const DEFAULT_BACKOFF_BASE_SECONDS: i32 = 60;
/// The cap on later delays unless a config says otherwise.
pub const DEFAULT_BACKOFF_MAX_SECONDS: i32 = 1800;

fn default_retry_strategy() -> serde_json::Value {
    serde_json::json!({
        "backoffLimitCount": DEFAULT_BACKOFF_LIMIT_COUNT,
        "backoffBaseSeconds": DEFAULT_BACKOFF_BASE_SECONDS,
        "backoffMaxSeconds": DEFAULT_BACKOFF_MAX_SECONDS,
    })
}
