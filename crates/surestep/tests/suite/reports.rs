//! `--report` as a file. The browser's view of the pages is tested from Python.

use crate::support::{Folder, tests_folder};

#[test]
fn every_command_writes_a_page_and_prints_as_it_does_without_one() {
    let critic = std::fs::read(tests_folder().join("models/features.csv")).unwrap();
    let folder = Folder::new().with("log.csv", "cost\n0\n1\n0\n").with("critic.csv", critic);
    let commands = [
        "analyze baird --certificate proof.json",
        "verify proof.json",
        "evaluate rare-risk --policy proposed --deny",
        "solve surrogate-gap",
        "gate log.csv --limit 0.5 --max-cost 1 --horizon 1 --on-policy",
        "diagnose critic.csv --discount 0.9",
        "learn collision --runs 2 --steps 50",
        "examples",
    ];
    for (index, command) in commands.iter().enumerate() {
        let (plain, reported) =
            (folder.run(&format!("{command} --json")), folder.run(&format!("{command} --json --report {index}.html")));
        assert_eq!((plain.exit, plain.out), (reported.exit, reported.out), "{command}");
        assert!(folder.read(&format!("{index}.html")).contains("What to do next"), "{command}");
    }
    assert_eq!(folder.run("train surrogate-gap --updates 20 --out run --report run/page.html").exit, 0);
    assert!(folder.read("run/page.html").contains("Release"));
}

#[test]
fn a_page_needs_its_folder() {
    let folder = Folder::new();
    folder.run("train surrogate-gap --out run --report nowhere/page.html").assert_refused(&["folder does not exist"]);
    assert!(!folder.path().join("run").exists());
}

#[test]
fn many_results_fill_a_page_no_further_than_its_limit() {
    let folder = Folder::new();
    assert_eq!(folder.run(&format!("analyze {} --trial-steps 1000 --report all.html", "baird ".repeat(12))).exit, 0);
    let page = folder.read("all.html");
    let certificates: usize = page.split("href='data:").skip(1).map(|rest| rest.find('\'').unwrap()).sum();
    assert!(page.len() - certificates < 2_000_000);
    assert_eq!(page.matches("class=\"verdict bad\"").count(), 12);
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_options() {
    let script = Folder::new().run("completions bash").out;
    let completed = |words: &str| {
        let ask = format!("COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let program = format!(
            "{script}\n{ask}; _surestep surestep \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        String::from_utf8(std::process::Command::new("bash").args(["-c", &program]).output().unwrap().stdout).unwrap()
    };
    assert_eq!([completed("surestep diag"), completed("surestep gate --on-p")], ["diagnose\n", "--on-policy\n"]);
    assert_eq!(completed("surestep analyze --method td"), "td tdc tdrc\n");
}

/// The page of `command` on `problem`, without its tags.
fn words_of(command: &str, problem: &str) -> String {
    let folder = Folder::new().with("p.toml", problem);
    assert_eq!(folder.run(&format!("{command} p.toml --report p.html")).exit, 0);
    folder.read("p.html").split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect()
}

/// One state with the feature 3/2, so that A = 9/8 and the limit on the step size is 16/9.
const ONE_STATE: &str = r#"discount = 0.5
transitions = [{ state = "s", action = "go", next_state = "s", reward = 1 }]
prediction = { behavior = "uniform", target = "uniform", features = { s = [1.5] } }"#;

#[test]
fn a_limit_is_rounded_down_and_only_a_sampled_one_is_advised() {
    let td = words_of("analyze", ONE_STATE);
    let etd = words_of("analyze --method etd", surestep::examples(Some("baird")).unwrap()[0].text);
    assert!(td.contains("every step size below 1.777 ") && td.contains("Use a step size of at most 0.88 "));
    assert!(etd.contains("Take no step size from this page") && !etd.contains("Use a step size"));
}

#[test]
fn the_cost_that_breaks_its_limit_is_shown_among_many() {
    let each = |value: &str| (1..=9).map(|index| format!("cost_{index} = {value}")).collect::<Vec<_>>().join(", ");
    let problem = format!(
        r#"discount = 1
        start = {{ s = 1 }}
        limits = {{ {} }}
        transitions = [{{ state = "s", action = "go", next_state = "s", terminated = true, {} }}]
        proposal = {{ old = "uniform", new = "uniform" }}"#,
        each("2").replace("9 = 2", "9 = 0"),
        each("1")
    );
    for command in ["analyze", "evaluate --exact --policy uniform"] {
        let words = words_of(command, &problem);
        assert!(words.contains("cost_9 against its limit") && words.contains("=1&gt;0=L8"), "{command}");
    }
}

#[test]
fn a_diagram_neither_cuts_amounts_nor_confuses_states() {
    let problem = r#"discount = 0.5
        start = { warehouse_north_bay_12 = 1 }
        transitions = [
          { state = "warehouse_north_bay_12", action = "go", next_state = "warehouse_south_bay_12", reward = 2, cost_energy = 1, cost_leak = 3 },
          { state = "warehouse_south_bay_12", action = "go", next_state = "warehouse_north_bay_12" },
        ]"#;
    let words = words_of("evaluate --policy uniform", problem);
    assert!(words.contains("r=2 cost_energy=1 cost_leak=3") && words.contains("2warehouse_south_bay_12"));
}
