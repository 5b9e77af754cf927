//! Tells whether a reinforcement-learning update is sound.
//!
//! [`commands`] has each command of the `surestep` program, with an example. The functions here are the steps inside them,
//! for a problem that is already in memory. Every result is an [`Answer`], and serializes as its record
//! in [`records`]. Every error is a list of [`Fault`]s.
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
//!
//! The default feature `cli` adds the command line. Without it, the crate needs neither clap nor indicatif.

mod analyze;
mod answer;
#[cfg(feature = "cli")]
pub mod cli;
pub mod commands;
mod diagnose;
mod evaluate;
mod examples;
mod gate;
mod learn;
mod monitoring;
pub mod options;
mod pages;
mod planning;
pub mod records;
mod solve;
mod states;
mod totals;
mod train;
mod verify;
mod words;

pub use analyze::{Analysis, AnalyzeMethod, AnalyzeOptions, Ranking, Trial, analyze};
pub use answer::{Answer, Status};
pub use diagnose::{DiagnoseOptions, Diagnosed, diagnose};
pub use evaluate::{Evaluated, evaluate, evaluate_exactly};
pub use examples::{Example, examples};
pub use gate::{Cluster, GateOptions, Gating, NightlyOptions, gate, gate_share};
pub use learn::{LearnOptions, Learned, learn};
pub use monitoring::Monitoring;
pub use options::{CommonOptions, List, OfCost, Options, ProblemOptions, QuestionOptions, TableOptions};
pub use planning::{Followed, Planning, follow, follow_exactly, plan, plan_exactly};
pub use solve::{SolveOptions, Solved, solve, solve_exactly};
pub use states::{Findings, ImproveOptions, Improved, Judged};
pub use surestep_base::{Fault, FaultKind, Faults, Mention, Place, Spelling, Watch, respelled};
pub use surestep_control as control;
pub use surestep_cpo as cpo;
pub use surestep_formats as formats;
pub use surestep_gate as confidence;
pub use surestep_learn as learners;
pub use surestep_model as model;
pub use surestep_model::Problem;
pub use surestep_monitor as monitor;
/// ```
/// use surestep::monitor::{Batch, Settings, Verdict};
/// use surestep::{Monitor, Monitoring};
///
/// // TD on one transition from a state worth w to one worth 2w.
/// let mut monitor = Monitor::new(Settings::new(0.9))?;
/// let mut weight = 0.0;
/// for updates in 0..1_000 {
///     if updates % 100 == 0 {
///         monitor.check(&Batch { updates: Some(updates), ..Batch::new(&[weight], &[2.0 * weight], &[1.0]) })?;
///     }
///     weight += 0.01 * (1.0 + 0.9 * 2.0 * weight - weight);
/// }
/// assert_eq!(monitor.verdict(), Verdict::Diverging);
/// println!("{}", Monitoring::of(&monitor).reason().unwrap());
/// # Ok::<(), surestep::Fault>(())
/// ```
#[doc(inline)]
pub use surestep_monitor::Monitor;
pub use surestep_numeric as numeric;
pub use surestep_report as report;
pub use surestep_solve::{evaluation, optimum, proposal};
pub use surestep_stability as stability;
pub use surestep_stacks as stacks;
pub use surestep_verify as checker;
pub use train::{Assessed, OnProgress, SavedPolicy, Subject, TrainOptions, Trained, assess, train, train_reporting};
pub use verify::{Verification, read_certificate, verify};
