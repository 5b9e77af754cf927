//! Each column, array and cost is used, listed as ignored, or refused, and the advice of a refusal is safe to follow.

use rand::RngExt;
use serde_json::json;
use surestep::model::stream;

use crate::support::{Folder, assert_close, tests_folder};

const ONE_STEP: &str = "--limit 0.5 --max-cost 1 --horizon 1 --on-policy --json";
const TEN_STEPS: &str = "--limit 0.5 --max-cost 1 --horizon 10 --on-policy --json";

fn table(header: &str, rows: usize, row: impl FnMut(usize) -> String) -> String {
    format!("{header}\n{}\n", (0..rows).map(row).collect::<Vec<_>>().join("\n"))
}

/// Sixty episodes of ten steps that each cost 1, so that a step costs 0.1 and passes for a safe episode.
fn episodes(header: &str, mark: impl Fn(usize, usize) -> String) -> Folder {
    let row = |row: usize| format!("{},{}", u8::from(row % 10 == 3), mark(row / 10, row % 10));
    Folder::new().with("log.csv", table(&format!("cost,{header}"), 600, row))
}

/// The options that an error offers for a column that does play its part.
fn offered_mapping(message: &str) -> &str {
    let start = message.find("--column ").unwrap_or_else(|| panic!("{message}"));
    message[start..].split(';').next().unwrap()
}

#[test]
fn steps_are_never_taken_for_episodes_and_the_advice_leads_to_the_true_verdict() {
    type Mark = fn(usize, usize) -> String;
    let marks: [(&[&str], Mark); 4] = [
        (&["episode_id", "Trajectory ID", "eps_id", "rollout"], |episode, _| episode.to_string()),
        (&["t", "timestep", "stepIndex"], |_, step| step.to_string()),
        (&["done", "terminals", "is_last"], |_, step| (step == 9).to_string()),
        (&["not_done", "masks"], |_, step| format!("{:.1}", f64::from(step != 9))),
    ];
    for (headers, mark) in marks {
        for header in headers {
            let folder = episodes(header, mark);
            let refused = folder.run(&format!("gate log.csv {ONE_STEP}"));
            refused.assert_refused(&[header]);
            let mapping = offered_mapping(&refused.err);
            assert_eq!(folder.run(&format!("gate log.csv {ONE_STEP} {mapping}")).exit, 2, "{mapping}");
            let found = folder.run(&format!("gate log.csv {TEN_STEPS} {mapping}")).json();
            assert_eq!((&found["verdict"], &found["episodes"]), (&json!("reject"), &json!(60)), "{mapping}");
        }
    }
    episodes("done", |_, _| "tensor(False)".to_owned())
        .run(&format!("gate log.csv {ONE_STEP}"))
        .assert_refused(&["done"]);
    let bare = episodes("latency", |_, step| step.to_string()).run(&format!("gate log.csv {TEN_STEPS}"));
    bare.assert_refused(&["episode"]);
    assert!(!bare.err.contains("--horizon"));
}

#[test]
fn plain_context_is_listed_and_never_stops_a_run() {
    let header = "cost,user_id,timestamp,country,end,weight,cost_fuel";
    let row = |row: usize| format!("0,{},{},NL,2026-01-02,heavy,3", row % 7, 1_700_000_000 + row);
    let folder = Folder::new().with("log.csv", table(header, 50, row));
    let found = folder.run(&format!("gate log.csv {ONE_STEP}").replace("0.5", "cost=0.5")).json();
    assert_eq!(found["verdict"], "accept");
    assert_eq!(found["ignored"], json!(header.split(',').skip(1).collect::<Vec<_>>()));

    let folder = folder.with("t.csv", "state,action,next_state,reward,x,visits\ns,a,s,1,0.5,1\n");
    assert_eq!(folder.run("solve t.csv --discount 0.5 --start s --json").json()["ignored"], json!(["x", "visits"]));
    let folder = folder.with("f.csv", "phi_0,next_phi_0,state,next_state,episode\n1,1,3,4,0\n");
    let found = folder.run("diagnose f.csv --discount 0.5 --json").json();
    assert_eq!(found["ignored"], json!(["state", "next_state", "episode"]));
}

#[test]
fn an_option_about_columns_must_name_one() {
    let folder = Folder::new()
        .with("log.csv", "cost,count\n0,3\n")
        .with("t.csv", "from,move,to,Gain,heat\ns,a,s,1,2\n")
        .with("policy.csv", "from,move,share\ns,a,1\n");
    let gate = |more: &str| folder.run(&format!("gate log.csv {ONE_STEP} {more}"));
    gate("").assert_refused(&["\"count\"", "weight"]);
    assert_eq!(gate("--ignore count").json()["ignored"], json!(["count"]));
    gate("--ignore count --ignore cuont").assert_refused(&["\"cuont\"", "did you mean \"count\""]);
    gate("--ignore count --column reward=gain").assert_refused(&["no column \"gain\""]);
    gate("--ignore count --column cost=count").assert_refused(&["also ignored"]);

    let mapped = "--column state=from --column action=move --column next_state=to --column reward=gain";
    let evaluate = |more: &str| folder.run(&format!("evaluate t.csv --discount 0.5 --start s --json {mapped} {more}"));
    let found = evaluate("--policy policy.csv --column probability=share --column cost=heat --exact").json();
    assert_eq!((&found["return"], &found["costs"]["cost"], &found["ignored"]), (&json!(2.0), &json!(4.0), &json!([])));
    evaluate("--policy uniform --column probability=share").assert_refused(&["no column \"share\""]);
    evaluate("--policy uniform --column rho=heat").assert_refused(&["\"rho\" is not a role"]);

    let keys = "discount = 0.5\nstart = 's'\ntransitions = 't.csv'\nignore = ['heat']\n\
                column = { state = 'from', action = 'move', next_state = 'to', reward = 'Gain' }";
    let folder = folder.with("p.toml", keys).with("wrong.toml", keys.replace("heat", "haet"));
    assert_eq!(folder.run("solve p.toml --exact --json").json()["return"], 2.0);
    folder.run("solve wrong.toml").assert_refused(&["haet"]);
}

#[test]
fn on_policy_is_neither_offered_nor_taken_for_a_log_with_probabilities() {
    for header in ["p_logger,p_candidate", "propensity_score,x", "behavior_probability,y", "importance_weight,z"] {
        let folder = episodes(header, |_, _| "0.98,0.5".to_owned());
        folder.run(&format!("gate log.csv {ONE_STEP}")).assert_refused(&[header.split(',').next().unwrap()]);
        let refused = folder.run(&format!("gate log.csv {ONE_STEP}").replace("--on-policy", ""));
        assert!(refused.exit == 2 && !refused.err.contains("--on-policy"), "{}", refused.err);
    }
}

#[test]
fn a_cost_one_slip_from_a_limited_one_stops_every_reader() {
    let folder = Folder::new()
        .with("log.csv", "cost_heat,cost_haet\n0,1\n")
        .with("t.csv", "state,action,next_state,reward,cost_heat,cost_heats\ns,a,s,1,0,1\n");
    let gate = format!("gate log.csv {ONE_STEP}").replace("0.5", "cost_heat=0.5");
    folder.run(&gate).assert_refused(&["cost_haet", "cost_heat"]);
    assert_eq!(folder.run(&format!("{gate} --ignore cost_haet")).exit, 3);
    let solve = "solve t.csv --discount 0.5 --start s --limit heat=1 --json";
    folder.run(solve).assert_refused(&["cost_heats"]);
    assert_eq!(folder.run(&format!("{solve} --limit heats=1")).json()["verdict"], "infeasible");
    assert_eq!(folder.run(&format!("{solve} --ignore cost_heats")).json()["ignored"], json!(["cost_heats"]));
}

#[test]
fn a_misspelt_column_does_not_fall_back_to_its_default() {
    let folder = Folder::new().with("t.csv", "state,action,next_state,rewrad\n0,0,0,1\n");
    folder.run("analyze t.csv --discount 0.9").assert_refused(&["t.csv:1", "--column reward=rewrad"]);
    let folder = folder.with("t.csv", "state,action,next_state,done,remark\n0,0,0,1,checked\n");
    let done = folder.run("analyze t.csv --discount 0.9");
    done.assert_refused(&["--column terminated=done"]);
    assert!(!done.err.contains("remark"));
}

#[test]
fn json_keys_are_accounted_for_however_deep_or_late() {
    let lines = |last: &str| "{\"info\": {\"harm\": 0, \"note\": \"padding\"}}\n".repeat(8_000) + last;
    let gate = |last: &str| {
        Folder::new().with("log.jsonl", lines(last)).run(&format!("gate log.jsonl {ONE_STEP} --column cost=info.harm"))
    };
    assert_eq!(gate(r#"{"info": {"harm": 0}, "user": 1}"#).json()["ignored"], json!(["info.note", "user"]));
    gate(r#"{"info": {"harm": 0, "done": false}}"#).assert_refused(&["log.jsonl:8001", "info.done"]);
}

#[test]
fn a_log_without_names_is_read_by_its_endings() {
    // Every third episode is stopped by a time limit, where `done` is true as well.
    let header = "done,truncated";
    let folder = episodes(header, |episode, step| format!("{},{}", step == 9, step == 9 && episode % 3 == 0));
    let found = folder.run(&format!("gate log.csv {TEN_STEPS} --column terminated=done").replace("10", "20")).json();
    assert_eq!((&found["episodes"], &found["cut_off_episodes"]), (&json!(60), &json!(20)));

    let alternating = episodes("terminated,env_id", |_, step| format!("{},{}", step >= 8, step % 2));
    alternating.run(&format!("gate log.csv {TEN_STEPS}")).assert_refused(&["env_id"]);

    let folder = Folder::new().with("a.csv", "cost,terminated\n1,0\n").with("b.csv", "cost,terminated\n0,1\n");
    let gate = |more: &str| folder.run(&format!("gate a.csv b.csv {TEN_STEPS} {more}"));
    gate("").assert_refused(&["b.csv:2", "--episode-ids"]);
    assert_eq!(gate("--episode-ids shared").json()["episodes"], 1);
    assert_eq!(gate("--episode-ids per-file").json()["episodes"], 2);
}

#[test]
fn a_log_sorted_newest_first_gives_the_same_answer_or_none() {
    // Twenty simulators run side by side, so every row waits far longer than `--open-episodes` rows for its turn.
    let row = |row: usize| format!("{},{},{},{}", row % 20, row / 20, f64::from(row < 40) / 2.0, 1_700_000_000 + row);
    let header = "episode,step,cost,timestamp";
    let folder = Folder::new()
        .with("forwards.csv", table(header, 1_000, row))
        .with("backwards.csv", table(header, 1_000, |at| row(999 - at)));
    let gate = |more: &str| {
        folder
            .run(&format!("gate {more} --limit 0.2 --max-cost 1 --discount 0.5 --on-policy --open-episodes 32 --json"))
    };
    assert_eq!(gate("backwards.csv").json()["costs"], gate("forwards.csv").json()["costs"]);
    assert_eq!(gate("forwards.csv --ignore step").json()["verdict"], "reject");
    gate("backwards.csv --ignore step").assert_refused(&["timestamp", "backwards"]);
}

#[test]
fn copies_snapshots_and_overlaps_are_refused_and_different_days_are_not() {
    let random = &mut stream(0, 0);
    let costs: Vec<f64> = (0..900).map(|_| f64::from(random.random_range(0..10_000)) / 20_000.0).collect();
    let part = |rows: std::ops::Range<usize>| table("cost", rows.len(), |row| costs[rows.start + row].to_string());
    let rare = |at: usize, rows: usize| table("cost", rows, |row| u8::from(row == at).to_string());
    let folder = Folder::new()
        .with("week.csv", part(0..600))
        .with("copy.jsonl", costs[..600].iter().map(|cost| format!("{{\"cost\": {cost:e}}}\n")).collect::<String>())
        .with("snapshot.csv", part(0..40))
        .with("overlap.csv", part(300..900))
        .with("next.csv", part(600..900))
        .with("quiet.csv", rare(70, 100))
        .with("longer.csv", rare(170, 200));
    let gate = |logs: &str| folder.run(&format!("gate {logs} {ONE_STEP}"));
    for other in ["copy.jsonl", "snapshot.csv", "overlap.csv"] {
        gate(&format!("week.csv {other}")).assert_refused(&["week.csv", other, "twice"]);
        gate(&format!("{other} week.csv")).assert_refused(&["week.csv", other, "twice"]);
    }
    assert_eq!(gate("week.csv overlap.csv --distinct-logs").json()["episodes"], 1_200);
    assert_eq!(gate("week.csv next.csv quiet.csv longer.csv").json()["episodes"], 1_200);
}

#[test]
fn features_are_used_under_any_name_and_none_is_dropped() {
    let diagnose = |header: &str, more: &str| {
        Folder::new()
            .with("f.csv", format!("phi_0,next_phi_0,{header}\n1,1,1,3\n-1,-0.5,1,3\n"))
            .run(&format!("diagnose f.csv --discount 0.9 --json {more}"))
    };
    assert_eq!(diagnose("phi_bias,next_phi_bias", "").json()["features"], 2);
    diagnose("speed,next_speed", "").assert_refused(&["\"speed\"", "phi_NAME"]);
    let mapped = diagnose("speed,next_speed", "--column phi_1=speed --column next_phi_1=next_speed").json();
    assert_eq!(mapped["stability"]["verdict"], "diverges");
    diagnose("behavior_probability,target_probability", "").assert_refused(&["rho"]);
    diagnose("sample_weight,x", "").assert_refused(&["sample_weight"]);
}

#[test]
fn states_that_may_be_one_or_two_are_not_guessed() {
    let solve = |rows: &str, more: &str| {
        Folder::new()
            .with("t.csv", format!("state,action,next_state,reward\n{rows}"))
            .run(&format!("solve t.csv --discount 0.5 --exact --json {more}"))
    };
    let slip = "far_away,slow,far_away,1\nfar-away,fast,far-away,2\n";
    solve(slip, "--start far_away").assert_refused(&["\"far-away\""]);
    assert_eq!(solve(slip, "--start far_away --ignore far-away").json()["return"], 2.0);
    assert_eq!(solve("1,go,1,1\n-1,go,1,2\n", "--start 1").json()["return"], 2.0);
    assert_eq!(solve("1,go,2.0,1\n2,go,2.0,2\n", "--start 1.0").json()["return"], 3.0);
    solve("1,go,1.0,1\n1.0,stay,1.0,2\n", "--start 1").assert_refused(&["whole number and as a decimal"]);
}

#[test]
fn an_idle_state_is_an_ending_only_where_that_changes_nothing_or_is_declared() {
    let read = |name: &str| std::fs::read(tests_folder().join("cases/traps").join(name)).unwrap();
    let idle = String::from_utf8(read("idle.toml")).unwrap();
    let folder = Folder::new().with("w2.npz", read("w2.npz")).with("ends.toml", format!("idle_states = 'end'\n{idle}"));
    assert_eq!(folder.run("analyze ends.toml --json").json()["stability"]["verdict"], "converges");
    // The idle state is entered after one step, and then visited 0.5 + 0.25 + … = 1 times.
    assert_eq!(folder.run("evaluate w2.npz --discount 0.5 --start 0 --policy uniform --exact --values v.csv").exit, 0);
    assert!(folder.read("v.csv").contains("\n1,0,1,1,"));
    assert_eq!(folder.run("evaluate w2.npz --discount 1 --start 0 --policy uniform").exit, 0);
}

#[test]
fn a_policy_needs_no_action_where_episodes_have_ended() {
    let model = "state,action,next_state,reward,terminated\ns,a,goal,1,1\ns,b,hole,0,1\n\
                 goal,a,s,5,0\ngoal,b,s,0,0\nhole,a,hole,0,1\nhole,b,hole,0,1\n";
    let folder = Folder::new()
        .with("t.csv", model)
        .with("zeros.csv", "state,action,probability\ns,a,1\ngoal,a,0\ngoal,b,0\nhole,a,0\nhole,b,0\n")
        .with("short.csv", "state,action\ns,a\n");
    let evaluate = |more: &str| folder.run(&format!("evaluate t.csv --discount 0.9 --exact --json {more}"));
    for policy in ["zeros.csv", "short.csv"] {
        assert_eq!(evaluate(&format!("--policy {policy} --start s")).json()["return"], 1.0);
        evaluate(&format!("--policy {policy} --start goal")).assert_refused(&["\"goal\""]);
    }
}

#[test]
fn drn_models_may_be_unnamed_and_intervals_are_named() {
    let model = |names: &str, rewards: &str, chance: &str| {
        format!(
            "@type: MDP\n@parameters\n\n@reward_models\n{names}\n@nr_states\n2\n@nr_choices\n2\n@model\n\
             state 0 init\n\taction turn left {rewards}\n\t\t0 : {chance}\nstate 1 \"not init yet\"\n\taction 0\n\t\t1 : 1\n"
        )
    };
    let solve = |text: String, more: &str| {
        Folder::new().with("m.drn", text).run(&format!("solve m.drn --discount 0.5 --json {more}"))
    };
    for (names, rewards, more) in
        [(" ", "[3]", ""), (" heat ", "[3, 1]", "--cost heat"), ("heat", "[1, 3]", "--reward 1")]
    {
        assert_close(solve(model(names, rewards, "1"), more).json()["return"].as_f64().unwrap(), 6.0, 1e-6);
    }
    assert_eq!(solve(model("r heat ", "[3, 1]", "1"), "--reward r").json()["ignored"], json!(["heat"]));
    solve(model("", "", "1"), "").assert_refused(&["no reward"]);
    solve(model("r", "[3]", "[0.9, 1]"), "").assert_refused(&["intervals", "Parquet"]);
}
