//! Whether the expected update of a linear learner converges, with a certificate.
//!
//! The expected update is w ← w + α(b − Aw). Witnesses are searched for in doubles and checked in integers.

mod analysis;
mod decision;
mod fixed_point;
mod fixes;
mod iterate;
mod judge;
pub mod logged;
mod lyapunov;
mod mean_square;
mod method;
pub mod numerical;
mod search;
mod spectrum;
mod trajectory;
mod update;

pub use analysis::{Options, SIDE_RESULT_FEATURES, SIDE_RESULT_STATES, Stability, analyze};
pub use decision::{Cause, Decision, Verdict};
pub use fixed_point::FixedPoint;
pub use fixes::{Change, Fix};
pub use method::{Method, Settings};
pub use trajectory::{MOST_TRAJECTORY_FEATURES, Trajectory, trajectories};
pub use update::{ExpectedUpdate, Task, bellman_sweep};
