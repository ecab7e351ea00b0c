//! The files of a release: the plugin's archive, its checksum, a krew manifest and the CRDs.

use std::{
    env::consts,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{cargo, must_succeed, root};

pub const PLUGIN: &str = "kubectl-provreq";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The setting `repository` of the workspace. It is empty until the release workflow fills it in.
const REPOSITORY: &str = env!("CARGO_PKG_REPOSITORY");

/// Each file, with the arguments for which the plugin prints it.
pub const CRD_FILES: [(&str, &[&str]); 2] = [
    ("provreq-crds.yaml", &["crds"]),
    ("provreq-capacity-crds.yaml", &["crds", "--capacity"]),
];

const PLATFORMS: [Platform; 4] = [
    Platform {
        os: "darwin",
        arch: "amd64",
    },
    Platform {
        os: "darwin",
        arch: "arm64",
    },
    Platform {
        os: "linux",
        arch: "amd64",
    },
    Platform {
        os: "linux",
        arch: "arm64",
    },
];

/// In Go's names, which krew uses.
#[derive(Clone, Copy)]
struct Platform {
    os: &'static str,
    arch: &'static str,
}

impl Platform {
    fn of_this_machine() -> Result<Self> {
        let os = match consts::OS {
            "linux" => "linux",
            "macos" => "darwin",
            other => bail!("there is no archive for {other}; use `cargo install`"),
        };
        let arch = match consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => bail!("there is no archive for {other}; use `cargo install`"),
        };
        Ok(Self { os, arch })
    }

    fn archive_name(self) -> String {
        format!("{PLUGIN}-{VERSION}-{}-{}.tar.gz", self.os, self.arch)
    }
}

pub fn run() -> Result<bool> {
    let target = root().join("target");
    let mut build = cargo("build --release --locked --package");
    must_succeed(build.args([PLUGIN, "--target-dir"]).arg(&target))?;

    let folder = target.join("dist");
    write(&target.join("release").join(PLUGIN), &folder)?;
    if REPOSITORY.is_empty() {
        eprintln!("Cargo.toml has no `repository`, so the krew manifest names local files.");
    }
    println!("{}", folder.display());
    Ok(true)
}

/// Writes all the files for a built plugin, and gives the archive's path.
pub fn write(plugin: &Path, folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let name = Platform::of_this_machine()?.archive_name();
    let archive = folder.join(&name);
    pack(plugin, &archive)?;
    let checksum = format!("{}  {name}\n", sha256(&archive)?);
    fs::write(folder.join(format!("{name}.sha256")), checksum)?;

    let manifest = krew_manifest(folder, REPOSITORY)?;
    fs::write(
        folder.join("provreq.yaml"),
        provreq_schema::manifest::to_yaml(&[manifest])?,
    )?;

    for (file, arguments) in CRD_FILES {
        let printed = Command::new(plugin).args(arguments).output()?;
        ensure!(printed.status.success(), "the plugin cannot print {file}");
        fs::write(folder.join(file), printed.stdout)?;
    }
    Ok(archive)
}

fn pack(plugin: &Path, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    // Without this, macOS adds a `._` file for each file's extended attributes.
    tar.env("COPYFILE_DISABLE", "1");
    tar.arg("-czf").arg(archive);
    tar.arg("-C")
        .arg(plugin.parent().context("the plugin has no folder")?)
        .arg(PLUGIN);
    tar.arg("-C")
        .arg(root())
        .args(["LICENSE", "README.md", "CHANGELOG.md", "docs"]);
    must_succeed(&mut tar)
}

fn sha256(file: &Path) -> Result<String> {
    Ok(format!("{:x}", Sha256::digest(fs::read(file)?)))
}

/// Lists each archive of this version that is in the folder, so also those that other machines have built.
fn krew_manifest(folder: &Path, repository: &str) -> Result<Value> {
    let mut platforms = Vec::new();
    for platform in PLATFORMS {
        let name = platform.archive_name();
        let archive = folder.join(&name);
        if !archive.exists() {
            continue;
        }
        let uri = match repository {
            "" => name,
            _ => format!("{repository}/releases/download/v{VERSION}/{name}"),
        };
        platforms.push(json!({
            "selector": { "matchLabels": { "os": platform.os, "arch": platform.arch } },
            "uri": uri,
            "sha256": sha256(&archive)?,
            "bin": PLUGIN,
        }));
    }
    Ok(json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": { "name": "provreq" },
        "spec": {
            "version": format!("v{VERSION}"),
            "homepage": repository,
            "shortDescription": "Start a job once all of its pods have room",
            "description": "Starts workloads on Cluster Autoscaler's ProvisioningRequests, says why one is stuck, and checks manifests.",
            "platforms": platforms,
        },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_krew_manifest_lists_the_archives_of_this_version_under_the_repository() {
        let folder = tempfile::tempdir().unwrap();
        let name = format!("kubectl-provreq-{VERSION}-darwin-arm64.tar.gz");
        for name in [&name, "kubectl-provreq-0.0.1-linux-amd64.tar.gz"] {
            fs::write(folder.path().join(name), "abc").unwrap();
        }
        let manifest = krew_manifest(folder.path(), "https://example.com/provreq").unwrap();
        let expected = json!([{
            "selector": { "matchLabels": { "os": "darwin", "arch": "arm64" } },
            "uri": format!("https://example.com/provreq/releases/download/v{VERSION}/{name}"),
            "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            "bin": "kubectl-provreq",
        }]);
        assert_eq!(manifest["spec"]["platforms"], expected);
    }
}
