//! The compatibility gate: each release's programs, built against today's libraries.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{cargo, must_succeed, root};

struct Release {
    commit: &'static str,
    /// The folders of its libraries. Its other crates stand for users' programs.
    libraries: &'static [&'static str],
    /// What it was the first to make public.
    paths: &'static str,
}

const RELEASES: [Release; 2] = [
    Release {
        commit: "bbf7421",
        libraries: &["api", "client", "codegen"],
        paths: include_str!("../compat/bbf7421.txt"),
    },
    Release {
        commit: "c27c90b",
        libraries: &["api", "api/schema", "client", "client/runtime", "codegen"],
        paths: include_str!("../compat/c27c90b.txt"),
    },
];

const PATHS_CRATE: &str = "released-paths";

pub fn run() -> Result<bool> {
    for release in RELEASES {
        release.unpack()?;
        release.use_todays_libraries()?;
        release.add_paths_crate()?;
        release.try_its_programs()?;
        println!("Programs written against {} still work.", release.commit);
    }
    Ok(true)
}

impl Release {
    /// Where the copy of its workspace is.
    fn dir(&self) -> PathBuf {
        root().join("target/compat").join(self.commit)
    }

    fn unpack(&self) -> Result<()> {
        fs::create_dir_all(self.dir())?;
        let archive = self.dir().join("release.tar");
        let mut git = Command::new("git");
        git.args(["archive", self.commit, "--output"])
            .arg(&archive)
            .current_dir(root());
        must_succeed(&mut git).with_context(|| {
            format!(
                "cannot read {} from git; in a shallow clone, run `git fetch --unshallow`",
                self.commit
            )
        })?;
        must_succeed(
            Command::new("tar")
                .arg("-xf")
                .arg(&archive)
                .current_dir(self.dir()),
        )
    }

    fn use_todays_libraries(&self) -> Result<()> {
        let path = self.dir().join("Cargo.toml");
        let mut manifest = fs::read_to_string(&path)?;
        let mut replace = |from: &str, to: &str| {
            ensure!(
                manifest.contains(from),
                "the manifest of {} has no {from:?}",
                self.commit
            );
            manifest = manifest.replace(from, to);
            Ok(())
        };
        for library in self.libraries {
            replace(&format!("    \"{library}\",\n"), "")?;
            replace(
                &format!(r#"path = "{library}", version = "0.1.0""#),
                &format!(r#"path = "../../../{library}""#),
            )?;
        }
        replace("members = [", &format!("members = [\"{PATHS_CRATE}\","))?;
        // All workspaces build in one folder. A version of their own keeps each release's crates apart.
        replace(
            r#"version = "0.1.0""#,
            &format!(r#"version = "0.1.0-release-{}""#, self.commit),
        )?;
        fs::write(path, manifest)?;
        fs::copy(root().join("Cargo.lock"), self.dir().join("Cargo.lock"))?;
        Ok(())
    }

    fn add_paths_crate(&self) -> Result<()> {
        let dir = self.dir().join(PATHS_CRATE);
        fs::create_dir_all(dir.join("src"))?;
        fs::write(
            dir.join("Cargo.toml"),
            include_str!("../compat/manifest.toml"),
        )?;
        fs::write(dir.join("src/lib.rs"), paths_source(self.paths))?;
        Ok(())
    }

    /// Only what is run gets built. The rest is type-checked, which takes a fraction of the time.
    fn try_its_programs(&self) -> Result<()> {
        eprintln!(
            "Checking the tests, examples, generated code and public paths of {}",
            self.commit
        );
        must_succeed(&mut self.cargo("check --workspace --all-targets"))?;
        eprintln!("Resolving its methods, fields and variants");
        must_succeed(&mut self.cargo("doc --workspace --lib --no-deps"))?;
        eprintln!("Running the samples of its manual");
        must_succeed(&mut self.cargo("test --workspace --doc --quiet"))?;

        eprintln!("Running its provision example");
        must_succeed(&mut self.cargo("build --workspace --example provision"))?;
        let mut example = Command::new(self.dir().join("target/debug/examples/provision"));
        let output = example
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run the example")?;
        let job = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success() && job.contains("consume-provisioning-request: train-llm-2"),
            "the example did not get capacity on its second attempt; it printed:\n{job}"
        );
        Ok(())
    }

    /// Third-party crates are taken from this workspace's build, and not built again.
    fn cargo(&self, arguments: &str) -> Command {
        let mut command = cargo(arguments);
        command
            .current_dir(self.dir())
            .env("CARGO_BUILD_BUILD_DIR", root().join("target"))
            .env("CARGO_TARGET_DIR", self.dir().join("target"));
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
