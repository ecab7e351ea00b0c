//! Regenerates vitess-topo. It also takes `--check`, and `diff OLD`.

// Included by path, so that this program builds whatever state the generated code is in.
#[allow(dead_code)]
#[path = "../../src/v1beta1.rs"]
mod v1beta1;

use std::{env, path::Path, process::ExitCode};

use provreq_codegen::{Generator, Kind, Refinement, Version};

fn main() -> anyhow::Result<ExitCode> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    let generator = Generator::new(root, "cargo run -p vitess-topo-generator")
        .refinements(Refinement::ALL)
        .client_dir("src/generated", "crate")
        .kind(Kind::new().version(Version::of::<v1beta1::VitessTopoNode>("v1beta1")));
    Ok(provreq_codegen::command_line([generator]))
}
