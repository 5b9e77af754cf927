//! Sampled learners against their expected updates, and the SIMD kernels against the plain learners.

use surestep::learners::{Features, Learner, Method, Outcome, Plan, Sampling, Setting, Transition};
use surestep::model::{Draws, Random, Signal, Simulator, Watch, stream};
use surestep::numeric::{Dense, Matrix, Rational};
use surestep::stability::{self, Settings, Task};
use surestep::{LearnOptions, List, Problem};

use crate::support::{Folder, assert_close, command, load, q, run};

fn task(problem: &Problem<f64>) -> Task<f64> {
    let prediction = problem.prediction.as_ref().unwrap();
    Task::new(problem, prediction, prediction.state_weights(problem).unwrap())
}

/// Hands `count` transitions to `learn`, along a trajectory or each from a fresh draw of the weighting.
fn feed(
    problem: &Problem<f64>,
    task: &Task<f64>,
    sampling: Sampling,
    count: usize,
    random: &mut Random,
    mut learn: impl FnMut(&Transition<'_>),
) {
    let (mdp, prediction) = (&problem.mdp, problem.prediction.as_ref().unwrap());
    let (simulator, behavior) = (Simulator::new(mdp), Draws::of_policy(mdp, &prediction.behavior));
    let (start, mut next) = (
        Draws::single(problem.start.as_ref().filter(|_| sampling == Sampling::Trajectory).unwrap_or(&task.weights)),
        None,
    );
    for _ in 0..count {
        let state = next.filter(|_| sampling == Sampling::Trajectory).unwrap_or_else(|| start.draw(random));
        let (choice, outcome) = simulator.step(&behavior, state, random);
        next = mdp.next(outcome);
        learn(&Transition {
            features: Features::Dense(task.features.row(state)),
            next: next.map(|next| Features::Dense(task.features.row(next))),
            reward: mdp.amount(Signal::Reward, outcome),
            target_probability: prediction.target.0[choice],
            behavior_probability: prediction.behavior.0[choice],
        });
    }
}

fn expected(
    task: &Task<f64>,
    problem: &Problem<f64>,
    method: stability::Method,
    lambda: f64,
    eta: f64,
) -> stability::ExpectedUpdate<f64> {
    let exact = |value| Rational::try_from(value).unwrap();
    task.update(&Settings { method, lambda: exact(lambda), eta: exact(eta), discount: problem.discount.clone() })
        .unwrap()
}

#[test]
fn the_mean_increment_at_frozen_weights_is_the_expected_one() {
    let problem = Problem { discount: q("0.8"), ..load("random-walk-dependent") };
    let (task, (w, h), alpha) = (task(&problem), ([1.0, -2.0, 0.5], [0.7, 0.4, -1.0]), 1e-6);
    for method in Method::ALL.into_iter().filter(|method| *method != Method::Lstd) {
        // A tiny proximal step is a GTD2 step, and ABTD with a cap below every 1/max(π, b) is Tree Backup.
        let like = method.expected().unwrap_or(if method == Method::Abtd {
            stability::Method::TreeBackup
        } else {
            stability::Method::Gtd2
        });
        for lambda in [0.0, 0.7] {
            let (mut learner, mut sum) =
                (Learner::new(Setting { lambda, eta: 2.0, ..Setting::new(method, alpha) }, 0.8, w.to_vec()), [0.0; 6]);
            feed(&problem, &task, Sampling::Trajectory, 1_000_000, &mut stream(1, 0), |transition| {
                learner.set_weights(&w, &h);
                learner.update(transition);
                let moved = learner.weights().into_iter().chain(learner.second_weights().iter().copied());
                sum.iter_mut().zip(moved.zip(w.into_iter().chain(h))).for_each(|(sum, (new, old))| *sum += new - old);
            });
            for (sum, expected) in
                sum.into_iter().zip(expected(&task, &problem, like, lambda, 2.0).increment(&[w, h].concat()).to_vec())
            {
                assert!((sum - expected).abs() < 0.006, "{method:?} {lambda}: {sum} {expected}");
            }
        }
    }
}

#[test]
fn on_independent_draws_the_mean_run_follows_the_expected_update() {
    let problem = load::<f64>("baird");
    let (task, start) = (task(&problem), problem.prediction.as_ref().unwrap().initial_weights.clone().unwrap());
    for method in [Method::Td, Method::Tdc, Method::Gtd2, Method::Tdrc, Method::Htd] {
        let update = expected(&task, &problem, method.expected().unwrap(), 0.0, 2.0);
        let expected =
            (0..200).fold(update.padded(&start), |w: Matrix, _| w.plus(0.004, &update.increment(w.entries())));
        let final_weights = |seed| {
            let mut learner = Learner::new(Setting { eta: 2.0, ..Setting::new(method, 0.004) }, 0.99, start.clone());
            feed(&problem, &task, Sampling::Independent, 200, &mut stream(seed, 1), |transition| {
                learner.update(transition)
            });
            learner.weights()
        };
        let runs: Vec<Vec<f64>> = (0..2_000).map(final_weights).collect();
        for at in 0..8 {
            let mean = runs.iter().map(|w| w[at]).sum::<f64>() / 2_000.0;
            let error = runs.iter().map(|w| (w[at] - mean).powi(2)).sum::<f64>().sqrt() / 2_000.0;
            assert!((mean - expected[(at, 0)]).abs() < 4.0 * error, "{method:?} {at}");
        }
    }
}

#[test]
fn sparse_features_learn_as_dense_ones_and_lstd_finds_the_values() {
    let problem = load::<f64>("boyan");
    fn entries(features: Features<'_>) -> Vec<(usize, f64)> {
        let Features::Dense(x) = features else { unreachable!() };
        x.iter().copied().enumerate().filter(|(_, x)| *x != 0.0).collect()
    }
    for (method, lambda) in Method::ALL.into_iter().flat_map(|method| [(method, 0.0), (method, 0.5)]) {
        let mut learners =
            [0; 2].map(|_| Learner::new(Setting { lambda, ..Setting::new(method, 0.01) }, 1.0, vec![0.0; 4]));
        feed(&problem, &task(&problem), Sampling::Trajectory, 50_000, &mut stream(0, 2), |transition| {
            let (x, next) = (entries(transition.features), transition.next.map(entries));
            learners[0].update(transition);
            learners[1].update(&Transition {
                features: Features::Sparse(&x),
                next: next.as_deref().map(Features::Sparse),
                ..*transition
            });
        });
        assert_eq!(learners[0].weights(), learners[1].weights());
        assert!(
            method != Method::Lstd
                || learners[0]
                    .weights()
                    .iter()
                    .zip([-24.0, -16.0, -8.0, 0.0])
                    .all(|(w, known)| (w - known).abs() < 0.2)
        );
    }
}

/// `collision:N` is that problem with N features.
fn sweep(name: &str, options: LearnOptions, change: impl FnOnce(&mut Plan)) -> Vec<Outcome> {
    let mut plan = options.plan(true).unwrap();
    change(&mut plan);
    let widened = |(_, count): (&str, &str)| {
        crate::support::parse(
            &surestep::examples(Some("collision")).unwrap()[0].text.replace("count = 6", &format!("count = {count}")),
        )
    };
    surestep::learn(name.split_once(':').map_or_else(|| load(name), widened), plan, &Watch::default()).unwrap().outcomes
}

#[test]
fn vector_kernels_match_the_plain_learners() {
    let list = |values: &[f64]| List(values.to_vec());
    let options = LearnOptions {
        method: Method::ALL.to_vec(),
        step_size: list(&[0.002, 0.01, 0.03]),
        lambda: list(&[0.0, 0.3, 0.9, 1.0]),
        eta: list(&[0.5, 2.0]),
        beta: Some(list(&[0.0, 0.6])),
        runs: 3,
        steps: 700,
        ..Default::default()
    };
    for name in ["collision", "collision:7", "collision:19", "random-walk-inverted", "boyan"] {
        for (vector, plain) in sweep(name, options.clone(), |_| {})
            .iter()
            .zip(sweep(name, options.clone(), |plan| plan.vectorized = false))
        {
            assert_close(vector.mean_error.mean, plain.mean_error.mean, 1e-9);
            vector
                .curve
                .iter()
                .zip(&plain.curve)
                .for_each(|(vector, plain)| assert_close(vector.error.mean, plain.error.mean, 1e-8));
            assert_eq!((vector.curve.len(), vector.diverged_runs), (176, plain.diverged_runs));
        }
    }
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
    run("learn baird --method sarsa").assert_refused(&["\"tree-backup\""]);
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
