use provreq_codegen::{Generator, Kind, Version};

use super::{v1, v1beta1};

pub fn configure(generator: Generator) -> Generator {
    let stored = Version::of::<v1::Thing>("dropped_without_default::v1");
    let older = Version::of::<v1beta1::Thing>("dropped_without_default::v1beta1")
        .only_in_storage("ThingSpec", "finish")
        .only_in_storage("ThingSpec", "shape");
    generator.kind(Kind::new().version(stored).version(older))
}
