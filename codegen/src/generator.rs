//! The entry point: where things are, and which generators run.

use std::{
    path::{Path, PathBuf},
    slice,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::{
    Error, Kind, Mode, Refinement, Report,
    crd::{self, Descriptions, Settings},
    emit,
    load::load_kinds,
    model::{self, KindModel},
    output::Output,
};

/// Generates everything that follows from a set of kinds. See the [crate] docs for an example.
///
/// All folders are relative to the root. The output folders belong to the generator, which reports
/// any other file in them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Generator {
    root: PathBuf,
    command: String,
    source_dir: PathBuf,
    crd_dir: PathBuf,
    types_dir: PathBuf,
    client: Option<(PathBuf, String)>,
    runtime_crate: String,
    marker_trait: Option<String>,
    settings: Settings,
    /// Whether the author has said if the API has shipped.
    has_chosen_refinements: bool,
    kinds: Vec<Kind>,
}

impl Generator {
    /// A generator for the crate at `root`. Each generated file names `command` in its first line.
    pub fn new(root: impl Into<PathBuf>, command: &str) -> Self {
        Self {
            root: root.into(),
            command: command.into(),
            source_dir: "src".into(),
            crd_dir: "crds".into(),
            types_dir: "src/generated".into(),
            client: None,
            runtime_crate: "provreq_runtime".into(),
            marker_trait: None,
            settings: Settings::default(),
            has_chosen_refinements: false,
            kinds: Vec::new(),
        }
    }

    /// Where the source of the types' crate is. By default `src`.
    ///
    /// Modules are found as its `lib.rs` or `mod.rs` declares them. Failing that, `a::v1` is `a/v1.rs` or
    /// `a/v1/mod.rs` in it.
    pub fn source_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.source_dir = dir.into();
        self
    }

    /// Where the CRD YAML goes. By default `crds`.
    pub fn crd_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.crd_dir = dir.into();
        self
    }

    /// Where the conversions and the `crds` module go, in the crate of the types. By default
    /// `src/generated`.
    pub fn types_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.types_dir = dir.into();
        self
    }

    /// Also generates the clientset, apply configurations and webhook handlers, which need a
    /// [runtime crate](Self::runtime_crate). `types_crate` is how that code names the crate of the types: `"crate"` if it is
    /// the same one, in which case `dir` may be the same as [`types_dir`](Self::types_dir).
    pub fn client_dir(mut self, dir: impl Into<PathBuf>, types_crate: &str) -> Self {
        self.client = Some((dir.into(), types_crate.into()));
        self
    }

    /// How the generated client names the crate that it runs on. By default `"provreq_runtime"`. A crate that
    /// depends on `provreq-client` anyway can name that.
    pub fn runtime_crate(mut self, name: &str) -> Self {
        self.runtime_crate = name.into();
        self
    }

    /// Implements an empty trait, such as `"crate::OurKind"`, for each version of each kind. Code that is written once
    /// for that trait then covers a new kind as soon as it is registered.
    pub fn marker_trait(mut self, path: &str) -> Self {
        self.marker_trait = Some(path.into());
        self
    }

    /// Which descriptions the CRDs keep. By default as many as `kubectl apply` has room for.
    pub fn descriptions(mut self, kept: Descriptions) -> Self {
        self.settings.descriptions = kept;
        self
    }

    /// Makes the CRDs stricter than kube's `crd()` in these ways. A first run for which that matters stops without it.
    ///
    /// [`Refinement::ALL`] is for a new API. With `&[]` they take everything that kube's took, which is the safe start for an API that has shipped. Add each
    /// refinement once no stored object and no manifest needs what it refuses.
    pub fn refinements(mut self, wanted: &[Refinement]) -> Self {
        self.settings.refinements = wanted.into();
        self.has_chosen_refinements = true;
        self
    }

    /// Registers a kind.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.kinds.push(kind);
        self
    }

    /// The CRD of each registered kind. Writes nothing.
    ///
    /// # Errors
    ///
    /// If a source file cannot be read, the versions do not fit together, or the server would refuse a CRD.
    pub fn crds(&self) -> Result<Vec<CustomResourceDefinition>, Error> {
        Ok(self
            .models()?
            .into_iter()
            .filter(|kind| kind.has_crd)
            .map(|kind| kind.crd)
            .collect())
    }

    /// Compares the output with what is on disk and, in [`Mode::Write`], makes them equal.
    ///
    /// Generated Rust goes through the `rustfmt` on `PATH`, with the root's configuration.
    ///
    /// # Errors
    ///
    /// As [`crds`](Self::crds), and also if versions differ in a way that nothing accounts for, if a CRD would
    /// [break the one before it](Error::Breaking), or if an output folder holds a file that was not generated. Only after [`Error::Io`] may some files be written.
    pub fn run(&self, mode: Mode) -> Result<Report, Error> {
        let kinds = self.models()?;
        let mut output = Output::new(&self.root, &self.command);
        for kind in &kinds {
            output.warnings.extend_from_slice(&kind.warnings);
        }
        for kind in kinds.iter().filter(|kind| kind.has_crd) {
            output.yaml(
                self.crd_dir.join(kind.crd_path()),
                &crd::to_yaml(&kind.crd)?,
            );
        }

        let mut modules = vec![
            (
                &self.types_dir,
                emit::crds(&kinds, &relative(&self.types_dir, &self.crd_dir)),
            ),
            (&self.types_dir, emit::conversions(&kinds)?),
        ];
        if let Some(marker) = &self.marker_trait {
            modules.push((
                &self.types_dir,
                emit::markers(&kinds, &model::parse_path(marker)?),
            ));
        }
        // After the conversions, whose errors say more about a difference than this does.
        for kind in &kinds {
            kind.check_webhook()?;
        }
        if let Some((dir, types_crate)) = &self.client {
            let crates = emit::Crates {
                types: model::parse_path(types_crate)?,
                runtime: model::parse_path(&self.runtime_crate)?,
            };
            modules.push((dir, emit::clientset(&kinds, &crates)));
            modules.push((dir, emit::apply(&kinds, &crates)?));
            modules.push((dir, emit::webhooks(&kinds, &crates)));
        }
        modules.retain(|(_, module)| !module.is_empty());
        let mut files = Vec::new();
        for same_dir in modules.chunk_by(|(a, _), (b, _)| a == b) {
            let dir = same_dir[0].0;
            let folder = emit::Module::folder(same_dir.iter().map(|(_, module)| module.clone()));
            files.extend(folder.files(dir)?);
        }
        if mode != Mode::Check {
            self.check_first_run(&kinds)?;
        }
        if mode == Mode::Write {
            self.check_against_disk(&kinds)?;
        }
        output.rust(files)?;
        output.sync(mode)
    }

    /// A kind that has no CRD on disk may already have shipped with kube's `crd()`. So if the generated CRD would be
    /// stricter, the author has to choose the refinements.
    fn check_first_run(&self, kinds: &[KindModel]) -> Result<(), Error> {
        if self.has_chosen_refinements {
            return Ok(());
        }
        let refined = self.crds_not_on_disk(kinds);
        if refined.is_empty() {
            return Ok(());
        }
        let unrefined_kinds = self.clone().refinements(&[]).models()?;
        let changes = breaking(&self.crds_not_on_disk(&unrefined_kinds), &refined);
        if changes.is_empty() {
            return Ok(());
        }
        Err(Error::StricterThanKube(changes))
    }

    fn crds_not_on_disk(&self, kinds: &[KindModel]) -> Vec<CustomResourceDefinition> {
        kinds
            .iter()
            .filter(|kind| kind.has_crd && !self.crd_file(kind).exists())
            .map(|kind| kind.crd.clone())
            .collect()
    }

    fn check_against_disk(&self, kinds: &[KindModel]) -> Result<(), Error> {
        let mut changes = Vec::new();
        for kind in kinds.iter().filter(|kind| kind.has_crd) {
            let file = self.crd_file(kind);
            if !file.exists() {
                continue;
            }
            match crd::read(&file) {
                Ok(earlier) => changes.extend(breaking(&earlier, slice::from_ref(&kind.crd))),
                Err(Error::Yaml(problem)) => {
                    changes.push(format!("the CRD on disk cannot be compared: {problem}"))
                }
                Err(error) => return Err(error),
            }
        }
        if changes.is_empty() {
            return Ok(());
        }
        Err(Error::Breaking(changes))
    }

    fn crd_file(&self, kind: &KindModel) -> PathBuf {
        self.root.join(&self.crd_dir).join(kind.crd_path())
    }

    fn models(&self) -> Result<Vec<KindModel>, Error> {
        load_kinds(
            &self.kinds,
            &self.root.join(&self.source_dir),
            &self.settings,
        )
    }
}

fn breaking(old: &[CustomResourceDefinition], new: &[CustomResourceDefinition]) -> Vec<String> {
    let changes = crd::diff(old, new).into_iter();
    let breaking = changes.filter(|change| change.is_breaking);
    breaking
        .map(|change| format!("{}: {}", change.path, change.description))
        .collect()
}

/// The path from one folder under the root to another, with forward slashes.
fn relative(from: &Path, to: &Path) -> String {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = from.components().skip(shared).map(|_| "..".into());
    let down = to
        .components()
        .skip(shared)
        .map(|part| part.as_os_str().to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
