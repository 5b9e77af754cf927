//! Sampled learners against their expected updates, and the SIMD kernels against the plain learners.

use std::path::Path;

use surestep_formats::{BuiltIn, Overrides, parse_problem};
use surestep_model::{Draws, Place, Problem, Random, Signal, Simulator, Watch, stream};
use surestep_numeric::{Dense, Matrix, Number, Rational, ratio};
use surestep_stability::{self as stability, Settings, Task};

use crate::{Features, Learner, Method, Plan, Sampling, Setting, Sweep, Transition};

fn parse<N: Number>(text: &str) -> Problem<N> {
    parse_problem(text, Place::of("test"), Path::new(""), &Overrides::default()).unwrap()
}

fn load<N: Number>(name: &str) -> Problem<N> {
    parse(BuiltIn::find(name).unwrap().text)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(f64::MIN_POSITIVE), "{found} is not {expected}");
}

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
    let mdp = &problem.mdp;
    let prediction = problem.prediction.as_ref().unwrap();
    let simulator = Simulator::new(mdp);
    let behavior = Draws::of_policy(mdp, &prediction.behavior);
    let start =
        Draws::single(problem.start.as_ref().filter(|_| sampling == Sampling::Trajectory).unwrap_or(&task.weights));
    let mut next = None;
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
    let problem = Problem { discount: ratio(4, 5), ..load("random-walk-dependent") };
    let task = task(&problem);
    let (w, h) = ([1.0, -2.0, 0.5], [0.7, 0.4, -1.0]);
    let alpha = 1e-6;
    for method in Method::of_prediction().filter(|method| *method != Method::Lstd) {
        // A tiny proximal step is a GTD2 step, and ABTD with a cap below every 1/max(π, b) is Tree Backup.
        let like = method.expected().unwrap_or(if method == Method::Abtd {
            stability::Method::TreeBackup
        } else {
            stability::Method::Gtd2
        });
        for lambda in [0.0, 0.7] {
            let mut learner =
                Learner::new(Setting { lambda, eta: 2.0, ..Setting::new(method, alpha) }, 0.8, w.to_vec());
            let mut sum = [0.0; 6];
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
    let task = task(&problem);
    let start = problem.prediction.as_ref().unwrap().initial_weights.clone().unwrap();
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
    for (method, lambda) in Method::of_prediction().flat_map(|method| [(method, 0.0), (method, 0.5)]) {
        let mut learners =
            [0; 2].map(|_| Learner::new(Setting { lambda, ..Setting::new(method, 0.01) }, 1.0, vec![0.0; 4]));
        feed(&problem, &task(&problem), Sampling::Trajectory, 50_000, &mut stream(0, 2), |transition| {
            let x = entries(transition.features);
            let next = transition.next.map(entries);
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

/// Several values of each parameter that `method` has.
fn grid(method: Method) -> Vec<Setting> {
    let step_sizes: &[f64] = if method.is_least_squares() { &[0.0] } else { &[0.002, 0.01, 0.03] };
    let etas: &[f64] = if method.has_second_weights() { &[0.5, 2.0] } else { &[1.0] };
    let betas: &[Option<f64>] = if method.is_emphatic() { &[Some(0.0), Some(0.6)] } else { &[None] };
    let mut settings = Vec::new();
    for lambda in [0.0, 0.3, 0.9, 1.0] {
        for &eta in etas {
            for &beta in betas {
                settings.extend(step_sizes.iter().map(|&step_size| Setting { method, step_size, lambda, eta, beta }));
            }
        }
    }
    settings
}

#[test]
fn vector_kernels_match_the_plain_learners() {
    let sweep = |problem: &Problem<f64>, vectorized| {
        let settings = Method::of_prediction().flat_map(grid).collect();
        let curve_every = Some(Plan::usual_spacing(700));
        let plan = Plan {
            settings,
            runs: 3,
            steps: 700,
            seed: 0,
            sampling: None,
            curve_every,
            vectorized,
            control: Default::default(),
        };
        Sweep::new(problem, &plan).unwrap().run(&Watch::default())
    };
    let collision = |features: usize| {
        parse(&BuiltIn::find("collision").unwrap().text.replace("count = 6", &format!("count = {features}")))
    };
    for problem in [collision(6), collision(7), collision(19), load("random-walk-inverted"), load("boyan")] {
        for (vector, plain) in sweep(&problem, true).iter().zip(sweep(&problem, false)) {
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
