//! Runs the suites.

#[tokio::main]
async fn main() -> anyhow::Result<std::process::ExitCode> {
    provreq_bench::run().await
}
