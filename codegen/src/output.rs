//! Comparing generated files with the disk. Writing and checking share this one path.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    Error,
    emit::RustFile,
    header::{header, is_generated},
};

/// Whether the generator may touch the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Write what is stale or missing, and delete what is orphaned. A breaking change to a CRD is an error.
    Write,
    /// The same, also where a CRD breaks the one on disk.
    AcceptBreaking,
    /// Write nothing.
    Check,
}

/// How a file on disk differs from the generator's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drift {
    /// Its content differs.
    Stale,
    /// It does not exist.
    Missing,
    /// It is in an output folder, but is not part of the output.
    Orphaned,
}

/// The files that differed, and any warnings. It displays as one line for each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    mode: Mode,
    files: BTreeMap<PathBuf, Drift>,
    warnings: Vec<String>,
}

impl Report {
    /// Each file that differed before the run, relative to the root.
    pub fn files(&self) -> impl Iterator<Item = (&Path, Drift)> {
        self.files
            .iter()
            .map(|(path, drift)| (path.as_path(), *drift))
    }

    /// What was left out, and what only a server can tell.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether the disk matches the output now.
    pub fn is_up_to_date(&self) -> bool {
        self.mode != Mode::Check || self.files.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (path, drift) in self.files() {
            let word = match (self.mode, drift) {
                (Mode::Check, Drift::Stale) => "stale",
                (Mode::Check, Drift::Missing) => "missing",
                (Mode::Check, Drift::Orphaned) => "orphaned",
                (_, Drift::Stale | Drift::Missing) => "wrote",
                (_, Drift::Orphaned) => "deleted",
            };
            writeln!(f, "{word}: {}", path.display())?;
        }
        for warning in &self.warnings {
            writeln!(f, "warning: {warning}")?;
        }
        Ok(())
    }
}

pub(crate) struct Output<'a> {
    root: &'a Path,
    header: String,
    files: BTreeMap<PathBuf, String>,
    pub warnings: Vec<String>,
}

impl<'a> Output<'a> {
    pub fn new(root: &'a Path, command: &str) -> Self {
        Self {
            root,
            header: header(command),
            files: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    pub fn yaml(&mut self, path: PathBuf, text: &str) {
        self.files
            .insert(path, format!("# {}\n{text}", self.header));
    }

    /// Starting rustfmt costs more than running it, so all files go through it as one.
    pub fn rust(&mut self, files: Vec<RustFile>) -> Result<(), Error> {
        const SEPARATOR: &str = "\nconst END_OF_FILE: () = ();\n";
        let joined: String = files
            .iter()
            .flat_map(|file| [&file.items, SEPARATOR])
            .collect();
        let formatted = rustfmt(self.root, &joined)
            .map_err(|error| Error::Format(format!("rustfmt: {error}")))?;
        for (file, items) in files.into_iter().zip(formatted.split(SEPARATOR)) {
            self.files.insert(
                file.path,
                format!(
                    "// {}\n\n//! {}\n\n{}\n",
                    self.header,
                    file.docs,
                    items.trim()
                ),
            );
        }
        Ok(())
    }

    pub fn sync(self, mode: Mode) -> Result<Report, Error> {
        let report = Report {
            mode,
            files: self.drift()?,
            warnings: self.warnings,
        };
        if mode == Mode::Check {
            return Ok(report);
        }
        let mut foreign = Vec::new();
        for (path, drift) in report.files() {
            if drift == Drift::Orphaned && !is_generated(&self.root.join(path)) {
                foreign.push(path.into());
            }
        }
        if !foreign.is_empty() {
            return Err(Error::ForeignFiles(foreign));
        }
        for (path, _) in report.files() {
            let full = self.root.join(path);
            let result = match self.files.get(path) {
                Some(text) => write_file(&full, text),
                None => fs::remove_file(&full),
            };
            result.map_err(Error::io(full))?;
        }
        Ok(report)
    }

    fn drift(&self) -> Result<BTreeMap<PathBuf, Drift>, Error> {
        let mut drift = BTreeMap::new();
        for (path, text) in &self.files {
            match fs::read(self.root.join(path)) {
                // Git may have checked the file out with CRLF.
                Ok(found) if String::from_utf8_lossy(&found).replace("\r\n", "\n") == *text => None,
                Ok(_) => drift.insert(path.clone(), Drift::Stale),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    drift.insert(path.clone(), Drift::Missing)
                }
                Err(error) => return Err(Error::io(path)(error)),
            };
        }
        let mut dirs: BTreeSet<PathBuf> = self
            .files
            .keys()
            .filter_map(|path| path.parent())
            .map(Into::into)
            .collect();
        while let Some(dir) = dirs.pop_first() {
            let entries = match fs::read_dir(self.root.join(&dir)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entries => entries
                    .and_then(Iterator::collect::<io::Result<Vec<_>>>)
                    .map_err(Error::io(&dir))?,
            };
            for entry in entries {
                let path = dir.join(entry.file_name());
                if entry.file_type().is_ok_and(|type_| type_.is_dir()) {
                    dirs.insert(path);
                } else if !self.files.contains_key(&path) {
                    drift.insert(path, Drift::Orphaned);
                }
            }
        }
        Ok(drift)
    }
}

fn write_file(path: &Path, text: &str) -> io::Result<()> {
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir)?;
    }
    fs::write(path, text)
}

fn rustfmt(dir: &Path, source: &str) -> io::Result<String> {
    let mut child = Command::new("rustfmt")
        .args(["--edition", "2024", "--config", "newline_style=Unix"])
        .current_dir(dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // rustfmt reads all of its input before it writes, so this cannot deadlock.
    let written = child
        .stdin
        .take()
        .map_or(Ok(()), |mut stdin| stdin.write_all(source.as_bytes()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    written?;
    String::from_utf8(output.stdout).map_err(io::Error::other)
}
