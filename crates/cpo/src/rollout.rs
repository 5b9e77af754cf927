//! Runs whole episodes.
//!
//! The number of episodes is fixed before they start, and each runs to its end. So they come in start order, and
//! neither an estimate nor the gate is biased towards the short ones.

use rand::RngExt;
use rayon::prelude::*;
use surestep_gate::{Gate, GateError};
use surestep_model::{Fault, Place, Random, stream};

use crate::{Actor, Cost, Steps, Task};

/// Episodes, with their steps one after another.
#[derive(Clone, Debug, Default)]
pub struct Episodes {
    /// The observation before each step.
    pub observations: Vec<f32>,
    /// The action of each step.
    pub actions: Vec<f32>,
    /// The reward of each step, then each limited cost of each step.
    pub signals: Vec<Vec<f64>>,
    /// The steps of each episode, and whether it terminated.
    pub spans: Vec<(std::ops::Range<usize>, bool)>,
    /// The observation after each episode's last step.
    pub last_observations: Vec<f32>,
}

impl Episodes {
    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.spans.last().map_or(0, |(span, _)| span.end)
    }

    /// The mean and the variance over episodes of a signal's discounted sum.
    pub fn moments(&self, signal: usize, discount: f64) -> (f64, f64) {
        let sums: Vec<f64> = self
            .spans
            .iter()
            .map(|(span, _)| {
                self.signals[signal][span.clone()].iter().rfold(0.0, |sum, amount| amount + discount * sum)
            })
            .collect();
        let mean = sums.iter().sum::<f64>() / sums.len() as f64;
        (mean, sums.iter().map(|sum| (sum - mean).powi(2)).sum::<f64>() / (sums.len().max(2) - 1) as f64)
    }

    /// Adds the episodes to `gate`, with a ratio for each step unless they are the candidate's own.
    pub fn feed(&self, gate: &mut Gate, ratios: Option<&[f64]>) -> Result<(), GateError> {
        let (mut episode, mut costs) = (gate.begin(), vec![0.0; self.signals.len() - 1]);
        for (span, terminated) in &self.spans {
            for step in span.clone() {
                costs.iter_mut().zip(&self.signals[1..]).for_each(|(cost, signal)| *cost = signal[step]);
                gate.step(
                    &mut episode,
                    &costs,
                    ratios.map_or(1.0, |ratios| ratios[step]),
                    *terminated && step + 1 == span.end,
                )?;
            }
            gate.finish(&mut episode);
        }
        Ok(())
    }

    /// Adds the `later` episodes.
    pub fn append(&mut self, later: Self) {
        let offset = self.steps();
        self.signals.resize(later.signals.len(), Vec::new());
        self.signals.iter_mut().zip(later.signals).for_each(|(signal, later)| signal.extend(later));
        self.spans.extend(
            later.spans.into_iter().map(|(span, terminated)| (span.start + offset..span.end + offset, terminated)),
        );
        self.observations.extend(later.observations);
        self.actions.extend(later.actions);
        self.last_observations.extend(later.last_observations);
    }
}

/// Runs policies on one task.
#[derive(Clone)]
pub struct Rollouts<'a> {
    /// The task.
    pub task: &'a dyn Task,
    /// Its name, for messages.
    pub place: Place,
    /// The costs to keep and to hold to their ranges.
    pub costs: &'a [Cost],
    /// An episode is cut after this many steps.
    pub longest: u64,
}

impl Rollouts<'_> {
    /// Runs `count` episodes. They depend on `random` alone, and not on the number of threads.
    pub fn run(&self, actor: &Actor, count: usize, random: &mut Random) -> Result<Episodes, Fault> {
        let size = count.div_ceil(8).min(256);
        let groups: Vec<(usize, [u64; 2])> = (0..count).step_by(size).map(|first| (first, random.random())).collect();
        let parts: Vec<_> = groups
            .into_par_iter()
            .map(|(first, seeds)| self.run_group(actor, first..count.min(first + size), seeds))
            .collect();
        let mut episodes = Episodes::default();
        parts.into_iter().try_for_each(|part| part.map(|part| episodes.append(part)))?;
        Ok(episodes)
    }

    fn run_group(&self, actor: &Actor, numbers: std::ops::Range<usize>, seeds: [u64; 2]) -> Result<Episodes, Fault> {
        let (spaces, count) = (self.task.spaces(), numbers.len());
        let ((width, action_width), signal_width) = (spaces.widths(), 1 + spaces.costs.len());
        let failed = |cause: String| {
            self.place.fault(cause, "mend the environment or the declared range; the last checkpoint is intact")
        };
        let index = |cost: &Cost| {
            spaces
                .costs
                .iter()
                .position(|name| *name == cost.name)
                .map(|at| at + 1)
                .ok_or_else(|| failed(format!("the task has no cost {:?}", cost.name)))
        };
        let kept: Vec<usize> = [Ok(0)].into_iter().chain(self.costs.iter().map(index)).collect::<Result<_, _>>()?;
        let (mut environment, random) = (self.task.environment().map_err(failed)?, &mut stream(seeds[0], 0));
        let mut current = environment.reset(count, seeds[1]).map_err(failed)?;
        if current.len() != count * width || !current.iter().all(|x| x.is_finite()) {
            return Err(failed("an observation at step 0 is not finite, or has the wrong length".to_owned()));
        }
        // Steps arrive interleaved, and are sorted by episode at the end.
        let (mut running, mut owners, mut signals) = (Vec::from_iter(0..count), Vec::new(), Vec::new());
        let (mut observations, mut actions, mut last, mut ended) =
            (Vec::new(), Vec::new(), vec![0.0; count * width], vec![false; count]);
        for step in 1..=self.longest {
            let (chosen, mut next) = (actor.act(&current, random), Steps::default());
            environment
                .step(&running, &chosen, &mut next)
                .map_err(|error| failed(format!("at step {step}: {error}")))?;
            if [next.observations.len(), next.signals.len(), next.terminated.len(), next.truncated.len()]
                != [width, signal_width, 1, 1].map(|each| each * running.len())
            {
                return Err(failed(format!("step {step} gave results of the wrong length")));
            }
            observations.append(&mut current);
            actions.extend(chosen);
            for (at, episode) in std::mem::take(&mut running).into_iter().enumerate() {
                let (observation, amounts) =
                    (&next.observations[at * width..][..width], &next.signals[at * signal_width..][..signal_width]);
                let at_step = |what: String| {
                    failed(format!("at step {step} of episode {} in a batch, {what}", numbers.start + episode + 1))
                };
                if !amounts[0].is_finite() || !observation.iter().all(|x| x.is_finite()) {
                    return Err(at_step("the observation or the reward is not finite".to_owned()));
                }
                if let Some((cost, &at)) = self
                    .costs
                    .iter()
                    .zip(&kept[1..])
                    .find(|(cost, at)| !(cost.range[0]..=cost.range[1]).contains(&amounts[**at]))
                {
                    return Err(at_step(format!(
                        "the {} {} is outside the declared range {:?}",
                        cost.name, amounts[at], cost.range
                    )));
                }
                owners.push(episode);
                signals.extend(kept.iter().map(|&signal| amounts[signal]));
                if next.terminated[at] || next.truncated[at] || step == self.longest {
                    ended[episode] = next.terminated[at];
                    last[episode * width..][..width].copy_from_slice(observation);
                } else {
                    running.push(episode);
                    current.extend_from_slice(observation);
                }
            }
            if running.is_empty() {
                break;
            }
        }
        let mut order = Vec::from_iter(0..owners.len());
        order.sort_by_key(|&row| owners[row]);
        let sorted = |values: &[f32], width: usize| {
            order.iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
        };
        let span = |end: &mut usize, rows: &[usize]| {
            Some((std::mem::replace(end, *end + rows.len())..*end, ended[owners[rows[0]]]))
        };
        Ok(Episodes {
            observations: sorted(&observations, width),
            actions: sorted(&actions, action_width),
            signals: (0..kept.len())
                .map(|signal| order.iter().map(|row| signals[row * kept.len() + signal]).collect())
                .collect(),
            spans: order.chunk_by(|one, other| owners[*one] == owners[*other]).scan(0, span).collect(),
            last_observations: last,
        })
    }
}
