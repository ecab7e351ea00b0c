//! HTTP calls with no types in the way.

use serde_json::{Value, json};

pub const JSON: &str = "application/json";
pub const MERGE: &str = "application/merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const STRATEGIC: &str = "application/strategic-merge-patch+json";
pub const APPLY: &str = "application/apply-patch+yaml";

#[derive(Default)]
pub struct Answer {
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

/// A `null` body is sent as none.
pub async fn call(
    client: &kube::Client,
    method: &str,
    url: &str,
    content_type: &str,
    body: &Value,
) -> Answer {
    try_call(client, method, url, content_type, body)
        .await
        .unwrap()
}

pub async fn try_call(
    client: &kube::Client,
    method: &str,
    url: &str,
    content_type: &str,
    body: &Value,
) -> kube::Result<Answer> {
    let bytes = if body.is_null() {
        Vec::new()
    } else {
        body.to_string().into_bytes()
    };
    let request = http::Request::builder()
        .method(method)
        .uri(url)
        .header("content-type", content_type);
    let (head, body) = client
        .send(request.body(bytes.into()).unwrap())
        .await?
        .into_parts();
    Ok(Answer {
        code: head.status.as_u16(),
        body: serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default(),
        warnings: head
            .headers
            .get_all("warning")
            .iter()
            .map(|text| String::from_utf8_lossy(text.as_bytes()).into())
            .collect(),
    })
}

/// The URL of the collection that an object belongs to.
pub fn collection(object: &Value, namespace: &str) -> String {
    let api_version = object["apiVersion"].as_str().unwrap();
    let kind = object["kind"].as_str().unwrap();
    let scope = if kind.ends_with("Config") || kind == "CapacityQuota" {
        String::new()
    } else {
        format!("namespaces/{namespace}/")
    };
    let root = if api_version == "v1" { "api" } else { "apis" };
    format!("/{root}/{api_version}/{scope}{}s", kind.to_lowercase())
}

/// Creates a CRD with this schema, in a dry run.
pub async fn try_schema(client: &kube::Client, schema: &Value) -> Answer {
    let version = json!({ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } });
    let names = json!({ "kind": "Odd", "plural": "odds" });
    let spec = json!({ "group": "test.example.com", "scope": "Cluster", "names": names, "versions": [version] });
    let crd = json!({ "metadata": { "name": "odds.test.example.com" }, "spec": spec });
    call(
        client,
        "POST",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All",
        JSON,
        &crd,
    )
    .await
}
