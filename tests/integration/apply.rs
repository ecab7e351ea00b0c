//! Apply configurations.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{ResourceExt, api::PatchParams};
use provreq_api::{classes, conditions};
use provreq_client::{
    Error,
    apply::{
        ApplyConfiguration, ConditionApply, ExtractError,
        autoscaling_v1::{
            PodSetApply, ProvisioningRequestApply, ProvisioningRequestSpecApply,
            ProvisioningRequestStatusApply, ReferenceApply,
        },
        kueue_v1beta2::{
            NodeSelectorUpdateApply, PodSetUpdatesApply, ProvisioningRequestConfigApply,
            ProvisioningRequestConfigSpecApply, RetryStrategyApply,
        },
    },
    informer::InformerConfig,
};
use serde_json::json;

use crate::support::{Cluster, next, request};

on_both!(
    an_object_without_managed_fields_refuses_extract,
    two_managers_each_own_one_condition,
    extract_then_apply_changes_nothing,
    extract_leaves_out_defaults_and_other_managers_items,
    a_cached_object_is_safe_to_send_back,
);

fn with_condition(type_: &str, reason: &str) -> ProvisioningRequestApply {
    let condition = conditions::new(type_, true, reason, "");
    let condition = ConditionApply::from(condition)
        .with_last_transition_time(jiff::Timestamp::UNIX_EPOCH.into());
    ProvisioningRequestApply::new("r")
        .with_status(ProvisioningRequestStatusApply::default().with_conditions([condition]))
}

#[test]
fn only_what_was_set_is_sent() {
    let status = ProvisioningRequestStatusApply::default()
        .with_conditions([ConditionApply::new("A").with_message("")]);
    let expected = json!({
        "apiVersion": "autoscaling.x-k8s.io/v1",
        "kind": "ProvisioningRequest",
        "metadata": { "name": "r", "labels": { "a": "b" } },
        "status": { "conditions": [{ "type": "A", "message": "" }] },
    });
    assert_eq!(
        json!(
            ProvisioningRequestApply::new("r")
                .with_label("a", "b")
                .with_status(status)
        ),
        expected
    );
}

async fn two_managers_each_own_one_condition(cluster: Cluster) {
    cluster.create(request("r")).await;
    let requests = cluster.requests();
    let [first, second] = ["first", "the \"second\""].map(PatchParams::apply);
    requests
        .apply_status(&first, &with_condition("Accepted", "A"))
        .await
        .unwrap();
    requests
        .apply_status(&second, &with_condition("Provisioned", "B"))
        .await
        .unwrap();
    let live = requests
        .apply_status(&first, &with_condition("Accepted", "C"))
        .await
        .unwrap();
    assert_eq!(
        live.conditions()
            .iter()
            .map(|condition| &condition.reason)
            .collect::<Vec<_>>(),
        ["C", "B"]
    );

    let mine: ProvisioningRequestApply = requests.extract_status("r", "first").await.unwrap();
    assert_eq!(mine.status, with_condition("Accepted", "C").status);
    assert_eq!(requests.apply_status(&first, &mine).await.unwrap(), live);

    let taking = with_condition("Provisioned", "D");
    let Err(Error::ApplyConflict { conflicts, .. }) = requests.apply_status(&first, &taking).await
    else {
        panic!()
    };
    let conflicts: Vec<_> = conflicts
        .iter()
        .map(|found| (found.field.as_str(), found.manager.as_str()))
        .collect();
    assert_eq!(
        conflicts,
        [(
            r#".status.conditions[type="Provisioned"].reason"#,
            "the \"second\""
        )]
    );
    let forced = requests
        .apply_status(&first.force(), &taking)
        .await
        .unwrap();
    assert_eq!(
        forced
            .conditions()
            .iter()
            .map(|condition| &condition.reason)
            .collect::<Vec<_>>(),
        ["D"]
    );
}

async fn extract_then_apply_changes_nothing(cluster: Cluster) {
    let requests = cluster.requests();
    let params = PatchParams::apply("mine");
    let spec = ProvisioningRequestSpecApply::default()
        .with_provisioning_class_name(classes::CHECK_CAPACITY)
        .with_parameters([("a.b", "c")])
        .with_pod_sets([PodSetApply::default()
            .with_count(1)
            .with_pod_template_ref(ReferenceApply::default().with_name("t"))]);
    let owner = OwnerReference {
        api_version: "other.example.com/v1".into(),
        kind: "K".into(),
        name: "n".into(),
        uid: "u".into(),
        ..Default::default()
    };
    let mut sent = ProvisioningRequestApply::new("r")
        .with_label("mine", "1")
        .with_annotation("note", "")
        .with_finalizer("example.com/mine")
        .with_owner_reference(owner)
        .with_spec(spec);
    requests.apply(&params, &sent).await.unwrap();
    let theirs = ProvisioningRequestApply::new("r")
        .with_label("theirs", "2")
        .with_finalizer("example.com/theirs");
    let live = requests
        .apply(&PatchParams::apply("theirs"), &theirs)
        .await
        .unwrap();

    let extracted: ProvisioningRequestApply = requests.extract("r", "mine").await.unwrap();
    sent.metadata.namespace = live.namespace();
    assert_eq!(extracted, sent);
    assert_eq!(requests.apply(&params, &extracted).await.unwrap(), live);
    let nothing: ProvisioningRequestApply = requests.extract("r", "stranger").await.unwrap();
    assert_eq!(
        (nothing.name(), &nothing.spec, &nothing.metadata.labels),
        ("r", &None, &None)
    );
}

async fn extract_leaves_out_defaults_and_other_managers_items(cluster: Cluster) {
    let configs = cluster.clients.kueue().provisioning_request_configs();
    let spec = |key: &str| {
        let selector = NodeSelectorUpdateApply::default()
            .with_key(key)
            .with_value_from_provisioning_class_detail("d");
        ProvisioningRequestConfigSpecApply::default()
            .with_provisioning_class_name(classes::CHECK_CAPACITY)
            .with_managed_resources([key])
            .with_retry_strategy(RetryStrategyApply::default())
            .with_pod_set_updates(PodSetUpdatesApply::default().with_node_selector([selector]))
    };
    let config = |key| ProvisioningRequestConfigApply::new("applied").with_spec(spec(key));
    configs
        .apply(&PatchParams::apply("a"), &config("a"))
        .await
        .unwrap();
    let live = configs
        .apply(&PatchParams::apply("b"), &config("b"))
        .await
        .unwrap();
    let extracted: ProvisioningRequestConfigApply =
        configs.extract(&live.name_any(), "a").await.unwrap();
    assert_eq!(extracted, config("a"));
    assert_eq!(
        configs
            .apply(&PatchParams::apply("a"), &extracted)
            .await
            .unwrap(),
        live
    );
}

async fn a_cached_object_is_safe_to_send_back(cluster: Cluster) {
    let live = cluster.create(request("r")).await;
    let requests = cluster.requests();
    let cached = next(&mut requests.informer().events())
        .await
        .object()
        .clone();

    assert_eq!(
        requests
            .replace("r", &Default::default(), &cached)
            .await
            .unwrap(),
        live
    );
    let keeping = requests.informer_with(InformerConfig::default().keep_managed_fields());
    assert_eq!(**next(&mut keeping.events()).await.object(), live);
}

async fn an_object_without_managed_fields_refuses_extract(cluster: Cluster) {
    cluster.create(request("r")).await;
    let requests = cluster.requests();
    let clear =
        kube::api::Patch::Merge(serde_json::json!({ "metadata": { "managedFields": [{}] } }));
    requests
        .patch("r", &Default::default(), &clear)
        .await
        .unwrap();
    let extracted = requests.extract::<ProvisioningRequestApply>("r", "m").await;
    assert!(matches!(extracted, Err(ExtractError::NoManagedFields(_))));
}
