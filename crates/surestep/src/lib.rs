//! Tells whether a reinforcement-learning update is sound.
//!
//! Each command of the `surestep` program is a function here. It returns a value that is an [`Answer`].
//!
//! ```
//! use surestep::{AnalyzeOptions, ProblemOptions, stability::Verdict};
//!
//! let problem = ProblemOptions::default().load("baird")?;
//! let analysis = surestep::analyze(problem, &AnalyzeOptions::default())?;
//! assert_eq!(analysis.stability.unwrap().decision.verdict, Verdict::Diverges);
//! assert!(surestep::verify(&analysis.certificate.unwrap(), None).is_valid());
//! # Ok::<(), surestep::Faults>(())
//! ```

mod analyze;
mod answer;
pub mod cli;
pub mod commands;
mod diagnose;
mod evaluate;
mod examples;
mod gate;
mod json;
mod learn;
mod options;
mod pages;
mod solve;
mod totals;
mod train;
mod verify;
mod words;

pub use analyze::{Analysis, AnalyzeOptions, analyze};
pub use answer::{Answer, Status};
pub use diagnose::{DiagnoseOptions, Diagnosed, diagnose};
pub use evaluate::{Evaluated, evaluate, evaluate_exactly};
pub use examples::{Example, examples};
pub use gate::{GateOptions, Gating, gate};
pub use learn::{LearnOptions, Learned, List, learn};
pub use options::{ProblemOptions, TableOptions, parse};
pub use solve::{SolveOptions, Solved, solve, solve_exactly};
pub use surestep_cpo as cpo;
pub use surestep_formats as formats;
pub use surestep_gate as confidence;
pub use surestep_learn as learners;
pub use surestep_model as model;
pub use surestep_model::{Faults, Problem};
pub use surestep_numeric as numeric;
pub use surestep_report as report;
pub use surestep_solve::{evaluation, optimum, proposal};
pub use surestep_stability as stability;
pub use surestep_verify as checker;
pub use train::{Assessed, SavedPolicy, Subject, TrainOptions, Trained, assess, train};
pub use verify::{Verification, read_certificate, verify};
