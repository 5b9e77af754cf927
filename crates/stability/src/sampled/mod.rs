//! What sampled runs do: the step sizes at which they are stable in mean square.
//!
//! Two runs on the same samples differ by a vector that each step multiplies by M = I − αAₜ. They are stable in mean
//! square if its second moment contracts, and then that of the weights stays bounded.
//!
//! `rule` gives each Aₜ, `process` the chain that draws them, and `parts` its pieces. `equation` decides one step size,
//! `interval` all up to one, and `limit` and `independent` find where stability ends. `escape` confirms an
//! instability. All of it is in doubles, and `witness` turns it into what the checker reads.

mod chain;
mod equation;
mod escape;
mod gmres;
mod independent;
mod interval;
mod limit;
mod moment;
mod parts;
mod process;
mod rule;
mod sampling;
mod witness;

use surestep_linalg::Matrix;
use surestep_model::{Features, Prediction, stream};

use crate::Settings;
use crate::judge::Doubles;
use equation::{Averaged, Budget, Equation};
use moment::SecondMoment;
use parts::Part;
pub use process::MOST_TRACE_VALUES;
use process::{Process, World};
use rule::Rule;
pub use sampling::{Sampling, Source};
pub use witness::{CLAIM_DIGITS, Witness};

/// The limit on states × weights², where a state with traces counts once for each of their values.
pub const MOST_FORM_ENTRIES: usize = 1 << 21;
/// A step size must hold for this many draws of random features, which are those of the first runs of `learn`.
pub const FEATURE_DRAWS: u64 = 30;
/// The share of the limit that is advised. Near the limit, the noise in the weights grows without bound.
const SAFE_SHARE: f64 = 0.5;
/// The multiplications allowed to search for one method's limit, and again to cover the step sizes below it.
const USUAL_WORK: usize = 5_000_000_000;
/// The same on request.
const FULL_WORK: usize = 20 * USUAL_WORK;

/// What the second moment does at one step size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MeanSquare {
    /// It stays bounded from every start.
    Stable,
    /// Neither was shown.
    Undecided,
    /// It grows without bound.
    Unstable,
}

/// Why no step size is known to hold for sampled runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Under this sampling the expected update grows, so small step sizes are unstable.
    Grows,
    /// The method has traces, and the draws are independent.
    NeedsTrajectory,
    /// The traces take more than [`MOST_TRACE_VALUES`] values.
    ManyTraces,
    /// The problem is past [`MOST_FORM_ENTRIES`], or has too many outcomes.
    TooLarge,
    /// The work that was allowed ran out.
    OutOfWork,
    /// The update is on the edge of stability, or too ill-conditioned for doubles.
    Unresolved,
    /// A step size holds for these random features, but none was found for another draw of them.
    OtherFeatures,
}

impl Obstacle {
    /// The name in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Grows => "grows",
            Self::NeedsTrajectory => "needs_trajectory",
            Self::ManyTraces => "many_traces",
            Self::TooLarge => "too_large",
            Self::OutOfWork => "out_of_work",
            Self::Unresolved => "unresolved",
            Self::OtherFeatures => "other_features",
        }
    }
}

/// The step sizes at which sampled runs are stable in mean square.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The largest that was found stable, with no unstable one found below. It is infinite if no weight ever moves.
    pub step_size: f64,
    /// Whether runs turn unstable within 1% above it.
    pub is_sharp: bool,
    /// Every step size up to this one is stable. It is at most half of `step_size`.
    pub safe: f64,
}

impl Limit {
    fn exactly(step_size: f64) -> Self {
        Self { step_size, is_sharp: true, safe: SAFE_SHARE * step_size }
    }

    /// The limit of two parts together.
    fn and(self, other: Self) -> Self {
        let lower = if other.step_size < self.step_size { other } else { self };
        Self { safe: self.safe.min(other.safe), ..lower }
    }
}

/// How a problem's features were drawn.
#[derive(Clone, Copy, Debug)]
pub struct RandomFeatures {
    /// How many features are 1 in each state.
    pub active: usize,
    /// The seed. The problem has the draw of its first stream.
    pub seed: u64,
}

/// The work left for one question.
struct Budgets {
    search: Budget,
    cover: Budget,
}

/// The sampled runs of any method on one task.
pub struct Runs<'a> {
    doubles: &'a Doubles,
    prediction: &'a Prediction<f64>,
    pub source: Source,
    random_features: Option<RandomFeatures>,
    /// Whether side results are asked for at any size.
    pub is_full: bool,
}

impl<'a> Runs<'a> {
    pub fn new(
        doubles: &'a Doubles,
        sampling: Option<Sampling>,
        random_features: Option<RandomFeatures>,
        full: bool,
    ) -> Option<Self> {
        let prediction = doubles.problem.prediction.as_ref()?;
        let source = Source::new(&doubles.problem, prediction, &doubles.task.weights, sampling);
        Some(Self { doubles, prediction, source, random_features, is_full: full })
    }

    fn work(&self) -> usize {
        if self.is_full { FULL_WORK } else { USUAL_WORK }
    }

    fn budgets(&self) -> Budgets {
        Budgets { search: Budget::new(self.work()), cover: Budget::new(self.work()) }
    }

    fn process(&self, settings: &Settings, sampling: Sampling, features: &Matrix) -> Result<Process, Obstacle> {
        let world = World { mdp: &self.doubles.problem.mdp, prediction: self.prediction, features };
        let rule = Rule::new(settings);
        let process = match sampling {
            Sampling::Trajectory => Process::trajectory(&world, &rule, &self.source.start)?,
            Sampling::Independent if !settings.is_one_step() => return Err(Obstacle::NeedsTrajectory),
            Sampling::Independent => Process::independent(&world, &rule, &self.doubles.task.weights)?,
        };
        let updates = process.states.iter().filter(|state| state.is_update).count();
        if sampling == Sampling::Trajectory && updates * process.weight_count().pow(2) > MOST_FORM_ENTRIES {
            return Err(Obstacle::TooLarge);
        }
        Ok(process)
    }

    /// Whether the chain of `settings` is small or mixes fast.
    pub fn is_quick(&self, settings: &Settings) -> bool {
        let process = self.process(settings, self.source.sampling, &self.doubles.task.features).ok();
        let is_quick = |part: &Part| !part.moves() || chain::is_quick(&SecondMoment::new(&part.process));
        process.and_then(parts::split).is_some_and(|parts| parts.iter().all(is_quick))
    }

    /// Lowers `known` to what also holds on `features`.
    fn lowered(
        &self,
        known: Limit,
        settings: &Settings,
        sampling: Sampling,
        features: &Matrix,
        budgets: &Budgets,
    ) -> Result<Limit, Obstacle> {
        let parts = parts::split(self.process(settings, sampling, features)?).ok_or(Obstacle::Unresolved)?;
        parts.iter().filter(|part| part.moves()).try_fold(known, |known, part| {
            let moment = &SecondMoment::new(&part.process);
            let averaged = moment.is_closed().then(|| Averaged::new(moment)).transpose()?;
            let own = match &averaged {
                Some(averaged) if moment.state_count() == 1 => {
                    Limit::exactly(independent::limit(moment, averaged).ok_or(Obstacle::Unresolved)?)
                }
                _ => {
                    let equation = Equation { moment, averaged: averaged.as_ref(), budget: &budgets.search };
                    // A chain that mixes fast has nearly the limit of independent draws.
                    limit::find(&equation, &budgets.cover, known.step_size, || self.independent_limit(settings))?
                }
            };
            Ok(known.and(own))
        })
    }

    /// The limit of `settings` under the sampling of these runs.
    pub fn limit(&self, settings: &Settings) -> Result<Limit, Obstacle> {
        let sampling = self.source.sampling;
        let budgets = self.budgets();
        let own =
            self.lowered(Limit::exactly(f64::INFINITY), settings, sampling, &self.doubles.task.features, &budgets)?;
        let lower = |known, features| self.lowered(known, settings, sampling, &features, &budgets);
        match self.other_features().try_fold(own, lower) {
            Ok(on_all) => Ok(Limit { safe: on_all.safe, ..own }),
            Err(Obstacle::OutOfWork) => Err(Obstacle::OutOfWork),
            Err(_) => Err(Obstacle::OtherFeatures),
        }
    }

    /// The limit of `settings` on independent draws, whatever the sampling of these runs.
    pub fn independent_limit(&self, settings: &Settings) -> Option<f64> {
        let unbounded = Limit::exactly(f64::INFINITY);
        let limit =
            self.lowered(unbounded, settings, Sampling::Independent, &self.doubles.task.features, &self.budgets());
        limit.ok().map(|limit| limit.step_size)
    }

    /// The verdict on `settings` at one step size. With random features, it is the worst over their draws.
    pub fn at(&self, settings: &Settings, step_size: f64) -> MeanSquare {
        let budget = Budget::new(self.work());
        let of_part = |process: &Process, part: &Part| {
            let moment = &SecondMoment::new(&part.process);
            let averaged = moment.is_closed().then(|| Averaged::new(moment)).transpose();
            if self.source.sampling == Sampling::Independent && matches!(averaged, Err(Obstacle::Grows)) {
                // On independent draws the mean follows the expected update, and the second moment is no smaller.
                return MeanSquare::Unstable;
            }
            let averaged = averaged.ok().flatten();
            let solution = Equation { moment, averaged: averaged.as_ref(), budget: &budget }.probe(step_size, None);
            let escape = || escape::find(process, part, &solution.forms, self.prediction.feature_count, step_size);
            match solution.verdict {
                MeanSquare::Unstable if escape().is_none() => MeanSquare::Undecided,
                verdict => verdict,
            }
        };
        let verdict = |features: &Matrix| {
            let process = self.process(settings, self.source.sampling, features).ok()?;
            let parts = parts::split(process.clone())?;
            let verdicts = parts.iter().filter(|part| part.moves()).map(|part| of_part(&process, part));
            Some(verdicts.max().unwrap_or(MeanSquare::Stable))
        };
        let on_features = |features: Matrix| verdict(&features).unwrap_or(MeanSquare::Undecided);
        self.other_features().map(on_features).fold(on_features(self.doubles.task.features.clone()), MeanSquare::max)
    }

    /// The further draws of random features.
    fn other_features(&self) -> impl Iterator<Item = Matrix> {
        let mdp = &self.doubles.problem.mdp;
        self.random_features.into_iter().flat_map(move |RandomFeatures { active, seed }| {
            let undrawn = Prediction { features: Features::Random { active }, ..self.prediction.clone() };
            (1..FEATURE_DRAWS).map(move |run| {
                let rows = undrawn.feature_rows(mdp, &mut stream(seed, run)).into_owned();
                Matrix::new(mdp.size(), undrawn.feature_count, rows)
            })
        })
    }
}
