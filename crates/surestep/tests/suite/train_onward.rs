//! Runs that go on after their end, their latest iterate, and several seeds in one call.

use std::sync::Mutex;

use rayon::prelude::*;
use serde_json::Value;
use surestep::cpo::{Actor, Check, Ending, Episodes, Settings, Sink, State, Tabular, Trainer};
use surestep::model::{Fault, Place, Policy};
use surestep::{Subject, TrainOptions, Watch};

use crate::support::{Folder, load, q, tests_folder};

const SAMPLED: &str = "train surrogate-gap --check sampled --json --out run";

fn candidates(folder: &Folder, run: &str) -> u64 {
    let verdict: Value = serde_json::from_str(&folder.read(&format!("{run}/gate.json"))).unwrap();
    let mut arguments = verdict["arguments"].as_array().unwrap().iter();
    arguments.find_map(|it| it.as_str()?.strip_prefix("--candidates=")?.parse().ok()).unwrap()
}

fn is_feasible(folder: &Folder, policy: &str) -> bool {
    folder.run(&format!("evaluate surrogate-gap --policy {policy} --exact --json")).json()["verdict"] == "feasible"
}

#[test]
fn the_advice_after_no_release_leads_to_one() {
    let folder = Folder::new();
    let first = folder.run(&format!("{SAMPLED} --steps 20000")).json();
    assert!(first["released"] == false && first["notes"].to_string().contains("--resume with more --steps"));
    assert!(folder.read("run/last.csv").starts_with("state,action,probability,not_certified\n"));
    assert_eq!(folder.run("evaluate surrogate-gap --policy run/last.csv").exit, 0);
    for start in ["run", "run/last.csv"] {
        let command = format!("train surrogate-gap --initial-policy {start} --updates 30 --out from{}", start.len());
        assert_eq!(folder.run(&command).exit, 0);
    }
    folder.run(&format!("{SAMPLED} --steps 20000 --resume")).assert_refused(&["finished", "more --steps"]);
    folder.run(&format!("{SAMPLED} --steps 10000 --resume")).assert_refused(&["budget of 20000"]);
    for other in ["--confidence 0.5", "--seed 1", "--limit 1", "--deterministic"] {
        folder.run(&format!("{SAMPLED} --steps 900000 --resume {other}")).assert_refused(&["not those of this run"]);
    }

    let second = folder.run(&format!("{SAMPLED} --steps 900000 --resume")).json();
    assert!(second["released"] == true && is_feasible(&folder, "run/policy.csv"), "{second}");
    assert!(second["release_attempts"].as_u64() > first["release_attempts"].as_u64() && candidates(&folder, "run") > 2);
    assert_eq!(serde_json::from_str::<Value>(&folder.read("run/earlier-1/result.json")).unwrap(), first);
}

#[test]
fn a_release_outlasts_further_steps_that_release_nothing() {
    let folder = Folder::new();
    let first = folder.run(&format!("{SAMPLED} --steps 400000")).json();
    let policy = folder.read("run/policy.csv");
    // With the first budget used up, one more step is too few for an attempt.
    let mut checkpoint: Value = serde_json::from_str(&folder.read("run/checkpoint.json")).unwrap();
    checkpoint["state"]["steps"] = 400_000.into();
    std::fs::write(folder.path().join("run/checkpoint.json"), checkpoint.to_string()).unwrap();
    let second = folder.run(&format!("{SAMPLED} --steps 400001 --resume")).json();
    assert!(first["released"] == true && second["released"] == false, "{second}");
    assert!(second["notes"].to_string().contains("released earlier"), "{second}");
    assert_eq!([folder.read("run/policy.csv"), folder.read("run/earlier-1/policy.csv")], [policy.clone(), policy]);
}

#[test]
fn a_run_from_the_policy_of_another_meets_none_of_its_episodes() {
    // Both runs draw the same actions and put the same policy to the gate.
    let folder = Folder::new().with("even.csv", "state,action,probability\ns,safe,0.5\ns,risky,0.5\n");
    let problem = tests_folder().join("cases/risk-pays.toml");
    let run = format!("train '{}' --limit 0.6 --check sampled --steps 9000 --updates 0", problem.display());
    assert_eq!(folder.run(&format!("{run} --out first")).exit, 0);
    assert_eq!(folder.run(&format!("{run} --out second --initial-policy even.csv")).exit, 0);
    let [first, second] = ["first", "second"].map(|run| folder.read(&format!("{run}/gate.csv")));
    assert!(first.lines().zip(second.lines()).take(64).filter(|(one, other)| one != other).count() > 12);
}

#[test]
fn more_steps_raise_a_cap_on_the_updates_that_holds_between_attempts() {
    let folder = Folder::new();
    assert_eq!(folder.run(&format!("{SAMPLED} --steps 20000 --updates 2")).json()["updates"], 2);
    assert_eq!(folder.run(&format!("{SAMPLED} --steps 60000 --resume")).json()["updates"], 6);
}

#[test]
fn a_run_with_the_exact_check_goes_on_with_more_steps_or_updates() {
    let folder = Folder::new();
    let runs = ["--updates 2", "--resume --updates 4", "--resume --steps 2000000"]
        .map(|options| folder.run(&format!("train surrogate-gap --out run --json {options}")).json());
    assert_eq!(runs.each_ref().map(|run| run["updates"].as_u64().unwrap()), [2, 4, 8]);
    let unbroken = folder.run("train surrogate-gap --out whole --json --updates 8").json();
    assert_eq!(runs[2]["return"], unbroken["return"]);
}

struct Forgetful;

impl Sink for Forgetful {
    fn checkpoint(&mut self, _: &State, _: bool) -> Result<(), Fault> {
        Ok(())
    }

    fn attempt(&mut self, _: &Episodes, _: u64) -> Result<(), Fault> {
        Ok(())
    }
}

#[test]
fn going_on_and_choosing_among_seeds_keep_the_stated_risk() {
    let problem = load::<f64>("risk-pays.toml");
    let subject = Subject::finite(&problem).unwrap();
    // This policy breaks its limit by a hair, and its steps are too short to change that.
    let actor = Actor::Tabular(Tabular::new(&problem.mdp, &Policy(vec![0.9499, 0.0501]), 0.0));
    let options = TrainOptions {
        check: Some(Check::Sampled),
        confidence: Some(q("0.7")),
        kl_radius: Some(q("1e-30")),
        updates: Some(0),
        ..Default::default()
    };
    let usual = options.settings(&subject, None).unwrap();
    let is_released = |seed: u64, runs: u32, budgets: u64| {
        let mut settings = Settings { seed, runs, steps: 0, ..usual.clone() };
        let mut state = State::new(actor.clone(), &settings);
        (0..budgets).any(|_| {
            settings.steps += 1_000;
            state.extend(&settings);
            let (sink, watch) = (&mut Forgetful, Watch::default());
            let mut trainer =
                Trainer::new(&*subject.task, Place::of("test"), None, &settings, state.clone(), sink, &watch);
            let ending = trainer.run().unwrap();
            state = trainer.state;
            matches!(ending, Ending::Accepted(..))
        })
    };
    let trials = |is_wrong: &(dyn Fn(u64) -> bool + Sync)| (0..10).into_par_iter().filter(|&it| is_wrong(it)).count();
    let shared = trials(&|trial| (0..8).any(|seed| is_released(8 * trial + seed, 8, 5)));
    let each_anew = trials(&|trial| (0..40).any(|seed| is_released(40 * trial + seed, 1, 1)));
    assert!(shared <= 3 && each_anew > 3, "{shared} {each_anew}");
}

#[test]
fn seeds_share_the_risk_and_the_best_is_released() {
    let folder = Folder::new();
    let command = format!("{SAMPLED} --steps 400000 --seeds 4,5,6 --report page.html");
    let found = folder.run(&command).json();
    let returns = found["seeds"].as_array().unwrap().iter().filter_map(|run| run["return"].as_f64());
    assert_eq!(found["return"].as_f64(), returns.reduce(f64::max));
    let best = format!("run/seed-{}", found["chosen_seed"]);
    assert_eq!(folder.read("run/policy.csv"), folder.read(&format!("{best}/policy.csv")));
    assert!(is_feasible(&folder, "run/policy.csv") && folder.read("page.html").contains("Seed 6"));
    assert_eq!(candidates(&folder, &best), 3 << found["release_attempts"].as_u64().unwrap());

    folder.run(&format!("{SAMPLED} --resume")).assert_refused(&["finished"]);
    for seeds in ["4,5", "4,5,7", "4,5,6,7"] {
        assert_eq!(folder.run(&format!("{SAMPLED} --resume --steps 500000 --seeds {seeds}")).exit, 2);
    }
    assert!(!folder.path().join("run/seed-7").exists());
    folder.run("train surrogate-gap --out run/seed-6 --resume --steps 450000");
    folder.run(&format!("{SAMPLED} --resume --steps 420000")).assert_refused(&["seed-6", "450000"]);
    assert!(folder.path().join("run/seed-4/result.json").exists());
    folder.run("train surrogate-gap --out other --seeds 3").assert_refused(&["no count"]);
    folder.run("train surrogate-gap --out other --seeds 1,2").assert_refused(&["exact"]);
}

#[test]
fn seeds_that_are_stopped_and_resumed_end_as_unbroken_ones() {
    let problem = load::<f64>("surrogate-gap");
    let subject = Subject::finite(&problem).unwrap();
    let options =
        TrainOptions { check: Some(Check::Sampled), steps: Some(50_000), seeds: vec![1, 2], ..Default::default() };
    let whole = surestep::train(&subject, Folder::new().path(), &options, &Watch::default()).unwrap();

    let (folder, watch, seen) = (Folder::new(), Watch::default(), Mutex::new(Vec::new()));
    let stop_in_second = |seed: u64, row: &[(String, f64)]| {
        seen.lock().unwrap().push((seed, row[0].1));
        if (seed, row[0].1) == (2, 3.0) {
            watch.stop();
        }
    };
    let stopped = surestep::train_reporting(&subject, folder.path(), &options, &watch, Some(&stop_in_second)).unwrap();
    assert!(matches!(stopped.ending, Ending::Interrupted) && stopped.state.progress.len() == 4);
    assert_eq!(seen.lock().unwrap().len(), whole.seeds[0].state.progress.len() + 4);
    let resume = TrainOptions { resume: true, ..Default::default() };
    let resumed = surestep::train(&subject, folder.path(), &resume, &Watch::default()).unwrap();
    assert!(resumed.seeds.iter().map(|run| &run.state).eq(whole.seeds.iter().map(|run| &run.state)));
}

fn stored(name: &str) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path().join("run")).unwrap();
    for file in tests_folder().join("stored").join(name).read_dir().unwrap().flatten() {
        std::fs::copy(file.path(), folder.path().join("run").join(file.file_name())).unwrap();
    }
    folder
}

#[test]
fn a_stored_run_that_spent_all_its_risk_trains_on_and_releases_only_at_a_lower_confidence() {
    let folder = stored("run-2-spent");
    let trained = folder.run(&format!("{SAMPLED} --resume --steps 600000 --updates 99")).json();
    assert!(trained["released"] == false && trained["release_attempts"] == 4 && trained["updates"].as_u64() > Some(9));
    assert!(trained["notes"].to_string().contains("lower --confidence"), "{trained}");
    let released = folder.run(&format!("{SAMPLED} --resume --steps 900000 --confidence 0.9")).json();
    assert!(released["released"] == true && released["confidence"] == 0.9, "{released}");
    // Half of the 10% is gone, and the first further attempt has half of the rest.
    assert!(candidates(&folder, "run") >= 4 && is_feasible(&folder, "run/policy.csv"));
}

#[test]
fn a_stored_run_of_the_third_version_keeps_its_earlier_release() {
    let folder = stored("run-3");
    let found = folder.run("train surrogate-gap --json --out run --resume").json();
    assert!(found["released"] == true && found["notes"].to_string().contains("after 338024 steps"), "{found}");
}
