//! The different updates of TD(0), if those of a run are independent.

use std::collections::BTreeMap;

use surestep_linalg::{Matrix, length};
use surestep_model::certificate::matrix;
use surestep_numeric::{Dense, ExactMatrix, Number, Rational};
use surestep_verify::format::Coordinates;

use super::{Run, Step};
use crate::Sampling;

const MOST_FEATURES: usize = 64;
const MOST_COORDINATES: usize = 16;
const MOST_UPDATES: usize = 256;
const MOST_TRANSITIONS: usize = 4_096;
const MOST_TRAJECTORY_STATES: usize = 32;
/// The limit on the bits of the features over one denominator.
const MOST_BITS: usize = 512;

/// x = ρφ and d = φ − γφ′.
type Pair = (Vec<Rational>, Vec<Rational>);

/// The updates, in the coordinates Lw, where the rows of L are a basis of the d.
pub struct Updates {
    /// L.
    pub basis: ExactMatrix,
    /// How often each update comes in a step, at least.
    pub frequencies: Vec<Rational>,
    /// A row x for each.
    pub directions: ExactMatrix,
    /// A row d for each.
    pub readings: ExactMatrix,
    /// d·x for each.
    pub gains: Vec<Rational>,
    /// The greatest |x||d| before the change of coordinates. Its reciprocal is a large step size.
    pub scale: f64,
    /// Whether a reward can move the weights.
    pub has_rewards: bool,
    /// Along a trajectory, the visits until the next update.
    pub visits: Option<ExactMatrix>,
}

impl Updates {
    pub fn new(run: &Run<'_>) -> Option<Self> {
        let features = &run.task.features;
        let count = features.shape().1;
        let fits = count <= MOST_FEATURES
            && features.bits() <= MOST_BITS
            && run.judge.problem.mdp.probabilities().len() <= MOST_TRANSITIONS
            && (run.sampling == Sampling::Independent || run.size() <= MOST_TRAJECTORY_STATES);
        let steps = fits.then(|| run.steps())?;
        let pairs: Vec<Pair> = steps.iter().map(|step| pair(run, step)).collect();
        let is_zero = |vector: &[Rational]| vector.iter().all(Rational::is_zero);
        let has_rewards = steps.iter().zip(&pairs).any(|(step, (x, _))| step.has_reward && !is_zero(x));
        let (updating, idle): (Vec<_>, Vec<_>) =
            steps.iter().zip(&pairs).partition(|(_, (x, d))| !is_zero(x) && !is_zero(d));
        let counts = |visits: &[Rational]| {
            let mut counts: BTreeMap<&Pair, Rational> = BTreeMap::new();
            for (step, pair) in &updating {
                *counts.entry(pair).or_default() += &visits[step.state] * &step.probability;
            }
            counts
        };

        let (frequencies, visits) = if run.sampling == Sampling::Independent {
            (counts(run.start()), None)
        } else {
            let visits = visits_until_update(run, idle.iter().map(|(step, _)| *step))?;
            let by_next: BTreeMap<_, _> = updating.iter().map(|(step, _)| (step.next, *step)).collect();
            let onward = |step: &&Step| visits.t_times(&ExactMatrix::vector(&landing(run, step))).to_vec();
            let onward: Vec<Vec<Rational>> = by_next.values().map(onward).collect();
            let chances = counts(onward.first()?);
            if onward.iter().any(|visits| counts(visits) != chances) {
                return None;
            }
            let longest_wait = onward.into_iter().map(Rational::total).max()?;
            (chances.into_iter().map(|(pair, chance)| (pair, chance / &longest_wait)).collect(), Some(visits))
        };
        if !(1..=MOST_UPDATES).contains(&frequencies.len()) {
            return None;
        }

        let pairs: Vec<&Pair> = frequencies.keys().copied().collect();
        let directions = ExactMatrix::from_fn(pairs.len(), count, |row, column| pairs[row].0[column].clone());
        let readings = ExactMatrix::from_fn(pairs.len(), count, |row, column| pairs[row].1[column].clone());
        let (xs, ds) = (directions.to_doubles(), readings.to_doubles());
        let basis = independent_rows(&readings)?;
        Some(Self {
            directions: directions.times(&basis.transposed()),
            readings: readings.times(&right_inverse(&basis)?).reduced(),
            basis,
            gains: pairs.iter().map(|(x, d)| Rational::dot(x, d)).collect(),
            scale: (0..pairs.len()).map(|row| length(xs.row(row)) * length(ds.row(row))).fold(0.0, f64::max),
            frequencies: frequencies.into_values().collect(),
            has_rewards,
            visits,
        })
    }

    /// The number of coordinates.
    pub fn size(&self) -> usize {
        self.basis.shape().0
    }

    /// A = Σ pxdᵀ.
    pub fn mean(&self) -> ExactMatrix {
        let (count, size) = self.readings.shape();
        let weighted = |row: usize, column| &self.frequencies[row] * self.readings.get(row, column);
        self.directions.t_times(&ExactMatrix::from_fn(count, size, weighted))
    }

    /// The inner products of the coordinates' rows.
    pub fn gram(&self) -> Matrix {
        let rows = self.basis.to_doubles();
        rows.times_t(&rows)
    }

    /// The coordinates `change` · Lw, for a certificate.
    pub fn coordinates(&self, change: &ExactMatrix) -> Option<Coordinates> {
        let rows = change.times(&self.basis).reduced();
        Some(Coordinates { inverse: matrix(&right_inverse(&rows)?), rows: matrix(&rows) })
    }
}

fn pair(run: &Run<'_>, step: &Step) -> Pair {
    let features = &run.task.features;
    let onward =
        |column| step.next.map_or(Rational::ZERO, |next| &run.judge.problem.discount * features.get(next, column));
    let entries = |column| {
        let feature = features.get(step.state, column);
        (&step.ratio * &feature, feature - onward(column))
    };
    (0..features.shape().1).map(entries).unzip()
}

/// The distribution of the state after `step`.
fn landing(run: &Run<'_>, step: &Step) -> Vec<Rational> {
    let only = |next| (0..run.size()).map(|state| Rational::from(u8::from(state == next))).collect();
    step.next.map_or_else(|| run.start().to_vec(), only)
}

/// (I − N)⁻¹, where N holds the moves of the `idle` steps.
fn visits_until_update<'a>(run: &Run<'_>, idle: impl Iterator<Item = &'a Step>) -> Option<ExactMatrix> {
    let size = run.size();
    let mut moves = vec![vec![Rational::ZERO; size]; size];
    for step in idle {
        for (sum, chance) in moves[step.state].iter_mut().zip(landing(run, step)) {
            *sum += &step.probability * chance;
        }
    }
    let moves = ExactMatrix::from_fn(size, size, |row, column| moves[row][column].clone());
    right_inverse(&ExactMatrix::eye(size, size).minus(&moves))
}

fn right_inverse(rows: &ExactMatrix) -> Option<ExactMatrix> {
    let size = rows.shape().0;
    rows.any_solution(&ExactMatrix::eye(size, size)).ok().map(ExactMatrix::reduced)
}

/// Rows that are a basis of all, unless that takes too many.
fn independent_rows(all: &ExactMatrix) -> Option<ExactMatrix> {
    let rank = all.modular_rank().ok().filter(|&rank| rank <= MOST_COORDINATES)?;
    let mut kept = Vec::new();
    for row in 0..all.shape().0 {
        if kept.len() < rank && all.select_rows(kept.iter().copied().chain([row])).modular_rank().ok()? > kept.len() {
            kept.push(row);
        }
    }
    (!kept.is_empty()).then(|| all.select_rows(kept))
}
