//! The tutorial's crate. `cargo xtask package` builds it too.

/// Each block of the tutorial that begins with a file's name in a comment: that name, and the text.
fn files() -> Vec<(&'static str, &'static str)> {
    let blocks = include_str!("../../../docs/tutorial.md")
        .split("```")
        .skip(1)
        .step_by(2);
    let named = |block: &'static str| {
        let text = block.split_once('\n')?.1;
        let (_, name) = text.lines().next()?.split_once(" gpu-gate/")?;
        text.starts_with(['#', '/']).then_some((name, text))
    };
    blocks.filter_map(named).collect()
}

/// Writes those files below `dir`.
pub fn write(dir: &std::path::Path, edit: impl Fn(&str) -> String) -> std::io::Result<()> {
    for (name, text) in files() {
        let path = dir.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(dir))?;
        std::fs::write(path, edit(text))?;
    }
    Ok(())
}
