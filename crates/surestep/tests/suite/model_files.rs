//! Models from other tools' files, and the tables that `evaluate` and `solve` write.

use crate::support::{Folder, assert_close, run, tests_folder};

#[test]
fn arrays_in_any_layout_give_the_known_optimum() {
    // Always waiting solves v₀ = .09v₀ + .81v₁, v₁ = .09v₀ + .81v₂, v₂ = 4 + v₁, so v₀ = 26.244 and the cost is a quarter of it.
    for file in ["forest.npz", "forest-fortran.npz"] {
        let found = run(&format!("solve ../models/{file} --start 0 --discount 0.9 --exact --json")).json();
        assert_eq!(
            (&found["exact"]["return"], &found["exact"]["costs"]["cost"]),
            (&"6561/250".into(), &"6561/1000".into())
        );
    }
    run("solve ../models/forest-short-row.npz --start 0 --discount 0.9")
        .assert_refused(&["action \"1\" in state \"2\"", "0.9"]);
    run("solve ../models/forest-transposed.npz --start 0 --discount 0.9").assert_refused(&["\"R\"", "(3, 2)"]);
}

#[test]
fn drn_files_give_storms_answers() {
    for file in ["doubles.drn", "rationals.drn"] {
        let best = |options: &str| {
            run(&format!("solve ../models/{file} --reward gain {options} --json")).json()["return"].as_f64().unwrap()
        };
        assert_close(best("--discount 0.9"), 8.08477, 1e-5);
        assert_close(best("--discount 1 --cost fuel --limit fuel=3"), 6.0, 1e-4);
    }
    run("solve ../models/doubles.drn --discount 1").assert_refused(&["\"fuel\", \"gain\"", "--reward"]);
    run("solve ../models/doubles.drn --discount 1 --reward gian").assert_refused(&["did you mean \"gain\""]);
    let text = std::fs::read_to_string(tests_folder().join("models/doubles.drn")).unwrap();
    let solve = |text: &str| Folder::new().with("m.drn", text).run("solve m.drn --discount 1 --cost fuel");
    solve(&text[..text.find("state 3").unwrap()]).assert_refused(&["header"]);
    solve(&text.replace("3 : 0.9", "3 : 0.8")).assert_refused(&["action \"walk\" in state \"2\""]);
}

#[test]
fn a_bad_row_is_named_even_where_the_best_policy_never_goes() {
    let solve = |row: &str| {
        Folder::new()
            .with("t.csv", format!("state,action,next_state,probability,reward\na,stay,a,1,1\n{row}\n"))
            .run("solve t.csv --start a --discount 0.9")
    };
    solve("far,idle,a,0.9,0").assert_refused(&["t.csv:3", "\"far\"", "\"idle\""]);
    solve("far,idle,a,1,NaN").assert_refused(&["t.csv:3", "\"far\"", "\"idle\""]);
}

#[test]
fn a_written_policy_reads_back_whatever_its_names() {
    let text = "discount = 0.5\nstart = \"=1+1\"\nlimits = { cost = 0.3 }\ntransitions = [
        { state = \"=1+1\", action = \"@x\", next_state = \"2.0\", reward = 1, cost = 1 }, { state = \"=1+1\", action = \"a,b\", next_state = \"=1+1\" },
        { state = \"2.0\", action = \"'-x\", next_state = \"=1+1\" }]";
    let folder = Folder::new().with("p.toml", text);
    for (file, exact) in
        [("policy.csv", ""), ("policy.parquet", ""), ("exact.csv", "--exact"), ("exact.parquet", "--exact")]
    {
        assert_eq!(folder.run(&format!("solve p.toml --policy-out {file} {exact}")).exit, 0);
        let found = folder.run(&format!("evaluate p.toml --policy {file} --exact --json")).json();
        assert_eq!((&found["verdict"], &found["notes"]), (&"feasible".into(), &serde_json::json!([])));
        assert_close(found["return"].as_f64().unwrap(), 0.3, 1e-6);
    }
    assert!(folder.read("policy.csv").lines().all(|line| !line.starts_with('=') && !line.contains(",@")));
}

#[test]
fn the_table_of_values_holds_the_worked_figures() {
    // Going on with chance 1/2 at discount 1: V(far) = (1 + V(far))/2 = 1 for reward and cost, and V(near) = 1 and 1/2.
    let folder = Folder::new();
    assert_eq!(
        run(&format!(
            "evaluate short-fuse.toml --discount 1 --policy old --exact --values '{}/v.csv'",
            folder.path().display()
        ))
        .exit,
        0
    );
    let expected = "state,action,probability,occupancy,value,advantage,cost_value,cost_advantage
near,leave,0.5,0.5,1,-1,0.5,-0.5\nnear,stay,0.5,0.5,1,1,0.5,0.5\nfar,leave,0.5,0.5,1,-1,1,-1\nfar,stay,0.5,0.5,1,1,1,1\n";
    assert_eq!(folder.read("v.csv"), expected);
}
