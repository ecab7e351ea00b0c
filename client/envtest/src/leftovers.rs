//! Removing what a test has created. No controller runs, so all of it came through the test's own clients.

use std::{
    collections::BTreeSet,
    mem,
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use http::{Method, Request, Response, StatusCode};
use kube::{Client, Config, client::Body};
use provreq_runtime::Connection;
use serde_json::{Value, json};

/// Records the objects that some clients create, and removes them when the last of those clients is dropped.
pub(crate) struct Tracker {
    admin: Config,
    /// By URL path.
    created: Mutex<Created>,
}

#[derive(Default)]
struct Created {
    /// The collections in the test's namespace. Each is recorded before the call is sent, since a
    /// test may end before it sees the response.
    collections: BTreeSet<String>,
    /// The objects outside that namespace. They are recorded one by one, since other tests have objects there too.
    objects: Vec<String>,
}

impl Tracker {
    pub fn new(admin: Config) -> Arc<Self> {
        Arc::new(Self {
            admin,
            created: Mutex::default(),
        })
    }

    /// Wraps a client so that what it creates is recorded. The new client keeps `keep_alive` from being dropped.
    pub fn track(self: &Arc<Self>, client: Client, keep_alive: impl Send + 'static) -> Client {
        let tracker = self.clone();
        let namespace = client.default_namespace().to_owned();
        let service = tower::service_fn(move |request| {
            let _keep_alive = &keep_alive;
            tracker.clone().send(client.clone(), request)
        });
        Client::new(service, namespace)
    }

    async fn send(
        self: Arc<Self>,
        client: Client,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        let is_dry_run = request
            .uri()
            .query()
            .is_some_and(|query| query.contains("dryRun="));
        let path = request.uri().path().to_owned();
        let collection = match *request.method() {
            Method::POST if !is_dry_run => Some(path.as_str()),
            Method::PUT | Method::PATCH if !is_dry_run => {
                path.rsplit_once('/').map(|(parent, _)| parent)
            }
            _ => None,
        };
        let Some(collection) = collection else {
            return client.send(request).await;
        };
        let own = format!("/namespaces/{}/", self.admin.default_namespace);
        if let Some((_, rest)) = collection.split_once(&own) {
            // A longer path is a subresource.
            if !rest.contains('/') {
                self.created().collections.insert(collection.into());
            }
            return client.send(request).await;
        }
        let response = client.send(request).await?;
        if response.status() != StatusCode::CREATED {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = body.collect_bytes().await?;
        let object: Value = serde_json::from_slice(&body).unwrap_or_default();
        // A review is not stored, and has no name.
        if let Some(name) = object["metadata"]["name"].as_str() {
            self.created().objects.push(format!("{collection}/{name}"));
        }
        Ok(Response::from_parts(head, body.into()))
    }

    fn created(&self) -> std::sync::MutexGuard<'_, Created> {
        self.created.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Removes all that was recorded, and blocks until it is gone.
    pub fn remove(&self) {
        let created = mem::take(&mut *self.created());
        if created.collections.is_empty() && created.objects.is_empty() {
            return;
        }
        // The test's own runtime may be shutting down, so use another one, on another thread.
        thread::scope(|scope| {
            scope.spawn(|| {
                if let Err(error) = self.remove_on_new_runtime(created) {
                    eprintln!("provreq-envtest cannot remove what the test has created: {error}");
                }
            });
        });
    }

    fn remove_on_new_runtime(&self, created: Created) -> Result<(), Box<dyn std::error::Error>> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let admin = Connection::from_config(self.admin.clone())?;
            Ok(remove_all(admin.client(), created).await?)
        })
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.remove();
    }
}

async fn remove_all(admin: &Client, created: Created) -> kube::Result<()> {
    // These go first, since one may be a webhook that no longer answers.
    for object in created.objects.iter().rev() {
        remove(admin, object).await?;
    }
    for collection in created.collections {
        let list = call(admin, Method::GET, &collection, None).await?;
        for object in list["items"].as_array().into_iter().flatten() {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            remove(admin, &format!("{collection}/{name}")).await?;
        }
    }
    Ok(())
}

/// Deletes an object by force, since there is no controller to remove a finalizer and no kubelet to stop a pod.
async fn remove(admin: &Client, path: &str) -> kube::Result<()> {
    let at_once = json!({ "gracePeriodSeconds": 0, "propagationPolicy": "Background" });
    let mut remaining = call(admin, Method::DELETE, path, Some(at_once)).await?;
    if remaining["metadata"]["finalizers"].is_array() {
        let patch = json!({ "metadata": { "finalizers": null } });
        remaining = call(admin, Method::PATCH, path, Some(patch)).await?;
    }
    if remaining["kind"] == "Namespace" {
        remaining["spec"] = json!({});
        call(
            admin,
            Method::PUT,
            &format!("{path}/finalize"),
            Some(remaining),
        )
        .await?;
    }
    Ok(())
}

/// Sends a raw request. The result is null if the server answers 404 or 405.
async fn call(
    admin: &Client,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> kube::Result<Value> {
    let content_type = if method == Method::PATCH {
        "application/merge-patch+json"
    } else {
        "application/json"
    };
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header("content-type", content_type);
    let body = body
        .map(|body| body.to_string().into_bytes())
        .unwrap_or_default();
    let request = request.body(body).map_err(kube::Error::HttpError)?;
    match admin.request(request).await {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 405) => Ok(Value::Null),
        result => result,
    }
}
