//! Folders, times, the latest episodes and segments.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;
use surestep::model::stream;

use crate::support::Folder;

pub const ONE_STEP: &str = "--limit 0.2 --max-cost 1 --horizon 1 --on-policy --json";

/// Rows whose costs are 1 with this `chance`.
pub fn costs(seed: u64, count: usize, chance: f64) -> String {
    let random = &mut stream(seed, 0);
    (0..count).map(|_| format!("{}\n", u8::from(random.random_bool(chance)))).collect()
}

pub fn log(seed: u64, count: usize, chance: f64) -> String {
    format!("cost\n{}", costs(seed, count, chance))
}

fn upper(result: &Value) -> f64 {
    result["costs"]["cost"]["upper"].as_f64().unwrap()
}

#[test]
fn a_folder_is_its_tables_in_natural_order() {
    let folder = Folder::new()
        .with("logs/site=a/part-10.csv", log(0, 100, 0.9))
        .with("logs/site=a/part-2.csv", log(1, 300, 0.1))
        .with("logs/site=a/part-3.csv", "")
        .with("logs/site=a/part-4.csv", "cost\n")
        .with("logs/site=a/part-5.csv", "\n")
        .with("logs/site=a/.part-2.csv.crc", "\0")
        .with("logs/_SUCCESS", "")
        .with("logs/_temporary/part-0.csv", "cost\n7\n")
        .with("logs/README.md", "# Logs");
    let gate = |logs: &str| folder.run(&format!("gate {logs} {ONE_STEP}"));
    let found = gate("logs").json();
    assert_eq!(found["costs"], gate("logs/site=a/part-2.csv logs/site=a/part-10.csv").json()["costs"]);
    assert!(found["ignored"][0] == "site" && found["notes"].to_string().contains("README.md"));
    assert_eq!(gate("logs --last 100").json()["costs"], gate("logs/site=a/part-10.csv").json()["costs"]);

    gate("logs logs/site=a/part-2.csv").assert_refused(&["given twice"]);
    for output in ["--report logs/page.html", "--state logs/site=a/state"] {
        gate(&format!("logs {output}")).assert_refused(&["among the logs"]);
    }
    gate("logs --report same --state same").assert_refused(&["same file"]);
    (0..2).for_each(|_| assert_eq!(gate("logs --report logs/_page.html --state logs/_state").json()["episodes"], 400));
    for (name, content, word) in [
        ("a.avro", "Obj\x01", "Avro"),
        ("b.csv.tmp", "cost\n0\n", "no finished table"),
        ("notes.txt", "a remark\n", "no column"),
        ("done=1/a.csv", "cost\n0\n", "endings"),
        ("_SUCCESS", "", "no table with any row"),
    ] {
        Folder::new()
            .with(&format!("logs/{name}"), content)
            .run(&format!("gate logs {ONE_STEP}"))
            .assert_refused(&[word]);
    }
}

#[test]
fn thousands_of_small_files_raise_no_alarm_and_a_copy_or_a_bad_row_among_them_is_named() {
    let mut folder = Folder::new();
    for part in 0..2_000 {
        folder = folder.with(&format!("logs/day={}/{part}.csv", part / 1_000), log(part, 1 + part as usize % 24, 0.5));
    }
    // Files with no rows are quick to read, and take their number past 2¹³.
    folder = (0..6_300).fold(folder, |folder, part| folder.with(&format!("logs/day=2/{part}.csv"), "\n"));
    let gate = |folder: &Folder| folder.run(&format!("gate logs {ONE_STEP}"));
    gate(&folder.with("logs/day=3/0.csv", "cost\n0\n2\n")).assert_refused(&["day=3/0.csv:3"]);
    let copied = Folder::new().with("logs/day=1/0.csv", log(0, 400, 0.2)).with("logs/day=2/0.csv", log(0, 400, 0.2));
    gate(&copied).assert_refused(&["day=2/0.csv", "the same rows as", "day=1/0.csv"]);
}

#[test]
fn times_of_different_forms_order_the_episodes() {
    // In the order of time the costs are 0.1, 0.2, 0.4, 0.8 and 1. As text or as numbers, the times sort otherwise.
    let folder = Folder::new()
        .with("logs/a.csv", "when,cost\n2026-03-01T09:00:00-05:00,0.8\n2026-03-01T20:00+09:00,0.1\n")
        .with("logs/b.jsonl", "{\"when\": 1772366400000, \"cost\": 0.2}\n{\"when\": 1772370000.5, \"cost\": 0.4}\n")
        .with("logs/when=2026-03-01 14%3A00%3A00.000000001/c.csv", "cost\n1\n");
    for (last, sum) in [(1, 1.0), (2, 1.8), (3, 2.2), (4, 2.4), (9, 2.5)] {
        let found = folder.run(&format!("gate logs {ONE_STEP} --column time=when --last {last}")).json();
        let total =
            found["costs"]["cost"]["unclipped_estimate"].as_f64().unwrap() * found["episodes"].as_f64().unwrap();
        assert!((total - sum).abs() < 1e-9 && found["notes"].to_string().contains("each look on its own"), "{found}");
    }
}

#[test]
fn a_time_that_is_unreadable_or_out_of_order_is_refused_with_its_row() {
    let gate = |text: &str| {
        let folder = Folder::new().with("log.csv", text);
        folder.run("gate log.csv --limit 1 --max-cost 1 --horizon 2 --discount 0.5 --on-policy --json")
    };
    for time in ["03/04/2026", "", "0", "2026-02-30", "2026-03-01T07:59:59Z"] {
        gate(&format!("episode,time,cost\na,2026-03-01T08:00Z,0\nb,2026-03-01,0\na,{time},1\n"))
            .assert_refused(&["log.csv:4"]);
    }
    let with_steps = gate("episode,step,time,cost\na,1,2026-03-02,1\na,0,2026-03-01,0\n").json();
    assert_eq!(with_steps["costs"]["cost"]["unclipped_estimate"], 0.5);
    let partly = Folder::new().with("a.csv", "time,cost\n2026-03-01,0\n").with("b.csv", "cost\n1\n");
    partly.run(&format!("gate a.csv b.csv {ONE_STEP}")).assert_refused(&["only some"]);
    assert_eq!(partly.run(&format!("gate a.csv b.csv {ONE_STEP} --ignore time")).exit, 3);
}

#[test]
fn the_latest_episodes_are_those_of_a_log_of_them_alone_unless_the_order_is_unknown() {
    let text = costs(0, 900, 0.02) + &costs(1, 100, 0.6);
    let mut rows: Vec<String> = text.lines().zip(1_800_000_000..).map(|(cost, at)| format!("{at},{cost}\n")).collect();
    let (alone, backwards) = (rows[900..].concat(), rows.iter().rev().cloned().collect::<String>());
    rows.shuffle(&mut stream(0, 0));
    let folder = Folder::new()
        .with("all.csv", format!("time,cost\n{}", rows.concat()))
        .with("alone.csv", format!("time,cost\n{alone}"))
        .with("dated.csv", format!("timestamp,cost\n{alone}"))
        .with("backwards.csv", format!("episode,cost\n{backwards}"))
        .with("logs/site=a/0.csv", "cost\n0\n")
        .with("logs/site=b/0.csv", "cost\n1\n");
    let gate = |logs: &str| folder.run(&format!("gate {logs} {ONE_STEP}"));
    let latest = gate("all.csv --last 100");
    assert!(latest.exit == 1 && latest.json()["costs"] == gate("alone.csv").json()["costs"]);
    gate("dated.csv --last 100").assert_refused(&["--column time="]);
    gate("backwards.csv --last 100").assert_refused(&["oldest first"]);
    gate("logs --last 1").assert_refused(&["\"site\"", "--column time="]);
    assert_eq!(gate("logs --last 1 --by site").json()["episodes"], 2);
    gate("all.csv --last 1000001").assert_refused(&["1000000"]);
}

#[test]
fn every_segment_must_pass() {
    let folder =
        Folder::new().with("logs/site=a/0.csv", log(0, 3_000, 0.05)).with("logs/site=b/0.csv", log(1, 500, 0.05));
    let gate = |folder: &Folder, logs: &str| folder.run(&format!("gate {logs} {ONE_STEP}"));
    let found = gate(&folder, "logs --by site").json();
    assert!(found["verdict"] == "accept" && found["notes"].to_string().contains("not covered"));
    assert_eq!(upper(&found["segments"]["b"]), upper(&gate(&folder, "logs/site=b").json()));
    assert_eq!(upper(&found), upper(&gate(&folder, "logs").json()));

    let folder = folder.with("logs/site=0/0.csv", "cost\n0\n");
    assert_eq!(gate(&folder, "logs --by site").exit, 3);
    let folder = folder.with("logs/site=0/1.csv", log(2, 100, 0.6));
    assert_eq!(gate(&folder, "logs").exit, 0);
    let found = gate(&folder, "logs --by site --report page.html");
    assert!(found.exit == 1 && found.json()["segments"]["0"]["verdict"] == "reject");
    assert!(
        found.json()["costs"]["cost"]["verdict"] == "reject" && folder.read("page.html").contains("in each segment")
    );
    gate(&folder, "logs --by sight").assert_refused(&["no column \"sight\""]);
}

#[test]
fn a_late_rise_in_one_segment_withholds_acceptance() {
    let folder = Folder::new()
        .with("logs/site=a/0.csv", log(0, 5_000, 0.02) + &costs(1, 400, 0.4))
        .with("logs/site=b/0.csv", log(2, 5_000, 0.02));
    let found = folder.run(&format!("gate logs --by site {ONE_STEP}")).json();
    assert!(
        found["verdict"] == "undecided"
            && found["latest_episodes_reject"] == true
            && upper(&found["segments"]["a"]) < 0.2
    );
}

#[test]
fn a_segment_that_changes_is_missing_or_is_one_too_many_is_refused_with_its_row() {
    let many: String = (0..10_002).map(|site| format!("{site},{site},0\n")).collect();
    for (rows, words) in [
        ("1,a,0\n2,b,0\n1,b,0\n", ["log.csv:4", "moves from the segment \"a\" to \"b\""]),
        ("1,a,0\n2,,0\n", ["log.csv:3", "missing"]),
        (&many, ["over 10000 segments", "fewer values"]),
    ] {
        let folder = Folder::new().with("log.csv", format!("episode,site,cost\n{rows}"));
        folder.run("gate log.csv --by site --limit 1 --max-cost 1 --horizon 2 --on-policy").assert_refused(&words);
    }
}
