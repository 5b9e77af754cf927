//! The expected update in fractions, in coordinates y in which the features are independent.

use std::collections::BTreeMap;

use surestep_linalg::{Matrix, add_scaled, dot, length};
use surestep_model::certificate::{fraction, matrix};
use surestep_model::{Control, Problem, Signal, Weighting};
use surestep_numeric::{Dense, ExactMatrix, Rational, common_denominator};
use surestep_verify::format::{self, Claim, ControlClaim, ControlUpdate, ControlWitness, Stability};

use crate::Settings;

/// Past this many features there is no verdict.
pub const MOST_FEATURES: usize = 256;
/// Past this many pairs of a state and an action there is no verdict.
pub const MOST_PAIRS: usize = 1_024;
/// The longest common denominator of the features, of the probabilities, or of the weights.
const MOST_BITS: usize = 4_096;
/// Bounds the products of machine words that build the update.
const MOST_WORK: usize = 1 << 28;
/// A witness keeps each entry to this many bits below its largest.
const WITNESS_BITS: f64 = 90.0;

/// y = `rows` · w, and w = `lift` · y are the least weights with these coordinates.
pub struct Basis {
    pub rows: ExactMatrix,
    pub lift: ExactMatrix,
}

/// What the updates of all settings share. Each matrix acts on y.
pub struct Task<'a> {
    pub problem: &'a Problem<Rational>,
    pub control: &'a Control<Rational>,
    /// Absent if the features are independent, and then y = w.
    pub basis: Option<Basis>,
    /// Φ, with a row for each choice.
    pub features: ExactMatrix,
    /// E[φφᵀ].
    pub covariance: ExactMatrix,
    /// Whether each choice has a positive weight.
    pub is_updated: Vec<bool>,
    /// E[φ · 1(s′ = s, no ending)], with a column for each state s.
    inflow: ExactMatrix,
    /// E[φ · (the mean features of s′)ᵀ].
    uniform_inflow: ExactMatrix,
    /// E[rφ].
    rewards: ExactMatrix,
    stationary: Option<ExactMatrix>,
}

/// The update y ← y + α(b − Cy + Gm) of one setting. For a fitted method α = 1 and C = I.
pub struct System<'a> {
    pub task: &'a Task<'a>,
    pub settings: Settings,
    /// C.
    pub decay: ExactMatrix,
    /// G, with a column for each of `states`.
    pub bootstrap: ExactMatrix,
    /// b.
    pub constant: ExactMatrix,
    /// The states whose maximum bears on the update.
    pub states: Vec<usize>,
    inverse: Option<ExactMatrix>,
}

impl<'a> Task<'a> {
    /// `None` past the size for exact work.
    pub fn new(problem: &'a Problem<Rational>, control: &'a Control<Rational>) -> Option<Self> {
        let mdp = &problem.mdp;
        let pairs = mdp.choice_count();
        let count = control.feature_count;
        if count > MOST_FEATURES || pairs > MOST_PAIRS || mdp.size() > 2 * MOST_PAIRS {
            return None;
        }
        let state_weights = control.state_weights(problem).ok()?;
        let weights: Vec<_> =
            mdp.pairs().map(|(state, choice)| &state_weights[state] * &control.behavior.0[choice]).collect();
        let mut words = 1;
        for numbers in [&control.features[..], &weights, mdp.probabilities()] {
            words += common_denominator(numbers, MOST_BITS)?.as_words().len() - 1;
        }
        if pairs * count * count.max(mdp.size()) * words * words > MOST_WORK {
            return None;
        }

        let given = ExactMatrix::from_fn(pairs, count, |choice, at| control.row(choice)[at].clone());
        let basis = basis(&given);
        let weighted = given.after(&surestep_numeric::Sparse::diagonal(&weights)).transposed();
        let (features, weighted) = match &basis {
            Some(Basis { rows, lift }) => (given.times(lift).reduced(), rows.times(&weighted).reduced()),
            None => (given, weighted),
        };
        let mut moves = vec![vec![Rational::ZERO; mdp.size()]; pairs];
        for (choice, row) in moves.iter_mut().enumerate() {
            for outcome in mdp.outcomes(choice) {
                mdp.next(outcome).into_iter().for_each(|next| row[next] += &mdp.probabilities()[outcome]);
            }
        }
        let inflow =
            weighted.times(&ExactMatrix::from_fn(pairs, mdp.size(), |choice, next| moves[choice][next].clone()));
        let means = ExactMatrix::from_fn(mdp.size(), pairs, |state, choice| {
            let choices = mdp.choices(state);
            if choices.contains(&choice) { Rational::ONE / Rational::from(choices.len()) } else { Rational::ZERO }
        });
        let reward = |choice, _| mdp.expectation(choice, |outcome| mdp.amount(Signal::Reward, outcome));
        Some(Self {
            problem,
            control,
            basis,
            covariance: weighted.times(&features),
            is_updated: weights.iter().map(|weight| !weight.is_zero()).collect(),
            uniform_inflow: inflow.times(&means.times(&features)),
            rewards: weighted.times(&ExactMatrix::from_fn(pairs, 1, reward)),
            stationary: matches!(control.weighting, Weighting::Stationary).then(|| Dense::vector(&state_weights)),
            features,
            inflow,
        })
    }

    /// The length of y.
    pub fn size(&self) -> usize {
        self.features.shape().1
    }

    /// The update of `settings`, unless it is a regression that has no unique solution.
    pub fn system(&self, settings: &Settings) -> Option<System<'_>> {
        let identity = ExactMatrix::eye(self.size(), self.size());
        let epsilon = settings.used_epsilon().cloned().unwrap_or_default();
        let mut decay = self.covariance.plus(&settings.ridge, &identity);
        decay = decay.plus(&-(&epsilon * &settings.discount), &self.uniform_inflow);
        let columns = self.inflow.scaled(&((Rational::ONE - epsilon) * &settings.discount)).transposed();
        let is_entered = |state: &usize| !columns.select_rows([*state]).is_zero();
        let states: Vec<usize> = (0..self.problem.mdp.size()).filter(is_entered).collect();
        let mut bootstrap = columns.select_rows(states.iter().copied()).transposed();
        let mut constant = self.rewards.clone();

        let inverse = if settings.method.is_fitted() { Some(decay.any_solution(&identity).ok()?) } else { None };
        if let Some(inverse) = &inverse {
            decay = identity;
            bootstrap = product(inverse, &bootstrap).reduced();
            constant = inverse.times(&constant).reduced();
        }
        Some(System { task: self, settings: settings.clone(), decay, bootstrap, constant, states, inverse })
    }

    /// The coordinates of the initial weights.
    pub fn initial_coordinates(&self) -> Option<ExactMatrix> {
        let weights = ExactMatrix::vector(self.control.initial_weights.as_ref()?);
        Some(self.basis.as_ref().map(|basis| basis.rows.times(&weights)).unwrap_or(weights))
    }

    /// The least weights that have these `coordinates`.
    pub fn weights(&self, coordinates: &ExactMatrix) -> ExactMatrix {
        self.basis.as_ref().map_or_else(|| coordinates.clone(), |basis| basis.lift.times(coordinates))
    }
}

impl System<'_> {
    /// A = C − Σ gₛφ(s, π(s))ᵀ, for the policy that makes these `choices` in the entered states.
    pub fn policy_matrix(&self, choices: &[usize]) -> ExactMatrix {
        self.decay.minus(&product(&self.bootstrap, &self.task.features.select_rows(choices.iter().copied())))
    }

    pub fn state_name(&self, state: usize) -> String {
        self.task.problem.mdp.states().get(state).to_owned()
    }

    /// The action of each entered state, by name.
    pub fn named_choices(&self, choices: &[usize]) -> BTreeMap<String, String> {
        let actions = choices.iter().map(|&choice| self.task.problem.mdp.action_name(choice).to_owned());
        self.states.iter().map(|&state| self.state_name(state)).zip(actions).collect()
    }

    pub fn stated_update(&self) -> ControlUpdate {
        let Settings { method, ridge, discount, .. } = &self.settings;
        ControlUpdate {
            method: method.in_certificate(),
            epsilon: self.settings.used_epsilon().map(fraction),
            ridge: fraction(ridge),
            discount: (*discount != self.task.problem.discount).then(|| fraction(discount)),
            stationary: self.task.stationary.as_ref().map(matrix),
        }
    }

    pub fn claim(&self, verdict: Stability, step_size: Option<&Rational>, witness: ControlWitness) -> Claim {
        let stated = |basis: &Basis| format::Basis { rows: matrix(&basis.rows), lift: matrix(&basis.lift) };
        Claim::Control(ControlClaim {
            verdict,
            step_size: step_size.map(fraction),
            update: self.stated_update(),
            basis: self.task.basis.as_ref().map(stated),
            inverse: self.inverse.as_ref().map(matrix),
            witness,
        })
    }
}

/// `left` · `right`, where either may be empty because no state is entered.
fn product(left: &ExactMatrix, right: &ExactMatrix) -> ExactMatrix {
    if right.shape().0 * right.shape().1 == 0 {
        return ExactMatrix::from_fn(left.shape().0, right.shape().1, |_, _| Rational::ZERO);
    }
    left.times(right)
}

/// Doubles as fractions, without the digits that are far below the largest entry.
pub fn rounded(doubles: &Matrix) -> Option<ExactMatrix> {
    let places = WITNESS_BITS - doubles.max_abs().max(f64::MIN_POSITIVE).log2();
    Some(ExactMatrix::from_doubles(doubles)?.truncated(places.max(0.0) as usize).reduced())
}

/// Rows of `features` that span them all, if the columns are dependent. Then y holds the values of those choices.
fn basis(features: &ExactMatrix) -> Option<Basis> {
    let (pairs, count) = features.shape();
    let rank = features.modular_rank().ok().filter(|rank| (1..count).contains(rank))?;
    // Gram-Schmidt, each time with the row that has the greatest share left.
    let mut rests = features.to_doubles();
    let lengths: Vec<f64> = (0..pairs).map(|pair| length(rests.row(pair)).max(f64::MIN_POSITIVE)).collect();
    let mut chosen = Vec::new();
    for _ in 0..rank {
        let shares = (0..pairs).map(|pair| (pair, length(rests.row(pair)) / lengths[pair]));
        let (best, _) = shares.max_by(|one, other| one.1.total_cmp(&other.1))?;
        let direction = rests.row(best).to_vec();
        for pair in 0..pairs {
            let along = dot(rests.row(pair), &direction) / dot(&direction, &direction);
            add_scaled(rests.row_mut(pair), -along, &direction);
        }
        chosen.push(best);
    }
    chosen.sort_unstable();
    let rows = features.select_rows(chosen).reduced();
    let lift = rows.times(&rows.transposed()).any_solution(&rows).ok()?.transposed().reduced();
    Some(Basis { rows, lift })
}
