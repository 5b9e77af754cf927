//! The commands with their arguments and files, as the program and the Python package both run them.

mod files;
mod policies;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use surestep_cpo::PointTask;
use surestep_formats::{Memory, Overrides, Reading, load_policy, load_problem};
use surestep_learn::Plan;
use surestep_model::{Fault, Faults, Place, Problem, Watch};
use surestep_numeric::Number;

pub(crate) use files::write_report;
use files::{Kind, Outputs};

use crate::{
    AnalyzeOptions, Answer, DiagnoseOptions, GateOptions, LearnOptions, ProblemOptions, Subject, TableOptions,
    TrainOptions,
};

/// A sweep this small keeps its curves in any case. Otherwise a page would have to repeat most of it.
const FEW_SETTINGS: usize = 256;

/// The options that every command takes.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Everywhere")]
pub struct Everywhere {
    /// The number of threads; results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Write the result as a page that works offline
    #[arg(long, global = true, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

/// A command, parsed.
#[derive(Subcommand)]
#[allow(clippy::large_enum_variant)] // There is one command in a run.
#[allow(missing_docs)] // The options document themselves.
pub enum Command {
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
}

/// What a command is given besides its arguments, and what it gives back. Results outlast a later failure.
pub struct Job<'a> {
    /// Inputs that stand in place of files.
    pub memory: Memory,
    /// For `train` and `evaluate`: a task that stands in place of the one named.
    pub task: Option<&'a Subject<'a>>,
    /// Progress out, and a request to stop in.
    pub watch: &'a Watch,
    /// The results, in order.
    pub answers: Vec<Box<dyn Answer + Send + Sync>>,
    /// Sentences for standard error.
    pub remarks: Vec<String>,
    reading: Reading,
    outputs: Outputs,
}

impl<'a> Job<'a> {
    /// A job on files alone.
    pub fn new(watch: &'a Watch) -> Self {
        Self::holding(Memory::default(), None, watch)
    }

    /// A job on inputs in `memory` too, and perhaps on a `task`.
    pub fn holding(memory: Memory, task: Option<&'a Subject<'a>>, watch: &'a Watch) -> Self {
        let reading = Reading::default();
        Self { memory, task, watch, answers: Vec::new(), remarks: Vec::new(), reading, outputs: Outputs::default() }
    }

    fn overrides(&self, options: &ProblemOptions) -> Overrides {
        Overrides { reading: self.reading.clone(), ..options.overrides() }
    }

    /// Reads the one input of a command.
    fn load<N: Number>(&self, source: &str, options: &ProblemOptions) -> Result<Problem<N>, Faults> {
        let problem = load_problem(source, &self.overrides(options))?;
        self.check_inputs().map(|()| problem)
    }

    /// Once every input is read, requires that the options about them were used, and that no output would replace one.
    fn check_inputs(&self) -> Result<(), Faults> {
        self.reading.require_all_used()?;
        Ok(self.outputs.require_apart_from(&self.reading)?)
    }

    /// Hands `work` the task that `source` stands for, unless it is a finite problem.
    fn with_task<T>(
        &self,
        source: &str,
        options: &ProblemOptions,
        work: impl FnOnce(&Subject<'_>) -> Result<T, Faults>,
    ) -> Result<Option<T>, Faults> {
        if self.task.is_some() || PointTask::find(source).is_some() {
            self.check_inputs()?;
        }
        match (self.task, PointTask::find(source)) {
            (Some(subject), _) => work(subject).map(Some),
            (None, task) => task.map(|task| work(&Subject::point(task, options)?)).transpose(),
        }
    }

    /// Keeps `answer`, whether or not `save` can write its files.
    fn finish<A: Answer + Send + Sync + 'static>(
        &mut self,
        answer: A,
        save: impl FnOnce(&A, &mut Self) -> Result<(), Faults>,
    ) -> Result<(), Faults> {
        let saved = save(&answer, self);
        self.answers.push(Box::new(answer));
        saved
    }

    fn keep(&mut self, answer: impl Answer + Send + Sync + 'static) -> Result<(), Faults> {
        self.finish(answer, |_, _| Ok(()))
    }
}

impl Command {
    /// Whether a verdict of `diverges` or `infeasible` is to fail the run.
    pub fn denies(&self) -> bool {
        match self {
            Self::Analyze { deny, .. } | Self::Diagnose { deny, .. } => *deny,
            Self::Evaluate(command) => command.deny,
            _ => false,
        }
    }

    /// Whether a request to stop still gives a result.
    pub fn keeps_its_work_when_stopped(&self) -> bool {
        matches!(self, Self::Learn { .. } | Self::Train { .. })
    }

    fn tables(&self) -> &TableOptions {
        match self {
            Self::Analyze { overrides, .. }
            | Self::Verify { overrides, .. }
            | Self::Evaluate(policies::Evaluate { overrides, .. })
            | Self::Solve(policies::Solve { overrides, .. })
            | Self::Learn { overrides, .. }
            | Self::Train { overrides, .. } => &overrides.tables,
            Self::Gate { options, .. } => &options.tables,
            Self::Diagnose { options, .. } => &options.tables,
        }
    }

    fn outputs(&self, report: Option<&Path>) -> Result<Outputs, Fault> {
        let mut files = match self {
            Self::Analyze { certificate, .. } => vec![(certificate.as_deref(), Kind::Certificate)],
            Self::Evaluate(command) => {
                vec![(command.values.as_deref(), Kind::Values), (command.certificate.as_deref(), Kind::Certificate)]
            }
            Self::Solve(command) => {
                vec![(command.policy_out.as_deref(), Kind::Policy), (command.certificate.as_deref(), Kind::Certificate)]
            }
            Self::Learn { curves, .. } => vec![(curves.as_deref(), Kind::Curves)],
            Self::Verify { .. } | Self::Gate { .. } | Self::Diagnose { .. } | Self::Train { .. } => Vec::new(),
        };
        files.push((report, Kind::Page));
        Outputs::plan(&files, if let Self::Train { out, .. } = self { Some(out) } else { None })
    }

    /// Runs the command.
    pub fn run(&self, job: &mut Job<'_>, everywhere: &Everywhere) -> Result<(), Faults> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(everywhere.threads.map_or(0, |count| count.get().min(1_024)));
        let pool = pool.build().map_err(|error| Place::of("--threads").fault(error, "ask for fewer threads"))?;
        job.outputs = self.outputs(everywhere.report.as_deref())?;
        job.reading = self.tables().reading().holding(job.memory.clone());
        pool.install(|| {
            let done = self.execute(job);
            let is_wanted = !job.answers.is_empty() && (!job.watch.is_stopped() || self.keeps_its_work_when_stopped());
            let saved = if is_wanted {
                write_report(everywhere.report.as_deref(), job.answers.iter().map(|answer| answer.page()))
            } else {
                Ok(())
            };
            done.and(saved)
        })
    }

    fn execute(&self, job: &mut Job<'_>) -> Result<(), Faults> {
        let watch = job.watch;
        match self {
            Self::Analyze { problems, options, certificate, overrides, .. } => {
                if certificate.is_some() && problems.len() > 1 {
                    return Err(Place::of("--certificate")
                        .fault("a certificate holds one problem", "analyze each problem on its own")
                        .into());
                }
                let mut faults = Faults::default();
                let overrides = job.overrides(overrides);
                let problems: Vec<_> =
                    problems.iter().filter_map(|source| faults.keep(load_problem(source, &overrides))).collect();
                faults.or(())?;
                job.check_inputs()?;
                problems.into_iter().try_for_each(|problem| {
                    job.finish(crate::analyze(problem, options)?, |found, job| {
                        job.save_certificate(certificate.as_deref(), found)
                    })
                })
            }
            Self::Verify { certificate, problem, seed, overrides } => {
                let certificate = crate::verify::read_certificate_in(&job.reading, certificate)?;
                let mut problem = problem.as_ref().map(|source| job.load(source, overrides)).transpose()?;
                job.check_inputs()?;
                problem.iter_mut().for_each(|problem| problem.draw_features(*seed));
                job.keep(crate::verify(&certificate, problem.as_ref()))
            }
            Self::Evaluate(command) => command.run(job),
            Self::Solve(command) => command.run(job),
            Self::Gate { logs, options } => job.keep(crate::gate::gate_in(&job.reading, logs, options, watch)?),
            Self::Diagnose { log, options, .. } => {
                job.keep(crate::diagnose::diagnose_in(&job.reading, log, options, watch)?)
            }
            Self::Learn { problem, options, curves, overrides } => {
                let (problem, mut plan) = (job.load(problem, overrides)?, options.plan(curves.is_some())?);
                if plan.settings.len() <= FEW_SETTINGS {
                    plan.curve_every = plan.curve_every.or(Some(Plan::usual_spacing(plan.steps)));
                }
                let learned = crate::learn(problem, plan, watch)?;
                job.finish(learned, |learned, _| curves.iter().try_for_each(|path| learned.write_curves(path)))
            }
            Self::Train { source, out, options, overrides } => {
                if let Some(trained) =
                    job.with_task(source, overrides, |task| crate::train(task, out, options, watch))?
                {
                    return job.keep(trained);
                }
                let mut problem = load_problem(source, &job.overrides(overrides))?;
                if let Some(name) = &options.initial_policy {
                    let policy = load_policy(&mut problem, name, &job.reading)?;
                    problem.policies.insert(name.clone(), policy);
                }
                job.check_inputs()?;
                problem.require_reward()?;
                job.keep(crate::train(&Subject::finite(&problem)?, out, options, watch)?)
            }
        }
    }
}
