//! Verdicts from logged features, against the models that made them.

use rand::RngExt;
use serde_json::Value;
use surestep::model::stream;

use crate::support::{Folder, assert_close, run};

pub type Row = (Vec<f64>, Vec<f64>, f64, f64);

fn table(rows: &[Row]) -> String {
    let names = |prefix: &str| (0..rows[0].0.len()).map(|at| format!("{prefix}phi_{at},")).collect::<String>();
    let cells = |values: &[f64]| values.iter().map(|value| format!("{value},")).collect::<String>();
    rows.iter().fold(format!("{}{}reward,rho\n", names(""), names("next_")), |text, (x, next, reward, rho)| {
        text + &format!("{}{}{reward},{rho}\n", cells(x), cells(next))
    })
}

pub fn diagnose(rows: &[Row], discount: f64) -> Value {
    Folder::new().with("log.csv", table(rows)).run(&format!("diagnose log.csv --discount {discount} --json")).json()
}

fn baird_features(state: usize) -> Vec<f64> {
    (0..8)
        .map(|at| {
            if at == state {
                2.0 - f64::from(state == 6)
            } else if at == 7 {
                1.0 + f64::from(state == 6)
            } else {
                0.0
            }
        })
        .collect()
}

/// Every transition of Baird's example, in its exact proportion.
pub fn baird() -> Vec<Row> {
    (0..49)
        .map(|at| (baird_features(at % 7), baird_features(at / 7), 0.0, if at / 7 == 6 { 7.0 } else { 0.0 }))
        .collect()
}

#[test]
fn an_exact_log_of_baird_gives_the_figures_of_its_model() {
    let found = diagnose(&baird(), 0.99);
    assert_close(found["stability"]["growth_rate"].as_f64().unwrap(), (183.0 + 23089f64.sqrt()) / 1400.0, 1e-9);
    // The features can represent any values, so fitted evaluation is value iteration.
    assert_close(found["fitted"]["spectral_radius"].as_f64().unwrap(), 0.99, 1e-9);
    assert_eq!(
        (&found["fitted"]["verdict"], &found["rank"], &found["stability"]["smaller_step_helps"]),
        (&"converges".into(), &7.into(), &false.into())
    );
    let verdicts: Vec<&Value> = found["fixes"].as_array().unwrap().iter().map(|fix| &fix["verdict"]).collect();
    assert_eq!((verdicts[0], verdicts[2]), (&"converges".into(), &"converges".into()));
    assert_close(found["fixes"][2]["step_size_limit"].as_f64().unwrap(), 0.579_279_933_919_673_7, 1e-7);
    assert_close(
        diagnose(&baird(), 0.8)["stability"]["step_size_limit"].as_f64().unwrap(),
        run("analyze baird --discount 0.8 --json").json()["stability"]["step_size_limit"].as_f64().unwrap(),
        1e-7,
    );
}

#[test]
fn the_driving_rows_the_ridge_and_lstd_are_those_worked_by_hand() {
    // A = (9 × 0.1 + (1 − 0.9 × 31))/10 = −2.6 and b = 1, and only line 5 pushes outwards.
    let rows: Vec<Row> = (0..10).map(|at| (vec![1.0], vec![if at == 3 { 31.0 } else { 1.0 }], 1.0, 1.0)).collect();
    let found = diagnose(&rows, 0.9);
    assert_eq!(found["driving_rows"], serde_json::json!([{ "row": 5, "share": 1.0 }]));
    let (ridge, number) = (&found["fixes"][0], |value: &Value| value.as_f64().unwrap());
    assert_close(number(&found["lstd"][0]), -1.0 / 2.6, 1e-12);
    assert_close(number(&ridge["least_ridge"]), 2.6, 1e-12);
    assert_close(number(&ridge["value_shift"]), 1.0 / (number(&ridge["ridge"]) - 2.6) + 1.0 / 2.6, 1e-12);
    assert_close(number(&found["fixes"][1]["step_size_limit"]), 20.0, 1e-12);
    assert_close(number(&found["fitted"]["spectral_radius"]), 3.6, 1e-12);
    // A block with Beta(1, 9) of the weight outweighs the rest when it has over 1/270: a chance of (269/270)⁹.
    assert!((number(&found["stability"]["share_of_resamples_diverging"]) - 0.967).abs() < 0.04);
}

#[test]
fn dependent_features_and_single_precision_give_no_false_verdict() {
    for seed in 0..30 {
        let random = &mut stream(seed, 0);
        // A closed on-policy trajectory has A + Aᵀ ⪰ 0 for any features, so TD converges.
        let (rank, leak) = (random.random_range(1..6), [0.0, 1e-7, 1e-5, 1e-3][seed as usize % 4]);
        let mut draw = |rows: usize, columns: usize| {
            (0..rows).map(|_| (0..columns).map(|_| random.random_range(-1.0..1.0)).collect()).collect::<Vec<Vec<f64>>>()
        };
        let (mixing, hidden, jitter) = (draw(12, rank), draw(60, rank), draw(60, 12));
        let features = |state: usize| {
            (0..12)
                .map(|at| {
                    f64::from(
                        ((0..rank).map(|k| mixing[at][k] * hidden[state][k]).sum::<f64>() + leak * jitter[state][at])
                            as f32
                            * 10f32.powi(at as i32 % 3),
                    )
                })
                .collect::<Vec<f64>>()
        };
        let found = diagnose(
            &(0..60).map(|state| (features(state), features((state + 1) % 60), 1.0, 1.0)).collect::<Vec<Row>>(),
            0.99,
        );
        assert_eq!([&found["stability"]["verdict"], &found["fitted"]["verdict"]], ["converges"; 2], "seed {seed}");
        assert!(leak > 0.0 || found["rank"] == rank);
    }
    // From w to 2w at discount 1/2 is exactly on the edge, and rounding the features must not tip it.
    for size in [0.1f32, 0.3, 0.7] {
        let rows = [(vec![f64::from(size)], vec![f64::from(size * 2.0 / 0.9 * 0.9) * (1.0 + 4e-8)], 1.0, 1.0)];
        let done = Folder::new().with("log.csv", table(&rows)).run("diagnose log.csv --discount 0.5 --json");
        assert_eq!((done.exit, &done.json()["stability"]["verdict"]), (3, &"undecided".into()));
    }
}

#[test]
fn arrays_read_like_their_table() {
    let diagnose = |file: &str| run(&format!("diagnose ../models/{file} --discount 0.9 --resamples 0 --json")).json();
    for file in ["features.npz", "features-fortran.npz"] {
        assert_close(
            diagnose(file)["stability"]["growth_rate"].as_f64().unwrap(),
            diagnose("features.csv")["stability"]["growth_rate"].as_f64().unwrap(),
            1e-5,
        );
        assert_eq!(
            diagnose(file)["driving_rows"][0]["row"].as_u64().unwrap() + 2,
            diagnose("features.csv")["driving_rows"][0]["row"]
        );
    }
    run("diagnose ../models/features-nan.npz --discount 0.9").assert_refused(&["phi is not finite in row 3"]);
    assert_eq!(run("diagnose ../models/features.npz --discount 0.9 --deny").exit, 1);
}

#[test]
fn bad_logs_are_refused() {
    for (text, words) in [
        ("phi_0,next_phi_0\n1,NaN", &["log.csv:2", "next_phi_0"][..]),
        ("phi_0,next_phi_0\n1,1\n1", &["log.csv:3", "1 cells"]),
        ("phi_0,next_phi_0,rho\n1,1,-1", &["log.csv:2", "negative"]),
        ("phi_0,phi_1,next_phi_0\n1,1,1", &["next_phi_1"]),
        ("phi_0,next_phi_0,done\n1,1,1", &["--column terminated=done"]),
        ("phi_0,next_phi_0\n0,1", &["all zero"]),
        ("phi_0,next_phi_0\n1e200,1", &["overflow"]),
        ("phi_0,next_phi_0\n", &["empty"]),
    ] {
        Folder::new().with("log.csv", text).run("diagnose log.csv --discount 0.9").assert_refused(words);
    }
}

#[test]
fn a_large_offset_does_not_hide_an_unstable_direction() {
    let rows: Vec<Row> = (-10..=10)
        .map(|u| f64::from(u) / 6.0)
        .map(|u| (vec![1.0, 1e5 + u], vec![1.0, 1e5 + 2.0 * u], 0.0, 1.0))
        .collect();
    let found = diagnose(&rows, 0.99);
    assert!(found["stability"]["verdict"] != "converges" && found["fitted"]["verdict"] == "diverges", "{found}");
}
