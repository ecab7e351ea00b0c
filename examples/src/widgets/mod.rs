//! A made-up API in three versions that differ, to show conversions and the webhook.

pub mod v1;
pub mod v1alpha1;
pub mod v1beta1;
