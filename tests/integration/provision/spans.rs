//! What the flow tells a tracing subscriber.

use std::{fs, sync::Arc};

use provreq_client::fake::{Script, ScriptedAutoscaler};
use tracing::instrument::WithSubscriber;

use super::{failing, provision, retries};
use crate::support::{Cluster, PATIENCE};

async fn log_of(work: impl Future) -> String {
    // With a single subscriber, tracing asks whichever thread first meets a call site whether it is wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::fmt().finish());
    let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(Arc::new(file))
        .without_time()
        .with_target(false);
    work.with_subscriber(subscriber.finish()).await;
    fs::read_to_string(path).unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_a_span_within_the_provisions() {
    let cluster = Cluster::fake();
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().provision()));
    let log = log_of(async {
        provision(&cluster)
            .retry(retries(1, 1))
            .wait(PATIENCE)
            .await
            .unwrap()
    })
    .await;
    for attempt in [1, 2] {
        let spans = format!(
            r#"provision{{namespace="ml" name="train"}}:attempt{{attempt={attempt} request="train-{attempt}"}}"#
        );
        assert!(
            log.contains(&format!("{spans}: created the request")),
            "{log}"
        );
    }
}
