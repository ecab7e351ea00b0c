//! APIs that are generated once for each choice of the stored version, as their releases would be.

mod family;
mod program;
mod releases;
mod storage_moves;
