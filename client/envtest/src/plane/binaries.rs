//! Finding or installing etcd, kube-apiserver and kubectl.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

/// The Kubernetes release that the tests run against.
pub const DEFAULT_VERSION: &str = "1.34.3";
/// The releases of the version matrix.
pub const VERSIONS: [&str; 9] = [
    "1.17.5",
    "1.21.2",
    "1.25.3",
    "1.29.4",
    "1.30.3",
    "1.31.4",
    "1.32.3",
    "1.33.4",
    DEFAULT_VERSION,
];

const ETCD_VERSION: &str = "3.4.16";
const REQUIRED: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];

/// A folder with the control plane's programs.
#[derive(Clone, Debug)]
pub struct Binaries(PathBuf);

impl Binaries {
    /// The binaries in `KUBEBUILDER_ASSETS` if it is set, and otherwise those of [`DEFAULT_VERSION`].
    pub fn find() -> Result<Self> {
        match env::var_os("KUBEBUILDER_ASSETS").filter(|dir| !dir.is_empty()) {
            Some(dir) => Self::in_dir(Path::new(&dir)).context("KUBEBUILDER_ASSETS is not usable"),
            None => Self::install(DEFAULT_VERSION),
        }
    }

    /// The binaries of one release, installed from conda-forge into the user's cache on first use.
    pub fn install(version: &str) -> Result<Self> {
        let cache = match env::var_os("XDG_CACHE_HOME") {
            Some(dir) => PathBuf::from(dir),
            None => env::home_dir()
                .context("there is no home folder for the cache")?
                .join(".cache"),
        };
        let cache = cache.join("provreq");
        fs::create_dir_all(&cache)?;
        // Several test binaries may try to install at once.
        let lock = File::create(cache.join("lock"))?;
        lock.lock()?;
        let prefix = cache.join(format!("kubernetes-{version}"));
        let marker = prefix.join("complete");
        if !marker.exists() {
            install_into(&prefix, version)?;
            File::create(marker)?;
        }
        Self::in_dir(&prefix.join("bin"))
    }

    /// The folder, as `KUBEBUILDER_ASSETS` would name it.
    pub fn dir(&self) -> &Path {
        &self.0
    }

    /// The API server's minor version.
    pub fn server_minor(&self) -> Result<u32> {
        let output = Command::new(self.path("kube-apiserver"))
            .arg("--version")
            .output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        text.split('.')
            .nth(1)
            .and_then(|minor| minor.parse().ok())
            .with_context(|| format!("odd version {text:?}"))
    }

    pub(crate) fn path(&self, program: &str) -> PathBuf {
        self.0.join(program)
    }

    fn in_dir(dir: &Path) -> Result<Self> {
        for program in REQUIRED {
            ensure!(
                dir.join(program).is_file(),
                "{} has no {program}",
                dir.display()
            );
        }
        Ok(Self(dir.canonicalize()?))
    }
}

fn install_into(prefix: &Path, version: &str) -> Result<()> {
    let is_installed = |tool: &&str| Command::new(tool).arg("--version").output().is_ok();
    let Some(tool) = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find(is_installed)
    else {
        bail!(
            "there is no way to get kube-apiserver: put micromamba, mamba or conda on PATH, or set \
             KUBEBUILDER_ASSETS to a folder with {}",
            REQUIRED.join(", ")
        );
    };
    eprintln!(
        "Installing Kubernetes {version} into {} with {tool}",
        prefix.display()
    );
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let status = Command::new(tool)
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .args(
            ["kubernetes-server", "kubernetes-client"]
                .map(|package| format!("{package}={version}")),
        )
        .arg(format!("etcd={ETCD_VERSION}"))
        .stdout(Stdio::null())
        .status()?;
    ensure!(
        status.success(),
        "{tool} could not install Kubernetes {version}; set KUBEBUILDER_ASSETS to your own"
    );
    Ok(())
}
