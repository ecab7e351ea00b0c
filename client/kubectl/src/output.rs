//! Printing, and the exit code.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use provreq_api::manifest;
use provreq_schema::internal::text::{Plain, is_unsafe, with_causes};
use provreq_workload::lint::{Finding, Severity};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WAITING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

/// An error in the command line itself, which gives exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Standard output has been closed, as by `head`.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
struct Closed;

/// Prints to standard output. If that has been closed, the error ends the program quietly.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        result => result.context("cannot write the output"),
    }
}

/// Prints YAML documents, or one line of JSON for each object.
pub fn print_objects<T: Serialize>(objects: &[T], format: Format) -> Result<()> {
    if format == Format::Yaml {
        return print(&manifest::to_yaml(objects)?);
    }
    for object in objects {
        let mut line = String::new();
        // JSON leaves the control characters above 0x1f as they are.
        for character in serde_json::to_string(object)?.chars() {
            if is_unsafe(character) {
                line += &format!("\\u{:04x}", u32::from(character));
            } else {
                line.push(character);
            }
        }
        print(&(line + "\n"))?;
    }
    Ok(())
}

/// Prints one of several objects that come one by one.
pub fn print_document(object: &impl Serialize, format: Format) -> Result<()> {
    print_objects(&[object], format)?;
    print(if format == Format::Yaml { "---\n" } else { "" })
}

/// Runs work that may print nothing for long, and ends it as soon as standard output is closed.
pub async fn until_stdout_closes(work: impl Future<Output = Result<()>>) -> Result<()> {
    let closed = async {
        #[cfg(unix)]
        {
            use std::os::fd::AsFd;

            use tokio::{io::Interest, net::unix::pipe::Sender};

            // Nothing is written through this handle, so it may stay in blocking mode.
            let pipe = io::stdout()
                .as_fd()
                .try_clone_to_owned()
                .and_then(Sender::from_owned_fd_unchecked);
            if let Ok(pipe) = pipe
                && pipe.ready(Interest::ERROR).await.is_ok()
            {
                return;
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        result = work => result,
        () = closed => Err(Closed.into()),
    }
}

/// Prints a line to standard error, and ignores a failure to write.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The text in a style, if the stream is a terminal and `NO_COLOR` is not set.
pub fn paint(stream: &impl RawStream, style: Style, text: impl Display) -> String {
    match AutoStream::choice(stream) {
        ColorChoice::Never => text.to_string(),
        _ => format!("{style}{text}{style:#}"),
    }
}

pub fn style_of_finding(finding: &Finding) -> Style {
    match finding.severity {
        Severity::Note => GOOD,
        _ if finding.needs_action => BAD,
        _ => WAITING,
    }
}

/// The style of a phase or a state.
pub fn style_of(phase: &str) -> Style {
    match phase.trim_end() {
        "Provisioned" | "Enforced" => GOOD,
        "Pending" | "Accepted" | "Unnoticed" | "Resolved" | "OutOfDate" => WAITING,
        "Failed" | "CapacityRevoked" | "NotReady" | "NoRoom" | "NotEnforced" | "Undecodable"
        | "Unknown" => BAD,
        _ => Style::new(),
    }
}

/// Reports an error. The code is 2 for bad usage, which includes a file that cannot be opened, and otherwise 1.
pub fn exit_code(result: Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if error.is::<Closed>() {
        return ExitCode::SUCCESS;
    }
    let text = with_causes(error.as_ref());
    let lines: Vec<_> = text
        .split("\n  ")
        .map(|line| Plain(line).to_string())
        .collect();
    note(format!(
        "{}: {}",
        paint(&io::stderr(), BAD, "error"),
        lines.join("\n  ")
    ));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
