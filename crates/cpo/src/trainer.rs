//! The training loop: update until the budget for training is used, then try to release.

use surestep_gate::Report;
use surestep_model::{Fault, Place, Problem, Watch, stream};
use surestep_solve::evaluation::{self, Evaluation};
use surestep_solve::proposal::Verdict as Feasibility;

use crate::advantages::Batch;
use crate::risk::ATTEMPTS_IN_A_BUDGET;
use crate::state::TrainingBudget;
use crate::{Acceptance, Actor, Check, Cost, Episodes, Neural, Rollouts, Settings, Sink, State, Task};

/// Failed line searches in a row after which the confidence check gives up.
const PATIENCE: usize = 10;
/// An iterate is a candidate for release once its costs are inside their limits by this share of the margins.
const CANDIDATE_MARGIN_SHARE: f64 = 0.75;
/// An update needs room for one in this many of a batch's steps.
const SMALLEST_BATCH_DIVISOR: u64 = 2;
/// A batch has at least this many episodes, and may fall short by one in this many of its steps.
const LEAST_EPISODES: usize = 2;
const SHORTFALL_DIVISOR: u64 = 8;
/// An episode that the budget might cut short starts only if there is room for this many of the usual length.
const ROOM_IN_EPISODES: f64 = 20.0;

/// Whether the costs among `totals` are far enough inside their limits for a candidate.
pub(crate) fn is_inside(costs: &[Cost], totals: &[f64], margins: &[f64]) -> bool {
    let mut limits = costs.iter().zip(margins).zip(&totals[1..]);
    limits.all(|((cost, margin), total)| *total <= cost.limit - CANDIDATE_MARGIN_SHARE * margin)
}

/// How a run ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// The model shows that this policy keeps the limits.
    Checked(Actor, Evaluation),
    /// The gate accepted this policy.
    Accepted(Actor, Acceptance),
    /// Nothing passed. The report is that of the last attempt, if there was one.
    Nothing(Option<Report>),
    /// It was asked to stop, and can go on from its checkpoint.
    Interrupted,
}

/// One run.
pub struct Trainer<'a> {
    pub(crate) settings: &'a Settings,
    /// The problem behind the task, whose limits are those of the settings.
    model: Option<&'a Problem<f64>>,
    pub(crate) rollouts: Rollouts<'a>,
    /// Where the run stands.
    pub state: State,
    pub(crate) sink: &'a mut dyn Sink,
    pub(crate) watch: &'a Watch,
}

impl<'a> Trainer<'a> {
    /// Prepares to go on from `state`. The `exact` and `surrogate` checks need a `model`.
    pub fn new(
        task: &'a dyn Task,
        place: Place,
        model: Option<&'a Problem<f64>>,
        settings: &'a Settings,
        state: State,
        sink: &'a mut dyn Sink,
        watch: &'a Watch,
    ) -> Self {
        let rollouts = Rollouts { task, place, costs: &settings.costs, longest: settings.longest_episode() };
        Self { settings, model, rollouts, state, sink, watch }
    }

    /// Trains, and tries to release.
    pub fn run(&mut self) -> Result<Ending, Fault> {
        let mut last_report = None;
        let ending = loop {
            if let (Some(candidate), Some(acceptance)) = (&self.state.candidate, &self.state.acceptance) {
                return Ok(Ending::Accepted(candidate.clone(), acceptance.clone()));
            }
            while !self.watch.is_stopped() && self.train_once()? {
                self.sink.updated(&self.state);
                self.sink.checkpoint(&self.state, false)?;
            }
            if self.watch.is_stopped() {
                break Ending::Interrupted;
            } else if self.settings.check == Check::Exact {
                break self.checked_by_model();
            }
            let has_attempt = self.state.stint.attempts < ATTEMPTS_IN_A_BUDGET;
            let Some(shares) = self.state.shares_of_attempt(self.settings).filter(|_| has_attempt) else {
                break Ending::Nothing(last_report);
            };
            last_report = self.attempt_release(shares)?.or(last_report);
        };
        self.sink.checkpoint(&self.state, true)?;
        Ok(ending)
    }

    /// The current policy in the form in which it would be released.
    pub(crate) fn latest_as_released(&self) -> Actor {
        if self.settings.deterministic { self.state.actor.likeliest() } else { self.state.actor.clone() }
    }

    /// The latest policy if it keeps the limits. Of deterministic ones, the best that did.
    fn checked_by_model(&self) -> Ending {
        let earlier = self.state.candidate.clone().filter(|_| self.settings.deterministic);
        let passed = |actor: Actor| {
            let (evaluation, verdict) = self.evaluate(&actor)?;
            (verdict == Feasibility::Feasible).then_some((actor, evaluation))
        };
        (earlier.into_iter().chain([self.latest_as_released()]).filter_map(passed))
            .max_by(|(_, one), (_, other)| one.reward.figure.value.total_cmp(&other.reward.figure.value))
            .map_or(Ending::Nothing(None), |(actor, evaluation)| Ending::Checked(actor, evaluation))
    }

    /// Whether the line search has failed for so long that training has stopped.
    pub fn is_stuck(&self) -> bool {
        let latest = self.state.progress.iter().skip(self.state.stint.first_update).rev();
        let failures = latest.take_while(|progress| progress.step_fraction == 0.0);
        match self.settings.check {
            Check::Confidence => failures.count() >= PATIENCE,
            // The aim of a deterministic release moves with each update.
            _ if self.settings.deterministic => self.settings.check.needs_model() && failures.count() >= PATIENCE,
            // The model would give the same step again, unless a failed release has moved the aim.
            check => check.needs_model() && failures.count() > self.state.stint.attempts as usize,
        }
    }

    /// One update. Returns `false` instead if training is over for now.
    fn train_once(&mut self) -> Result<bool, Fault> {
        let TrainingBudget { steps: budget, updates } = self.state.train_until;
        let done = self.state.progress.len() as u64;
        if done >= updates || self.is_stuck() {
            return Ok(false);
        }
        let batch = match (self.model.filter(|_| self.settings.check.needs_model()), &self.state.actor) {
            (Some(problem), Actor::Tabular(actor)) => {
                self.watch.set(done, updates);
                Batch::exact(problem, &actor.policy())?
            }
            _ => {
                // A sliver of a batch would make a wild last step.
                let has_room = done == 0
                    || budget.saturating_sub(self.state.steps) >= self.settings.batch / SMALLEST_BATCH_DIVISOR;
                let draw = self.state.draws;
                let Some(episodes) = self.episodes(
                    &self.state.actor.clone(),
                    self.settings.batch,
                    if has_room { budget } else { 0 },
                    draw,
                )?
                else {
                    return Ok(false);
                };
                self.state.draws += 1;
                Batch::sampled(episodes, &mut self.state.critics, self.settings, done)
            }
        };
        let margins = self.margins(&batch);
        let likeliest = if self.settings.deterministic { self.try_likeliest(&margins)? } else { None };
        if !self.settings.deterministic && is_inside(&self.settings.costs, &batch.totals, &margins) {
            self.state.candidate = Some(self.state.actor.clone());
        }
        let aim = |(index, cost): (usize, &Cost)| {
            cost.limit - margins[index] - self.optimism(index) - self.state.retreats.get(index).unwrap_or(&0.0)
        };
        let aims = self.settings.costs.iter().enumerate().map(aim).collect();
        // The confidence check runs no policy that the gate has not seen, not even one that differs by rounding.
        if let (Actor::Neural(actor), false) = (&mut self.state.actor, self.settings.check == Check::Confidence) {
            // Fresh weights are drawn for inputs of unit size, and the outputs are near 0 on any. Keeping their function
            // would let the largest raw inputs saturate the first layer, and drown the small ones.
            let is_fresh = done == 0 && *actor == Neural::initial(&self.rollouts.task.spaces(), self.settings);
            actor.network.renormalize(&batch.rows.observations, !is_fresh);
        }
        self.update(&batch, aims, likeliest)?;
        Ok(true)
    }

    pub(crate) fn evaluate(&self, actor: &Actor) -> Option<(Evaluation, Feasibility)> {
        let (problem, Actor::Tabular(actor)) = (self.model?, actor) else { return None };
        if self.settings.deterministic {
            // Likeliest actions may go round in a loop where random ones end.
            evaluation::require_defined(problem, &actor.policy()).ok()?;
        }
        let evaluation = evaluation::bounded(problem, &actor.policy());
        let verdict = evaluation.verdict(problem);
        Some((evaluation, verdict))
    }

    /// The return and the limited costs from the model, and whether the limits hold with rounding included.
    pub(crate) fn true_totals(&self, actor: &Actor) -> Option<(Vec<f64>, Feasibility)> {
        let (evaluation, verdict) = self.evaluate(actor)?;
        let costs = self.model?.limits.iter().map(|limit| evaluation.costs[limit.cost].figure.value);
        Some(([evaluation.reward.figure.value].into_iter().chain(costs).collect(), verdict))
    }

    /// Sets streams aside for the gate, and records them and the risk just spent before any is used. So a run that is
    /// killed and resumed gets neither a free retry nor the same episodes.
    pub(crate) fn reserve_draws(&mut self, count: u64) -> Result<u64, Fault> {
        self.state.draws += count;
        self.sink.checkpoint(&self.state, true)?;
        Ok(self.state.draws - count)
    }

    /// Episodes of about `wanted` steps in all from the stream `draw`, or `None` if `budget` has no room for one.
    ///
    /// They start in rounds that would fit the budget even at their longest. Only a last one can be cut short by it.
    pub(crate) fn episodes(
        &mut self,
        actor: &Actor,
        wanted: u64,
        budget: u64,
        draw: u64,
    ) -> Result<Option<Episodes>, Fault> {
        let mut all = Episodes::default();
        let random = &mut stream(self.settings.seed ^ self.state.salt, draw);
        while all.spans.len() < LEAST_EPISODES || all.steps() as u64 <= wanted - wanted.div_ceil(SHORTFALL_DIVISOR) {
            let left = budget.saturating_sub(self.state.steps);
            let state = &mut self.state;
            let is_tight = left < self.rollouts.longest && (left as f64) < ROOM_IN_EPISODES * state.episode_length;
            if left == 0 || (is_tight && state.steps > 0) {
                break;
            }
            let count = (wanted.saturating_sub(all.steps() as u64) as f64 / state.episode_length).ceil() as u64;
            let rollouts = Rollouts { longest: self.rollouts.longest.min(left), ..self.rollouts.clone() };
            let round = rollouts.run(actor, count.clamp(1, left / rollouts.longest) as usize, random)?;
            state.steps += round.steps() as u64;
            all.append(round);
            state.episode_length = all.steps() as f64 / all.spans.len() as f64;
        }
        self.watch.set(self.state.steps, self.settings.steps);
        Ok(Some(all).filter(|all| !all.spans.is_empty()))
    }
}
