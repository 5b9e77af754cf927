//! A gate that goes on from a state, or joins the shares of a cluster, gives the result of one pass.

use std::fs;
use std::sync::Mutex;
use std::time::Duration;

use rand::RngExt;
use serde_json::Value;
use surestep::commands::Gate;
use surestep::model::stream;
use surestep::{Answer, Cluster, GateOptions, Options, Watch, gate_share};

use crate::gate_nightly::{ONE_STEP, log};
use crate::support::{Folder, command, tests_folder};

const HEADER: &str = "episode,step,time,site,cost,behavior_probability,target_probability,terminated\n";
const QUESTION: &str = "--limit 0.9 --max-cost 1 --horizon 3 --discount 0.9 --json";

/// The steps of so many episodes, of which up to `side_by_side` run at once.
fn rows(seed: u64, episodes: usize, side_by_side: usize, prefix: &str) -> Vec<String> {
    let random = &mut stream(seed, 0);
    let (mut rows, mut running, mut begun) = (Vec::new(), Vec::new(), 0);
    while begun < episodes || !running.is_empty() {
        while running.len() < side_by_side && begun < episodes {
            running.push((begun, 0));
            begun += 1;
        }
        let (episode, step) = running.swap_remove(random.random_range(0..running.len()));
        let (cost, target) = (random.random::<f64>() / 2.0, random.random_range(0.3..0.7));
        let ends = step == 2 || random.random_bool(0.3);
        let time = 1_800_000_000 + 1_000_000 * seed as usize + rows.len();
        rows.push(format!("{prefix}{episode},{step},{time},{},{cost:.6},0.5,{target:.6},{ends}\n", episode % 3));
        running.extend((!ends).then_some((episode, step + 1)));
    }
    rows
}

fn without_notes(mut result: Value) -> Value {
    result.as_object_mut().unwrap().remove("notes");
    result
}

#[test]
fn nights_with_random_splits_give_the_result_of_one_pass() {
    for (seed, more) in
        (0..).zip(["", "--by site", "--last 70", "--by site --last 40", "--episode-ids shared", "--by site"])
    {
        let rows = rows(seed, 900, 7, if seed % 2 == 0 { "trip-" } else { "" });
        let (mut folder, random, mut done) = (Folder::new(), &mut stream(seed, 1), 0);
        let mut cut_off = 0;
        while done < rows.len() {
            let end = rows.len().min(done + random.random_range(1..900));
            let text = format!("{HEADER}{}", rows[done..end].concat());
            // Each night's job has only that night's file.
            let _ = fs::remove_dir_all(folder.path().join("new"));
            folder = folder.with(&format!("all/{done}.csv"), &text).with(&format!("new/{done}.csv"), &text);
            let gate = |logs: &str| without_notes(folder.run(&format!("gate {logs} {QUESTION} {more}")).json());
            let found = gate("new --state state");
            assert_eq!(found, gate("all"), "seed {seed}, after row {end}");
            cut_off += found["cut_off_episodes"].as_u64().unwrap();
            done = end;
        }
        assert!(cut_off > 0);
    }
}

#[test]
fn a_refused_run_leaves_the_state_as_it_was() {
    let named = |names: std::ops::Range<u32>| {
        format!("episode,cost\n{}", names.map(|it| format!("e{it},0\n")).collect::<String>())
    };
    let mut folder = Folder::new().with("logs/1.csv", log(0, 400, 0.2)).with("logs/2.csv", named(0..9));
    let gate = |folder: &Folder, more: &str| folder.run(&format!("gate logs --state state {ONE_STEP} {more}"));
    let first = without_notes(gate(&folder, "").json());
    let state = fs::read(folder.path().join("state")).unwrap();
    for other in ["--confidence 0.9", "--last 5", "--by cost", "--column cost=cost", "--min-cost=-1"] {
        gate(&folder, other).assert_refused(&["state", "another question"]);
    }
    fs::remove_file(folder.path().join("logs/1.csv")).unwrap();
    for (name, text, word) in [
        ("logs/2.csv", named(0..10), "has changed"),
        ("logs/3.csv", log(0, 400, 0.2), "the same rows as logs/1.csv"),
        ("logs/3.csv", named(8..12), "logs/2.csv:10"),
        ("logs/3.csv", "cost\n0\n7\n".to_owned(), "logs/3.csv:3"),
    ] {
        folder = folder.with(name, text);
        gate(&folder, "").assert_refused(&[word]);
        fs::remove_file(folder.path().join(name)).unwrap();
    }
    let lock = fs::File::open(folder.path().join(".state.lock")).unwrap();
    lock.lock().unwrap();
    gate(&folder, "").assert_refused(&["another run"]);
    lock.unlock().unwrap();
    folder.run(&format!("gate - --state state {ONE_STEP}")).assert_refused(&["no file"]);
    assert_eq!(fs::read(folder.path().join("state")).unwrap(), state);

    // The same content is not read again, in its place or after a move.
    folder = folder.with("logs/2.csv", named(0..9));
    assert_eq!(without_notes(gate(&folder, "").json()), first);
    fs::rename(folder.path().join("logs"), folder.path().join("moved")).unwrap();
    assert_eq!(without_notes(folder.run(&format!("gate moved --state state {ONE_STEP}")).json()), first);
}

#[test]
fn a_damaged_state_is_named_and_left_as_it_is() {
    let mut folder = Folder::new().with("log.csv", log(0, 50, 0.2));
    let gate = format!("gate log.csv --state night.state {ONE_STEP}");
    folder.run(&gate).json();
    let whole = fs::read(folder.path().join("night.state")).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let cut = [0, 21, 25, whole.len() - 1].map(|length| whole[..length].to_vec());
    for damaged in (0..whole.len()).step_by(whole.len() / 9).map(flipped).chain(cut).chain([b"cost\n0\n".to_vec()]) {
        folder = folder.with("night.state", &damaged);
        folder.run(&gate).assert_refused(&["night.state", "damaged"]);
        assert_eq!(fs::read(folder.path().join("night.state")).unwrap(), damaged);
    }
    folder.with("night.state", "surestep-gate-state 99\n").run(&gate).assert_refused(&["version 99"]);
}

#[test]
fn runs_that_are_killed_at_any_moment_lose_nothing_and_count_nothing_twice() {
    let mut folder = Folder::new();
    let gate = format!("gate logs {QUESTION} --state state");
    for night in 0..12 {
        let rows = rows(night, 300, 3, &format!("{night}-"));
        folder = folder.with(&format!("logs/{night}.csv"), format!("{HEADER}{}", rows.concat()));
        let mut run = command(folder.path(), &gate).stdout(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(night * night));
        run.kill().unwrap();
        run.wait().unwrap();
    }
    folder = folder.with(".state.draft", "half of a state");
    assert_eq!(
        without_notes(folder.run(&gate).json()),
        without_notes(folder.run(&format!("gate logs {QUESTION}")).json())
    );
}

/// `RENEW_STATE=1 cargo test --release --workspace --test suite a_stored_state` writes the sample of a new version.
#[test]
fn a_stored_state_goes_on() {
    let (stored, rows) = (tests_folder().join("stored/gate-state-1"), rows(0, 330, 5, "trip-"));
    let [old, new] = [&rows[..600], &rows[600..]].map(|rows| format!("{HEADER}{}", rows.concat()));
    let gate = |folder: &Folder, logs: &str| folder.run(&format!("gate {logs} {QUESTION} --by site"));
    let folder = Folder::new().with("logs/1.csv", &old);
    if std::env::var_os("RENEW_STATE").is_some() {
        gate(&folder, "logs --state renewed").json();
        fs::copy(folder.path().join("renewed"), &stored).unwrap();
    }
    let folder = folder.with("state", fs::read(stored).unwrap()).with("logs/2.csv", new);
    // These need the stored hashes of rows, of names and of the file to be today's.
    let folder = folder.with("copy.csv", old).with("again.csv", format!("{HEADER}trip-0,0,1800000000,0,0,1,1,true\n"));
    gate(&folder, "copy.csv --state state --episode-ids per-file").assert_refused(&["the same rows as"]);
    gate(&folder, "again.csv --state state").assert_refused(&["logs/1.csv"]);
    assert_same(
        &without_notes(gate(&folder, "logs --state state").json()),
        &without_notes(gate(&folder, "logs").json()),
    );
}

#[track_caller]
fn assert_same(one: &Value, other: &Value) {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            assert!(one.keys().eq(other.keys()), "{one:?} {other:?}");
            one.values().zip(other.values()).for_each(|(one, other)| assert_same(one, other));
        }
        (Value::Number(_), Value::Number(_)) => {
            assert!((one.as_f64().unwrap() - other.as_f64().unwrap()).abs() < 1e-7, "{one} {other}")
        }
        _ => assert_eq!(one, other),
    }
}

/// Reads each share when it is asked for.
struct Here(GateOptions, Mutex<Vec<Vec<u8>>>);

impl Cluster for Here {
    fn workers(&self) -> usize {
        1
    }

    fn start(&self, orders: Vec<Vec<u8>>) -> Result<(), String> {
        *self.1.lock().unwrap() = orders;
        Ok(())
    }

    fn result(&self, index: usize) -> Result<Vec<u8>, String> {
        gate_share(&self.1.lock().unwrap()[index], &self.0).map_err(|faults| faults.to_string())
    }
}

/// Requires that a cluster gives the result or the fault of one machine. Returns its remarks, or that fault.
fn on_cluster(folder: &Folder, more: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let given = [&[("limit", "0.9"), ("max_cost", "1"), ("horizon", "3")], more].concat();
    let given: Vec<_> = given.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
    let gate = Gate { logs: vec![folder.path().into()], ..Gate::from_given(&given).unwrap() };
    let (watch, cluster) = (Watch::default(), Here(gate.options.clone(), Mutex::default()));
    let [alone, shared] =
        [None, Some(&cluster as &dyn Cluster)].map(|it| gate.run_on(&watch, it).map_err(|it| it.to_string()));
    assert_eq!(alone.as_ref().err(), shared.as_ref().err());
    let (alone, shared) = (alone?, shared?);
    assert_same(&alone.answer.json(), &shared.answer.json());
    Ok(shared.remarks)
}

#[test]
fn shares_give_the_result_or_the_fault_of_one_machine() {
    let parts = |prefix: &dyn Fn(u64) -> String| {
        let part = |part| format!("{HEADER}{}", rows(part, 300, 4, &prefix(part)).concat());
        (0..7).fold(Folder::new(), |folder, at| folder.with(&format!("{at}.csv"), part(at)))
    };
    let numbered = parts(&|_| String::new());
    for more in [&[][..], &[("by", "site")], &[("last", "500"), ("by", "site")]] {
        assert_eq!(on_cluster(&numbered, more), Ok(Vec::new()));
    }
    let first = numbered.read("0.csv");
    let copied = numbered.with("9.csv", first);
    assert!(on_cluster(&copied, &[]).unwrap_err().contains("the same rows"));
    assert!(
        on_cluster(&copied.with("9.csv", format!("{HEADER}0,0,1800000000,0,7,1,1,true\n")), &[])
            .unwrap_err()
            .contains("9.csv:2")
    );
    assert!(on_cluster(&parts(&|part| format!("{}-", part % 6)), &[]).unwrap_err().contains("goes on after"));

    let rows = rows(0, 900, 9, "");
    let spanning = (0..).zip(rows.chunks(250)).fold(Folder::new(), |folder, (at, rows)| {
        folder.with(&format!("{at}.csv"), format!("{HEADER}{}", rows.concat()))
    });
    assert!(on_cluster(&spanning, &[]).unwrap()[0].contains("ends within an episode"));
}
