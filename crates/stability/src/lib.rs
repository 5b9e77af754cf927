//! Whether the expected update of a linear learner converges, with a certificate.
//!
//! The expected update is w ← w + α(b − Aw). Witnesses are searched for in doubles and checked in integers.
//! Step sizes and fixes are advised only where they also hold for sampled runs.

mod advice;
mod analysis;
mod approximate;
mod blow_up;
mod decision;
mod finding;
mod fixed_point;
mod fixes;
mod iterate;
mod judge;
pub mod logged;
mod lyapunov;
mod mean_square;
mod method;
pub mod numerical;
mod sampled;
mod search;
mod spectrum;
mod trajectory;
mod update;

pub use advice::StepSizes;
pub use analysis::{Options, SIDE_RESULT_FEATURES, SIDE_RESULT_STATES, Sampled, Stability, analyze};
pub use decision::{Cause, Decision, Verdict};
pub use finding::{Covered, Finding, SampledVerdict, Starts};
pub use fixed_point::FixedPoint;
pub use fixes::{Change, Fix};
pub use method::{Method, Settings};
pub use sampled::{FEATURE_DRAWS, MOST_FORM_ENTRIES, MOST_TRACE_VALUES, Obstacle, RandomFeatures, Sampling, Source};
pub use trajectory::{MOST_TRAJECTORY_FEATURES, Trajectory, trajectories};
pub use update::{ExpectedUpdate, Task, bellman_sweep};
