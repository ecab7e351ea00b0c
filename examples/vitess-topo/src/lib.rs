//! Vitess' VitessTopoNode: an API of your own, with a generated client that needs only `provreq-runtime`.
//!
//! `cargo run --example topo` stores, swaps and watches a key.

mod generated;
pub mod v1beta1;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use generated::{apply, clientset, clientset::Clientset, crds};
use v1beta1::{Data, VitessTopoNode, VitessTopoNodeBody};

/// The name that Vitess gives a key's object: `vt-` and the key's 64-bit FNV-1a hash.
pub fn object_name(key: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("vt-{}", key.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

impl VitessTopoNode {
    /// A node that holds these bytes as they are. Vitess itself expects them to be gzipped.
    pub fn holding(key: &str, value: &[u8]) -> Self {
        let data = Data {
            key: key.into(),
            value: BASE64_STANDARD.encode(value),
            ephemeral: None,
        };
        Self::new(&object_name(key), VitessTopoNodeBody { data })
    }

    /// The bytes that the node holds.
    pub fn value(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.spec.data.value)
    }
}
