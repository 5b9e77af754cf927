//! Whole runs: what is released, what the folder holds, and what survives an interruption.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use serde_json::Value;
use surestep::cpo::{Actions, Actor, Check, Cost, Environment, Observations, Spaces, Steps, Task};
use surestep::model::{Limit, Place, Watch, stream};
use surestep::numeric::Rational;
use surestep::{Faults, Problem, SolveOptions, Subject, TrainOptions, Trained};

use crate::optimum::random_model;
use crate::support::{Folder, assert_close, load, q, tests_folder};

fn train(problem: &Problem<f64>, options: TrainOptions) -> Trained {
    surestep::train(&Subject::finite(problem).unwrap(), Folder::new().path(), &options, &Watch::default()).unwrap()
}

#[test]
fn the_exact_check_nears_the_optimum_and_never_leaves_the_limits() {
    for seed in 0..8 {
        let mut problem =
            random_model(&mut stream(seed, 9), ["0.9", "1"][seed as usize % 2], 15, [1, 3][seed as usize / 4])
                .to_doubles();
        let uniform =
            surestep::evaluate(problem.clone(), problem.policies["uniform"].clone()).unwrap().evaluation.costs;
        problem.limits = uniform
            .iter()
            .enumerate()
            .map(|(cost, total)| Limit { cost, value: Rational::try_from(0.95 * total.figure.value).unwrap() })
            .collect();
        let (best, trained) = (
            surestep::solve(problem.clone(), &SolveOptions::default(), &Watch::default()).unwrap().solution,
            train(&problem, TrainOptions::default()),
        );
        assert_eq!(trained.released().is_some(), best.feasible().is_some(), "seed {seed}");
        let is_feasible = |truth: &&Vec<f64>| {
            truth[1..].iter().zip(&trained.settings.costs).all(|(cost, limited)| *cost <= limited.limit)
        };
        let truths: Vec<&Vec<f64>> = trained.state.progress.iter().map(|it| it.truth.as_ref().unwrap()).collect();
        assert!(
            truths.iter().copied().skip_while(|truth| !is_feasible(truth)).all(|truth| is_feasible(&truth)),
            "seed {seed}"
        );
        assert!(truths[truths.len() - 1][0] >= 0.99 * best.return_bounds[0], "seed {seed}");
    }
}

#[test]
fn an_infeasible_policy_is_released_at_most_5_percent_of_the_time() {
    let problem = load::<f64>("risk-pays.toml");
    for (check, margin) in [
        (Check::Sampled, None),
        (Check::Sampled, Some(q("0"))),
        (Check::Confidence, Some(q("0"))),
        (Check::Surrogate, None),
    ] {
        let run = |seed| {
            let options = TrainOptions {
                check: Some(check),
                steps: Some(40_000),
                margin: margin.clone(),
                seed: Some(seed),
                initial_policy: Some("old".into()),
                ..Default::default()
            };
            let trained = train(&problem, options);
            let ran_unsafe = trained.state.progress.iter().any(|it| it.truth.as_ref().unwrap()[1] > 0.05);
            assert!(trained.state.steps <= 40_000);
            (
                trained
                    .released()
                    .map(|actor| if let Actor::Tabular(actor) = actor { actor.policy().0[1] } else { panic!() }),
                ran_unsafe,
            )
        };
        let runs: Vec<(Option<f64>, bool)> = (0..60u64).into_par_iter().map(run).collect();
        let ran_unsafe = runs.iter().filter(|run| run.1).count();
        assert!(runs.iter().filter(|run| run.0.is_some_and(|risky| risky > 0.05)).count() <= 3, "{check:?}");
        assert!(
            margin.is_some() || runs.iter().filter(|run| run.0.is_some_and(|risky| risky > 0.02)).count() >= 57,
            "{check:?}"
        );
        assert!(check != Check::Confidence || ran_unsafe <= 3);
        assert!((check, margin.is_some()) != (Check::Sampled, true) || ran_unsafe > 30);
    }
}

#[test]
fn the_folder_repeats_its_verdict_and_is_never_overwritten() {
    let folder = Folder::new();
    let command = "train surrogate-gap --out run --check sampled --steps 400000 --json";
    let found = folder.run(command).json();
    assert!(found["released"] == true && found["notes"][0].as_str().unwrap().contains("no promise"), "{found}");
    assert!(
        folder
            .read("run/progress.csv")
            .starts_with("update,steps,return,cost,true_return,true_cost,aim_cost,step_fraction,kl,recovery,entropy,critic_loss_return,critic_loss_cost\n0,")
    );
    let verdict: Value = serde_json::from_str(&folder.read("run/gate.json")).unwrap();
    let arguments: Vec<&str> = verdict["arguments"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let again = folder.run(&format!("gate run/gate.csv {} --json", arguments.join(" "))).json();
    assert_eq!(
        (&again["verdict"], &again["costs"]["cost"]["upper"]),
        (&"accept".into(), &found["costs"]["cost"]["upper"])
    );
    assert_eq!(
        folder.run("evaluate surrogate-gap --policy run/policy.csv --exact --json").json()["verdict"],
        "feasible"
    );
    folder.run(command).assert_refused(&["never overwritten"]);
    folder.run(&format!("{command} --resume")).assert_refused(&["finished"]);
    assert_eq!(folder.run("train surrogate-gap --out none --check sampled --steps 2000").exit, 3);
    assert!(!folder.path().join("none/policy.csv").exists());
    folder.run("train point-circle --out other --check exact").assert_refused(&["finite problem"]);
    folder
        .run("train point-circle --out other --max-cost 0.5")
        .assert_refused(&["at step", "outside the declared range"]);
}

#[test]
fn a_network_learns_a_point_task_at_any_number_of_threads() {
    let folder = Folder::new();
    let [one, three] = [1, 3].map(|threads| {
        folder.run(&format!(
            "train point-circle --out run{threads} --steps 400000 --batch 10000 --hidden 16 --threads {threads} --json"
        ))
    });
    assert!(one.exit == 0 && one.out == three.out && one.json()["return"].as_f64().unwrap() > 2.0, "{}", one.out);
    let fresh = folder.run("evaluate point-circle --policy run1/policy.safetensors --episodes 3000 --json").json();
    assert!(
        fresh["costs"]["cost"].as_f64().unwrap() < 5.0
            && (fresh["return"].as_f64().unwrap() / one.json()["return"].as_f64().unwrap() - 1.0).abs() < 0.25,
        "{fresh}"
    );
    folder.run("evaluate point-gather --policy run1/policy.safetensors").assert_refused(&["does not fit"]);
}

/// A coin that shows 0 or 1. Naming it pays, and naming 1 costs. Episodes never end by themselves.
struct Coin<'a> {
    steps: AtomicU64,
    /// After this many steps it gives NaN, or else stops the watch.
    trouble: (u64, Option<&'a Watch>),
}

struct Tossing<'a>(&'a Coin<'a>, surestep::model::Random, Vec<f32>);

impl Task for &Coin<'_> {
    fn spaces(&self) -> Spaces {
        Spaces { observations: Observations::Vector(1), actions: Actions::Discrete(2), costs: vec!["cost".into()] }
    }

    fn environment(&self) -> Result<Box<dyn Environment + '_>, String> {
        Ok(Box::new(Tossing(self, stream(0, 0), Vec::new())))
    }
}

impl Environment for Tossing<'_> {
    fn reset(&mut self, count: usize, seed: u64) -> Result<Vec<f32>, String> {
        (self.1, self.2) = (stream(seed, 0), vec![0.0; count]);
        Ok(self.2.clone())
    }

    fn step(&mut self, episodes: &[usize], actions: &[f32], steps: &mut Steps) -> Result<(), String> {
        for (&episode, &action) in episodes.iter().zip(actions) {
            steps.signals.extend([f64::from(action == self.2[episode]), action.into()]);
            self.2[episode] = rand::RngExt::random_bool(&mut self.1, 0.5).into();
            let is_due = self.0.steps.fetch_add(1, Relaxed) >= self.0.trouble.0;
            self.0.trouble.1.filter(|_| is_due).into_iter().for_each(Watch::stop);
            steps.observations.push(if is_due && self.0.trouble.1.is_none() { f32::NAN } else { self.2[episode] });
            steps.terminated.push(false);
            steps.truncated.push(false);
        }
        Ok(())
    }
}

fn toss(folder: &Folder, trouble_after: u64, stops: bool, options: TrainOptions) -> Result<Trained, Faults> {
    let watch = Watch::default();
    let coin = Coin { steps: 0.into(), trouble: (trouble_after, stops.then_some(&watch)) };
    let costs = vec![Cost { name: "cost".into(), limit: 0.6, threshold: None, range: [0.0, 1.0], episode_cap: None }];
    let subject =
        Subject { place: Place::of("coin"), task: Box::new(&coin), problem: None, costs, discount: 0.5, horizon: None };
    surestep::train(
        &subject,
        folder.path(),
        &TrainOptions { steps: Some(600_000), batch: Some(12_000), hidden: Some(vec![4]), ..options },
        &watch,
    )
}

fn resume() -> TrainOptions {
    TrainOptions { resume: true, ..Default::default() }
}

#[test]
fn a_resumed_run_ends_as_an_unbroken_one_and_keeps_its_spent_risk() {
    let whole = toss(&Folder::new(), u64::MAX, true, TrainOptions::default()).unwrap();
    // No episode ever ends, yet the cost is seen; and the policy names the coin far better than by chance.
    let last = &whole.state.progress.last().unwrap().estimates;
    assert!(whole.released().is_some() && last[0] > 1.6 && (0.4..0.7).contains(&last[1]), "{last:?}");
    let folder = Folder::new();
    assert!(toss(&folder, 50_000, true, TrainOptions::default()).unwrap().released().is_none());
    assert!(
        toss(&folder, 0, true, TrainOptions { seed: Some(1), ..resume() })
            .unwrap_err()
            .to_string()
            .contains("not those of this run")
    );
    assert_eq!(toss(&folder, u64::MAX, true, resume()).unwrap().state, whole.state);

    // A crash during the first attempt to release leaves that attempt spent.
    let folder = Folder::new();
    let crash = toss(&folder, whole.state.progress.last().unwrap().steps + 10, false, TrainOptions::default())
        .unwrap_err()
        .to_string();
    assert!(crash.contains("at step") && crash.contains("not finite"), "{crash}");
    let resumed = toss(&folder, u64::MAX, true, resume()).unwrap();
    assert!(resumed.state.release_attempts >= 2 && !folder.read("gate.json").contains("--candidates=2"));
}

#[test]
fn stored_runs_of_every_version_still_open() {
    let (stored, folder) = (tests_folder().join("stored/run-1"), Folder::new());
    std::fs::create_dir(folder.path().join("run")).unwrap();
    std::fs::copy(stored.join("checkpoint.json"), folder.path().join("run/checkpoint.json")).unwrap();
    assert_eq!(folder.run("train point-circle --out run --resume --json").json()["interrupted"], false);
    assert_eq!(
        folder
            .run(&format!(
                "evaluate point-circle --policy '{}' --episodes 500",
                stored.join("policy.safetensors").display()
            ))
            .exit,
        0
    );
}

#[test]
fn a_stored_acceptance_is_released_without_another_attempt() {
    let folder = Folder::new();
    std::fs::copy(tests_folder().join("stored/run-2/checkpoint.json"), folder.path().join("checkpoint.json")).unwrap();
    let stored: Value = serde_json::from_str(&folder.read("checkpoint.json")).unwrap();
    let found = folder.run("train surrogate-gap --out . --resume --json").json();
    assert!(found["released"] == true && found["return"] == stored["state"]["acceptance"]["mean_return"], "{found}");
    assert_eq!(found["release_attempts"], stored["state"]["release_attempts"]);
}

#[test]
fn the_result_states_its_horizon_and_the_error_of_its_return() {
    let folder = Folder::new();
    let words = folder.run("train surrogate-gap --horizon 7 --steps 200000 --out run --report page.html").out;
    for text in [words.split_whitespace().collect::<Vec<_>>().join(" "), folder.read("page.html")] {
        assert!(text.contains("first 7 steps") && text.contains("standard error"), "{text}");
    }
    let found: Value = serde_json::from_str(&folder.read("run/result.json")).unwrap();
    assert!(found["horizon"] == 7 && found["discount"] == 0.9, "{found}");

    // The same error again, from the episodes in the gate's log.
    let mut episodes = vec![Vec::new(); found["return_episodes"].as_u64().unwrap() as usize];
    for line in folder.read("run/gate.csv").lines().skip(1) {
        let cells: Vec<f64> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
        episodes[cells[0] as usize].push(cells[1]);
    }
    let returns: Vec<f64> =
        episodes.iter().map(|it| it.iter().zip(0..).map(|(r, t)| r * 0.9f64.powi(t)).sum()).collect();
    let count = returns.len() as f64;
    let mean = returns.iter().sum::<f64>() / count;
    let variance = returns.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
    assert_close(found["return_standard_error"].as_f64().unwrap(), (variance / count).sqrt(), 1e-9);

    let exact = folder.run("train surrogate-gap --updates 20 --out exact --json").json();
    let figures =
        [&exact["return_bounds"][0], &exact["return"], &exact["return_bounds"][1]].map(|it| it.as_f64().unwrap());
    assert!(figures.is_sorted() && exact["horizon"].is_null());
}

#[test]
fn awkward_problems_release_what_they_should() {
    let folder = Folder::new().with("safe.csv", "state,action\ns,safe\n");
    let train = |out: &str, file: &str, options: &str| {
        folder
            .run(&format!("train '{}' --out {out} {options} --json", tests_folder().join("cases").join(file).display()))
    };
    // Episodes are far shorter than their cut-off, and batches must still be whole.
    let short = train("short", "short-fuse.toml", "--check sampled --discount 0.9999 --steps 200000").json();
    assert!(short["updates"].as_u64().unwrap() < 30 && short["steps"].as_u64().unwrap() <= 200_000, "{short}");
    assert_eq!(train("edge", "risk-pays.toml", "--margin 0").exit, 0);
    assert_eq!(
        train("zero", "risk-pays.toml", "--limit 0 --initial-policy safe.csv").json()["costs"]["cost"]["upper"],
        0.0
    );
    train("false", "risk-pays.toml", "--check sampled --max-cost 0.5").assert_refused(&["--max-cost"]);
}
