//! Decides what the expected update of Q-learning, expected SARSA or fitted Q iteration does with linear features.
//!
//! The update is y ← y + α(b − Cy + Gm), where m holds the greatest action value of each state. `task` builds it in
//! fractions and `rough` in doubles. The searches guess in doubles, and only the checker makes a guess a verdict.

mod analysis;
mod cone;
mod convergence;
mod course;
mod drift;
mod fixed_points;
mod fixes;
mod method;
mod quadratic;
mod rough;
mod runs;
mod sdp;
mod spectrum;
mod task;

pub use analysis::{Findings, InitialRun, Options, Starts, Verdict, analyze};
pub use course::{Course, courses};
pub use fixed_points::FixedPoint;
pub use fixes::{Change, Fix};
pub use method::{Method, Settings};
pub use runs::Tally;
pub use task::{MOST_FEATURES, MOST_PAIRS};
