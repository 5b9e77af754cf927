//! What a log shows against the assumptions, with the likely cause and what to do.

use surestep_stacks::{Factor, Objection};

use super::Findings;

const CROSSED: &str = "A lower bound is above its upper bound, so the log contradicts an assumption. Check that the state \
     leaves nothing out, that no row was dropped or moved for its outcome, and that the declared caps hold.";

impl Findings {
    /// The names of the state and the action where `objection` is plainest.
    pub(crate) fn pair_of(&self, objection: &Objection) -> Option<(&str, &str)> {
        objection.pair.map(|(state, action)| (self.states.get(state as usize), self.actions.get(action as usize)))
    }

    pub(crate) fn explain(&self, objection: &Objection) -> String {
        let Some((state, action)) = self.pair_of(objection) else {
            return "The first states of episodes change along the log. If the log was sorted, restore the order of \
                    time. Otherwise say where episodes start in deployment, with --start."
                .to_owned();
        };
        let left_out = "The state probably leaves something out. Add that to the state, in the log and in the policy.";
        let drift = "The dynamics may have changed, or the log was sorted or filtered. Restore every row in the order \
                     of time. If the task changed on a known date, give only the logs since then.";
        let (factor, advice) = match objection.factor {
            Factor::PreviousState => ("the state before", left_out),
            Factor::PreviousAction => ("the action before", left_out),
            Factor::PreviousAmounts => ("the costs or the reward of the step before", left_out),
            Factor::Step => (
                "how far the episode has come",
                "If a time limit is logged as terminated, log it as truncated instead, with its next state. If the \
                 task itself changes with time, add the time to the state.",
            ),
            Factor::Period => ("the part of the log that the row is in", drift),
            Factor::Recency => ("how near the row is to the end of the log", drift),
        };
        format!("What follows {action:?} in {state:?} depends on {factor}. {advice}")
    }

    /// Why there is no verdict, if the log is in doubt. Of the objections with one likely cause, the plainest speaks.
    pub(super) fn doubts(&self) -> Vec<String> {
        let cause = |it: &Objection| (it.pair.is_none(), it.factor.is_drift(), it.factor == Factor::Step);
        let objections = &self.judgement.objections;
        let is_plainest =
            |(at, it): &(usize, &Objection)| objections[..*at].iter().all(|other| cause(other) != cause(it));
        let explained = objections.iter().enumerate().filter(is_plainest).map(|(_, it)| self.explain(it));
        explained.chain((objections.is_empty() && self.judgement.is_inconsistent).then(|| CROSSED.to_owned())).collect()
    }
}
