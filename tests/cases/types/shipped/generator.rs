use provreq_codegen::{Generator, Kind, Version};

use super::v1;

pub fn configure(generator: Generator) -> Generator {
    generator.refinements(&[]).kind(Kind::new().version(Version::of::<v1::Thing>("shipped::v1")))
}
