//! What one run sees: its features, its transitions, and the error of any weights.

use surestep_linalg::Matrix;
use surestep_model::{Draws, Prediction, Problem, Random, Signal, Simulator, stream};

use crate::Sampling;

/// One transition. `next` is the number of states after an ending.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub state: u32,
    pub next: u32,
    pub reward: f64,
    pub rho: f64,
    pub target: f64,
    pub behavior: f64,
    /// π and b of the previous step, or 0 and 1 at the start of an episode.
    pub last_target: f64,
    pub last_behavior: f64,
    /// 0 at the start of an episode, else 1.
    pub goes_on: f64,
}

/// What all runs share.
pub struct World<'a> {
    pub problem: &'a Problem<f64>,
    pub prediction: &'a Prediction<f64>,
    pub sampling: Sampling,
    /// μ, and the true values.
    pub weights: Vec<f64>,
    pub values: Vec<f64>,
    pub simulator: Simulator<'a>,
    pub behavior: Draws,
    /// Where an episode, or an independent draw, starts.
    pub start: Draws,
}

/// The width to which a few features are padded with zeros, so that a kernel can keep them in registers.
pub fn padded_width(count: usize) -> Option<usize> {
    [6, 8].into_iter().find(|&width| count <= width)
}

/// The squared value error as `rest` + Σ (row · w − target)², over sparse rows.
pub struct Error {
    /// The end of each row among the entries, and its target.
    pub rows: Vec<(usize, f64)>,
    pub entries: Vec<(usize, f64)>,
    pub rest: f64,
    /// With a padded width, the same rows as a dense triangle, each followed by its target.
    pub triangle: Vec<f64>,
}

impl Error {
    /// Takes the rows of √D Φ as they are, or rotated into a triangle if that has fewer entries.
    fn new(world: &World<'_>, features: &Matrix) -> Self {
        let count = features.columns();
        let weighted = |state: usize| {
            features
                .row(state)
                .iter()
                .chain([&world.values[state]])
                .map(|x| x * world.weights[state].sqrt())
                .collect::<Vec<f64>>()
        };
        let mut rows: Vec<Vec<f64>> = surestep_model::support(&world.weights).map(weighted).collect();
        let width = padded_width(count);
        if width.is_some()
            || rows.iter().map(|row| 1 + row[..count].iter().filter(|x| **x != 0.0).count()).sum::<usize>()
                > count * (count + 3) / 2
        {
            let mut triangle = vec![vec![0.0f64; count + 1]; count + 1];
            for mut row in rows {
                for (at, upper) in triangle.iter_mut().enumerate() {
                    if row[at] != 0.0 {
                        let length = upper[at].hypot(row[at]);
                        let cosine = upper[at] / length;
                        let sine = row[at] / length;
                        upper
                            .iter_mut()
                            .zip(&mut row)
                            .skip(at)
                            .for_each(|(u, r)| (*u, *r) = (cosine * *u + sine * *r, cosine * *r - sine * *u));
                    }
                }
            }
            rows = triangle;
        }
        let padded = |width| {
            Matrix::from_fn(width, width + 1, |i, j| {
                if i < count && (j < count || j == width) { rows[i][j.min(count)] } else { 0.0 }
            })
        };
        let triangle = width.map_or(Vec::new(), |width| padded(width).entries().to_vec());
        let mut error = Self { rows: Vec::new(), entries: Vec::new(), rest: 0.0, triangle };
        for row in rows {
            if row[..count].iter().all(|x| *x == 0.0) {
                error.rest += row[count].powi(2);
            } else {
                error.entries.extend(row[..count].iter().copied().enumerate().filter(|(_, x)| *x != 0.0));
                error.rows.push((error.entries.len(), row[count]));
            }
        }
        error
    }

    pub fn of(&self, weights: &[f64]) -> f64 {
        let mut first = 0;
        let square = |&(end, target): &(usize, f64)| {
            self.entries[std::mem::replace(&mut first, end)..end]
                .iter()
                .fold(-target, |sum, (index, x)| sum + x * weights[*index])
                .powi(2)
        };
        (self.rest + self.rows.iter().map(square).sum::<f64>()).sqrt()
    }
}

/// One run's features and its source of transitions. Every setting sees the same ones.
pub struct Run<'a> {
    world: &'a World<'a>,
    /// A row for each state, and one of zeros for the ending.
    pub features: Matrix,
    /// The same with the padded width, if there is one.
    pub padded_features: Vec<f64>,
    pub error: Error,
    random: Random,
    previous: Option<Step>,
}

impl<'a> Run<'a> {
    pub fn new(world: &'a World<'a>, seed: u64, index: u64) -> Self {
        let mdp = &world.problem.mdp;
        let count = world.prediction.feature_count;
        let mut random = stream(seed, index);
        let features = Matrix::new(
            mdp.size() + 1,
            count,
            [&world.prediction.feature_rows(mdp, &mut random)[..], &vec![0.0; count]].concat(),
        );
        let padded = Matrix::from_fn(features.rows(), padded_width(count).unwrap_or(0), |state, at| {
            if at < count { features[(state, at)] } else { 0.0 }
        });
        Self {
            world,
            error: Error::new(world, &features),
            padded_features: padded.entries().to_vec(),
            features,
            random,
            previous: None,
        }
    }

    pub fn step(&mut self) -> Step {
        let world = self.world;
        let mdp = &self.world.problem.mdp;
        let previous =
            self.previous.filter(|step| world.sampling == Sampling::Trajectory && (step.next as usize) < mdp.size());
        let state = previous.map_or_else(|| world.start.draw(&mut self.random), |step| step.next as usize);
        let (choice, outcome) = world.simulator.step(&world.behavior, state, &mut self.random);
        let target = world.prediction.target.0[choice];
        let behavior = world.prediction.behavior.0[choice];
        let (last_target, last_behavior) = previous.map_or((0.0, 1.0), |step| (step.target, step.behavior));
        *self.previous.insert(Step {
            state: state as u32,
            next: mdp.successors()[outcome],
            reward: mdp.amount(Signal::Reward, outcome),
            rho: target / behavior,
            target,
            behavior,
            last_target,
            last_behavior,
            goes_on: previous.is_some().into(),
        })
    }
}
