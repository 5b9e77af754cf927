//! The command line: arguments in, results and an exit code out.

mod policies;
mod progress;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use serde_json::{Value, json};
use surestep_cpo::PointTask;
use surestep_formats::write_atomically;
use surestep_model::{Faults, Place, Watch};
use surestep_verify::format::Certificate;

use progress::{stop_on_interrupt, with_progress};

use crate::{
    AnalyzeOptions, Answer, DiagnoseOptions, GateOptions, LearnOptions, ProblemOptions, Status, Subject, TrainOptions,
};

const BAD_INPUT: u8 = 2;

/// Tells whether a reinforcement-learning update is sound. Try: surestep analyze baird rare-risk
#[derive(Parser)]
#[command(name = "surestep", version, after_help = "Exit codes: 0 done, 1 refused, 2 bad input, 3 undecided.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object per result, and nothing else
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    /// The number of threads; results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "Everywhere")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant)] // There is one command in a run.
enum Command {
    /// Prove whether a value update diverges, and whether a proposed policy keeps its cost limits
    Analyze {
        /// Problem files, or names of built-in problems
        #[arg(value_name = "PROBLEM", required = true)]
        problems: Vec<String>,
        #[command(flatten)]
        options: AnalyzeOptions,
        /// Write the proofs to a file that `verify` checks
        #[arg(long, value_name = "FILE")]
        certificate: Option<PathBuf>,
        /// Exit 1 on "diverges" or "infeasible"
        #[arg(long)]
        deny: bool,
        #[command(flatten)]
        overrides: ProblemOptions,
    },
    /// Check a certificate
    Verify {
        /// The file that --certificate wrote
        certificate: PathBuf,
        /// Also check that it is about this problem
        #[arg(long)]
        problem: Option<String>,
        /// The seed of the problem's random features
        #[arg(long, value_name = "N", default_value = "0")]
        seed: u64,
        #[command(flatten)]
        overrides: ProblemOptions,
    },
    /// Give a policy's return and costs
    Evaluate(policies::Evaluate),
    /// Find the best policy within the limits
    Solve(policies::Solve),
    /// Decide from logged episodes whether a policy keeps its limits
    Gate {
        /// Tables with a row for each step, or - for standard input
        #[arg(value_name = "LOG", required = true)]
        logs: Vec<PathBuf>,
        #[command(flatten)]
        options: GateOptions,
    },
    /// Tell from logged features whether TD diverges, and what would cure it
    Diagnose {
        /// A table or .npz file of features and next features
        log: PathBuf,
        #[command(flatten)]
        options: DiagnoseOptions,
        /// Exit 1 if TD or fitted evaluation diverges
        #[arg(long)]
        deny: bool,
    },
    /// Run linear learners over a grid of settings
    Learn {
        /// A problem file, or the name of a built-in problem
        problem: String,
        #[command(flatten)]
        options: LearnOptions,
        /// Write the error curves as CSV or Parquet
        #[arg(long, value_name = "FILE")]
        curves: Option<PathBuf>,
        #[command(flatten)]
        overrides: ProblemOptions,
    },
    /// Train with CPO, and release only a policy that passes
    Train {
        /// A finite problem, or the task point-circle or point-gather
        #[arg(value_name = "PROBLEM_OR_TASK")]
        source: String,
        /// The folder for the run, which must be new or empty
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        options: TrainOptions,
        #[command(flatten)]
        overrides: ProblemOptions,
    },
    /// List the built-in problems, or print one as a file to edit
    Examples {
        /// The problem to print
        name: Option<String>,
    },
}

/// Prints results, and keeps the exit code that they call for.
struct Output {
    json: bool,
    deny: bool,
    status: Option<Status>,
}

impl Output {
    /// A reader that closes the pipe early is no error.
    fn print(&self, text: &str) -> Result<(), Faults> {
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Place::of("standard output").fault(error, "make room for the output").into())
            }
            _ => Ok(()),
        }
    }

    fn show(&mut self, answer: &dyn Answer) -> Result<(), Faults> {
        let gap = if self.status.is_some() { "\n" } else { "" };
        self.status = self.status.max(Some(answer.status()));
        self.print(&match self.json.then(|| answer.json()) {
            Some(Value::Array(results)) => results.iter().map(|result| format!("{result}\n")).collect(),
            Some(result) => format!("{result}\n"),
            None => format!("{gap}{}", answer.summary()),
        })
    }

    fn exit_code(&self) -> u8 {
        match self.status.unwrap_or(Status::Done) {
            Status::Done => 0,
            Status::Unsound => self.deny.into(),
            Status::Refused => 1,
            Status::Undecided => 3,
        }
    }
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
    let mut output = Output { json: arguments.json, deny: false, status: None };
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads.map_or(0, |count| count.get().min(1_024)))
        .build();
    let threads = threads.map_err(|error| Faults::from(Place::of("--threads").fault(error, "ask for fewer threads")));
    match threads.and_then(|threads| threads.install(|| execute(arguments.command, &mut output))) {
        Ok(()) => output.exit_code(),
        Err(faults) => {
            remark(&faults.to_string());
            BAD_INPUT
        }
    }
}

fn execute(command: Command, output: &mut Output) -> Result<(), Faults> {
    let watch = &std::sync::Arc::new(Watch::default());
    match command {
        Command::Analyze { problems, options, certificate, deny, overrides } => {
            output.deny = deny;
            if certificate.is_some() && problems.len() > 1 {
                return Err(Place::of("--certificate")
                    .fault("a certificate holds one problem", "analyze each problem on its own")
                    .into());
            }
            check_output(certificate.as_deref(), &problems)?;
            let mut faults = Faults::default();
            let problems: Vec<_> = problems.iter().filter_map(|source| faults.keep(overrides.load(source))).collect();
            for problem in faults.or(problems)? {
                let analysis = crate::analyze(problem, &options)?;
                output.show(&analysis)?;
                save_certificate(certificate.as_deref(), analysis.certificate.as_ref())?;
            }
            Ok(())
        }
        Command::Verify { certificate, problem, seed, overrides } => {
            let certificate = crate::read_certificate(&certificate)?;
            let mut problem = problem.map(|source| overrides.load(&source)).transpose()?;
            problem.iter_mut().for_each(|problem| problem.draw_features(seed));
            output.show(&crate::verify(&certificate, problem.as_ref()))
        }
        Command::Evaluate(command) => command.run(output),
        Command::Solve(command) => command.run(output),
        Command::Gate { logs, options } => {
            output.show(&with_progress("Reading", watch, || crate::gate(&logs, &options, watch))?)
        }
        Command::Diagnose { log, options, deny } => {
            output.deny = deny;
            output.show(&with_progress("Reading", watch, || crate::diagnose(&log, &options, watch))?)
        }
        Command::Learn { problem, options, curves, overrides } => {
            check_output(curves.as_deref(), &[&problem])?;
            let (problem, plan) = (overrides.load(&problem)?, options.plan(curves.is_some())?);
            stop_on_interrupt(watch);
            let learned = with_progress("Learning", watch, || crate::learn(problem, plan, watch))?;
            output.show(&learned)?;
            curves.iter().try_for_each(|path| learned.write_curves(path))
        }
        Command::Train { source, out, options, overrides } => {
            let problem;
            let subject = match PointTask::find(&source) {
                Some(task) => Subject::point(task, &overrides)?,
                None => {
                    problem = overrides.load(&source)?;
                    Subject::finite(&problem)?
                }
            };
            stop_on_interrupt(watch);
            output.show(&with_progress("Training", watch, || crate::train(&subject, &out, &options, watch))?)
        }
        Command::Examples { name } => crate::examples(name.as_deref())?.iter().try_for_each(|example| {
            output.print(&match (output.json, &name) {
                (true, _) => {
                    format!("{}\n", json!({ "name": example.name, "title": example.title, "text": example.text }))
                }
                (false, Some(_)) => example.text.to_owned(),
                (false, None) => format!("{:23}{}\n", example.name, example.title),
            })
        }),
    }
}

/// Writes a line to standard error, which may be closed.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Refuses, before any work is done, an output that has no folder or would replace an input.
fn check_output(written: Option<&Path>, inputs: &[impl AsRef<Path>]) -> Result<(), Faults> {
    if let Some(path) =
        written.filter(|path| path.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()))
    {
        return Err(Place::of(path.display())
            .fault("cannot be written: its folder does not exist", "create the folder first")
            .into());
    }
    let Some((written, full)) = written.and_then(|path| Some((path, path.canonicalize().ok()?))) else { return Ok(()) };
    if inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == full)) {
        return Err(Place::of(written.display())
            .fault("this file is an input, and would be overwritten", "choose another name for the output")
            .into());
    }
    Ok(())
}

fn save_certificate(path: Option<&Path>, certificate: Option<&Certificate>) -> Result<(), Faults> {
    match (path, certificate) {
        (Some(path), Some(certificate)) => {
            write_atomically(path, |file| file.write_all(certificate.to_json().as_bytes()))?
        }
        (Some(path), None) => remark(&format!("{} was not written, because nothing was proved.", path.display())),
        (None, _) => {}
    }
    Ok(())
}
