//! Training for a deterministic release. Learning needs random actions, so each iterate's likeliest actions are tried
//! apart, and the steps retreat for as long as those cost too much.

use surestep_model::Fault;
use surestep_solve::proposal::Verdict as Feasibility;

use crate::trainer::is_inside;
use crate::{Actor, Cost, Trainer};

/// The likeliest actions get one step for this many of a batch.
const TRIAL_DIVISOR: u64 = 4;
/// A retreat changes by this share of the likeliest actions' excess over their aim.
const RETREAT_GAIN: f64 = 0.3;
/// In sizes of the limit: the least and the greatest excess that counts, and the longest retreat.
const COUNTED_EXCESS: [f64; 2] = [-0.2, 0.5];
const LONGEST_RETREAT: f64 = 2.0;
/// The size of a limit is at least this share of the range of its cost.
const LEAST_SIZE_SHARE: f64 = 0.01;

impl Trainer<'_> {
    /// The return and costs of the current policy's likeliest actions, unless the budget has no room to try them.
    /// They become the candidate if they keep the `margins`.
    pub(crate) fn try_likeliest(&mut self, margins: &[f64]) -> Result<Option<Vec<f64>>, Fault> {
        let settings = self.settings;
        let actor = self.state.actor.likeliest();
        let totals = if settings.check.needs_model() {
            self.true_totals(&actor).map(|(totals, _)| totals)
        } else {
            self.state.draws += 1;
            let wanted = settings.batch.div_ceil(TRIAL_DIVISOR);
            let episodes = self.episodes(&actor, wanted, self.state.train_until.steps, self.state.draws - 1)?;
            episodes.map(|episodes| episodes.totals(settings).0)
        };
        let Some(totals) = totals.filter(|totals| totals.iter().all(|total| total.is_finite())) else {
            return Ok(None);
        };
        self.state.retreats.resize(settings.costs.len(), 0.0);
        for (index, cost) in settings.costs.iter().enumerate() {
            let size = size_of(cost);
            let excess = (totals[index + 1] - (cost.limit - margins[index]))
                .clamp(COUNTED_EXCESS[0] * size, COUNTED_EXCESS[1] * size);
            let retreat = &mut self.state.retreats[index];
            *retreat = (*retreat + RETREAT_GAIN * excess).clamp(0.0, LONGEST_RETREAT * size);
        }
        let is_fit = match settings.check {
            crate::Check::Exact => self.evaluate(&actor).is_some_and(|(_, verdict)| verdict == Feasibility::Feasible),
            _ => is_inside(&settings.costs, &totals, margins),
        };
        if is_fit && !self.has_better_candidate(totals[0]) {
            self.state.candidate = Some(actor);
        }
        Ok(Some(totals))
    }

    /// Likeliest actions flip as a policy moves, so the latest need not be the best. Only a model can tell.
    fn has_better_candidate(&self, return_now: f64) -> bool {
        let return_of = |candidate: &Actor| self.true_totals(candidate).map(|(totals, _)| totals[0]);
        self.settings.check.needs_model() && self.state.candidate.as_ref().and_then(return_of) > Some(return_now)
    }
}

fn size_of(cost: &Cost) -> f64 {
    let range = if cost.threshold.is_some() { 1.0 } else { cost.range[1] - cost.range[0] };
    cost.limit.abs().max(LEAST_SIZE_SHARE * range)
}
