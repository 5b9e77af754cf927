//! The logs of other libraries give the answer of a plain table of what happened. `libraries/write.py` wrote them.

use serde_json::Value;

use crate::support::{Folder, Run, assert_close, run_in, tests_folder};

const WALK: &str = "--limit 1 --max-cost 1 --min-return 0.5 --max-reward 1 --horizon 4 --discount 0.9 --json";
const DECISION: &str = "--limit=-0.2 --min-cost=-1 --max-cost 0 --min-return 0.2 --max-reward 1 --horizon 1 --json";

fn gate(arguments: &str, question: &str) -> Run {
    run_in(&tests_folder().join("libraries"), &format!("gate {arguments} {question}"))
}

/// Gates a copy of the log `name` in which the first `old` is `new`.
fn gate_edited(name: &str, old: &str, new: &str, question: &str) -> Run {
    let text = std::fs::read_to_string(tests_folder().join("libraries").join(name)).unwrap();
    assert!(text.contains(old));
    Folder::new().with("log", text.replacen(old, new, 1)).run(&format!("gate log {question}"))
}

#[track_caller]
fn assert_same(found: &Run, plain: &Run) {
    let (found, plain) = (found.json(), plain.json());
    // Control variates change the other estimate, and a plain table has none.
    let estimate = if found["control_variates"] == true { "normalized_estimate" } else { "unclipped_estimate" };
    let (cost, reward) = (format!("/costs/cost/{estimate}"), format!("/return/{estimate}"));
    for key in ["/episodes", "/steps", "/cut_off_episodes", "/mean_weight", "/effective_episodes", &cost, &reward] {
        let number = |result: &Value| result.pointer(key).and_then(Value::as_f64).unwrap_or_else(|| panic!("{result}"));
        assert_close(number(&found), number(&plain), 1e-6);
    }
}

#[test]
fn sampled_batches_of_rllib_are_read_but_not_their_shifted_infos() {
    assert_same(&gate("rllib-sampled.json --column cost=damage", WALK), &gate("walk.csv", WALK));
    gate("rllib-sampled.json", WALK.trim_end_matches("--json"))
        .assert_refused(&["infos.cost", "loses an episode's last"]);
}

#[test]
fn dones_end_an_episode_only_on_the_users_word_and_never_at_a_time_limit() {
    gate("rllib-dones.json", WALK.trim_end_matches("--json")).assert_refused(&["--column terminated=dones"]);
    let plain = gate("walk.csv", WALK);
    assert!(plain.json()["cut_off_episodes"].as_u64().unwrap() > 1);
    assert_same(&gate("rllib-dones.json --column terminated=dones", WALK), &plain);
}

#[test]
fn faulty_batches_are_refused() {
    let question = "--limit 1 --max-cost 1 --horizon 4 --column cost=damage";
    let edited = |old, new| gate_edited("rllib-sampled.json", old, new, question);
    edited("\"damage\": [", "\"damage\": [0, ").assert_refused(&["line 1 has 20 steps", "damage"]);
    edited("\"policy_batches\": {", "\"policy_batches\": {\"other\": {\"rewards\": [0]}, ")
        .assert_refused(&["one policy"]);
}

#[test]
fn a_line_may_hold_a_whole_episode() {
    let line = r#"{"episode": "a", "cost": [0, 1], "terminated": [false, true]}"#;
    let folder = Folder::new().with("lists", line).with("total", line.replace("[0, 1]", "1"));
    let question = "--limit 1 --max-cost 1 --horizon 3 --on-policy";
    let result = folder.run(&format!("gate lists {question} --json")).json();
    assert_eq!([&result["episodes"], &result["steps"], &result["cut_off_episodes"]], [1, 2, 0]);
    folder.run(&format!("gate total {question}")).assert_refused(&["\"cost\" is no list"]);
}

#[test]
fn arrays_in_the_layout_of_d4rl_are_read() {
    let found = gate("d4rl.npz", WALK);
    assert_same(&found, &gate("walk.csv", WALK));
    assert_eq!(found.json()["ignored"], serde_json::json!(["observations", "metadata/algorithm", "short"]));
    let question = "--limit 1 --max-cost 1 --horizon 4";
    gate("d4rl.npz --column cost=short --ignore costs", question).assert_refused(&["\"short\" has the shape [3]"]);
    gate("d4rl.npz --ignore target_probabilities", question).assert_refused(&["add an array target_log_probability"]);
}

#[test]
fn decisions_are_read_from_dsjson_and_from_lists_in_parquet() {
    let plain = gate("decisions.csv", DECISION);
    assert_same(&gate("decisions.dsjson", DECISION), &plain);
    assert_same(&gate("decisions.parquet", DECISION), &plain);
}

#[test]
fn decisions_that_are_no_fair_draws_are_refused() {
    let question = DECISION.trim_end_matches("--json");
    let marked = |mark: &str, more: &str| {
        gate_edited("decisions.dsjson", "\"EventId\": \"e7\"", mark, &format!("{question} {more}"))
    };
    marked("\"_skipLearn\": true", "").assert_refused(&["log:8", "--ignore _skipLearn"]);
    marked("\"pdrop\": 0.5", "").assert_refused(&["log:8", "--ignore pdrop"]);
    let plain = gate("decisions.csv", DECISION);
    assert_same(&marked("\"_skipLearn\": false, \"pdrop\": 0.0", "--json"), &plain);
    assert_same(&marked("\"pdrop\": 0.5", "--ignore pdrop --json"), &plain);
    gate_edited("decisions.dsjson", "\"a\": [", "\"a\": [1, ", question).assert_refused(&["log:1", "a and p"]);
}

#[test]
fn a_mark_is_noticed_far_into_a_log() {
    let line = r#"{"_label_cost": 0, "_label_probability": 0.5, "target_probability": 0.5}"#;
    let log = format!("{line}\n").repeat(5_000) + &line.replace('}', ", \"_skipLearn\": true}");
    Folder::new()
        .with("log", log)
        .run("gate log --limit 1 --max-cost 1 --horizon 1")
        .assert_refused(&["log:5001", "_skipLearn"]);
}
