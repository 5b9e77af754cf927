//! `gate --policy` and `improve` on a simulated pump, whose true values `evaluate` gives.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::support::Folder;

pub const HEADER: &str = "episode,step,state,action,next_state,reward,cost,terminated\n";
pub const CAREFUL: &str = "state,action\n0,run\n1,run\n2,fix\n";
const RECKLESS: &str = "state,action\n0,run\n1,run\n2,run\n";
const MODEL: &str = "state,action,next_state,probability,reward,cost,terminated
0,run,0,0.7,1,0,0\n0,run,1,0.3,1,0,0\n1,run,1,0.693,1,0,0\n1,run,2,0.297,1,0,0\n1,run,1,0.01,0,1,1
2,run,2,0.7,1,0,0\n2,run,2,0.3,0,1,1\n0,fix,0,1,0,0,0\n1,fix,0,1,0,0,0\n2,fix,0,1,0,0,0\n";
const GATE: &str = "gate log.csv --policy policy.csv --max-cost 1 --discount 0.9 --json";
const IMPROVE: &str = "improve log.csv --max-cost 1 --max-reward 1 --discount 0.9 --policy-out new.csv --json";
const FAILURES: [f64; 3] = [0.0, 0.01, 0.3];

/// Episodes of up to 20 steps. The logger `fixes` with a chance for each state.
pub fn rows(episodes: std::ops::Range<u64>, fixes: [f64; 3], failures: [f64; 3]) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(episodes.start);
    let mut rows = String::new();
    for episode in episodes {
        let mut state = 0;
        for step in 0..20 {
            let runs = !random.random_bool(fixes[state]);
            if runs && random.random_bool(failures[state]) {
                rows += &format!("{episode},{step},{state},run,,0,1,1\n");
                break;
            }
            let next = if runs { (state + usize::from(random.random_bool(0.3))).min(2) } else { 0 };
            let action = if runs { "run" } else { "fix" };
            rows += &format!("{episode},{step},{state},{action},{next},{},0,0\n", u8::from(runs));
            state = next;
        }
    }
    rows
}

pub fn log(episodes: u64) -> String {
    HEADER.to_owned() + &rows(0..episodes, [0.35; 3], FAILURES)
}

fn folder(log: &str, policy: &str) -> Folder {
    Folder::new().with("log.csv", log).with("policy.csv", policy).with("model.csv", MODEL)
}

fn truth(folder: &Folder, policy: &str, start: u32) -> Value {
    folder.run(&format!("evaluate model.csv --policy {policy} --start {start} --discount 0.9 --json")).json()
}

#[track_caller]
fn assert_within(bounds: &Value, truth: &Value) {
    let [lower, truth, upper] = [&bounds["lower"], truth, &bounds["upper"]].map(|it| it.as_f64().unwrap());
    assert!(lower <= truth && truth <= upper, "{truth} is outside {bounds}");
}

#[test]
fn verdicts_and_bounds_agree_with_the_model() {
    let log = log(1_000);
    for (policy, exit) in [(CAREFUL, 0), (RECKLESS, 1)] {
        let folder = folder(&log, policy).with("start.csv", "state,probability\n2.0,1\n0,0\n");
        assert_eq!(folder.run(&format!("{GATE} --limit 0.2 --max-total-cost 1")).exit, exit);
        for (option, start) in [("", 0), ("--start 1.0", 1), ("--start start.csv", 2)] {
            let found = folder.run(&format!("{GATE} --max-reward 1 {option}")).json();
            let truth = truth(&folder, "policy.csv", start);
            assert_within(&found["costs"]["cost"], &truth["costs"]["cost"]);
            assert_within(&found["return"], &truth["return"]);
            assert_eq!(found["assumptions"].to_string().contains("logged starts"), option.is_empty());
            assert!(found.get("verdict").is_none());
        }
    }
    let all = folder(&log, CAREFUL).run(&format!("{GATE} --horizon 5 --chance 0.5:0.2 --min-return 2 --max-reward 1"));
    assert_eq!((all.exit, &all.json()["chances"][0]["verdict"]), (0, &"accept".into()));
    assert_eq!(all.json()["methods"]["return"][1], "induction");
}

#[test]
fn collecting_the_named_pair_decides_and_more_of_the_same_does_not() {
    let careless = [0.3, 0.3, 0.002];
    let first = HEADER.to_owned() + &rows(0..400, careless, FAILURES);
    let question = format!("{GATE} --min-return 7.5 --max-reward 1");
    let undecided = folder(&first, CAREFUL).run(&question);
    let worst = &undecided.json()["shortages"][0];
    assert_eq!((undecided.exit, &worst["state"], &worst["action"]), (3, &"2".into(), &"fix".into()));
    assert!(undecided.json()["advice"].as_str().unwrap().starts_with(r#"Rows are lacking most for "fix" in "2""#));
    let after = |fixes| folder(&(first.clone() + &rows(400..800, fixes, FAILURES)), CAREFUL).run(&question).exit;
    assert_eq!((after(careless), after([0.1, 0.1, 0.9])), (3, 0));
}

#[test]
fn a_cap_is_advised_only_where_none_is_declared() {
    let folder = folder(&log(300), CAREFUL);
    let advice = |more: &str| folder.run(&format!("{GATE} --limit 0.045 {more}")).json()["advice"].to_string();
    assert!(advice("").contains("--max-total-cost") && !advice("--max-total-cost 1").contains("--max-total-cost"));
}

#[test]
fn a_released_policy_keeps_its_guarantee_and_is_read_back() {
    let folder = folder(&log(1_500), CAREFUL);
    let run = folder.run(&format!("{IMPROVE} --limit 0.15 --max-total-cost 1 --states 3"));
    let (found, truth) = (run.json(), truth(&folder, "new.csv", 0));
    assert_eq!((run.exit, &found["released"], &found["policy_file"]), (0, &true.into(), &"new.csv".into()));
    assert_within(&found["return"], &truth["return"]);
    assert_within(&found["costs"]["cost"], &truth["costs"]["cost"]);
    assert!(found["return"]["lower"].as_f64() > found["logger_return"].as_f64());
    let folder = folder.with("log.csv", HEADER.to_owned() + &rows(9_000..10_000, [0.35; 3], FAILURES));
    assert_eq!(
        folder.run(&format!("{} --limit 0.2 --max-total-cost 1", GATE.replace("policy.csv", "new.csv"))).exit,
        0
    );
}

#[test]
fn without_a_release_an_older_file_is_called_that() {
    let older = "state,action,probability\n0,run,1\n";
    let folder = folder(&log(100), CAREFUL).with("new.csv", older);
    let run = folder.run(&format!("{IMPROVE} --limit 0.001"));
    let found = run.json();
    assert_eq!((run.exit, &found["released"], folder.read("new.csv").as_str()), (3, &false.into(), older));
    assert!(found.get("policy_file").is_none() && run.err.contains("older"));
    assert!(found["notes"].to_string().contains("does not vouch"));
    assert!(["--states", "--max-total-cost"].iter().all(|option| found["advice"].to_string().contains(option)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_release_that_cannot_be_written_is_not_announced() {
    let run = folder(&log(40), CAREFUL).run("improve log.csv --max-reward 1 --discount 0.9 --policy-out /dev/full");
    run.assert_refused(&["cannot be written"]);
    assert_eq!(run.out, "");
}

#[test]
fn a_guarantee_below_the_logger_is_called_that() {
    let run = folder(&log(40), CAREFUL).run("improve log.csv --max-reward 1 --discount 0.9");
    let words = run.out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(run.exit, 0);
    assert!(
        words.contains("below the estimate of the logger's") && words.contains("none for a state that it has not seen")
    );
}

#[test]
fn objections_withhold_everything_and_name_their_cause() {
    let drifting = log(500) + &rows(500..1_000, [0.35; 3], [0.1, 0.1, 0.3]);
    let ends_at_limit = |row: &str| match row.split(',').nth(1) {
        Some("19") => format!("{}1\n", &row[..row.len() - 1]),
        _ => format!("{row}\n"),
    };
    for (log, cause) in
        [(drifting, "dynamics may have changed"), (log(500).lines().map(ends_at_limit).collect(), "time limit")]
    {
        let folder = folder(&log, CAREFUL);
        for command in [format!("{GATE} --limit 9"), GATE.to_owned(), IMPROVE.to_owned()] {
            let run = folder.run(&command);
            assert_eq!(run.exit, 3, "{command}");
            assert!(run.json()["advice"].to_string().contains(cause), "{}", run.out);
        }
        assert!(!folder.path().join("new.csv").exists());
    }
}
