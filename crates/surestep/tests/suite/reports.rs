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
fn a_page_never_replaces_another_kind_of_file() {
    let folder = Folder::new().with("log.csv", "cost\n0\n");
    folder
        .run("gate log.csv --limit 0.5 --max-cost 1 --horizon 1 --on-policy --report log.csv")
        .assert_refused(&["not a page"]);
    assert_eq!(folder.read("log.csv"), "cost\n0\n");
    folder.run("analyze baird --certificate out --report out").assert_refused(&["not a page"]);
    assert_eq!(folder.run("verify out").exit, 0);
    folder.run("train surrogate-gap --out run --report nowhere/page.html").assert_refused(&["folder does not exist"]);
    assert!(!folder.path().join("run").exists());
}

#[test]
fn many_results_fill_a_page_no_further_than_its_limit() {
    let folder = Folder::new();
    assert_eq!(folder.run(&format!("analyze {} --report all.html", "baird ".repeat(12))).exit, 0);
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
}
