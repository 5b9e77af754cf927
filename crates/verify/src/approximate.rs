//! How far a witness can be from the solution that it stands for.
//!
//! Exact solutions grow with the states and the digits of their probabilities. An approximate one is short, and what it
//! leaves of its equation bounds its error. The error of a matrix is the largest sum of its absolute entries in a
//! column. That of a chain is the same for Pᵀ, and so is in a row of P.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::format::Approximate;
use crate::model::{Chain, Model, edges, reachable, support};
use crate::{Checked, Fraction, Matrix, require, require_precision};

/// A matrix, with a bound on its error.
#[derive(Clone)]
pub struct Near {
    pub matrix: Matrix,
    pub error: BigRational,
}

impl Near {
    pub fn exactly(matrix: Matrix) -> Self {
        Self { matrix, error: BigRational::zero() }
    }
}

/// A chain P̂ whose rows each miss those of the true P by at most `error` in all.
pub struct NearChain<'a> {
    pub chain: Chain<'a>,
    pub error: BigRational,
    is_approximate: bool,
}

impl<'a> NearChain<'a> {
    /// `chain` as it is, or with short probabilities if the witnesses are `approximate`.
    pub fn new(mut chain: Chain<'a>, approximate: Option<&Approximate>) -> Checked<Self> {
        let Some(&Approximate { precision, .. }) = approximate else {
            return Ok(Self { chain, error: BigRational::zero(), is_approximate: false });
        };
        require_precision(precision)?;
        let scale = BigInt::one() << precision;
        let of_steps = chain.steps.iter_mut().map(|step| &mut step.probability);
        for chance in of_steps.chain(chain.moves.iter_mut().map(|entry| &mut entry.value)) {
            *chance = BigRational::new(chance.numer() * &scale / chance.denom(), scale.clone());
        }
        Ok(Self { error: BigRational::new(chain.steps.len().into(), scale), chain, is_approximate: true })
    }

    /// (I − cP)ᵀx for c = `factor` ≤ 1. The matrix I − cPᵀ at most doubles an error.
    pub fn t_difference(&self, factor: &BigRational, x: &Near) -> Checked<Near> {
        let error = &x.error * BigInt::from(2) + &self.error * x.matrix.column_norm();
        Ok(Near { matrix: self.chain.t_difference(factor, &x.matrix)?, error })
    }

    /// `witness` as the x with (I − cP)ᵀx = `right`. The inverse Σ (cPᵀ)ᵏ multiplies an error by at most 1/(1 − c).
    pub fn solved(&self, factor: &BigRational, witness: &Matrix, right: &Near, otherwise: &str) -> Checked<Near> {
        let left = self.t_difference(factor, &Near::exactly(witness.clone()))?;
        let residual = left.matrix.minus(&right.matrix)?.column_norm() + left.error + &right.error;
        if residual.is_zero() {
            return Ok(Near::exactly(witness.clone()));
        }
        require(self.is_approximate && !factor.is_one(), otherwise)?;
        Ok(Near { matrix: witness.clone(), error: residual / (BigRational::one() - factor) })
    }

    /// The witness μ̂ as the stationary distribution μ of this chain, restarted after each ending.
    ///
    /// The `times` h are 0 in one state, and h ≥ 1 + Ph elsewhere. So every state reaches that one, in at most h steps on
    /// average, and μ is unique. For |f| ≤ 1, let g be the expected sum of f − μf until then. It has |g| ≤ 2h and
    /// (I − P)g = f − μf, so μ̂f − (Σμ̂)μf = μ̂(I − P)g.
    pub fn stationary(&self, model: &Model, witness: &Matrix, times: &Matrix) -> Checked<Near> {
        let (size, one) = (model.size, BigRational::one());
        require(
            witness.shape() == (size, 1) && times.shape() == (size, 1),
            "a witness is not a vector over the states",
        )?;
        let inflow = self.chain.inflow(model, witness)?;
        let mut time_after = times.after(&self.chain.moves, size)?;
        if self.chain.steps.iter().any(|step| step.row.terminated) {
            time_after = time_after.plus(&self.chain.ending()?.scaled(&model.start()?.dot(times)?))?;
        }
        let (fall, longest) = (times.minus(&time_after)?, times.largest());
        let least_fall = &one + &self.error * &longest;
        let falls = |state: usize| times.rows[state][0].is_positive() && fall.entry(state, 0) >= least_fall;
        let others: Vec<usize> = (0..size).filter(|&state| !falls(state)).collect();
        let has_one_root = matches!(others[..], [root] if times.rows[root][0].is_zero());
        require(has_one_root, "the hitting times do not fall by 1 in each step towards one state")?;

        let residual = witness.minus(&inflow)?.column_norm() + &self.error * witness.column_norm();
        let total = witness.dot(&Matrix::vector(&vec![Fraction::one(); size])?)?;
        Ok(Near { matrix: witness.clone(), error: longest * residual * BigInt::from(2) + (total - one).abs() })
    }

    /// 1 in each state that this behaviour can reach from one with weight, and perhaps in others.
    ///
    /// A stationary weighting has weight only in what follows the start, or the state at which its `times` are 0.
    pub fn visited(&self, model: &Model, weighting: &Matrix, times: Option<&Matrix>) -> Checked<Matrix> {
        let mut roots: Vec<usize> = match times {
            None => support(weighting).collect(),
            Some(times) => (0..model.size).filter(|&state| times.rows[state][0].is_zero()).collect(),
        };
        if times.is_some() && model.problem.start.is_some() {
            roots.extend(support(&model.start()?));
        }
        let is_visited = reachable(edges(&self.chain.moves), model.size, roots);
        Matrix::new(is_visited.into_iter().map(|is_visited| vec![is_visited.into()]).collect(), BigInt::one())
    }
}
