use provreq_codegen::{Descriptions, Generator, Kind, Refinement, Version};

use super::v1;

pub fn configure(generator: Generator) -> Generator {
    generator
        .refinements(&[Refinement::NoNulls, Refinement::BuiltinLimits])
        .descriptions(Descriptions::Omitted)
        .kind(Kind::new().version(Version::of::<v1::Thing>("atomic_lists::v1")))
}
