//! Manifests from the command line, and the exit codes that go with them.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use provreq_api::manifest::{self, Document};

/// A file that cannot be read at all, as opposed to one whose content is wrong.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}", .0.display())]
struct Unreadable(PathBuf);

/// Each object in the files, or why it is refused. `-` is standard input.
pub fn read_each(files: &[PathBuf]) -> Result<Vec<Result<Document, manifest::Error>>> {
    let mut documents = Vec::new();
    for path in files {
        let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
        documents.extend(manifest::read_each(&name, &bytes(path).with_context(|| Unreadable(path.clone()))?));
    }
    Ok(documents)
}

/// The objects in the files, or the first error.
pub fn read(files: &[PathBuf]) -> Result<Vec<Document>> {
    Ok(read_each(files)?.into_iter().collect::<Result<_, _>>()?)
}

/// Prints to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(()),
    }
}

/// Reports an error. The code is 2 for an unreadable file, as for bad usage, and otherwise 1.
pub fn exit_code(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Unreadable>() { 2 } else { 1 })
}

/// Reads no further than it takes for the manifest reader to see that its limit is passed.
fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(manifest::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
