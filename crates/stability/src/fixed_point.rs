//! Where a converging update ends, and how good that answer is.

use surestep_numeric::{Dense, Figure, Matrix, Number, Rational};

use crate::judge::Judge;
use crate::{Decision, ExpectedUpdate, Settings, Task};

/// The limit on the length of an exact fixed point, in bits.
const MOST_EXACT_BITS: usize = 20_000;

/// The limit of the expected update. Each error is a root mean square under the state weights.
#[derive(Clone, Debug)]
pub struct FixedPoint {
    /// The weights that it reaches from the initial weights, or from zero.
    pub weights: Vec<Figure>,
    /// The distance from the true values.
    pub value_error: f64,
    /// The one-step Bellman error.
    pub bellman_error: f64,
    /// The part of the Bellman error that the features can represent.
    pub projected_bellman_error: f64,
    /// The least value error of any weights.
    pub best_value_error: f64,
    /// The size of the true values, which is the error of predicting zero.
    pub value_size: f64,
}

impl FixedPoint {
    /// Whether its error is over three times the least, and over a hundredth of the values, so that it matters.
    pub fn is_far_from_best_fit(&self) -> bool {
        let weights = self.weights.iter().map(|weight| weight.value.abs()).fold(0.0, f64::max);
        // Where the true values are 0, rounding alone leaves an error.
        let least_that_matters = if self.value_size > 0.0 { 0.01 * self.value_size } else { 1e-6 * weights.max(1.0) };
        self.value_error > least_that_matters.max(3.0 * self.best_value_error)
    }
}

pub fn find(
    judge: &Judge<'_>,
    settings: &Settings,
    update: Option<&ExpectedUpdate<Rational>>,
    decision: &Decision,
) -> Option<FixedPoint> {
    let start = judge.prediction.initial_weights.as_deref().unwrap_or_default();
    let exactly = || {
        let update = update.filter(|update| update.size() * update.a.bits() <= MOST_EXACT_BITS)?;
        // The whole move is a sum of increments, so it is orthogonal to the left null space.
        let normals = update.a.transposed().null_space().ok()?.transposed();
        let right = update.increment(start).above(&normals.times(&update.b));
        let weights = update.a.above(&normals).any_solution(&right).ok()?.plus(&Rational::ONE, &update.padded(start));
        assess(judge.exact()?, &settings.discount, &weights)
    };
    exactly().or_else(|| {
        let (doubles, update) = judge.float_update(settings)?;
        let start: Vec<f64> = start.iter().map(Number::to_double).collect();
        let weights = decision
            .deflated
            .as_ref()
            .filter(|a| is_well_conditioned(a))?
            .solve(&update.increment(&start))?
            .plus(1.0, &update.padded(&start));
        assess(&doubles.task, &settings.discount.to_double(), &weights)
    })
}

/// Whether a solve with `a` keeps some digits, whatever the units of the features.
fn is_well_conditioned(a: &Matrix) -> bool {
    let scale = |at: usize| Some(a[(at, at)].abs().sqrt()).filter(|&scale| scale > 0.0).unwrap_or(1.0);
    Matrix::from_fn(a.rows(), a.rows(), |i, j| a[(i, j)] / scale(i) / scale(j))
        .svd()
        .is_some_and(|svd| svd.rank(1e-12) == a.rows())
}

fn assess<N: Number>(task: &Task<N>, discount: &N, weights: &N::Matrix) -> Option<FixedPoint> {
    let weights = &weights.to_vec()[..task.features.shape().1];
    let bellman = task.moves.identity_minus(discount);
    let fit = task.features.times(&Dense::vector(weights));
    let values = task.rewards.divided_by(&bellman).ok()?;
    let residual = task.rewards.minus(&fit.after(&bellman));
    let project = |vector| task.features.projection(&task.weights, vector).ok();
    let size = |vector: &N::Matrix| task.weighted(vector).t_times(vector).get(0, 0).to_double().sqrt();
    Some(FixedPoint {
        weights: weights.iter().map(Figure::of).collect(),
        value_error: size(&fit.minus(&values)),
        bellman_error: size(&residual),
        projected_bellman_error: size(&project(&residual)?),
        best_value_error: size(&project(&values)?.minus(&values)),
        value_size: size(&values),
    })
}
