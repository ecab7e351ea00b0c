//! Using the libraries as somebody outside the workspace would.

use std::{env, fs, path::Path, process::Command};

use anyhow::Result;

use crate::{cargo, must_succeed, root};

const CRATES: [&str; 5] =
    ["provreq-schema", "provreq-runtime", "provreq-api", "provreq-client", "provreq-codegen"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<bool> {
    let scratch = tempfile::Builder::new().prefix("provreq-consumer-").tempdir()?;
    let dir = scratch.path();
    // The consumer builds from the archives, which is a stricter check than cargo's own.
    let mut package = cargo("package --allow-dirty --no-verify --target-dir");
    must_succeed(package.arg(dir).args(CRATES.map(|name| format!("--package={name}"))))?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in CRATES {
        let archive = format!("package/{name}-{VERSION}.crate");
        must_succeed(Command::new("tar").args(["-xzmf", &archive]).current_dir(dir))?;
        patches += &format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n");
    }
    eprintln!("Building a consumer from the packaged crates");
    consume(&dir.join("from-packages"), &format!("version = \"{VERSION}\""), &patches)?;
    eprintln!("Building a consumer from the last commit, through a git URL");
    consume(&dir.join("from-git"), &format!("git = {:?}", format!("file://{}", root().display())), "")?;
    Ok(true)
}

fn consume(dir: &Path, source: &str, patches: &str) -> Result<()> {
    let manifest = format!(
        r#"[package]
name = "consumer"
edition = "2024"

[dependencies]
provreq-api = {{ {source} }}
provreq-client = {{ {source}, features = ["fake"] }}
provreq-codegen = {{ {source} }}
provreq-runtime = {{ {source}, features = ["fake"] }}
provreq-schema = {{ {source}, features = ["manifest"] }}
k8s-openapi = {{ version = "0.29", features = ["latest"] }}
tokio = {{ version = "1", features = ["macros", "rt"] }}

[profile.dev]
debug = false

[workspace]

{patches}"#
    );
    fs::create_dir_all(dir.join("src"))?;
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::write(dir.join("src/main.rs"), include_str!("../consumer.rs"))?;
    // Third-party versions are those that the workspace was tested with.
    fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    let mut run = cargo("run --target-dir");
    must_succeed(
        run.arg(root().join("target/consumer")).current_dir(dir).env_remove("K8S_OPENAPI_ENABLED_VERSION"),
    )
}
