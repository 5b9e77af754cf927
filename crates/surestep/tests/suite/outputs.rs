//! No output replaces an input, another output, or a file of another kind.

use crate::support::Folder;

const MODEL: &str = "state,action,next_state,reward\ns,a,s,1\n";
const POLICY: &str = "state,action,probability\ns,a,1\n";

#[test]
fn nothing_is_lost_to_an_output() {
    let files = [
        (
            "p.toml",
            "discount = 0.5\nstart = 'start.csv'\ntransitions = 'model.csv'\npolicies = { mine = 'mine.csv' }\n",
        ),
        ("model.csv", MODEL),
        ("start.csv", "state,probability\ns,1\n"),
        ("mine.csv", POLICY),
        ("other.csv", POLICY),
        ("notes.json", "{\"format\": \"mine\"}"),
        ("index.html", "<!DOCTYPE html><title>Home</title>"),
    ];
    let folder = files.iter().fold(Folder::new(), |folder, (name, text)| folder.with(name, text));
    for (arguments, words) in [
        ("solve p.toml --policy-out ./mine.csv", &["mine.csv", "is an input"][..]),
        ("solve p.toml --policy-out start.csv", &["start.csv", "overwritten"]),
        ("solve p.toml --certificate notes.json", &["not a certificate"]),
        ("solve p.toml --report index.html", &["not a page"]),
        ("evaluate p.toml --policy mine --values other.csv", &["not a table of values"]),
        ("learn baird --curves model.csv", &["not a table of curves"]),
        ("analyze baird --certificate out --report ./out", &["two outputs"]),
        ("train p.toml --out run --report run/policy.csv", &["two outputs"]),
        ("examples --report model.csv", &["not a page"]),
    ] {
        folder.run(arguments).assert_refused(words);
    }
    files.iter().for_each(|(name, text)| assert_eq!(folder.read(name), *text));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), files.len());
}

#[test]
fn a_command_may_be_run_again_over_its_own_outputs() {
    let folder = Folder::new().with("empty.json", "");
    for arguments in [
        "solve surrogate-gap --policy-out p.parquet --certificate empty.json --report a.html",
        "evaluate surrogate-gap --policy p.parquet --values v.csv --report page",
        "learn baird --steps 10 --runs 2 --curves c.csv",
    ] {
        for _ in 0..2 {
            let done = folder.run(arguments);
            assert_eq!(done.exit, 0, "{}", done.err);
        }
    }
}
