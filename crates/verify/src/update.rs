//! Rebuilds the expected update w ← w + α(b − Aw) from the problem.
//!
//! Φ has a row of features for each state, D holds the state weights, and P and r belong to the target policy. Where a
//! matrix needs a linear solve, the certificate gives the solution, and one product confirms it, or bounds its error.

use std::borrow::Cow;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::approximate::{Near, NearChain};
use crate::format::{Method, Prediction, Transition, Update};
use crate::model::{Chain, Model, chance, edges, is_in_unit_interval, reachable, support};
use crate::{Checked, Fraction, Matrix, require};

pub struct System {
    pub a: Matrix,
    pub b: Matrix,
    /// With approximate witnesses, how far any entry of `a` or `b` can be from the true one.
    pub miss: BigRational,
    /// With approximate witnesses, Φ with zeros in each row that can play no part in `a` or `b`.
    pub visited_features: Option<Matrix>,
    /// The length of w. A method with second weights h has twice as many rows.
    pub features: usize,
}

/// The checked parts that every method's matrices are made of.
struct Parts<'a> {
    discount: &'a BigRational,
    /// γλ.
    decay: BigRational,
    behavior: NearChain<'a>,
    /// Φ.
    features: Matrix,
    /// DΦ.
    weighted_features: Near,
    /// A bound on each reward, and on each entry of Φ and of (I − γP)Φ.
    largest: BigRational,
}

impl Parts<'_> {
    /// The expected traces Z, which solve (I − γλP)ᵀZ = DΦ for the P of `chain`. Without a witness, DΦ must solve it.
    fn traces(&self, chain: &NearChain, witness: Option<&Matrix>) -> Checked<Cow<'_, Near>> {
        if self.decay.is_zero() && witness.is_none() {
            return Ok(Cow::Borrowed(&self.weighted_features));
        }
        let traces = witness.unwrap_or(&self.weighted_features.matrix);
        let otherwise = "the traces Z do not solve (I − γλP)ᵀZ = DΦ";
        chain.solved(&self.decay, traces, &self.weighted_features, otherwise).map(Cow::Owned)
    }

    /// TD's matrix Zᵀ(I − γP)Φ for the P of `chain`, and how far an entry of it, or of Zᵀr, can be from the true one.
    fn td_matrix(&self, chain: &NearChain, traces: &Near) -> Checked<(Matrix, BigRational)> {
        let miss = (&traces.error + &chain.error * traces.matrix.column_norm()) * &self.largest;
        Ok((traces.matrix.t_times(&chain.chain.difference(self.discount, &self.features)?)?, miss))
    }

    /// C = ΦᵀDΦ, and the same bound.
    fn covariance(&self) -> Checked<(Matrix, BigRational)> {
        Ok((self.weighted_features.matrix.t_times(&self.features)?, &self.weighted_features.error * &self.largest))
    }
}

impl System {
    /// Rebuilds A and b, and requires that each witness of `update` is right and has a use.
    pub fn new(model: &Model, update: &Update) -> Checked<Self> {
        let prediction = model.problem.prediction.as_ref().ok_or("the problem has no prediction part")?;
        let discount = &update.discount.as_ref().unwrap_or(&model.problem.discount).0;
        let lambda = &update.lambda.0;
        require(is_in_unit_interval(discount) && is_in_unit_interval(lambda), "the discount or λ is outside [0, 1]")?;
        let decay = discount * lambda;

        // Importance ratios turn the behaviour's steps into the target's only if it takes all of the target's actions.
        let behavior = model.chain(&prediction.behavior)?;
        let target = model.chain(&prediction.target)?;
        let is_taken = |row: &Transition| chance(&prediction.behavior, &row.state, &row.action).is_positive();
        let covered = target.steps.iter().all(|step| is_taken(step.row));
        require(covered, "the behaviour never takes an action that the target takes")?;
        // The emphasis and the traces are then unique, as no trace is passed on with more than γP.
        target.require_finite_values(discount)?;
        if update.method.has_behavior_traces() {
            behavior.require_finite_values(&decay)?;
        }
        let near = |chain| NearChain::new(chain, update.approximate.as_ref());
        let (behavior, target) = (near(behavior)?, near(target)?);

        let features = features(model, prediction)?;
        let times = update.approximate.as_ref().and_then(|approximate| approximate.hitting_times.as_ref());
        let is_approximate = update.approximate.is_some();
        let weighting = match (&prediction.weighting, &update.stationary, times) {
            (Some(table), None, None) => Near::exactly(model.distribution(table)?),
            (None, Some(witness), None) if !is_approximate => {
                Near::exactly(stationary(model, &behavior.chain, witness)?)
            }
            (None, Some(witness), Some(times)) => behavior.stationary(model, witness, times)?,
            _ => return Err("the stationary distribution is missing, or has no use".into()),
        };
        let visited = || features.weighted(&behavior.visited(model, &weighting.matrix, times)?);
        let visited_features = is_approximate.then(visited).transpose()?;
        // D holds the weighting μ, or else the emphasis m.
        let weights = match (update.method.is_emphatic(), &update.emphasis) {
            (true, Some(emphasis)) => {
                let otherwise = "the emphasis m does not solve (I − γP)ᵀm = (I − γλP)ᵀμ";
                target.solved(discount, emphasis, &target.t_difference(&decay, &weighting)?, otherwise)?
            }
            (false, None) => weighting,
            (true, None) | (false, Some(_)) => return Err("the emphasis is missing, or has no use".into()),
        };
        let largest_feature = features.largest();
        let weighted_features =
            Near { matrix: features.weighted(&weights.matrix)?, error: weights.error * &largest_feature };
        let rewards = target.chain.steps.iter().map(|step| step.row.reward.0.abs());
        let largest = rewards.fold(largest_feature * BigInt::from(2), BigRational::max);
        let parts = Parts { discount, decay, behavior, features, weighted_features, largest };

        let traces = parts.traces(&near(tracing_chain(model, prediction, update.method))?, update.traces.as_ref())?;
        let has_spare_traces = update.behavior_traces.is_some() && !update.method.has_behavior_traces();
        require(!has_spare_traces, "the behaviour's traces have no use")?;

        // TD's own update: A = Zᵀ(I − γP)Φ and b = Zᵀr.
        let (a, miss) = parts.td_matrix(&target, &traces)?;
        let b = traces.matrix.t_times(&target.chain.expected(|row| row.reward.0.clone())?)?;
        Self { a, b, miss, visited_features, features: parts.features.shape().1 }.for_method(update, &parts)
    }

    /// The method's update, from TD's A and b. With second weights, it acts on (w, h).
    fn for_method(self, update: &Update, parts: &Parts) -> Checked<Self> {
        let bad_eta = "η is missing, is not positive, or has no use";
        let (c, miss_of_c) = match update.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => {
                return require(update.eta.is_none(), bad_eta).map(|()| self);
            }
            Method::Gtd2 | Method::Tdc | Method::Tdrc => parts.covariance()?,
            // HTD's C is the behaviour's own TD matrix.
            Method::Htd => {
                let traces = parts.traces(&parts.behavior, update.behavior_traces.as_ref())?;
                parts.td_matrix(&parts.behavior, &traces)?
            }
        };
        let eta = update.eta.as_ref().map(|eta| &eta.0).filter(|eta| eta.is_positive()).ok_or(bad_eta)?;
        // The update has `top` above η[A, `corner`], and `top_b` above ηb.
        let (top, top_b, corner) = match update.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => unreachable!("it has no second weights"),
            // [[0, −Aᵀ], [ηA, ηC]] and (0, ηb).
            Method::Gtd2 => {
                let zero = BigRational::zero();
                let minus_a_transposed = self.a.transposed().scaled(&-BigRational::one());
                (self.a.scaled(&zero).beside(&minus_a_transposed)?, self.b.scaled(&zero), c)
            }
            // [[A, (C − A)ᵀ], [ηA, ηCᵀ]] and (b, ηb). Only HTD's C can differ from its transpose.
            Method::Tdc | Method::Htd => (self.corrected(&c)?, self.b.clone(), c.transposed()),
            // As TDC, with η(C + I) at the lower right.
            Method::Tdrc => (self.corrected(&c)?, self.b.clone(), c.shifted(&BigRational::one())?),
        };
        Ok(Self {
            a: top.above(&self.a.beside(&corner)?.scaled(eta))?,
            b: top_b.above(&self.b.scaled(eta))?,
            miss: (&self.miss + miss_of_c) * (BigRational::one() + eta),
            ..self
        })
    }

    /// [A, (C − A)ᵀ].
    fn corrected(&self, c: &Matrix) -> Checked<Matrix> {
        self.a.beside(&c.minus(&self.a)?.transposed())
    }

    /// The first increment b − A(w, 0), per unit of step size.
    pub fn increment(&self, weights: &[Fraction]) -> Checked<Matrix> {
        require(weights.len() == self.features, "the weights do not match the features")?;
        let mut start = weights.to_vec();
        start.resize(self.a.shape().0, Fraction::zero());
        self.b.minus(&self.a.times(&Matrix::vector(&start)?)?)
    }
}

/// The chain along which traces are passed on. The target policy must be valid.
fn tracing_chain<'a>(model: &Model<'a>, prediction: &Prediction, method: Method) -> Chain<'a> {
    let behavior = |row: &Transition| chance(&prediction.behavior, &row.state, &row.action);
    model.reweighted(&prediction.target, |row, target| match method {
        Method::Td | Method::Etd | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => target,
        Method::Vtrace => target.min(behavior(row)),
        Method::TreeBackup => target * behavior(row),
    })
}

/// Φ, with a row of zeros for each state that has no actions.
pub fn features(model: &Model, prediction: &Prediction) -> Checked<Matrix> {
    let count = prediction.features.values().next().map_or(0, Vec::len);
    let zeros = vec![Fraction::zero(); count];
    let mut rows = vec![zeros.as_slice(); model.size];
    for (name, row) in &prediction.features {
        rows[model.state(name)?] = row;
    }
    for (name, actions) in model.problem.states.iter().zip(&model.actions) {
        let has_features = prediction.features.contains_key(name);
        let has_actions = !actions.is_empty();
        require(has_features == has_actions, "the features are not those of the states with actions")?;
    }
    Matrix::from_fractions(&rows)
}

/// Checks that `witness` is the one stationary distribution of `behavior`, restarted after each ending.
pub fn stationary(model: &Model, behavior: &Chain, witness: &Matrix) -> Checked<Matrix> {
    let size = model.size;
    let ones = Matrix::vector(&vec![Fraction::one(); size])?;
    let is_distribution = witness.dot(&ones)?.is_one() && witness.rows.iter().all(|row| !row[0].is_negative());
    require(is_distribution, "the stationary weights are not a distribution")?;

    // What flows into each state, by a move or by a restart, is its own weight.
    let mut links: Vec<(usize, usize)> = edges(&behavior.moves).collect();
    let ending = behavior.ending()?;
    if !ending.is_zero() {
        // In the graph, restarts pass through one more state.
        let restart = size;
        links.extend(support(&ending).map(|state| (state, restart)));
        links.extend(support(&model.start()?).map(|state| (restart, state)));
    }
    let inflow = behavior.inflow(model, witness)?;
    require(inflow.equals(witness)?, "the stationary weights are not stationary")?;

    // If every state leads to one and the same state, the chain has one closed class, and so one such distribution.
    let backwards = links.into_iter().map(|(from, to)| (to, from));
    let leads_there = reachable(backwards, size + 1, support(witness).take(1));
    require(behavior.steps.iter().all(|step| leads_there[step.state]), "the stationary distribution is not unique")?;
    Ok(witness.clone())
}
