//! One run: begun in a new folder or taken up from its checkpoint, and carried to its end.

use std::path::Path;

use surestep_cpo::{Actor, Check, Ending, Settings, Sink, State, Trainer};
use surestep_model::{Fault, Faults, Place, Watch};

use super::folder::{CHECKPOINT, Checkpoint, Folder, GATE_VERDICT, RESULT, SETTINGS};
use super::policy_files::{released_file, write_released};
use super::recorder::Recorder;
use super::{OnProgress, Subject, TrainOptions, Trained};
use crate::Answer;

/// A run whose folder is locked.
pub struct Run<'a> {
    subject: &'a Subject<'a>,
    pub folder: Folder,
    checkpoint: Checkpoint,
    /// Whether the folder has its result, and it has no larger budget.
    pub is_finished: bool,
    notes: Vec<String>,
}

/// A digest of a policy that does not depend on the last bits of an exponential.
fn digest(actor: &Actor) -> u64 {
    let numbers: Vec<f32> = match actor {
        Actor::Tabular(table) => table.policy().0.into_iter().map(|chance| chance as f32).collect(),
        Actor::Neural(policy) => policy.network.parameters.clone(),
    };
    twox_hash::XxHash64::oneshot(0, &Vec::from_iter(numbers.into_iter().flat_map(f32::to_le_bytes)))
}

/// Whether `settings` give the run in `saved` a larger budget. They may then change how it learns, but not its promise.
fn is_extension(saved: &Checkpoint, settings: &Settings, place: &Place) -> Result<bool, Fault> {
    let earlier = &saved.settings;
    let has_new_risk = saved.state.shares_of_attempt(earlier).is_none() && settings.risk > earlier.risk;
    let is_extension = settings.steps > earlier.steps || settings.updates > earlier.updates || has_new_risk;
    if settings.steps < earlier.steps {
        let cause = format!("this run has a budget of {} steps", earlier.steps);
        return Err(place.fault(cause, "give at least as many --steps, which count from the run's beginning"));
    }
    let allowed = Settings {
        steps: settings.steps,
        updates: settings.updates,
        batch: settings.batch,
        margin: settings.margin,
        kl_radius: settings.kl_radius,
        critic_passes: settings.critic_passes,
        risk: if has_new_risk { settings.risk } else { earlier.risk },
        ..earlier.clone()
    };
    let [wanted, held] = [settings, if is_extension { &allowed } else { earlier }].map(|it| serde_json::json!(it));
    match held.as_object().into_iter().flatten().find(|(key, value)| wanted[*key] != **value) {
        Some((key, value)) => Err(of_another_run(place, &format!(", which has {key} {value}"))),
        None => Ok(is_extension),
    }
}

fn of_another_run(place: &Place, difference: &str) -> Fault {
    let help = "resume with the command that began it, whose settings are in settings.json; or for another question, give this folder as the --initial-policy of a new run";
    place.fault(format!("the task, its limits or the options are not those of this run{difference}"), help)
}

impl<'a> Run<'a> {
    /// Begins or takes up the run in `out`, and changes no file yet. `runs` is the number of seeds that share its risk,
    /// if there are several.
    pub fn open(
        subject: &'a Subject<'a>,
        out: &Path,
        options: &TrainOptions,
        runs: Option<u32>,
    ) -> Result<Self, Faults> {
        if options.resume {
            Self::resumed(subject, out, options, runs)
        } else {
            Self::begun(subject, out, options, runs)
        }
    }

    fn begun(subject: &'a Subject<'a>, out: &Path, options: &TrainOptions, runs: Option<u32>) -> Result<Self, Faults> {
        let settings = Settings { runs: runs.unwrap_or(1), ..options.settings(subject, None)? };
        let mut state = State::new(subject.initial_actor(options.initial_policy.as_ref(), &settings)?, &settings);
        if options.initial_policy.is_some() {
            state.salt = digest(&state.actor);
        }
        let checkpoint = Checkpoint::new(subject.fingerprint(), settings, state);
        Ok(Self { subject, folder: Folder::create(out)?, checkpoint, is_finished: false, notes: Vec::new() })
    }

    fn resumed(
        subject: &'a Subject<'a>,
        out: &Path,
        options: &TrainOptions,
        runs: Option<u32>,
    ) -> Result<Self, Faults> {
        let place = Place::of(out.display());
        if !out.join(CHECKPOINT).exists() {
            return Err(place.fault("there is no checkpoint to resume", "leave out --resume, or check --out").into());
        }
        let folder = Folder::open(out)?;
        let mut checkpoint = folder.read_checkpoint()?;
        if checkpoint.fingerprint != subject.fingerprint()
            || !subject.fits(&checkpoint.state.actor)
            || runs.is_some_and(|runs| runs != checkpoint.settings.runs)
        {
            return Err(of_another_run(&place, "").into());
        }
        let settings = options.settings(subject, Some(&checkpoint.settings))?;
        let is_extended = is_extension(&checkpoint, &settings, &place)?;
        if is_extended {
            checkpoint.state.extend(&settings);
            checkpoint.settings = settings;
        }
        let unused =
            |_| "The run went on from its checkpoint, so --initial-policy played no part in this call.".to_owned();
        let notes = options.initial_policy.iter().map(unused).collect();
        Ok(Self { subject, is_finished: folder.has(RESULT) && !is_extended, folder, checkpoint, notes })
    }

    /// Puts the run on disk as it begins or goes on, unless it has finished.
    pub fn record(&self) -> Result<(), Fault> {
        if self.is_finished {
            return Ok(());
        }
        self.folder.set_outcome_aside()?;
        self.recorder(None).checkpoint(&self.checkpoint.state, true)?;
        self.folder.write_json(SETTINGS, &self.checkpoint.settings, true)
    }

    /// The refusal to resume a finished run as it is.
    pub fn finished(&self) -> Fault {
        let settings = &self.checkpoint.settings;
        let help = if settings.check == Check::Exact {
            format!("to go on, give more --updates than its {}; result.json has its result", settings.updates)
        } else {
            format!("to go on, give more --steps than its {}; result.json has its result", settings.steps)
        };
        Place::of(self.folder.path.display()).fault("this run has finished", help)
    }

    fn recorder<'r>(&'r self, on_progress: Option<OnProgress<'r>>) -> Recorder<'r> {
        Recorder::new(&self.folder, self.subject, self.checkpoint.clone(), on_progress)
    }

    /// Trains to the end, or until the `watch` is stopped. A finished run only gives its result again.
    pub fn train(&self, watch: &Watch, on_progress: Option<OnProgress<'_>>) -> Result<Trained, Faults> {
        let Self { subject, folder, checkpoint: Checkpoint { settings, state, .. }, .. } = self;
        let mut recorder = self.recorder(on_progress);
        // With a horizon or a chance, the model's values are not those that the limits are on.
        let is_modelled = settings.horizon.is_none() && settings.costs.iter().all(|cost| cost.threshold.is_none());
        let model = subject.problem.filter(|_| is_modelled);
        let mut trainer =
            Trainer::new(&*subject.task, subject.place.clone(), model, settings, state.clone(), &mut recorder, watch);
        let (ending, is_stuck, state) = (trainer.run()?, trainer.is_stuck(), trainer.state);
        // Its spare room on the disk goes to the policy.
        drop(recorder);
        if let Ending::Checked(actor, _) | Ending::Accepted(actor, _) = &ending {
            write_released(actor, subject, &folder.path).map_err(|fault| folder.unwritable(fault))?;
        }
        let cost_indices =
            subject.problem.map_or(Vec::new(), |problem| problem.limits.iter().map(|limit| limit.cost).collect());
        let reading_notes = subject.problem.map_or_else(|| subject.ignored_notes(), |problem| problem.notes.clone());
        let trained = Trained {
            source: subject.place.source.to_string(),
            folder: folder.path.clone(),
            settings: settings.clone(),
            state,
            ending,
            is_stuck,
            ignored: subject.problem.map_or_else(|| subject.task.ignored(), |problem| problem.ignored.clone()),
            seeds: Vec::new(),
            reading_notes: [reading_notes, self.notes.clone()].concat(),
            cost_indices,
            has_gate_files: folder.has(GATE_VERDICT),
            policy_file: released_file(&folder.path),
        };
        if !matches!(trained.ending, Ending::Interrupted) && !self.is_finished {
            folder.write_json(RESULT, &trained.json(), true)?;
        }
        Ok(trained)
    }
}
