//! What generated code and provreq's other crates use of this one. It may change in any release.

use std::sync::Arc;

use kube::{Config, core::ApiResource};

use crate::{Connection, Error, Object, TypedClient};
pub use crate::{
    apply::{meta::serialize_configuration, shape::Shape},
    conversion::Converter,
    grace::Grace,
    kubectl::Flags,
};

/// As [`Connection::from_config`], without blocking.
///
/// # Errors
///
/// As [`Connection::from_config`].
pub async fn sign_in(config: Config) -> Result<Connection, Error> {
    Connection::sign_in(config).await
}

/// Gives `log` a line for each call, with its outcome and its time.
pub fn with_call_log(connection: Connection, log: fn(&str)) -> Connection {
    connection.with_call_log(log)
}

/// A client for another kind of the same scope, which is known only at run time. `K` has to fit it.
pub fn with_resource<K: Object, S>(
    client: TypedClient<K, S>,
    resource: ApiResource,
) -> TypedClient<K, S> {
    client.with_resource(resource)
}

/// The one value of this type that a connection and its clones have.
pub fn shared<T: Default + Send + Sync + 'static>(connection: &Connection) -> Arc<T> {
    connection
        .shared
        .lock()
        .get_or_insert_default::<Arc<T>>()
        .clone()
}
