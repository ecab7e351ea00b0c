//! `kubectl provreq`.

use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    kubectl_provreq::output::exit_code(kubectl_provreq::cli::run().await)
}
