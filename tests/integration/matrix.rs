//! The columns of `cargo xtask matrix`, which names the server in `PROVREQ_MATRIX_KUBECONFIG`.

use kube::{Resource, ResourceExt, api::WatchEvent, config::Kubeconfig};
use provreq_api::{
    buffer::v1beta1::CapacityBuffer, classes, kueue::v1beta2::ProvisioningRequestConfig,
    quota::v1beta1::CapacityQuota,
};
use provreq_client::{Error, Namespaced};
use provreq_schema::internal::oldest_server_for;
use serde_json::json;
use vitess_topo::v1beta1::VitessTopoNode;

use crate::support::{Cluster, PATIENCE, next, raw, request, shared};

async fn cluster() -> (Cluster, Namespaced<VitessTopoNode>) {
    let cluster = match std::env::var_os("PROVREQ_MATRIX_KUBECONFIG") {
        Some(path) => Cluster::new(
            Kubeconfig::read_from(path).unwrap().try_into().unwrap(),
            "default",
        ),
        None => shared().cluster().await,
    };
    let nodes = vitess_topo::Clientset::new(cluster.client.clone())
        .topo_v1beta1()
        .vitess_topo_nodes(&cluster.namespace);
    (cluster, nodes)
}

fn config(name: &str) -> provreq_api::kueue::ConfigBuilder {
    ProvisioningRequestConfig::builder(name).provisioning_class(classes::CHECK_CAPACITY)
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn creates_typed_objects() {
    let (cluster, nodes) = cluster().await;
    assert_eq!(
        cluster.create(request("created")).await.spec,
        request("created").build().spec
    );
    let configs = cluster.clients.kueue().provisioning_request_configs();
    let created = configs
        .create(&Default::default(), &config("matrix-created").build())
        .await
        .unwrap();
    assert_eq!(
        created
            .spec
            .unwrap()
            .retry_strategy
            .unwrap()
            .backoff_limit_count,
        Some(3)
    );
    let node = nodes
        .create(
            &Default::default(),
            &VitessTopoNode::holding("/created", b"value"),
        )
        .await
        .unwrap();
    assert_eq!(node.value().unwrap(), b"value");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn reads_across_versions() {
    // Servers before 1.20 set `selfLink`, which names the version that was called.
    fn unlinked<K: Resource>(mut object: K) -> K {
        object.meta_mut().self_link = None;
        object
    }
    let (cluster, _) = cluster().await;
    let created = cluster.create(request("read").parameter("k", "v")).await;
    let older = cluster
        .clients
        .autoscaling_v1beta1()
        .provisioning_requests(&cluster.namespace);
    assert_eq!(
        unlinked(older.get("read").await.unwrap()),
        unlinked(created).into()
    );
    let older = cluster
        .clients
        .kueue_v1beta1()
        .provisioning_request_configs();
    let created = older
        .create(&Default::default(), &config("matrix-read").build().into())
        .await
        .unwrap();
    let newer = cluster
        .clients
        .kueue_v1beta2()
        .provisioning_request_configs();
    assert_eq!(
        unlinked(newer.get("matrix-read").await.unwrap()),
        unlinked(created).into()
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn watches() {
    let (cluster, _) = cluster().await;
    let start = cluster
        .requests()
        .list(&Default::default())
        .await
        .unwrap()
        .metadata
        .resource_version
        .unwrap();
    let mut events = cluster
        .requests()
        .watch(&Default::default(), &start)
        .await
        .unwrap();
    let created = cluster.create(request("watched")).await;
    assert!(matches!(next(&mut events).await.unwrap(), WatchEvent::Added(seen) if seen == created));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn syncs_informers() {
    let (cluster, nodes) = cluster().await;
    cluster.create(request("cached")).await;
    let node = nodes
        .create(
            &Default::default(),
            &VitessTopoNode::holding("/cached", b""),
        )
        .await
        .unwrap();
    let configs = cluster.clients.kueue().provisioning_request_configs();
    configs
        .create(&Default::default(), &config("matrix-cached").build())
        .await
        .unwrap();
    let informers = (
        cluster.requests().informer(),
        configs.informer(),
        nodes.informer(),
    );
    informers.0.wait_for_sync(PATIENCE).await.unwrap();
    assert_eq!(
        next(&mut informers.0.events_for(&cluster.namespace, "cached"))
            .await
            .object()
            .spec,
        request("cached").build().spec
    );
    assert!(
        next(&mut informers.1.events_for("", "matrix-cached"))
            .await
            .object()
            .spec
            .is_some()
    );
    assert_eq!(
        next(&mut informers.2.events_for(&cluster.namespace, &node.name_any()))
            .await
            .object()
            .spec,
        node.spec
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn refuses_invalid_objects() {
    let (cluster, nodes) = cluster().await;
    let params = Default::default();
    let configs = cluster.clients.kueue().provisioning_request_configs();
    let errors = [
        cluster
            .requests()
            .create(&params, &request("invalid").pod_set("t", 0).build())
            .await
            .err(),
        configs
            .create(
                &params,
                &config("matrix-invalid").provisioning_class("Upper").build(),
            )
            .await
            .err(),
        nodes
            .create(&params, &VitessTopoNode::holding("/trailing/", b""))
            .await
            .err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| matches!(error, Some(Error::Invalid { .. }))),
        "{errors:?}"
    );
}

async fn minor_version(cluster: &Cluster) -> u32 {
    let version = cluster.client.apiserver_version().await.unwrap();
    version
        .git_version
        .split('.')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn serves_buffers_and_quotas() {
    let (cluster, _) = cluster().await;
    let params = Default::default();
    let buffers = cluster
        .clients
        .autoscaling()
        .capacity_buffers(&cluster.namespace);
    let buffer = CapacityBuffer::builder("spare").pod_template("shape");
    let created = buffers
        .create(&params, &buffer.clone().replicas(1).build())
        .await
        .unwrap();
    let older = cluster
        .clients
        .autoscaling_v1alpha1()
        .capacity_buffers(&cluster.namespace);
    assert_eq!(
        CapacityBuffer::from(older.get("spare").await.unwrap()).spec,
        created.spec
    );

    let quotas = cluster.clients.autoscaling().capacity_quotas();
    let quota = |name, cpus| CapacityQuota::builder(name).limit("cpu", cpus).build();
    assert_eq!(
        quotas
            .create(&params, &quota("matrix", "8"))
            .await
            .unwrap()
            .spec,
        quota("", "8").spec
    );

    let minor = minor_version(&cluster).await;
    let mut sizeless = buffer.build();
    sizeless.metadata.name = Some("sizeless".into());
    assert_eq!(
        buffers.create(&params, &sizeless).await.is_err(),
        minor >= 25
    );
    assert_eq!(
        quotas
            .create(&params, &quota("matrix-half", "500m"))
            .await
            .is_err(),
        minor >= 29
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn takes_exactly_the_rules_that_are_kept_for_it() {
    let (cluster, _) = cluster().await;
    let minor = minor_version(&cluster).await;
    let mut wrong = Vec::new();
    for rule in [
        "self.s.startsWith('a') && self.l.isSorted() && isURL(self.s) && self.s.find('a') == ''",
        "quantity(self.s).isInteger()",
        "isQuantity(self.s)",
        "self.?s.orValue('') == ''",
        "optional.of(self.s).hasValue()",
        "sets.contains(self.l, ['a'])",
        "'%s'.format([self.s]) != ''",
        "strings.quote(self.s) != ''",
        "isIP(self.s)",
        "cidr(self.s).containsIP('10.0.0.1')",
        "!format.dns1123Label().validate(self.s).hasValue()",
        "self.l.all(i, v, i >= 0)",
        "self.l.transformList(i, v, i).size() > 0",
        "isSemver(self.s)",
        "self.l.distinct().size() > 0",
    ] {
        let text = json!({ "type": "string", "maxLength": 10 });
        let properties =
            json!({ "s": text, "l": { "type": "array", "maxItems": 3, "items": text } });
        let spec = json!({ "type": "object", "properties": properties, "x-kubernetes-validations": [{ "rule": rule }] });
        let schema = json!({ "type": "object", "properties": { "spec": spec } });
        let answer = raw::try_schema(&cluster.client, &schema).await;
        // A server without CEL drops the rule in silence.
        let is_taken = answer.code == 201
            && answer.body["spec"]
                .to_string()
                .contains("x-kubernetes-validations");
        if is_taken != (minor >= oldest_server_for(rule)) {
            wrong.push(format!(
                "{rule}: {} {:.300}",
                answer.code,
                answer.body["message"].to_string()
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
