//! The rows that one policy can use, sorted by pair and by next state.
//!
//! A *node* is a state that the policy lists or that the rows show it can enter, or the logged start. A node outside the
//! policy has one pair with no rows, and the start one whose rows are the logged first states, without discount.

use std::ops::Range;

use foldhash::HashMap;
use surestep_linalg::Matrix;

use crate::{ENDED, Start, StateLog, StatePolicy, linear};

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Listed(u32),
    Outside(u32),
    Start,
}

pub struct Node {
    pub place: Place,
    pub pairs: Range<usize>,
}

pub struct Pair {
    pub node: usize,
    /// Absent at the start and outside the policy.
    pub action: Option<u32>,
    pub chance: f64,
    pub cells: Range<usize>,
}

/// The rows of one pair that share their next node.
#[derive(Clone, Copy)]
pub struct Cell {
    pub pair: u32,
    /// The number of nodes, after a termination.
    pub next: u32,
}

/// One draw from a stack.
#[derive(Clone, Copy)]
pub struct Draw {
    pub cell: u32,
    /// Its row in the log, or [`NO_ROW`] for a start.
    pub row: u32,
}

pub const NO_ROW: u32 = u32::MAX;
/// The first rows of a log, which seed the draws of a policy that is played on the others.
pub const SEED_ROWS: usize = 16;

pub struct Stacks<'a> {
    pub log: &'a StateLog,
    pub nodes: Vec<Node>,
    pub pairs: Vec<Pair>,
    pub cells: Vec<Cell>,
    /// In the order of time.
    pub draws: Vec<Draw>,
    /// How many of those come from the first [`SEED_ROWS`] of the log.
    pub seed_draws: usize,
    /// The nodes in which an episode begins, with their chances.
    pub initial: Vec<(usize, f64)>,
    /// How many nodes the policy lists, and how many pairs can have rows. Neither depends on the log.
    pub listed_nodes: usize,
    pub listed_pairs: usize,
    /// Whether the listed states are known to be all that there are. Otherwise any row may enter one that was never seen.
    pub lists_all_states: bool,
}

impl<'a> Stacks<'a> {
    /// The stacks of `policy` in the rows from `first_row` on.
    pub fn new(
        log: &'a StateLog,
        first_row: usize,
        policy: &StatePolicy,
        start: &Start,
        lists_all_states: bool,
    ) -> Self {
        let mut stacks = Self {
            log,
            nodes: Vec::new(),
            pairs: Vec::new(),
            cells: Vec::new(),
            draws: Vec::new(),
            seed_draws: 0,
            initial: Vec::new(),
            listed_nodes: 0,
            listed_pairs: 0,
            lists_all_states,
        };
        let mut node_of: Vec<Option<usize>> = vec![None; log.states.count()];
        for (state, node) in node_of.iter_mut().enumerate().filter(|(state, _)| !policy.actions(*state).is_empty()) {
            // The order of the names is the same in every log, so a longer one repeats the same draws.
            let mut actions = policy.actions(state).to_vec();
            actions.sort_by_key(|(action, _)| log.actions.get(*action as usize));
            let actions = actions.into_iter().map(|(action, chance)| (Some(action), chance));
            *node = Some(stacks.add_node(Place::Listed(state as u32), actions));
        }
        stacks.listed_nodes = stacks.nodes.len();
        let logged_start = (*start == Start::Logged).then(|| stacks.add_node(Place::Start, [(None, 1.0)]));
        stacks.listed_pairs = stacks.pairs.len();
        let listed_of = node_of.clone();
        let mut entered = |stacks: &mut Self, state: u32| {
            *node_of[state as usize].get_or_insert_with(|| stacks.add_node(Place::Outside(state), [(None, 1.0)]))
        };
        stacks.initial = match start {
            Start::Logged => Vec::from_iter(logged_start.map(|node| (node, 1.0))),
            Start::Known(states) => {
                let mut states = states.clone();
                states.sort_by_key(|(state, _)| log.states.get(*state as usize));
                states.into_iter().map(|(state, chance)| (entered(&mut stacks, state), chance)).collect()
            }
        };

        let mut found: HashMap<(u32, u32), u32> = HashMap::default();
        let mut add = |stacks: &mut Self, pair: usize, next: u32, row: u32| {
            let cell = *found.entry((pair as u32, next)).or_insert_with(|| {
                let next = if next == ENDED { ENDED } else { entered(stacks, next) as u32 };
                stacks.cells.push(Cell { pair: pair as u32, next });
                stacks.cells.len() as u32 - 1
            });
            stacks.draws.push(Draw { cell, row });
        };
        for (index, row) in log.rows.iter().enumerate().skip(first_row) {
            if let Some(node) = logged_start.filter(|_| log.begins(index)) {
                let pair = stacks.nodes[node].pairs.start;
                add(&mut stacks, pair, row.state, NO_ROW);
            }
            let mut pairs = listed_of[row.state as usize].map_or(0..0, |node| stacks.nodes[node].pairs.clone());
            if let Some(pair) = pairs.find(|&pair| stacks.pairs[pair].action == Some(row.action)) {
                add(&mut stacks, pair, row.next, index as u32);
            }
            if index < SEED_ROWS {
                stacks.seed_draws = stacks.draws.len();
            }
        }
        stacks.sort_cells();
        stacks
    }

    fn add_node(&mut self, place: Place, actions: impl IntoIterator<Item = (Option<u32>, f64)>) -> usize {
        let node = self.nodes.len();
        let first = self.pairs.len();
        self.pairs.extend(actions.into_iter().map(|(action, chance)| Pair { node, action, chance, cells: 0..0 }));
        self.nodes.push(Node { place, pairs: first..self.pairs.len() });
        node
    }

    /// Puts the cells of each pair together.
    fn sort_cells(&mut self) {
        let mut order: Vec<u32> = (0..self.cells.len() as u32).collect();
        order.sort_by_key(|&cell| self.cells[cell as usize].pair);
        let mut moved_to = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&cell, place)| moved_to[cell as usize] = place);
        self.draws.iter_mut().for_each(|draw| draw.cell = moved_to[draw.cell as usize]);
        let ended = self.ended() as u32;
        let renumbered = |Cell { pair, next }| Cell { pair, next: next.min(ended) };
        self.cells = order.iter().map(|&cell| renumbered(self.cells[cell as usize])).collect();
        for (index, pair) in self.pairs.iter_mut().enumerate() {
            let before = |pair: usize| self.cells.partition_point(|cell| (cell.pair as usize) < pair);
            pair.cells = before(index)..before(index + 1);
        }
    }

    /// The index that stands for a termination. Vectors of values have a 0 there.
    pub fn ended(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_start(&self, pair: usize) -> bool {
        self.nodes[self.pairs[pair].node].place == Place::Start
    }

    /// The discount of a step from `pair`.
    pub fn discount(&self, pair: usize, discount: f64) -> f64 {
        if self.is_start(pair) { 1.0 } else { discount }
    }

    /// The policy's mean of `of_pair` in each node, and a 0 for the ending.
    pub fn by_node(&self, of_pair: impl Fn(usize) -> f64) -> Vec<f64> {
        let mean = |node: &Node| node.pairs.clone().map(|pair| self.pairs[pair].chance * of_pair(pair)).sum();
        self.nodes.iter().map(mean).chain([0.0]).collect()
    }

    /// The mean of `values` over the first nodes.
    pub fn at_start(&self, values: &[f64]) -> f64 {
        self.initial.iter().map(|&(node, chance)| chance * values[node]).sum()
    }

    /// I − γP, where each cell has this `share` of its pair's moves.
    pub fn system(&self, discount: f64, share: impl Fn(usize) -> f64) -> Matrix {
        let mut system = Matrix::identity(self.nodes.len());
        for (index, Pair { node, chance, cells, .. }) in self.pairs.iter().enumerate() {
            let factor = self.discount(index, discount) * chance;
            for cell in cells.clone().filter(|&cell| self.cells[cell].next as usize != self.ended()) {
                system[(*node, self.cells[cell].next as usize)] -= factor * share(cell);
            }
        }
        system
    }

    /// The rows of each pair, given those of each cell.
    pub fn rows_by_pair(&self, counts: &[f64]) -> Vec<f64> {
        self.pairs.iter().map(|pair| counts[pair.cells.clone()].iter().sum()).collect()
    }

    /// The discounted visits to each pair, in the model with these `counts` in its cells. A pair with no rows ends there.
    pub fn occupancy(&self, discount: f64, counts: &[f64]) -> Vec<f64> {
        let rows = self.rows_by_pair(counts);
        let system = self.system(discount, |cell| counts[cell] / rows[self.cells[cell].pair as usize].max(1.0));
        let mut first = Matrix::zeros(self.nodes.len(), 1);
        self.initial.iter().for_each(|&(node, chance)| first[(node, 0)] += chance);
        let visits = linear::solve(&system.transposed(), &first).unwrap_or(first);
        self.pairs.iter().map(|pair| visits[(pair.node, 0)].max(0.0) * pair.chance).collect()
    }
}
