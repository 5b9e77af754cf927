//! A proposed policy: its true cost, the surrogate that CPO constrains, and the sampled check that CPO really makes.

mod costs;
mod divergence;
mod enumerated;
mod simulated;

use surestep_model::certificate::Prover;
use surestep_model::{Faults, Problem, Proposal};
use surestep_numeric::{Evidence, Figure, Rational};

/// Whether the proposal keeps every limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Each cost is at most its limit.
    Feasible,
    /// Some cost is above its limit.
    Infeasible,
    /// Too large for exact work, and too close to call in doubles.
    Undecided,
}

impl Verdict {
    /// The word that users see.
    pub fn label(self) -> &'static str {
        match self {
            Self::Feasible => "feasible",
            Self::Infeasible => "infeasible",
            Self::Undecided => "undecided",
        }
    }
}

/// The old policy's cost advantage of one action.
#[derive(Clone, Debug)]
pub struct Advantage {
    /// The state.
    pub state: String,
    /// The action.
    pub action: String,
    /// Q(s, a) − V(s).
    pub value: Figure,
}

/// One limited cost.
#[derive(Clone, Debug)]
pub struct Cost {
    /// Its name.
    pub name: String,
    /// Its limit.
    pub limit: Rational,
    /// The old policy's cost.
    pub old: Figure,
    /// The proposal's true cost.
    pub new: Figure,
    /// The proposal's cost as predicted from the old policy's visits and advantages.
    pub surrogate: Figure,
    /// A bound on |new − surrogate|, for a discount below 1.
    pub performance_bound: Option<Figure>,
    /// The advantages in the states that the old policy visits, unless they were skipped.
    pub advantages: Option<Vec<Advantage>>,
}

/// The chance that CPO's line-search test passes the proposal.
#[derive(Clone, Debug)]
pub struct SampledCheck {
    /// The number of episodes of the old policy that the test sees.
    pub episodes: u32,
    /// The chance.
    pub accept_probability: Figure,
    /// `Proved` if enumerated, `Statistical` if simulated.
    pub evidence: Evidence,
    /// If simulated: the number of trials, and a 95% interval.
    pub simulation: Option<(u64, [f64; 2])>,
}

/// Everything found about a proposal.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// The verdict on the true costs.
    pub verdict: Verdict,
    /// What it rests on.
    pub evidence: Evidence,
    /// Each limited cost.
    pub costs: Vec<Cost>,
    /// KL(new ‖ old), averaged over the old policy's visits.
    pub kl: f64,
    /// The radius of the trust region.
    pub kl_radius: Option<Rational>,
    /// Whether `kl` is at most the radius, where that is decided.
    pub within_radius: Option<bool>,
    /// The sampled check at each number of episodes.
    pub sampled_checks: Vec<SampledCheck>,
    /// The numbers of episodes that would have taken too long to simulate.
    pub skipped_episodes: Vec<u32>,
}

impl Assessment {
    /// Whether the exact surrogate is within every limit.
    pub fn surrogate_passes(&self) -> bool {
        self.costs.iter().all(|cost| {
            cost.surrogate
                .exact
                .clone()
                .or(Rational::try_from(cost.surrogate.value).ok())
                .is_some_and(|value| value <= cost.limit)
        })
    }
}

/// What to compute beside the verdict.
#[derive(Clone, Debug)]
pub struct Options {
    /// The sample sizes of the sampled check, each at least 1.
    pub episodes: Vec<u32>,
    /// The seed of its simulation.
    pub seed: u64,
    /// Whether to compute side results at any size.
    pub full: bool,
}

/// Assesses `proposal`, and leaves the proofs with `prover`.
pub fn assess(
    problem: &Problem<Rational>,
    proposal: &Proposal<Rational>,
    options: &Options,
    prover: &mut Prover<'_>,
) -> Result<Assessment, Faults> {
    let chains = proposal.chains(problem)?;
    if problem.limits.is_empty() {
        return Err(proposal
            .place
            .fault("there is a proposal, and no limit to hold it to", "add [limits], or pass --limit")
            .into());
    }
    let doubles = std::cell::LazyCell::new(|| problem.to_doubles());
    let mut assessment = match costs::prove(problem, proposal, &chains, options.full, prover) {
        Some(assessment) => assessment,
        None => costs::estimate(&doubles, proposal, options.full)?,
    };
    for &episodes in &options.episodes {
        match enumerated::prove(problem, proposal, episodes, prover)
            .or_else(|| simulated::estimate(&doubles, episodes, options))
        {
            Some(check) => assessment.sampled_checks.push(check),
            None => assessment.skipped_episodes.push(episodes),
        }
    }
    Ok(assessment)
}

/// The sampled check at further numbers of `episodes`, for a proposal that [`assess`] has taken.
pub fn sampled_checks(
    problem: &Problem<Rational>,
    episodes: impl Iterator<Item = u32>,
    seed: u64,
) -> Vec<SampledCheck> {
    let stated = surestep_model::certificate::problem(problem);
    let doubles = problem.to_doubles();
    let mut prover = Prover::new(&stated);
    let options = Options { episodes: Vec::new(), seed, full: false };
    let check = |episodes| {
        enumerated::prove(problem, problem.proposal.as_ref()?, episodes, &mut prover)
            .or_else(|| simulated::estimate(&doubles, episodes, &options))
    };
    episodes.filter_map(check).collect()
}
