//! The last release, which today's code is compared with.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::{must_succeed, root};

pub const COMMIT: &str = "e7b5fa7";

/// Unpacks its files from git history, and gives their folder.
pub fn unpack() -> Result<PathBuf> {
    let dir = root().join("target/last-release").join(COMMIT);
    fs::create_dir_all(&dir)?;
    let archive = dir.with_extension("tar");
    let mut git = Command::new("git");
    git.args(["archive", COMMIT, "--output"])
        .arg(&archive)
        .current_dir(root());
    must_succeed(&mut git).with_context(|| {
        format!("cannot read {COMMIT} from git; in a shallow clone, run `git fetch --unshallow`")
    })?;
    must_succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(&archive)
            .current_dir(&dir),
    )?;
    Ok(dir)
}
