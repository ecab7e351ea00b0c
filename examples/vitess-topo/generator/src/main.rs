//! Regenerates vitess-topo. With `--check`, only reports what is out of date.

// Included by path, so that this program builds whatever state the generated code is in.
#[allow(dead_code)]
#[path = "../../src/v1beta1.rs"]
mod v1beta1;

use std::{env, path::Path, process::ExitCode};

use provreq_codegen::{Generator, Kind, Mode, Version};

fn main() -> anyhow::Result<ExitCode> {
    let mode = if env::args().any(|argument| argument == "--check") { Mode::Check } else { Mode::Write };
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    let report = Generator::new(root, "cargo run -p vitess-topo-generator")
        .client_dir("src/generated", "crate")
        .runtime_crate("provreq_runtime")
        .kind(Kind::new().version(Version::of::<v1beta1::VitessTopoNode>("v1beta1")))
        .run(mode)?;
    for line in report.to_string().lines() {
        println!("{line} (vitess-topo)");
    }
    Ok(if report.is_up_to_date() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
