//! It links both crates, without their feature `generated`.

use provreq_codegen::{Generator, Kind, Version};

fn main() -> std::process::ExitCode {
    let of = |root: &str, version: Version| {
        let generator = Generator::new(root, "cargo run -p generator").client_dir("src/generated", "crate");
        generator.refinements(&[]).kind(Kind::new().version(version))
    };
    provreq_codegen::command_line([
        of("shared", Version::of::<shared::Shelf>("crate")),
        of("operator", Version::of::<operator::controller::Oven>("controller")),
    ])
}
