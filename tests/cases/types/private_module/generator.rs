use provreq_codegen::{Generator, Kind, Version};

use super::v1;

pub fn configure(generator: Generator) -> Generator {
    generator.kind(Kind::new().version(Version::of::<v1::Thing>("private_module::v1")))
}
