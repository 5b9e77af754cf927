//! The search for a certificate. Whatever it finds counts only once the checker has accepted it.

mod edge;
mod euclidean;
mod forms;

use std::cell::OnceCell;

use rand::RngExt;
use surestep_linalg::{Complex, Matrix};
use surestep_model::certificate::{Prover, fraction, fractions};
use surestep_model::stream;
use surestep_numeric::{Dense, Evidence, ExactMatrix, Polynomial, Rational, Roots};
use surestep_verify::format::{self, Claim, StabilityClaim, Starts, Witness};

pub use edge::{generic_polynomial, is_cheap};

use crate::spectrum::{exact_growth_rate, exact_step_size_limit, growth_rates};
use crate::{Cause, Decision, ExpectedUpdate, Verdict};

/// Weights to start from, with their first increment.
struct Start {
    name: Starts,
    increment: ExactMatrix,
}

/// Whole numbers that lie in a given proper subspace only by a chance of about one in a billion.
fn generic_weights(count: usize) -> Vec<Rational> {
    let random = &mut stream(0, 0);
    (0..count).map(|_| random.random_range(1..1u32 << 30).into()).collect()
}

fn diverges(start: &Start, cause: Cause) -> Decision {
    let from_initial_weights = (start.name == Starts::InitialWeights).then_some(Verdict::Diverges);
    Decision { cause: Some(cause), from_initial_weights, ..Decision::new(Verdict::Diverges, Evidence::Proved) }
}

/// The search on one update.
pub struct Search<'a, 'p> {
    update: &'a ExpectedUpdate<Rational>,
    /// The method and its solved systems, as each claim states them.
    header: format::Update,
    prover: &'a mut Prover<'p>,
    a: Matrix,
    eigenvalues: Vec<Complex>,
    left_null_space: OnceCell<Option<ExactMatrix>>,
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn new(update: &'a ExpectedUpdate<Rational>, header: format::Update, prover: &'a mut Prover<'p>) -> Self {
        let a = update.a.to_doubles();
        Self {
            update,
            header,
            prover,
            eigenvalues: a.eigenvalues().unwrap_or_default(),
            a,
            left_null_space: OnceCell::new(),
        }
    }

    /// The starts to try. Divergence from the initial weights settles both questions with one claim, so they come first.
    fn starts(&self, features: usize, initial_weights: Option<&[Rational]>) -> Vec<Start> {
        let initial = initial_weights
            .map(|weights| Start { name: Starts::InitialWeights, increment: self.update.increment(weights) });
        let chosen = [vec![Rational::ONE; features], generic_weights(features)].map(|weights| Start {
            increment: self.update.increment(&weights),
            name: Starts::Weights(fractions(&weights)),
        });
        initial.into_iter().chain(chosen).collect()
    }

    /// The proved verdict on an update that is known only nearly, whose increments never enter the `idle` directions.
    pub fn decide_with_margin(
        mut self,
        features: usize,
        initial_weights: Option<&[Rational]>,
        idle: &ExactMatrix,
    ) -> Option<Decision> {
        let starts = self.starts(features, initial_weights);
        let growth_rate = growth_rates(&self.eigenvalues).first().copied();
        let mut decision = (starts.iter().find(|start| self.prove_growth(start)))
            .map(|start| Decision { growth_rate, ..diverges(start, Cause::Growth) })
            .or_else(|| self.prove_contraction_off(idle))?;
        if initial_weights.is_some() {
            let converges_everywhere = decision.verdict == Verdict::Converges;
            let otherwise = if converges_everywhere { Verdict::Converges } else { Verdict::Undecided };
            decision.from_initial_weights.get_or_insert(otherwise);
        }
        Some(Decision { eigenvalues: self.eigenvalues, ..decision })
    }

    /// The proved verdict, if one is found. `features` is the length of w.
    pub fn decide(mut self, features: usize, initial_weights: Option<&[Rational]>) -> Option<Decision> {
        let starts = self.starts(features, initial_weights);
        let initial = initial_weights.map(|_| &starts[0]);
        let mut decision = starts
            .iter()
            .find(|start| self.prove_growth(start))
            .map(|start| diverges(start, Cause::Growth))
            .or_else(|| self.prove_contraction_everywhere())
            .or_else(|| self.prove_euclidean_contraction())
            .or_else(|| starts.iter().find_map(|start| Some(diverges(start, self.prove_null_chain(start)?))))
            .or_else(|| self.prove_convergence_by_polynomial(Starts::EveryStart, &generic_polynomial(self.update)?))
            .or_else(|| {
                starts.iter().find_map(|start| Some(diverges(start, self.prove_divergence_by_polynomial(start)?)))
            })?;
        if let (Some(initial), None) = (initial, decision.from_initial_weights) {
            let converges_everywhere = decision.verdict == Verdict::Converges;
            decision.from_initial_weights =
                Some(if converges_everywhere { Verdict::Converges } else { self.decide_from(initial) });
        }
        self.sharpen(&mut decision);
        Some(Decision { eigenvalues: self.eigenvalues, ..decision })
    }

    /// The verdict from one start of an update that diverges from others.
    fn decide_from(&mut self, start: &Start) -> Verdict {
        if self.prove_null_chain(start).or_else(|| self.prove_divergence_by_polynomial(start)).is_some() {
            return Verdict::Diverges;
        }
        let by_polynomial = edge::minimal_polynomial(self.update, &start.increment)
            .and_then(|polynomial| self.prove_convergence_by_polynomial(start.name.clone(), &polynomial));
        by_polynomial.or_else(|| self.prove_contraction_from(start)).map_or(Verdict::Undecided, |_| Verdict::Converges)
    }

    /// Fills in the figures, from the exact polynomial where that is cheap or doubles cannot see them.
    fn sharpen(&self, decision: &mut Decision) {
        let guess = growth_rates(&self.eigenvalues).first().copied();
        let grows = decision.cause == Some(Cause::Growth);
        let polynomial: Option<Polynomial> =
            (is_cheap(self.update) || (grows && guess.is_none())).then(|| generic_polynomial(self.update)).flatten();
        match (polynomial, decision.step_size_limit) {
            (Some(polynomial), Some(limit)) => {
                decision.step_size_limit = Some(exact_step_size_limit(&polynomial, limit))
            }
            (Some(polynomial), None) if polynomial.roots_against(&Rational::ZERO) == Roots::Left => {
                decision.cause = Some(Cause::Growth);
                decision.growth_rate = Some(exact_growth_rate(&polynomial, guess.unwrap_or(1.0)));
            }
            _ => decision.growth_rate = guess.filter(|_| grows),
        }
    }

    /// A basis of the ℓ with ℓᵀA = 0.
    fn left_null_space(&self) -> Option<&ExactMatrix> {
        self.left_null_space.get_or_init(|| self.update.a.transposed().null_space().ok()).as_ref()
    }

    /// Claims convergence up to `step_size`, or without one divergence.
    fn prove(&mut self, from: Starts, step_size: Option<&Rational>, witness: Witness) -> bool {
        let verdict = if step_size.is_some() { format::Stability::Converges } else { format::Stability::Diverges };
        self.prover.prove(Claim::Stability(StabilityClaim {
            verdict,
            from,
            step_size: step_size.map(fraction),
            update: self.header.clone(),
            witness,
        }))
    }
}
