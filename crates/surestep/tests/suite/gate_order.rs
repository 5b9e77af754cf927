//! Which episodes are the latest, and which files are new, when folders and names are all that tell.

use std::fs;
use std::time::SystemTime;

use crate::gate_nightly::{ONE_STEP, costs, log};
use crate::support::{Folder, Run};

fn gate(folder: &Folder, arguments: &str) -> Run {
    folder.run(&format!("gate {arguments} {ONE_STEP}"))
}

#[track_caller]
fn assert_answer(run: Run, verdict: &str, episodes: u64) {
    let found = run.json();
    assert!(found["verdict"] == verdict && found["episodes"] == episodes, "{found}");
}

/// A log whose times all differ, and whose costs rarely change.
fn timed() -> String {
    let rows: String = (0..300).map(|at| format!("{},{}\n", 1_774_944_000 + at, u8::from(at % 50 == 7))).collect();
    format!("time,cost\n{rows}")
}

fn rename(folder: &Folder, from: &str, to: &str) {
    fs::rename(folder.path().join("logs").join(from), folder.path().join("logs").join(to)).unwrap();
}

#[test]
fn a_log_whose_folder_is_renamed_counts_once() {
    for (from, to) in [
        ("status=new", "status=done"),
        ("date=2026-03-01", "dt=2026-03-01"),
        ("2026-03-01", "date=2026-03-01"),
        ("new", "done"),
    ] {
        for text in [timed(), format!("cost\n{}", "0\n".repeat(300))] {
            let folder = Folder::new().with(&format!("logs/{from}/p.csv"), text);
            assert_answer(gate(&folder, "logs --state state"), "accept", 300);
            rename(&folder, from, to);
            assert_answer(gate(&folder, "logs --state state"), "accept", 300);
            rename(&folder, to, "again");
            assert_answer(gate(&folder, "logs --state state --distinct-logs"), "accept", 300);
        }
    }
}

#[test]
fn a_move_that_changes_a_role_is_refused_until_it_is_undone() {
    for (from, to, more) in [
        ("site=a", "site=b", "--by site"),
        ("date=2026-03-01", "date=2026-03-02", "--column time=date"),
        ("time=2026-03-01", "time=2026-03-02", ""),
        ("year=2026/month=1", "year=2026/month=2", "--column time=year"),
    ] {
        let folder = Folder::new().with(&format!("logs/{from}/p.csv"), log(0, 300, 0.02));
        let night = || gate(&folder, &format!("logs --state state {more}"));
        night().json();
        rename(&folder, from, to);
        night().assert_refused(&["same content", "plays a role", "move it back"]);
        rename(&folder, to, from);
        assert_answer(night(), "accept", 300);
    }
}

#[test]
fn a_new_log_that_agrees_with_a_deleted_one_is_never_passed_over_in_silence() {
    let folder = Folder::new().with("logs/load=1/p.csv", "cost\n1\n").with("logs/load=1/empty.csv", "cost\n");
    for name in ["p.csv", "empty.csv"] {
        let file = fs::File::options().write(true).open(folder.path().join("logs/load=1").join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    gate(&folder, "logs --state state").json();
    fs::remove_dir_all(folder.path().join("logs")).unwrap();
    let folder = folder.with("logs/load=2/empty.csv", "cost\n");
    assert_eq!(gate(&folder, "logs --state state").json()["episodes"], 1);
    let folder = folder.with("logs/load=2/p.csv", "cost\n1\n");
    gate(&folder, "logs --state state").assert_refused(&["load=2/p.csv", "that log or another", "--distinct-logs"]);
    assert_eq!(gate(&folder, "logs --state state --distinct-logs").json()["episodes"], 2);
}

#[test]
fn the_same_varied_rows_in_another_partition_are_a_copy_and_a_shared_beginning_is_not() {
    let folder = Folder::new().with("logs/status=new/p.csv", timed()).with("logs/status=done/p.csv", timed());
    gate(&folder, "logs").assert_refused(&["the same rows as"]);
    let folder = folder.with("logs/status=new/p.csv", timed() + "1774945000,0\n");
    assert_answer(gate(&folder, "logs"), "accept", 601);
}

#[test]
fn a_copy_is_noticed_however_its_lists_are_written() {
    let written = |rows: usize, list: &dyn Fn(f64) -> String| {
        let row = |at: usize| {
            let list = list((1 + at % 6) as f64 / 7.0);
            format!("{},0,\"{list}\",\"{list}\",\"{list}\"\n", at % 2)
        };
        let rows: String = (0..rows).map(row).collect();
        format!("action,reward,behavior_probabilities,target_probabilities,observation\n{rows}")
    };
    let exact = written(300, &|share| format!("[{share}, {}]", 1.0 - share));
    let rounded = written(300, &|share| format!("[{share:.8} {:.8}]", 1.0 - share));
    let folder = Folder::new().with("exact.csv", exact).with("rounded.csv", rounded);
    folder.run("gate exact.csv rounded.csv --improve 0 --max-reward 1 --horizon 1").assert_refused(&["same rows"]);

    let folder = folder.with("a.csv", "cost,seen\n0,[1]\n0,[2]\n").with("b.csv", "cost,seen\n0,[3]\n0,[4]\n");
    assert_eq!(gate(&folder, "a.csv b.csv").json()["episodes"], 4);
}

#[test]
fn episodes_with_one_time_are_among_the_latest_together() {
    let mut folder = Folder::new();
    for day in 1..3 {
        for (region, chance) in [("a", 0.9), ("b", 0.01)] {
            folder = folder.with(&format!("logs/date=2026-03-0{day}/region={region}/p.csv"), log(day, 300, chance));
        }
        for more in ["", "--state state"] {
            let found = gate(&folder, &format!("logs --last 200 --column time=date {more}"));
            assert_eq!(found.json()["costs"], gate(&folder, &format!("logs/date=2026-03-0{day}")).json()["costs"]);
            assert_answer(found, "reject", 600);
        }
    }
    assert_answer(gate(&folder, "logs --last 600 --column time=date"), "reject", 600);
    assert_answer(gate(&folder, "logs --last 601 --column time=date"), "reject", 1_200);
    assert_answer(gate(&folder, "logs --last 200 --column time=date --by region"), "reject", 600);
}

#[test]
fn the_episodes_of_one_batch_tie_only_if_they_share_a_time() {
    let batch = |time: &str, costs: String| {
        let (costs, ends) = (costs.trim().replace('\n', ","), ["true"; 300].join(","));
        format!("{{{time}\"cost\": [{costs}], \"terminated\": [{ends}]}}\n")
    };
    let log = |times: [&str; 2]| {
        batch(times[0], costs(0, 300, 0.0)) + &batch(times[1], costs(1, 200, 0.9) + &costs(2, 100, 0.0))
    };
    let folder = Folder::new()
        .with("timed.jsonl", log(["\"time\": 1774944000, ", "\"time\": 1774944060, "]))
        .with("plain.jsonl", log(["", ""]));
    assert_answer(gate(&folder, "timed.jsonl --last 100"), "reject", 300);
    assert_answer(gate(&folder, "plain.jsonl --last 100"), "accept", 100);
}

#[test]
fn the_folders_of_a_calendar_are_one_time_whichever_is_named() {
    for (good, bad) in [
        ("year=2025/month=12", "year=2026/month=1"),
        ("year=2025/month=12/day=31/hour=23", "year=2026/month=01/day=01/hour=00"),
        ("date=2026-03-01/hour=23", "date=2026-03-02/hour=0"),
        ("dt=20260301/hr=8/minute=59", "dt=20260301/hr=9/minute=0"),
    ] {
        let folder = Folder::new()
            .with(&format!("logs/{good}/p.csv"), log(0, 300, 0.01))
            .with(&format!("logs/{bad}/p.csv"), log(1, 200, 0.9));
        gate(&folder, "logs --last 100").assert_refused(&["--column time="]);
        for key in bad.split('/').filter_map(|folder| Some(folder.split_once('=')?.0)) {
            assert_answer(gate(&folder, &format!("logs --last 100 --column time={key}")), "reject", 200);
        }
    }
}

#[test]
fn a_count_that_may_start_anew_in_each_folder_is_no_time() {
    for (good, bad, key) in [
        ("epoch=1/batch=9", "epoch=2/batch=1", "batch"),
        ("2026-03-01/hour=23", "2026-03-02/hour=0", "hour"),
        ("date=2026-03-01", "date=2026-03-02", "slot"),
    ] {
        let question = format!("logs --last 1 --column time={key} --state state");
        let folder = Folder::new().with(&format!("logs/{good}/p.csv"), "slot,cost\n9,0\n");
        gate(&folder, &question).json();
        fs::remove_dir_all(folder.path().join("logs")).unwrap();
        gate(&folder.with(&format!("logs/{bad}/p.csv"), "slot,cost\n1,1\n"), &question).assert_refused(&["start anew"]);
    }
    let folder = Folder::new()
        .with("logs/round=9/site=b/p.csv", log(0, 300, 0.01))
        .with("logs/round=10/site=a/p.csv", log(1, 200, 0.9));
    assert_answer(gate(&folder, "logs --last 100 --column time=round"), "reject", 200);
}

#[test]
fn a_late_log_without_times_is_not_taken_for_the_latest() {
    let question = "logs --last 100 --state state";
    let folder = Folder::new().with("logs/part-2.csv", log(0, 300, 0.9));
    assert_answer(gate(&folder, question), "reject", 100);
    let folder = folder.with("logs/part-1.csv", log(1, 300, 0.01));
    gate(&folder, question).assert_refused(&["part-1.csv comes before logs/part-2.csv"]);
    gate(&folder, "logs/part-1.csv logs/part-2.csv --last 100 --state state").assert_refused(&["comes before"]);
    assert_answer(gate(&folder, "logs --last 100 --state anew"), "reject", 100);
    fs::remove_file(folder.path().join("logs/part-2.csv")).unwrap();
    gate(&folder, question).assert_refused(&["comes before"]);
    rename(&folder, "part-1.csv", "part-10.csv");
    assert_answer(gate(&folder, question), "accept", 100);

    let mut folder = Folder::new();
    for (seed, name) in (0..).zip(["site=b/1.csv", "site=a/1.csv", "site=a/2.csv"]) {
        folder = folder.with(&format!("logs/{name}"), log(seed, 300, 0.01));
        assert_eq!(gate(&folder, &format!("{question} --by site")).exit, 0);
    }
}

#[test]
fn a_cost_that_only_a_later_log_has_is_refused_until_the_question_names_its_costs() {
    let folder = Folder::new().with("a.csv", "cost\n0\n").with("b.csv", "cost,cost_heat\n0,1\n");
    for (unnamed, advice, named) in [
        ("--limit 0.2 --max-cost 1", "--limit NAME=X", "--limit cost=0.2 --max-cost 1"),
        ("--chance 0:0.2 --max-cost 1", "--chance NAME=X:P", "--chance cost=0:0.2 --max-cost 1"),
        ("--max-cost 1", "--max-cost NAME=X", "--max-cost cost=1"),
    ] {
        let gate = |logs: &str, asked: &str| folder.run(&format!("gate {logs} {asked} --horizon 1 --on-policy --json"));
        gate("a.csv b.csv", unnamed).assert_refused(&["b.csv", "cost_heat", advice]);
        gate("a.csv --state state", unnamed).json();
        gate("b.csv --state state", unnamed).assert_refused(&["cost_heat"]);
        assert_eq!(gate("b.csv --state state", named).json()["episodes"], 2);
        fs::remove_file(folder.path().join("state")).unwrap();
    }
}

#[test]
fn a_state_refuses_every_option_that_changes_the_question() {
    let header = "action,cost,reward,baseline_reward,behavior_probabilities,target_probabilities,predicted_rewards";
    let row = |reward: u8| format!("{header}\n0,0,{reward},0,\"[0.5,0.5]\",\"[0.5,0.5]\",\"[0.5,0.5]\"\n");
    let folder = Folder::new().with("1.csv", row(0)).with("2.csv", row(1));
    let asked = "--limit 0.5 --improve 0 --max-cost 1 --max-reward 1 --horizon 1";
    let gate = |log: &str, asked: &str| folder.run(&format!("gate {log} --state state --json {asked}"));
    assert_eq!(gate("1.csv", asked).json()["control_variates"], true);
    let added = "--improve cost=0|--min-return 0|--chance 0:0.5|--min-reward=-1|--max-episode-cost 0.9|\
                 --max-episode-reward 0.9|--max-total-cost 0.9|--max-total-reward 0.9|--on-policy|\
                 --max-weight 2 --full-support|--candidates 2|--discount 0.9";
    let edits =
        [("improve 0", "improve 0.1"), ("limit 0.5", "limit 0.6"), ("reward 1", "reward 2"), ("zon 1", "zon 2")];
    let edited = edits.map(|(old, new)| asked.replace(old, new));
    for other in added.split('|').map(|more| format!("{asked} {more}")).chain(edited) {
        gate("2.csv", &other).assert_refused(&["another question"]);
    }
    for needed in ["predicted_rewards", "target_probabilities"] {
        gate("2.csv", &format!("{asked} --ignore {needed}")).assert_refused(&[needed]);
    }
    assert_eq!(gate("2.csv", asked).json()["episodes"], 2);
}
