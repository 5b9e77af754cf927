//! `diagnose` on actions and lists of features, its doubling times, and its recommendation when that is followed.

use serde_json::{Value, json};

use crate::diagnose::{Row, baird, diagnose};
use crate::support::{Folder, Run, assert_close};

fn run(table: &str, more: &str) -> Run {
    Folder::new().with("log.csv", table).run(&format!("diagnose log.csv --discount 0.9 {more}"))
}

#[test]
fn actions_block_the_features_as_a_user_would_by_hand() {
    let heads = "phi_0,next_phi_0,action,next_action,reward,terminated\n2,1,10,9,1,0\n1,2,9,9,0,0\n1,,10,,3,1\n";
    let by_hand = "phi_0,phi_1,next_phi_0,next_phi_1,reward\n0,2,1,0,1\n1,0,2,0,0\n0,1,0,0,3\n";
    let [found, expected] = [heads, by_hand].map(|table| run(table, "--json").json());
    for key in ["stability", "fitted", "lstd", "features"] {
        assert_eq!(found[key], expected[key]);
    }
    assert_eq!((&found["stability"]["verdict"], &found["actions"]), (&json!("diverges"), &json!(["9", "10"])));
    let unblocked = run(heads, "--json --ignore action --ignore next_action").json();
    assert_eq!((&unblocked["stability"]["verdict"], &unblocked["features"]), (&json!("converges"), &json!(1)));
    run(heads, "--ignore next_action").assert_refused(&["next_action", "greedy", "--ignore action"]);
    run(heads, "--ignore action").assert_refused(&["--ignore next_action"]);
    run("phi_0,next_phi_0,action,next_action\n1,1,0.25,1\n", "").assert_refused(&["0.25", "--ignore action"]);
}

#[test]
fn lists_of_active_features_read_like_their_table() {
    let head = "active_features,next_active_features,reward\n";
    let lists = run(&format!("{head}\"[2, 0]\",[0 0],1\n[0],[],2\n"), "--json").json();
    let table = "phi_0,phi_1,phi_2,next_phi_0,next_phi_1,next_phi_2,reward\n1,0,1,2,0,0,1\n1,0,0,0,0,0,2\n";
    for (at, expected) in [2.0, 0.0, 2.6].into_iter().enumerate() {
        for found in [&lists, &run(table, "--json").json()] {
            assert!((found["lstd"][at].as_f64().unwrap() - expected).abs() < 1e-9, "{found}");
        }
    }
    for bad in ["[16384]", "[-1]", "[0.5]", "[x]", "3"] {
        run(&format!("{head}{bad},[0],1\n"), "").assert_refused(&["log.csv:2", "active_features"]);
    }
    run("active_features,next_active_features,action,next_action\n[8192],[0],0,1\n", "").assert_refused(&["16384"]);
}

#[test]
fn a_wide_table_of_mostly_zeros_is_read() {
    let cells = |cell: &dyn Fn(usize) -> String| (0..1_944).map(cell).collect::<Vec<_>>().join(",");
    let names = |prefix: &str| cells(&|at| format!("{prefix}phi_{at}"));
    let last = |value: usize| cells(&|at| if at == 1_943 { value } else { 0 }.to_string());
    let found = run(&format!("{},{}\n{},{}\n", names(""), names("next_"), last(1), last(2)), "--json").json();
    assert_eq!((&found["features"], &found["rank"]), (&json!(1_944), &json!(1)));
    assert_close(found["stability"]["growth_rate"].as_f64().unwrap(), 0.8, 1e-12);
}

#[test]
fn the_weights_double_when_it_says() {
    let steps = |next: f64, step_size: f64| {
        let found = run(&format!("phi_0,next_phi_0\n1,{next}\n"), &format!("--step-size {step_size} --json")).json();
        found["stability"]["steps_to_double"].as_f64()
    };
    // A step scales the weight by 1 − α(1 − 0.9φ′).
    assert_close(1.008f64.powf(steps(2.0, 0.01).unwrap()), 2.0, 1e-9);
    assert_close(steps(2.0, 1e-20).unwrap() * 0.8e-20, 2f64.ln(), 1e-9);
    assert_close(steps(0.0, 3.0).unwrap(), 1.0, 1e-9);
    assert_eq!(steps(0.0, 1.9), None);
}

#[test]
fn the_recommended_target_network_reaches_the_answer_of_lstd() {
    let rows: Vec<Row> = baird().into_iter().map(|(x, next, _, rho)| (x.clone(), next, x[0], rho)).collect();
    let found = diagnose(&rows, 0.95);
    assert_eq!(
        (&found["stability"]["verdict"], &found["recommended_fix"]),
        (&json!("diverges"), &json!("target_network"))
    );
    let number = |value: &Value| value.as_f64().unwrap();
    let fix = &found["fixes"][3];
    let step_size = number(&fix["step_size"]) / rows.len() as f64;
    let value = |x: &[f64], weights: &[f64; 8]| x.iter().zip(weights).map(|(x, w)| x * w).sum::<f64>();
    let mut weights = [1.0; 8];
    for _ in 0..200 {
        let target = weights;
        for _ in 0..fix["target_period"].as_u64().unwrap() {
            let before = weights;
            for (x, next, reward, rho) in rows.iter().filter(|row| row.3 > 0.0) {
                let error = reward + 0.95 * value(next, &target) - value(x, &before);
                weights.iter_mut().zip(x).for_each(|(weight, x)| *weight += step_size * rho * error * x);
            }
        }
    }
    let lstd = std::array::from_fn(|at| number(&found["lstd"][at]));
    assert!(rows.iter().all(|(x, ..)| (value(x, &weights) - value(x, &lstd)).abs() < 0.01), "{weights:?}");
}

#[test]
fn a_ridge_that_is_worse_than_zero_is_not_recommended() {
    let found = diagnose(&[(vec![1.0], vec![2.0], 1.0, 1.0)], 0.9);
    let ridge = &found["fixes"][0];
    assert!(ridge["verdict"] == "converges" && ridge["value_shift"].as_f64() > ridge["value_size"].as_f64());
    assert_eq!(found["recommended_fix"], "gradient");
}
