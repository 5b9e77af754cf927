//! Sampled linear learners: one transition at a time, or in sweeps over many settings and runs.
//!
//! ```
//! use surestep_learn::{Features, Learner, Method, Setting, Transition};
//!
//! let mut learner = Learner::new(Setting::new(Method::Tdc, 0.1), 0.9, vec![0.0; 3]);
//! learner.update(&Transition {
//!     features: Features::Sparse(&[(0, 1.0)]),
//!     next: Some(Features::Dense(&[0.0, 1.0, 0.0])),
//!     reward: 1.0,
//!     target_probability: 1.0,
//!     behavior_probability: 0.5,
//! });
//! assert_eq!(learner.weights(), [0.2, 0.0, 0.0]);
//! ```

mod control;
mod course;
mod error;
mod kernel;
mod learner;
mod rules;
mod run;
mod setting;
mod statistics;
mod sweep;
#[cfg(test)]
mod tests;
mod world;

pub use control::ControlRules;
pub use learner::{Features, Learner, Snapshot, Transition};
pub use setting::{ControlMethod, Method, Setting};
pub use statistics::{CurvePoint, Estimate, Outcome};
pub use surestep_stability::Sampling;
pub use sweep::{Plan, Sweep};
