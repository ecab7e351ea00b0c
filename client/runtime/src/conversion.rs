//! What a generated conversion webhook handler is made of.

use std::{collections::BTreeMap, marker::PhantomData};

use kube::core::{
    Status,
    conversion::{ConversionRequest, ConversionResponse, ConversionReview},
};
use serde_json::Value;

use crate::Object;

/// Converts between the versions of a kind by way of its storage version `S`.
///
/// Code generation writes the calls for every kind that declares a webhook.
#[derive(Debug)]
#[must_use]
pub struct Converter<S> {
    versions: BTreeMap<String, Codec>,
    stored: PhantomData<fn(S) -> S>,
}

type Conversion = fn(&Value) -> serde_json::Result<Value>;

#[derive(Debug)]
struct Codec {
    to_storage: Conversion,
    from_storage: Conversion,
}

impl<S: Object> Converter<S> {
    /// A converter that knows only the storage version.
    pub fn new() -> Self {
        let unchanged = |object: &Value| Ok(object.clone());
        Self {
            versions: BTreeMap::new(),
            stored: PhantomData,
        }
        .version::<S>(unchanged, unchanged)
    }

    /// Adds a version whose JSON converts with these functions.
    pub fn version<V: Object>(mut self, to_storage: Conversion, from_storage: Conversion) -> Self {
        self.versions.insert(
            V::api_version(&()).into(),
            Codec {
                to_storage,
                from_storage,
            },
        );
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
            return ConversionResponse::invalid(failure("the review holds no request"))
                .into_review();
        };
        let objects = std::mem::take(&mut request.objects);
        let converted = self.convert_all(&objects, &request.desired_api_version);
        let response = ConversionResponse::for_request(request);
        match converted {
            Ok(objects) => response.success(objects),
            Err(message) => response.failure(failure(&message)),
        }
        .into_review()
    }

    fn convert_all(&self, objects: &[Value], api_version: &str) -> Result<Vec<Value>, String> {
        let target = self.codec(api_version)?;
        let mut converted = Vec::with_capacity(objects.len());
        for object in objects {
            match self.convert(object, target) {
                Ok(object) => converted.push(object),
                Err(problem) => {
                    return Err(format!("cannot convert {}: {problem}", describe(object)));
                }
            }
        }
        Ok(converted)
    }

    fn convert(&self, object: &Value, target: &Codec) -> Result<Value, String> {
        if object["kind"] != *S::kind(&()) {
            return Err(format!(
                "its kind is {}, not {}",
                object["kind"],
                S::kind(&())
            ));
        }
        let source = self.codec(object["apiVersion"].as_str().unwrap_or_default())?;
        if std::ptr::eq(source, target) {
            return Ok(object.clone());
        }
        (source.to_storage)(object)
            .and_then(|stored| (target.from_storage)(&stored))
            .map_err(|error| error.to_string())
    }

    fn codec(&self, api_version: &str) -> Result<&Codec, String> {
        self.versions.get(api_version).ok_or_else(|| {
            let known: Vec<_> = self.versions.keys().map(String::as_str).collect();
            format!(
                "unknown version {api_version:?}; known are {}",
                known.join(", ")
            )
        })
    }
}

impl<S: Object> Default for Converter<S> {
    fn default() -> Self {
        Self::new()
    }
}

/// An object's name and namespace, for an error message.
fn describe(object: &Value) -> String {
    let metadata = &object["metadata"];
    match metadata["namespace"].as_str() {
        Some(namespace) => format!("{} in {namespace:?}", metadata["name"]),
        None => metadata["name"].to_string(),
    }
}
