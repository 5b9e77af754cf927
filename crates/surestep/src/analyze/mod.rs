//! `analyze`: proves whether a value update diverges, and whether a proposed policy keeps its limits.

mod proposal;
mod sampled;
mod stability;

use clap::Args;
use serde_json::Value;
use surestep_model::certificate::{self, Prover};
use surestep_model::{Faults, Features, Place, Problem};
use surestep_numeric::Rational;
use surestep_report::{Figure, Summary};
use surestep_solve::proposal::{Assessment, assess};
use surestep_stability::{Method, RandomFeatures, Sampling, Settings, Stability};
use surestep_verify::format::Certificate;

use crate::json::Object;
use crate::options::{OneOf, defaults, positive, require, unit_interval};
use crate::{Answer, Status, pages, words};

/// The options of [`analyze`].
#[derive(Args, Clone, Debug)]
pub struct AnalyzeOptions {
    /// The learner
    #[arg(long, default_value = "td", value_parser = OneOf(&Method::ALL, Method::name))]
    pub method: Method,
    /// The trace decay λ
    #[arg(long, default_value = "0", value_parser = unit_interval, allow_hyphen_values = true)]
    pub lambda: Rational,
    /// The second step size over the first, for methods that have two
    #[arg(long, default_value = "1", value_parser = positive, allow_hyphen_values = true)]
    pub eta: Rational,
    /// How sampled runs draw transitions [default: the one that visits states as the weighting does]
    #[arg(long, value_parser = OneOf(&Sampling::ALL, Sampling::name))]
    pub sampling: Option<Sampling>,
    /// A step size at which to decide whether sampled runs are stable
    #[arg(long, value_name = "A", value_parser = positive, allow_hyphen_values = true)]
    pub step_size: Option<Rational>,
    /// With --step-size: the number of expected steps after which to report the weights
    #[arg(long, value_name = "N", requires = "step_size")]
    pub steps: Option<u64>,
    /// The sample sizes at which to find the chance that CPO's sampled check accepts the proposal
    #[arg(long, value_name = "LIST", default_value = "1,100,1000", value_delimiter = ',')]
    pub episodes: Vec<u32>,
    /// Compute side results on a large problem too
    #[arg(long)]
    pub full: bool,
    /// The seed of random features and of the simulated sampled check
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
}

impl Default for AnalyzeOptions {
    fn default() -> Self {
        defaults()
    }
}

/// The verdicts on one problem.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// The problem.
    pub problem: Problem<Rational>,
    /// The verdict on its `[prediction]` part.
    pub stability: Option<Stability>,
    /// The verdict on its `[proposal]` part.
    pub proposal: Option<Assessment>,
    /// Every claim that was proved, if there is any.
    pub certificate: Option<Certificate>,
    pub(crate) seed: u64,
}

/// Decides each part that `problem` has.
pub fn analyze(mut problem: Problem<Rational>, options: &AnalyzeOptions) -> Result<Analysis, Faults> {
    if problem.prediction.is_none() && problem.proposal.is_none() {
        let mend = "add one of those parts; `surestep examples baird` and `surestep examples rare-risk` show them";
        return Err(problem.place.fault("there is no [prediction] and no [proposal] to analyze", mend).into());
    }
    require((Rational::ZERO..=Rational::ONE).contains(&options.lambda), "--lambda", "give a number from 0 to 1")?;
    require(options.eta > Rational::ZERO, "--eta", "give a number above 0")?;
    require(!options.episodes.contains(&0), "--episodes", "give at least 1 episode")?;
    require(
        options.step_size.as_ref().is_none_or(|size| *size > Rational::ZERO),
        "--step-size",
        "give a number above 0",
    )?;
    require(options.steps.is_none() || options.step_size.is_some(), "--steps", "give --step-size too")?;
    let settings = Settings {
        method: options.method,
        lambda: options.lambda.clone(),
        eta: options.eta.clone(),
        discount: problem.discount.clone(),
    };
    if options.sampling == Some(Sampling::Independent) && !settings.is_one_step() {
        let help = "use λ = 0 and no etd, or pass --sampling trajectory";
        return Err(Place::of("--sampling").fault("traces need a trajectory", help).into());
    }
    let random_features = problem.prediction.as_ref().and_then(|prediction| match prediction.features {
        Features::Random { active } => Some(RandomFeatures { active, seed: options.seed }),
        Features::Given(_) => None,
    });
    problem.draw_features(options.seed);
    let stated = certificate::problem(&problem);
    let (mut prover, mut faults) = (Prover::new(&stated), Faults::default());
    let stability = problem.prediction.as_ref().and_then(|prediction| {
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
    faults.or(Analysis { problem, stability, proposal, certificate, seed: options.seed })
}

impl Answer for Analysis {
    fn json(&self) -> Value {
        Object::default()
            .with("problem", &*self.problem.place.source)
            .with("name", self.problem.name.clone())
            .with("stability", self.stability.as_ref().map(stability::json))
            .with("proposal", self.proposal.as_ref().map(proposal::json))
            .with("notes", self.problem.notes.clone())
            .with("ignored", self.problem.ignored.clone())
            .into()
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(words::title(&self.problem));
        self.stability.iter().for_each(|found| stability::describe(found, &mut summary));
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
            .chain(self.proposal.iter().map(proposal::status))
            .max()
            .unwrap_or(Status::Done)
    }
}
