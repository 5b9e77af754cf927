//! The files of a run's policies: the released one, and the latest iterate.

use std::path::{Path, PathBuf};

use surestep_cpo::Actor;
use surestep_formats::{Input, write_policy, write_uncertified_policy};
use surestep_model::Fault;

use super::folder::CHECKPOINT;
use super::onnx::write_onnx;
use super::{SavedPolicy, Subject, seeds};

pub const RELEASED: [&str; 3] = ["policy.safetensors", "policy.csv", "policy.onnx"];
pub const LAST: [&str; 2] = ["last.safetensors", "last.csv"];

pub fn write_released(actor: &Actor, subject: &Subject<'_>, folder: &Path) -> Result<(), Fault> {
    let [network, table, graph] = RELEASED.map(|name| folder.join(name));
    match (actor, subject.problem) {
        (Actor::Neural(policy), _) => {
            let interface = subject.task.interface().cloned();
            let saved = SavedPolicy { policy: policy.clone(), interface, is_released: true };
            saved.write(&network)?;
            write_onnx(&graph, &saved)
        }
        (Actor::Tabular(policy), Some(problem)) => write_policy(&table, &problem.mdp, &policy.policy()),
        (Actor::Tabular(_), None) => Ok(()),
    }
}

pub fn write_last(actor: &Actor, subject: &Subject<'_>, folder: &Path) -> Result<(), Fault> {
    let [network, table] = LAST.map(|name| folder.join(name));
    match (actor, subject.problem) {
        (Actor::Neural(policy), _) => {
            let interface = subject.task.interface().cloned();
            SavedPolicy { policy: policy.clone(), interface, is_released: false }.write(&network)
        }
        (Actor::Tabular(policy), Some(problem)) => write_uncertified_policy(&table, &problem.mdp, &policy.policy()),
        (Actor::Tabular(_), None) => Ok(()),
    }
}

/// The file of the policy that the run in `folder` has released.
pub fn released_file(folder: &Path) -> Option<PathBuf> {
    RELEASED[..2].iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// For the folder of a run, its released policy or else its latest iterate. Any other `source` stays as it is.
pub fn policy_of_run(source: &Input) -> Result<Input, Fault> {
    let Some(folder) = source.path() else { return Ok(source.clone()) };
    let last = || LAST.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    let help = match released_file(folder).or_else(last) {
        Some(file) => return Ok(file.into()),
        None if folder.join(CHECKPOINT).exists() => "go on from it with --resume and more --steps",
        None if !seeds::in_folder(folder).is_empty() => "give the folder of one of its seeds",
        None => return Ok(source.clone()),
    };
    Err(source.place().fault("this run's folder has no policy", help))
}
