//! One update: the natural-gradient step, and the backtracking line search with its four checks.

use surestep_gate::{Verdict, Weights};
use surestep_model::Fault;
use surestep_solve::proposal::Verdict as Feasibility;

use crate::advantages::Batch;
use crate::{Actor, Check, Local, Progress, Rows, Step, Trainer, trust_region_step};

/// The line search shortens a step by this factor, at most this many times.
const BACKTRACK: f64 = 0.8;
const MOST_BACKTRACKS: i32 = 25;
/// The shares of a step that the confidence check tries, and the batches that it may draw for them.
const GATED_FRACTIONS: [f64; 3] = [1.0, 0.5, 0.25];
const GATED_BATCHES: usize = 4;
/// The confidence check leaves one step in this many of the budget for release.
const GATED_RESERVE: u64 = 4 * crate::release::RESERVE;
/// A network's steps shorten over this last share of training, down to this share of their length.
const SETTLING: f64 = 0.3;
const SHORTEST_STEP: f64 = 0.15;
/// The damping that is added to a table's Fisher matrix, shared among its entries, which add up to 1.
const TABLE_DAMPING: f64 = 1e-5;
/// The damping that is added to each diagonal entry of a network's Fisher matrix.
const NETWORK_DAMPING: f64 = 0.1;
/// The iterations of conjugate gradients.
const TABLE_CG_ITERATIONS: usize = 60;
const NETWORK_CG_ITERATIONS: usize = 15;

/// A share of the full step that passed the line search.
struct Passed {
    fraction: f64,
    kl: f64,
    /// The return and the costs that are expected of it.
    predictions: Vec<f64>,
}

/// What a line search starts from.
struct Search<'a> {
    actor: &'a Actor,
    local: &'a dyn Local,
    batch: &'a Batch,
    step: &'a Step,
    promised_gain: f64,
    is_feasible_now: bool,
}

impl Trainer<'_> {
    /// Tries a step from the current policy towards `aims`. If the line search fails, the policy stays as it is.
    pub(crate) fn update(&mut self, batch: &Batch, aims: Vec<f64>, likeliest: Option<Vec<f64>>) -> Result<(), Fault> {
        let actor = self.state.actor.clone();
        let steps = self.state.steps;
        let local = actor.local(&batch.rows, self.settings.fisher_rows);
        let (step, promised_gain) = self.direction(&*local, batch, &aims);
        let now = self.true_totals(&actor);
        let is_feasible_now = now.as_ref().is_some_and(|(_, verdict)| *verdict == Feasibility::Feasible);
        let search = Search { actor: &actor, local: &*local, batch, step: &step, promised_gain, is_feasible_now };
        let mut taken = (0..MOST_BACKTRACKS).find_map(|backtracks| self.judge(&search, BACKTRACK.powi(backtracks)));
        if self.settings.check == Check::Confidence
            && let Some(Passed { fraction, .. }) = taken
        {
            let trials = GATED_FRACTIONS.map(|share| actor.moved(share * fraction, &step.direction));
            let accepted = self.largest_accepted(&trials)?;
            taken = accepted.and_then(|at| self.judge(&search, GATED_FRACTIONS[at] * fraction));
        }
        let no_step = || Passed { fraction: 0.0, kl: 0.0, predictions: batch.totals.clone() };
        let Passed { fraction: step_fraction, kl, predictions } = taken.unwrap_or_else(no_step);
        if step_fraction > 0.0 {
            self.state.actor = actor.moved(step_fraction, &step.direction);
        }
        let truth = now.map(|(totals, _)| totals);
        self.state.progress.push(Progress {
            steps,
            estimates: batch.totals.clone(),
            truth,
            aims,
            predictions,
            step_fraction,
            kl,
            is_recovery: step.is_recovery,
            entropy: Some(local.entropy()).filter(|entropy| entropy.is_finite()),
            critic_losses: batch.critic_losses.iter().map(|loss| loss.min(f64::MAX)).collect(),
            likeliest,
        });
        Ok(())
    }

    /// The KL radius. Full steps on noisy batches keep a network wandering, and the last iterate is the one released.
    fn radius(&self) -> f64 {
        let state = &self.state;
        let end = self.state.train_until.steps;
        let settles = matches!(state.actor, Actor::Neural(_)) && state.stint.attempts == 0;
        let left = end.saturating_sub(state.steps) as f64 / (SETTLING * end.max(1) as f64);
        self.settings.kl_radius * if settles { left.clamp(SHORTEST_STEP, 1.0).powi(2) } else { 1.0 }
    }

    /// Passes this `fraction` of the step if it stays in the trust region, is safe, and gains what it should.
    fn judge(&self, search: &Search<'_>, fraction: f64) -> Option<Passed> {
        let batch = search.batch;
        let trial = search.actor.moved(fraction, &search.step.direction);
        let breach = |totals: &[f64]| {
            totals[1..].iter().zip(&self.settings.costs).map(|(total, cost)| (total - cost.limit).max(0.0)).sum::<f64>()
        };
        let (ratios, kl) = search.local.compare(&trial);
        let surrogate = |(total, advantages): (&f64, &Vec<f64>)| {
            total + ratios.iter().zip(advantages).map(|(ratio, advantage)| (ratio - 1.0) * advantage).sum::<f64>()
        };
        let is_in_region = kl <= self.radius();
        if !is_in_region {
            return None;
        }
        let (totals, keeps_limits) = match self.settings.check {
            Check::Exact => {
                self.true_totals(&trial).map(|(totals, verdict)| (totals, verdict == Feasibility::Feasible))?
            }
            Check::Confidence | Check::Surrogate | Check::Sampled => {
                let totals: Vec<f64> = batch.totals.iter().zip(&batch.advantages).map(surrogate).collect();
                let keeps_limits = breach(&totals) == 0.0;
                (totals, keeps_limits)
            }
        };
        let must_keep_limits = self.settings.check == Check::Exact && search.is_feasible_now;
        let is_safe = keeps_limits || (!must_keep_limits && breach(&totals) < breach(&batch.totals));
        let gains = search.promised_gain <= 0.0 || breach(&batch.totals) > 0.0 || totals[0] > batch.totals[0];
        (is_safe && gains && totals.iter().all(|total| total.is_finite())).then_some(Passed {
            fraction,
            kl,
            predictions: totals,
        })
    }

    /// The step, and the gain in return that its linearisation promises.
    fn direction(&self, local: &dyn Local, batch: &Batch, aims: &[f64]) -> (Step, f64) {
        let mut gradients = local.gradients(&batch.advantages);
        let objective = gradients.remove(0);
        let diagonal = local.diagonal();
        let is_table = diagonal.is_some();
        let damping = if is_table { TABLE_DAMPING / objective.len() as f64 } else { NETWORK_DAMPING };
        let iterations = if is_table { TABLE_CG_ITERATIONS } else { NETWORK_CG_ITERATIONS };
        let diagonal: Option<Vec<f64>> =
            diagonal.map(|entries| entries.into_iter().map(|entry| entry + damping).collect());
        let product = |direction: &[f64]| {
            local.fisher(direction).into_iter().zip(direction).map(|(entry, change)| entry + damping * change).collect()
        };
        let constraints: Vec<(f64, Vec<f64>)> =
            batch.totals[1..].iter().zip(aims).map(|(total, aim)| total - aim).zip(gradients).collect();
        let step =
            trust_region_step(&objective, &constraints, self.radius(), &product, diagonal.as_deref(), iterations);
        let gain = surestep_linalg::dot(&objective, &step.direction);
        (step, gain)
    }

    /// The first of `trials` that the gate accepts on fresh episodes of the current policy.
    fn largest_accepted(&mut self, trials: &[Actor]) -> Result<Option<usize>, Fault> {
        let first = self.state.gated_steps;
        let mut gates = (first..)
            .take(trials.len())
            .map(|j| self.gate(self.settings.shares_of_step(j), Weights::Unbounded))
            .collect::<Result<Vec<_>, _>>()?;
        self.state.gated_steps += trials.len() as u64;
        let first_draw = self.reserve_draws(GATED_BATCHES as u64)?;
        let mut accepted = None;
        for draw in (first_draw..).take(GATED_BATCHES) {
            let current = self.state.actor.clone();
            let budget = self.settings.steps - self.settings.steps / GATED_RESERVE;
            let Some(episodes) = self.episodes(&current, self.settings.batch, budget, draw)? else { break };
            let rows = Rows {
                observations: episodes.observations.clone(),
                actions: episodes.actions.clone(),
                weights: vec![1.0; episodes.steps()],
            };
            let local = current.local(&rows, 1);
            for (at, (gate, trial)) in gates.iter_mut().zip(trials).enumerate().take(accepted.unwrap_or(usize::MAX)) {
                self.feed(gate, &episodes, Some(&local.compare(trial).0))?;
                if gate.verdict() == Verdict::Accept {
                    accepted = Some(at);
                    break;
                }
            }
            if accepted == Some(0) || gates.iter().all(|gate| gate.verdict() == Verdict::Reject) {
                break;
            }
        }
        Ok(accepted)
    }
}
