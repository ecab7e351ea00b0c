//! A program outside the workspace that uses every library. `cargo xtask package` builds and runs it.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use provreq_api::{classes, crds};
use provreq_client::fake::{FakeCluster, Script, ScriptedAutoscaler};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let shipped = provreq_codegen::crd::from_yaml(crds::PROVISIONING_REQUESTS_YAML.as_bytes())?;
    assert_eq!(shipped, [crds::provisioning_requests()]);
    assert_eq!(
        provreq_schema::manifest::read("crd", crds::PROVISIONING_REQUESTS_YAML.as_bytes())?.len(),
        1
    );
    provreq_runtime::fake::FakeServer::new().add_crd(&shipped[0])?;
    provreq_envtest::TestCluster::new(&shipped).await?;

    let cluster = FakeCluster::new();
    let _autoscaler =
        ScriptedAutoscaler::new(Script::new().provision()).spawn(cluster.unobserved_client());
    let mut template = PodTemplateSpec::default();
    let provision = cluster
        .clientset()
        .provision("ml", "train")
        .class(classes::CHECK_CAPACITY);
    let capacity = provision
        .pod_set("workers", 8, template.clone())
        .wait(Duration::from_secs(30))
        .await?;
    capacity.attach("workers", &mut template)?;
    assert!(capacity.booking_end().is_some());
    println!("The consumer got its capacity.");
    Ok(())
}
