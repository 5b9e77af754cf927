//! The record of `train`.

use surestep_cpo::{Cost, Ending};

use super::declaration::{record, serialize_as_record};
use super::{ByName, Check, Evidence, Real, Sentence};
use crate::Trained;

record! {
    /// The answer of `train`.
    pub struct TrainingRecord {
        /// Whether a policy passed, and is in the run's folder.
        pub released: bool,
        /// What the promise rests on.
        pub evidence: Evidence,
        /// The confidence over the whole run, unless the model gave the promise.
        pub confidence: Option<Real>,
        /// The discount of the return and of the limits.
        pub discount: Real,
        /// The steps that the promise covers. Without one, it covers whole episodes.
        pub horizon: Option<u64>,
        /// The released policy's return, which is no part of the promise.
        pub r#return: Option<Real>,
        /// A pair around the return, if it comes from the model.
        pub return_bounds: Option<[Real; 2]>,
        /// Its standard error, if it is the mean of the gate's episodes.
        pub return_standard_error: Option<Real>,
        /// The number of those episodes.
        pub return_episodes: Option<u64>,
        /// The most steps that each could have.
        pub return_horizon: Option<u64>,
        /// The released policy's costs, or those at the last attempt.
        pub costs: ByName<TrainedCost>,
        /// How each step was checked.
        pub check: Check,
        /// The updates of the policy.
        pub updates: usize,
        /// The steps of the task.
        pub steps: u64,
        /// How often the gate was asked to release a policy.
        pub release_attempts: u32,
        /// With a model: the steps that went from a feasible policy to an infeasible one.
        pub times_fooled: Option<usize>,
        /// Whether the run was stopped before its end.
        pub interrupted: bool,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns, arrays and costs that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// One cost of a policy at its last check.
    pub struct TrainedCost {
        /// The limit.
        pub limit: Real,
        /// The estimate.
        pub estimate: Real,
        /// The upper bound.
        pub upper: Real,
    }
}

impl Trained {
    /// The result as plain data.
    pub fn record(&self) -> TrainingRecord {
        let Self { settings, state, .. } = self;
        let check = Check::from(settings.check);
        let acceptance = self.acceptance();
        let (reward, costs) = self.last_check();
        let cost = |(cost, [estimate, upper]): (&Cost, [f64; 2])| {
            (cost.name.clone(), TrainedCost { limit: Real(cost.limit), estimate: Real(estimate), upper: Real(upper) })
        };
        TrainingRecord {
            released: self.released().is_some(),
            evidence: self.evidence().into(),
            confidence: (check != Check::Exact).then_some(Real(1.0 - settings.risk)),
            discount: Real(settings.discount),
            horizon: settings.horizon,
            r#return: reward.map(Real),
            return_bounds: self.return_bounds().map(|bounds| bounds.map(Real)),
            return_standard_error: acceptance.and_then(|accepted| accepted.return_standard_error).map(Real),
            return_episodes: acceptance.map(|accepted| accepted.episodes),
            return_horizon: acceptance.is_some().then(|| settings.longest_episode()),
            costs: settings.costs.iter().zip(costs).map(cost).collect(),
            check,
            updates: state.progress.len(),
            steps: state.steps,
            release_attempts: state.release_attempts,
            times_fooled: self.times_fooled(),
            interrupted: matches!(self.ending, Ending::Interrupted),
            notes: Sentence::each(&self.notes()),
            ignored: self.ignored.clone(),
        }
    }
}

serialize_as_record!(Trained);
