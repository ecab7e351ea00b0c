//! Using the libraries and the plugin as somebody outside the workspace would.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use provreq_control_plane::{Binaries, ControlPlane, User};

use crate::{
    cargo,
    dist::{self, PLUGIN, VERSION},
    must_succeed, root, tutorial,
};

const CRATES: [&str; 8] = [
    "provreq-schema",
    "provreq-runtime",
    "provreq-api",
    "provreq-workload",
    "provreq-client",
    "provreq-codegen",
    "provreq-envtest",
    PLUGIN,
];

pub fn run() -> Result<bool> {
    let scratch = tempfile::Builder::new()
        .prefix("provreq-consumer-")
        .tempdir()?;
    let dir = scratch.path();
    // The consumer builds from the archives, which is a stricter check than cargo's own.
    let mut package = cargo("package --allow-dirty --no-verify --target-dir");
    must_succeed(
        package
            .arg(dir)
            .args(CRATES.map(|name| format!("--package={name}"))),
    )?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in CRATES {
        let archive = format!("package/{name}-{VERSION}.crate");
        must_succeed(
            Command::new("tar")
                .args(["-xzmf", &archive])
                .current_dir(dir),
        )?;
        patches += &format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n");
    }
    eprintln!("Building a consumer from the packaged crates");
    consume(
        &dir.join("from-packages"),
        &format!("version = \"{VERSION}\""),
        &patches,
    )?;
    eprintln!("Following the tutorial with the packaged crates");
    follow_the_tutorial(&dir.join("gpu-gate"), &patches)?;
    eprintln!("Building a consumer from the last commit, through a git URL");
    consume(
        &dir.join("from-git"),
        &format!("git = {:?}", format!("file://{}", root().display())),
        "",
    )?;

    eprintln!("Installing the plugin through a git URL, from its path and from its package");
    let unpacked = dir.join(format!("{PLUGIN}-{VERSION}"));
    let manifest = unpacked.join("Cargo.toml");
    let libraries: Vec<_> = patches
        .lines()
        .filter(|line| !line.starts_with(PLUGIN))
        .collect();
    fs::write(
        &manifest,
        format!(
            "{}\n{}\n",
            fs::read_to_string(&manifest)?,
            libraries.join("\n")
        ),
    )?;
    fs::copy(root().join("Cargo.lock"), unpacked.join("Cargo.lock"))?;
    // Cargo takes the patches as a change to the lock file, so it is brought up to date first.
    must_succeed(cargo("update --workspace --quiet").current_dir(&unpacked))?;
    // First, or Cargo would take the build from the path for this one.
    install(
        dir,
        &["--git", &format!("file://{}", root().display()), PLUGIN],
    )?;
    install(
        dir,
        &["--path", &root().join("client/kubectl").to_string_lossy()],
    )?;
    let plugin = install(dir, &["--path", &unpacked.to_string_lossy()])?;

    eprintln!("Using the plugin's archive and the CRD files through kubectl");
    use_the_release_files(&plugin, dir)?;
    Ok(true)
}

/// Makes the files of `cargo xtask dist` from this build of the plugin, and installs them as the manual says.
fn use_the_release_files(plugin: &Path, dir: &Path) -> Result<()> {
    let (files, bin) = (dir.join("dist"), dir.join("bin"));
    let archive = dist::write(plugin, &files)?;
    let mut verify = Command::new("sha256sum");
    verify.arg("-c").arg(archive.with_added_extension("sha256"));
    must_succeed(verify.current_dir(&files))?;
    fs::create_dir(&bin)?;
    must_succeed(
        Command::new("tar")
            .arg("-xzf")
            .arg(&archive)
            .arg("-C")
            .arg(&bin)
            .arg(PLUGIN),
    )?;

    let binaries = Binaries::find()?;
    let plane = ControlPlane::start(&binaries)?;
    for (file, _) in dist::CRD_FILES {
        plane.apply_crds(&files.join(file))?;
    }
    let request = root().join("tests/cases/field/run-duration.yaml");
    plane.kubectl(&["create", "namespace", "lab"], "")?;
    plane.kubectl(&["create", "-f", "-"], fs::read(request)?)?;
    for (arguments, expected) in [
        ("--version", VERSION),
        ("get -A", "Pending"),
        ("get buffers", ""),
        ("get quotas", ""),
    ] {
        let output = Command::new(binaries.dir().join("kubectl"))
            .arg("provreq")
            .args(arguments.split(' '))
            .env("PATH", &bin)
            .env("KUBECONFIG", plane.kubeconfig(User::Admin))
            .output()?;
        ensure!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains(expected),
            "kubectl provreq {arguments}: {output:?}"
        );
    }
    Ok(())
}

/// Installs the plugin below `dir`, runs it, and gives its path.
fn install(dir: &Path, source: &[&str]) -> Result<PathBuf> {
    let prefix = tempfile::tempdir_in(dir)?.keep();
    // Unoptimized, and in one folder, so that the third-party crates are built once and quickly.
    let mut install = cargo("install --locked --debug --config profile.dev.debug=false --root");
    install
        .arg(&prefix)
        .args(source)
        .arg("--target-dir")
        .arg(root().join("target/consumer"));
    // Empty for every source. Unset, it would come from the workspace for one of them, and cause another build.
    must_succeed(
        install
            .current_dir(dir)
            .env("K8S_OPENAPI_ENABLED_VERSION", ""),
    )?;

    let plugin = prefix.join("bin").join(PLUGIN);
    let output = Command::new(&plugin)
        .args(["validate", "-f"])
        .arg(root().join("tests/cases/field/run-duration.yaml"))
        .output()?;
    let printed = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() && printed.contains("warning[bad-parameter]"),
        "the plugin printed: {printed}"
    );
    Ok(plugin)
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
provreq-envtest = {{ {source} }}
provreq-runtime = {{ {source}, features = ["fake"] }}
provreq-schema = {{ {source}, features = ["manifest"] }}
provreq-workload = {{ {source} }}
k8s-openapi = {{ version = "0.29", features = ["v1_34"] }}
# The rest is as in the tutorial, so that both use one build of each.
futures = "0.3"
kube = {{ version = "5.3", features = ["runtime"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread", "test-util"] }}

[workspace]

{patches}"#
    );
    fs::create_dir_all(dir.join("src"))?;
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::write(dir.join("src/main.rs"), include_str!("../consumer.rs"))?;
    outside_the_workspace("run", dir)
}

fn follow_the_tutorial(dir: &Path, patches: &str) -> Result<()> {
    let version = format!("version = \"{VERSION}\"");
    let mut page = tutorial::PAGE.to_owned();
    for folder in ["client", "client/envtest"] {
        page = page.replace(&format!("path = \"../provreq/{folder}\""), &version);
    }
    tutorial::write(&page, dir)?;
    let manifest = dir.join("Cargo.toml");
    fs::write(
        &manifest,
        format!("{}\n{patches}", fs::read_to_string(&manifest)?),
    )?;
    outside_the_workspace("test", dir)
}

fn outside_the_workspace(command: &str, dir: &Path) -> Result<()> {
    // Third-party versions are those that the workspace was tested with.
    fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    let mut run = cargo(&format!(
        "{command} --config profile.dev.debug=false --target-dir"
    ));
    must_succeed(
        run.arg(root().join("target/consumer"))
            .current_dir(dir)
            .env_remove("K8S_OPENAPI_ENABLED_VERSION"),
    )
}
