//! Runs one client for the suites that compare the informer with kube.

#[tokio::main]
async fn main() -> anyhow::Result<std::process::ExitCode> {
    provreq_bench::run_contender().await
}
