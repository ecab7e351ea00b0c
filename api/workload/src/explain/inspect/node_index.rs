//! Finds the nodes that match a pod. The result is cached for each combination of selector, affinity and tolerations.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    rc::Rc,
};

use provreq_api::resources::Resources;
use serde_json::json;

use crate::{
    diagnose::{NodeInfo, Suitability},
    plan::needs::Needs,
};

/// This limit bounds the work for each request.
const MAX_CORDONED_NODES: usize = 64;

pub(super) struct NodeIndex {
    pub nodes: Vec<NodeInfo>,
    label_index: OnceCell<LabelIndex>,
    cache: RefCell<HashMap<String, Rc<MatchingNodes>>>,
}

/// The positions of the nodes, by label.
#[derive(Default)]
struct LabelIndex {
    /// The key is the hash of a label's key and value, which avoids copying them.
    by_label: HashMap<u64, Vec<usize>>,
    /// The nodes that could not be decoded. Any pod may select them.
    unknown: Vec<usize>,
}

/// A summary of the nodes for one combination of selector, affinity and tolerations.
#[derive(Default)]
pub(super) struct MatchingNodes {
    /// The matching nodes, grouped by size.
    pub sizes: Vec<SameSize>,
    /// For each taint key, how many nodes it rules out.
    pub tainted: BTreeMap<String, usize>,
    pub unselected: usize,
    /// The positions of the selected nodes that are Ready and cordoned.
    cordoned: Vec<usize>,
    /// The most that a selected node has of each resource.
    pub largest: BTreeMap<String, i128>,
}

/// Nodes that have the same allocatable resources.
pub(super) struct SameSize {
    /// The position of one of them.
    pub sample: usize,
    /// How many there are.
    pub nodes: usize,
}

impl NodeIndex {
    pub fn new(nodes: Vec<NodeInfo>) -> Self {
        Self {
            nodes,
            label_index: OnceCell::new(),
            cache: RefCell::default(),
        }
    }

    pub fn of(&self, needs: &Needs) -> Rc<MatchingNodes> {
        let choice = json!([needs.node_selector, needs.affinity, needs.tolerations]).to_string();
        self.cache
            .borrow_mut()
            .entry(choice)
            .or_insert_with(|| self.find_matching(needs).into())
            .clone()
    }

    /// The nodes that would take such a pod, were they not cordoned.
    pub fn cordoned(&self, needs: &Needs) -> Vec<&NodeInfo> {
        let matching = self.of(needs);
        let nodes = matching
            .cordoned
            .iter()
            .map(|position| &self.nodes[*position]);
        nodes
            .take(MAX_CORDONED_NODES)
            .filter(|node| node.is_only_cordoned(needs))
            .collect()
    }

    fn find_matching(&self, needs: &Needs) -> MatchingNodes {
        let mut matching = MatchingNodes {
            unselected: self.nodes.len(),
            ..MatchingNodes::default()
        };
        let mut sizes = BTreeMap::new();
        for position in self.candidates(needs) {
            let node = &self.nodes[position];
            match node.suitability(needs) {
                Suitability::Unselected => continue,
                Suitability::Tainted(key) => *matching.tainted.entry(key.into()).or_default() += 1,
                Suitability::Suits => {
                    let size = node
                        .allocatable
                        .as_ref()
                        .map(|room| Vec::from_iter(room.nanos()));
                    let group = sizes.entry(size).or_insert(SameSize {
                        sample: position,
                        nodes: 0,
                    });
                    group.nodes += 1;
                }
            }
            matching.unselected -= 1;
            if node.is_cordoned() && node.is_ready {
                matching.cordoned.push(position);
            }
            let size = node.capacity.as_ref().or(node.allocatable.as_ref());
            for (resource, amount) in size.into_iter().flat_map(Resources::nanos) {
                let largest = matching.largest.entry(resource.into()).or_default();
                *largest = amount.max(*largest);
            }
        }
        MatchingNodes {
            sizes: sizes.into_values().collect(),
            ..matching
        }
    }

    /// Returns the positions of the nodes that the pod's selector may match: those with its rarest label, and the
    /// unknown ones.
    fn candidates(&self, needs: &Needs) -> Vec<usize> {
        let LabelIndex { by_label, unknown } =
            self.label_index.get_or_init(|| LabelIndex::of(&self.nodes));
        let having = |label| by_label.get(&hash(label)).map_or(&[][..], Vec::as_slice);
        match needs
            .node_selector
            .iter()
            .map(having)
            .min_by_key(|nodes| nodes.len())
        {
            Some(nodes) => [nodes, unknown].concat(),
            None => (0..self.nodes.len()).collect(),
        }
    }
}

impl LabelIndex {
    fn of(nodes: &[NodeInfo]) -> Self {
        let mut label_index = Self::default();
        for (position, node) in nodes.iter().enumerate() {
            if node.labels.is_none() {
                label_index.unknown.push(position);
            }
            for label in BTreeSet::from_iter(node.labels.iter().flatten().map(hash)) {
                label_index
                    .by_label
                    .entry(label)
                    .or_default()
                    .push(position);
            }
        }
        label_index
    }
}

fn hash(label: (&String, &String)) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(label)
}
