//! Capacity when it is scarce: a request for each node group, alternatives in turn, and asking again.
//!
//! This is a layer above [`Provision`]. It chooses which provisions to step, and they do the rest.

mod again;
mod alternative;
mod bookmark;
mod choice;
mod parts;
mod queue;
mod step;
mod wait;

pub use alternative::Alternative;

use super::builder::Provision;

/// A provision for when there is not enough for everyone. Get it from [`Provision::search`].
///
/// It can ask [in parts](Self::in_parts), fall back on [alternatives](Self::alternative), and be
/// [asked for again](crate::Clientset::ask_again) when room is freed. Like a provision, it holds no state.
///
/// ```no_run
/// # async fn example(provision: provreq_client::provision::Provision, mut job: serde_json::Value) -> Result<(), Box<dyn std::error::Error>> {
/// use std::time::Duration;
/// use provreq_client::provision::Alternative;
///
/// let on = |gpu| Alternative::new(gpu).node_selector("example.com/gpu", gpu).only_for("worker");
/// let search = provision.search().in_parts().alternative(on("h100").patience(Duration::from_mins(5))).alternative(on("a100"));
/// let capacity = search.wait(Duration::from_hours(1)).await?;
/// println!("running on {:?}", capacity.alternative());
/// capacity.attach_workload(&mut job)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Search {
    provision: Provision,
    alternatives: Vec<Alternative>,
    is_in_parts: bool,
}

impl Provision {
    /// Makes a search of it. Without parts or alternatives, that resumes whatever the provision has begun.
    pub fn search(self) -> Search {
        Search {
            provision: self,
            alternatives: Vec::new(),
            is_in_parts: false,
        }
    }
}

impl Search {
    /// Makes a request for each group of pod sets that need the same nodes, since one scale-up uses one node group.
    ///
    /// Sets need the same nodes if they have the same node selector, required node affinity, tolerations and kinds of
    /// device, under every alternative. Each part is asked for once those before it are booked, and those with the most devices to a pod come
    /// first. The first is the provision `<name>`, and each other `<name>-<its first pod set>`.
    pub fn in_parts(mut self) -> Self {
        self.is_in_parts = true;
        self
    }

    /// Adds an alternative, which is tried after those before it. The first takes the place of the provision as it is.
    ///
    /// One is dropped when its patience runs out with no booking, or when a request of its ends. Only the last is
    /// [retried](Provision::retry).
    pub fn alternative(mut self, alternative: Alternative) -> Self {
        self.alternatives.push(alternative);
        self
    }
}
