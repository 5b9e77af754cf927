//! Judges a policy from a log of finite states and actions, without the logger's probabilities.
//!
//! If the dynamics are Markov and fixed, and the logger sees only the state, then the rows of each pair of a state and
//! an action are the top of an endless *stack* of independent draws, even if the logger adapts. Each method here is
//! valid at every depth of the stacks at once, and so however often one looks.
//!
//! `stacks` sorts the rows. `stitch` plays the policy on them, `robust` bounds each pair's value, and `flow` bets on the
//! Bellman residuals. `judge` chooses among these by the question alone. `improve` judges what `learn` proposes.
//! `objections` tests the assumptions.

mod flow;
mod improve;
mod judge;
mod learn;
mod linear;
mod log;
mod objections;
mod robust;
mod signal;
mod stacks;
mod stitch;

pub use improve::{Candidate, FEWEST_ROWS, Improvement, improve};
pub use judge::{Judgement, Method, Shortage, judge, methods};
pub use log::{ENDED, MOST_STATES, Row, Start, StateLog, StatePolicy};
pub use objections::{Factor, Objection};
