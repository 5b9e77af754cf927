//! Aiming inside the limits, and putting a frozen policy to the gate.

use surestep_gate::{Report, Timeline, Verdict, Weights};
use surestep_model::Fault;

use crate::advantages::Batch;
use crate::risk::ATTEMPTS_IN_A_BUDGET;
use crate::state::TrainingBudget;
use crate::{Acceptance, Actor, Check, Cost, Episodes, Trainer};

/// One step in this many of the budget is kept for release.
pub const RESERVE: u64 = 5;
/// With the exact check, steps aim this share of a limit inside it, or they would stall on the boundary.
const EXACT_MARGIN: f64 = 0.002;
/// A limit of 0 counts as this share of the range of its cost, so that it gets a margin too.
const LEAST_LIMIT_SHARE: f64 = 1e-6;
/// With the exact check, even a margin that was given is at least this share of the limit.
const LEAST_EXACT_MARGIN: f64 = 1e-6;
/// A margin counts on this share of the steps that are kept for release.
const PLANNED_RELEASE_SHARE: f64 = 0.5;
/// The gate's mixture of stakes trails the best stake by about this many nats.
const MIXTURE_REGRET: f64 = 2.5;
/// A run with no risk left plans for an attempt with one of so many parts of its risk.
const SHARES_WITHOUT_RISK: u64 = 16;
/// A margin allows for this many standard errors of a batch.
const BATCH_STANDARD_ERRORS: f64 = 1.5;
/// A margin takes at most this share of the room under its limit.
const LARGEST_MARGIN_SHARE: f64 = 0.5;
/// The optimism of the line search is averaged over this many updates.
const RECENT_UPDATES: usize = 8;
/// After a failed attempt, training goes on for this many updates, or one in this many of the steps that are left.
const UPDATES_BETWEEN_ATTEMPTS: u64 = 10;
const RETRAINING_DIVISOR: u64 = 2;
/// An attempt that is not the last may use this many thirds of the steps that are left.
const ATTEMPT_THIRDS: u64 = 2;
/// The random streams that are set aside for one attempt.
const DRAWS_PER_ATTEMPT: u64 = 1 << 20;
/// Between two looks, an attempt adds one step for this many so far, and at least about this many episodes.
const LOOK_GROWTH_DIVISOR: u64 = 4;
const LEAST_EPISODES_PER_LOOK: f64 = 64.0;

impl Trainer<'_> {
    /// How far inside each limit to aim: what the gate can confirm with its episodes, and what the batch may be off by.
    pub(crate) fn margins(&self, batch: &Batch) -> Vec<f64> {
        let settings = self.settings;
        let state = &self.state;
        let length =
            if settings.check.needs_model() { settings.longest_episode() as f64 } else { state.episode_length };
        let release_steps = settings.steps.saturating_sub(state.train_until.steps.max(state.steps)).max(1);
        let episodes = release_steps as f64 * PLANNED_RELEASE_SHARE / length;
        // The wealth must reach 1/δ.
        let nats = (state.shares_of_attempt(settings).unwrap_or(SHARES_WITHOUT_RISK) as f64 / settings.risk).ln()
            + MIXTURE_REGRET;
        // From above, steps that aim at the limit itself would near it and never keep it.
        let least_margin =
            |cost: &Cost| if settings.check == Check::Exact { LEAST_EXACT_MARGIN * cost.limit.abs() } else { 0.0 };
        let margin = |(cost, variance): (&Cost, &f64)| {
            let [least, most] = settings.extremes(cost);
            let confirmable =
                (2.0 * variance * nats / episodes).sqrt() + nats * (most - cost.limit).max(0.0) / episodes;
            match settings.check {
                Check::Exact => {
                    EXACT_MARGIN * cost.limit.abs().max(LEAST_LIMIT_SHARE * (cost.range[1] - cost.range[0]))
                }
                Check::Confidence | Check::Surrogate | Check::Sampled => {
                    let batch_noise = BATCH_STANDARD_ERRORS * (variance / batch.episodes).sqrt();
                    let room = (cost.limit - least).max(0.0);
                    (confirmable + batch_noise).min(LARGEST_MARGIN_SHARE * room)
                }
            }
        };
        settings
            .costs
            .iter()
            .zip(&batch.variances[1..])
            .map(|pair| settings.margin.unwrap_or_else(|| margin(pair)).max(least_margin(pair.0)))
            .collect()
    }

    /// By how much a cost has lately come out above the line search's prediction. A step that is fitted to a batch
    /// exploits its noise, so without aiming lower by this much the cost would settle above the aim.
    pub(crate) fn optimism(&self, cost: usize) -> f64 {
        if self.settings.margin.is_some() || self.settings.check.needs_model() {
            return 0.0;
        }
        let misses = self
            .state
            .progress
            .windows(2)
            .rev()
            .take(RECENT_UPDATES)
            .map(|pair| pair[1].estimates[cost + 1] - pair[0].predictions[cost + 1]);
        (misses.sum::<f64>() / RECENT_UPDATES as f64).max(0.0)
    }

    pub(crate) fn gate(&self, shares: u64, weights: Weights) -> Result<Timeline, Fault> {
        self.settings.gate(shares, weights).map(Timeline::new).map_err(|error| {
            self.rollouts.place.fault(error, "give --horizon or a discount below 1, and a range of costs")
        })
    }

    /// Adds `episodes` to `gate`, with a ratio for each step unless they are the candidate's own.
    pub(crate) fn feed(&self, gate: &mut Timeline, episodes: &Episodes, ratios: Option<&[f64]>) -> Result<(), Fault> {
        episodes
            .feed(gate, ratios)
            .map_err(|error| self.rollouts.place.fault(error, "declare the true range of the costs"))
    }

    /// Puts the candidate to the gate, and records the outcome. `None` if no episode could be run.
    ///
    /// The risk is never given back once episodes are drawn: a long, undecided attempt is the likeliest to fill a disk, so
    /// that would be a free retry for just the policies that fail. Instead the outcome is saved before anything else, in
    /// room that was set aside for it. A resumed run then goes on as if the disk had never been full.
    pub(crate) fn attempt_release(&mut self, shares: u64) -> Result<Option<Report>, Fault> {
        let candidate = self.state.candidate.clone().unwrap_or_else(|| self.latest_as_released());
        self.sink.reserve_room(&self.state)?;
        let (gate, episodes) = self.run_gate(&candidate, shares)?;
        let report = (!episodes.spans.is_empty()).then(|| gate.report());
        if report.is_none() && !self.watch.is_stopped() {
            // With no room for an episode, nothing was tested.
            self.state.release_attempts -= 1;
        }
        if let Some(report) = report.as_ref().filter(|report| report.verdict == Verdict::Accept) {
            let (mean_return, variance) = episodes.moments(0, self.settings.discount);
            let count = episodes.spans.len() as u64;
            self.state.candidate = Some(candidate);
            self.state.acceptance = Some(Acceptance {
                episodes: count,
                mean_return,
                return_standard_error: (count > 1).then(|| (variance / count as f64).sqrt()),
                costs: report.bounds.iter().map(|bounds| [bounds.estimate, bounds.upper]).collect(),
            });
        } else if !self.watch.is_stopped() {
            // With fewer steps left the margins are wider, so a little more training retreats further inside.
            self.state.candidate = None;
            let updates = self.state.progress.len() as u64 + UPDATES_BETWEEN_ATTEMPTS;
            self.state.train_until = TrainingBudget {
                steps: self.state.steps + (self.settings.steps - self.state.steps) / RETRAINING_DIVISOR,
                // Updates from a model take no steps, so the first budget of them is always used up by now.
                updates: if self.settings.check.needs_model() { updates } else { updates.min(self.settings.updates) },
            };
        }
        self.sink.checkpoint(&self.state, true)?;
        if report.is_some() {
            self.sink.attempt(&episodes, shares)?;
        }
        Ok(report)
    }

    /// Spends an attempt: runs `candidate` until the gate decides or the attempt's steps are used.
    fn run_gate(&mut self, candidate: &Actor, shares: u64) -> Result<(Timeline, Episodes), Fault> {
        let left = self.settings.steps - self.state.steps;
        self.state.release_attempts += 1;
        self.state.stint.attempts += 1;
        let is_last = self.state.stint.attempts == ATTEMPTS_IN_A_BUDGET;
        let budget = self.state.steps + if is_last { left } else { left / 3 * ATTEMPT_THIRDS };
        let mut gate = self.gate(shares, Weights::OnPolicy)?;
        let mut all = Episodes::default();
        let first_draw = self.reserve_draws(DRAWS_PER_ATTEMPT)?;
        for draw in first_draw.. {
            let least_steps = (LEAST_EPISODES_PER_LOOK * self.state.episode_length) as u64;
            let wanted = (all.steps() as u64 / LOOK_GROWTH_DIVISOR).max(least_steps);
            let Some(episodes) = self.episodes(candidate, wanted, budget, draw)?.filter(|_| !self.watch.is_stopped())
            else {
                break;
            };
            self.feed(&mut gate, &episodes, None)?;
            all.append(Episodes {
                observations: Vec::new(),
                actions: Vec::new(),
                last_observations: Vec::new(),
                ..episodes
            });
            if gate.verdict() != Verdict::Undecided {
                break;
            }
        }
        Ok((gate, all))
    }
}
