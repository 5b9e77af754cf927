use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use surestep::formats::{Overrides, parse_problem};
use surestep::model::Place;
use surestep::numeric::{Number, Rational};
use surestep::{Analysis, AnalyzeOptions, Problem, ProblemOptions};
use tempfile::TempDir;

pub fn tests_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

pub struct Run {
    pub exit: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {}{}", self.out, self.err))
    }

    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert_eq!(self.exit, 2, "{}{}", self.out, self.err);
        words.iter().for_each(|word| assert!(self.err.contains(word), "{word:?} is not in: {}", self.err));
    }
}

pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_surestep"));
    command.args(shlex::split(arguments).unwrap()).current_dir(folder);
    command
}

pub fn run_in(folder: &Path, arguments: &str) -> Run {
    let output = command(folder, arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { exit: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

/// Runs the program among the case files.
pub fn run(arguments: &str) -> Run {
    run_in(&tests_folder().join("cases"), arguments)
}

/// A temporary folder to run the program in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn run(&self, arguments: &str) -> Run {
        run_in(self.path(), arguments)
    }
}

pub fn q(text: &str) -> Rational {
    Rational::parse(text).unwrap()
}

pub fn parse<N: Number>(text: &str) -> Problem<N> {
    parse_problem(text, Place::of("test"), Path::new(""), &Overrides::default())
        .unwrap_or_else(|faults| panic!("{faults}\n{text}"))
}

/// A built-in problem, or a case file.
pub fn load<N: Number>(name: &str) -> Problem<N> {
    let source = if name.contains('.') {
        tests_folder().join("cases").join(name).display().to_string()
    } else {
        name.to_owned()
    };
    ProblemOptions::default().load(&source).unwrap()
}

pub fn analyze(problem: Problem<Rational>, change: impl FnOnce(&mut AnalyzeOptions)) -> Analysis {
    // Most tests are about the fixes themselves, and short runs will do to order them.
    let mut options = AnalyzeOptions { trial_steps: Some(1_000), ..Default::default() };
    change(&mut options);
    surestep::analyze(problem, &options).unwrap()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(f64::MIN_POSITIVE), "{found} is not {expected}");
}
