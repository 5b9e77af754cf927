//! The methods of control, and their settings.

use surestep_numeric::{Rational, exact_text};
use surestep_verify::format::ControlMethod;

/// A linear learner of action values, on data from a fixed behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Q-learning, whose target takes the greatest next value.
    QLearning,
    /// Expected SARSA, whose target takes the mean next value of the ε-greedy policy.
    ExpectedSarsa,
    /// Fitted Q iteration: Q-learning with a target network that is copied only once the regression has converged.
    FittedQ,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 3] = [Self::QLearning, Self::ExpectedSarsa, Self::FittedQ];

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::QLearning => "q-learning",
            Self::ExpectedSarsa => "expected-sarsa",
            Self::FittedQ => "fitted-q",
        }
    }

    pub(crate) fn in_certificate(self) -> ControlMethod {
        match self {
            Self::QLearning => ControlMethod::QLearning,
            Self::ExpectedSarsa => ControlMethod::ExpectedSarsa,
            Self::FittedQ => ControlMethod::FittedQ,
        }
    }

    /// Whether a step is a whole regression, which has no step size.
    pub fn is_fitted(self) -> bool {
        self.in_certificate().is_fitted()
    }

    /// Whether its target is ε-greedy.
    pub fn has_epsilon(self) -> bool {
        match self {
            Self::ExpectedSarsa => true,
            Self::QLearning | Self::FittedQ => false,
        }
    }
}

/// Everything that fixes an expected update on a problem.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The learner.
    pub method: Method,
    /// The share of an ε-greedy target that is uniform, in [0, 1]. Other methods do not read it.
    pub epsilon: Rational,
    /// The weight decay κ, which is not negative.
    pub ridge: Rational,
    /// The discount.
    pub discount: Rational,
}

impl Settings {
    /// ε, if the method has one.
    pub fn used_epsilon(&self) -> Option<&Rational> {
        self.method.has_epsilon().then_some(&self.epsilon)
    }

    /// A title such as `Q-learning with ridge 0.05`.
    pub fn title(&self) -> String {
        let name = match self.method {
            Method::QLearning => "Q-learning".to_owned(),
            Method::ExpectedSarsa => format!("Expected SARSA (ε = {})", exact_text(&self.epsilon)),
            Method::FittedQ => "Fitted Q iteration".to_owned(),
        };
        if self.ridge.is_zero() { name } else { format!("{name} with ridge {}", exact_text(&self.ridge)) }
    }
}
