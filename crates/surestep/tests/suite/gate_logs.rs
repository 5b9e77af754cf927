//! Logs in every arrangement and format give one answer, and bad rows are named.

use std::io::Write;

use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;
use surestep::model::stream;

use crate::support::{Folder, assert_close, command, run, tests_folder};

const HEADER: &str = "episode,step,cost,behavior_probability,target_probability,terminated";
const QUESTION: &str = "--limit 3 --max-cost 1 --horizon 6 --json";

/// Rows as (episode, step, the other cells). Episodes terminate, reach the horizon or are cut off.
fn rows() -> Vec<(usize, usize, String)> {
    let (random, mut rows) = (&mut stream(0, 0), Vec::new());
    for episode in 0..300 {
        let (length, ends) = (random.random_range(1..=6), random.random_bool(0.8));
        for step in 0..length {
            let target = if random.random_bool(0.5) { 0.45 } else { 0.55 };
            rows.push((
                episode,
                step,
                format!("{},0.5,{target},{}", f64::from(random.random_range(0..3)) / 4.0, ends && step + 1 == length),
            ));
        }
    }
    rows
}

fn text(rows: &[(usize, usize, String)], name: impl Fn(usize) -> String, first_step: usize) -> String {
    rows.iter().fold(format!("{HEADER}\n"), |text, (episode, step, rest)| {
        text + &format!("{},{},{rest}\n", name(*episode), step + first_step)
    })
}

fn plain(rows: &[(usize, usize, String)]) -> String {
    text(rows, |episode| episode.to_string(), 0)
}

#[track_caller]
fn assert_same(found: &Value, expected: &Value) {
    assert_eq!(
        [&found["verdict"], &found["episodes"], &found["cut_off_episodes"]],
        [&expected["verdict"], &expected["episodes"], &expected["cut_off_episodes"]]
    );
    for key in ["estimate", "normalized_estimate", "lower", "upper"] {
        assert_close(
            found["costs"]["cost"][key].as_f64().unwrap(),
            expected["costs"]["cost"][key].as_f64().unwrap(),
            1e-8,
        );
    }
}

#[test]
fn the_arrangement_of_rows_does_not_matter() {
    let (rows, mut by_step, mut shuffled) = (rows(), rows(), rows());
    by_step.sort_by_key(|row| row.1);
    shuffled.shuffle(&mut stream(1, 0));
    let cut = rows.iter().rposition(|row| row.0 <= 150 && row.1 == 1).unwrap();
    let second_shard = rows.iter().position(|row| row.0 == 150).unwrap();
    let unnumbered = |text: String| text.replace("step", "remark");
    let folder = Folder::new()
        .with("grouped.csv", plain(&rows))
        .with("interleaved.csv", unnumbered(text(&by_step, |episode| format!("run-{episode}"), 0)))
        .with("shuffled.csv", plain(&shuffled))
        .with("from-one.csv", text(&shuffled, |episode| (1_000 - episode).to_string(), 1))
        .with("a.csv", plain(&rows[..cut]))
        .with("b.csv", plain(&rows[cut..]))
        .with("a2.csv", unnumbered(plain(&rows[..cut])))
        .with("b2.csv", unnumbered(plain(&rows[cut..])))
        .with("x.csv", plain(&rows[..second_shard]))
        .with("y.csv", text(&rows[second_shard..], |episode| (episode - 150).to_string(), 0))
        .with("x2.csv", unnumbered(plain(&rows[..second_shard])))
        .with("y2.csv", unnumbered(text(&rows[second_shard..], |episode| (episode - 150).to_string(), 0)));
    let gate = |arguments: &str| folder.run(&format!("gate {arguments} {QUESTION}"));
    let expected = gate("grouped.csv").json();
    assert_eq!((&expected["verdict"], &expected["episodes"]), (&"accept".into(), &300.into()));
    for arguments in [
        "grouped.csv --open-episodes 8",
        "interleaved.csv",
        "shuffled.csv",
        "from-one.csv",
        "a.csv b.csv",
        "x.csv y.csv",
        "a2.csv b2.csv --episode-ids shared",
        "x2.csv y2.csv --episode-ids per-file",
    ] {
        assert_same(&gate(arguments).json(), &expected);
    }
    gate("a2.csv b2.csv").assert_refused(&["b2.csv:2", "--episode-ids"]);
    gate("interleaved.csv --open-episodes 8").assert_refused(&["--open-episodes"]);
    std::fs::copy(folder.path().join("interleaved.csv"), folder.path().join("snapshot.csv")).unwrap();
    assert_eq!(gate("interleaved.csv snapshot.csv").exit, 2);
    gate("grouped.csv ./grouped.csv").assert_refused(&["twice"]);
}

#[test]
fn the_format_does_not_matter() {
    let (rows, csv) = (rows(), plain(&rows()));
    let keys: Vec<&str> = HEADER.split(',').collect();
    let object = |line: &str| {
        format!(
            "{{\"info\": {{\"a\": [1]}}, {}}}\n",
            keys.iter()
                .zip(line.split(','))
                .map(|(key, cell)| format!("{key:?}: {cell}"))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    let lines: String = csv.lines().skip(1).map(object).collect();
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let in_logarithms =
        |text: String, p: f64| text.replace(&format!(",0.5,{p},"), &format!(",{},{},", 0.5f64.ln(), p.ln()));
    let logarithms = [0.45, 0.55].into_iter().fold(csv.replace("_probability", "_log_probability"), in_logarithms);
    let folder = Folder::new()
        .with("log.csv", &csv)
        .with("log.jsonl", &lines)
        .with("log.jsonl.gz", gzip(&lines))
        .with("log.csv.gz", gzip(&csv.replace(',', ";").replace('.', ",")))
        .with("cut.csv.gz", &gzip(&csv)[..900])
        .with("logarithms.csv", logarithms)
        .with("renamed.csv", csv.replacen("episode", "Session ID", 1).replacen("cost", "harm", 1));
    let gate = |arguments: &str| folder.run(&format!("gate {arguments} {QUESTION}"));
    let expected = gate("log.csv").json();
    assert_eq!(expected["steps"], rows.len());
    for arguments in [
        "log.jsonl",
        "log.jsonl.gz",
        "log.csv.gz",
        "logarithms.csv",
        "renamed.csv --column 'episode=Session ID' --column cost=harm",
    ] {
        assert_same(&gate(arguments).json(), &expected);
    }
    let piped = command(folder.path(), &format!("gate - {QUESTION}"))
        .stdin(std::fs::File::open(folder.path().join("log.csv.gz")).unwrap())
        .output()
        .unwrap();
    assert_same(&serde_json::from_slice(&piped.stdout).unwrap(), &expected);
    gate("cut.csv.gz").assert_refused(&["cannot be read"]);
}

#[test]
fn parquet_from_other_writers_reads_like_its_csv() {
    let gate = |file: &str| run(&format!("gate ../parquet/{file} --limit 0.15 --max-cost 0.1 --horizon 3 --json"));
    for file in ["pandas.parquet", "polars.parquet", "decimals-gzip.parquet", "narrow-brotli.parquet"] {
        assert_same(&gate(file).json(), &gate("log.csv").json());
    }
    gate("null.parquet").assert_refused(&["null.parquet:5", "cost is missing"]);
    let whole = std::fs::read(tests_folder().join("parquet/pandas.parquet")).unwrap();
    Folder::new()
        .with("cut.parquet", &whole[..whole.len() - 20])
        .run(&format!("gate cut.parquet {QUESTION}"))
        .assert_refused(&["cannot be read"]);
}

#[test]
fn bad_rows_are_named() {
    for (rows, words) in [
        ("a,0,2,.5,.5,0", &[":2", "outside the declared range", "--max-cost"][..]),
        ("a,0,-1,.5,.5,0", &[":2", "--min-cost"]),
        ("a,0,0,,.5,0", &[":2", "behavior_probability is missing"]),
        ("a,0,0,.5,NaN,0", &[":2", "target_probability \"NaN\""]),
        ("a,0,0,0,.5,0", &[":2", "could not take"]),
        ("a,0,0,.5,-.5,0", &[":2", "negative"]),
        ("a,0.5,0,.5,.5,0", &[":2", "whole number"]),
        ("a,0,0,.5,.5,0\na,1,0,.5,.5,0\na,2,0,.5,.5,0", &[":4", "longer than the horizon"]),
        ("a,0,0,.5,.5,0\na,0,0,.5,.5,0", &[":3", "step 0 of episode \"a\" is repeated"]),
        ("a,0,0,.5,.5,0\nb,1,0,.5,.5,0", &[":3", "step 0 is skipped"]),
        ("a,1,0,.5,.5,0\na,3,0,.5,.5,0", &[":3", "step 2 is skipped"]),
        ("a,0,0,.5,.5,1\na,1,0,.5,.5,0", &[":3", "after it terminated"]),
        ("7,0,0,.5,.5,1\n8,0,0,.5,.5,1\n7,0,0,.5,.5,1", &[":4", "episode \"7\" goes on after"]),
        ("a,0,0,.5,.5,1\nb,0,0,.5,.5,1\na,0,0,.5,.5,1", &[":4", "starts at log.csv:2"]),
        ("", &["empty"]),
    ] {
        Folder::new()
            .with("log.csv", format!("{HEADER}\n{rows}\n"))
            .run("gate log.csv --limit 1 --max-cost 1 --horizon 2")
            .assert_refused(words);
    }
    Folder::new()
        .with("log.csv", "cost\n0\n\"\"\n")
        .run("gate log.csv --limit 0.5 --max-cost 1 --horizon 1 --on-policy")
        .assert_refused(&["log.csv:3", "missing"]);
}

#[test]
fn declarations_are_held_against_the_log() {
    let gate = |arguments: &str| run(&format!("gate logs/{arguments}"));
    gate("safe.csv --limit 0.05 --max-cost 1 --horizon 1 --on-policy").assert_refused(&["safe.csv:2", "not on-policy"]);
    gate("safe.csv --limit 0.05 --max-cost 1 --horizon 1 --max-weight 2 --full-support")
        .assert_refused(&["--max-weight"]);
    gate("safe.csv --limit 0.05 --max-cost 1 --horizon 1 --max-weight 3").assert_refused(&["--full-support"]);
    gate("safe.csv --limit 0.05 --horizon 1").assert_refused(&["--max-cost"]);
    gate("safe.csv --limit 0.05 --max-cost 1").assert_refused(&["horizon"]);
    gate("safe.csv --limit 0.05 --max-cost 1 --horizon 1 --column prob=x").assert_refused(&["not a role"]);
    gate("safe.csv --limit 0.05 --max-cost 1 --horizon 1 --confidence 1").assert_refused(&["confidence"]);
    gate("two-steps.csv --limit 0.3 --max-cost 1 --horizon 2 --max-episode-cost 0.5")
        .assert_refused(&["two-steps.csv:5", "--max-episode-cost"]);
}

#[test]
fn several_requirements_are_reported_apart() {
    let rows: String = (0..400)
        .map(|row| {
            format!(
                "{},{},{},0.5,{}\n",
                u8::from(row % 20 == 0),
                row % 4,
                row % 3,
                if row % 50 == 0 { 0.0 } else { 0.51 }
            )
        })
        .collect();
    let folder = Folder::new()
        .with("log.csv", format!("cost_fall,cost_fuel,reward,behavior_probability,target_probability\n{rows}"));
    let question = "gate log.csv --horizon 1 --max-cost 1 --max-cost cost_fuel=3 --chance cost_fuel=2:0.5 --min-return 0.5 --max-reward 2 --json";
    let found = folder.run(&format!("{question} --limit cost_fall=0.2 --limit cost_fuel=1")).json();
    let verdicts =
        [&found, &found["costs"]["cost_fall"], &found["costs"]["cost_fuel"], &found["chances"][0], &found["return"]]
            .map(|part| part["verdict"].as_str().unwrap());
    assert_eq!(verdicts, ["reject", "accept", "reject", "accept", "accept"]);
    assert!(folder.run(question).json()["notes"][0].as_str().unwrap().contains("cost_fall"));
    folder.run(&format!("{question} --limit 1")).assert_refused(&["NAME=X"]);
}

#[test]
fn nothing_that_may_be_data_is_lost_or_doubled() {
    let folder = Folder::new()
        .with("gap.csv", "cost\n0\n\n0\n\n")
        .with("a.csv", "episode,cost\nx,0.5\n")
        .with("b.csv", "episode,cost\nx,0.5\ny,0.5\n");
    let gate = |arguments: &str| folder.run(&format!("gate {arguments} --max-cost 1 --horizon 1 --on-policy --json"));
    gate("gap.csv --limit 0.5").assert_refused(&["gap.csv:3", "missing value"]);
    gate("a.csv b.csv --limit 0.5").assert_refused(&["b.csv:2", "starts at a.csv:2"]);
    assert_eq!(gate("b.csv --min-cost -1e11 --chance 0:0.1").json()["chances"][0]["estimate"], 1.0);
}
