//! Planning questions as users put them. Each expected figure is worked out by hand.

use serde_json::{Value, json};

use crate::support::{Folder, assert_close, tests_folder};

/// On the ice, crossing reaches the goal with chance 2/3 and the hole with 1/3, and waiting is free for ever.
pub const ICE: &str = "ice.csv --start shore --discount 1";
/// Leaving takes 1, a look and the way back take 3, and a jump is free but gets stuck half of the time.
pub const PATROL: &str = "patrol.drn --discount 1";

pub fn cases() -> Folder {
    let folders =
        ["cases/planning", "stored/policy-table-1"].map(|name| std::fs::read_dir(tests_folder().join(name)).unwrap());
    let files = folders.into_iter().flatten().map(Result::unwrap);
    files.fold(Folder::new(), |folder, file| {
        folder.with(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap())
    })
}

fn solved(folder: &Folder, arguments: &str) -> Value {
    folder.run(&format!("solve {arguments} --json")).json()
}

fn says(result: &Value, words: &str) -> bool {
    result["notes"].to_string().contains(words)
}

#[test]
fn each_question_has_its_optimum_in_doubles_in_fractions_and_from_its_saved_policy() {
    let questions = [
        (ICE.to_owned(), "2/3"),
        (format!("{ICE} --limit 0.1"), "1/5"),
        (format!("{ICE} --limit reward=0.5"), "1/2"),
        (format!("{ICE} --minimize cost --floor reward=0.5"), "1/4"),
        (format!("{ICE} --minimize cost --must-end"), "1/3"),
        (format!("{ICE} --horizon 3"), "5/8"),
        (format!("{ICE} --horizon 3 --chance 0:0.1"), "1/5"),
        (format!("{ICE} --until ice"), "0"),
        ("field.csv --start bare --horizon 1".to_owned(), "1"),
        ("field.csv --start bare --horizon 2 --discount 0.5".to_owned(), "3/2"),
        ("field.csv --start bare --average".to_owned(), "3/2"),
        (format!("{PATROL} --minimize time --until home"), "1"),
        (format!("{PATROL} --minimize time --until home --may-not-end"), "0"),
        (format!("{PATROL} --minimize time --until home --until 3"), "0"),
        (format!("{PATROL} --minimize time --until home --limit stuck=0.25"), "1/2"),
        (format!("{PATROL} --minimize time --until home --floor seen=1 --floor home=1"), "4"),
        (format!("{PATROL} --maximize stuck"), "1/2"),
        (format!("{PATROL} --maximize seen --limit time=1"), "1/3"),
        (format!("{PATROL} --maximize home --chance time=0:0.5"), "3/4"),
    ];
    for (question, optimum) in questions {
        let folder = cases();
        let exact =
            solved(&folder, &format!("{question} --certificate proof.json --policy-out exact.csv --report a.html"));
        assert_eq!(exact["exact"]["objective"], optimum, "{question}");
        assert_eq!(folder.run(&format!("verify proof.json --problem {question}")).exit, 0, "{question}");
        let followed =
            folder.run(&format!("evaluate {question} --policy exact.csv --exact --json --report b.html")).json();
        assert_eq!(followed["exact"]["objective"], optimum, "{question}");
        assert!(["a.html", "b.html"].iter().all(|page| folder.read(page).contains('∎')), "{question}");

        for file in ["policy.csv", "policy.parquet", "policy.csv"] {
            let bounded = solved(&folder, &format!("{question} --policy-out {file} --values values.csv"));
            let followed = folder.run(&format!("evaluate {question} --policy {file} --json")).json();
            assert_eq!(bounded["verdict"], "optimal", "{question}");
            assert!(followed["verdict"].is_null() || followed["verdict"] == "feasible", "{question}: {followed}");
            for result in [bounded, followed] {
                let miss = result["objective"].as_f64().unwrap() - exact["objective"].as_f64().unwrap();
                assert!(miss.abs() <= 1e-6, "{question}: {result}");
            }
        }
    }
}

#[test]
fn a_faulty_question_is_refused_with_its_choices() {
    let twice = cases().read("trip.drn").replace("goal", "time 0");
    let folder = cases().with("twice.drn", twice).with("g.toml", "transitions = 'field.csv'\ndiscount = 0.9");
    let refusals: [(&str, &[&str]); 17] = [
        ("trip.drn --discount 1 --minimize tiem", &["\"tiem\"", "\"time\""]),
        ("trip.drn --discount 1 --minimize time --until gaol", &["\"goal\""]),
        ("trip.drn --discount 1 --minimize time --until goal --limit 2", &["any of", "\"fuel\""]),
        ("trip.drn --discount 1 --until goal", &["reward could be any"]),
        ("trip.drn --discount 0.9 --maximize goal", &["discount 1"]),
        ("trip.drn --discount 1 --minimize time --floor goal=90", &["from 0 to 1"]),
        ("twice.drn --discount 1 --minimize time", &["label:time", "cost_time"]),
        ("twice.drn --discount 1 --minimize fuel --until 0", &["label:0", "state:0"]),
        ("field.csv --maximize reward --minimize reward", &["two objectives"]),
        ("field.csv --horizon 3 --average", &["no horizon"]),
        ("field.csv --horizon 3 --floor 1", &["needs the name"]),
        ("field.csv --horizon 3 --floor reward=1", &["start"]),
        ("field.csv --horizon 3 --floor reward=1 --floor return=2", &["twice"]),
        ("field.csv --horizon 3 --must-end", &["only to a sum at discount 1"]),
        ("field.csv --horizon 3 --chance reward=1:0.5", &["not a cost"]),
        ("pump.csv --horizon 3", &["no reward", "--minimize"]),
        ("g.toml --average", &["no discount", "--discount 1"]),
    ];
    for (arguments, words) in refusals {
        folder.run(&format!("solve {arguments}")).assert_refused(words);
    }
    let plain = solved(&folder, "twice.drn --discount 1 --minimize cost_time --until label:time");
    assert_close(plain["objective"].as_f64().unwrap(), 1.0, 1e-6);
    assert_eq!(plain["ignored"], json!(["fuel"]));
}

#[test]
fn a_problem_file_puts_the_question_and_options_replace_it() {
    let keys = "transitions = 'ice.csv'\nstart = 'shore'\nhorizon = 3\nminimize = 'cost'\n\
                floor = { reward = 0.5 }\nchance = { cost = [0, 0.3] }";
    let folder = cases().with("p.toml", keys);
    assert_eq!(solved(&folder, "p.toml --certificate proof.json")["exact"]["objective"], "1/4");
    assert_eq!(solved(&folder, "p.toml --exact --floor reward=0.2")["exact"]["objective"], "1/10");
    assert_eq!(solved(&folder, "p.toml --exact --maximize reward")["exact"]["objective"], "3/5");
    let short = folder.run("solve p.toml --horizon 1 --exact --json");
    assert_eq!((short.exit, &short.json()["least_costs"]["reward"]), (1, &json!(0.0)));

    let other = folder.run("verify proof.json --problem p.toml --horizon 4");
    assert!(other.exit == 1 && other.out.contains("another question"), "{}", other.out);
    folder.run("train p.toml --out run").assert_refused(&["only solve and evaluate"]);
}

#[test]
fn the_output_says_what_was_assumed() {
    let folder = cases();
    let resting = solved(&folder, &format!("{ICE} --minimize cost"));
    assert!(["stay for ever in \\\"shore", "--must-end", "sums are finite"].iter().all(|words| says(&resting, words)));
    assert!(says(&solved(&folder, &format!("{PATROL} --minimize time --until home")), "sure to end"));
    assert!(says(&solved(&folder, &format!("{PATROL} --maximize stuck")), "episodes end there"));
    assert!(says(&solved(&folder, &format!("{ICE} --limit 0.1")), "mixture of 2 parts"));
    assert!(says(&solved(&folder, "ice.csv --average"), "0 from then on"));
    assert!(!says(&solved(&folder, "field.csv --average"), "0 from then on"));
}

#[test]
fn without_a_start_each_state_has_its_value() {
    let folder = cases();
    let result = solved(&folder, "two-fields.csv --discount 0.5 --exact --values values.csv");
    assert_eq!((&result["objective"], &result["objective_range"]), (&Value::Null, &json!([2.0, 10.0])));
    let values = folder.read("values.csv");
    let right: Vec<&str> = values.lines().find(|row| row.starts_with("gate,right")).unwrap().split(',').collect();
    assert_eq!(right[2..4], ["0", ""]);
    assert_close(right[4].parse().unwrap(), 10.0, 1e-9);
    assert_close(right[5].parse().unwrap(), -8.0, 1e-9);

    solved(&folder, "two-fields.csv --discount 0.5 --start gate --exact --values values.csv");
    assert!(folder.read("values.csv").contains("gate,right,0,0,10,-8"));
}

#[test]
fn values_are_optimal_beyond_the_start_and_empty_in_a_trap() {
    let folder = cases().with("u.csv", "state,action,next_state,reward,terminated\na,x,a,1,1\nb,x,a,0,0\nb,y,a,5,0\n");
    let cell = |row: &str, column: usize| {
        folder
            .read("v.csv")
            .lines()
            .find(|line| line.starts_with(row))
            .unwrap()
            .split(',')
            .nth(column)
            .unwrap()
            .to_owned()
    };
    solved(&folder, "u.csv --discount 1 --start a --values v.csv");
    assert_close(cell("b,y", 4).parse().unwrap(), 6.0, 1e-9);
    solved(&folder, &format!("{PATROL} --minimize time --until home --values v.csv"));
    assert_eq!([cell("3,stay", 6), cell("0,jump", 7)], ["", ""]);
    assert_close(cell("0,look", 7).parse().unwrap(), 3.0, 1e-9);
}

#[test]
fn the_frontier_follows_any_question() {
    let result = solved(&cases(), &format!("{ICE} --frontier --points 4"));
    let points = result["frontier"].as_array().unwrap();
    assert_eq!(points.len(), 4);
    for point in points {
        let best = (2.0 * point["limit"].as_f64().unwrap()).min(2.0 / 3.0);
        assert!((point["objective"].as_f64().unwrap() - best).abs() <= 1e-6, "{point}");
    }
}

#[test]
fn thirds_are_counted_in_fractions() {
    let folder =
        Folder::new().with("t.csv", "state,action,next_state,reward,cost\ns,a,s,1,1/3\ns,b,s,2,1\ns,c,s,0,1/7\n");
    let question = "t.csv --start s --horizon 3 --chance 1:0";
    assert_eq!(solved(&folder, &format!("{question} --policy-out p.csv"))["exact"]["objective"], "3");
    assert_eq!(folder.run(&format!("evaluate {question} --policy p.csv --json")).json()["exact"]["objective"], "3");
}

#[test]
fn a_policy_that_never_ends_has_the_sums_that_are_finite() {
    let folder = cases()
        .with("wait.csv", "state,action\nshore,wait\nice,push\n")
        .with("hum.csv", "state,action,next_state,reward,cost\na,go,b,1,0\nb,go,b,0,1\n");
    assert_eq!(folder.run(&format!("evaluate {ICE} --policy wait.csv --json")).json()["return"], 0.0);
    folder.run(&format!("evaluate {ICE} --policy wait.csv --must-end")).assert_refused(&["\"shore\"", "--may-not-end"]);
    let hum = "evaluate hum.csv --start a --discount 1 --policy uniform";
    assert_eq!(folder.run(&format!("{hum} --json")).json()["not_finite"], json!(["cost"]));
    folder.run(&format!("{hum} --limit 5")).assert_refused(&["\"b\"", "infinite"]);
    assert_eq!(folder.run(&format!("{hum} --floor reward=2 --deny")).exit, 1);
}

#[test]
fn the_stored_policies_and_certificate_still_open() {
    let folder = cases();
    let policies = [
        (format!("{ICE} --policy mixture.csv"), "1/5"),
        ("field.csv --start bare --policy by-step.csv".to_owned(), "4"),
        (format!("{PATROL} --minimize time --policy reached.csv"), "4"),
        (format!("{PATROL} --minimize time --policy so-far.csv"), "7"),
    ];
    for (arguments, total) in policies {
        assert_eq!(folder.run(&format!("evaluate {arguments} --exact --json")).json()["exact"]["objective"], total);
    }
    assert_eq!(crate::support::run("verify ../stored/certificate-2/plan.json").exit, 0);
}

#[test]
fn a_faulty_policy_is_refused() {
    let field = "field.csv --start bare";
    let timed = "patrol.drn --discount 1 --minimize time";
    let changes = [
        (ICE, "mixture.csv", "0.3", "0.4", "weights of the parts"),
        (ICE, "mixture.csv", "0.3,ice", "0.4,ice", "two weights"),
        (ICE, "mixture.csv", "weight", "share", "\"weight\""),
        (ICE, "mixture.csv", "wait,1", "wait,0.5", "add up to"),
        (field, "by-step.csv", "\n0,", "\n3,", "no rows at step 0"),
        (field, "by-step.csv", "1,bare,sow,1\n", "", "no action for \"bare\" at step 1"),
        (field, "by-step.csv", "1,bare", "0,bare", "twice"),
        (field, "by-step.csv", "\n2,", "\n2.5,", "number of a step"),
        (field, "by-step.csv", "graze", "reap", "no rows in state"),
        ("field.csv --start bare --horizon 4", "by-step.csv", "", "", "--horizon 3"),
        (timed, "reached.csv", "seen", "sene", "label"),
        (timed, "so-far.csv", "0,3,", "0,2.5,", "multiple of 1"),
        (timed, "so-far.csv", "0,3,", "0,1e30,", "no rows"),
    ];
    for (problem, file, right, wrong, words) in changes {
        let folder = cases().with("bad.csv", cases().read(file).replace(right, wrong));
        folder.run(&format!("evaluate {problem} --policy bad.csv")).assert_refused(&[words]);
    }
    cases()
        .with("p.csv", "state,action\nbare,sow\ngrown,reap")
        .run(&format!("evaluate {field} --policy p.csv"))
        .assert_refused(&["no discount"]);
}

#[test]
fn a_reader_of_stationary_policies_refuses_the_other_forms() {
    for column in ["part", "step", "cost_so_far", "reached_goal"] {
        let folder = cases()
            .with("p.csv", format!("state,action,probability,{column}\nbare,sow,1,0\ngrown,reap,1,0\n"))
            .with("p.toml", "transitions = 'field.csv'\ndiscount = 0.5\nstart = 'bare'\npolicies = { p = 'p.csv' }");
        folder.run("evaluate p.toml --policy p").assert_refused(&[column, "more than the state"]);
        assert_eq!(folder.run(&format!("evaluate p.toml --policy p --ignore {column}")).exit, 0);
    }
}

#[test]
fn a_shortest_path_names_other_endings_and_its_advice_rules_them_out() {
    let rows = "state,action,next_state,cost,terminated\na,walk,b,1,0\na,jump,hole,1,1\nb,walk,goal,2,0\n";
    let folder = Folder::new().with("path.csv", rows);
    let question = "path.csv --discount 1 --start a --minimize cost --until goal";
    let found = solved(&folder, question);
    assert!(says(&found, "hole") && says(&found, "--floor goal=1"), "{found}");
    assert_close(solved(&folder, &format!("{question} --floor goal=1"))["objective"].as_f64().unwrap(), 3.0, 1e-6);
    assert_close(
        solved(&folder, "path.csv --discount 1 --start a --maximize hole --until goal")["objective"].as_f64().unwrap(),
        1.0,
        1e-6,
    );
}

#[test]
fn amounts_of_a_state_that_ends_the_episode_are_said_not_to_count() {
    let folder = Folder::new().with("grid.csv", "state,action,next_state,reward\na,go,exit,-1\nexit,stay,exit,5\n");
    let found = solved(&folder, "grid.csv --discount 1 --start a --until exit");
    assert!(says(&found, "never count"), "{found}");
}
