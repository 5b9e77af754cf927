//! Each result as plain data, with a field for each key that `--json` prints.
//!
//! A result's `record()` gives its record, and both serialize to the same JSON. A field that is `None` is left out, an
//! infinite number is `"inf"`, and the fractions of a record's [`Figure`]s are repeated under the key `exact`.
//!
//! ```
//! use surestep::records::{Convergence, Evidence};
//! use surestep::{AnalyzeOptions, Answer, ProblemOptions};
//!
//! let analysis = surestep::analyze(ProblemOptions::default().load("baird")?, &AnalyzeOptions::default())?;
//! let stability = analysis.record().stability.unwrap();
//! assert_eq!((stability.verdict, stability.evidence), (Convergence::Diverges, Evidence::Proved));
//!
//! let json = serde_json::to_value(&analysis).unwrap();
//! assert_eq!(json, analysis.json());
//! assert_eq!(json["stability"]["discount"], 0.99);
//! assert_eq!(json["stability"]["exact"]["discount"], "99/100");
//! # Ok::<(), surestep::Faults>(())
//! ```

mod analyze;
mod control;
mod declaration;
mod diagnose;
mod gate;
mod labels;
mod learn;
mod monitor;
mod planning;
mod policies;
mod sampled;
#[cfg(test)]
mod schema;
mod states;
mod train;
mod values;
mod verify;

pub use analyze::{Advantage, AnalysisRecord, Fix, FixedPoint, Proposal, ProposedCost, SampledCheck, Stability, Trial};
pub use control::{Control, ControlChange, ControlFix, ControlFixedPoint, ControlVerdict, Starts};
pub(crate) use declaration::to_json;
pub use diagnose::{DiagnosisRecord, DrivingRow, Fitted, LoggedFix, LoggedStability};
pub use gate::{Bounds, GatingRecord};
pub use labels::{
    Cause, Change, Check, Convergence, Decision, Evidence, Feasibility, Obstacle, Optimality, Remedy, Sampling,
    Validity,
};
pub use learn::Setting;
pub use monitor::{MonitorBasis, MonitorCheck, MonitorRule, MonitorVerdict, MonitoringRecord};
pub use policies::{EvaluationRecord, FrontierPoint, SolutionRecord, TaskEvaluationRecord};
pub use sampled::{Sampled, SampledStarts, SampledVerdict, StepSizes};
pub use states::{BoundingMethod, Factor, ImprovementRecord, JudgedRecord, Objection, Shortage};
pub use train::{TrainedChance, TrainedCost, TrainedSeed, TrainingRecord};
pub use values::{ByName, Figure, Real, Sentence};
pub use verify::{Claim, VerificationRecord};
