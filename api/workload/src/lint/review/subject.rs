//! One thing to plan for, as read from the input.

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
const MOST_PARTS: i32 = 100;

#[derive(Clone)]
pub(super) struct Subject<'a> {
    pub document: &'a Document,
    /// The object that has the templates: the document's own, or a TrainJob's JobSet.
    pub runner: Value,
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
                runner: document.value().clone(),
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
        let assignments =
            items(&document.value()["status"]["admission"]["podSetAssignments"]).iter();
        let admitted: HashMap<_, _> = assignments
            .map(|it| {
                (
                    it["name"].as_str().unwrap_or(DEFAULT_POD_SET_NAME),
                    &it["count"],
                )
            })
            .collect();
        for set in &mut subject.workload.pod_sets {
            set.count = admitted
                .get(&*set.name)
                .and_then(|count| i32::deserialize(*count).ok())
                .unwrap_or(set.count);
        }
        Ok(subject)
    }

    fn of_known_kind(document: &'a Document, runtimes: &Runtimes) -> Result<Self, WorkloadError> {
        let object = document.value();
        let runner = match runtimes.of(object) {
            Some(runtime) => trainer::job_set_of(object, runtime)?,
            None => object.clone(),
        };
        let workload = kinds::read(&runner)?;
        let forecast = Forecast::of(kind_of(&runner, None)?, &runner)?;
        Ok(Self {
            document,
            runner,
            workload,
            forecast,
        })
    }

    /// One for each Workload that Kueue would make of it.
    pub fn into_admissions(mut self, warnings: &mut Vec<Finding>) -> Vec<Self> {
        let Some((part, count @ 1..)) = separate_admissions(self.document.value()) else {
            return vec![self];
        };
        let rest = if count > MOST_PARTS {
            format!("; only the first {MOST_PARTS} are printed")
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
        let numbered = |number| {
            let mut part = self.clone();
            part.workload.name += &format!("-{number}");
            part
        };
        (0..count.min(MOST_PARTS)).map(numbered).collect()
    }
}
