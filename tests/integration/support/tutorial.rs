//! The tutorial's crate. `cargo xtask package` and `cargo xtask compat` build it too.

use std::{fs, io, path::Path};

pub const PAGE: &str = include_str!("../../../docs/tutorial.md");

/// Writes below `dir` each block of the page that begins with a file's name in a comment.
pub fn write(page: &str, dir: &Path) -> io::Result<()> {
    let blocks = page.split("```").skip(1).step_by(2);
    for (name, text) in blocks.filter_map(as_file) {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        fs::write(path, text)?;
    }
    Ok(())
}

fn as_file(block: &str) -> Option<(&str, &str)> {
    let (_language, text) = block.split_once('\n')?;
    let (_, name) = text.lines().next()?.split_once(" gpu-gate/")?;
    text.starts_with(['#', '/']).then_some((name, text))
}
