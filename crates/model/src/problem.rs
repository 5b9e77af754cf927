//! A process with everything that a question about it needs.

use std::collections::BTreeMap;

use surestep_numeric::{Number, Rational, Sparse};

use crate::mdp::doubles;
use crate::{Chain, Control, Fault, Faults, Features, Mdp, Place, Policy, Prediction, listing, stream, support};

/// An upper limit on the expected discounted sum of one cost.
#[derive(Clone, Debug)]
pub struct Limit {
    /// The index of the cost.
    pub cost: usize,
    /// The limit, exact even where the model is in doubles.
    pub value: Rational,
}

/// The `[proposal]` part of a problem.
#[derive(Clone, Debug)]
pub struct Proposal<N> {
    /// Where it is written.
    pub place: Place,
    /// The current policy.
    pub old: Policy<N>,
    /// The proposed policy.
    pub new: Policy<N>,
    /// The radius of the trust region.
    pub kl_radius: Option<Rational>,
}

/// A finite problem.
#[derive(Clone, Debug)]
pub struct Problem<N> {
    /// The file or built-in name.
    pub place: Place,
    /// The title.
    pub name: Option<String>,
    /// The discount, exact even where the model is in doubles.
    pub discount: Rational,
    /// The process.
    pub mdp: Mdp<N>,
    /// Whether the transitions gave a reward at all, if only one of 0.
    pub has_reward: bool,
    /// The distribution of the first state.
    pub start: Option<Vec<N>>,
    /// The limits, at most one for each cost.
    pub limits: Vec<Limit>,
    /// The named policies.
    pub policies: BTreeMap<String, Policy<N>>,
    /// The prediction task.
    pub prediction: Option<Prediction<N>>,
    /// The control task.
    pub control: Option<Control<N>>,
    /// The proposed policy update.
    pub proposal: Option<Proposal<N>>,
    /// What reading changed, for the output to say.
    pub notes: Vec<String>,
    /// The columns, arrays and costs of its files that play no part.
    pub ignored: Vec<String>,
}

impl<N: Number> Problem<N> {
    /// The discount in the model's kind of number.
    pub fn gamma(&self) -> N {
        N::from_rational(&self.discount)
    }

    /// The start distribution, which is never guessed.
    pub fn require_start(&self) -> Result<&[N], Fault> {
        let missing = || {
            self.place.fault(
                "returns and costs depend on the start, and there is none",
                "add start = { STATE = 1 }, or pass `--start STATE`",
            )
        };
        self.start.as_deref().ok_or_else(missing)
    }

    /// Requires a reward, without which every policy would be called optimal.
    pub fn require_reward(&self) -> Result<(), Fault> {
        if self.has_reward {
            return Ok(());
        }
        Err(self.place.fault(
            "the transitions have no reward, so there is nothing to maximise",
            "add a reward, or name its column with `--column reward=HEADER`; to minimise a cost, give its negative as the \
             reward; to ask only whether the limits can be kept, give a reward of 0",
        ))
    }

    /// With discount 1, requires that every episode of `chain` ends. `subject` names its policy.
    pub fn require_finite_values(&self, chain: &Chain<'_, N>, subject: &str, place: &Place) -> Result<(), Fault> {
        let endless = if self.discount.is_one() { chain.endless_states() } else { Vec::new() };
        if endless.is_empty() {
            return Ok(());
        }
        let states = listing(endless.iter().map(|&state| self.mdp.states().get(state)));
        let cause = format!("the discount is 1, and {subject} never ends from {states}, so its value is not defined");
        Err(place.fault(cause, "use a discount below 1, or mark the outcomes that end an episode as terminated"))
    }

    /// Replaces random features by one draw, the one that run 0 of a sweep with this seed gets.
    pub fn draw_features(&mut self, seed: u64) {
        if let Some(prediction @ Prediction { features: Features::Random { .. }, .. }) = &mut self.prediction {
            prediction.features =
                Features::Given(prediction.feature_rows(&self.mdp, &mut stream(seed, 0)).into_owned());
            self.notes.push(format!("The features are random, and this is the draw of seed {seed}."));
        }
    }

    /// The same problem in doubles.
    pub fn to_doubles(&self) -> Problem<f64> {
        Problem {
            place: self.place.clone(),
            name: self.name.clone(),
            discount: self.discount.clone(),
            mdp: self.mdp.to_doubles(),
            has_reward: self.has_reward,
            start: self.start.as_deref().map(doubles),
            limits: self.limits.clone(),
            policies: self.policies.iter().map(|(name, policy)| (name.clone(), policy.to_doubles())).collect(),
            prediction: self.prediction.as_ref().map(Prediction::to_doubles),
            control: self.control.as_ref().map(Control::to_doubles),
            proposal: self.proposal.as_ref().map(|proposal| Proposal {
                place: proposal.place.clone(),
                old: proposal.old.to_doubles(),
                new: proposal.new.to_doubles(),
                kl_radius: proposal.kl_radius.clone(),
            }),
            notes: self.notes.clone(),
            ignored: self.ignored.clone(),
        }
    }
}

impl<N: Number> Proposal<N> {
    /// The old and new chains. With discount 1 they keep only the states whose values the proposal needs.
    pub fn chains<'a>(&'a self, problem: &'a Problem<N>) -> Result<[Chain<'a, N>; 2], Faults> {
        let mdp = &problem.mdp;
        let start = problem.require_start()?;
        let mut old = Chain::new(mdp, &self.old);
        let mut new = Chain::new(mdp, &self.new);
        if problem.discount.is_one() {
            let either = Sparse::from_rows(
                (0..mdp.size()).map(|state| [old.moves().row(state), new.moves().row(state)].concat()),
            );
            let either = either.reachable(support(start));
            old = old.onward_from((0..mdp.size()).filter(|&state| either[state]));
            new = new.onward_from(support(start));
        }
        let mut faults = Faults::default();
        faults.keep(problem.require_finite_values(&old, "the old policy", &self.place));
        faults.keep(problem.require_finite_values(&new, "the new policy", &self.place));
        faults.or([old, new])
    }
}
