//! The command line: arguments in, results and an exit code out.

mod progress;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use serde_json::{Value, json};
use surestep_model::{Faults, Place, Watch};

use progress::{stop_on_interrupt, with_progress};

use crate::commands::{Command, Everywhere, Job};
use crate::{Answer, Status};

const BAD_INPUT: u8 = 2;

/// Tells whether a reinforcement-learning update is sound. Try: surestep analyze baird rare-risk
#[derive(Parser)]
#[command(name = "surestep", version, after_help = "Exit codes: 0 done, 1 refused, 2 bad input, 3 undecided.")]
struct Arguments {
    #[command(subcommand)]
    request: Request,
    /// Print one JSON object per result, and nothing else
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    #[command(flatten)]
    everywhere: Everywhere,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant)] // There is one request in a run.
enum Request {
    #[command(flatten)]
    Command(Command),
    /// List the built-in problems, or print one as a file to edit
    Examples {
        /// The problem to print
        name: Option<String>,
    },
    /// Print the JSON Schema of a problem file, for editors
    Schema,
    /// Print the script that completes commands and options in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Runs the program on `arguments`, the first of which is its name, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    let done = match &arguments.request {
        Request::Command(command) => answer(command, &arguments),
        Request::Examples { name } => print_examples(name.as_deref(), &arguments).map(|()| 0),
        Request::Schema => print(surestep_formats::PROBLEM_SCHEMA).map(|()| 0),
        Request::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "surestep", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    };
    done.unwrap_or_else(|faults| {
        remark(&faults.to_string());
        BAD_INPUT
    })
}

fn answer(command: &Command, arguments: &Arguments) -> Result<u8, Faults> {
    let watch = Arc::new(Watch::default());
    if command.keeps_its_work_when_stopped() {
        stop_on_interrupt(&watch);
    }
    let mut job = Job::new(&watch);
    let done = with_progress(&watch, || command.run(&mut job, &arguments.everywhere));
    let text = |answer: &dyn Answer| match arguments.json.then(|| answer.json()) {
        Some(Value::Array(results)) => results.iter().map(|result| format!("{result}\n")).collect(),
        Some(result) => format!("{result}\n"),
        None => answer.summary().to_string(),
    };
    let texts: Vec<String> = job.answers.iter().map(|answer| text(&**answer)).collect();
    print(&texts.join(if arguments.json { "" } else { "\n" }))?;
    job.remarks.iter().for_each(|line| remark(line));
    done.map(|()| match job.answers.iter().map(|answer| answer.status()).max().unwrap_or(Status::Done) {
        Status::Done => 0,
        Status::Unsound => command.denies().into(),
        Status::Refused => 1,
        Status::Undecided => 3,
    })
}

fn print_examples(name: Option<&str>, arguments: &Arguments) -> Result<(), Faults> {
    let examples = crate::examples(name)?;
    crate::commands::write_report(
        arguments.everywhere.report.as_deref(),
        [crate::examples::page(&examples)].into_iter(),
    )?;
    examples.iter().try_for_each(|example| {
        print(&match (arguments.json, name) {
            (true, _) => format!("{}\n", json!({ "name": example.name, "title": example.title, "text": example.text })),
            (false, Some(_)) => example.text.to_owned(),
            (false, None) => format!("{:23}{}\n", example.name, example.title),
        })
    })
}

/// A reader that closes the pipe early is no error.
fn print(text: &str) -> Result<(), Faults> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Place::of("standard output").fault(error, "make room for the output").into())
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, which may be closed.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
