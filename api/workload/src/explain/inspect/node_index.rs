//! The nodes as pods see them. Each way of choosing nodes is judged once, however many requests share it.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    rc::Rc,
};

use provreq_api::resources::Resources;
use serde_json::json;

use crate::{
    diagnose::{Room, Suitability},
    plan::needs::Needs,
};

/// Bounds the work for each request.
const MAX_CORDONED_NODES: usize = 64;

pub(super) struct NodeIndex {
    pub nodes: Vec<Room>,
    label_index: OnceCell<LabelIndex>,
    cache: RefCell<HashMap<String, Rc<MatchingNodes>>>,
}

/// The positions of the nodes.
#[derive(Default)]
struct LabelIndex {
    /// By the hash of a label's key and value, which spares a copy of each.
    by_label: HashMap<u64, Vec<usize>>,
    /// Those of which nothing is known, and which any pod may select.
    unknown: Vec<usize>,
}

/// The nodes, for pods with one selector, one affinity and the same tolerations.
#[derive(Default)]
pub(super) struct MatchingNodes {
    /// One of each size among those that suit, by its position, and how many have that size.
    pub sizes: Vec<SameSize>,
    /// How many are ruled out by the taint with each key.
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
    pub fn new(nodes: Vec<Room>) -> Self {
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
    pub fn cordoned(&self, needs: &Needs) -> Vec<&Room> {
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

    /// At least the nodes with the rarest of the labels that the pod selects.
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
    fn of(nodes: &[Room]) -> Self {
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
