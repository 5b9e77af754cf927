//! What one run sees: its features and its transitions.

use surestep_linalg::Matrix;
use surestep_model::{Draws, Prediction, Problem, Random, Signal, Simulator, stream};

use crate::Sampling;
use crate::error::{Error, padded_width};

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

/// One run's features and its source of transitions. Every setting sees the same ones.
pub struct Run<'a> {
    world: &'a World<'a>,
    /// A row for each state, and one of zeros for the ending.
    pub features: Matrix,
    /// The same with the padded width, if there is one.
    pub padded_features: Vec<f64>,
    /// With a padded width, γx′ − x for each of the latest steps.
    pub differences: Vec<f64>,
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
            error: Error::new(&features, &world.weights, &world.values),
            padded_features: padded.entries().to_vec(),
            differences: Vec::new(),
            features,
            random,
            previous: None,
        }
    }

    /// Replaces `steps` by the next `count`.
    pub fn take_steps(&mut self, count: u64, discount: f64, steps: &mut Vec<Step>) {
        steps.clear();
        steps.extend((0..count).map(|_| self.step()));
        let width = self.padded_features.len() / self.features.rows();
        let row = |state: u32| &self.padded_features[state as usize * width..][..width];
        self.differences.clear();
        for step in steps {
            self.differences.extend(row(step.next).iter().zip(row(step.state)).map(|(next, x)| discount * next - x));
        }
    }

    #[inline]
    fn step(&mut self) -> Step {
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
