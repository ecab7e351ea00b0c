//! What tests of several topics share.

mod cluster;
pub mod intercept;
pub mod pods;
pub mod program;
pub mod proxy;
pub mod raw;
pub mod running;
pub mod tutorial;
pub mod webhook;
pub mod workloads;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

pub use cluster::{Cluster, Plane, gadget_crd, only_v1beta1, shared};
use proptest::test_runner::{Config, RngSeed};
use provreq_api::{RequestBuilder, classes, manifest, v1::ProvisioningRequest};
use serde_json::Value;

/// Long enough for anything that should happen at all, on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Runs each `async fn(Cluster)` as one test on the fake and one on the real server.
///
/// A leading `fake = constructor;` names another of [`Cluster`]'s fakes.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        on_both!(fake = fake; $($test),*);
    };
    (fake = $fake:ident; $($test:ident),* $(,)?) => {
        mod on_fake {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::support::Cluster::$fake()).await;
            })*
        }
        mod on_real {
            $(#[tokio::test]
            #[ignore = "needs kube-apiserver"]
            async fn $test() {
                super::$test(crate::support::shared().cluster().await).await;
            })*
        }
    };
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn case(name: &str) -> PathBuf {
    root().join("tests/cases").join(name)
}

pub fn case_objects(name: &str) -> Vec<Value> {
    let documents = manifest::read(name, &fs::read(case(name)).unwrap()).unwrap();
    documents
        .into_iter()
        .map(|document| document.into_value())
        .collect()
}

pub fn case_rows(name: &str) -> Vec<Value> {
    fs::read_to_string(case(name))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// A valid request.
pub fn request(name: &str) -> RequestBuilder {
    ProvisioningRequest::builder(name)
        .provisioning_class(classes::CHECK_CAPACITY)
        .pod_set("workers", 2)
}

/// The seed in `PROVREQ_SEED`, or else the test's usual one.
pub fn seed_or(usual: u64) -> u64 {
    std::env::var("PROVREQ_SEED").map_or(usual, |seed| {
        seed.parse().expect("PROVREQ_SEED must be a number")
    })
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed_or(1)),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn pick<T: Clone>(rng: &mut fastrand::Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

/// Polls until the condition holds.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll)
        .await
        .unwrap_or_else(|_| panic!("never came true: {what}"));
}

/// The next item of a stream that must have one.
pub async fn next<T>(stream: &mut (impl futures::Stream<Item = T> + Unpin)) -> T {
    tokio::time::timeout(PATIENCE, futures::StreamExt::next(stream))
        .await
        .expect("no item came")
        .expect("the stream ended")
}
