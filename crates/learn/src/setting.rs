//! The methods and their parameters.
//!
//! Every `match` on a method names them all, so that the compiler lists the places that a new one must fill in.

use surestep_stability as stability;

/// A sampled linear learner. `docs/learn.md` gives each update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Off-policy TD(λ) with importance ratios.
    Td,
    /// TD with gradient correction, also called GTD(λ).
    Tdc,
    /// GTD2(λ).
    Gtd2,
    /// GTD2(λ) with an extragradient step.
    ProximalGtd2,
    /// TDC with regularised corrections.
    Tdrc,
    /// Hybrid TD.
    Htd,
    /// Emphatic TD(λ, β).
    Etd,
    /// TD(λ) with the ratios in its trace clipped at 1.
    Vtrace,
    /// Tree Backup.
    TreeBackup,
    /// TD with action-dependent bootstrapping.
    Abtd,
    /// Least-squares TD(λ).
    Lstd,
    /// A method that learns the best action values.
    Control(ControlMethod),
}

/// A sampled learner of action values. Each is one-step TD, towards another value of the next state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlMethod {
    /// Towards the greatest action value.
    QLearning,
    /// The same under a copy of the weights that is renewed now and then: a target network.
    FittedQ,
    /// Towards the mean action value of the ε-greedy policy.
    ExpectedSarsa,
    /// Towards the value of the action that it takes next, as it acts ε-greedily itself.
    Sarsa,
}

impl ControlMethod {
    /// Whether it learns the values of an ε-greedy policy.
    pub fn explores(self) -> bool {
        match self {
            Self::ExpectedSarsa | Self::Sarsa => true,
            Self::QLearning | Self::FittedQ => false,
        }
    }
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 15] = [
        Self::Td,
        Self::Tdc,
        Self::Gtd2,
        Self::ProximalGtd2,
        Self::Tdrc,
        Self::Htd,
        Self::Etd,
        Self::Vtrace,
        Self::TreeBackup,
        Self::Abtd,
        Self::Lstd,
        Self::Control(ControlMethod::QLearning),
        Self::Control(ControlMethod::FittedQ),
        Self::Control(ControlMethod::ExpectedSarsa),
        Self::Control(ControlMethod::Sarsa),
    ];

    /// The methods that learn a fixed policy's values.
    pub fn of_prediction() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|method| method.control().is_none())
    }

    /// Which method of control it is, if it is one.
    pub fn control(self) -> Option<ControlMethod> {
        if let Self::Control(method) = self { Some(method) } else { None }
    }

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        // A new method also goes in `ALL`.
        match self {
            Self::Td => "td",
            Self::Tdc => "tdc",
            Self::Gtd2 => "gtd2",
            Self::ProximalGtd2 => "proximal-gtd2",
            Self::Tdrc => "tdrc",
            Self::Htd => "htd",
            Self::Etd => "etd",
            Self::Vtrace => "vtrace",
            Self::TreeBackup => "tree-backup",
            Self::Abtd => "abtd",
            Self::Lstd => "lstd",
            Self::Control(ControlMethod::QLearning) => "q-learning",
            Self::Control(ControlMethod::FittedQ) => "fitted-q",
            Self::Control(ControlMethod::ExpectedSarsa) => "expected-sarsa",
            Self::Control(ControlMethod::Sarsa) => "sarsa",
        }
    }

    /// Whether it learns second weights h, at η times the step size.
    pub fn has_second_weights(self) -> bool {
        use Method::*;
        match self {
            Tdc | Gtd2 | ProximalGtd2 | Tdrc | Htd => true,
            Td | Etd | Vtrace | TreeBackup | Abtd | Lstd | Control(_) => false,
        }
    }

    /// Whether it weights its updates by a follow-on trace, which decays by β.
    pub fn is_emphatic(self) -> bool {
        use Method::*;
        match self {
            Etd => true,
            Td | Tdc | Gtd2 | ProximalGtd2 | Tdrc | Htd | Vtrace | TreeBackup | Abtd | Lstd | Control(_) => false,
        }
    }

    /// Whether it solves for its weights from sums over all the data, and so has no step size.
    pub fn is_least_squares(self) -> bool {
        use Method::*;
        match self {
            Lstd => true,
            Td | Tdc | Gtd2 | ProximalGtd2 | Tdrc | Htd | Etd | Vtrace | TreeBackup | Abtd | Control(_) => false,
        }
    }

    /// Whether it keeps a second trace y, without importance ratios.
    pub(crate) fn has_behavior_trace(self) -> bool {
        use Method::*;
        match self {
            Htd => true,
            Td | Tdc | Gtd2 | ProximalGtd2 | Tdrc | Etd | Vtrace | TreeBackup | Abtd | Lstd | Control(_) => false,
        }
    }

    /// Whether a sweep reads its λ as ζ, and derives the cap ξ from that.
    pub(crate) fn takes_zeta(self) -> bool {
        use Method::*;
        match self {
            Abtd => true,
            Td | Tdc | Gtd2 | ProximalGtd2 | Tdrc | Htd | Etd | Vtrace | TreeBackup | Lstd | Control(_) => false,
        }
    }

    /// The same method among those whose expected update is known.
    pub fn expected(self) -> Option<stability::Method> {
        match self {
            Self::Td => Some(stability::Method::Td),
            Self::Tdc => Some(stability::Method::Tdc),
            Self::Gtd2 => Some(stability::Method::Gtd2),
            Self::Tdrc => Some(stability::Method::Tdrc),
            Self::Htd => Some(stability::Method::Htd),
            Self::Etd => Some(stability::Method::Etd),
            Self::Vtrace => Some(stability::Method::Vtrace),
            Self::TreeBackup => Some(stability::Method::TreeBackup),
            Self::ProximalGtd2 | Self::Abtd | Self::Lstd | Self::Control(_) => None,
        }
    }
}

/// A method with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    /// The method.
    pub method: Method,
    /// α. LSTD has no use for it.
    pub step_size: f64,
    /// λ. For ABTD, this is the cap ξ on ν, and a sweep derives it from ζ.
    pub lambda: f64,
    /// The second step size over the first.
    pub eta: f64,
    /// The decay of ETD's follow-on trace, if it is not the discount.
    pub beta: Option<f64>,
}

impl Setting {
    /// The setting with λ = 0 and η = 1.
    pub fn new(method: Method, step_size: f64) -> Self {
        Self { method, step_size, lambda: 0.0, eta: 1.0, beta: None }
    }

    /// Whether an update depends on one transition alone.
    pub fn is_one_step(&self) -> bool {
        self.lambda == 0.0 && !self.method.is_emphatic()
    }
}
