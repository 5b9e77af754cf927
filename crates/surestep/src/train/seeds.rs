//! Several seeds in one call. Each has a folder of its own and an equal part of the risk, so the best may be chosen.

use std::path::Path;

use surestep_cpo::{Check, Ending};
use surestep_model::{Fault, Faults, Place, Watch};

use super::folder::{CHECKPOINT, Folder, RESULT};
use super::policy_files::{RELEASED, released_file};
use super::run::Run;
use super::{OnProgress, Subject, TrainOptions, Trained};
use crate::Answer;
use crate::options::{Options, require};

const PREFIX: &str = "seed-";

/// The seeds that have begun in `out`, unless it holds a single run.
pub fn in_folder(out: &Path) -> Vec<u64> {
    let seed = |entry: std::fs::DirEntry| {
        let seed = entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()?;
        (entry.path().join(CHECKPOINT).exists() && !out.join(CHECKPOINT).exists()).then_some(seed)
    };
    let mut seeds: Vec<u64> = out.read_dir().into_iter().flatten().flatten().filter_map(seed).collect();
    seeds.sort_unstable();
    seeds
}

/// The seeds to train. On resuming they must be those that shared the risk.
fn listed(out: &Path, options: &TrainOptions) -> Result<Vec<u64>, Fault> {
    let begun = in_folder(out);
    let seeds = if options.seeds.is_empty() { &begun } else { &options.seeds };
    let are_the_same = !begun.is_empty() && begun.iter().all(|seed| seeds.contains(seed)) && options.seed.is_none();
    if options.resume && !are_the_same {
        let help = "resume with the command that began it, or check --out";
        return Err(Place::of(out.display()).fault("this folder has no run of these seeds", help));
    }
    Ok(seeds.clone())
}

pub fn train(
    subject: &Subject<'_>,
    out: &Path,
    options: &TrainOptions,
    watch: &Watch,
    on_progress: Option<OnProgress<'_>>,
) -> Result<Trained, Faults> {
    options.validate()?;
    let seeds = listed(out, options)?;
    if !options.resume {
        let is_drawn = options.settings(subject, None)?.check != Check::Exact;
        require(is_drawn, "seeds", "the exact check draws nothing, so all seeds give one run", "leave it out")?;
    }
    let folder = if options.resume { Folder::open(out) } else { Folder::create(out) }?;
    let open = |&seed: &u64| {
        let own = out.join(format!("{PREFIX}{seed}"));
        let resume = options.resume && own.join(CHECKPOINT).exists();
        let options = TrainOptions { seed: Some(seed), seeds: Vec::new(), resume, ..options.clone() };
        Run::open(subject, &own, &options, Some(seeds.len() as u32))
    };
    // Those that have begun come first, so that other settings are refused before anything is added.
    let begun = in_folder(out);
    let (old, new): (Vec<u64>, Vec<u64>) = seeds.iter().partition(|seed| begun.contains(seed));
    let runs: Vec<Run<'_>> = old.iter().chain(&new).map(open).collect::<Result<_, _>>()?;
    if folder.has(RESULT) && runs.iter().all(|run| run.is_finished) {
        return Err(Fault { place: Place::of(out.display()), ..runs[0].finished() }.into());
    }
    folder.set_outcome_aside()?;
    runs.iter().try_for_each(Run::record)?;

    let mut results = Vec::new();
    for run in &runs {
        let trained = run.train(watch, on_progress)?;
        results.push(trained.clone());
        if matches!(trained.ending, Ending::Interrupted) {
            return Ok(Trained { folder: out.to_owned(), policy_file: released_file(out), seeds: results, ..trained });
        }
    }
    let merit = |at: &usize| results[*at].last_check().0.unwrap_or(f64::NEG_INFINITY);
    let best = (0..runs.len()).rev().max_by(|one, other| merit(one).total_cmp(&merit(other))).unwrap_or(0);
    runs[best].folder.copy(&RELEASED, out)?;
    let chosen = results[best].clone();
    let trained = Trained { folder: out.to_owned(), policy_file: released_file(out), seeds: results, ..chosen };
    folder.write_json(RESULT, &trained.json(), true)?;
    Ok(trained)
}
