//! The matrices of the expected update, in either kind of number.

use surestep_model::{Features, Prediction, Problem, Signal};
use surestep_numeric::{Dense, Number, SolveError, Solver, Sparse};

use crate::{Method, Settings};

/// The limit on the exact product that forms A, in word multiplications.
const MOST_PRODUCT_WORK: usize = 5_000_000_000;

/// A prediction task as matrices. The target's law is built from the behaviour's transitions and importance ratios.
pub struct Task<N: Number> {
    /// Φ.
    pub features: N::Matrix,
    /// μ.
    pub weights: Vec<N>,
    /// P = E_b[ρ · 1(next state)], without the mass of terminated outcomes.
    pub moves: Sparse<N>,
    /// r = E_b[ρ · reward].
    pub rewards: N::Matrix,
    /// Each state's moves under the behaviour: the next state, the probabilities b and π of the action, and that of the outcome.
    steps: Vec<Vec<(usize, [N; 3])>>,
    solve: Solver<N>,
}

/// The update w ← w + α(b − Aw). With second weights, w stands for (w, h).
pub struct ExpectedUpdate<N: Number> {
    /// A.
    pub a: N::Matrix,
    /// b.
    pub b: N::Matrix,
    /// The emphasis m of ETD.
    pub(crate) emphasis: Option<N::Matrix>,
    /// Z = (I − γλP)⁻ᵀDΦ, where that took a solve.
    pub(crate) traces: Option<N::Matrix>,
    /// The same under the behaviour, for HTD.
    pub(crate) behavior_traces: Option<N::Matrix>,
}

impl<N: Number> Task<N> {
    /// Builds the task of a validated `prediction` whose features are given, with the state weights `weights`.
    pub fn new(problem: &Problem<N>, prediction: &Prediction<N>, weights: Vec<N>) -> Self {
        Self::rounded(problem, prediction, weights, N::clone, Dense::divided_by)
    }

    /// The same with each probability and expected reward rounded by `round`, and each system solved by `solve`.
    pub(crate) fn rounded(
        problem: &Problem<N>,
        prediction: &Prediction<N>,
        weights: Vec<N>,
        round: fn(&N) -> N,
        solve: Solver<N>,
    ) -> Self {
        let mdp = &problem.mdp;
        let count = prediction.feature_count;
        let Features::Given(rows) = &prediction.features else {
            panic!("random features are drawn before a task is built")
        };
        // Each outcome of the behaviour, with its chance times its importance ratio.
        let weighted_outcomes = |state| {
            prediction.behavior.taken(mdp, state).flat_map(|(choice, chance)| {
                let weight = prediction.target.0[choice].clone() / chance * chance;
                mdp.outcomes(choice).map(move |outcome| (outcome, weight.clone() * &mdp.probabilities()[outcome]))
            })
        };
        let row = |state| {
            weighted_outcomes(state)
                .filter_map(|(outcome, weight)| Some((mdp.next(outcome)?, round(&weight))))
                .collect()
        };
        let reward = |state| {
            N::total(weighted_outcomes(state).map(|(outcome, weight)| weight * &mdp.amount(Signal::Reward, outcome)))
        };
        let steps = |state| {
            let outcomes = prediction
                .behavior
                .taken(mdp, state)
                .flat_map(|(choice, _)| mdp.outcomes(choice).map(move |outcome| (choice, outcome)));
            let chances = |choice: usize, outcome: usize| {
                [&prediction.behavior.0[choice], &prediction.target.0[choice], &mdp.probabilities()[outcome]].map(round)
            };
            outcomes.filter_map(|(choice, outcome)| Some((mdp.next(outcome)?, chances(choice, outcome)))).collect()
        };
        Self {
            steps: (0..mdp.size()).map(steps).collect(),
            features: Dense::from_fn(mdp.size(), count, |state, feature| rows[state * count + feature].clone()),
            weights,
            moves: Sparse::from_rows((0..mdp.size()).map(row)),
            rewards: Dense::from_fn(mdp.size(), 1, |state, _| round(&reward(state))),
            solve,
        }
    }

    /// The moves with each action weighted by `weight(b, π)`.
    fn moves_with(&self, weight: impl Fn(&N, &N) -> N) -> Sparse<N> {
        Sparse::from_rows(self.steps.iter().map(|steps| {
            steps
                .iter()
                .map(|(next, [behavior, target, outcome])| (*next, weight(behavior, target) * outcome))
                .collect()
        }))
    }

    /// D · `matrix`.
    pub fn weighted(&self, matrix: &N::Matrix) -> N::Matrix {
        matrix.after(&Sparse::diagonal(&self.weights))
    }

    /// The expected update of a method.
    pub fn update(&self, settings: &Settings) -> Result<ExpectedUpdate<N>, SolveError> {
        let discount = N::from_rational(&settings.discount);
        let eta = N::from_rational(&settings.eta);
        let decay = discount.clone() * &N::from_rational(&settings.lambda);
        let tracing = match settings.method {
            Method::Vtrace => {
                self.moves_with(|behavior, target| if behavior < target { behavior } else { target }.clone())
            }
            Method::TreeBackup => self.moves_with(|behavior, target| behavior.clone() * target),
            Method::Td | Method::Etd | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => self.moves.clone(),
        };
        let bellman = self.moves.identity_minus(&discount);
        let trace_system = tracing.identity_minus(&decay).transposed();
        // (I − γP)ᵀm = (I − γλP)ᵀμ.
        let emphasis = || (self.solve)(&N::Matrix::vector(&self.weights).after(&trace_system), &bellman.transposed());
        let emphasis = settings.method.is_emphatic().then(emphasis).transpose()?;
        let (states, count) = self.features.shape();
        let weights = emphasis.clone().unwrap_or_else(|| Dense::vector(&self.weights));
        let difference = self.features.after(&bellman);
        let check_size = |left: &N::Matrix| {
            let work = (states * count).saturating_mul(count.max(64)).saturating_mul(left.words() * difference.words());
            if N::EXACT && work > MOST_PRODUCT_WORK { Err(SolveError::TooLarge) } else { Ok(()) }
        };
        check_size(&weights)?;
        let weighted = self.features.after(&Sparse::diagonal(&weights.to_vec()));
        let traces = (decay != N::ZERO).then(|| (self.solve)(&weighted, &trace_system)).transpose()?;
        let z = traces.as_ref().unwrap_or(&weighted);
        check_size(z)?;
        let z = z.transposed();
        // TD's own update: A = Zᵀ(I − γP)Φ and b = Zᵀr, where (I − γλP)ᵀZ = DΦ.
        let a = z.times(&difference);
        let b = z.times(&self.rewards);
        if !settings.method.has_second_weights() {
            return Ok(ExpectedUpdate { a, b, emphasis, traces, behavior_traces: None });
        }
        // HTD has the behaviour's own TD matrix where the others have C = ΦᵀDΦ.
        let (c, behavior_traces) = if settings.method.has_behavior_trace() {
            let moves = self.moves_with(|behavior, _| behavior.clone());
            let traces = (decay != N::ZERO)
                .then(|| (self.solve)(&weighted, &moves.identity_minus(&decay).transposed()))
                .transpose()?;
            check_size(traces.as_ref().unwrap_or(&weighted))?;
            (
                traces.as_ref().unwrap_or(&weighted).t_times(&self.features.after(&moves.identity_minus(&discount))),
                traces,
            )
        } else {
            (weighted.t_times(&self.features), None)
        };
        // The update of (w, h) has `top` above η[A, `corner`], and `top_b` above ηb.
        let corrected = || a.beside(&c.minus(&a).transposed());
        let (top, top_b, corner) = match settings.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => unreachable!("it has no second weights"),
            // [[0, −Aᵀ], [ηA, ηC]] and (0, ηb).
            Method::Gtd2 => {
                let top = a.scaled(&N::ZERO).beside(&a.transposed().scaled(&-N::ONE));
                (top, b.scaled(&N::ZERO), c.transposed())
            }
            // [[A, (C − A)ᵀ], [ηA, ηCᵀ]] and (b, ηb). Only HTD's C can differ from its transpose.
            Method::Tdc | Method::Htd => (corrected(), b.clone(), c.transposed()),
            // As TDC, with η(C + I) at the lower right.
            Method::Tdrc => (corrected(), b.clone(), c.plus(&N::ONE, &Dense::eye(count, count))),
        };
        Ok(ExpectedUpdate {
            a: top.above(&a.beside(&corner).scaled(&eta)),
            b: top_b.above(&b.scaled(&eta)),
            emphasis,
            traces,
            behavior_traces,
        })
    }
}

impl<N: Number> ExpectedUpdate<N> {
    /// The number of weights, second weights included.
    pub fn size(&self) -> usize {
        self.a.shape().0
    }

    /// `weights` as a column, with zeros for whatever is missing.
    pub fn padded(&self, weights: &[N]) -> N::Matrix {
        Dense::from_fn(self.size(), 1, |row, _| weights.get(row).cloned().unwrap_or(N::ZERO))
    }

    /// The increment b − Aw per unit of step size.
    pub fn increment(&self, weights: &[N]) -> N::Matrix {
        self.b.minus(&self.a.times(&self.padded(weights)))
    }
}

/// The increment of one synchronous sweep of dynamic programming: Σ μ(s) ((Tv)(s) − v(s)) φ(s), with v = Φw and T
/// the target's Bellman operator. It uses no importance ratio, and equals the expected increment of TD(0).
pub fn bellman_sweep<N: Number>(
    problem: &Problem<N>,
    prediction: &Prediction<N>,
    task: &Task<N>,
    weights: &[N],
) -> Vec<N> {
    let mdp = &problem.mdp;
    let discount = problem.gamma();
    let values = task.features.times(&Dense::vector(weights)).to_vec();
    let backed_up = |state| {
        prediction.target.mean(mdp, state, |choice| mdp.action_value(choice, Signal::Reward, &discount, &values))
    };
    let errors = Dense::from_fn(mdp.size(), 1, |state, _| backed_up(state) - &values[state]);
    task.features.t_times(&task.weighted(&errors)).to_vec()
}
