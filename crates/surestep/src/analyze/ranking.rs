//! Ranks fixes by the error that their sampled runs reach. A fix that is stable may still be too slow to be of use.

use rayon::prelude::*;
use surestep_learn::{Outcome, Plan, Setting, Sweep};
use surestep_model::{Problem, Signal, Watch};
use surestep_numeric::{Number, Rational, round_down};
use surestep_stability::{Change, Fix, Sampling, Settings};

/// The runs of each fix at each step size.
pub const TRIAL_RUNS: u64 = 2;
const MOST_STEPS: u64 = 1_000_000;
/// The usual limit on steps × features².
const USUAL_WORK: u64 = 64 * MOST_STEPS;
/// Smaller steps leave less noise. So many are tried, each a quarter of the last.
const STEP_SIZES: i32 = 6;
/// The error is read so many times, and those of the last tenth are averaged.
const READINGS: u64 = 200;
/// Errors below this share of the initial one are equally good.
const NEGLIGIBLE: f64 = 1e-4;

/// What sampled runs of one fix reached.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The step size that did best, which is at most the safe one.
    pub step_size: Rational,
    /// The root mean square value error at that step size, over the last tenth of the steps.
    pub error: f64,
    /// The error before the first step.
    pub initial_error: f64,
}

/// The seeded runs that ordered the fixes.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// The steps of each run.
    pub steps: u64,
    /// A trial for each fix, in their order.
    pub trials: Vec<Trial>,
    /// Whether to use the first fix: it keeps the discount, and its error fell or is near 0.
    pub recommends_first: bool,
}

impl Trial {
    /// Whether next to nothing is left of the initial error.
    pub fn is_near_zero(&self) -> bool {
        self.error <= NEGLIGIBLE * self.initial_error
    }

    fn rank(&self) -> f64 {
        self.error.max(NEGLIGIBLE * self.initial_error)
    }
}

/// The greatest power of ten that the usual work allows.
pub fn usual_steps(feature_count: usize) -> u64 {
    10u64.pow((USUAL_WORK / (feature_count as u64).pow(2)).clamp(1_000, MOST_STEPS).ilog10())
}

/// The `problem` as sampled runs take it, with an error at their start.
pub fn for_trials(problem: &Problem<Rational>) -> Option<Problem<f64>> {
    let mut problem = problem.to_doubles();
    let prediction = problem.prediction.as_mut()?;
    if problem.mdp.amounts(Signal::Reward).iter().all(|reward| *reward == 0.0) {
        // From zero there would be no error to lower.
        prediction.initial_weights.get_or_insert(vec![1.0; prediction.feature_count]);
    }
    Some(problem)
}

/// The sampled learner whose expected update has these `settings`.
pub fn learner(settings: &Settings, step_size: f64) -> Option<Setting> {
    let method = surestep_learn::Method::of_prediction().find(|method| method.expected() == Some(settings.method))?;
    Some(Setting {
        lambda: settings.lambda.to_double(),
        eta: settings.eta.to_double(),
        ..Setting::new(method, step_size)
    })
}

/// Sorts `fixes`, best first. Those that change the discount answer another question, and come last.
pub fn rank(
    problem: &Problem<Rational>,
    fixes: &mut Vec<Fix>,
    sampling: Sampling,
    steps: u64,
    seed: u64,
) -> Option<Ranking> {
    if fixes.is_empty() || steps == 0 {
        return None;
    }
    let problem = for_trials(problem)?;
    let plan = Plan {
        settings: Vec::new(),
        runs: TRIAL_RUNS,
        steps,
        seed,
        sampling: Some(sampling),
        curve_every: Some(steps.div_ceil(READINGS)),
        vectorized: true,
        control: Default::default(),
    };
    let trials: Vec<Trial> = fixes.par_iter().map(|fix| trial(&problem, fix, &plan)).collect::<Option<_>>()?;
    let mut ranked: Vec<(Fix, Trial)> = fixes.drain(..).zip(trials).collect();
    let is_other_question = |fix: &Fix| fix.change == Change::Discount;
    ranked.sort_by(|(one_fix, one), (other_fix, other)| {
        is_other_question(one_fix).cmp(&is_other_question(other_fix)).then(one.rank().total_cmp(&other.rank()))
    });
    let (best_fix, best) = &ranked[0];
    let recommends_first = !is_other_question(best_fix) && (best.error < best.initial_error || best.is_near_zero());
    let trials;
    (*fixes, trials) = ranked.into_iter().unzip();
    Some(Ranking { steps, trials, recommends_first })
}

fn trial(problem: &Problem<f64>, fix: &Fix, plan: &Plan) -> Option<Trial> {
    let settings = &fix.settings;
    let smaller = (1..STEP_SIZES).filter_map(|power| round_down(fix.safe_step_size.to_double() / 4f64.powi(power), 2));
    let step_sizes: Vec<Rational> = [fix.safe_step_size.clone()].into_iter().chain(smaller).collect();
    let learners = step_sizes.iter().map(|step_size| learner(settings, step_size.to_double()));
    let plan = Plan { settings: learners.collect::<Option<_>>()?, ..plan.clone() };
    let problem = Problem { discount: settings.discount.clone(), ..problem.clone() };
    let outcomes = Sweep::new(&problem, &plan).ok()?.run(&Watch::default());
    let trials = step_sizes.into_iter().zip(outcomes).map(|(step_size, outcome)| Trial {
        step_size,
        error: late_error(&outcome),
        initial_error: outcome.initial_error.mean,
    });
    trials.min_by(|one, other| one.rank().total_cmp(&other.rank()))
}

fn late_error(outcome: &Outcome) -> f64 {
    let count = outcome.curve.len().div_ceil(10);
    outcome.curve.iter().rev().take(count).map(|point| point.error.mean).sum::<f64>() / count as f64
}
