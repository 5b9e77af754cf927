//! Small processes whose true values are known.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;
use surestep_gate::{Choice, Episode, Expectation, Gate, Requirement, Specification, Test, Weights};

pub const RISK: f64 = 0.05;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

pub fn draw(chances: &[f64], random: &mut Random) -> usize {
    let mut left: f64 = random.random();
    let is_drawn = |chance: &f64| {
        left -= chance;
        left < 0.0
    };
    chances.iter().position(is_drawn).unwrap_or(chances.len() - 1)
}

/// What an action does in a state.
#[derive(Clone)]
pub struct Action {
    /// The chance of an amount of 1, or else the amount itself.
    pub mean: f64,
    /// The chance of each next state. What is left to 1 ends the episode.
    pub next: Vec<f64>,
    pub prediction: f64,
}

#[derive(Clone)]
pub struct State {
    pub actions: Vec<Action>,
    pub behavior: Vec<f64>,
    pub target: Vec<f64>,
}

/// Episodes start in the first state.
#[derive(Clone)]
pub struct Bed {
    pub states: Vec<State>,
    pub horizon: u64,
    pub discount: f64,
    pub is_bernoulli: bool,
}

impl Bed {
    pub fn bandit(means: &[f64], behavior: &[f64], target: &[f64]) -> Self {
        let actions = means.iter().map(|&mean| Action { mean, next: Vec::new(), prediction: mean }).collect();
        let state = State { actions, behavior: behavior.to_vec(), target: target.to_vec() };
        Self { states: vec![state], horizon: 1, discount: 1.0, is_bernoulli: true }
    }

    pub fn ten_arms() -> Self {
        let means: Vec<f64> = (1..=10).map(|arm| 0.02 * f64::from(arm)).collect();
        Self::bandit(&means, &[0.1; 10], &[0.4, 0.2, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05])
    }

    pub fn with_predictions(mut self, predict: impl Fn(f64) -> f64) -> Self {
        self.states.iter_mut().flat_map(|state| &mut state.actions).for_each(|it| it.prediction = predict(it.mean));
        self
    }

    /// The expected discounted sum under the policy that `chances` picks, by backward induction.
    pub fn value(&self, chances: impl Fn(&State) -> &Vec<f64>) -> f64 {
        let mut values = vec![0.0; self.states.len()];
        for _ in 0..self.horizon {
            let later = |it: &Action| it.next.iter().zip(&values).map(|(chance, value)| chance * value).sum::<f64>();
            let of_state = |state: &State| {
                state.actions.iter().zip(chances(state)).map(|(it, p)| p * (it.mean + self.discount * later(it))).sum()
            };
            values = self.states.iter().map(of_state).collect();
        }
        values[0]
    }

    pub fn target_value(&self) -> f64 {
        self.value(|state| &state.target)
    }

    /// By how much the target's sum is below the logger's.
    pub fn saving(&self) -> f64 {
        self.value(|state| &state.behavior) - self.target_value()
    }

    pub fn gate(&self, asked: Expectation, weights: Weights) -> Gate {
        let requirements = vec![Requirement { name: "amount".into(), least: 0.0, most: 1.0, rule: asked.into() }];
        let horizon = Some(self.horizon);
        Gate::new(Specification { requirements, horizon, discount: self.discount, weights, risk: RISK }).unwrap()
    }

    /// Adds one episode of the logger.
    pub fn play(&self, gate: &mut Gate, episode: &mut Episode, random: &mut Random) {
        let is_predicted = gate.specification().requirements[0].rule.expectation().unwrap().is_predicted;
        let mut state = self.states.first();
        while let Some(State { actions, behavior, target }) = state.filter(|_| episode.steps() < self.horizon) {
            let taken = draw(behavior, random);
            let Action { mean, next, .. } = &actions[taken];
            let amount = if self.is_bernoulli { random.random_bool(*mean).into() } else { *mean };
            state = if next.is_empty() { None } else { self.states.get(draw(&[next, &[1.0][..]].concat(), random)) };
            if gate.specification().weights == Weights::Distributions {
                let predictions: Vec<f64> = actions.iter().filter(|_| is_predicted).map(|it| it.prediction).collect();
                let choice = Choice { taken, behavior, target, predictions: &predictions };
                gate.step_with(episode, &[amount], &choice, state.is_none()).unwrap();
            } else {
                gate.step(episode, &[amount], target[taken] / behavior[taken], state.is_none()).unwrap();
            }
        }
        gate.finish(episode);
    }
}

pub fn cost(test: Test) -> Expectation {
    Expectation::new(false, Some(test))
}

pub fn predicted(asked: Expectation) -> Expectation {
    Expectation { is_predicted: true, ..asked }
}

/// Counts of episodes up to `most`, each a `share` above the last.
pub fn looks(most: u64, share: f64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(1), move |&look| Some(look + 1 + (look as f64 * share) as u64))
        .take_while(move |&look| look <= most)
}
