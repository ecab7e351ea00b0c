//! Small APIs for tests that run the generator in this process.

pub mod recursive;
pub mod v1;
pub mod v2;
pub mod watched;
