//! Reading a CRD's objects, whichever version each is stored in.

use kube::{
    ResourceExt,
    api::{GetParams, ListParams, ObjectList},
};
use provreq_schema::internal::crd::shape_differences;
use serde_json::Value;

use super::{
    definition::{Crd, endpoint, endpoint_in, has_webhook, schema_of, stored_versions},
    error::CrdError,
    outcome::is_conversion_failure,
};
use crate::{Connection, Error, Verb, json::text, transport::Endpoint};

const PAGE_SIZE: u32 = 250;

pub(super) struct Objects {
    /// In the storage version, if that is served.
    pub current: Endpoint,
    /// In each other version in which objects may be stored, unless converting from that cannot lose a value.
    pub older: Vec<Endpoint>,
}

impl Objects {
    pub fn of(connection: &Connection, crd: &Crd) -> Result<Self, CrdError> {
        let current = endpoint(connection, crd).ok_or_else(|| CrdError::NotEstablished {
            crd: crd.name_any(),
            reason: "no version is served".into(),
        })?;
        let stored = stored_versions(crd);
        let versions = &crd.spec.versions;
        let storage_schema = versions
            .iter()
            .find(|version| version.storage)
            .map(schema_of)
            .unwrap_or_default();

        let mut older = Vec::new();
        for version in versions.iter().filter(|version| !version.storage) {
            let may_be_stored = stored.is_some_and(|stored| stored.contains(&version.name));
            // Without a webhook the server prunes what the storage version has no field for.
            let may_lose = has_webhook(crd)
                || !shape_differences(&schema_of(version), &storage_schema).is_empty();
            if !(may_be_stored && may_lose) {
                continue;
            }
            if !version.served {
                return Err(CrdError::StoredVersionNotServed {
                    crd: crd.name_any(),
                    version: version.name.clone(),
                });
            }
            older.push(endpoint_in(connection, crd, &version.name));
        }
        Ok(Self { current, older })
    }

    /// Lists one page. An object that cannot be converted fails its whole page, so the page is halved
    /// until that object is alone in it, and can be read in the version in which it is stored.
    pub async fn page(&self, token: &str) -> Result<ObjectList<Value>, Error> {
        let mut limit = PAGE_SIZE;
        loop {
            let mut page = list(&self.current, token, limit).await;
            for older in &self.older {
                if page.as_ref().is_err_and(is_conversion_failure) {
                    page = list(older, token, limit).await;
                }
            }
            if limit == 1 || !page.as_ref().is_err_and(is_conversion_failure) {
                return page;
            }
            limit /= 2;
        }
    }
}

/// The endpoint for the object's namespace, and its name.
pub(super) fn locate(objects: &Endpoint, object: &Value) -> (Endpoint, String) {
    let namespace = object["metadata"]["namespace"].as_str().map(Into::into);
    (
        Endpoint {
            namespace,
            ..objects.clone()
        },
        text(&object["metadata"]["name"]).into(),
    )
}

/// The object as it is now, in the endpoint's version.
pub(super) async fn read_again(objects: &Endpoint, object: &Value) -> Result<Value, Error> {
    let (endpoint, name) = locate(objects, object);
    let call = endpoint.call(Verb::Get, Some(&name));
    let reply = endpoint
        .send(call, &|request| request.get(&name, &GetParams::default()))
        .await?;
    reply.json().await
}

async fn list(objects: &Endpoint, token: &str, limit: u32) -> Result<ObjectList<Value>, Error> {
    let page = list_once(objects, token, limit).await;
    // When a token has expired, the server offers another that continues from the same key at the
    // latest revision. That is enough, since anything written meanwhile is in the storage version.
    if let Err(error) = &page
        && let Some(token) = replacement_token(error)
    {
        return list_once(objects, token, limit).await;
    }
    page
}

async fn list_once(
    objects: &Endpoint,
    token: &str,
    limit: u32,
) -> Result<ObjectList<Value>, Error> {
    let params = ListParams::default().limit(limit).continue_token(token);
    objects.list(&params).await?.json().await
}

fn replacement_token(error: &Error) -> Option<&str> {
    if !error.is_api(410) {
        return None;
    }
    error.status()?.metadata.as_ref()?.continue_.as_deref()
}
