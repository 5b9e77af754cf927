//! Many settings over many runs, on all threads.

use rayon::prelude::*;
use surestep_model::{Chain, Draws, Faults, Features, Place, Problem, Signal, Simulator, Watch};
use surestep_numeric::{Dense, Rational};
use surestep_stability::{Sampling, Settings, Source, Task};

use crate::world::World;
use crate::{ControlRules, Outcome, Setting, control, run};

/// Settings that share one simulation of each run.
const GROUP: usize = 256;
/// Runs of a group that are in memory at once.
const WAVE: usize = 64;
/// The expected growth rate needs eigenvalues, and is left out past this many features.
const MOST_FEATURES_FOR_GROWTH: usize = 128;

/// What to run.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The settings. For ABTD, `lambda` is ζ.
    pub settings: Vec<Setting>,
    /// The number of runs, at least 1.
    pub runs: u64,
    /// The number of steps in each, at least 1.
    pub steps: u64,
    /// Run k draws from stream k of this seed.
    pub seed: u64,
    /// The source of transitions. By default it is the one that visits states as the weighting does.
    pub sampling: Option<Sampling>,
    /// The steps between the points of the curves, if curves are wanted.
    pub curve_every: Option<u64>,
    /// Whether to use the SIMD kernels, or else the plain learners.
    pub vectorized: bool,
    /// What the methods of control share.
    pub control: ControlRules,
}

impl Plan {
    /// The steps between the points of a curve of `steps`, unless another number is asked for.
    pub fn usual_spacing(steps: u64) -> u64 {
        steps.div_ceil(200)
    }

    /// Whether its methods are those of control.
    pub fn is_control(&self) -> bool {
        self.settings.iter().any(|setting| setting.method.control().is_some())
    }

    pub(crate) fn curve_steps(&self) -> impl Iterator<Item = u64> {
        self.curve_every.into_iter().flat_map(|every| (0..self.steps).step_by(every as usize).chain([self.steps]))
    }
}

/// A sweep that is ready to run.
pub struct Sweep<'a> {
    part: Part<'a>,
    plan: &'a Plan,
}

/// The part of the problem that is learned.
enum Part<'a> {
    Prediction {
        world: World<'a>,
        /// How often the sampling visits each state, where that is unique.
        visits: Option<Vec<f64>>,
    },
    Control(control::World<'a>),
}

impl<'a> Sweep<'a> {
    /// Checks that `plan` can run on `problem`.
    pub fn new(problem: &'a Problem<f64>, plan: &'a Plan) -> Result<Self, Faults> {
        if plan.is_control() {
            if plan.settings.iter().any(|setting| setting.method.control().is_none()) {
                let cause = "methods of prediction and of control have different errors, which cannot be compared";
                return Err(Place::option("method").fault(cause, "run a sweep for each kind").into());
            }
            return Ok(Self { part: Part::Control(control::World::new(problem, plan)?), plan });
        }
        let no_task = || {
            let help = match problem.control {
                Some(_) => "for its [control], pass `--method q-learning`",
                None => "add one; `surestep examples collision` shows it",
            };
            problem.place.fault("there is no [prediction] to learn", help)
        };
        let mdp = &problem.mdp;
        let prediction = problem.prediction.as_ref().ok_or_else(no_task)?;
        prediction.validate(problem)?;
        let unsolved = |error| prediction.place.fault(error, "lower the discount, or give a weighting");
        let weights = prediction.state_weights(problem).map_err(unsolved)?;
        let values =
            Chain::new(mdp, &prediction.target).values(Signal::Reward, &problem.gamma()).map_err(unsolved)?.to_vec();
        let Source { sampling, start, visits, .. } = Source::new(problem, prediction, &weights, plan.sampling);
        if sampling == Sampling::Independent && !plan.settings.iter().all(Setting::is_one_step) {
            let why = if plan.sampling.is_none() {
                "the weighting is not how the behaviour visits states, so it takes independent draws, but "
            } else {
                ""
            };
            let help =
                "use λ = 0 and no etd, or pass `--sampling trajectory`, where the weighting only measures the error";
            return Err(Place::option("sampling").fault(format!("{why}traces need a trajectory"), help).into());
        }
        let start = Draws::single(&start);
        let simulator = Simulator::new(mdp);
        let behavior = Draws::of_policy(mdp, &prediction.behavior);
        let world = World { problem, prediction, sampling, weights, values, simulator, behavior, start };
        Ok(Self { part: Part::Prediction { world, visits }, plan })
    }

    /// The source of transitions.
    pub fn sampling(&self) -> Sampling {
        match &self.part {
            Part::Prediction { world, .. } => world.sampling,
            Part::Control(world) => world.sampling,
        }
    }

    /// The outcome of each setting, in order. If `watch` stops it, those of the settings that finished.
    pub fn run(&self, watch: &Watch) -> Vec<Outcome> {
        let plan = self.plan;
        watch.set(0, (plan.settings.len() as u64).saturating_mul(plan.runs).saturating_mul(plan.steps));
        let actual: Vec<Setting> = plan.settings.iter().map(|setting| self.with_cap(setting)).collect();
        let groups: Vec<&[Setting]> = actual
            .chunk_by(|one, other| one.method == other.method)
            .flat_map(|settings| settings.chunks(GROUP))
            .collect();
        let mut jobs = groups.iter().flat_map(|&group| (0..plan.runs).map(move |index| (group, index))).peekable();
        let mut outcomes = Vec::new();
        let mut finished = 0;
        'waves: while jobs.peek().is_some() {
            let wave: Vec<_> = jobs.by_ref().take(WAVE).collect();
            let traces: Vec<_> = wave
                .par_iter()
                .with_max_len(1)
                .map(|&(group, index)| match &self.part {
                    Part::Prediction { world, .. } => run::run(world, plan, group, index, watch),
                    Part::Control(world) => world.run(plan, group, index, watch),
                })
                .collect();
            // Adding runs in their order makes the sums independent of the threads.
            for ((group, index), traces) in wave.into_iter().zip(traces) {
                let Some(traces) = traces else { break 'waves };
                if index == 0 {
                    outcomes.extend(
                        plan.settings[finished..][..group.len()]
                            .iter()
                            .map(|&setting| Outcome::new(setting, plan.curve_steps())),
                    );
                }
                outcomes[finished..].iter_mut().zip(traces).for_each(|(outcome, trace)| outcome.add(trace));
                finished += if index + 1 == plan.runs { group.len() } else { 0 };
            }
        }
        outcomes.truncate(finished);
        self.add_expected_growth(&mut outcomes);
        outcomes
    }

    /// ABTD's ξ runs from 0 through 1/max max(π, b) at ζ = ½ to 1/min max(π, b) at ζ = 1.
    fn with_cap(&self, setting: &Setting) -> Setting {
        let prediction = match &self.part {
            Part::Prediction { world, .. } if setting.method.takes_zeta() => world.prediction,
            _ => return *setting,
        };
        let caps = prediction
            .target
            .0
            .iter()
            .zip(&prediction.behavior.0)
            .filter(|(_, b)| **b > 0.0)
            .map(|(pi, b)| pi.max(*b).recip());
        let middle = caps.clone().fold(f64::INFINITY, f64::min);
        let top = caps.fold(0.0, f64::max);
        let zeta = setting.lambda;
        Setting { lambda: 2.0 * zeta * middle + (2.0 * zeta - 1.0).max(0.0) * (top - 2.0 * middle), ..*setting }
    }

    /// ln max |1 − αz| over the eigenvalues z ≠ 0 of A.
    fn add_expected_growth(&self, outcomes: &mut [Outcome]) {
        let Part::Prediction { world: World { problem, prediction, .. }, ref visits } = self.part else { return };
        let is_known =
            matches!(prediction.features, Features::Given(_)) && prediction.feature_count <= MOST_FEATURES_FOR_GROWTH;
        let Some(task) = visits.clone().filter(|_| is_known).map(|visits| Task::new(problem, prediction, visits))
        else {
            return;
        };
        let apart_from_step_size = |outcome: &Outcome| Setting { step_size: 0.0, ..outcome.setting };
        outcomes.par_chunk_by_mut(|one, other| apart_from_step_size(one) == apart_from_step_size(other)).for_each(
            |outcomes| {
                let Setting { method, lambda, eta, beta, .. } = outcomes[0].setting;
                let eigenvalues =
                    method.expected().filter(|_| beta.is_none_or(|beta| beta == problem.gamma())).and_then(|method| {
                        let settings = Settings {
                            method,
                            lambda: Rational::try_from(lambda).ok()?,
                            eta: Rational::try_from(eta).ok()?,
                            discount: problem.discount.clone(),
                        };
                        task.update(&settings).ok()?.a.eigenvalues()
                    });
                let noise = 1e-12 * eigenvalues.iter().flatten().map(|z| z.norm()).fold(0.0, f64::max);
                for outcome in outcomes {
                    let rates = eigenvalues
                        .iter()
                        .flatten()
                        .filter(|z| z.norm() > noise)
                        .map(|z| (1.0 - z * outcome.setting.step_size).norm().ln());
                    outcome.expected_growth_rate = rates.reduce(f64::max);
                }
            },
        );
    }
}
