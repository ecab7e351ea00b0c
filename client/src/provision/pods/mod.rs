//! Seeing a workload's pods through, from a booking until they run.

mod diagnose;
mod evidence;
mod nodes;
mod report;
#[cfg(test)]
mod tests;

use std::time::Duration;

use diagnose::Census;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ListParams};
use provreq_api::{annotations, classes};
pub use report::{Obstacle, PodReport};
use tokio::time::{Instant, sleep, timeout};

use super::{Provision, ProvisionError};
use crate::{Error, informer::InformerConfig};

/// How often a wait looks for stranded pods. It is the autoscaler's own interval.
const RESCUE_INTERVAL: Duration = Duration::from_secs(10);
/// How long a wait lets changes gather before it counts again.
const GATHERING: Duration = Duration::from_millis(200);
/// How long after the deadline it may take to find out what is in the way.
const EXPLAINING: Duration = Duration::from_secs(10);

/// The pods of a workload that has started. Get it from [`Provision::pods`].
///
/// A booking is no promise that pods will run. This counts them, says what holds them up, and can do two
/// things about it, neither by default. Like a provision, it holds no state.
///
/// ```no_run
/// # async fn example(provision: provreq_client::provision::Provision) -> Result<(), Box<dyn std::error::Error>> {
/// use std::time::Duration;
///
/// let pods = provision.pods("batch.kubernetes.io/job-name=train").rescue_stranded().release_when_running();
/// println!("{}", pods.wait(Duration::from_mins(20)).await?);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pods {
    provision: Provision,
    selector: String,
    wanted: usize,
    rescues: bool,
    releases: bool,
}

impl Provision {
    /// The workload's pods: those in the provision's namespace that a label selector matches.
    pub fn pods(&self, selector: &str) -> Pods {
        let counts = self.description.workload.pod_sets.iter().map(|set| set.count);
        Pods {
            provision: self.clone(),
            selector: selector.into(),
            wanted: total(counts),
            rescues: false,
            releases: false,
        }
    }
}

impl Pods {
    /// Sets how many pods have to run, where the selector does not match those of every pod set.
    pub fn expecting(mut self, count: usize) -> Self {
        self.wanted = count;
        self
    }

    /// Removes the request's annotations from [stranded](PodReport::stranded) pods, which then trigger an
    /// ordinary scale-up. Their nodes may come a few at a time.
    ///
    /// This acts only under Cluster Autoscaler's own two classes. The nodes of GKE's queue, and perhaps
    /// another vendor's, come only through a request.
    pub fn rescue_stranded(mut self) -> Self {
        self.rescues = true;
        self
    }

    /// [Releases](Provision::release) the provision once the pods run. Until its booking ends, the
    /// autoscaler counts both the booking and the pods, which can block other requests.
    ///
    /// This acts only under Cluster Autoscaler's own two classes. On GKE the nodes belong to the request.
    pub fn release_when_running(mut self) -> Self {
        self.releases = true;
        self
    }

    /// Counts the pods and says what holds them up, without waiting. It rescues and releases if told to.
    ///
    /// It lists the pods. If the scheduler has found no node for one, it also reads the request and, where
    /// it may, the nodes and the pods on a few of them.
    ///
    /// # Errors
    ///
    /// If the description is invalid, if the request is another owner's, or if a call fails.
    pub async fn check(&self) -> Result<PodReport, ProvisionError> {
        let first = self.provision.description.plan(1)?;
        let class = first.as_ref().map(|plan| plan.request.spec.provisioning_class_name.as_str());
        let is_upstreams =
            matches!(class, Some(classes::CHECK_CAPACITY | classes::BEST_EFFORT_ATOMIC_SCALE_UP));

        let pods =
            self.provision.clients.pods.list(&ListParams::default().labels(&self.selector)).await?.items;
        let census = Census::of(&pods, self.wanted);
        let mut report = census.report();
        if let Some(first) = &first
            && let Some(sample) = census.unschedulable.first()
        {
            let evidence = self.provision.gather(first, sample, &census).await?;
            (report.obstacle, report.stranded) = census.diagnose(sample, &evidence);
        }
        if self.rescues && is_upstreams {
            for pod in census.unschedulable.iter().filter(|pod| report.stranded.contains(&pod.name_any())) {
                if self.rescue(pod).await? {
                    report.rescued.push(pod.name_any());
                }
            }
        }
        if self.releases && is_upstreams && report.is_running() {
            self.provision.release().await?;
        }
        Ok(report)
    }

    /// Watches the pods until they all run. It rescues and releases if told to, and retries transient errors.
    ///
    /// Only the deadline ends it otherwise, since nodes can come, and room can free up, after a booking.
    ///
    /// # Errors
    ///
    /// [`ProvisionError::PodsNotRunning`] at the deadline, with what is in the way, and otherwise as
    /// [`check`](Self::check).
    pub async fn wait(&self, deadline: Duration) -> Result<PodReport, ProvisionError> {
        let mut rescued = Vec::new();
        let mut report = match timeout(deadline, self.watch(&mut rescued)).await {
            Ok(report) => report?,
            Err(_) => {
                let silence = ProvisionError::TimedOut { explanation: None, source: None };
                timeout(EXPLAINING, self.check()).await.map_err(|_| silence)??
            }
        };
        report.rescued.splice(..0, rescued);
        if report.is_running() { Ok(report) } else { Err(ProvisionError::PodsNotRunning(report.into())) }
    }

    async fn watch(&self, rescued: &mut Vec<String>) -> Result<PodReport, ProvisionError> {
        self.provision.description.plan(1)?;
        let informer =
            self.provision.clients.pods.informer_with(InformerConfig::default().labels(&self.selector));
        let mut events = informer.events();
        let mut next_rescue = Instant::now();
        loop {
            while let Some(Some(_)) = events.next().now_or_never() {}
            let cached = informer.lister().list();
            let census = Census::of(cached.iter().map(|pod| &**pod), self.wanted);
            let is_rescue_due =
                self.rescues && !census.unschedulable.is_empty() && next_rescue <= Instant::now();
            if is_rescue_due || census.report().is_running() {
                next_rescue = Instant::now() + RESCUE_INTERVAL;
                match self.check().await {
                    Ok(report) if report.is_running() => return Ok(report),
                    Ok(report) => rescued.extend(report.rescued),
                    Err(error) if error.is_transient() => {}
                    Err(error) => return Err(error),
                }
            }
            tokio::select! {
                biased;
                error = informer.lasting_error() => {
                    // A list that fails says why in fewer words.
                    self.check().await?;
                    return Err(error.into());
                }
                Some(_) = events.next() => sleep(GATHERING).await,
                () = sleep(RESCUE_INTERVAL) => {}
            }
        }
    }

    /// Says whether the pod was still in need of it.
    async fn rescue(&self, stranded: &Pod) -> Result<bool, Error> {
        let mut is_in_need = false;
        let cure = |live: &mut Pod| {
            is_in_need = live.uid() == stranded.uid() && diagnose::node_name(live).is_none();
            if is_in_need {
                annotations::remove(live);
            }
        };
        match self.provision.clients.pods.modify(&stranded.name_any(), cure).await {
            Ok(_) => Ok(is_in_need),
            Err(Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn total(counts: impl Iterator<Item = i32>) -> usize {
    counts.map(|count| usize::try_from(count).unwrap_or_default()).fold(0, usize::saturating_add)
}
