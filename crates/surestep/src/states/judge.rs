//! `gate --policy`: judges a given policy.

use surestep_formats::{Input, Reading};
use surestep_model::{Faults, Place, Watch};

use super::{Findings, contradicted, read};
use crate::GateOptions;

/// The verdict on a policy, from logs of states and actions.
#[derive(Clone, Debug)]
pub struct Judged {
    /// The verdict, the bounds and what they rest on.
    pub findings: Findings,
}

/// Refuses the options that are about probabilities, or about episodes as a stream.
pub(crate) fn refuse_what_does_not_apply(options: &GateOptions) -> Result<(), Faults> {
    let needs_none = "leave it out, as the logger's probabilities play no part";
    let given = [
        ("improve", !options.improve.is_empty(), "give a --limit or a --min-return in its place"),
        ("on_policy", options.on_policy, needs_none),
        ("max_weight", options.max_weight.is_some(), needs_none),
        ("full_support", options.full_support, needs_none),
        (
            "open_episodes",
            options.open_episodes != GateOptions::default().open_episodes,
            "leave it out, as all are held",
        ),
        (
            "last",
            options.nightly.last.is_some(),
            "leave it out; if the dynamics changed, give only the logs since then",
        ),
        (
            "by",
            options.nightly.by.is_some(),
            "gate each segment's log on its own, or make the segment part of the state",
        ),
        ("state", options.nightly.state.is_some(), "leave it out, and give all the logs each time"),
    ];
    let mut faults = Faults::default();
    for (option, _, help) in given.into_iter().filter(|(_, is_given, _)| *is_given) {
        faults.push(Place::option(option).fault("this does not apply with --policy", help));
    }
    faults.or(())
}

/// Reads the inputs, lets `check_inputs` refuse them, and decides.
pub(crate) fn judge_in(
    reading: &Reading,
    logs: &[Input],
    (policy, start): (&Input, Option<&Input>),
    options: &GateOptions,
    watch: &Watch,
    check_inputs: impl FnOnce() -> Result<(), Faults>,
) -> Result<Judged, Faults> {
    let ask = |costs: &[String]| Ok(options.gate(costs)?.specification().clone());
    let mut read = read(reading, logs, options, start.is_none(), watch, ask)?;
    let policy = read.logged.read_policy(policy, reading)?;
    let start = read.logged.read_start(start, reading)?;
    check_inputs()?;
    let judgement = surestep_stacks::judge(&read.logged.log, &policy, &start, &read.question).map_err(contradicted)?;
    if !judgement.reached_outside.is_empty() {
        return Err(read.logged.no_action(&policy, &start, &judgement.reached_outside).into());
    }
    Ok(Judged { findings: Findings::new(read, judgement, &start, options, reading) })
}
