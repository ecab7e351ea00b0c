//! A workload to plan for, as read from the input.

use std::collections::HashMap;

use provreq_api::{kueue::DEFAULT_POD_SET_NAME, manifest::Document};
use serde::Deserialize;
use serde_json::Value;

use super::sources::Runtimes;
use crate::{
    diagnose::quota::separate_admissions,
    finding::{Code, Finding},
    inventory::{WORKLOAD, items, text},
    kinds::{
        self, Workload, WorkloadError,
        known::{kind_of, trainer},
    },
    plan::forecast::Forecast,
};

/// How many pods of a Deployment, or groups of a LeaderWorkerSet, get a plan of their own.
const MAX_PARTS: i32 = 100;

#[derive(Clone)]
pub(super) struct Subject<'a> {
    pub document: &'a Document,
    /// The object that has the templates: the document's own, or a TrainJob's JobSet.
    pub with_templates: Value,
    pub workload: Workload,
    pub forecast: Forecast,
}

pub(super) fn unplannable(document: &Document, problem: impl ToString) -> Box<Finding> {
    Finding::error(Code::Unplannable, problem.to_string())
        .at(document, "")
        .into()
}

impl<'a> Subject<'a> {
    pub fn read(document: &'a Document, runtimes: &Runtimes) -> Result<Self, Box<Finding>> {
        let mut subject = if document.kind() == WORKLOAD.1 {
            let workload = document.decode().map_err(Finding::from)?;
            Self {
                document,
                with_templates: document.value().clone(),
                workload,
                forecast: Forecast::default(),
            }
        } else {
            Self::of_known_kind(document, runtimes).map_err(|error| unplannable(document, error))?
        };
        if subject.workload.name.is_empty() {
            subject.workload.name = text(&document.value()["metadata"]["generateName"])
                .trim_end_matches('-')
                .into();
        }
        use_admitted_counts(&mut subject.workload, document.value());
        Ok(subject)
    }

    fn of_known_kind(document: &'a Document, runtimes: &Runtimes) -> Result<Self, WorkloadError> {
        let object = document.value();
        let with_templates = match runtimes.of(object) {
            Some(runtime) => trainer::job_set_of(object, runtime)?,
            None => object.clone(),
        };
        let workload = kinds::read(&with_templates)?;
        let forecast = Forecast::of(kind_of(&with_templates, None)?, &with_templates)?;
        Ok(Self {
            document,
            with_templates,
            workload,
            forecast,
        })
    }

    /// Splits it into one subject for each Workload that Kueue would make of it.
    pub fn into_admissions(mut self, warnings: &mut Vec<Finding>) -> Vec<Self> {
        let Some((part, count @ 1..)) = separate_admissions(self.document.value()) else {
            return vec![self];
        };
        let rest = if count > MAX_PARTS {
            format!("; only the first {MAX_PARTS} are printed")
        } else {
            String::new()
        };
        let message = format!(
            "Kueue admits each {part} by itself, so each has a request, here named by its number{rest}"
        );
        warnings.push(Finding::new(Code::DependsOnAdmission, message).at(self.document, ""));
        for set in &mut self.workload.pod_sets {
            set.count /= count;
        }
        let mut parts = Vec::new();
        for number in 0..count.min(MAX_PARTS) {
            let mut part = self.clone();
            part.workload.name += &format!("-{number}");
            parts.push(part);
        }
        parts
    }
}

/// Replaces the counts with those in a Kueue Workload's admission, which may be for fewer pods than its spec has.
fn use_admitted_counts(workload: &mut Workload, object: &Value) {
    let mut admitted = HashMap::new();
    for assignment in items(&object["status"]["admission"]["podSetAssignments"]) {
        let name = assignment["name"].as_str().unwrap_or(DEFAULT_POD_SET_NAME);
        admitted.insert(name, &assignment["count"]);
    }
    for set in &mut workload.pod_sets {
        if let Some(&count) = admitted.get(set.name.as_str())
            && let Ok(count) = i32::deserialize(count)
        {
            set.count = count;
        }
    }
}
