//! Validation of this crate's own types.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Fault, FaultKind, Faults, Validator};
use crate::kinds::OurKind;

/// The server's verdict on a typed object. Each version of each kind in this crate has it.
pub trait Validate: Serialize + DeserializeOwned + OurKind {
    /// Whether the server would create this object.
    ///
    /// # Errors
    ///
    /// With every fault for which the server would refuse it.
    fn validate(&self) -> Result<(), Faults> {
        let (validator, object) = prepare(self)?;
        validator.create(object).map(drop)
    }

    /// Whether the server would let this object replace `old`.
    ///
    /// # Errors
    ///
    /// With every fault for which the server would refuse it.
    fn validate_update(&self, old: &Self) -> Result<(), Faults> {
        let (validator, object) = prepare(self)?;
        validator.update(object, &prepare(old)?.1).map(drop)
    }

    /// Whether the server would let this object's status replace that of `old`.
    ///
    /// # Errors
    ///
    /// With every fault for which the server would refuse it.
    fn validate_status_update(&self, old: &Self) -> Result<(), Faults> {
        let (validator, object) = prepare(self)?;
        validator.update_status(object, &prepare(old)?.1).map(drop)
    }

    /// This object with the defaults that the server would fill in. It need not be valid.
    ///
    /// # Errors
    ///
    /// If the result does not fit the type.
    fn defaulted(&self) -> Result<Self, Faults> {
        let (validator, mut object) = prepare(self)?;
        validator.normalize(&mut object);
        serde_json::from_value(object).map_err(malformed)
    }
}

fn prepare(object: &impl Serialize) -> Result<(&'static Validator, Value), Faults> {
    let object = serde_json::to_value(object).map_err(malformed)?;
    let validator = Validator::for_object(&object)
        .ok_or_else(|| malformed("no CRD has this kind and version"))?;
    Ok((validator, object))
}

fn malformed(problem: impl ToString) -> Faults {
    Fault::new("", FaultKind::Malformed, problem.to_string()).into()
}

impl<K: OurKind + Serialize + DeserializeOwned> Validate for K {}
