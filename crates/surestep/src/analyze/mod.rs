//! `analyze`: proves whether a value update diverges, and whether a proposed policy keeps its limits.

mod blow_up;
mod control;
mod fixes;
mod method;
mod proposal;
mod ranking;
mod sampled;
mod stability;

use serde_json::Value;
use surestep_model::certificate::{self, Prover};
use surestep_model::{Fault, Faults, Features, Problem};
use surestep_numeric::Rational;
use surestep_report::{Figure, Summary};
use surestep_solve::proposal::{Assessment, assess};
use surestep_stability::{RandomFeatures, Sampling, Settings, Stability};
use surestep_verify::format::Certificate;

pub(crate) use control::fix_title;
pub use method::AnalyzeMethod;
pub(crate) use proposal::disagreement;
pub use ranking::{Ranking, Trial};
pub(crate) use ranking::{for_trials, learner};
pub(crate) use stability::{closer_fit, step_size_objection};

use crate::options::{Options, Range, options, require};
use crate::{Answer, Spelling, Status, pages, records, words};

options! {
    /// The options of [`analyze`].
    pub struct AnalyzeOptions {
        /// The learner (default: td for prediction, and q-learning for control)
        pub method: Option<AnalyzeMethod> = shown_as("METHOD");
        /// The trace decay λ
        pub lambda: Rational = by_default("0").within(Range::Share);
        /// The second step size over the first, for methods that have two
        pub eta: Rational = by_default("1").within(Range::Above(0));
        /// For expected-sarsa: the share of its target policy that is uniform (default: 0.1)
        pub epsilon: Option<Rational> = within(Range::Share);
        /// For control: the weight decay, which each step multiplies by the step size (default: 0)
        pub ridge: Option<Rational> = shown_as("K").within(Range::AtLeast(0));
        /// How sampled runs draw transitions (default: the one that visits states as the weighting does)
        pub sampling: Option<Sampling> = shown_as("SAMPLING");
        /// A step size at which to decide whether sampled runs are stable
        pub step_size: Option<Rational> = shown_as("A").within(Range::Above(0));
        /// With --step-size: the number of expected steps after which to report the weights
        pub steps: Option<u64> = shown_as("N");
        /// The steps of the sampled runs that rank the fixes, or 0 for none (default: a million, and fewer past 8 features)
        pub trial_steps: Option<u64> = shown_as("N").within(Range::Between(0, 1_000_000_000));
        /// The sample sizes at which to find the chance that CPO's sampled check accepts the proposal
        pub episodes: Vec<u32> = listed().or_empty().by_default("1,100,1000").within(Range::AtLeast(1));
        /// Compute side results on a large problem too
        pub full: bool;
        /// The seed of random features, of the runs that rank the fixes, and of the simulated sampled check
        pub seed: u64 = shown_as("N").by_default("0");
    }
    heading "Options", rules check_together
}

impl AnalyzeOptions {
    fn settings(&self, discount: &Rational) -> Settings {
        Settings {
            method: self.prediction_method(),
            lambda: self.lambda.clone(),
            eta: self.eta.clone(),
            discount: discount.clone(),
        }
    }

    fn check_together(&self) -> Result<(), Fault> {
        require(
            self.epsilon.is_none() || self.control_method().has_epsilon(),
            "epsilon",
            "only expected SARSA has an ε-greedy target",
            "leave it out, or pass `--method expected-sarsa`",
        )?;
        require(
            self.steps.is_none() || self.step_size.is_some(),
            "steps",
            "it needs a step size",
            "give --step-size too",
        )?;
        require(
            self.sampling != Some(Sampling::Independent) || self.settings(&Rational::ONE).is_one_step(),
            "sampling",
            "traces need a trajectory",
            "use λ = 0 and no etd, or pass `--sampling trajectory`",
        )
    }
}

/// The verdicts on one problem.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// The problem.
    pub problem: Problem<Rational>,
    /// The verdict on its `[prediction]` part.
    pub stability: Option<Stability>,
    /// The runs that put the fixes of `stability` in their order.
    pub ranking: Option<Ranking>,
    /// The verdict on its `[control]` part.
    pub control: Option<surestep_control::Findings>,
    /// The verdict on its `[proposal]` part.
    pub proposal: Option<Assessment>,
    /// Every claim that was proved, if there is any.
    pub certificate: Option<Certificate>,
    pub(crate) seed: u64,
}

/// Decides each part that `problem` has.
///
/// # Errors
/// If an option is faulty, or the problem has no part to analyze or one that is not defined.
pub fn analyze(mut problem: Problem<Rational>, options: &AnalyzeOptions) -> Result<Analysis, Faults> {
    if problem.prediction.is_none() && problem.control.is_none() && problem.proposal.is_none() {
        let help = "add one of those parts; `surestep examples baird`, `surestep examples baird-control` and `surestep examples rare-risk` show them";
        return Err(problem
            .place
            .fault("there is no [prediction], no [control] and no [proposal] to analyze", help)
            .into());
    }
    options.validate()?;
    let ignored_options = options.account_for_unused(&problem)?;
    problem.notes.extend(ignored_options);
    let settings = options.settings(&problem.discount);
    let random_features = problem.prediction.as_ref().and_then(|prediction| match prediction.features {
        Features::Random { active } => Some(RandomFeatures { active, seed: options.seed }),
        Features::Given(_) => None,
    });
    problem.draw_features(options.seed);
    let stated = certificate::problem(&problem);
    let (mut prover, mut faults) = (Prover::new(&stated), Faults::default());
    let mut stability = problem.prediction.as_ref().and_then(|prediction| {
        let options = surestep_stability::Options {
            settings,
            step_size: options.step_size.clone(),
            steps: options.steps,
            sampling: options.sampling,
            random_features,
            full: options.full,
        };
        faults.keep(surestep_stability::analyze(&problem, prediction, &options, &mut prover))
    });
    // A trajectory that does not follow the weighting may be stable as it is, and then needs no fix.
    let needs_fix = stability.as_mut().filter(|stability| stability.safe_step_size.is_none());
    let ranking = needs_fix.zip(problem.prediction.as_ref()).and_then(|(stability, prediction)| {
        let steps = options.trial_steps.unwrap_or(ranking::usual_steps(prediction.feature_count));
        ranking::rank(&problem, &mut stability.fixes, stability.sampled.as_ref()?.sampling, steps, options.seed)
    });
    let control = problem.control.as_ref().and_then(|control| {
        faults.keep(surestep_control::analyze(&problem, control, &options.for_control(&problem.discount), &mut prover))
    });
    let proposal = problem.proposal.as_ref().and_then(|proposal| {
        let options = surestep_solve::proposal::Options {
            episodes: options.episodes.clone(),
            seed: options.seed,
            full: options.full,
        };
        faults.keep(assess(&problem, proposal, &options, &mut prover))
    });
    let claims = prover.into_claims();
    let certificate = (!claims.is_empty()).then(|| Certificate::new(stated, claims));
    faults.or(Analysis { problem, stability, ranking, control, proposal, certificate, seed: options.seed })
}

impl Answer for Analysis {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(words::title(&self.problem));
        self.stability.iter().for_each(|found| stability::describe(found, self.ranking.as_ref(), &mut summary));
        self.control.iter().for_each(|found| control::describe(found, &mut summary));
        self.proposal.iter().for_each(|found| proposal::describe(found, &mut summary));
        self.problem.notes.iter().for_each(|note| summary.text(note));
        summary
    }

    fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_ref()
    }

    fn advice(&self) -> Vec<String> {
        pages::analyze::advice(self)
    }

    fn figures(&self) -> Vec<Figure> {
        pages::analyze::figures(self)
    }

    fn status(&self) -> Status {
        self.stability
            .iter()
            .map(stability::status)
            .chain(self.control.iter().map(control::status))
            .chain(self.proposal.iter().map(|assessment| assessment.verdict.into()))
            .max()
            .unwrap_or(Status::Done)
    }
}
