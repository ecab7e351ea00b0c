use provreq_codegen::{Descriptions, Generator, Kind, Version};

use super::v1;

pub fn configure(generator: Generator) -> Generator {
    generator
        .keep_lists_atomic()
        .descriptions(Descriptions::Omitted)
        .kind(Kind::new().version(Version::of::<v1::Thing>("atomic_lists::v1")))
}
