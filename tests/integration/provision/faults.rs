//! A fault at each API call in turn.

use std::time::Duration;

use provreq_client::{
    Verb,
    fake::{FakeCluster, Fault, Script, ScriptedAutoscaler},
    provision::{DryRun, ProvisionError},
};
use tokio::time::timeout;

use super::{assert_only, failing, objects, provision, retries};
use crate::support::Cluster;

const HOUR: Duration = Duration::from_hours(1);

/// Runs a failed attempt and a good one under the faults, then again without. Returns the calls of the first run.
async fn run_and_rerun(faults: &[Fault], lifetime: Duration) -> usize {
    let fake = FakeCluster::new();
    let _autoscaler = ScriptedAutoscaler::new(failing())
        .then(Script::new().provision())
        .spawn(fake.unobserved_client());
    for fault in faults {
        fake.inject(fault.clone());
    }
    let wait = async |cluster: &Cluster| provision(cluster).retry(retries(3, 1)).wait(HOUR).await;
    let _ = timeout(lifetime, wait(&Cluster::new(fake.client(), "ml"))).await;
    let calls = fake.calls().len();

    let cluster = Cluster::new(fake.unobserved_client(), "ml");
    let capacity = wait(&cluster)
        .await
        .unwrap_or_else(|error| panic!("{faults:?}: {error}"));
    assert_only(
        &cluster,
        capacity.request().unwrap().metadata.name.as_ref().unwrap(),
    )
    .await;
    calls
}

#[tokio::test(start_paused = true)]
async fn a_rerun_always_ends_with_one_request_and_no_stray_template() {
    let calls = run_and_rerun(&[], HOUR).await;
    assert!(calls > 20, "{calls}");
    for call in 0..calls {
        for fault in [
            Fault::fail(500),
            Fault::fail(403),
            Fault::fail(409),
            Fault::disconnect(),
            Fault::lose_reply(),
        ] {
            run_and_rerun(&[fault.clone().after(call)], HOUR).await;
            // Nothing more gets through, as if the process had died there.
            let silence = Fault::disconnect().after(call + 1).times(usize::MAX);
            run_and_rerun(&[fault.after(call), silence], Duration::from_secs(10)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_definite_failure_removes_what_the_call_created_even_after_a_lost_reply() {
    // Not 403, which a full quota also gives for an object that exists.
    let faults = (0..3).map(|call| Fault::fail(422).verb(Verb::Create).after(call + 1));
    // After a lost reply the server may be starting, so a 403 has to last.
    let lasting_refusal = Fault::fail(403).verb(Verb::Patch).times(usize::MAX);
    for fault in faults.chain([lasting_refusal, Fault::fail(422).verb(Verb::Patch).after(1)]) {
        let fake = FakeCluster::new();
        fake.inject(Fault::lose_reply().verb(Verb::Create));
        fake.inject(fault.clone());
        let cluster = Cluster::new(fake.client(), "ml");
        assert!(matches!(
            provision(&cluster).dry_run(DryRun::Off).wait(HOUR).await,
            Err(ProvisionError::Client(_))
        ));
        assert_eq!(objects(&cluster).await, [""; 0], "{fault:?}");
    }
}
