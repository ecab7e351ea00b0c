//! `kubectl provreq`.

mod cli;
mod cluster;
mod completion;
mod crds;
mod explain;
mod get;
mod input;
mod manifests;
mod new_nodes;
mod output;
mod progress;
mod run;
mod subjects;
mod table;
mod wait;

use std::process::ExitCode;

fn main() -> ExitCode {
    let result = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map(|runtime| {
            let result = runtime.block_on(cli::run());
            // A credential plugin or a name lookup that hangs must not outlast a timeout.
            runtime.shutdown_background();
            result
        });
    output::exit_code(result.unwrap_or_else(|error| Err(error.into())))
}
