//! Manifests from files, folders and standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use provreq_api::manifest::{self, Document};
use provreq_schema::internal::text::Plain;
use walkdir::WalkDir;

use crate::output::{Usage, note};

/// The files, with each folder replaced by the manifests in it, in order of name.
pub fn expand(paths: &[PathBuf], is_recursive: bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if is_stdin(path) || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let max_depth = if is_recursive { usize::MAX } else { 1 };
        for entry in WalkDir::new(path).max_depth(max_depth).sort_by_file_name() {
            let file = entry.with_context(|| unreadable(path))?.into_path();
            let is_manifest = file
                .extension()
                .is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
            if is_manifest && file.file_stem().is_some_and(|stem| stem == "kustomization") {
                let name = Plain(file.display());
                note(format!(
                    "{name} is skipped; to check what it builds, pipe `kubectl kustomize` to `-f -`"
                ));
            } else if is_manifest && !file.is_dir() {
                files.push(file);
            }
        }
    }
    Ok(files)
}

/// Each object in the files, or why it is refused. `-` is standard input.
pub fn read_each(files: &[PathBuf]) -> Result<Vec<Result<Document, manifest::Error>>> {
    let mut documents = Vec::new();
    for path in files {
        let name = if is_stdin(path) {
            "<stdin>".into()
        } else {
            path.to_string_lossy()
        };
        let bytes = read_bytes(path).with_context(|| unreadable(path))?;
        documents.extend(manifest::read_each(&name, &bytes));
    }
    Ok(documents)
}

/// The objects in the files, or the first error.
pub fn read(files: &[PathBuf]) -> Result<Vec<Document>> {
    Ok(read_each(files)?.into_iter().collect::<Result<_, _>>()?)
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn unreadable(path: &Path) -> Usage {
    Usage(format!("cannot read {}", path.display()))
}

/// Reads at most one byte over the size limit, which is enough for the manifest reader to refuse the file.
fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source
        .take(manifest::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
