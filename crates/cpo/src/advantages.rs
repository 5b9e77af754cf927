//! What an update is computed from: advantages, from episodes or from the model.

use rayon::prelude::*;
use surestep_model::{Fault, Policy, Problem, Signal, stream, support};
use surestep_numeric::Number;
use surestep_solve::evaluation::breakdown;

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

impl Batch {
    /// Estimates from `episodes`, and fits the `critics` to them.
    pub fn sampled(episodes: Episodes, critics: &mut [Critic], settings: &Settings, update: u64) -> Self {
        let count = episodes.spans.len();
        let width = episodes.last_observations.len() / episodes.spans.len();
        let times = || episodes.spans.iter().flat_map(|(span, _)| 0..span.len());
        // With a horizon, what is left to gain depends on the time, so a network sees that too.
        let with_time = |observations: &[f32], times: &mut dyn Iterator<Item = usize>| match critics[0] {
            Critic::Table(_) => observations.to_vec(),
            _ => observations
                .chunks(width)
                .zip(times)
                .flat_map(|(row, time)| {
                    row.iter().copied().chain([settings.horizon.map_or(0.0, |horizon| time as f32 / horizon as f32)])
                })
                .collect(),
        };
        let inputs = with_time(&episodes.observations, &mut times());
        let last_inputs =
            with_time(&episodes.last_observations, &mut episodes.spans.iter().map(|(span, _)| span.len()));
        let weights: Vec<f64> = times().map(|time| settings.discount.powi(time as i32) / count as f64).collect();
        let weighted_advantages = |(signal, critic): (usize, &mut Critic)| {
            let random = &mut stream(!settings.seed, update << 8 | signal as u64);
            let estimate = |critic: &Critic, lambda: f64| {
                let values = critic.values(&inputs);
                let last_values = critic.values(&last_inputs);
                let mut advantages = Vec::new();
                for ((span, terminated), last_value) in episodes.spans.iter().zip(last_values) {
                    // An episode that was cut off bootstraps. One that terminated, or used up its horizon, has nothing to come.
                    let after =
                        if *terminated || settings.horizon == Some(span.len() as u64) { 0.0 } else { last_value };
                    advantages.extend(generalized_advantages(
                        &episodes.signals[signal][span.clone()],
                        &values[span.clone()],
                        after,
                        settings.critic_discount,
                        lambda,
                    ));
                }
                let targets: Vec<f64> =
                    values.iter().zip(&advantages).map(|(value, advantage)| value + advantage).collect();
                (advantages, targets)
            };
            match critic {
                Critic::Table(_) => critic.fit(&inputs, &estimate(critic, 1.0).1, 0, random),
                Critic::Network { network, .. } => network.renormalize(&inputs, update > 0),
            }
            let (advantages, targets) = estimate(critic, settings.gae_lambda);
            critic.fit(&inputs, &targets, settings.critic_passes, random);
            let mean = f64::dot(&weights, &advantages) / weights.iter().sum::<f64>();
            advantages.iter().zip(&weights).map(|(advantage, weight)| weight * (advantage - mean)).collect()
        };
        let advantages: Vec<Vec<f64>> = critics.par_iter_mut().enumerate().map(weighted_advantages).collect();
        let (totals, variances) =
            (0..advantages.len()).map(|signal| episodes.moments(signal, settings.discount)).unzip();
        Self {
            rows: Rows { observations: episodes.observations, actions: episodes.actions, weights },
            advantages,
            totals,
            variances,
            episodes: count as f64,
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
