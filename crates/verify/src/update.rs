//! Rebuilds the expected update w ← w + α(b − Aw) from the problem.
//!
//! Φ has a row of features for each state, D holds the state weights, and P and r belong to the target policy. Where a
//! matrix needs a linear solve, the certificate gives the solution, and one product confirms it.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::format::{Method, Prediction, Transition, Update};
use crate::model::{Chain, Model, chance, edges, is_in_unit_interval, reachable, support, transposed};
use crate::{Checked, Fraction, Matrix, require};

pub struct System {
    pub a: Matrix,
    pub b: Matrix,
    /// The length of w. A method with second weights h has twice as many rows.
    pub features: usize,
}

/// The checked parts that every method's matrices are made of.
struct Parts<'a> {
    discount: &'a BigRational,
    /// γλ.
    decay: BigRational,
    behavior: Chain<'a>,
    /// Φ.
    features: Matrix,
    /// DΦ.
    weighted_features: Matrix,
}

impl Parts<'_> {
    /// The expected traces Z, which solve (I − γλP)ᵀZ = DΦ for the P of `chain`. Without a witness, DΦ must solve it.
    fn traces(&self, chain: &Chain, witness: Option<&Matrix>) -> Checked<Matrix> {
        if self.decay.is_zero() && witness.is_none() {
            return Ok(self.weighted_features.clone());
        }
        let traces = witness.unwrap_or(&self.weighted_features);
        let holds = chain.t_difference(&self.decay, traces)?.equals(&self.weighted_features)?;
        require(holds, "the traces Z do not solve (I − γλP)ᵀZ = DΦ")?;
        Ok(traces.clone())
    }

    /// TD's matrix Zᵀ(I − γP)Φ for the P of `chain`.
    fn td_matrix(&self, chain: &Chain, traces: &Matrix) -> Checked<Matrix> {
        traces.t_times(&chain.difference(self.discount, &self.features)?)
    }

    /// C = ΦᵀDΦ.
    fn covariance(&self) -> Checked<Matrix> {
        self.weighted_features.t_times(&self.features)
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

        let features = features(model, prediction)?;
        let weighting = match (&prediction.weighting, &update.stationary) {
            (Some(table), None) => model.distribution(table)?,
            (None, Some(witness)) => stationary(model, &behavior, witness)?,
            (None, None) | (Some(_), Some(_)) => {
                return Err("the stationary distribution is missing, or has no use".into());
            }
        };
        // D holds the weighting μ, or else the emphasis m.
        let weighted_features = match (update.method.is_emphatic(), &update.emphasis) {
            (true, Some(emphasis)) => {
                let left_side = target.t_difference(discount, emphasis)?;
                let right_side = target.t_difference(&decay, &weighting)?;
                require(left_side.equals(&right_side)?, "the emphasis m does not solve (I − γP)ᵀm = (I − γλP)ᵀμ")?;
                features.weighted(emphasis)?
            }
            (false, None) => features.weighted(&weighting)?,
            (true, None) | (false, Some(_)) => return Err("the emphasis is missing, or has no use".into()),
        };
        let parts = Parts { discount, decay, behavior, features, weighted_features };

        let traces = parts.traces(&tracing_chain(model, prediction, update.method), update.traces.as_ref())?;
        let has_spare_traces = update.behavior_traces.is_some() && !update.method.has_behavior_traces();
        require(!has_spare_traces, "the behaviour's traces have no use")?;

        // TD's own update: A = Zᵀ(I − γP)Φ and b = Zᵀr.
        let td = Self {
            a: parts.td_matrix(&target, &traces)?,
            b: traces.t_times(&target.expected(|row| row.reward.0.clone())?)?,
            features: parts.features.shape().1,
        };
        td.for_method(update, &parts)
    }

    /// The method's update, from TD's A and b. With second weights, it acts on (w, h).
    fn for_method(self, update: &Update, parts: &Parts) -> Checked<Self> {
        let bad_eta = "η is missing, is not positive, or has no use";
        let positive_eta = || update.eta.as_ref().map(|eta| &eta.0).filter(|eta| eta.is_positive()).ok_or(bad_eta);
        match update.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => {
                require(update.eta.is_none(), bad_eta)?;
                Ok(self)
            }
            // [[0, −Aᵀ], [ηA, ηC]] and (0, ηb).
            Method::Gtd2 => {
                let eta = positive_eta()?;
                let zero = BigRational::zero();
                let minus_a_transposed = self.a.transposed().scaled(&-BigRational::one());
                let top = self.a.scaled(&zero).beside(&minus_a_transposed)?;
                self.with_second_weights(&top, &self.b.scaled(&zero), &parts.covariance()?, eta)
            }
            // [[A, (C − A)ᵀ], [ηA, ηC]] and (b, ηb).
            Method::Tdc => {
                let eta = positive_eta()?;
                let c = parts.covariance()?;
                self.with_second_weights(&self.corrected(&c)?, &self.b, &c, eta)
            }
            // As TDC, with η(C + I) at the lower right.
            Method::Tdrc => {
                let eta = positive_eta()?;
                let c = parts.covariance()?;
                self.with_second_weights(&self.corrected(&c)?, &self.b, &c.shifted(&BigRational::one())?, eta)
            }
            // As TDC, where C is the behaviour's own TD matrix, and with ηCᵀ at the lower right.
            Method::Htd => {
                let eta = positive_eta()?;
                // This makes the behaviour's traces unique.
                parts.behavior.require_finite_values(&parts.decay)?;
                let traces = parts.traces(&parts.behavior, update.behavior_traces.as_ref())?;
                let c = parts.td_matrix(&parts.behavior, &traces)?;
                self.with_second_weights(&self.corrected(&c)?, &self.b, &c.transposed(), eta)
            }
        }
    }

    /// [A, (C − A)ᵀ].
    fn corrected(&self, c: &Matrix) -> Checked<Matrix> {
        self.a.beside(&c.minus(&self.a)?.transposed())
    }

    /// The matrix with `top` above η[A, `corner`], and the vector with `top_b` above ηb.
    fn with_second_weights(&self, top: &Matrix, top_b: &Matrix, corner: &Matrix, eta: &BigRational) -> Checked<Self> {
        let a = top.above(&self.a.beside(corner)?.scaled(eta))?;
        let b = top_b.above(&self.b.scaled(eta))?;
        Ok(Self { a, b, features: self.features })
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
fn features(model: &Model, prediction: &Prediction) -> Checked<Matrix> {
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
    let mut inflow = witness.after(&transposed(&behavior.moves), size)?;
    let mut links: Vec<(usize, usize)> = edges(&behavior.moves).collect();
    let ending = behavior.expected(|row| if row.terminated { BigRational::one() } else { BigRational::zero() })?;
    if !ending.is_zero() {
        let start = model.start()?;
        inflow = inflow.plus(&start.scaled(&witness.dot(&ending)?))?;
        // In the graph, restarts pass through one more state.
        let restart = size;
        links.extend(support(&ending).map(|state| (state, restart)));
        links.extend(support(&start).map(|state| (restart, state)));
    }
    require(inflow.equals(witness)?, "the stationary weights are not stationary")?;

    // If every state leads to one and the same state, the chain has one closed class, and so one such distribution.
    let backwards = links.into_iter().map(|(from, to)| (to, from));
    let leads_there = reachable(backwards, size + 1, support(witness).take(1));
    require(behavior.steps.iter().all(|step| leads_there[step.state]), "the stationary distribution is not unique")?;
    Ok(witness.clone())
}
