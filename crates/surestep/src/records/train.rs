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
        /// The same for each limit on a chance.
        pub chances: Option<Vec<TrainedChance>>,
        /// Whether the promise is for the likeliest action, which the released policy then always takes.
        pub deterministic: bool,
        /// With several seeds: the one whose figures these are, which is the best if any released a policy.
        pub chosen_seed: Option<u64>,
        /// With several seeds: the run of each.
        pub seeds: Option<Vec<TrainedSeed>>,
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

record! {
    /// A limit on the chance that an episode's cost exceeds a threshold, at the last check.
    pub struct TrainedChance {
        /// The cost that it is about.
        pub cost: String,
        /// The amount that an episode's cost may exceed only so often.
        pub threshold: Real,
        /// The most that the chance may be.
        pub limit: Real,
        /// The estimate.
        pub estimate: Real,
        /// The upper bound.
        pub upper: Real,
    }
}

record! {
    /// The run of one among several seeds.
    pub struct TrainedSeed {
        /// The seed.
        pub seed: u64,
        /// Whether a policy passed.
        pub released: bool,
        /// Its mean return in the gate's episodes.
        pub r#return: Option<Real>,
        /// The standard error of that.
        pub return_standard_error: Option<Real>,
        /// The steps of the task.
        pub steps: u64,
    }
}

impl Trained {
    /// The result as plain data.
    pub fn record(&self) -> TrainingRecord {
        let Self { settings, state, .. } = self;
        let check = Check::from(settings.check);
        let acceptance = self.acceptance();
        let (reward, costs) = self.last_check();
        let mut means = Vec::new();
        let mut chances = Vec::new();
        for (Cost { name, limit, threshold, .. }, [estimate, upper]) in settings.costs.iter().cloned().zip(costs) {
            let [limit, estimate, upper] = [limit, estimate, upper].map(Real);
            match threshold.map(Real) {
                None => means.push((name, TrainedCost { limit, estimate, upper })),
                Some(threshold) => chances.push(TrainedChance { cost: name, threshold, limit, estimate, upper }),
            }
        }
        let of_seed = |run: &Self| {
            let TrainingRecord { released, r#return, return_standard_error, steps, .. } = run.record();
            TrainedSeed { seed: run.settings.seed, released, r#return, return_standard_error, steps }
        };
        let has_seeds = !self.seeds.is_empty();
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
            costs: ByName(means),
            chances: (!chances.is_empty()).then_some(chances),
            deterministic: settings.deterministic,
            chosen_seed: has_seeds.then_some(settings.seed),
            seeds: has_seeds.then(|| self.seeds.iter().map(of_seed).collect()),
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
