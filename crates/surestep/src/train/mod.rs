//! `train`: constrained policy optimisation that releases only a policy that passes.

mod assess;
mod folder;
mod onnx;
mod options;
mod policy_file;
mod show;
mod subject;

use std::path::{Path, PathBuf};

use surestep_cpo::{Actor, Ending, Settings, Sink, State, Trainer};
use surestep_formats::write_policy;
use surestep_model::{Fault, Faults, Place, Watch};

pub use assess::{Assessed, assess};
use folder::{Folder, GATE_VERDICT, RESULT, Recorder};
pub use options::TrainOptions;
pub use policy_file::SavedPolicy;
pub use subject::Subject;

use crate::Answer;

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
    /// What reading the problem changed.
    reading_notes: Vec<String>,
    /// The index of each limited cost among those of the task.
    cost_indices: Vec<usize>,
    /// Whether the last attempt's episodes and verdict are in the folder.
    has_gate_files: bool,
}

/// Trains on `subject`, and keeps the run in the folder `out`.
///
/// # Errors
/// If an option is faulty or does not fit the task, the folder is in use or cannot be written, or the task breaks what it
/// declared.
pub fn train(subject: &Subject<'_>, out: &Path, options: &TrainOptions, watch: &Watch) -> Result<Trained, Faults> {
    subject.problem.iter().try_for_each(|problem| problem.require_reward())?;
    let (folder, settings, state) = if options.resume {
        let folder = Folder::open(out, true)?;
        let saved = folder.read_checkpoint()?;
        if options.settings(subject, Some(&saved.settings))? != saved.settings
            || saved.fingerprint != subject.fingerprint()
            || !subject.fits(&saved.state.actor)
        {
            let cause = "the task, its limits or the options are not those of this run";
            return Err(Place::of(out.display())
                .fault(cause, "resume with the command that began it; settings.json has its settings")
                .into());
        }
        (folder, saved.settings, saved.state)
    } else {
        let settings = options.settings(subject, None)?;
        let state = State::new(subject.initial_actor(options.initial_policy.as_ref(), &settings)?, &settings);
        (Folder::open(out, false)?, settings, state)
    };
    let mut recorder = Recorder::new(&folder, subject.fingerprint(), settings.clone(), state.clone());
    recorder.checkpoint(&state, true)?;
    folder.write_json("settings.json", &settings, true)?;

    // With a horizon, the model's values are not those that the limits are on.
    let model = subject.problem.filter(|_| settings.horizon.is_none());
    let mut trainer =
        Trainer::new(&*subject.task, subject.place.clone(), model, &settings, state, &mut recorder, watch);
    let (ending, is_stuck, state) = (trainer.run()?, trainer.is_stuck(), trainer.state);
    // Its spare room on the disk goes to the policy.
    drop(recorder);
    if let Ending::Checked(actor, _) | Ending::Accepted(actor, _) = &ending {
        write_released(actor, subject, out).map_err(|fault| folder.unwritable(fault))?;
    }
    let cost_indices =
        subject.problem.map_or(Vec::new(), |problem| problem.limits.iter().map(|limit| limit.cost).collect());
    let trained = Trained {
        source: subject.place.source.to_string(),
        folder: out.to_owned(),
        settings,
        state,
        ending,
        is_stuck,
        ignored: subject.problem.map_or_else(|| subject.task.ignored(), |problem| problem.ignored.clone()),
        reading_notes: subject.problem.map_or_else(|| subject.ignored_notes(), |problem| problem.notes.clone()),
        cost_indices,
        has_gate_files: out.join(GATE_VERDICT).exists(),
    };
    if !matches!(trained.ending, Ending::Interrupted) {
        folder.write_json(RESULT, &trained.json(), true)?;
    }
    Ok(trained)
}

fn write_released(actor: &Actor, subject: &Subject<'_>, out: &Path) -> Result<(), Fault> {
    match (actor, subject.problem) {
        (Actor::Neural(policy), _) => {
            let saved = SavedPolicy { policy: policy.clone(), interface: subject.task.interface().cloned() };
            saved.write(&out.join("policy.safetensors"))?;
            onnx::write_onnx(&out.join("policy.onnx"), &saved)
        }
        (Actor::Tabular(policy), Some(problem)) => {
            write_policy(&out.join("policy.csv"), &problem.mdp, &policy.policy())
        }
        (Actor::Tabular(_), None) => Ok(()),
    }
}
