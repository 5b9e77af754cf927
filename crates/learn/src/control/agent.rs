//! One learner of action values, with its own draws: w += α[(r + γV − w·φ)φ − κw], where V values the next state.

use rand::RngExt;
use surestep_model::{Random, Signal};

use super::optimal::epsilon_greedy_value;
use super::{ControlRules, World};
use crate::{ControlMethod, Features, Sampling};

pub struct Agent<'a> {
    world: &'a World<'a>,
    method: ControlMethod,
    rules: ControlRules,
    step_size: f64,
    pub weights: Vec<f64>,
    /// The target network.
    frozen_weights: Vec<f64>,
    random: Random,
    /// The choice of the next step, unless that starts afresh.
    next_choice: Option<usize>,
}

impl<'a> Agent<'a> {
    pub fn new(
        world: &'a World<'a>,
        method: ControlMethod,
        rules: ControlRules,
        step_size: f64,
        weights: &[f64],
        random: Random,
    ) -> Self {
        let weights = weights.to_vec();
        Self { world, method, rules, step_size, frozen_weights: weights.clone(), weights, random, next_choice: None }
    }

    fn action_value(&self, choice: usize, weights: &[f64]) -> f64 {
        Features::Dense(self.world.control.row(choice)).dot(weights)
    }

    fn state_value(&self, state: usize, weights: &[f64], epsilon: f64) -> f64 {
        let values = self.world.problem.mdp.choices(state).map(|choice| self.action_value(choice, weights));
        epsilon_greedy_value(values, epsilon)
    }

    fn choose(&mut self, state: usize) -> usize {
        let choices = self.world.problem.mdp.choices(state);
        if self.method != ControlMethod::Sarsa {
            return self.world.behavior.draw_in(choices, &mut self.random);
        }
        let greatest = self.state_value(state, &self.weights, 0.0);
        let greedy: Vec<usize> =
            choices.clone().filter(|&choice| self.action_value(choice, &self.weights) == greatest).collect();
        // Weights that have overflowed leave no action greedy.
        if greedy.is_empty() || self.random.random_bool(self.rules.epsilon) {
            return self.random.random_range(choices);
        }
        greedy[self.random.random_range(0..greedy.len())]
    }

    /// V of the next `state`.
    fn next_value(&self, state: usize) -> f64 {
        match self.method {
            // Watkins (1989), "Learning from delayed rewards".
            ControlMethod::QLearning => self.state_value(state, &self.weights, 0.0),
            // Mnih et al. (2015), "Human-level control through deep reinforcement learning".
            ControlMethod::FittedQ => self.state_value(state, &self.frozen_weights, 0.0),
            // Van Seijen, van Hasselt, Whiteson and Wiering (2009), "A theoretical and empirical analysis of Expected Sarsa".
            ControlMethod::ExpectedSarsa => self.state_value(state, &self.weights, self.rules.epsilon),
            // Rummery and Niranjan (1994), "On-line Q-learning using connectionist systems".
            ControlMethod::Sarsa => self.next_choice.map_or(0.0, |choice| self.action_value(choice, &self.weights)),
        }
    }

    /// Draws a transition and learns from it. `step` counts from 0.
    pub fn learn(&mut self, step: u64) {
        let world = self.world;
        let mdp = &world.problem.mdp;
        if self.method == ControlMethod::FittedQ && step.is_multiple_of(self.rules.target_every) {
            self.frozen_weights.clone_from(&self.weights);
        }
        let choice = self.next_choice.unwrap_or_else(|| {
            let state = world.start.draw(&mut self.random);
            self.choose(state)
        });
        let outcome = world.simulator.outcome(choice, &mut self.random);
        let next = mdp.next(outcome);
        self.next_choice = next.filter(|_| world.sampling == Sampling::Trajectory).map(|state| self.choose(state));

        let next_value = next.map_or(0.0, |state| self.next_value(state));
        let target = mdp.amount(Signal::Reward, outcome) + world.discount * next_value;
        let td_error = target - self.action_value(choice, &self.weights);
        for (weight, feature) in self.weights.iter_mut().zip(world.control.row(choice)) {
            *weight += self.step_size * (td_error * feature - self.rules.ridge * *weight);
        }
    }
}
