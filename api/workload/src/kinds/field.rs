//! Reading a part of an object, with errors that say where it is.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::WorkloadError;

/// The path to a field from the root of an object.
#[derive(Clone, Default)]
pub(crate) struct Path(Vec<FieldSegment>);

#[derive(Clone)]
enum FieldSegment {
    Key(Cow<'static, str>),
    Index(usize),
}

impl Path {
    /// As a JSON pointer.
    pub fn pointer(&self) -> String {
        let mut pointer = String::new();
        for step in &self.0 {
            pointer.push('/');
            match step {
                // RFC 6901 escapes these two characters.
                FieldSegment::Key(key) => pointer += &key.replace('~', "~0").replace('/', "~1"),
                FieldSegment::Index(index) => pointer += &index.to_string(),
            }
        }
        pointer
    }

    /// The path of the object that has this field, and the field's key.
    pub fn split_key(&self) -> Option<(Self, String)> {
        let (FieldSegment::Key(key), parent) = self.0.split_last()? else {
            return None;
        };
        Some((Self(parent.to_vec()), key.to_string()))
    }

    /// As in `spec.replicatedJobs[0].name`.
    pub fn dotted(&self) -> String {
        let mut dotted = String::new();
        for step in &self.0 {
            match step {
                FieldSegment::Key(key) => dotted += &format!(".{key}"),
                FieldSegment::Index(index) => dotted += &format!("[{index}]"),
            }
        }
        dotted.trim_start_matches('.').into()
    }

    fn join(&self, step: FieldSegment) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

/// A field that may be missing. A null counts as missing, as it does for the API server.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub path: Path,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self {
            path: Path::default(),
            value,
        }
    }

    /// The field at a path from this one, which must be the root.
    pub fn at(&self, path: &Path) -> Self {
        Self {
            path: path.clone(),
            value: self.value.pointer(&path.pointer()).unwrap_or(&Value::Null),
        }
    }

    pub fn get(&self, key: impl Into<Cow<'static, str>>) -> Self {
        let key = key.into();
        Self {
            value: &self.value[&*key],
            path: self.path.join(FieldSegment::Key(key)),
        }
    }

    pub fn item(&self, index: usize) -> Self {
        Self {
            path: self.path.join(FieldSegment::Index(index)),
            value: &self.value[index],
        }
    }

    /// The field at a dotted path below this one, such as `spec.template`.
    pub fn descend(&self, keys: &'static str) -> Self {
        keys.split('.')
            .fold(self.clone(), |field, key| field.get(key))
    }

    /// The spec of this object, which has to have one.
    pub fn spec(&self) -> Result<Self, WorkloadError> {
        self.get("spec").object()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn items(&self) -> Result<Vec<Self>, WorkloadError> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok((0..items.len()).map(|index| self.item(index)).collect()),
            _ => Err(self.fault("is not a list")),
        }
    }

    /// Checks that the field is there, and has fields of its own.
    pub fn object(self) -> Result<Self, WorkloadError> {
        match self.value {
            Value::Object(_) => Ok(self),
            Value::Null => Err(self.fault("is missing")),
            _ => Err(self.fault("is not an object")),
        }
    }

    pub fn optional<T: DeserializeOwned>(&self) -> Result<Option<T>, WorkloadError> {
        serde_path_to_error::deserialize(self.value).map_err(|error| {
            let within = error.path().to_string();
            let within = if within == "." {
                String::new()
            } else {
                format!(" at {within:?}")
            };
            self.fault(format!("cannot be read{within}: {}", error.inner()))
        })
    }

    pub fn required<T: DeserializeOwned>(&self) -> Result<T, WorkloadError> {
        self.optional()?.ok_or_else(|| self.fault("is missing"))
    }

    /// A number of pods or of replicas, if it is set.
    pub fn count(&self) -> Result<Option<i32>, WorkloadError> {
        match self.optional()? {
            Some(..0) => Err(self.fault("is negative")),
            count => Ok(count),
        }
    }

    /// This number of replicas, which defaults to 1, times the pods in each.
    pub fn times(&self, pods_in_each: i32) -> Result<i32, WorkloadError> {
        let pods = self.count()?.unwrap_or(1).checked_mul(pods_in_each);
        pods.ok_or_else(|| self.fault(format!("comes to more than {} pods", i32::MAX)))
    }

    pub fn fault(&self, problem: impl Into<String>) -> WorkloadError {
        WorkloadError::BadField {
            path: self.path.dotted(),
            problem: problem.into(),
        }
    }
}
