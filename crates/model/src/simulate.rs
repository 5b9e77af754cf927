//! Seeded simulation.

use std::ops::Range;

use rand::{RngExt, SeedableRng};

use crate::{Mdp, Policy};

/// The generator behind every seeded result. Its output does not change between versions.
pub type Random = rand_chacha::ChaCha8Rng;

/// Stream `index` of `seed`. A stream for each run makes results independent of the number of threads.
pub fn stream(seed: u64, index: u64) -> Random {
    let mut random = Random::seed_from_u64(seed);
    random.set_stream(index);
    random
}

/// Distributions that lie side by side in one array, ready to draw from.
#[derive(Clone, Debug)]
pub struct Draws {
    cumulative: Vec<f64>,
}

impl Draws {
    /// Prepares each of the `groups` of `weights`.
    pub fn new(weights: &[f64], groups: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut cumulative = weights.to_vec();
        for group in groups {
            let group = &mut cumulative[group];
            let mut total = 0.0;
            for weight in group.iter_mut() {
                total += *weight;
                *weight = total;
            }
            // The last positive weight now ends at exactly 1, so a weight of 0 is never drawn.
            group.iter_mut().for_each(|bound| *bound /= total);
        }
        Self { cumulative }
    }

    /// Prepares one distribution.
    pub fn single(weights: &[f64]) -> Self {
        Self::new(weights, std::iter::once(0..weights.len()))
    }

    /// Prepares a policy's distribution in each state.
    pub fn of_policy(mdp: &Mdp<f64>, policy: &Policy<f64>) -> Self {
        Self::new(&policy.0, mdp.acting_states().map(|state| mdp.choices(state)))
    }

    /// Draws an index from one group.
    #[inline]
    pub fn draw_in(&self, group: Range<usize>, random: &mut Random) -> usize {
        if group.len() == 1 {
            return group.start;
        }
        let point: f64 = random.random();
        group.start + self.cumulative[group].partition_point(|&bound| bound <= point)
    }

    /// Draws an index from a [`single`](Self::single) distribution.
    pub fn draw(&self, random: &mut Random) -> usize {
        self.draw_in(0..self.cumulative.len(), random)
    }
}

/// Draws steps of a process.
#[derive(Clone, Debug)]
pub struct Simulator<'a> {
    mdp: &'a Mdp<f64>,
    outcomes: Draws,
}

impl<'a> Simulator<'a> {
    /// Prepares `mdp`.
    pub fn new(mdp: &'a Mdp<f64>) -> Self {
        Self {
            mdp,
            outcomes: Draws::new(mdp.probabilities(), (0..mdp.choice_count()).map(|choice| mdp.outcomes(choice))),
        }
    }

    /// Draws the outcome of a choice.
    #[inline]
    pub fn outcome(&self, choice: usize, random: &mut Random) -> usize {
        self.outcomes.draw_in(self.mdp.outcomes(choice), random)
    }

    /// Draws a choice from `policy` in `state`, and its outcome.
    #[inline]
    pub fn step(&self, policy: &Draws, state: usize, random: &mut Random) -> (usize, usize) {
        let choice = policy.draw_in(self.mdp.choices(state), random);
        (choice, self.outcome(choice, random))
    }
}
