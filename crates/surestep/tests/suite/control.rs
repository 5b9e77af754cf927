//! `analyze` on `[control]` problems whose answers are known by hand.

use serde_json::{Value, json};

use crate::support::{Folder, Run, run_in, tests_folder};

pub fn run(arguments: &str) -> Run {
    run_in(&tests_folder().join("cases/control"), arguments)
}

fn control(arguments: &str) -> Value {
    run(&format!("analyze {arguments} --json")).json()["control"].take()
}

fn case(name: &str) -> String {
    std::fs::read_to_string(tests_folder().join("cases/control").join(name)).unwrap()
}

fn analyze_text(problem: &str, arguments: &str) -> Run {
    Folder::new().with("p.toml", problem).run(&format!("analyze p.toml --json {arguments}"))
}

fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn fixed_points_are_exact_and_carry_their_true_returns() {
    let found = control("bad-rest.toml");
    assert_eq!(each(&found["fixed_points"], "/exact/weights/0"), json!(["45/34", "-90/31"]));
    assert_eq!(each(&found["fixed_points"], "/exact/return"), json!(["0", "-10"]));
    assert_eq!(each(&found["fixed_points"], "/attracts"), json!([false, true]));
    // The start 1 points the way that diverges, and yet lies below the unstable point.
    assert_eq!([&found["starts"], &found["from_initial_weights"]], ["some", "undecided"]);
    assert!(found["diverging_weights"][0].as_f64().unwrap() > 45.0 / 34.0);

    let points = each(&control("two-rests.toml")["fixed_points"], "/exact/weights");
    for point in [["-440/823", "225/823"], ["-1025/472", "-1035/472"], ["-235/122", "-225/122"]] {
        assert!(points.as_array().unwrap().contains(&json!(point)), "{points}");
    }
}

/// The slope for w > 0 is 2.2γ − 1.3 − κ, so the edges are the ridge 0.68 and the discount 13/22.
#[test]
fn the_fixes_lie_next_to_the_edge_and_converge_when_followed() {
    let fixes = &control("bad-rest.toml")["fixes"];
    assert_eq!([each(fixes, "/ridge"), each(fixes, "/discount")], [json!([0.69, 0.0]), json!([0.9, 0.59])]);
    assert_eq!(each(fixes, "/fixed_point/return"), json!([-10.0, -10.0]));

    for problem in ["bad-rest.toml", "two-rests.toml", "baird-control"] {
        for fix in control(problem)["fixes"].as_array().unwrap() {
            let method = fix["method"].as_str().unwrap();
            let followed = control(&format!(
                "{problem} --method {method} --ridge {} --discount {}",
                fix["ridge"], fix["discount"]
            ));
            assert_eq!(followed["verdict"], "converges", "{problem}: {fix}");
            assert_eq!(followed["fixed_points"][0]["weights"], fix["fixed_point"]["weights"]);
            assert!(fix.get("safe_step_size").is_none() && followed.get("safe_step_size").is_none());
        }
    }
}

/// With ε the slope is 0.99 × (2 − ε/2) − 1.3, which is never negative at the discount 0.9, and at 0.7 changes sign at ε = 48/77.
#[test]
fn epsilon_moves_the_edge() {
    let verdict = |epsilon| {
        control(&format!("up.toml --discount 0.7 --method expected-sarsa --epsilon {epsilon}"))["verdict"].take()
    };
    assert_eq!(
        [verdict(0.0), verdict(0.62), verdict(0.63), verdict(1.0)],
        ["diverges", "diverges", "converges", "converges"]
    );
    assert_eq!(control("up.toml --method expected-sarsa")["epsilon"], 0.1);
}

/// At the discount 0.5 the slopes are −0.2 and −0.75, so steps of 8/3 and more do not contract.
#[test]
fn a_step_size_is_covered_only_where_it_is_proved() {
    let covers =
        |step_size| control(&format!("up.toml --discount 0.5 --step-size {step_size}"))["covers_step_size"].take();
    assert_eq!([covers(0.1), covers(2.5), covers(2.7)], [true, true, false]);
    assert!(run("analyze up.toml --discount 0.5 --step-size 2.7").out.contains("2.7"));

    let star = control("baird-control --step-size 0.1");
    assert_eq!(
        [&star["from_initial_weights"], &star["from_initial_weights_step_size"]],
        [&json!("diverges"), &json!(0.1)]
    );
    assert_eq!(control("baird-control --step-size 1000")["from_initial_weights"], "undecided");
}

#[test]
fn initial_weights_at_rest_are_an_exception() {
    let found = analyze_text(&case("up.toml").replace("= [1] }\n", "= [0] }\n"), "").json();
    assert_eq!([&found["control"]["verdict"], &found["control"]["from_initial_weights"]], ["diverges", "converges"]);
}

#[test]
fn an_action_without_data_keeps_its_initial_value() {
    let problem = r#"discount = 0.5
        transitions = [{ state = "s", action = "a", next_state = "s", reward = 1 }, { state = "s", action = "b", next_state = "s" }]
        policies.only-a.s = { a = 1 }
        control = { behavior = "only-a", features = { s = { a = [1, 0], b = [0, 1] } } }"#;
    assert_eq!(analyze_text(problem, "").json()["control"]["verdict"], "several_fixed_points");
    analyze_text(problem, "--method fitted-q").assert_refused(&["no unique solution", "--ridge 0.001"]);
    assert_eq!(analyze_text(problem, "--method fitted-q --ridge 0.001").json()["control"]["verdict"], "converges");
}

#[test]
fn at_discount_one_only_a_policy_that_ends_has_a_return() {
    let problem = |loop_feature: i32| {
        format!(
            r#"discount = 1
            start = "s"
            transitions = [
              {{ state = "s", action = "stay", next_state = "s", reward = -1 }},
              {{ state = "s", action = "stop", next_state = "s", reward = 4, terminated = true }},
            ]
            control = {{ behavior = "uniform", features = {{ s = {{ stay = [{loop_feature}], stop = [2] }} }} }}"#
        )
    };
    let returns = |feature| each(&analyze_text(&problem(feature), "").json()["control"]["fixed_points"], "/return");
    assert_eq!([returns(1), returns(3)], [json!([4.0]), json!([null])]);
}

#[test]
fn without_a_bootstrap_it_is_a_regression() {
    for method in ["q-learning", "fitted-q", "expected-sarsa"] {
        // The normal equations are [[6, −1], [−1, 9]]w = (−3, 2).
        let found = control(&format!("two-rests.toml --discount 0 --method {method}"));
        assert_eq!(
            [&found["verdict"], &found["fixed_points"][0]["exact"]["weights"]],
            [&json!("converges"), &json!(["-25/53", "9/53"])]
        );
    }
}

#[test]
fn past_the_size_it_is_undecided() {
    let wide = format!("{:?}", [1; 257]);
    let done = analyze_text(
        &case("table.toml")
            .split("\"features\"")
            .next()
            .map(|head| {
                format!(
                    r#"{head}features = {{ 1 = {{ a = {wide}, b = {wide} }}, 2 = {{ a = {wide}, b = {wide} }} }} }}"#
                )
            })
            .unwrap(),
        "",
    );
    assert_eq!((done.exit, &done.json()["control"]["searches_skipped"]), (3, &json!(true)));
}

#[test]
fn deny_refuses_all_but_convergence() {
    for (problem, exits) in [("table.toml", [0, 0]), ("up.toml", [0, 1]), ("two-rests.toml", [0, 1])] {
        assert_eq!(["", "--deny"].map(|flag| run(&format!("analyze {problem} {flag}")).exit), exits);
    }
}

#[test]
fn no_option_is_dropped_in_silence() {
    for (arguments, word) in [
        ("baird --method q-learning", "[control]"),
        ("baird --ridge 1", "[control]"),
        ("up.toml --method tdc", "[prediction]"),
        ("up.toml --lambda 0.5", "[prediction]"),
        ("up.toml --sampling independent", "[prediction]"),
        ("up.toml --step-size 1 --steps 5", "[prediction]"),
        ("up.toml --epsilon 0.2", "expected-sarsa"),
        ("up.toml --method fitted-q --step-size 1", "no step size"),
        ("up.toml --ridge=-1", "at least 0"),
    ] {
        run(&format!("analyze {arguments}")).assert_refused(&[word]);
    }
    assert!(run("analyze rare-risk --ridge 1").out.contains("reads --ridge, so it is ignored"));

    let both = case("up.toml") + "prediction = { behavior = 'uniform', target = 'uniform', features = { s = [1] } }";
    for (arguments, methods) in
        [("", ["td", "q-learning"]), ("--method tdc", ["tdc", "q-learning"]), ("--method fitted-q", ["td", "fitted-q"])]
    {
        let found = analyze_text(&both, arguments).json();
        assert_eq!([&found["stability"]["method"], &found["control"]["method"]], methods);
    }
}

#[test]
fn each_kind_of_proof_is_typeset_on_the_page() {
    let folder = Folder::new();
    for (arguments, words) in [
        ("baird-control", "is convex, and any two"),
        ("baird-control --method fitted-q", "So a regression is a step"),
        ("no-rest.toml --method expected-sarsa", "A maximum is at least any average"),
        ("two-rests.toml", "Being concave in"),
        ("anchored.toml", "Let the second run rest there"),
        ("table.toml", "The greedy actions"),
    ] {
        assert_eq!(run(&format!("analyze {arguments} --report '{}/p.html'", folder.path().display())).exit, 0);
        let page = folder.read("p.html");
        assert!(page.contains(words) && page.contains("Take no step size for sampled runs"), "{arguments}");
        assert!(!page.contains("class=\"untypeset\"") && !page.contains("is not proved: "), "{arguments}");
    }
}
