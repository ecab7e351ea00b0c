//! Files in, text out, and the exit code.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use provreq_api::manifest::{self, Document};
use provreq_workload::lint::{Severity, review::Review};

/// How to print objects.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Documents with a line between them.
    Yaml,
    /// One object a line.
    Json,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}", .0.display())]
struct Unreadable(PathBuf);

#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
struct Closed;

/// Each object in the files, or why it is refused. `-` is standard input.
pub fn read_each(files: &[PathBuf]) -> Result<Vec<Result<Document, manifest::Error>>> {
    let mut documents = Vec::new();
    for path in files {
        let is_stdin = path == Path::new("-");
        let unreadable = || Unreadable(path.clone());
        let source: Box<dyn Read> = if is_stdin {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).with_context(unreadable)?)
        };
        let mut bytes = Vec::new();
        source
            .take(manifest::MAX_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .with_context(unreadable)?;
        let name = if is_stdin {
            "<stdin>".into()
        } else {
            path.to_string_lossy()
        };
        documents.extend(manifest::read_each(&name, &bytes));
    }
    Ok(documents)
}

/// The objects in the files, or the first error.
pub fn read(files: &[PathBuf]) -> Result<Vec<Document>> {
    Ok(read_each(files)?.into_iter().collect::<Result<_, _>>()?)
}

/// Prints to standard output. If its reader has left, as `head` does, the error ends the program quietly.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => result.context("cannot write the output"),
    }
}

/// Prints a review's objects.
pub fn print_objects(review: &Review, format: Format) -> Result<()> {
    match format {
        Format::Yaml => print(&manifest::to_yaml(&review.objects)?),
        Format::Json => review
            .objects
            .iter()
            .try_for_each(|object| print(&(escaped(&object.to_string()) + "\n"))),
    }
}

/// Prints a review's findings, and fails if there is an error among them.
pub fn report(review: &Review) -> Result<()> {
    for finding in &review.findings {
        let _ = writeln!(io::stderr(), "{finding}");
    }
    let errors = review.count(Severity::Error);
    ensure!(errors == 0, "found {errors} error(s)");
    Ok(())
}

/// Fails as [`print`](fn@print) does once the reader has left, for a program that may print nothing for long.
pub async fn until_closed() -> Result<()> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;

        use tokio::{io::Interest, net::unix::pipe::Sender};

        if let Ok(pipe) =
            Sender::from_owned_fd_unchecked(io::stdout().as_fd().try_clone_to_owned()?)
        {
            pipe.ready(Interest::ERROR).await?;
            return Err(Closed.into());
        }
    }
    std::future::pending().await
}

/// Reports an error. The code is 2 for a file that cannot be read, as for bad usage, and otherwise 1.
pub fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Err(error) if !error.is::<Closed>() => {
            let _ = writeln!(io::stderr(), "error: {}", escaped(&format!("{error:#}")));
            ExitCode::from(if error.is::<Unreadable>() { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Has JSON's escapes for what a terminal would act on, or reorder text by.
fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '\0'..='\t'
        | '\x0b'..='\x1f'
        | '\x7f'..='\u{9f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}
