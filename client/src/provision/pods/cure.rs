//! The two writes: rescuing stranded pods, and releasing a booking that has been used.

use std::collections::BTreeMap;

use futures::{StreamExt, future, stream};
use kube::api::Patch;
use provreq_api::{classes, diagnose::Member};
use provreq_schema::text::with_causes;
use tokio::time::Instant;

use super::{look::Look, report::PodReport, settings::Pods};
use crate::Error;

/// How many pods are patched at once.
const AT_ONCE: usize = 16;

/// What one call has done to pods so far.
#[derive(Default)]
pub(super) struct Rescues {
    pub done: Vec<String>,
    /// The pods whose last patch failed.
    failed: BTreeMap<String, Failure>,
}

struct Failure {
    uid: Option<String>,
    reason: String,
    /// Whether the patch may have been made, and only its answer lost.
    is_in_doubt: bool,
}

impl Pods {
    /// The nodes of GKE's queue, and perhaps another vendor's, come only through a request and belong to it.
    pub(super) fn may_cure(&self, look: &Look) -> bool {
        let all = look
            .other_parts
            .iter()
            .chain([&look.requests])
            .flat_map(|requests| &requests.own);
        let of_requests = all.map(|request| Some(request.spec.provisioning_class_name.as_str()));
        let mut classes = of_requests.chain([self.provision.description.class_name()]);
        classes.all(|class| class.is_some_and(classes::is_upstreams))
    }

    /// Applies the cures that were asked for. No patch is begun after `until`.
    pub(super) async fn cure(
        &self,
        look: &Look,
        rescues: &mut Rescues,
        until: Option<Instant>,
    ) -> Result<PodReport, Error> {
        let diagnosis = self.diagnose(look);
        rescues.review(&look.pods);
        if self.rescues && self.may_cure(look) {
            self.rescue(&diagnosis.stranded, rescues, until).await;
        }
        for request in diagnosis
            .used
            .iter()
            .filter(|_| self.releases && self.may_cure(look))
        {
            self.provision.clients.release(request).await?;
        }
        Ok(rescues.report(PodReport::of(&diagnosis)))
    }

    async fn rescue(&self, stranded: &[&Member], rescues: &mut Rescues, until: Option<Instant>) {
        let patch = async |at: usize| {
            let pod = stranded[at];
            let patch = Patch::Merge(pod.rescue_patch());
            (
                pod,
                self.provision
                    .clients
                    .pods
                    .patch(&pod.name, &Default::default(), &patch)
                    .await
                    .map(drop),
            )
        };
        let is_in_time =
            |_: &usize| future::ready(until.is_none_or(|until| Instant::now() < until));
        let mut results = stream::iter(0..stranded.len())
            .take_while(is_in_time)
            .map(patch)
            .buffer_unordered(AT_ONCE);
        while let Some((pod, result)) = results.next().await {
            rescues.note(pod, result);
        }
    }
}

impl Rescues {
    pub fn report(&self, report: PodReport) -> PodReport {
        let mut rescued = self.done.clone();
        rescued.sort();
        let not_rescued = self
            .failed
            .iter()
            .map(|(name, failure)| (name.clone(), failure.reason.clone()))
            .collect();
        PodReport {
            rescued,
            not_rescued,
            ..report
        }
    }

    fn note(&mut self, pod: &Member, result: Result<(), Error>) {
        match result {
            Ok(()) => {
                self.failed.remove(&pod.name);
                self.done.push(pod.name.clone());
            }
            // It has changed since it was judged. The next look judges it again.
            Err(Error::Conflict { .. } | Error::NotFound { .. }) => {}
            Err(error) => {
                let failure = Failure {
                    uid: pod.uid.clone(),
                    reason: with_causes(&error),
                    is_in_doubt: error.is_transient(),
                };
                self.failed.insert(pod.name.clone(), failure);
            }
        }
    }

    /// Forgets the failures of pods that are gone or name no request now, and credits the patches that were in doubt.
    fn review(&mut self, pods: &[Member]) {
        let mut earlier = std::mem::take(&mut self.failed);
        for pod in pods {
            let Some(failure) = earlier
                .remove(&pod.name)
                .filter(|failure| failure.uid == pod.uid)
            else {
                continue;
            };
            if pod.request.is_some() {
                self.failed.insert(pod.name.clone(), failure);
            } else if failure.is_in_doubt {
                self.done.push(pod.name.clone());
            }
        }
    }
}
