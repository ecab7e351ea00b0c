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
const MOST_CORDONED: usize = 64;

pub(super) struct Pools {
    pub nodes: Vec<Room>,
    index: OnceCell<Index>,
    judged: RefCell<HashMap<String, Rc<Pool>>>,
}

/// The positions of the nodes.
#[derive(Default)]
struct Index {
    /// By the hash of a label's key and value, which spares a copy of each.
    by_label: HashMap<u64, Vec<usize>>,
    /// Those of which nothing is known, and which any pod may select.
    unknown: Vec<usize>,
}

/// The nodes, for pods with one selector, one affinity and the same tolerations.
#[derive(Default)]
pub(super) struct Pool {
    /// One of each size among those that suit, by its position, and how many have that size.
    pub sizes: Vec<(usize, usize)>,
    /// How many are ruled out by the taint with each key.
    pub tainted: BTreeMap<String, usize>,
    pub unselected: usize,
    /// The positions of the selected nodes that are Ready and cordoned.
    cordoned: Vec<usize>,
    /// The most that a selected node has of each resource.
    pub largest: BTreeMap<String, i128>,
}

impl Pools {
    pub fn new(nodes: Vec<Room>) -> Self {
        Self {
            nodes,
            index: OnceCell::new(),
            judged: RefCell::default(),
        }
    }

    pub fn of(&self, needs: &Needs) -> Rc<Pool> {
        let choice = json!([needs.node_selector, needs.affinity, needs.tolerations]).to_string();
        self.judged
            .borrow_mut()
            .entry(choice)
            .or_insert_with(|| self.judge(needs).into())
            .clone()
    }

    /// The nodes that would take such a pod, were they not cordoned.
    pub fn cordoned(&self, needs: &Needs) -> Vec<&Room> {
        let pool = self.of(needs);
        let nodes = pool.cordoned.iter().map(|position| &self.nodes[*position]);
        nodes
            .take(MOST_CORDONED)
            .filter(|node| node.is_only_cordoned(needs))
            .collect()
    }

    fn judge(&self, needs: &Needs) -> Pool {
        let mut pool = Pool {
            unselected: self.nodes.len(),
            ..Pool::default()
        };
        let mut sizes = BTreeMap::new();
        for position in self.candidates(needs) {
            let node = &self.nodes[position];
            match node.suitability(needs) {
                Suitability::Unselected => continue,
                Suitability::Tainted(key) => *pool.tainted.entry(key.into()).or_default() += 1,
                Suitability::Suits => {
                    let size = node
                        .allocatable
                        .as_ref()
                        .map(|room| Vec::from_iter(room.nanos()));
                    sizes.entry(size).or_insert((position, 0)).1 += 1;
                }
            }
            pool.unselected -= 1;
            if node.is_cordoned() && node.is_ready {
                pool.cordoned.push(position);
            }
            for (resource, amount) in node
                .capacity
                .iter()
                .chain(&node.allocatable)
                .take(1)
                .flat_map(Resources::nanos)
            {
                let largest = pool.largest.entry(resource.into()).or_default();
                *largest = amount.max(*largest);
            }
        }
        Pool {
            sizes: sizes.into_values().collect(),
            ..pool
        }
    }

    /// At least the nodes with the rarest of the labels that the pod selects.
    fn candidates(&self, needs: &Needs) -> Vec<usize> {
        let Index { by_label, unknown } = self.index.get_or_init(|| Index::of(&self.nodes));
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

impl Index {
    fn of(nodes: &[Room]) -> Self {
        let mut index = Self::default();
        for (position, node) in nodes.iter().enumerate() {
            index
                .unknown
                .extend(node.labels.is_none().then_some(position));
            for label in BTreeSet::from_iter(node.labels.iter().flatten().map(hash)) {
                index.by_label.entry(label).or_default().push(position);
            }
        }
        index
    }
}

fn hash(label: (&String, &String)) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(label)
}
