//! Checks claims that sampled runs blow up.
//!
//! A run is w_t = P_t w₀ + c_t, where P_t is the product of its matrices and c_t comes from the rewards. Several proofs
//! end with the *slab lemma*: for almost every w₀, eventually |w_t| ≥ ‖P_t‖/t² ≥ |det P_t|^(1/n)/t². The starts that
//! fail at time t lie in a slab of width 2/t², and these widths have a finite sum (Borel–Cantelli).

pub mod almost_sure;
mod bounds;
pub mod format;
pub mod trace_cycle;
mod two_forms;
mod updates;

use num_rational::BigRational;
use num_traits::Zero;

use crate::format::{Prediction, Sampling, Transition};
use crate::model::{Chain, Model, chance};
use crate::{Checked, Matrix, require, update};

/// What a learner sees of the problem.
struct Learner<'a> {
    model: &'a Model<'a>,
    prediction: &'a Prediction,
    behavior: Chain<'a>,
    /// The distribution of the first state of an episode, or of each independent draw.
    start: Matrix,
}

impl<'a> Learner<'a> {
    fn new(model: &'a Model<'a>, sampling: Sampling, stationary: Option<&Matrix>) -> Checked<Self> {
        let prediction = model.problem.prediction.as_ref().ok_or("the problem has no prediction part")?;
        let behavior = model.chain(&prediction.behavior)?;
        model.chain(&prediction.target)?;
        update::features(model, prediction)?;
        let given_start = model.problem.start.as_ref().filter(|_| sampling == Sampling::Trajectory);
        let start = match (given_start.or(prediction.weighting.as_ref()), stationary) {
            (Some(table), None) => model.distribution(table)?,
            (None, Some(witness)) => update::stationary(model, &behavior, witness)?,
            (None, None) | (Some(_), Some(_)) => {
                return Err("the stationary distribution is missing, or has no use".into());
            }
        };
        require(start.shape() == (model.size, 1), "a witness does not have a number for each state")?;
        Ok(Self { model, prediction, behavior, start })
    }

    /// ρ, for a step that the behaviour can take.
    fn ratio(&self, row: &Transition) -> BigRational {
        let of = |policy| chance(policy, &row.state, &row.action);
        of(&self.prediction.target) / of(&self.prediction.behavior)
    }

    /// φ.
    fn features(&self, row: &Transition) -> Vec<BigRational> {
        self.prediction.features[&row.state].iter().map(|entry| entry.0.clone()).collect()
    }

    /// d = φ − γφ′, with φ′ = 0 at an ending.
    fn difference(&self, row: &Transition) -> Vec<BigRational> {
        let mut difference = self.features(row);
        if !row.terminated {
            for (entry, next) in difference.iter_mut().zip(&self.prediction.features[&row.next_state]) {
                *entry -= &self.model.problem.discount.0 * &next.0;
            }
        }
        difference
    }
}

fn dot(left: &[BigRational], right: &[BigRational]) -> BigRational {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

fn is_zero(vector: &[BigRational]) -> bool {
    vector.iter().all(Zero::is_zero)
}
