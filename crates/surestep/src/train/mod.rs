//! `train`: constrained policy optimisation that releases only a policy that passes.

mod assess;
mod events;
mod folder;
mod onnx;
mod options;
mod policy_file;
mod policy_files;
mod progress;
mod protobuf;
mod recorder;
mod run;
mod seeds;
mod show;
mod subject;

use std::path::{Path, PathBuf};

use surestep_cpo::{Ending, Settings, State};
use surestep_model::{Faults, Watch};

pub use assess::{Assessed, assess};
pub use options::TrainOptions;
pub use policy_file::SavedPolicy;
pub(crate) use policy_files::policy_of_run;
pub use progress::OnProgress;
use run::Run;
pub(crate) use show::quantity;
pub use subject::Subject;

/// A run that has ended, or was interrupted.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The task.
    pub source: String,
    /// The run folder.
    pub folder: PathBuf,
    /// The settings.
    pub settings: Settings,
    /// Where the run stands.
    pub state: State,
    /// How it ended.
    pub ending: Ending,
    /// Whether training stopped because the line search kept failing.
    pub is_stuck: bool,
    /// The columns, arrays and costs of the problem's files that play no part.
    pub ignored: Vec<String>,
    /// With several seeds, the run of each so far. The other fields are then those of the best.
    pub seeds: Vec<Self>,
    /// What reading the problem changed.
    reading_notes: Vec<String>,
    /// The index of each limited cost among those of the task.
    cost_indices: Vec<usize>,
    /// Whether the last attempt's episodes and verdict are in the folder.
    has_gate_files: bool,
    /// The file of a released policy in the folder, which may be from an earlier budget.
    policy_file: Option<PathBuf>,
}

/// Trains on `subject`, and keeps the run in the folder `out`.
///
/// # Errors
/// If an option is faulty or does not fit the task, the folder is in use or cannot be written, or the task breaks what it
/// declared.
pub fn train(subject: &Subject<'_>, out: &Path, options: &TrainOptions, watch: &Watch) -> Result<Trained, Faults> {
    train_reporting(subject, out, options, watch, None)
}

/// As [`train`], and reports each iterate to `on_progress`, which can stop the run through the `watch`.
///
/// # Errors
/// As [`train`].
pub fn train_reporting(
    subject: &Subject<'_>,
    out: &Path,
    options: &TrainOptions,
    watch: &Watch,
    on_progress: Option<OnProgress<'_>>,
) -> Result<Trained, Faults> {
    subject.problem.iter().try_for_each(|problem| problem.require_reward())?;
    if !options.seeds.is_empty() || (options.resume && !seeds::in_folder(out).is_empty()) {
        return seeds::train(subject, out, options, watch, on_progress);
    }
    let run = Run::open(subject, out, options, None)?;
    if run.is_finished {
        return Err(run.finished().into());
    }
    run.record()?;
    run.train(watch, on_progress)
}
