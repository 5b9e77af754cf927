//! What an update is computed from: advantages, from episodes or from the model.

use rayon::prelude::*;
use surestep_model::{Fault, Policy, Problem, Random, Signal, stream, support};
use surestep_numeric::Number;
use surestep_solve::evaluation::breakdown;

use crate::chance::Exceeding;
use crate::critic::Critic;
use crate::{Episodes, Rows, Settings};

/// The current policy, as the update sees it. Each list has the reward first, then each limited cost.
pub struct Batch {
    pub rows: Rows,
    /// Each row's advantage times its weight.
    pub advantages: Vec<Vec<f64>>,
    /// The expected discounted sums.
    pub totals: Vec<f64>,
    /// Their variances over episodes, and the number of episodes. A model gives infinitely many.
    pub variances: Vec<f64>,
    pub episodes: f64,
    /// The mean squared error of each critic against its targets.
    pub critic_losses: Vec<f64>,
}

/// Âₜ = Σ (γλ)ᵏ δₜ₊ₖ over one episode (Schulman et al. 2016). `after` is the value after its last step.
pub fn generalized_advantages(amounts: &[f64], values: &[f64], after: f64, discount: f64, lambda: f64) -> Vec<f64> {
    let mut advantages = vec![0.0; amounts.len()];
    let mut next_value = after;
    let mut sum = 0.0;
    for step in (0..amounts.len()).rev() {
        sum = amounts[step] + discount * next_value - values[step] + discount * lambda * sum;
        advantages[step] = sum;
        next_value = values[step];
    }
    advantages
}

/// `rows` with one more entry in each.
fn with_column(rows: &[f32], width: usize, column: impl Iterator<Item = f32>) -> Vec<f32> {
    rows.chunks(width).zip(column).flat_map(|(row, entry)| row.iter().copied().chain([entry])).collect()
}

/// What one critic learns from.
struct Lesson<'a> {
    episodes: &'a Episodes,
    settings: &'a Settings,
    amounts: &'a [f64],
    /// What the critic sees before each step, and after each episode.
    inputs: &'a [f32],
    last_inputs: &'a [f32],
}

impl Lesson<'_> {
    /// Each step's advantage, and the target for its value.
    fn estimate(&self, critic: &Critic, lambda: f64) -> (Vec<f64>, Vec<f64>) {
        let values = critic.values(self.inputs);
        let mut advantages = Vec::new();
        for ((span, terminated), last_value) in self.episodes.spans.iter().zip(critic.values(self.last_inputs)) {
            // An episode that was cut off bootstraps. One that terminated, or used up its horizon, has nothing to come.
            let after = if *terminated || self.settings.horizon == Some(span.len() as u64) { 0.0 } else { last_value };
            let (amounts, values) = (&self.amounts[span.clone()], &values[span.clone()]);
            advantages.extend(generalized_advantages(amounts, values, after, self.settings.critic_discount, lambda));
        }
        let targets = values.iter().zip(&advantages).map(|(value, advantage)| value + advantage).collect();
        (advantages, targets)
    }

    /// The advantages, after which the critic is fitted to their targets.
    fn teach(&self, critic: &mut Critic, lambda: f64, is_first: bool, random: &mut Random) -> Vec<f64> {
        match critic {
            Critic::Table(_) => critic.fit(self.inputs, &self.estimate(critic, 1.0).1, 0, random),
            Critic::Network { network, .. } => network.renormalize(self.inputs, !is_first),
        }
        let (advantages, targets) = self.estimate(critic, lambda);
        critic.fit(self.inputs, &targets, self.settings.critic_passes, random);
        advantages
    }
}

impl Batch {
    /// Estimates from `episodes`, and fits the `critics` to them.
    pub fn sampled(episodes: Episodes, critics: &mut [Critic], settings: &Settings, update: u64) -> Self {
        let count = episodes.spans.len();
        let width = episodes.last_observations.len() / episodes.spans.len();
        let is_table = matches!(critics[0], Critic::Table(_));
        let times = || episodes.spans.iter().flat_map(|(span, _)| 0..span.len());
        // With a horizon, what is left to gain depends on the time, so a network sees that too.
        let with_time = |observations: &[f32], times: &mut dyn Iterator<Item = usize>| {
            let share = |time: usize| settings.horizon.map_or(0.0, |horizon| time as f32 / horizon as f32);
            if is_table { observations.to_vec() } else { with_column(observations, width, times.map(share)) }
        };
        let inputs = with_time(&episodes.observations, &mut times());
        let last_inputs =
            with_time(&episodes.last_observations, &mut episodes.spans.iter().map(|(span, _)| span.len()));
        let weights: Vec<f64> = times().map(|time| settings.discount.powi(time as i32) / count as f64).collect();
        let weighted_advantages = |(signal, critic): (usize, &mut Critic)| {
            let random = &mut stream(!settings.seed, update << 8 | signal as u64);
            let mut teach = |lesson: Lesson<'_>, lambda| lesson.teach(critic, lambda, update == 0, random);
            let amounts = &episodes.signals[signal];
            let lesson = Lesson { episodes: &episodes, settings, amounts, inputs: &inputs, last_inputs: &last_inputs };
            let advantages = match signal.checked_sub(1).and_then(|cost| settings.costs[cost].threshold) {
                None => teach(lesson, settings.gae_lambda),
                Some(threshold) => {
                    let Exceeding { so_far, totals, amounts } =
                        &Exceeding::new(&episodes, signal, threshold, settings.discount);
                    // What is to come depends on the cost so far. A table cannot see that, so it is only a baseline.
                    if is_table {
                        teach(Lesson { amounts, ..lesson }, 1.0)
                    } else {
                        let inputs = &with_column(&inputs, width + 1, so_far.iter().map(|&sum| sum as f32));
                        let last_inputs = &with_column(&last_inputs, width + 1, totals.iter().map(|&sum| sum as f32));
                        teach(Lesson { amounts, inputs, last_inputs, ..lesson }, settings.gae_lambda)
                    }
                }
            };
            let mean = f64::dot(&weights, &advantages) / weights.iter().sum::<f64>();
            let weighted = advantages.iter().zip(&weights).map(|(advantage, weight)| weight * (advantage - mean));
            (weighted.collect::<Vec<f64>>(), f64::dot(&advantages, &advantages) / advantages.len() as f64)
        };
        let (advantages, critic_losses) = critics.par_iter_mut().enumerate().map(weighted_advantages).unzip();
        let (totals, variances) = episodes.totals(settings);
        Self {
            rows: Rows { observations: episodes.observations, actions: episodes.actions, weights },
            advantages,
            totals,
            variances,
            episodes: count as f64,
            critic_losses,
        }
    }

    /// The model's own advantages, with a row for each choice that is weighted by its occupancy.
    pub fn exact(problem: &Problem<f64>, policy: &Policy<f64>) -> Result<Self, Fault> {
        let found = breakdown(problem, policy).map_err(|error| problem.place.fault(error, "lower the discount"))?;
        let mdp = &problem.mdp;
        let discount = problem.gamma();
        let start = problem.require_start()?;
        let pairs: Vec<(usize, usize)> =
            support(&found.visits).flat_map(|state| mdp.choices(state).map(move |choice| (state, choice))).collect();
        let weights: Vec<f64> = pairs.iter().map(|&(state, choice)| found.visits[state] * policy.0[choice]).collect();
        let mut batch = Self {
            rows: Rows::default(),
            advantages: Vec::new(),
            totals: Vec::new(),
            variances: Vec::new(),
            episodes: f64::INFINITY,
            critic_losses: Vec::new(),
        };
        for (signal, values) in [(Signal::Reward, &found.values[0])]
            .into_iter()
            .chain(problem.limits.iter().map(|limit| (Signal::Cost(limit.cost), &found.values[limit.cost + 1])))
        {
            let advantage = |(&(state, choice), weight): (&(usize, usize), &f64)| {
                weight * (mdp.action_value(choice, signal, &discount, values) - values[state])
            };
            // Squared TD errors add up to the variance at discount 1, and to more than it otherwise.
            let surprise = |state: usize, outcome| {
                (mdp.amount(signal, outcome) + discount * mdp.next(outcome).map_or(0.0, |next| values[next])
                    - values[state])
                    .powi(2)
            };
            batch.variances.push(
                pairs
                    .iter()
                    .zip(&weights)
                    .map(|(&(state, choice), weight)| {
                        weight * mdp.expectation(choice, |outcome| surprise(state, outcome))
                    })
                    .sum(),
            );
            batch.advantages.push(pairs.iter().zip(&weights).map(advantage).collect());
            batch.totals.push(f64::dot(start, values));
        }
        let (observations, actions) =
            pairs.iter().map(|&(state, choice)| (state as f32, (choice - mdp.choices(state).start) as f32)).unzip();
        Ok(Self { rows: Rows { observations, actions, weights }, ..batch })
    }
}
