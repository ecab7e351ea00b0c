//! Limits on one input.

/// The most bytes that one input may have: 512 MiB.
pub const MAX_BYTES: usize = 512 << 20;
/// How deeply maps and lists may nest, aliases included.
pub const MAX_DEPTH: usize = 100;
/// How many bytes YAML aliases may add to one input, on top of four times its own size: 16 MiB.
///
/// Each value counts as its text and 16 bytes.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;
