//! Compiles and runs the Rust samples of the manual, as doctests. The tutorial is a crate, which `integration/manual.rs` builds.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    architecture: "../docs/architecture.md",
    buffers: "../docs/buffers.md",
    capacity: "../docs/capacity.md",
    clients: "../docs/clients.md",
    codegen: "../docs/codegen.md",
    controllers: "../docs/controllers.md",
    evolution: "../docs/evolution.md",
    from_go: "../docs/from-go.md",
    kubectl: "../docs/kubectl.md",
    kueue: "../docs/kueue.md",
    network: "../docs/network.md",
    performance: "../docs/performance.md",
    scarce: "../docs/scarce.md",
    testing: "../docs/testing.md",
    validation: "../docs/validation.md",
    versions: "../docs/versions.md",
    workloads: "../docs/workloads.md",
}
