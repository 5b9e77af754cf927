//! `diagnose` on and near the edge of stability, in any order of rows, and its step sizes when they are followed.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;
use surestep::model::stream;

use crate::diagnose::{Row, baird, diagnose};

/// A log with A = `a` and C = I at discount 1, seen through random features. Both are up to a factor.
///
/// With `rotates` the change of features is orthogonal, and keeps A's eigenvalues. Otherwise it keeps those of C⁻¹A.
fn log_of(a: &[&[f64]], seed: u64, rotates: bool) -> Vec<Row> {
    let random = &mut stream(seed, 0);
    let mirror: Vec<f64> = a.iter().map(|_| random.random_range(0.2..1.0)).collect();
    let factor = if rotates { 2.0 } else { 0.7 } / dot(&mirror, &mirror);
    let seen = |x: Vec<f64>| x.iter().zip(&mirror).map(|(it, m)| it - factor * m * dot(&x, &mirror)).collect();
    let row = |at: usize, size: f64| {
        let unit = |column: usize| f64::from(column == at);
        let features = (0..a.len()).map(|column| size * unit(column)).collect();
        let next = (0..a.len()).map(|column| size * (unit(column) - a[at][column])).collect();
        (seen(features), seen(next), 1.0, 1.0)
    };
    [0.3, 1.0, 1.7, -0.9].into_iter().flat_map(|size| (0..a.len()).map(move |at| row(at, size))).collect()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

/// The answers for several orders of the same rows.
fn shuffled(mut rows: Vec<Row>, orders: u64) -> Vec<Value> {
    let answer = |order| {
        rows.shuffle(&mut stream(order, 1));
        diagnose(&rows, 1.0)
    };
    (0..orders).map(answer).collect()
}

#[test]
fn an_eigenvalue_on_the_edge_is_undecided_in_every_order() {
    let singular: [&[&[f64]]; 4] = [
        &[&[1.0, 0.0], &[1.0, 0.0]],
        &[&[1.0, 30.0], &[0.0, 0.0]],
        &[&[0.0, 1.0], &[0.0, 0.0]],
        &[&[0.0, 1.0, 0.0, 0.0], &[0.0, 0.0, 1.0, 0.0], &[0.0; 4], &[0.0, 2.0, 0.0, 0.5]],
    ];
    let self_loops = [(2.0, 2.0), (1.0, 0.0), (2.0, 2.0)].map(|(x, next)| (vec![x, 1.0], vec![next, 1.0], 1.0, 1.0));
    let logs = singular.iter().flat_map(|a| [log_of(a, 0, true), log_of(a, 1, true)]);
    for found in logs.flat_map(|rows| shuffled(rows, 10)) {
        assert_eq!([&found["stability"]["verdict"], &found["fitted"]["verdict"]], ["undecided"; 2], "{found}");
        let gtd2 = found["fixes"].as_array().unwrap().last().unwrap();
        assert!(gtd2["verdict"] == "undecided" && found["lstd"].is_null(), "{found}");
        assert!(found["stability"]["share_of_resamples_diverging"].is_null());
    }
    for found in shuffled(self_loops.to_vec(), 10) {
        assert_eq!([&found["stability"]["verdict"], &found["fitted"]["verdict"]], ["undecided", "diverges"]);
    }
    // The eigenvalues ±i√5, and then those of a round of fitted evaluation at −1 and at 0.6 ± 0.8i.
    for found in shuffled(log_of(&[&[1.0, 2.0], &[-3.0, -1.0]], 2, true), 10) {
        assert_eq!([&found["stability"]["verdict"], &found["fitted"]["verdict"]], ["undecided", "diverges"]);
    }
    for a in [[&[2.0, 5.0][..], &[0.0, 2.0]], [&[0.4, 3.2], &[-0.2, 0.4]]] {
        for found in shuffled(log_of(&a, 3, false), 10) {
            assert_eq!(found["fitted"]["verdict"], "undecided");
        }
    }
}

#[test]
fn a_little_way_from_the_edge_is_decided() {
    for (side, verdict) in [(1.0, "converges"), (-1.0, "diverges")] {
        let simple: &[&[f64]] = &[&[1.0, 0.0], &[1.0, side * 1e-5]];
        let defective: &[&[f64]] = &[&[side * 5e-3, 1.0], &[0.0, side * 5e-3]];
        for found in [simple, defective].into_iter().flat_map(|a| shuffled(log_of(a, 4, true), 3)) {
            assert_eq!([&found["stability"]["verdict"], &found["fitted"]["verdict"]], [verdict; 2], "{found}");
        }
    }
    // An eigenvalue on the edge does not hide one past it.
    for found in shuffled(log_of(&[&[0.0, 1.0], &[0.0, -0.1]], 5, true), 10) {
        assert_eq!([&found["stability"]["verdict"], &found["fitted"]["verdict"]], ["diverges"; 2]);
        assert_eq!(found["fixes"][0]["verdict"], "converges");
    }
}

#[test]
fn a_direction_at_the_cut_of_the_rank_gives_no_opposite_verdicts() {
    // The features (1, 1 + u) have the least variance mean(u²)/2, which passes through the cut of 10⁻¹³ here.
    for variance in [0.99e-13, 1e-13, 1.01e-13, 2e-13] {
        let row = |at: i32| {
            let u = f64::from(at) * (2.0 * variance / 10.0f64).sqrt();
            (vec![1.0, 1.0 + u], vec![0.5, 0.5 + 30.0 * u], 0.0, 1.0)
        };
        let answers = shuffled((-5..=5).map(row).collect(), 10);
        for part in ["stability", "fitted"] {
            let is_given = |verdict: &str| answers.iter().any(|found| found[part]["verdict"] == verdict);
            assert!(!(is_given("converges") && is_given("diverges")), "{part} at {variance}");
        }
    }
}

/// The mean square distance that is left between two runs of a `fix` on the same random rows, as a share of the first.
fn distance_left(rows: &[Row], discount: f64, fix: &Value, step_size: f64) -> f64 {
    let scaled = |x: &Vec<f64>| {
        let size = if fix["fix"] == "normalize" { dot(x, x).sqrt() } else { 1.0 };
        x.iter().map(|it| it / size).collect::<Vec<f64>>()
    };
    let rows: Vec<Row> = rows.iter().map(|(x, next, _, rho)| (scaled(x), scaled(next), 0.0, *rho)).collect();
    let ridge = fix["ridge"].as_f64().unwrap_or(0.0);
    let run = |seed: u64| {
        let random = &mut stream(seed, 2);
        let mut w = rows[0].0.clone();
        let mut h = vec![0.0; w.len()];
        for _ in 0..200_000 {
            let (x, next, _, rho) = &rows[random.random_range(0..rows.len())];
            let error = discount * dot(next, &w) - dot(x, &w);
            let guess = dot(x, &h);
            for at in 0..w.len() {
                if fix["fix"] == "gradient" {
                    w[at] += step_size * rho * (x[at] - discount * next[at]) * guess;
                    h[at] += step_size * rho * (error - guess) * x[at];
                } else {
                    w[at] += step_size * (rho * error * x[at] - ridge * w[at]);
                }
            }
        }
        dot(&w, &w) / dot(&rows[0].0, &rows[0].0)
    };
    (0..4).map(run).sum::<f64>() / 4.0
}

#[test]
fn sampled_updates_settle_at_every_safe_step_size() {
    // One row in ten has large features, so half the limit of the expected update is far too long a step.
    let rare = |next: f64| {
        (0..10)
            .map(|at| if at == 0 { (vec![8.0], vec![next], 0.0, 2.0) } else { (vec![1.0], vec![1.0], 0.0, 1.0) })
            .collect()
    };
    let spiral = log_of(&[&[0.3, 2.0], &[-0.1, 0.1]], 6, true);
    let saddle = log_of(&[&[0.5, 1.0], &[0.2, -0.3]], 7, true);
    let logs: [(Vec<Row>, f64); 6] =
        [(rare(1.0), 0.9), (rare(12.0), 0.9), (spiral, 1.0), (saddle, 1.0), (baird(), 0.8), (baird(), 0.99)];
    let mut followed = 0;
    for (rows, discount) in &logs {
        let found = diagnose(rows, *discount);
        // A target network has a schedule in place of a safe step size, and a test of its own.
        let fixes = found["fixes"].as_array().unwrap().iter().filter(|fix| fix["fix"] != "target_network");
        for advice in fixes.chain([&found["stability"]]) {
            assert_eq!(advice["safe_step_size"].is_number(), advice["verdict"] == "converges", "{advice}");
            if let Some(step_size) = advice["safe_step_size"].as_f64() {
                let left = distance_left(rows, *discount, advice, step_size);
                assert!(left < 0.5, "{left} is left by {advice}");
                followed += 1;
            }
        }
    }
    assert!(followed >= 10);
    let td = &diagnose(&logs[0].0, 0.9)["stability"];
    // With one feature, the limit in mean square is 2 E[Aₜ]/E[Aₜ²], and Aₜ is 113.6 once and 0.1 nine times.
    let limit = 2.0 * (113.6 + 0.9) / (113.6 * 113.6 + 0.09);
    assert!((0.45 * limit..=0.5 * limit).contains(&td["safe_step_size"].as_f64().unwrap()));
    assert!(td["step_size_limit"].as_f64().unwrap() > 9.0 * limit);
}
