//! Rebuilds the expected update y ← y + α(b − Cy + Gm) from the problem.
//!
//! Φ has a row of features for each pair of a state and an action, and the diagonal D holds the pairs' weights. P holds
//! the chance that a pair goes on to each state, and r its mean reward. For Q-learning y is the weights, and
//! b = ΦᵀDr, C = ΦᵀDΦ + κI and G = γΦᵀDP. The entry mₛ is the greatest value φ(s, a)·y in state s.

use std::ops::Range;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::format::{Basis, Control, ControlClaim, ControlMethod, ControlUpdate};
use crate::model::{Model, chance, is_in_unit_interval};
use crate::update::stationary;
use crate::{Checked, Fraction, Matrix, require};

/// Bounds the size of P, which is held in full.
const MOST_PAIRS_TIMES_STATES: usize = 1 << 22;

pub struct State<'a> {
    pub name: &'a str,
    pub index: usize,
    pub actions: Vec<&'a str>,
    /// Its rows of Φ, in the order of its actions.
    pub pairs: Range<usize>,
}

pub struct System<'a> {
    pub states: Vec<State<'a>>,
    /// Φ.
    pub features: Matrix,
    /// C.
    pub decay: Matrix,
    /// G, with a column gₛ for each state.
    pub bootstrap: Matrix,
    /// b.
    pub constant: Matrix,
}

impl<'a> System<'a> {
    /// The update of the weights. For a fitted method it is Q-learning's, which has the same fixed points.
    pub fn new(model: &Model<'a>, update: &ControlUpdate) -> Checked<Self> {
        let control = model.problem.control.as_ref().ok_or("the problem has no control part")?;
        let discount = &update.discount.as_ref().unwrap_or(&model.problem.discount).0;
        require(is_in_unit_interval(discount), "the discount is outside [0, 1]")?;
        require(!update.ridge.0.is_negative(), "the ridge is negative")?;
        let epsilon = match (update.method, &update.epsilon) {
            (ControlMethod::ExpectedSarsa, Some(epsilon)) if is_in_unit_interval(&epsilon.0) => epsilon.0.clone(),
            (ControlMethod::QLearning | ControlMethod::FittedQ, None) => BigRational::zero(),
            _ => return Err("ε is missing, is outside [0, 1], or has no use".into()),
        };
        // At discount 1, some policy must end from every state.
        model.reweighted(&control.behavior, |_, _| BigRational::one()).require_finite_values(discount)?;

        let states = states(model);
        let features = features(&states, control)?;
        let weighted_features = features.weighted(&pair_weights(model, &states, control, update)?)?;
        let [moves, rewards] = moves_and_rewards(model, &states)?;
        let inflow = weighted_features.t_times(&moves)?.scaled(discount);
        let mut decay = weighted_features.t_times(&features)?.shifted(&update.ridge.0)?;

        // An ε-greedy target is (1 − ε) × the maximum + ε × the mean, and the mean is linear in the weights.
        if !epsilon.is_zero() {
            let mean_features = uniform_policy(&states)?.times(&features)?;
            decay = decay.minus(&inflow.times(&mean_features)?.scaled(&epsilon))?;
        }
        let bootstrap = inflow.scaled(&(BigRational::one() - epsilon));
        Ok(Self { states, features, decay, bootstrap, constant: weighted_features.t_times(&rewards)? })
    }

    /// The update that `claim` is about, in its coordinates.
    pub fn of_claim(model: &Model<'a>, claim: &ControlClaim) -> Checked<Self> {
        let mut system = Self::new(model, &claim.update)?;
        if let Some(basis) = &claim.basis {
            system = system.reduced(basis)?;
        }
        match (claim.update.method.is_fitted(), &claim.inverse) {
            (true, Some(inverse)) => system.fitted(inverse),
            (false, None) => Ok(system),
            (true, None) | (false, Some(_)) => Err("the inverse is missing, or has no use".into()),
        }
    }

    /// The update of y = Sw. If Φ = ΦTS, then every value depends on y alone, and so does the change of y.
    fn reduced(self, Basis { rows, lift }: &Basis) -> Checked<Self> {
        let features = self.features.times(lift)?;
        require(features.times(rows)?.equals(&self.features)?, "the basis does not span the features")?;
        // Some weights then have any given y, and the ridge's κI stays κI.
        require(is_identity(&rows.times(lift)?)?, "the lift does not invert the basis")?;
        Ok(Self {
            states: self.states,
            features,
            decay: rows.times(&self.decay)?.times(lift)?,
            bootstrap: rows.times(&self.bootstrap)?,
            constant: rows.times(&self.constant)?,
        })
    }

    /// A regression solves Cy′ = b + Gm. That is a step of size 1 with I, C⁻¹G and C⁻¹b in place of C, G and b.
    fn fitted(self, inverse: &Matrix) -> Checked<Self> {
        let decay = inverse.times(&self.decay)?;
        require(is_identity(&decay)?, "the inverse does not invert C")?;
        Ok(Self { decay, bootstrap: inverse.times(&self.bootstrap)?, constant: inverse.times(&self.constant)?, ..self })
    }

    /// The length of y.
    pub fn size(&self) -> usize {
        self.features.shape().1
    }

    /// The states whose maximum bears on the update. Each has an action, as an outcome goes on to it.
    pub fn entered_states(&self) -> Vec<&State<'a>> {
        self.states.iter().filter(|state| !self.inflow(state).is_zero()).collect()
    }

    /// gₛ.
    pub fn inflow(&self, state: &State) -> Matrix {
        let rows = self.bootstrap.rows.iter().map(|row| vec![row[state.index].clone()]).collect();
        Matrix { rows, denominator: self.bootstrap.denominator.clone() }
    }

    /// The features of one pair, as a row.
    pub fn row(&self, pair: usize) -> Matrix {
        Matrix { rows: vec![self.features.rows[pair].clone()], denominator: self.features.denominator.clone() }
    }

    /// The greatest of each state's `values`, which are a vector with an entry for each pair.
    pub fn maxima(&self, values: &Matrix) -> Matrix {
        let greatest = |state: &State| values.rows[state.pairs.clone()].iter().map(|row| &row[0]).max().cloned();
        let rows = self.states.iter().map(|state| vec![greatest(state).unwrap_or_default()]).collect();
        Matrix { rows, denominator: values.denominator.clone() }
    }

    /// b − Cy + Gm.
    pub fn increment(&self, y: &Matrix) -> Checked<Matrix> {
        require(y.shape() == (self.size(), 1), "the weights do not match the features")?;
        let maxima = self.maxima(&self.features.times(y)?);
        self.constant.minus(&self.decay.times(y)?)?.plus(&self.bootstrap.times(&maxima)?)
    }

    /// K = I − αC and H = αG, with which a step is y ← Ky + Hm + αb.
    pub fn step_matrices(&self, step_size: &BigRational) -> Checked<[Matrix; 2]> {
        Ok([self.decay.scaled(&-step_size).shifted(&BigRational::one())?, self.bootstrap.scaled(step_size)])
    }
}

pub fn is_identity(matrix: &Matrix) -> Checked<bool> {
    matrix.equals(&Matrix::eye(matrix.shape().0, matrix.shape().0))
}

/// The absolute value of each entry.
pub fn magnitudes(matrix: &Matrix) -> Matrix {
    matrix.map(matrix.denominator.clone(), BigInt::abs)
}

fn states<'a>(model: &Model<'a>) -> Vec<State<'a>> {
    let mut states: Vec<State> = Vec::new();
    for (index, (name, actions)) in model.problem.states.iter().zip(&model.actions).enumerate() {
        let first = pair_count(&states);
        states.push(State {
            name,
            index,
            actions: actions.iter().copied().collect(),
            pairs: first..first + actions.len(),
        });
    }
    states
}

fn pair_count(states: &[State]) -> usize {
    states.last().map_or(0, |state| state.pairs.end)
}

fn from_rows(rows: &[Vec<Fraction>]) -> Checked<Matrix> {
    Matrix::from_fractions(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

/// Φ.
fn features(states: &[State], control: &Control) -> Checked<Matrix> {
    let mismatch = "the features are not those of the available actions";
    let mut rows = Vec::new();
    for state in states {
        for action in &state.actions {
            let row = control.features.get(state.name).and_then(|actions| actions.get(*action));
            rows.push(row.ok_or(mismatch)?.as_slice());
        }
    }
    require(control.features.values().map(|actions| actions.len()).sum::<usize>() == rows.len(), mismatch)?;
    Matrix::from_fractions(&rows)
}

/// The diagonal of D: each state's weight times the behaviour's chance of the action.
fn pair_weights(model: &Model, states: &[State], control: &Control, update: &ControlUpdate) -> Checked<Matrix> {
    let behavior = model.chain(&control.behavior)?;
    let state_weights = match (&control.weighting, &update.stationary) {
        (Some(table), None) => model.distribution(table)?,
        (None, Some(witness)) => stationary(model, &behavior, witness)?,
        (None, None) | (Some(_), Some(_)) => return Err("the stationary distribution is missing, or has no use".into()),
    };
    let mut weights = Vec::new();
    for state in states {
        for action in &state.actions {
            weights.push(Fraction(state_weights.entry(state.index, 0) * chance(&control.behavior, state.name, action)));
        }
    }
    Matrix::vector(&weights)
}

/// P and r.
fn moves_and_rewards(model: &Model, states: &[State]) -> Checked<[Matrix; 2]> {
    require(pair_count(states) * states.len() <= MOST_PAIRS_TIMES_STATES, "the problem is too large")?;
    let mut moves = vec![vec![Fraction::zero(); states.len()]; pair_count(states)];
    let mut rewards = vec![Fraction::zero(); pair_count(states)];
    for outcome in &model.outcomes {
        let pair = states[outcome.state].pair(&outcome.row.action)?;
        rewards[pair].0 += &outcome.row.probability.0 * &outcome.row.reward.0;
        if !outcome.row.terminated {
            moves[pair][outcome.next].0 += &outcome.row.probability.0;
        }
    }
    Ok([from_rows(&moves)?, Matrix::vector(&rewards)?])
}

/// The matrix that takes the mean over each state's pairs.
fn uniform_policy(states: &[State]) -> Checked<Matrix> {
    let mut shares = vec![vec![Fraction::zero(); pair_count(states)]; states.len()];
    for state in states {
        for pair in state.pairs.clone() {
            shares[state.index][pair].0 = BigRational::new(BigInt::one(), state.actions.len().into());
        }
    }
    from_rows(&shares)
}

impl State<'_> {
    /// The row of Φ that belongs to `action`.
    pub fn pair(&self, action: &str) -> Checked<usize> {
        let offset = self.actions.iter().position(|available| *available == action);
        Ok(self.pairs.start + offset.ok_or("an action is not available in its state")?)
    }
}
