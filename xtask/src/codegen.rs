//! The kinds that code is generated for.

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    ServiceReference, WebhookClientConfig,
};
use provreq_codegen::{Generator, Kind, Mode, Refinement, Version};

use crate::{
    api_types::{buffer, kueue, quota, v1, v1beta1},
    cargo, root, succeeds, widget_types as widgets,
};

const COMMAND: &str = "cargo xtask codegen";
/// These kinds have shipped without integer bounds, and upstream's CRDs have none.
const REFINEMENTS: [Refinement; 3] = [
    Refinement::NoNulls,
    Refinement::ListKeys,
    Refinement::BuiltinLimits,
];

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing; list stale, missing and orphaned files, and exit 1 if there are any
    #[arg(long)]
    check: bool,
    /// Write the CRDs even where they break those on disk
    #[arg(long, conflicts_with = "check")]
    accept_breaking: bool,
}

pub fn run(args: &Args) -> Result<bool> {
    let (mode, flag) = match args {
        Args { check: true, .. } => (Mode::Check, Some("--check")),
        Args {
            accept_breaking: true,
            ..
        } => (Mode::AcceptBreaking, Some("--accept-breaking")),
        _ => (Mode::Write, None),
    };
    let mut is_up_to_date = true;
    for generator in [provreq(), widget_example()] {
        let report = generator.run(mode)?;
        print!("{report}");
        is_up_to_date &= report.is_up_to_date();
    }
    let mut vitess = cargo("run --quiet --package vitess-topo-generator --");
    is_up_to_date &= succeeds(vitess.args(flag))?;
    if !is_up_to_date && args.check {
        eprintln!("Generated files are out of date: run `{COMMAND}`.");
    }
    Ok(is_up_to_date)
}

fn provreq() -> Generator {
    generator_for(requests().into_iter().chain(capacity()))
}

fn generator_for(kinds: impl IntoIterator<Item = Kind>) -> Generator {
    let generator = Generator::new(root(), COMMAND)
        .refinements(&REFINEMENTS)
        .source_dir("api/src/types")
        .crd_dir("api/crds")
        .types_dir("api/src/generated")
        .marker_trait("crate::kinds::OurKind")
        .client_dir("client/src/generated", "provreq_api");
    kinds.into_iter().fold(generator, Generator::kind)
}

fn requests() -> [Kind; 2] {
    let request = Kind::new()
        .version(Version::of::<v1::ProvisioningRequest>("v1"))
        .version(Version::of::<v1beta1::ProvisioningRequest>("v1beta1"));
    let config = Kind::new()
        .version(Version::of::<kueue::v1beta1::ProvisioningRequestConfig>(
            "kueue::v1beta1",
        ))
        .version(Version::of::<kueue::v1beta2::ProvisioningRequestConfig>(
            "kueue::v1beta2",
        ));
    [request, config]
}

/// These are installed apart from the others, since the quota's rules need a newer server.
fn capacity() -> [Kind; 2] {
    let buffer = Kind::new()
        .version(Version::of::<buffer::v1alpha1::CapacityBuffer>(
            "buffer::v1alpha1",
        ))
        .version(Version::of::<buffer::v1beta1::CapacityBuffer>(
            "buffer::v1beta1",
        ));
    let quota = Kind::new()
        .version(Version::of::<quota::v1alpha1::CapacityQuota>(
            "quota::v1alpha1",
        ))
        .version(Version::of::<quota::v1beta1::CapacityQuota>(
            "quota::v1beta1",
        ));
    [buffer, quota].map(|kind| kind.in_subfolder("capacity"))
}

/// An API whose versions differ in every way that the generator handles.
fn widget_example() -> Generator {
    let v1alpha1 = Version::of::<widgets::v1alpha1::Widget>("widgets::v1alpha1")
        .renamed("WidgetSpec", "size", "replicas")
        .converted(
            "WidgetSpec",
            "timeout_seconds",
            "crate::widget_conversions::seconds_to_timeout",
            "crate::widget_conversions::timeout_to_seconds",
        )
        .renamed("WidgetSpec", "timeout_seconds", "timeout")
        .carried_to_storage("WidgetSpec", "debug")
        .carried_from_storage("WidgetSpec", "paused")
        .renamed("Finish", "Shiny", "Gloss")
        .by_hand("Part");
    let v1beta1 = Version::of::<widgets::v1beta1::Widget>("widgets::v1beta1").renamed(
        "WidgetSpec",
        "size",
        "replicas",
    );
    let service = ServiceReference {
        namespace: "default".into(),
        name: "widget-conversion".into(),
        ..Default::default()
    };
    let widget = Kind::new()
        .version(Version::of::<widgets::v1::Widget>("widgets::v1"))
        .version(v1beta1)
        .version(v1alpha1)
        .webhook(WebhookClientConfig {
            service: Some(service),
            ..Default::default()
        });
    Generator::new(root(), COMMAND)
        .refinements(&REFINEMENTS)
        .source_dir("examples/src")
        .crd_dir("examples/crds")
        .types_dir("examples/src/generated")
        .client_dir("examples/src/generated", "crate")
        .kind(widget)
}
