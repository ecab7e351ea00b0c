//! The verbs that need a namespace, where the kind has one.

use kube::{
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams},
    core::request,
};
use serde::{Serialize, de::IgnoredAny};
use serde_json::Value;

use super::{TypedClient, scope};
use crate::{
    Call, Error, Object, Verb,
    apply::{ApplyConfiguration, ExtractError, extract},
};

const STATUS: &str = "status";

impl<K: Object, S: scope::Named> TypedClient<K, S> {
    /// Creates the object. The server ignores its status.
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyExists`], [`Error::Invalid`], or [`Error::NotFound`] for a missing namespace. Also
    /// those of [every call](Self#errors).
    pub async fn create(&self, params: &PostParams, object: &K) -> Result<K, Error> {
        let call = self
            .endpoint
            .call(Verb::Create, object.meta().name.as_deref());
        self.endpoint
            .send(call, &|request| request.create(params, encode(object)?))
            .await?
            .json()
            .await
    }

    /// Reads the object.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`], and those of [every call](Self#errors).
    pub async fn get(&self, name: &str) -> Result<K, Error> {
        let call = self.endpoint.call(Verb::Get, Some(name));
        self.endpoint
            .send(call, &|request| request.get(name, &GetParams::default()))
            .await?
            .json()
            .await
    }

    /// Reads the object if it exists. A missing CRD is still an error.
    ///
    /// # Errors
    ///
    /// Those of [every call](Self#errors).
    pub async fn get_opt(&self, name: &str) -> Result<Option<K>, Error> {
        match self.get(name).await {
            Err(Error::NotFound { .. }) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Replaces the object, which must carry the resource version that was read.
    ///
    /// # Errors
    ///
    /// [`Error::Conflict`] if it has changed since it was read, [`Error::NotFound`] or [`Error::Invalid`].
    /// Also those of [every call](Self#errors).
    pub async fn replace(&self, name: &str, params: &PostParams, object: &K) -> Result<K, Error> {
        let call = self.endpoint.call(Verb::Update, Some(name));
        self.endpoint
            .send(call, &|request| {
                request.replace(name, params, encode(object)?)
            })
            .await?
            .json()
            .await
    }

    /// Patches the object. The server refuses strategic merge patches for custom resources.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`], [`Error::Invalid`], or [`Error::Conflict`] if the patch names a resource
    /// version that is out of date. Also those of [every call](Self#errors).
    pub async fn patch<P>(
        &self,
        name: &str,
        params: &PatchParams,
        patch: &Patch<P>,
    ) -> Result<K, Error>
    where
        P: Serialize + Sync,
    {
        let call = self.endpoint.call(Verb::Patch, Some(name));
        self.endpoint
            .send(call, &|request| request.patch(name, params, patch))
            .await?
            .json()
            .await
    }

    /// Creates or updates the object by server-side apply. See [`apply`](crate::apply).
    ///
    /// `params` gives the field manager and the force flag: `PatchParams::apply("manager").force()`.
    ///
    /// # Errors
    ///
    /// [`Error::ApplyConflict`] if other managers own some of the fields, and otherwise as
    /// [`patch`](Self::patch).
    pub async fn apply<A>(&self, params: &PatchParams, configuration: &A) -> Result<K, Error>
    where
        A: ApplyConfiguration<Resource = K>,
    {
        self.patch(configuration.name(), params, &Patch::Apply(configuration))
            .await
    }

    /// Reads the object, and gives what `manager` owns in it through [`apply`](Self::apply).
    ///
    /// Applying the result changes nothing. It is made from the server's JSON, so that holds even where the
    /// kind's type would respell, reorder or drop a value.
    ///
    /// A type from another module or crate, such as `PodSpec`, is held whole, so it may show fields that the
    /// manager does not own. Those are not sent unless you change them. That is recorded in the configuration's
    /// [`metadata`](ApplyConfiguration::metadata), so edit the metadata and do not replace it.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get). Also if the object has no `managedFields`, if the manager applied in a version of
    /// another shape, or if what it owns does not fit the configuration.
    pub async fn extract<A>(&self, name: &str, manager: &str) -> Result<A, ExtractError>
    where
        A: ApplyConfiguration<Resource = K>,
    {
        extract(&self.get_json(name).await?, manager, "")
    }

    /// As [`extract`](Self::extract), for what `manager` owns through [`apply_status`](Self::apply_status).
    ///
    /// # Errors
    ///
    /// As [`extract`](Self::extract).
    pub async fn extract_status<A>(&self, name: &str, manager: &str) -> Result<A, ExtractError>
    where
        A: ApplyConfiguration<Resource = K>,
    {
        extract(&self.get_json(name).await?, manager, STATUS)
    }

    async fn get_json(&self, name: &str) -> Result<Value, Error> {
        let call = self.endpoint.call(Verb::Get, Some(name));
        self.endpoint
            .send(call, &|request| request.get(name, &Default::default()))
            .await?
            .json()
            .await
    }

    /// Deletes the object. If finalizers hold it back, returns it as it now stands.
    ///
    /// # Errors
    ///
    /// [`Error::NotFound`], or [`Error::Conflict`] if a precondition does not hold. Also those of [every
    /// call](Self#errors).
    pub async fn delete(&self, name: &str, params: &DeleteParams) -> Result<Option<K>, Error> {
        let call = self.endpoint.call(Verb::Delete, Some(name));
        let answer: Value = self
            .endpoint
            .send(call.clone(), &|request| request.delete(name, params))
            .await?
            .json()
            .await?;
        // Some built-in kinds answer with the object even when it is gone.
        if answer["metadata"]["deletionTimestamp"].is_null() {
            return Ok(None);
        }
        serde_json::from_value(answer).map_err(|error| call.undecodable(error))
    }

    /// Deletes every object that `selection` matches.
    ///
    /// # Errors
    ///
    /// Those of [every call](Self#errors). Some of the objects may be gone by then.
    pub async fn delete_collection(
        &self,
        params: &DeleteParams,
        selection: &ListParams,
    ) -> Result<(), Error> {
        let call = self.endpoint.call(Verb::DeleteCollection, None);
        let reply = self
            .endpoint
            .send(call, &|request| {
                request.delete_collection(params, selection)
            })
            .await?;
        reply.json().await.map(|IgnoredAny| ())
    }

    /// Reads the object through its status subresource.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get).
    pub async fn get_status(&self, name: &str) -> Result<K, Error> {
        let call = self.status_call(Verb::Get, name);
        self.endpoint
            .send(call, &|request| request.get_subresource(STATUS, name))
            .await?
            .json()
            .await
    }

    /// Replaces the object's status. The server ignores the rest, except the resource version.
    ///
    /// # Errors
    ///
    /// As [`replace`](Self::replace).
    pub async fn replace_status(
        &self,
        name: &str,
        params: &PostParams,
        object: &K,
    ) -> Result<K, Error> {
        let call = self.status_call(Verb::Update, name);
        let reply = self
            .endpoint
            .send(call, &|request| {
                request.replace_subresource(STATUS, name, params, encode(object)?)
            })
            .await;
        reply?.json().await
    }

    /// Patches the object's status.
    ///
    /// # Errors
    ///
    /// As [`patch`](Self::patch).
    pub async fn patch_status<P>(
        &self,
        name: &str,
        params: &PatchParams,
        patch: &Patch<P>,
    ) -> Result<K, Error>
    where
        P: Serialize + Sync,
    {
        let call = self.status_call(Verb::Patch, name);
        self.endpoint
            .send(call, &|request| {
                request.patch_subresource(STATUS, name, params, patch)
            })
            .await?
            .json()
            .await
    }

    /// Updates the object's status by server-side apply.
    ///
    /// # Errors
    ///
    /// As [`apply`](Self::apply), and [`Error::NotFound`] since this creates nothing.
    pub async fn apply_status<A>(&self, params: &PatchParams, configuration: &A) -> Result<K, Error>
    where
        A: ApplyConfiguration<Resource = K>,
    {
        self.patch_status(configuration.name(), params, &Patch::Apply(configuration))
            .await
    }

    fn status_call(&self, verb: Verb, name: &str) -> Call {
        Call {
            subresource: Some(STATUS.into()),
            ..self.endpoint.call(verb, Some(name))
        }
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, request::Error> {
    serde_json::to_vec(object).map_err(request::Error::SerializeBody)
}
