//! One pass over the logs: from an earlier state if there is one, through the new files, to the answer.

use surestep_formats::{Direction, Input, Log, LogFile, LogFiles, Reading};
use surestep_gate::{Latest, Segments};
use surestep_model::{Fault, Faults, Place, Watch, listing};

use super::cluster::{Cluster, read_on};
use super::moves::Moves;
use super::nightly::Paths;
use super::question::Offer;
use super::state::{Contents, State};
use super::{GateOptions, Gated, Gating, overflowed};
use crate::options::Options;

/// Reads one file of the logs.
pub(super) fn read_file(
    log: &mut Log<'_, Gated>,
    file: &LogFile,
    offer: &Offer,
    reading: &Reading,
    options: &GateOptions,
    watch: &Watch,
) -> Result<(), Faults> {
    match file.open(reading, &options.named_costs())? {
        Some(open) => {
            options.require_same_costs(offer, reading, &open.table)?;
            log.read_open(open, watch)
        }
        None => Ok(log.pass(file.input.place())?),
    }
}

/// A sink with no episodes, for logs that make this `offer`.
pub(super) fn new_sink(options: &GateOptions, offer: &Offer) -> Result<Gated, Faults> {
    Ok(Gated(Segments::new(options.gate_on(offer)?, options.nightly.by.is_some(), options.nightly.last)))
}

fn no_rows(logs: &[Input]) -> Fault {
    match logs.first() {
        Some(log) => log.place().fault("the folder has no table with any row", "log at least one episode"),
        None => Place::option("logs").fault("there is no log", "give at least one"),
    }
}

pub(crate) fn gate_in(
    reading: &Reading,
    logs: &[Input],
    options: &GateOptions,
    cluster: Option<&dyn Cluster>,
    watch: &Watch,
) -> Result<Gating, Faults> {
    options.validate()?;
    let LogFiles { files: all_files, documents, .. } = LogFiles::of(logs)?;
    let mut state = options.nightly.state.as_deref().map(|path| State::lock(path, logs)).transpose()?;
    let earlier = state.as_mut().map(|state| state.load(options)).transpose()?.flatten();
    let files = state
        .as_mut()
        .map_or(Ok(all_files.clone()), |state| state.unseen(&all_files, &Moves { reading, options }, watch))?;

    // The first table says which costs there are. It may be a pipe, so it stays open.
    let mut first = None;
    let (offer, mut gated, memory) = match earlier {
        Some(Contents { offer, segments, memory }) => (offer, Gated(segments), Some(memory)),
        None => {
            let named_costs = options.named_costs();
            let opened =
                |(at, file): (usize, &LogFile)| Some(file.open(reading, &named_costs).transpose()?.map(|it| (at, it)));
            let (at, open) = files.iter().enumerate().find_map(opened).ok_or_else(|| no_rows(logs))??;
            let offer = Offer::of(reading, &open.table)?;
            first = Some((at, open));
            let sink = new_sink(options, &offer)?;
            (offer, sink, None)
        }
    };
    let log_options = options.log_options(gated.0.gate().specification(), files.len() > 1 || state.is_some());
    let mut log = Log::new(&mut gated, &log_options, reading);
    memory.map_or(Ok(()), |memory| log.resume(memory))?;
    let mut remarks = Vec::new();
    if let Some(cluster) = cluster {
        remarks = read_on(cluster, &mut log, &files, &offer, reading, options, watch)?;
    } else {
        for (at, file) in files.iter().enumerate() {
            match first.take_if(|(first, _)| *first == at) {
                Some((_, open)) => log.read_open(open, watch)?,
                None => read_file(&mut log, file, &offer, reading, options, watch)?,
            }
        }
    }

    // The state has the open episodes as they are. It counts only once finishing them has shown no fault.
    let draft = state.as_ref().map(|state| state.draft(&mut log, &offer, options)).transpose()?;
    let is_one_file = log.files() == 1;
    let findings = log.finish()?;
    reading.require_all_used()?;
    if options.nightly.last.is_some() {
        let paths = state.as_ref().map_or_else(|| Paths::of(&all_files), State::paths);
        options.nightly.require_order(&findings, &paths, reading)?;
    }
    let blank = gated.0.gate().clone();
    let mut timelines = gated.0.into_timelines().map_err(|overflow| {
        let refusal = overflowed(overflow);
        Place::option("logs").fault(refusal.cause, refusal.help)
    })?;
    let latest = match findings.direction {
        Direction::OldestFirst => Latest::Last,
        Direction::NewestFirst if is_one_file => Latest::First,
        Direction::NewestFirst | Direction::Unknown => Latest::Either,
    };
    timelines.iter_mut().for_each(|(_, timeline)| timeline.latest = latest);
    let sources = state.as_ref().map_or_else(|| files.iter().map(|file| file.input.name()).collect(), State::names);
    let mut gating = match (timelines.first(), &options.nightly.by) {
        (None, _) => return Err(no_rows(logs).into()),
        (Some((_, timeline)), None) => Gating::new(sources, timeline, options, Vec::new()),
        (Some(_), Some(column)) => Gating::of_segments(sources, blank, timelines, column, options),
    };
    draft.map_or(Ok(()), |draft| draft.commit())?;
    gating.notes.extend(reading.take_notes());
    gating.notes.extend(options.nightly.last_note(&findings));
    gating.notes.extend(state.iter().flat_map(State::notes));
    if !documents.is_empty() {
        gating.notes.push(format!("These files are no tables, and were not read: {}.", listing(&documents)));
    }
    gating.note_reading(&findings, &offer.costs, reading.take_ignored());
    gating.remarks = remarks;
    Ok(gating)
}
