//! Each command as the program and the Python package run it: from its inputs and options to its result and its files.
//!
//! A request is a struct of options whose `Default` has the documented defaults, and its `run` is the whole command. The
//! functions at the root of the crate are the steps inside, for a problem that is already in memory.

mod analyze;
mod diagnose;
mod evaluate;
mod gate;
mod job;
mod learn;
mod outputs;
mod solve;
mod states;
mod train;
mod verify;

use surestep_formats::Value;

pub use analyze::Analyze;
pub use diagnose::Diagnose;
pub use evaluate::{Evaluate, Evaluation};
pub use gate::Gate;
pub use job::{Answers, Context, Done, Failure, SomeAnswer};
pub use learn::Learn;
#[cfg(feature = "cli")]
pub(crate) use outputs::write_report;
pub(crate) use outputs::{require_outside_folders, resolved};
pub use solve::{Solution, Solve};
pub use states::{GatePolicy, Improve};
pub use train::Train;
pub use verify::Verify;

use crate::options::{Declaration, Options};

/// What any command gives back.
pub type Outcome = Result<Done<Vec<SomeAnswer>>, Failure>;

/// A command, for a front end that offers them all.
pub struct Command {
    /// Its name.
    pub name: &'static str,
    /// What it does, in a line.
    pub about: &'static str,
    /// Its options.
    pub declarations: fn() -> Vec<Declaration>,
    /// Runs it with the options that are given by name.
    pub run: fn(&[(String, Value)], Context<'_>) -> Outcome,
    /// Whether a request to stop still gives a result.
    pub keeps_its_work_when_stopped: bool,
}

macro_rules! command {
    ($request:ty, $name:literal, $about:literal) => {
        Command {
            name: $name,
            about: $about,
            declarations: <$request>::declarations,
            run: |given, context| Ok(<$request>::from_given(given)?.run(context)?.into_any()),
            keeps_its_work_when_stopped: false,
        }
    };
}

/// Every command.
// Each crate that named a constant would compile every command again, and a static would put them into the unit tests.
#[inline(never)]
pub fn all() -> &'static [Command] {
    &ALL
}

const ALL: [Command; 9] = [
    command!(
        Analyze,
        "analyze",
        "Prove whether a value update diverges, and whether a proposed policy keeps its cost limits"
    ),
    command!(Verify, "verify", "Check a certificate"),
    command!(Evaluate, "evaluate", "Give a policy's return and costs"),
    command!(Solve, "solve", "Find the best policy within the limits"),
    Command {
        run: states::either_gate,
        ..command!(GatePolicy, "gate", "Decide from logged episodes whether a policy keeps its limits")
    },
    command!(Improve, "improve", "Learn a policy from logged states and actions, and release it only with a guarantee"),
    command!(
        Diagnose,
        "diagnose",
        "Tell from a linear critic's logged features whether TD diverges, and what would cure it"
    ),
    Command {
        keeps_its_work_when_stopped: true,
        ..command!(Learn, "learn", "Run linear learners over a grid of settings")
    },
    Command {
        keeps_its_work_when_stopped: true,
        ..command!(Train, "train", "Train with CPO, and release only a policy that passes")
    },
];
