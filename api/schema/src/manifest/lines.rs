//! Which line a field is on.

use super::node::{Content, Node, for_each_member};

/// Lines by the hash of their field's path, which takes far less room than the paths would.
#[derive(Clone, Debug)]
pub(super) struct Lines(Vec<(u64, usize)>);

impl Lines {
    pub fn of(root: &Node) -> Self {
        let mut lines = Vec::new();
        collect(root, hash(SEED, ""), "", &mut lines);
        lines.sort_by_key(|(hash, _)| *hash);
        lines.shrink_to_fit();
        Self(lines)
    }

    /// The line of the field or, if that is absent, of the nearest thing around it.
    pub fn find(&self, mut path: &str) -> usize {
        loop {
            let wanted = hash(SEED, path);
            // The last of equal hashes, since the later of two equal keys counts.
            let end = self.0.partition_point(|(hash, _)| *hash <= wanted);
            match self.0[..end].last() {
                Some(&(hash, line)) if hash == wanted => return line,
                _ if path.is_empty() => return 1,
                _ => path = &path[..path.rfind(['.', '[']).unwrap_or(0)],
            }
        }
    }
}

fn collect(node: &Node, path: u64, separator: &str, lines: &mut Vec<(u64, usize)>) {
    lines.push((path, node.line));
    match &node.content {
        Content::Scalar(_) => {}
        Content::List(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, hash(path, &format!("[{index}]")), ".", lines);
            }
        }
        Content::Map(entries) => {
            for_each_member(entries, &mut |key, value| {
                collect(value, hash(hash(path, separator), key), ".", lines)
            });
        }
    }
}

const SEED: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a, which can be continued from the hash of a path's prefix.
fn hash(start: u64, text: &str) -> u64 {
    text.bytes().fold(start, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
