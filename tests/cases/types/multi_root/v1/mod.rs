//! The kind is in a private module, and reaches its sibling through re-exports.

#[path = "parts.rs"]
mod part;
mod thing;

pub use part::Part as Piece;
pub use thing::*;
