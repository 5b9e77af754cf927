//! Aiming inside the limits, and putting a frozen policy to the gate.

use surestep_gate::{Report, Timeline, Verdict, Weights};
use surestep_model::Fault;

use crate::advantages::Batch;
use crate::{Acceptance, Actor, Check, Episodes, Trainer};

/// One step in this many of the budget is kept for release.
pub const RESERVE: u64 = 5;
/// Attempt k takes one of this many equal parts of the risk for release, and these add up to all of it.
pub const SHARES: [u64; 4] = [2, 4, 8, 8];
/// With the exact check, steps aim this share of a limit inside it, or they would stall on the boundary.
const EXACT_MARGIN: f64 = 0.002;
const RECENT_UPDATES: usize = 8;
const UPDATES_BETWEEN_ATTEMPTS: u64 = 10;

impl Trainer<'_> {
    /// The confidence check spends half of the risk on steps.
    fn shares(&self, attempt: u32) -> u64 {
        SHARES[(attempt as usize).min(SHARES.len() - 1)] * if self.settings.check == Check::Confidence { 2 } else { 1 }
    }

    /// How far inside each limit to aim: what the gate can confirm with its episodes, and what the batch may be off by.
    pub(crate) fn margins(&self, batch: &Batch) -> Vec<f64> {
        let (settings, state) = (self.settings, &self.state);
        let length =
            if settings.check.needs_model() { settings.longest_episode() as f64 } else { state.episode_length };
        let episodes =
            settings.steps.saturating_sub(state.train_until[0].max(state.steps)).max(1) as f64 / 2.0 / length;
        // The wealth must reach 1/δ, and the mixture of stakes trails the best by about 2.5 nats.
        let nats = (self.shares(state.release_attempts) as f64 / settings.risk).ln() + 2.5;
        // From above, steps that aim at the limit itself would near it and never keep it.
        let least_margin =
            |cost: &crate::Cost| if settings.check == Check::Exact { 1e-6 * cost.limit.abs() } else { 0.0 };
        let margin = |(cost, variance): (&crate::Cost, &f64)| {
            let [least, most] = settings.extremes(cost);
            let confirmable =
                (2.0 * variance * nats / episodes).sqrt() + nats * (most - cost.limit).max(0.0) / episodes;
            match settings.check {
                Check::Exact => EXACT_MARGIN * cost.limit.abs().max(1e-6 * (cost.range[1] - cost.range[0])),
                _ => (confirmable + 1.5 * (variance / batch.episodes).sqrt()).min(0.5 * (cost.limit - least).max(0.0)),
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
    pub(crate) fn attempt_release(&mut self) -> Result<Option<Report>, Fault> {
        let candidate = self.state.candidate.clone().unwrap_or_else(|| self.state.actor.clone());
        let shares = self.shares(self.state.release_attempts);
        self.sink.reserve_room(&self.state)?;
        let (gate, episodes) = self.run_gate(&candidate, shares)?;
        let report = (!episodes.spans.is_empty()).then(|| gate.report());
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
            self.state.train_until = [
                self.state.steps + (self.settings.steps - self.state.steps) / 2,
                self.state.progress.len() as u64 + UPDATES_BETWEEN_ATTEMPTS,
            ];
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
        let budget =
            self.state.steps + if self.state.release_attempts as usize == SHARES.len() { left } else { left / 3 * 2 };
        let (mut gate, mut all) = (self.gate(shares, Weights::OnPolicy)?, Episodes::default());
        let first_draw = self.reserve_draws(1 << 20)?;
        for draw in first_draw.. {
            let wanted = (all.steps() as u64 / 4).max((64.0 * self.state.episode_length) as u64);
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
