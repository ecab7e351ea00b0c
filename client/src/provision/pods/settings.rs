//! Which pods to see through, and what may be done about them.

use provreq_api::classes::is_upstreams;

use crate::provision::builder::Provision;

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
    pub(super) provision: Provision,
    pub(super) selector: String,
    pub(super) expected: Option<usize>,
    pub(super) rescues: bool,
    pub(super) releases: bool,
    /// The provisions of a search's parts, but for the first.
    pub(super) other_parts: Vec<String>,
    /// The classes of a search's alternatives, where those are Cluster Autoscaler's own.
    pub(super) other_classes: Vec<String>,
}

impl Provision {
    /// The workload's pods: those in the provision's namespace that a label selector matches, but for those
    /// that name another's request or that another workload controls.
    ///
    /// How many are wanted follows the workload's status, where that may be read. The workload is the one
    /// given to [`workload`](Self::workload), or else the pods' controller or the [owner](Self::owner), if
    /// it runs as many pods as the pod sets have. Otherwise the pod sets' counts are wanted.
    pub fn pods(&self, selector: &str) -> Pods {
        Pods {
            provision: self.clone(),
            selector: selector.into(),
            expected: None,
            rescues: false,
            releases: false,
            other_parts: Vec::new(),
            other_classes: Vec::new(),
        }
    }
}

impl Pods {
    pub(in crate::provision) fn of_search(
        mut self,
        other_parts: Vec<String>,
        mut classes: Vec<String>,
    ) -> Self {
        let description = &mut self.provision.description;
        classes.extend(description.class_name().map(String::from));
        let other_classes: Vec<_> = classes
            .iter()
            .filter(|class| is_upstreams(class))
            .cloned()
            .collect();
        // Which one won shows on the requests and the pods.
        description.class = other_classes.first().or(classes.first()).cloned();
        Self {
            other_parts,
            other_classes,
            ..self
        }
    }

    /// Sets how many pods have to run, where the selector does not match those of every pod set.
    pub fn expecting(mut self, count: usize) -> Self {
        self.expected = Some(count);
        self
    }

    /// Removes the request's annotations from [stranded](super::PodReport::stranded) pods, which then trigger
    /// an ordinary scale-up. Their nodes may come a few at a time. A pod that has changed since it was read is
    /// left for the next look.
    ///
    /// This acts only under Cluster Autoscaler's own two classes. The nodes of GKE's queue, and perhaps
    /// another vendor's, come only through a request.
    pub fn rescue_stranded(mut self) -> Self {
        self.rescues = true;
        self
    }

    /// Deletes the request and its templates once the pods run. Until its booking ends, the autoscaler counts
    /// both the booking and the pods, which can block other requests.
    ///
    /// The request stays until as many pods as it is for, or as the workload still wants, have got their nodes
    /// since it was made. So the selector has to match all of those.
    ///
    /// This acts only under Cluster Autoscaler's own two classes. On GKE the nodes belong to the request.
    pub fn release_when_running(mut self) -> Self {
        self.releases = true;
        self
    }
}
