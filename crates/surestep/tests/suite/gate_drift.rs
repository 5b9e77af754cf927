//! What the gate says beside its bounds: drift, low weights, and forecasts.

use rand::RngExt;
use rand::seq::SliceRandom;
use surestep::model::stream;

use crate::support::Folder;

const QUESTION: &str = "--limit 0.1 --max-cost 1 --horizon 1 --json";

/// Thirty days of `daily` episodes, whose chance of a cost is 0.02 except on the `bad` days.
fn days(daily: usize, bad: std::ops::Range<usize>) -> Vec<String> {
    let random = &mut stream(0, 0);
    let row = |row: usize| {
        let cost = random.random_bool(if bad.contains(&(row / daily)) { 0.24 } else { 0.02 });
        format!("2026-03-{:02}T08:00:00,{}\n", row / daily + 1, u8::from(cost))
    };
    (0..30 * daily).map(row).collect()
}

fn gate(rows: &[String]) -> serde_json::Value {
    let text = format!("date,cost\n{}", rows.concat());
    Folder::new().with("log.csv", text).run(&format!("gate log.csv {QUESTION} --on-policy")).json()
}

#[test]
fn a_late_rise_withholds_acceptance_whichever_way_the_log_is_sorted() {
    for (daily, bad, verdict) in [(200, 25..30, "undecided"), (3_000, 29..30, "undecided"), (200, 0..5, "accept")] {
        let mut rows = days(daily, bad.clone());
        // The advice is to gate on the episodes since the change.
        assert_eq!(gate(&rows[bad.start * daily..bad.end * daily])["verdict"], "reject");
        for order in 0..3 {
            let found = gate(&rows);
            assert_eq!(found["verdict"], verdict);
            assert_eq!(found["latest_episodes_reject"], verdict == "undecided");
            assert!(found["costs"]["cost"]["upper"].as_f64().unwrap() <= 0.1);
            if order == 0 { rows.reverse() } else { rows.shuffle(&mut stream(1, 0)) }
        }
    }
}

#[test]
fn without_dates_falling_numbers_show_where_the_latest_episodes_are() {
    let rows: Vec<String> = days(200, 25..30).iter().zip(0..).map(|(row, at)| format!("{at},{}", &row[20..])).collect();
    let text = format!("episode,cost\n{}", rows.into_iter().rev().collect::<String>());
    let found = Folder::new().with("log.csv", text).run(&format!("gate log.csv {QUESTION} --on-policy")).json();
    assert_eq!(found["latest_episodes_reject"], true);
}

#[test]
fn long_costly_episodes_that_finish_last_are_no_drift() {
    // All start together. One in ten lasts ten steps and costs 5, so the mean is 0.5.
    let row = |step: usize, episode: usize| {
        let is_long = episode % 10 == 3;
        (is_long || step == 0).then(|| format!("{episode},{},{}\n", f64::from(is_long) / 2.0, !is_long || step == 9))
    };
    let rows: String = (0..10).flat_map(|step| (0..2_000).filter_map(move |episode| row(step, episode))).collect();
    let done = Folder::new()
        .with("log.csv", format!("episode,cost,terminated\n{rows}"))
        .run("gate log.csv --limit 1 --max-cost 1 --horizon 10 --on-policy");
    assert_eq!(done.exit, 0, "{}", done.out);
}

#[test]
fn low_weights_are_explained_and_no_estimate_lies_outside_its_bounds() {
    // The logger's probabilities are placeholders. A reward in [1, 2] then has an importance-sampling estimate of 0.75.
    let text = format!("cost,reward,behavior_probability,target_probability\n{}", "0,1.5,1,0.5\n".repeat(500));
    let question = format!("gate log.csv {QUESTION} --min-return 1.4 --min-reward 1 --max-reward 2");
    let found = Folder::new().with("log.csv", text).run(&question).json();
    let advice = found["advice"].as_str().unwrap();
    assert!(advice.contains("support") && advice.contains("placeholder"), "{advice}");
    let figure = |key: &str| found["return"][key].as_f64().unwrap();
    assert_eq!(figure("unclipped_estimate"), 0.75);
    assert!((figure("lower")..=figure("upper")).contains(&figure("estimate")));
}

#[test]
fn a_forecast_of_many_millions_is_hopeless() {
    let text = format!("cost\n{}", "0\n1\n".repeat(500));
    let found = Folder::new()
        .with("log.csv", text)
        .run("gate log.csv --limit 0.5002 --max-cost 1 --horizon 1 --on-policy --json");
    assert!(found.json()["more_episodes"].as_u64().unwrap() > 1_000_000 && found.json()["hopeless"] == true);
}
