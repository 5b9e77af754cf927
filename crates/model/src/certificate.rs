//! Hands exact values to the checker, which has number types of its own.

use surestep_numeric::{Dense, ExactMatrix, IBig, Rational};
use surestep_verify::{BigInt, BigRational, Fraction, Matrix, format};

use crate::{Features, Mdp, Policy, Problem, Signal, Weighting, support};

fn integer(value: &IBig) -> BigInt {
    i64::try_from(value).map_or_else(|_| BigInt::from_signed_bytes_le(&value.to_le_bytes()), BigInt::from)
}

/// A number for a certificate.
pub fn fraction(value: &Rational) -> Fraction {
    Fraction(BigRational::new_raw(integer(value.numerator()), integer(&value.denominator().clone().into())))
}

/// Numbers for a certificate.
pub fn fractions(values: &[Rational]) -> Vec<Fraction> {
    values.iter().map(fraction).collect()
}

/// A matrix, which is not empty, for a certificate.
pub fn matrix(value: &ExactMatrix) -> Matrix {
    let rows = (0..value.shape().0).map(|row| value.numerators(row).iter().map(integer).collect()).collect();
    Matrix::new(rows, integer(&value.denominator().clone().into())).expect("the matrix is not empty")
}

/// A policy for a certificate.
pub fn policy(mdp: &Mdp<Rational>, policy: &Policy<Rational>) -> format::Policy {
    let actions = |state| {
        policy
            .taken(mdp, state)
            .map(|(choice, chance)| (mdp.action_name(choice).to_owned(), fraction(chance)))
            .collect()
    };
    mdp.acting_states().map(|state| (mdp.states().get(state).to_owned(), actions(state))).collect()
}

/// The problem as a certificate states it. Random features must have been drawn.
pub fn problem(problem: &Problem<Rational>) -> format::Problem {
    let mdp = &problem.mdp;
    let name = |state| mdp.states().get(state).to_owned();
    let by_state =
        |weights: &[Rational]| support(weights).map(|state| (name(state), fraction(&weights[state]))).collect();
    let transition = |state, choice, outcome| {
        let costs = mdp.costs().iter().enumerate().map(|(cost, name)| (name, mdp.amount(Signal::Cost(cost), outcome)));
        format::Transition {
            state: name(state),
            action: mdp.action_name(choice).to_owned(),
            next_state: name(mdp.named_next(outcome)),
            probability: fraction(&mdp.probabilities()[outcome]),
            reward: fraction(&mdp.amount(Signal::Reward, outcome)),
            costs: costs
                .filter(|(_, amount)| !amount.is_zero())
                .map(|(name, amount)| (name.to_owned(), fraction(&amount)))
                .collect(),
            terminated: mdp.next(outcome).is_none(),
        }
    };
    let choices = mdp.acting_states().flat_map(|state| mdp.choices(state).map(move |choice| (state, choice)));
    let prediction = problem.prediction.as_ref().and_then(|part| {
        let (Features::Given(rows), count) = (&part.features, part.feature_count) else { return None };
        Some(format::Prediction {
            behavior: policy(mdp, &part.behavior),
            target: policy(mdp, &part.target),
            features: mdp
                .acting_states()
                .map(|state| (name(state), fractions(&rows[state * count..][..count])))
                .collect(),
            weighting: if let Weighting::Given(weights) = &part.weighting { Some(by_state(weights)) } else { None },
            initial_weights: part.initial_weights.as_deref().map(fractions),
        })
    });
    let control = problem.control.as_ref().map(|part| {
        let row = |choice| (mdp.action_name(choice).to_owned(), fractions(part.row(choice)));
        format::Control {
            behavior: policy(mdp, &part.behavior),
            features: mdp.acting_states().map(|state| (name(state), mdp.choices(state).map(row).collect())).collect(),
            weighting: if let Weighting::Given(weights) = &part.weighting { Some(by_state(weights)) } else { None },
            initial_weights: part.initial_weights.as_deref().map(fractions),
        }
    });
    format::Problem {
        discount: fraction(&problem.discount),
        states: (0..mdp.size()).map(name).collect(),
        transitions: choices
            .flat_map(|(state, choice)| mdp.outcomes(choice).map(move |at| transition(state, choice, at)))
            .collect(),
        start: problem.start.as_deref().map(by_state),
        limits: problem
            .limits
            .iter()
            .map(|limit| (mdp.costs().get(limit.cost).to_owned(), fraction(&limit.value)))
            .collect(),
        prediction,
        control,
        proposal: problem.proposal.as_ref().map(|part| format::Proposal {
            old: policy(mdp, &part.old),
            new: policy(mdp, &part.new),
            kl_radius: part.kl_radius.as_ref().map(fraction),
        }),
    }
}

/// Collects the claims that the checker accepts. Nothing is called proved without passing through here.
pub struct Prover<'a> {
    checker: surestep_verify::Checked<surestep_verify::Checker<'a>>,
    claims: Vec<format::Claim>,
}

impl<'a> Prover<'a> {
    /// Starts with no claims about `problem`.
    pub fn new(problem: &'a format::Problem) -> Self {
        Self { checker: surestep_verify::Checker::new(problem), claims: Vec::new() }
    }

    /// Whether the checker accepts `claim`. If so, the claim is kept.
    pub fn prove(&mut self, claim: format::Claim) -> bool {
        let holds = self.checker.as_mut().is_ok_and(|checker| checker.check(&claim).is_ok());
        if holds {
            self.claims.push(claim);
        }
        holds
    }

    /// Runs `search`, and forgets the claims that it proves unless it returns a value.
    pub fn attempt<T>(&mut self, search: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let count = self.claims.len();
        let found = search(self);
        if found.is_none() {
            self.claims.truncate(count);
        }
        found
    }

    /// The claims that were proved.
    pub fn into_claims(self) -> Vec<format::Claim> {
        self.claims
    }
}
