//! The forms of a log of states and actions, and what is refused.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::states::{CAREFUL, HEADER, log};
use crate::support::{Folder, Run};

const QUESTION: &str = "--policy policy.csv --limit 0.5 --max-cost 1 --discount 0.9";
const SHORT: &str = "episode,state,action,next_state,cost,terminated\n";

fn gate(log: &str, policy: &str, more: &str) -> Run {
    Folder::new().with("log.csv", log).with("policy.csv", policy).run(&format!("gate log.csv {QUESTION} {more}"))
}

fn answer(run: &Run) -> [Value; 4] {
    ["costs", "episodes", "steps", "shortages"].map(|key| run.json()[key].clone())
}

fn table<'a>(header: &str, rows: impl IntoIterator<Item = &'a str>) -> String {
    rows.into_iter().fold(header.to_owned(), |table, row| table + row + "\n")
}

/// `log` without the columns at these `places`.
fn without(log: &str, places: &[usize]) -> String {
    let row = |row: &str| {
        let cells = row.split(',').enumerate().filter(|(at, _)| !places.contains(at));
        cells.map(|(_, cell)| cell).collect::<Vec<_>>().join(",") + "\n"
    };
    log.lines().map(row).collect()
}

#[test]
fn every_form_of_a_log_gives_the_same_answer() {
    let clean = log(60);
    let expected = answer(&gate(&clean, CAREFUL, "--json"));
    let rows: Vec<&str> = clean.lines().skip(1).collect();
    let mut shuffled = rows.clone();
    shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    let timed = clean.lines().zip(1_800_000_000..).skip(1).map(|(row, time)| format!("{row},{time}\n"));
    let timed: Vec<String> = timed.collect();
    let newest_first = HEADER.replace('\n', ",time\n") + &timed.iter().rev().cloned().collect::<String>();
    let as_floats = clean.replace(",run,1,", ",run,1.0,").replace(",2,fix,", ",2.0,fix,");
    let with_probabilities =
        table(&HEADER.replace('\n', ",behavior_probability\n"), []) + &clean[HEADER.len()..].replace('\n', ",0.5\n");
    let forms = [
        (table(HEADER, shuffled), ""),
        (table(HEADER, rows.iter().rev().copied()), ""),
        (without(&newest_first, &[1]), ""),
        (without(&clean, &[0]), ""),
        (without(&clean, &[1]), ""),
        (as_floats, ""),
        (with_probabilities, ""),
        (
            format!(
                "\u{feff}Pumps\r\n\r\n{}",
                clean.replace(',', ";").replace('\n', "\r\n").replace("next_state", "Next State")
            ),
            "",
        ),
        (
            clean.replace("next_state", "to").replace("terminated", "done"),
            "--column next_state=to --column terminated=done",
        ),
    ];
    for (form, options) in forms {
        assert_eq!(answer(&gate(&form, CAREFUL, &format!("--json {options}"))), expected, "{}", &form[..200]);
    }
    let parts = Folder::new()
        .with("logs/part-2.csv", table(HEADER, rows[..333].iter().copied()))
        .with("logs/part-10.csv", table(HEADER, rows[333..].iter().copied()))
        .with("policy.csv", CAREFUL);
    assert_eq!(answer(&parts.run(&format!("gate logs {QUESTION} --json"))), expected);
}

#[test]
fn interleaved_episodes_and_negative_floats_are_read() {
    let log = format!("{SHORT}a,-1.0,go,2.0,0,0\nb,-1.0,go,-1.0,0,0\na,2.0,go,,1,1\nb,-1.0,go,2.0,0,0\n");
    let found = gate(&log, "state,action\n-1,go\n2,go\n", "--json --start=-1.0").json();
    assert_eq!([&found["episodes"], &found["steps"], &found["cut_off_episodes"]], [2, 4, 1]);
}

#[test]
fn a_log_that_seems_to_run_backwards_is_called_that() {
    let notes = |episodes: [u32; 4], days: [u32; 4]| {
        let rows = episodes.iter().zip(days).map(|(episode, day)| format!("2026-03-0{day},{episode},0,run,,0,1\n"));
        gate(&format!("created_at,{SHORT}{}", rows.collect::<String>()), CAREFUL, "--json").json()["notes"].to_string()
    };
    assert!(notes([4, 3, 2, 1], [1; 4]).contains("newest first"));
    assert!(!notes([3, 1, 4, 2], [1, 2, 3, 4]).contains("newest first"));
}

#[test]
fn dates_that_run_against_the_rows_need_the_users_word() {
    let log = format!("created_at,{SHORT}2026-03-02,a,0,run,,0,1\n2026-03-01,b,0,run,,1,1\n");
    gate(&log, CAREFUL, "").assert_refused(&["log.csv:3", "--column time=created_at", "--ignore created_at"]);
    assert!(gate(&log, CAREFUL, "--column time=created_at --json").json()["notes"].to_string().contains("their times"));
    assert_eq!(gate(&log, CAREFUL, "--ignore created_at --json").json()["episodes"], 2);
}

#[test]
fn a_missing_action_is_no_action_of_its_own() {
    let log = format!("{SHORT}a,0,run,,0,1\nb,0,NA,,1,1\n");
    gate(&log, CAREFUL, "").assert_refused(&["log.csv:3", "missing value", "--ignore NA"]);
    assert_eq!(gate(&log, CAREFUL, "--ignore NA --json").json()["episodes"], 2);
}

#[test]
fn faulty_rows_are_refused_with_their_line() {
    let cases: [(&str, &str, &[&str]); 12] = [
        ("a,0,run,0,0,0\na,0,Run.,0,1,0\n", "", &["log.csv:3", "only in its spelling", "--ignore Run."]),
        ("a,0,run,1,0,0\nb,0,run,1.00,0,0\n", "", &["log.csv:3", "the state \"1.00\""]),
        ("a,0,run,0,0,0\nNaN,0,run,0,0,0\n", "", &["log.csv:3", "missing value"]),
        ("a,0,run,1,0,0\nb,0,run,0,0,0\na,2,fix,0,0,0\n", "", &["log.csv:4", "next state \"1\", at log.csv:2"]),
        ("a,0,run,,1,1\na,0,run,0,0,0\n", "", &["log.csv:3", "after it terminated"]),
        ("a,0,run,0,0,0\n\na,0,run,,0,0\n", "", &["log.csv:4", "do not drop"]),
        ("a,0,run,0,0,0\na,0,run,NA,0,0\n", "", &["log.csv:3", "next state is missing"]),
        ("a,0,run,0,2,0\n", "", &["log.csv:2", "outside the declared range"]),
        ("a,0,run,0,1,0\nb,0,run,0,1,0\na,0,run,0,1,0\n", "--max-total-cost 1.95", &["log.csv:4", "--max-total-cost"]),
        ("a,0,run,0,1,0\na,0,run,0,1,0\n", "--max-episode-cost 1.85", &["log.csv:3", "--max-episode-cost"]),
        ("a,0,run,0,0,0\na,0,run,7,0,0\n", "", &["log.csv:3", "no action for \"7\""]),
        ("", "", &["no rows"]),
    ];
    for (rows, options, words) in cases {
        gate(&format!("{SHORT}{rows}"), CAREFUL, options).assert_refused(words);
    }
    assert_eq!(gate(&format!("{SHORT}a,0,run,0,0,0\na,0,RUN,0,1,0\n"), CAREFUL, "--ignore RUN").exit, 3);
    let skipped = format!("{HEADER}a,0,0,run,0,0,0,0\na,2,0,run,0,0,0,0\n");
    gate(&skipped, CAREFUL, "").assert_refused(&["log.csv:3", "step 2 follows step 0"]);
    let late = format!("{HEADER}a,0,0,run,0,0,0,0\nb,5,1,run,1,0,0,0\n");
    gate(&late, CAREFUL, "").assert_refused(&["log.csv:3", "no start"]);
    assert_eq!(gate(&late, CAREFUL, "--start 0").exit, 3);
    // A cap is declared only up to the horizon.
    let long = format!("{SHORT}a,0,run,0,0,0\na,0,run,0,1,0\na,0,run,0,1,0\n");
    assert_eq!(gate(&long, CAREFUL, "--horizon 1 --max-total-cost 1").exit, 3);
}

#[test]
fn logs_of_another_kind_are_refused() {
    let chain = |count: u32, name: fn(u32) -> String| {
        (0..count).fold(SHORT.to_owned(), |log, at| log + &format!("a,{},run,{},0,0\n", name(at), name(at + 1)))
    };
    for count in [100, 5_000] {
        gate(&chain(count, |at| format!("0.{at}7")), CAREFUL, "").assert_refused(&["log.csv:", "look continuous"]);
    }
    gate(&chain(5_000, |at| at.to_string()), CAREFUL, "").assert_refused(&["log.csv:4097", "over 4096 states"]);
    let clean = log(200);
    gate(&without(&clean, &[4]), CAREFUL, "").assert_refused(&["next_state", "biases"]);
    gate(&clean.replace("terminated", "done"), CAREFUL, "").assert_refused(&["--column terminated=done"]);
    let unmarked = without(&clean.replace("run,,", "run,broken,"), &[7]);
    gate(&unmarked, CAREFUL, "").assert_refused(&["endings that are not marked", "\"broken\""]);
    let endless = gate("episode,state,action,next_state,cost\na,0,run,0,0\n", CAREFUL, "--json");
    assert!(endless.json()["assumptions"].to_string().contains("never end"));
}

#[test]
fn repeated_logs_are_refused() {
    let clean = log(60);
    let folder = Folder::new().with("a.csv", &clean).with("b.csv", &clean).with("policy.csv", CAREFUL);
    let folder = folder.with("early.csv", table("", clean.lines().take(300)));
    let folder =
        folder.with("x.csv", format!("{SHORT}e,0,run,0,0,0\n")).with("y.csv", format!("{SHORT}e,0,fix,,0,1\n"));
    let run = |logs: &str| folder.run(&format!("gate {logs} {QUESTION}"));
    run("a.csv b.csv").assert_refused(&["the same rows as a.csv"]);
    run("early.csv a.csv").assert_refused(&["the same first rows"]);
    run("a.csv a.csv").assert_refused(&["given twice"]);
    run("x.csv y.csv").assert_refused(&["left unfinished", "--episode-ids"]);
    run("y.csv x.csv").assert_refused(&["also in an earlier file"]);
    run("a.csv x.csv").assert_refused(&["only some of the logs"]);
    assert_eq!(run("x.csv y.csv --episode-ids shared --json").json()["episodes"], 1);
    assert_eq!(run("x.csv y.csv --episode-ids per-file --json").json()["episodes"], 2);
}

#[test]
fn faulty_policies_and_starts_are_refused() {
    let clean = log(20);
    let cases: [(&str, &[&str]); 7] = [
        ("state,action\n0,run\n*,fix\n", &["policy.csv:3", "list each state"]),
        ("state,action\n0,run\n1.00,run\n2,fix\n", &["policy.csv:3", "\"1.00\"", "spells it \"1\""]),
        ("state,action\n0,run\n1,run\n2,Fix\n", &["policy.csv:4", "spells it \"fix\""]),
        ("state,action\n0,0\n1,0\n2,1\n", &["none of the policy's actions"]),
        ("state,action,probability\n0,run,0.5\n", &["policy.csv:2", "not 1"]),
        ("state,action,probability\n0,run,0.5\n0,run,0.5\n", &["policy.csv:3", "twice"]),
        ("state,action\n0,run\n1,run\n", &["no action for \"2\""]),
    ];
    cases.into_iter().for_each(|(policy, words)| gate(&clean, policy, "").assert_refused(words));
    gate(&clean, CAREFUL, "--start 9").assert_refused(&["no state and no file"]);
}

#[test]
fn options_that_do_not_apply_are_refused() {
    let folder = Folder::new().with("log.csv", log(40)).with("few.csv", log(3)).with("policy.csv", CAREFUL);
    for option in [
        "--improve cost=0",
        "--on-policy",
        "--max-weight 2",
        "--full-support",
        "--by step",
        "--last 5",
        "--state s",
        "--open-episodes 9",
    ] {
        let flag = option.split(' ').next().unwrap();
        folder.run(&format!("gate log.csv {QUESTION} {option}")).assert_refused(&[flag, "does not apply"]);
    }
    let plain = "gate log.csv --limit 1 --max-cost 1 --discount 0.9";
    folder.run(plain).assert_refused(&["with --policy"]);
    folder.run(&format!("{plain} --start 0")).assert_refused(&["needs --policy"]);
    let improve = |more: &str| folder.run(&format!("improve --discount 0.9 {more}"));
    improve("log.csv").assert_refused(&["--max-reward"]);
    improve("log.csv --max-reward 1 --states 2").assert_refused(&["log.csv:", "has 3 states"]);
    improve("few.csv --max-reward 1").assert_refused(&["too few"]);
    improve("log.csv --max-reward 1 --policy-out log.csv").assert_refused(&["overwritten"]);
}
