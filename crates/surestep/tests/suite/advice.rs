//! Follows the advice of `analyze` and `learn`.

use serde_json::Value;
use surestep::Problem;
use surestep::learners::{Outcome, Plan, Sampling};
use surestep::model::{Watch, stream};
use surestep::numeric::{Number, Rational};
use surestep::stability::{Change, Method, Settings, Verdict};

use crate::mean_square::{SHAPES, Shape, learner_setting, random_problem};
use crate::support::{Folder, analyze, load, parse, q, run};

const STEPS: u64 = 20_000;

fn learned(
    problem: &Problem<Rational>,
    settings: &Settings,
    step_size: &Rational,
    sampling: Option<Sampling>,
    steps: u64,
) -> Outcome {
    let problem = Problem { discount: settings.discount.clone(), ..problem.clone() };
    let plan = Plan {
        control: Default::default(),
        settings: vec![learner_setting(settings, step_size.to_double())],
        runs: 10,
        steps,
        seed: 0,
        sampling,
        curve_every: None,
        vectorized: true,
    };
    surestep::learn(problem.to_doubles(), plan, &Watch::default()).unwrap().outcomes.remove(0)
}

/// Runs every step size and fix that `analyze` gives, and counts both.
fn follow(
    name: &str,
    problem: &Problem<Rational>,
    method: Method,
    lambda: &str,
    sampling: Option<Sampling>,
) -> [usize; 2] {
    let analysis = analyze(problem.clone(), |options| {
        options.method = Some(method.into());
        options.lambda = q(lambda);
        options.sampling = sampling;
    });
    let found = analysis.stability.unwrap();
    let own = found.safe_step_size.iter().map(|step_size| (&found.options.settings, step_size));
    for (settings, step_size) in own.chain(found.fixes.iter().map(|fix| (&fix.settings, &fix.safe_step_size))) {
        let outcome = learned(problem, settings, step_size, sampling, STEPS);
        assert_eq!(outcome.diverged_runs, 0, "{name}: {} at {step_size}, {sampling:?}", settings.title());
    }
    [found.safe_step_size.iter().count(), found.fixes.len()]
}

fn totals(counts: &[[usize; 2]]) -> [usize; 2] {
    let totals = [0, 1].map(|kind| counts.iter().map(|count| count[kind]).sum());
    println!("{} analyses gave step sizes and fixes: {totals:?}", counts.len());
    totals
}

#[test]
fn no_run_diverges_on_the_advice_for_the_standard_problems() {
    let built_in = surestep::examples(None).unwrap();
    let mut counts = Vec::new();
    for name in
        built_in.iter().map(|example| example.name).chain(["sticky.toml", "sticky-1.toml", "cautious-walk.toml"])
    {
        if name.contains('.') || built_in.iter().any(|it| it.name == name && it.text.contains("[prediction]")) {
            let problem = load(name);
            for method in Method::ALL {
                counts.extend(["0", "0.9"].map(|lambda| follow(name, &problem, method, lambda, None)));
            }
            counts.extend(Sampling::ALL.map(|sampling| follow(name, &problem, Method::Td, "0", Some(sampling))));
        }
    }
    let [step_sizes, fixes] = totals(&counts);
    assert!(step_sizes > 80 && fixes > 50);
}

#[test]
fn no_run_diverges_on_the_advice_for_random_problems() {
    let follow_seed = |seed: u64| {
        let shape = SHAPES[seed as usize % SHAPES.len()];
        let problem = parse(&random_problem(shape, &mut stream(seed, 4)));
        let method = if seed.is_multiple_of(3) { Method::ALL[seed as usize / 15 % 8] } else { Method::Td };
        let lambda = if shape == Shape::Forward { "0.8" } else { "0" };
        follow(
            &format!("seed {seed}"),
            &problem,
            method,
            lambda,
            seed.is_multiple_of(4).then_some(Sampling::Trajectory),
        )
    };
    let [step_sizes, fixes] = totals(&(0..400).map(follow_seed).collect::<Vec<_>>());
    assert!(step_sizes > 180 && fixes > 30);
}

#[test]
fn a_step_size_for_independent_draws_fails_along_a_sticky_trajectory() {
    let problem = load("sticky.toml");
    let found = analyze(problem.clone(), |options| options.sampling = Some(Sampling::Independent)).stability.unwrap();
    let diverged_runs = Sampling::ALL.map(|sampling| {
        learned(&problem, &found.options.settings, found.safe_step_size.as_ref().unwrap(), Some(sampling), STEPS)
            .diverged_runs
    });
    assert!(diverged_runs[0] > 0 && diverged_runs[1] == 0, "{diverged_runs:?}");
}

#[test]
fn every_fix_for_baird_lowers_the_error() {
    for lambda in ["0", "0.9"] {
        let problem = load("baird");
        let fixes = analyze(problem.clone(), |options| options.lambda = q(lambda)).stability.unwrap().fixes;
        let methods: Vec<Method> = fixes.iter().map(|fix| fix.settings.method).collect();
        assert!([Method::Gtd2, Method::Tdc, Method::Tdrc].iter().all(|method| methods[..3].contains(method)));
        assert_eq!(methods[3..], [Method::Td]);
        for fix in fixes {
            assert!(fix.settings.is_one_step() && fix.change != Change::Lambda);
            // TDRC's error first rises, and takes some 20,000 steps to come back.
            let outcome = learned(&problem, &fix.settings, &fix.safe_step_size, None, 10 * STEPS);
            assert!(!outcome.error_grew(), "{}: {outcome:?}", fix.settings.title());
        }
    }
}

#[test]
fn a_fix_with_traces_is_listed_where_they_take_few_values() {
    let with_lambda = |lambda: f64| {
        let analysis = analyze(load("tsitsiklis-van-roy"), |options| {
            options.lambda = Rational::try_from(lambda).unwrap();
            options.sampling = Some(Sampling::Trajectory);
        });
        analysis.stability.unwrap()
    };
    let fix = with_lambda(0.0).fixes.into_iter().find(|fix| fix.change == Change::Lambda).unwrap();
    let threshold = fix.threshold.unwrap().value;
    let verdicts = [-1e-8, 1e-8].map(|offset| with_lambda(threshold + offset).decision.verdict);
    assert_eq!(verdicts, [Verdict::Diverges, Verdict::Converges]);
    let problem = load("tsitsiklis-van-roy");
    assert!(!learned(&problem, &fix.settings, &fix.safe_step_size, Some(Sampling::Trajectory), STEPS).error_grew());
}

#[test]
fn learn_recommends_no_setting_whose_error_grew() {
    let folder = Folder::new();
    let mut recommended = 0;
    for (arguments, has_best) in [
        ("baird --method etd --step-size 2^-24..2^-10", false),
        ("baird --lambda 0.97 --step-size 2^-24..2^-4", false),
        ("baird --step-size 2^-16..2^-10", false),
        ("baird --method td,tdc", true),
        ("boyan --step-size 0.1,1.9", true),
    ] {
        let json = folder.run(&format!("learn {arguments} --json")).out;
        let lines: Vec<Value> = json.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for line in lines.iter().filter(|line| line["best"] == true) {
            assert!(line["final_error"].as_f64() < line["initial_error"].as_f64() && line["error_grew"] == false);
            recommended += 1;
        }
        let text = folder.run(&format!("learn {arguments} --report page.html")).out;
        assert_eq!(text.contains("best"), has_best, "{text}");
        assert_eq!(folder.read("page.html").contains("Start from"), has_best, "{arguments}");
    }
    assert_eq!(recommended, 2);
    let mixed = run("learn baird --method td,tdc").out;
    assert!(mixed.contains("No setting of td is recommended") && mixed.contains("settings is tdc with"), "{mixed}");
}

#[test]
fn the_recommended_fix_does_best_on_fresh_runs() {
    let json = |arguments: &str| crate::support::run(&format!("{arguments} --json")).json();
    let found = json("analyze baird");
    let fixes = found["stability"]["fixes"].as_array().unwrap();
    assert_eq!(found["stability"]["trial_steps"], 1_000_000);
    assert!(fixes[0]["recommended"] == true && fixes[0]["method"] == "tdrc", "{found}");
    let fresh_error = |fix: &serde_json::Value| {
        let setting = format!("--method {} --step-size {}", fix["method"], fix["trial"]["step_size"]);
        json(&format!("learn baird {setting} --steps 1e6 --runs 2 --seed 9"))["final_error"].as_f64().unwrap()
    };
    let tdc = fixes.iter().find(|fix| fix["method"] == "tdc").unwrap();
    assert!(fresh_error(&fixes[0]) < 0.01 && fresh_error(tdc) > 1.0);
    assert!((fresh_error(tdc) / tdc["trial"]["error"].as_f64().unwrap() - 1.0).abs() < 0.5);
}
