//! The compatibility gate: the first release's programs, built against today's libraries.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{cargo, must_succeed, root};

const RELEASE: &str = "bbf7421";
/// The folders of the libraries that the release had.
const LIBRARIES: [&str; 3] = ["api", "client", "codegen"];
const PATHS_CRATE: &str = "released-paths";

pub fn run() -> Result<bool> {
    let release = Release::unpack()?;
    release.use_todays_libraries()?;
    release.add_paths_crate()?;

    eprintln!("Building the tests, examples, generated code and public paths of {RELEASE}");
    must_succeed(&mut release.cargo("build --workspace --all-targets"))?;
    eprintln!("Resolving its methods, fields and variants");
    must_succeed(&mut release.cargo("doc --workspace --lib --no-deps"))?;
    eprintln!("Running the samples of its manual");
    must_succeed(&mut release.cargo("test --workspace --doc --quiet"))?;

    eprintln!("Running its provision example");
    let example = release.dir.join("target/debug/examples/provision");
    let output = Command::new(example).stderr(Stdio::inherit()).output().context("cannot run the example")?;
    let job = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success() && job.contains("consume-provisioning-request: train-llm-2"),
        "the example did not get capacity on its second attempt; it printed:\n{job}"
    );
    println!("Programs written against {RELEASE} still work.");
    Ok(true)
}

/// A copy of the release's workspace.
struct Release {
    dir: PathBuf,
}

impl Release {
    fn unpack() -> Result<Self> {
        let dir = root().join("target/compat");
        fs::create_dir_all(&dir)?;
        let archive = dir.join("release.tar");
        let mut git = Command::new("git");
        git.args(["archive", RELEASE, "--output"]).arg(&archive).current_dir(root());
        must_succeed(&mut git).with_context(|| {
            format!("cannot read {RELEASE} from git; in a shallow clone, run `git fetch --unshallow`")
        })?;
        must_succeed(Command::new("tar").arg("-xf").arg(&archive).current_dir(&dir))?;
        Ok(Self { dir })
    }

    fn use_todays_libraries(&self) -> Result<()> {
        let path = self.dir.join("Cargo.toml");
        let mut manifest = fs::read_to_string(&path)?;
        let mut replace = |from: &str, to: &str| {
            ensure!(manifest.contains(from), "the release's manifest has no {from:?}");
            manifest = manifest.replace(from, to);
            Ok(())
        };
        for library in LIBRARIES {
            replace(&format!("    \"{library}\",\n"), "")?;
            replace(
                &format!(r#"path = "{library}", version = "0.1.0""#),
                &format!(r#"path = "../../{library}""#),
            )?;
        }
        replace("members = [", &format!("members = [\"{PATHS_CRATE}\","))?;
        // Both workspaces build in one folder. A version of their own keeps the release's crates apart.
        replace(r#"version = "0.1.0""#, r#"version = "0.1.0-release""#)?;
        fs::write(path, manifest)?;
        fs::copy(root().join("Cargo.lock"), self.dir.join("Cargo.lock"))?;
        Ok(())
    }

    fn add_paths_crate(&self) -> Result<()> {
        let dir = self.dir.join(PATHS_CRATE);
        fs::create_dir_all(dir.join("src"))?;
        fs::write(dir.join("Cargo.toml"), include_str!("../compat/manifest.toml"))?;
        fs::write(dir.join("src/lib.rs"), paths_source(include_str!("../compat/bbf7421.txt")))?;
        Ok(())
    }

    /// Third-party crates are taken from this workspace's build, and not built again.
    fn cargo(&self, arguments: &str) -> Command {
        let mut command = cargo(arguments);
        command
            .current_dir(&self.dir)
            .env("CARGO_BUILD_BUILD_DIR", root().join("target"))
            .env("CARGO_TARGET_DIR", self.dir.join("target"));
        command
    }
}

/// A crate with a `use` of each path. No `use` can name a method or a field, so members get a doc link.
fn paths_source(list: &str) -> String {
    let mut source = String::from(
        "#![allow(deprecated, unused_imports)]
#![deny(rustdoc::broken_intra_doc_links)]

#[path = \"../../client/src/generated/mod.rs\"]
pub mod generated;
",
    );
    let lines = list.lines().filter(|line| !line.starts_with('#'));
    for (index, line) in lines.enumerate() {
        let (path, members) = line.split_once(' ').unwrap_or((line, ""));
        for member in members.split_whitespace() {
            source += &format!("/// [`{path}::{member}`]\n");
        }
        source += &format!("pub mod path_{index} {{ use {path}; }}\n");
    }
    source
}
