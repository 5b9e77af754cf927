//! The updates of TD(0) as independent draws from a finite list.
//!
//! A step multiplies the weights by I − αxdᵀ, with x = ρφ and d = φ − γφ′. It is an *update* unless x or d is 0.

use std::collections::{BTreeMap, BTreeSet};

use num_rational::BigRational;
use num_traits::{One, Zero};

use super::format::Coordinates;
use super::{Learner, dot, is_zero};
use crate::matrix::stacked;
use crate::matrix::{Entry, Sparse};
use crate::model::{Step, edges, reachable, support, transposed};
use crate::{Checked, Fraction, Matrix, require};

const MOST_UPDATES: usize = 256;
const MOST_COORDINATES: usize = 16;

/// x and d.
type Pair = (Vec<BigRational>, Vec<BigRational>);

/// Each different update that can happen. All but the first of a run are independent, in proportion to `frequencies`.
pub struct Updates {
    /// In the long run each comes at least this often in a step. It is 0 for those that can only come first.
    pub frequencies: Vec<BigRational>,
    /// A row x for each.
    directions: Matrix,
    /// A row d for each.
    readings: Matrix,
    /// d·x for each.
    pub gains: Vec<BigRational>,
    /// Whether a reward can move the weights.
    pub has_rewards: bool,
}

/// The updates as they act on v = Tw, which is v ← v − αx(d·v). Each has a row x and a row d.
pub struct Reduced {
    pub directions: Matrix,
    pub readings: Matrix,
}

impl Learner<'_> {
    fn direction(&self, step: &Step) -> Vec<BigRational> {
        let ratio = self.ratio(step.row);
        self.features(step.row).into_iter().map(|entry| entry * &ratio).collect()
    }

    fn update(&self, step: &Step) -> Option<Pair> {
        Some((self.direction(step), self.difference(step.row))).filter(|(x, d)| !is_zero(x) && !is_zero(d))
    }

    /// The distribution of the state after `step`, as a vector.
    fn landing(&self, step: &Step) -> Checked<Matrix> {
        if step.row.terminated {
            return Ok(self.start.clone());
        }
        let mut entries = vec![Fraction::zero(); self.model.size];
        entries[self.model.state(&step.row.next_state)?] = Fraction::one();
        Matrix::vector(&entries)
    }

    /// The matrix of the moves that `steps` make, with a restart after each ending.
    fn moves(&self, steps: &[&Step]) -> Checked<Sparse> {
        let mut moves = Vec::new();
        for step in steps {
            let landing = self.landing(step)?;
            let entry = |column| Entry { row: step.state, column, value: &step.probability * landing.entry(column, 0) };
            moves.extend(support(&landing).map(entry));
        }
        Ok(moves)
    }

    /// The expected count of each update among `steps`, if states are visited as often as `visits` says.
    fn counts(&self, steps: &[&Step], visits: &Matrix) -> BTreeMap<Pair, BigRational> {
        let mut counts: BTreeMap<Pair, BigRational> = BTreeMap::new();
        for step in steps {
            if let Some(pair) = self.update(step) {
                *counts.entry(pair).or_default() += visits.entry(step.state, 0) * &step.probability;
            }
        }
        counts
    }
}

impl Updates {
    /// Each state is drawn afresh.
    pub fn independent(learner: &Learner) -> Checked<Self> {
        let is_drawn = |step: &&Step| !learner.start.entry(step.state, 0).is_zero();
        let steps: Vec<&Step> = learner.behavior.steps.iter().filter(is_drawn).collect();
        Self::new(learner, &steps, learner.counts(&steps, &learner.start))
    }

    /// Requires that along a trajectory the next update has one and the same distribution after every update.
    pub fn along_trajectory(learner: &Learner, visits: &Matrix) -> Checked<Self> {
        let size = learner.model.size;
        let all_steps: Vec<&Step> = learner.behavior.steps.iter().collect();
        let is_visited = reachable(edges(&learner.moves(&all_steps)?), size, support(&learner.start));
        let steps: Vec<&Step> = all_steps.into_iter().filter(|step| is_visited[step.state]).collect();
        let (updating, idle): (Vec<&Step>, Vec<&Step>) = steps.iter().partition(|step| learner.update(step).is_some());

        // N holds the moves with no update. If each state leads to an update, V = I + NV has one solution.
        let idle_moves = learner.moves(&idle)?;
        let can_update = reachable(edges(&transposed(&idle_moves)), size, updating.iter().map(|step| step.state));
        require(steps.iter().all(|step| can_update[step.state]), "a trajectory can stop updating")?;
        let solves = visits.minus(&visits.after(&idle_moves, size)?)?.equals(&Matrix::eye(size, size))?;
        require(solves, "the visits do not solve V = I + NV")?;

        let mut seen = BTreeSet::new();
        let mut distributions = BTreeSet::new();
        let mut longest_wait = BigRational::one();
        for step in updating.iter().filter(|step| seen.insert((step.row.terminated, &step.row.next_state))) {
            let onward = visits.t_times(&learner.landing(step)?)?;
            distributions.insert(learner.counts(&updating, &onward));
            longest_wait = longest_wait.max((0..size).map(|state| onward.entry(state, 0)).sum());
        }
        require(distributions.len() == 1, "the updates along a trajectory are not independent")?;
        let chances = distributions.into_iter().flatten();
        Self::new(learner, &steps, chances.map(|(pair, chance)| (pair, chance / &longest_wait)).collect())
    }

    fn new(learner: &Learner, steps: &[&Step], frequencies: BTreeMap<Pair, BigRational>) -> Checked<Self> {
        require((1..=MOST_UPDATES).contains(&frequencies.len()), "there is no update, or there are more than 256")?;
        let (xs, ds): (Vec<_>, Vec<_>) = frequencies.keys().map(|(x, d)| (x.clone(), d.clone())).unzip();
        Ok(Self {
            gains: frequencies.keys().map(|(x, d)| dot(x, d)).collect(),
            directions: stacked(&xs)?,
            readings: stacked(&ds)?,
            frequencies: frequencies.into_values().collect(),
            has_rewards: steps.iter().any(|step| !step.row.reward.0.is_zero() && !is_zero(&learner.direction(step))),
        })
    }

    /// Requires that each d·w depends on Tw alone. Then Tw ≠ 0 at every start that an update can move.
    pub fn reduced(&self, coordinates: &Coordinates) -> Checked<Reduced> {
        require(coordinates.rows.shape().0 <= MOST_COORDINATES, "there are more than 16 coordinates")?;
        let readings = self.readings.times(&coordinates.inverse)?;
        require(readings.times(&coordinates.rows)?.equals(&self.readings)?, "the coordinates miss a part of some d")?;
        Ok(Reduced { directions: self.directions.times_t(&coordinates.rows)?, readings })
    }
}
