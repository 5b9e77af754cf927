//! Proposes policies from the model that is counted from the first rows of a log. Nothing here needs to be right.
//!
//! Each candidate is the best within the limits under pessimism: every step's reward is lowered, and its costs raised, by a
//! multiple of sd/√n + range/n. It may take a pair more often than the logger did only where that has enough rows, as in
//! Laroche, Trichelair and Tachet des Combes (2019), "Safe policy improvement with baseline bootstrapping".

use std::ops::Range;

use foldhash::HashMap;
use surestep_gate::{GateError, Requirement, Specification, Test};
use surestep_linalg::{Matrix, dot};
use surestep_numeric::{Number, Rational};
use surestep_solve::optimum::Master;

use crate::signal::total_cap;
use crate::{ENDED, Start, StateLog, StatePolicy, linear};

/// A pair with fewer rows keeps at most the logger's frequency.
const THIN: f64 = 20.0;
/// The candidates. The first suits stitching, which needs rows in step with the policy's visits. The others keep ever
/// further inside the limits.
const STYLES: [Style; 5] = [
    Style { boldness: 7.0, pessimism: 1.0 },
    Style { boldness: f64::INFINITY, pessimism: 1.5 },
    Style { boldness: f64::INFINITY, pessimism: 2.2 },
    Style { boldness: f64::INFINITY, pessimism: 3.5 },
    Style { boldness: f64::INFINITY, pessimism: 7.0 },
];
const MOST_IMPROVEMENTS: usize = 12;
const MOST_COLUMNS: usize = 25;
/// The price of breaking a limit, in returns for each cost, both as shares of their ranges.
const BREACH_PRICE: f64 = 1e4;
const LEAST_CHANCE: f64 = 1e-6;

#[derive(Clone, Copy)]
struct Style {
    /// How many times the logger's frequency a pair with enough rows may get.
    boldness: f64,
    pessimism: f64,
}

struct Pair {
    action: u32,
    rows: f64,
    /// The share of its rows that enter each node.
    moves: Vec<(usize, f64)>,
    /// The share that enter a state in which the log has no step.
    lost: f64,
}

/// One amount, of which more is better, in units of its range.
struct Gain {
    /// The least that its mean may be, for a cost with a limit.
    floor: Option<f64>,
    /// What turns it into the amount.
    factor: f64,
    /// The least that any value can be, and whether a cap keeps all values within the unit.
    worst_value: f64,
    is_capped: bool,
    /// By pair.
    means: Vec<f64>,
    variances: Vec<f64>,
}

/// The counted model. Its nodes are the states that have rows.
pub struct Model {
    state_count: usize,
    nodes: Vec<(u32, Range<usize>)>,
    pairs: Vec<Pair>,
    initial: Vec<f64>,
    discount: f64,
    /// The reward, and then each limited cost.
    gains: Vec<Gain>,
}

/// The limit of a requirement on a cost's mean.
pub fn limit(requirement: &Requirement) -> Option<f64> {
    let asked = requirement.rule.expectation().filter(|asked| !asked.is_reward)?;
    if let Some(Test::Threshold(limit)) = asked.test { Some(limit) } else { None }
}

impl Model {
    /// Counts the first `row_count` rows.
    pub fn new(
        log: &StateLog,
        row_count: usize,
        start: &Start,
        question: &Specification,
        discount: f64,
    ) -> Result<Self, GateError> {
        let rows = &log.rows[..row_count];
        let mut counts: HashMap<(u32, u32, u32), f64> = HashMap::default();
        rows.iter().for_each(|row| *counts.entry((row.state, row.action, row.next)).or_default() += 1.0);
        // In the order of the names, so that rounding does not depend on what a longer log or a start adds to them.
        let state_name = |state: u32| (state != ENDED).then(|| log.states.get(state as usize));
        let mut cells: Vec<_> = counts.into_iter().collect();
        cells.sort_by_cached_key(|&((state, action, next), _)| {
            (state_name(state), log.actions.get(action as usize), state_name(next))
        });
        let by_state = || cells.chunk_by(|one, other| one.0.0 == other.0.0);
        let node_of: HashMap<u32, usize> = by_state().map(|cells| cells[0].0.0).zip(0..).collect();

        let mut nodes = Vec::new();
        let mut pairs = Vec::new();
        let mut pair_of: HashMap<(u32, u32), usize> = HashMap::default();
        for of_state in by_state() {
            let first = pairs.len();
            for of_pair in of_state.chunk_by(|one, other| one.0.1 == other.0.1) {
                let (state, action, _) = of_pair[0].0;
                let rows: f64 = of_pair.iter().map(|(_, count)| count).sum();
                let shares = || {
                    of_pair
                        .iter()
                        .filter(|((.., next), _)| *next != ENDED)
                        .map(|((.., next), count)| (node_of.get(next), count / rows))
                };
                let moves = shares().filter_map(|(node, share)| Some((*node?, share))).collect();
                let lost = shares().filter(|(node, _)| node.is_none()).map(|(_, share)| share).sum();
                pair_of.insert((state, action), pairs.len());
                pairs.push(Pair { action, rows, moves, lost });
            }
            nodes.push((of_state[0].0.0, first..pairs.len()));
        }
        let first_states: Vec<(u32, f64)> = match start {
            Start::Known(states) => states.clone(),
            Start::Logged => (0..row_count).filter(|&row| log.begins(row)).map(|row| (rows[row].state, 1.0)).collect(),
        };
        let total: f64 = first_states.iter().map(|(_, weight)| weight).sum();
        let mut initial = vec![0.0; nodes.len()];
        for (state, weight) in first_states {
            node_of.get(&state).into_iter().for_each(|&node| initial[node] += weight / total);
        }

        let pair_by_row: Vec<u32> = rows.iter().map(|row| pair_of[&(row.state, row.action)] as u32).collect();
        let gain = |requirement: &Requirement, sign: f64| {
            let cap = total_cap(requirement);
            let factor = sign * cap.unwrap_or(requirement.most.max(0.0) - requirement.least.min(0.0));
            let (mut means, mut squares) = (vec![0.0; pairs.len()], vec![0.0; pairs.len()]);
            for (&pair, amount) in pair_by_row.iter().zip(log.amounts_of(&requirement.name)) {
                means[pair as usize] += amount / factor / pairs[pair as usize].rows;
                squares[pair as usize] += (amount / factor).powi(2) / pairs[pair as usize].rows;
            }
            let variances = squares.iter().zip(&means).map(|(square, mean)| (square - mean * mean).max(0.0)).collect();
            let worst_step = (requirement.least / factor).min(requirement.most / factor).min(0.0);
            let worst_value = (worst_step / (1.0 - discount)).max(if cap.is_some() { -1.0 } else { f64::MIN });
            let floor = limit(requirement).map(|limit| limit / factor);
            Gain { floor, factor, worst_value, is_capped: cap.is_some(), means, variances }
        };
        let is_reward = |it: &&Requirement| it.rule.is_reward();
        let reward =
            question.requirements.iter().find(is_reward).ok_or(GateError::Specification("there is no reward"))?;
        let costs = question.requirements.iter().filter(|it| limit(it).is_some()).map(|cost| gain(cost, -1.0));
        let gains = [gain(reward, 1.0)].into_iter().chain(costs).collect();
        Ok(Self { state_count: log.states.count(), nodes, pairs, initial, discount, gains })
    }

    /// The number of states that have rows.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The logger's frequency of each pair.
    fn frequencies(&self) -> Vec<f64> {
        let of_node = |(_, pairs): &(u32, Range<usize>)| {
            let total: f64 = self.pairs[pairs.clone()].iter().map(|pair| pair.rows).sum();
            self.pairs[pairs.clone()].iter().map(move |pair| pair.rows / total)
        };
        self.nodes.iter().flat_map(of_node).collect()
    }

    /// I − γP under the policy with these `chances`.
    fn system(&self, chances: &[f64]) -> Matrix {
        let mut system = Matrix::identity(self.nodes.len());
        for (node, (_, pairs)) in self.nodes.iter().enumerate() {
            for pair in pairs.clone().filter(|&pair| chances[pair] > 0.0) {
                self.pairs[pair]
                    .moves
                    .iter()
                    .for_each(|&(next, share)| system[(node, next)] -= self.discount * chances[pair] * share);
            }
        }
        system
    }

    fn values(&self, chances: &[f64], amounts: &[f64]) -> Vec<f64> {
        let one_step = |(_, pairs): &(u32, Range<usize>)| dot(&chances[pairs.clone()], &amounts[pairs.clone()]);
        let one_step = Matrix::vector(self.nodes.iter().map(one_step).collect());
        linear::solve(&self.system(chances), &one_step).unwrap_or(one_step).column(0)
    }

    fn occupancy(&self, chances: &[f64]) -> Vec<f64> {
        let initial = Matrix::vector(self.initial.clone());
        let visits = linear::solve(&self.system(chances).transposed(), &initial).unwrap_or(initial).column(0);
        let of_node = |((_, pairs), visits): (&(u32, Range<usize>), f64)| {
            chances[pairs.clone()].iter().map(move |chance| chance * visits.max(0.0))
        };
        self.nodes.iter().zip(visits).flat_map(of_node).collect()
    }

    fn mean_next(&self, pair: usize, of: impl Fn(usize) -> f64) -> f64 {
        self.pairs[pair].moves.iter().map(|&(next, share)| share * of(next)).sum()
    }

    /// The return of the logger's frequencies.
    pub fn logger_return(&self) -> f64 {
        self.gains[0].factor * dot(&self.initial, &self.values(&self.frequencies(), &self.gains[0].means))
    }

    /// For each pair, the mean of `gain` with the worst case for lost rows, and how far its backup under `chances` may be off.
    fn means_and_doubts(&self, gain: &Gain, chances: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let with_lost = |(mean, pair): (&f64, &Pair)| mean + self.discount * pair.lost * gain.worst_value;
        let means: Vec<f64> = gain.means.iter().zip(&self.pairs).map(with_lost).collect();
        let values = self.values(chances, &means);
        let [least, most] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        let range = if gain.is_capped { 1.0 } else { 1.0 + most - least };
        let doubt = |pair: usize| {
            let mean = self.mean_next(pair, |next| values[next]);
            let later = (self.mean_next(pair, |next| values[next].powi(2)) - mean * mean).max(0.0);
            let rows = self.pairs[pair].rows;
            ((gain.variances[pair] + self.discount.powi(2) * later) / rows).sqrt() + range / rows
        };
        (means, (0..self.pairs.len()).map(doubt).collect())
    }

    /// The best policy for `amounts` that gives no pair more than its `room`, by policy iteration from `chances`.
    fn best_policy(&self, amounts: &[f64], room: &[f64], mut chances: Vec<f64>) -> Vec<f64> {
        for _ in 0..MOST_IMPROVEMENTS {
            let values = self.values(&chances, amounts);
            let action_value = |pair: usize| amounts[pair] + self.discount * self.mean_next(pair, |next| values[next]);
            let mut next = vec![0.0; chances.len()];
            for (_, pairs) in &self.nodes {
                let mut best_first: Vec<(usize, f64)> = pairs.clone().map(|pair| (pair, action_value(pair))).collect();
                best_first.sort_by(|one, other| other.1.total_cmp(&one.1));
                let mut left = 1.0f64;
                for (pair, _) in best_first {
                    next[pair] = room[pair].min(left);
                    left -= next[pair];
                }
            }
            if std::mem::replace(&mut chances, next) == chances {
                break;
            }
        }
        chances
    }

    /// The best policy within the limits for these `amounts` of each gain, or else the nearest, by column generation.
    fn best_within_limits(&self, amounts: &[Vec<f64>], room: &[f64]) -> Vec<f64> {
        let exact = |value: f64| Rational::try_from(value).unwrap_or_default();
        let limits: Vec<Rational> = self.gains.iter().filter_map(|gain| Some(exact(-gain.floor?))).collect();
        let mut chances = self.best_policy(&amounts[0], room, self.frequencies());
        if limits.is_empty() {
            return chances;
        }
        let mut master = Master::new(&limits);
        let mut columns: Vec<Vec<f64>> = Vec::new();
        let mixture = loop {
            let occupancy = self.occupancy(&chances);
            let costs = amounts[1..].iter().map(|amounts| exact(-dot(&occupancy, amounts)));
            master.add(&[exact(dot(&occupancy, &amounts[0]))].into_iter().chain(costs).collect::<Vec<_>>());
            let is_known = columns.contains(&occupancy);
            columns.push(occupancy);
            let mixture = master.solve(Some(&exact(BREACH_PRICE)));
            if is_known || columns.len() == MOST_COLUMNS {
                break mixture;
            }
            let mut priced = amounts[0].clone();
            for (price, amounts) in mixture.multipliers.iter().zip(&amounts[1..]) {
                surestep_linalg::add_scaled(&mut priced, price.to_double(), amounts);
            }
            chances = self.best_policy(&priced, room, chances);
        };
        let mut mixed = vec![0.0; self.pairs.len()];
        mixture
            .shares
            .iter()
            .for_each(|(column, share)| surestep_linalg::add_scaled(&mut mixed, share.to_double(), &columns[*column]));
        // Where the mixture never goes, the last policy stands.
        for (_, pairs) in &self.nodes {
            let visits: f64 = mixed[pairs.clone()].iter().sum();
            pairs.clone().filter(|_| visits > 1e-12).for_each(|pair| chances[pair] = mixed[pair] / visits);
        }
        chances
    }

    fn policy(&self, chances: &[f64]) -> StatePolicy {
        let mut policy = StatePolicy(vec![Vec::new(); self.state_count]);
        for (state, pairs) in &self.nodes {
            let taken = || pairs.clone().filter(|&pair| chances[pair] >= LEAST_CHANCE);
            let total: f64 = taken().map(|pair| chances[pair]).sum();
            policy.0[*state as usize] = taken().map(|pair| (self.pairs[pair].action, chances[pair] / total)).collect();
        }
        policy
    }

    /// The different policies of all styles.
    pub fn candidates(&self) -> Vec<StatePolicy> {
        let frequencies = self.frequencies();
        let room = |boldness: f64| -> Vec<f64> {
            let of_pair =
                |(pair, frequency): (&Pair, &f64)| if pair.rows < THIN { *frequency } else { boldness * frequency };
            self.pairs.iter().zip(&frequencies).map(of_pair).collect()
        };
        // The doubts are those of a backup under the counted model's own best policy.
        let counted: Vec<Vec<f64>> = self.gains.iter().map(|gain| gain.means.clone()).collect();
        let reference = self.best_within_limits(&counted, &room(STYLES[0].boldness));
        let gains: Vec<_> = self.gains.iter().map(|gain| self.means_and_doubts(gain, &reference)).collect();
        let mut policies: Vec<StatePolicy> = Vec::new();
        for Style { boldness, pessimism } in STYLES {
            let lowered = |(means, doubts): &(Vec<f64>, Vec<f64>)| {
                means.iter().zip(doubts).map(|(mean, doubt)| mean - pessimism * doubt).collect()
            };
            let policy =
                self.policy(&self.best_within_limits(&gains.iter().map(lowered).collect::<Vec<_>>(), &room(boldness)));
            if !policies.contains(&policy) {
                policies.push(policy);
            }
        }
        policies
    }
}
