use provreq_codegen::{Generator, Kind, Version};

use super::{v1, v1alpha1, v1beta1};

pub fn configure(generator: Generator) -> Generator {
    let carrying = |version: Version| version.carried_to_storage("ThingSpec", "timeout");
    let kind = Kind::new()
        .version(Version::of::<v1::Thing>("carried_clash::v1"))
        .version(carrying(Version::of::<v1beta1::Thing>("carried_clash::v1beta1")))
        .version(carrying(Version::of::<v1alpha1::Thing>("carried_clash::v1alpha1")));
    generator.kind(kind.webhook(Default::default()))
}
