//! What a generated conversion webhook handler is made of.

use std::collections::BTreeMap;

use kube::core::{
    Status,
    conversion::{ConversionRequest, ConversionResponse, ConversionReview},
};
use serde::Deserialize;
use serde_json::Value;

use crate::Object;

/// Converts between the versions of a kind by way of its storage version `S`.
///
/// Code generation writes the calls for every kind that declares a webhook.
///
/// ```
/// use kube::core::conversion::ConversionReview;
/// use provreq_runtime::{Object, conversion::Converter};
///
/// /// The body of a webhook for a kind that has two versions.
/// fn convert<Stored, Older>(review: ConversionReview) -> ConversionReview
/// where
///     Stored: Object,
///     Older: Object + From<Stored> + Into<Stored>,
/// {
///     Converter::<Stored>::new().version::<Older>().review(review)
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Converter<S> {
    versions: BTreeMap<String, Codec<S>>,
}

#[derive(Debug)]
struct Codec<S> {
    read: fn(&Value) -> serde_json::Result<S>,
    write: fn(S) -> serde_json::Result<Value>,
}

impl<S: Object> Converter<S> {
    /// A converter that knows only the storage version.
    pub fn new() -> Self {
        Self { versions: BTreeMap::new() }.version::<S>()
    }

    /// Adds a version.
    pub fn version<V: Object + From<S> + Into<S>>(mut self) -> Self {
        let codec = Codec {
            read: |object| <V as Deserialize>::deserialize(object).map(Into::into),
            write: |stored| serde_json::to_value(V::from(stored)),
        };
        self.versions.insert(V::api_version(&()).into(), codec);
        self
    }

    /// Answers a review.
    ///
    /// # Errors
    ///
    /// An unknown version, another kind or a malformed object gives an answer whose status is Failure.
    /// The API server hands its message on to the client.
    pub fn review(&self, review: ConversionReview) -> ConversionReview {
        let failure = |message: &str| Status::failure(message, "ConversionFailed");
        let Ok(mut request) = ConversionRequest::from_review(review) else {
            return ConversionResponse::invalid(failure("the review holds no request")).into_review();
        };
        let objects = std::mem::take(&mut request.objects);
        let converted: Result<_, String> = self.codec(&request.desired_api_version).and_then(|target| {
            let convert = |object: &Value| {
                let name = &object["metadata"]["name"];
                self.convert(object, target).map_err(|problem| format!("cannot convert {name}: {problem}"))
            };
            objects.iter().map(convert).collect()
        });
        let response = ConversionResponse::for_request(request);
        match converted {
            Ok(objects) => response.success(objects),
            Err(message) => response.failure(failure(&message)),
        }
        .into_review()
    }

    fn convert(&self, object: &Value, target: &Codec<S>) -> Result<Value, String> {
        if object["kind"] != *S::kind(&()) {
            return Err(format!("its kind is {}, not {}", object["kind"], S::kind(&())));
        }
        let source = self.codec(object["apiVersion"].as_str().unwrap_or_default())?;
        if std::ptr::eq(source, target) {
            return (source.read)(object).map(|_| object.clone()).map_err(|error| error.to_string());
        }
        (source.read)(object).and_then(target.write).map_err(|error| error.to_string())
    }

    fn codec(&self, api_version: &str) -> Result<&Codec<S>, String> {
        let known = || self.versions.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        self.versions
            .get(api_version)
            .ok_or_else(|| format!("unknown version {api_version:?}; known are {}", known()))
    }
}

impl<S: Object> Default for Converter<S> {
    fn default() -> Self {
        Self::new()
    }
}
