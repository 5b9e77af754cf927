//! The command line: arguments in, results and an exit code out. It has no rule and no default of its own.

mod arguments;
mod progress;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches};
use clap_complete::Shell;
use serde_json::{Value, json};
use surestep_base::{FaultKind, Faults, Place, Watch, as_flag};

use arguments::{argument, given};
use progress::{stop_on_interrupt, with_progress};

use crate::Status;
use crate::commands::{self, Command, Failure, SomeAnswer, write_report};
use crate::options::{CommonOptions, Options};

const DONE: u8 = 0;
const REFUSED: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNDECIDED: u8 = 3;

/// The commands that take `--deny`, and what it does there.
const DENIALS: [(&str, &str); 3] = [
    ("analyze", "Exit 1 on \"diverges\" or \"infeasible\""),
    ("evaluate", "Exit 1 if the policy breaks a limit"),
    ("diagnose", "Exit 1 if TD or fitted evaluation diverges"),
];

fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)
}

fn program() -> clap::Command {
    let common = CommonOptions::declarations();
    let subcommand = |command: &Command| {
        let mut own = (command.declarations)();
        own.retain(|declaration| common.iter().all(|shared| shared.name != declaration.name));
        let deny = DENIALS.iter().filter(|(name, _)| *name == command.name).map(|(_, help)| flag("deny", help));
        let deny = deny.map(|deny| deny.help_heading("Everywhere"));
        clap::Command::new(command.name).about(command.about).args(own.iter().map(argument)).args(deny)
    };
    let json = flag("json", "Print one JSON object per result, and nothing else").help_heading("Everywhere");
    clap::Command::new("surestep")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Tells whether a reinforcement-learning update is sound. Try: surestep analyze baird rare-risk")
        .after_help("Exit codes: 0 done, 1 refused, 2 bad input, 3 undecided.")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args([json].into_iter().chain(common.iter().map(argument)).map(|argument| argument.global(true)))
        .subcommands(commands::all().iter().map(subcommand))
        .subcommand(
            clap::Command::new("examples")
                .about("List the built-in problems, or print one as a file to edit")
                .arg(Arg::new("name").value_name("NAME").help("The problem to print")),
        )
        .subcommand(clap::Command::new("schema").about("Print the JSON Schema of a problem file, for editors"))
        .subcommand(
            clap::Command::new("completions")
                .about("Print the script that completes commands and options in a shell")
                .arg(
                    Arg::new("shell")
                        .value_name("SHELL")
                        .help("The shell")
                        .required(true)
                        .value_parser(clap::value_parser!(Shell)),
                ),
        )
}

/// Runs the program on `arguments`, the first of which is its name, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    run_listed(arguments.into_iter().collect())
}

/// Not generic, so that it is compiled once.
fn run_listed(arguments: Vec<OsString>) -> u8 {
    let matches = match program().try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_INPUT } else { DONE };
        }
    };
    let Some((name, matches)) = matches.subcommand() else { return BAD_INPUT };
    let done = match commands::all().iter().find(|command| command.name == name) {
        Some(command) => answer(command, matches),
        None if name == "examples" => print_examples(matches).map(|()| DONE),
        None if name == "schema" => print(surestep_formats::PROBLEM_SCHEMA).map(|()| DONE),
        None => print_completions(matches).map(|()| DONE),
    };
    done.unwrap_or_else(|faults| {
        remark(&faults.to_string());
        BAD_INPUT
    })
}

fn answer(command: &Command, matches: &ArgMatches) -> Result<u8, Faults> {
    let watch = Arc::new(Watch::default());
    if command.keeps_its_work_when_stopped {
        stop_on_interrupt(&watch);
    }
    let given = given(&(command.declarations)(), matches);
    let done = match with_progress(&watch, || (command.run)(&given, watch.as_ref().into())) {
        Ok(done) => done,
        Err(Failure { faults, answers }) => return print_answers(&answers, matches).and(Err(faults)),
    };
    print_answers(&done.answer, matches)?;
    done.remarks.iter().for_each(|line| remark(line));
    let denies = matches!(matches.try_get_one("deny"), Ok(Some(true)));
    Ok(match done.answer.iter().map(|answer| answer.status()).max().unwrap_or(Status::Done) {
        Status::Unsound if denies => REFUSED,
        Status::Done | Status::Unsound => DONE,
        Status::Refused => REFUSED,
        Status::Undecided => UNDECIDED,
    })
}

fn print_answers(answers: &[SomeAnswer], matches: &ArgMatches) -> Result<(), Faults> {
    let is_json = matches.get_flag("json");
    let text = |answer: &SomeAnswer| match is_json.then(|| answer.json()) {
        Some(Value::Array(results)) => results.iter().map(|result| format!("{result}\n")).collect(),
        Some(result) => format!("{result}\n"),
        None => answer.summary().respelled(as_flag).to_string(),
    };
    let texts: Vec<String> = answers.iter().map(text).collect();
    print(&texts.join(if is_json { "" } else { "\n" }))
}

fn print_examples(matches: &ArgMatches) -> Result<(), Faults> {
    let name = matches.get_one::<String>("name").map(String::as_str);
    let examples = crate::examples(name)?;
    let common = CommonOptions::from_given(&given(&CommonOptions::declarations(), matches))?;
    write_report(common.report.as_deref(), [crate::examples::page(&examples)].into_iter())?;
    examples.iter().try_for_each(|example| {
        print(&match (matches.get_flag("json"), name) {
            (true, _) => format!("{}\n", json!({ "name": example.name, "title": example.title, "text": example.text })),
            (false, Some(_)) => example.text.to_owned(),
            (false, None) => format!("{:23}{}\n", example.name, example.title),
        })
    })
}

fn print_completions(matches: &ArgMatches) -> Result<(), Faults> {
    let mut script = Vec::new();
    if let Some(&shell) = matches.get_one::<Shell>("shell") {
        clap_complete::generate(shell, &mut program(), "surestep", &mut script);
    }
    print(&String::from_utf8_lossy(&script))
}

/// A reader that closes the pipe early is no error.
fn print(text: &str) -> Result<(), Faults> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let fault = Place::of("standard output").fault(error, "make room for the output");
            Err(fault.of_kind(FaultKind::Unwritable).into())
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, which may be closed.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
