//! Rebuilds the expected update w ← w + α(b − Aw) from the problem.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::format::{Method, Prediction, Update};
use crate::model::{Chain, Model, chance, is_in_unit_interval, reachable, support, transposed};
use crate::{Checked, Fraction, Matrix, require};

pub struct System {
    pub a: Matrix,
    pub b: Matrix,
    /// The length of w. A method with second weights h has twice as many rows.
    pub features: usize,
}

impl System {
    pub fn new(model: &Model, update: &Update) -> Checked<Self> {
        let prediction = model.problem.prediction.as_ref().ok_or("the problem has no prediction part")?;
        let (discount, lambda) = (&update.discount.as_ref().unwrap_or(&model.problem.discount).0, &update.lambda.0);
        require(is_in_unit_interval(discount) && is_in_unit_interval(lambda), "the discount or λ is outside [0, 1]")?;
        let (behavior, target) = (model.chain(&prediction.behavior)?, model.chain(&prediction.target)?);
        let covered =
            target.steps.iter().all(|(_, row, _)| chance(&prediction.behavior, &row.state, &row.action).is_positive());
        require(covered, "the behaviour never takes an action that the target takes")?;
        target.require_finite_values(discount)?;

        let features = features(model, prediction)?;
        let weighting = match (&prediction.weighting, &update.stationary) {
            (Some(table), None) => model.distribution(table)?,
            (None, Some(witness)) => stationary(model, &behavior, witness)?,
            _ => return Err("the stationary distribution is missing, or has no use".into()),
        };
        let decay = discount * lambda;
        let weighted = match (update.method, &update.emphasis) {
            (Method::Etd, Some(emphasis)) => {
                let holds =
                    target.t_difference(discount, emphasis)?.equals(&target.t_difference(&decay, &weighting)?)?;
                require(holds, "the emphasis m does not solve (I − γP)ᵀm = (I − γλP)ᵀμ")?;
                features.weighted(emphasis)?
            }
            (method, None) if method != Method::Etd => features.weighted(&weighting)?,
            _ => return Err("the emphasis is missing, or has no use".into()),
        };
        // V-trace and Tree Backup pass a trace on with less than the target's probability.
        let tracing = match update.method {
            Method::Vtrace => model.reweighted(&prediction.target, |row, target| {
                target.min(chance(&prediction.behavior, &row.state, &row.action))
            }),
            Method::TreeBackup => model.reweighted(&prediction.target, |row, target| {
                target * chance(&prediction.behavior, &row.state, &row.action)
            }),
            _ => model.chain(&prediction.target)?,
        };
        let checked_traces = |chain: &Chain, witness: &Option<Matrix>| {
            let traces = witness.as_ref().unwrap_or(&weighted);
            let holds =
                (decay.is_zero() && witness.is_none()) || chain.t_difference(&decay, traces)?.equals(&weighted)?;
            require(holds, "the traces Z do not solve (I − γλP)ᵀZ = DΦ").map(|()| traces.clone())
        };
        let traces = checked_traces(&tracing, &update.traces)?;
        require(
            update.method == Method::Htd || update.behavior_traces.is_none(),
            "the behaviour's traces have no use",
        )?;

        let a = traces.t_times(&target.difference(discount, &features)?)?;
        let b = traces.t_times(&target.expected(|row| row.reward.0.clone())?)?;
        let count = features.shape().1;
        let (method, eta) = match (update.method, &update.eta) {
            (Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup, None) => {
                return Ok(Self { a, b, features: count });
            }
            (method @ (Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd), Some(eta)) if eta.0.is_positive() => {
                (method, &eta.0)
            }
            _ => return Err("η is missing, is not positive, or has no use".into()),
        };
        // HTD has the behaviour's own TD matrix where the others have C = ΦᵀDΦ.
        let c = if method == Method::Htd {
            behavior.require_finite_values(&decay)?;
            checked_traces(&behavior, &update.behavior_traces)?.t_times(&behavior.difference(discount, &features)?)?
        } else {
            weighted.t_times(&features)?
        };
        let zero = BigRational::zero();
        let (top, top_b) = match method {
            Method::Gtd2 => (a.scaled(&zero).beside(&a.transposed().scaled(&-BigRational::one()))?, b.scaled(&zero)),
            _ => (a.beside(&c.minus(&a)?.transposed())?, b.clone()),
        };
        let corner = if method == Method::Tdrc { c.shifted(&BigRational::one())? } else { c.transposed() };
        Ok(Self { a: top.above(&a.beside(&corner)?.scaled(eta))?, b: top_b.above(&b.scaled(eta))?, features: count })
    }

    /// The first increment b − A(w, 0), per unit of step size.
    pub fn increment(&self, weights: &[Fraction]) -> Checked<Matrix> {
        require(weights.len() == self.features, "the weights do not match the features")?;
        let mut start = weights.to_vec();
        start.resize(self.a.shape().0, Fraction::default());
        self.b.minus(&self.a.times(&Matrix::vector(&start)?)?)
    }
}

/// Φ, with a row of zeros for each state that has no actions.
fn features(model: &Model, prediction: &Prediction) -> Checked<Matrix> {
    let zeros = vec![Fraction::default(); prediction.features.values().next().map_or(0, Vec::len)];
    let mut rows = vec![zeros.as_slice(); model.size];
    for (name, row) in &prediction.features {
        rows[model.state(name)?] = row;
    }
    let matches = |(name, actions): (&String, &std::collections::BTreeSet<&str>)| {
        prediction.features.contains_key(name) != actions.is_empty()
    };
    require(
        model.problem.states.iter().zip(&model.actions).all(matches),
        "the features are not those of the states with actions",
    )?;
    Matrix::from_fractions(&rows)
}

/// Checks that `witness` is the one stationary distribution of `behavior`, restarted after each ending.
fn stationary(model: &Model, behavior: &Chain, witness: &Matrix) -> Checked<Matrix> {
    let size = model.size;
    let ones = Matrix::vector(&vec![Fraction(BigRational::one()); size])?;
    let is_distribution = witness.dot(&ones)?.is_one() && witness.rows.iter().all(|row| !row[0].is_negative());
    require(is_distribution, "the stationary weights are not a distribution")?;

    // Restarts pass through one more state, numbered `size`.
    let (mut inflow, mut edges) = (witness.after(&transposed(&behavior.moves), size)?, behavior.moves.clone());
    let ending = behavior.expected(|row| BigRational::from_integer(u8::from(row.terminated).into()))?;
    if !ending.is_zero() {
        let start = model.start()?;
        inflow = inflow.plus(&start.scaled(&witness.dot(&ending)?))?;
        edges.extend(support(&ending).map(|state| (state, size, BigRational::one())));
        edges.extend(support(&start).map(|state| (size, state, BigRational::one())));
    }
    require(inflow.equals(witness)?, "the stationary weights are not stationary")?;
    // If every state leads to one and the same state, the chain has one closed class.
    let leads_there = reachable(&transposed(&edges), size + 1, support(witness).take(1));
    require(behavior.steps.iter().all(|(state, ..)| leads_there[*state]), "the stationary distribution is not unique")?;
    Ok(witness.clone())
}
