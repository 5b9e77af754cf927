//! The finite constrained Markov decision process, in exact or floating numbers, with policy evaluation and simulation.

mod builder;
pub mod certificate;
mod chain;
mod control;
mod distribution;
mod graph;
mod logged;
mod mdp;
mod names;
mod plan;
mod policy;
mod prediction;
mod problem;
mod question;
mod simulate;
mod weighting;

pub use builder::{MdpBuilder, Outcome};
pub use chain::{Chain, support};
pub use control::Control;
pub use distribution::{Flaw, Rescaled};
pub use logged::{FeatureBatch, FeatureLog, SparseLog, SparseTransition};
pub use mdp::{Mdp, Signal};
pub use names::{NameKind, Names, listing};
pub use plan::{MOST_ACTIONS, Part, Plan, Rule, level_count};
pub use policy::Policy;
pub use prediction::{Features, Prediction};
pub use problem::{Limit, Problem, Proposal};
pub use question::{Counter, Criterion, Quantity, Question, Requirement, as_written};
pub use simulate::{Draws, Random, Simulator, stream};
pub use surestep_base::{Fault, FaultKind, Faults, Place, Watch};
pub use weighting::Weighting;
