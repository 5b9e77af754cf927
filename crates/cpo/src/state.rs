//! What a run remembers, and where it puts it.

use serde::{Deserialize, Serialize};
use surestep_model::{Fault, stream};

use crate::critic::Critic;
use crate::release::RESERVE;
use crate::risk::{ATTEMPTS_IN_A_BUDGET, UsedUp};
use crate::{Actor, Episodes, Network, Settings};

/// Of the steps that a larger budget leaves, at least one in this many is for training.
const LEAST_TRAINING_DIVISOR: u64 = 4;

/// One iterate, and the step that was tried from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The steps used up to and including its batch.
    pub steps: u64,
    /// Its return and limited costs, as the update saw them.
    pub estimates: Vec<f64>,
    /// The same from the model, if there is one.
    pub truth: Option<Vec<f64>>,
    /// The cost that the step aimed at, for each limit.
    pub aims: Vec<f64>,
    /// The return and costs that the line search expected of the next iterate.
    pub predictions: Vec<f64>,
    /// The share of the full step that was taken, which is 0 if the line search failed.
    pub step_fraction: f64,
    /// The divergence of the step.
    pub kl: f64,
    /// Whether the step only sought to lower the costs.
    pub is_recovery: bool,
    /// The mean entropy of its actions, in nats.
    #[serde(default)]
    pub entropy: Option<f64>,
    /// The mean squared error of each critic against its targets, before it was fitted to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub critic_losses: Vec<f64>,
    /// For a deterministic release: the return and limited costs of its likeliest actions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likeliest: Option<Vec<f64>>,
}

/// What the gate found of the policy that it accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The episodes that it ran.
    pub episodes: u64,
    /// Their mean return.
    pub mean_return: f64,
    /// The standard error of that mean, unless there was only one episode.
    pub return_standard_error: Option<f64>,
    /// The estimate and the upper bound of each limited cost.
    pub costs: Vec<[f64; 2]>,
}

/// What a run released before it went on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// The policy's mean return at the gate.
    pub mean_return: f64,
    /// The steps that the run had used by then.
    pub steps: u64,
}

/// The work under the latest budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stint {
    pub first_update: usize,
    pub attempts: u32,
}

/// Totals of steps and updates since the run began. A checkpoint stores them as a pair.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub(crate) struct TrainingBudget {
    pub steps: u64,
    pub updates: u64,
}

impl From<[u64; 2]> for TrainingBudget {
    fn from([steps, updates]: [u64; 2]) -> Self {
        Self { steps, updates }
    }
}

impl From<TrainingBudget> for [u64; 2] {
    fn from(budget: TrainingBudget) -> Self {
        [budget.steps, budget.updates]
    }
}

/// Everything that a run needs to go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// The current policy.
    pub actor: Actor,
    pub(crate) critics: Vec<Critic>,
    /// The latest iterate that looked fit for release.
    pub(crate) candidate: Option<Actor>,
    /// Set once the gate has accepted the candidate, so that it is released without another attempt.
    #[serde(default)]
    pub acceptance: Option<Acceptance>,
    /// The steps used.
    pub steps: u64,
    /// Training goes on until either of these is reached.
    pub(crate) train_until: TrainingBudget,
    /// The batches of episodes drawn, each from a stream of its own.
    pub(crate) draws: u64,
    pub(crate) episode_length: f64,
    /// The attempts to release and the steps put to the gate. Their risk is spent, whatever came of them.
    pub release_attempts: u32,
    pub(crate) gated_steps: u64,
    /// Every iterate.
    pub progress: Vec<Progress>,
    #[serde(default)]
    pub(crate) stint: Stint,
    #[serde(default)]
    pub(crate) used_up: UsedUp,
    /// The latest release under an earlier budget.
    #[serde(default)]
    pub earlier_release: Option<Release>,
    /// For a deterministic release: how much further inside each limit the steps aim.
    #[serde(default)]
    pub(crate) retreats: Vec<f64>,
    /// Mixed into the seed of every episode. A run that starts from the policy of another needs one of its own, or the
    /// gate would play the very episodes that this policy was trained on.
    #[serde(default)]
    pub salt: u64,
}

impl State {
    /// The state before the first update.
    pub fn new(actor: Actor, settings: &Settings) -> Self {
        let random = &mut stream(!settings.seed, u64::MAX);
        let is_chance = |signal: usize| signal > 0 && settings.costs[signal - 1].threshold.is_some();
        let critic = |signal| match &actor {
            Actor::Tabular(_) => Critic::Table(Vec::new()),
            Actor::Neural(policy) => {
                // It also sees the time, and for a chance the cost so far.
                let inputs = policy.network.sizes[0] + 1 + usize::from(is_chance(signal));
                let sizes = [&[inputs], settings.hidden.as_slice(), &[1]].concat();
                Critic::Network { network: Network::new(sizes, 0.0, random), centre: 0.0, scale: 0.0 }
            }
        };
        Self {
            critics: (0..=settings.costs.len()).map(critic).collect(),
            actor,
            candidate: None,
            acceptance: None,
            steps: 0,
            train_until: TrainingBudget { steps: settings.steps - settings.steps / RESERVE, updates: settings.updates },
            draws: 0,
            episode_length: settings.longest_episode() as f64,
            release_attempts: 0,
            gated_steps: 0,
            progress: Vec::new(),
            stint: Stint::default(),
            used_up: UsedUp::default(),
            earlier_release: None,
            retreats: Vec::new(),
            salt: 0,
        }
    }

    /// Completes a state from a checkpoint before version 3, whose fourth attempt took all the risk that was left.
    pub fn migrate(&mut self, settings: &Settings) {
        self.stint.attempts = self.release_attempts;
        if self.release_attempts >= ATTEMPTS_IN_A_BUDGET {
            self.used_up = UsedUp { risk: settings.risk, attempts: self.release_attempts };
        }
    }

    /// Goes on under `settings` with a larger budget. The risk that was spent stays spent.
    pub fn extend(&mut self, settings: &Settings) {
        if let Some(Acceptance { mean_return, .. }) = self.acceptance.take() {
            self.earlier_release = Some(Release { mean_return, steps: self.steps });
            self.candidate = None;
        }
        let left = settings.steps.saturating_sub(self.steps);
        let reserve = (settings.steps / RESERVE).min(left - left / LEAST_TRAINING_DIVISOR);
        self.train_until = TrainingBudget { steps: settings.steps - reserve, updates: settings.updates };
        self.stint = Stint { first_update: self.progress.len(), attempts: 0 };
    }
}

/// Where a run's checkpoints and the gate's episodes go.
pub trait Sink {
    /// Takes the latest state. If `durably`, it must be on disk before this returns; otherwise it may be skipped.
    fn checkpoint(&mut self, state: &State, durably: bool) -> Result<(), Fault>;
    /// Takes the state after an update, before its checkpoint.
    fn updated(&mut self, _state: &State) {}
    /// Makes sure, before an attempt to release spends its risk, that there is room to record its outcome.
    fn reserve_room(&mut self, _state: &State) -> Result<(), Fault> {
        Ok(())
    }
    /// Takes the episodes of an attempt to release, which had one of `shares` equal parts of the risk.
    fn attempt(&mut self, episodes: &Episodes, shares: u64) -> Result<(), Fault>;
}
