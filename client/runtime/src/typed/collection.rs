//! The verbs that need no name.

use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use kube::api::{ListParams, ObjectList, WatchEvent, WatchParams};

use super::TypedClient;
use crate::{Error, Object};

impl<K: Object, S> TypedClient<K, S> {
    /// Lists objects. With a limit, this is one page.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] if any one object does not fit `K`, and those of [every call](Self#errors).
    pub async fn list(&self, params: &ListParams) -> Result<ObjectList<K>, Error> {
        self.endpoint.list(params).await?.json().await
    }

    /// Lists objects page by page, 500 at a time unless `params` has a limit. The stream ends after an error.
    pub fn list_stream(&self, params: &ListParams) -> BoxStream<'static, Result<K, Error>> {
        let first = params.clone().limit(params.limit.unwrap_or(500));
        let pages = stream::try_unfold(
            (self.endpoint.clone(), Some(first)),
            async |(endpoint, params)| {
                let Some(params) = params else {
                    return Ok::<_, Error>(None);
                };
                let page: ObjectList<K> = endpoint.list(&params).await?.json().await?;
                let token = page.metadata.continue_.filter(|token| !token.is_empty());
                let next = token.map(|token| params.continue_token(&token));
                Ok(Some((stream::iter(page.items).map(Ok), (endpoint, next))))
            },
        );
        pages.try_flatten().boxed()
    }

    /// Watches from a resource version, over one connection. An event that cannot be decoded is an error,
    /// after which the stream goes on. For a watch that reconnects, use an [informer](Self::informer).
    ///
    /// # Errors
    ///
    /// Those of [every call](Self#errors). A resource version that is too old comes as an event.
    pub async fn watch(
        &self,
        params: &WatchParams,
        resource_version: &str,
    ) -> Result<BoxStream<'static, Result<WatchEvent<K>, Error>>, Error> {
        let reply = self.endpoint.watch(params, resource_version).await?;
        Ok(reply
            .lines(|line, call| {
                serde_json::from_slice(line).map_err(|error| call.undecodable(error))
            })
            .boxed())
    }
}
