//! Sweeps against published figures, and the `learn` command.

use surestep::learners::{Method, Outcome, Plan, Sampling};
use surestep::model::Watch;
use surestep::numeric::Rational;
use surestep::{LearnOptions, List};

use crate::support::{Folder, assert_close, command, load, run};

fn sweep(name: &str, options: LearnOptions, change: impl FnOnce(&mut Plan)) -> Vec<Outcome> {
    let mut plan = options.plan(true).unwrap();
    change(&mut plan);
    surestep::learn(load(name), plan, &Watch::default()).unwrap().outcomes
}

#[test]
fn sampled_runs_on_baird_follow_the_figures_of_the_book() {
    let options = |method, step_size, eta| LearnOptions {
        method: vec![method],
        step_size: List(vec![step_size]),
        eta: List(vec![eta]),
        runs: 400,
        steps: 1_000,
        ..Default::default()
    };
    // Figure 11.2 ends at values 2 × 114.43 + 335.00 in six states and 6.85 + 2 × 335.00 in the seventh.
    let td =
        sweep("baird", options(Method::Td, 0.01, 1.0), |plan| plan.sampling = Some(Sampling::Independent)).remove(0);
    assert_close(td.curve[0].error.mean, 5.31843, 1e-5);
    assert_close(td.final_error.mean, ((6.0 * 563.869f64.powi(2) + 676.852f64.powi(2)) / 7.0).sqrt(), 0.05);
    // The error is convex in the weights, so sampled runs of figure 11.5 average a little above the expected 1.93546.
    assert!((1.93546..2.15).contains(&sweep("baird", options(Method::Tdc, 0.005, 10.0), |_| {})[0].final_error.mean));
}

#[test]
fn diverged_runs_are_counted_and_their_growth_is_measured() {
    let done = run("learn baird --method td --step-size 0.1,8 --runs 200 --steps 10000 --sampling independent --json");
    let lines: Vec<serde_json::Value> = done.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().all(|line| line["diverged_runs"] == 200)
            && lines[1]["mean_error"] == "inf"
            && !done.out.contains("null")
    );
    assert_close(lines[0]["expected_growth_rate"].as_f64().unwrap(), 1.023_925f64.ln(), 1e-5);
    assert_close(lines[0]["growth_rate"].as_f64().unwrap(), 0.016, 0.1);
    assert!(
        lines[0]["growth_rate_interval"][1].as_f64().unwrap() < 0.02
            && !run("learn baird --step-size 8").out.contains("NaN")
    );
}

#[test]
fn collision_has_its_stationary_weights_and_its_published_errors() {
    let problem = load::<Rational>("collision");
    assert_eq!(
        problem.prediction.as_ref().unwrap().state_weights(&problem).unwrap(),
        [2, 4, 6, 8, 8, 4, 2, 1].map(|count| surestep::numeric::ratio(count, 35))
    );
    let options = LearnOptions { method: vec![Method::Td, Method::Etd], runs: 50, steps: 20_000, ..Default::default() };
    let learned = surestep::learn(load("collision"), options.plan(false).unwrap(), &Watch::default()).unwrap();
    learned.best().zip([0.33, 0.125]).for_each(|(best, published)| assert_close(best.mean_error.mean, published, 0.15));
}

#[test]
fn a_sweep_repeats_at_any_number_of_threads_and_writes_its_curves() {
    let folder = Folder::new();
    let learn = |threads| {
        folder.run(&format!("learn collision --method tdc,lstd --step-size 2^-3..2^-5,10^-3 --runs 70 --steps 100 --every 50 --json --curves c.csv --threads {threads}")).out
    };
    assert!(learn(1) == learn(3) && learn(1).lines().count() == 5);
    assert!(
        folder.read("c.csv").starts_with(
            "method,step_size,lambda,eta,beta,step,error,standard_error,diverged_runs\ntdc,0.03125,0,1,,0,"
        )
    );
    assert_eq!(folder.read("c.csv").lines().count(), 1 + 5 * 3);
}

#[test]
fn the_default_sampling_follows_the_weighting() {
    assert_eq!(run("learn w-to-2w --step-size 0.1 --runs 2 --json").json()["sampling"], "independent");
    run("learn w-to-2w --method etd").assert_refused(&["--sampling trajectory"]);
    run("learn baird --method monte-carlo").assert_refused(&["\"tree-backup\""]);
    run("learn baird --step-size 0.1..1").assert_refused(&["2^-18..2^0"]);
    run("learn baird --lambda 0,1.5").assert_refused(&["--lambda"]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_sweep_keeps_its_finished_settings() {
    let (problem, watch) = (load("collision"), Watch::default());
    let plan = LearnOptions { method: Method::ALL[..10].to_vec(), runs: 64, steps: 20_000, ..Default::default() }
        .plan(false)
        .unwrap();
    let learned = std::thread::scope(|scope| {
        scope.spawn(|| {
            while watch.progress().0 <= 13 * 64 * 20_000 {
                std::thread::yield_now();
            }
            watch.stop();
        });
        surestep::learn(problem, plan, &watch).unwrap()
    });
    assert!(
        (13..130).contains(&learned.outcomes.len())
            && learned.outcomes.iter().all(|outcome| outcome.mean_error.count == 64)
    );

    let child = command(Folder::new().path().parent().unwrap(), "learn collision --steps 100000000000")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    std::thread::sleep(std::time::Duration::from_secs(2));
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(3) && String::from_utf8_lossy(&output.stdout).contains("interrupted"));
}

#[test]
fn a_mean_error_does_not_depend_on_where_the_curve_is_read() {
    let folder = Folder::new();
    let mean = |every| {
        let options = format!("--method lstd --runs 2 --steps 3000 --every {every} --curves c.csv --json");
        folder.run(&format!("learn boyan {options}")).json()["mean_error"].as_f64().unwrap()
    };
    assert_eq!(mean(7), mean(1000));
}
