//! Has other machines read shares of the logs, and joins their work in the order of the files.
//!
//! A share is used only if it is what reading on here would have given. Any other is read here, so the answer and each
//! fault are those of one machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use surestep_formats::{EpisodeIds, Input, Log, LogFile, Memory, Reading, restore, store};
use surestep_gate::Segments;
use surestep_model::{Fault, Faults, Place, Watch};

use super::pass::{new_sink, read_file};
use super::question::Offer;
use super::{GateOptions, Gated};
use crate::options::require;

/// Several shares for each worker even out their speeds, and lose little when one dies.
const SHARES_PER_WORKER: u64 = 4;

/// Machines that see the logs under the same paths as this one.
pub trait Cluster: Sync {
    /// How many shares it can read at once.
    fn workers(&self) -> usize;
    /// Starts to run [`gate_share`] on each of the `orders`, with the options of this gate, or says why it cannot.
    fn start(&self, orders: Vec<Vec<u8>>) -> Result<(), String>;
    /// Waits for the result of the order at `index`, or says why there is none.
    fn result(&self, index: usize) -> Result<Vec<u8>, String>;
}

#[derive(Serialize, Deserialize)]
struct Ordered {
    path: PathBuf,
    within: Option<PathBuf>,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Order {
    release: String,
    offer: Offer,
    earlier_files: usize,
    files: Vec<Ordered>,
}

fn garbled(error: impl std::fmt::Display) -> Fault {
    Place::of("the cluster").fault(error, "install the same surestep on each machine")
}

/// Reads the share of the logs that a [`Cluster`] was given as `order`.
///
/// # Errors
/// As [`gate`](crate::gate()), or if this machine does not see the same files.
pub fn gate_share(mut order: &[u8], options: &GateOptions) -> Result<Vec<u8>, Faults> {
    let Order { release, offer, earlier_files, files } = restore(&mut order).map_err(garbled)?;
    if release != env!("CARGO_PKG_VERSION") {
        return Err(garbled("a worker has another release of surestep").into());
    }
    let (reading, mut gated) = (options.tables.reading(), new_sink(options, &offer)?);
    let log_options = options.log_options(gated.0.gate().specification(), true);
    let mut log = Log::new(&mut gated, &log_options, &reading);
    log.begin_share(earlier_files);
    for Ordered { path, within, bytes } in files {
        let file = LogFile { input: Input::from(&path), within };
        if !path.metadata().is_ok_and(|metadata| metadata.len() == bytes) {
            let help = "keep the logs where every machine has them under the same path";
            return Err(file.input.place().fault("a worker does not see this file", help).into());
        }
        read_file(&mut log, &file, &offer, &reading, options, &Watch::default())?;
    }
    let mut result = Vec::new();
    store(&log.sink().0, &mut result).and_then(|()| log.save(&mut result)).map_err(garbled)?;
    Ok(result)
}

fn ordered(file: &LogFile) -> Result<Ordered, Fault> {
    let found = |path| {
        let path = std::path::absolute(path).ok().filter(|path| path.is_file())?;
        Some(Ordered { bytes: path.metadata().ok()?.len(), within: file.within.clone(), path })
    };
    let refusal = || file.input.place().fault("this is no file that a cluster could read", "give files or a folder");
    file.input.path().and_then(found).ok_or_else(refusal)
}

/// Divides the `files` into runs of about equal size.
fn orders(files: &[LogFile], mut earlier_files: usize, offer: &Offer, workers: usize) -> Result<Vec<Order>, Fault> {
    let files: Vec<Ordered> = files.iter().map(ordered).collect::<Result<_, _>>()?;
    let size = files.iter().map(|file| file.bytes).sum::<u64>() / (SHARES_PER_WORKER * workers.max(1) as u64);
    let mut orders: Vec<Order> = Vec::new();
    let mut filled = 0;
    for file in files {
        if orders.is_empty() || filled + file.bytes / 2 > size {
            let release = env!("CARGO_PKG_VERSION").to_owned();
            orders.push(Order { release, offer: offer.clone(), earlier_files, files: Vec::new() });
            filled = 0;
        }
        filled += file.bytes;
        earlier_files += 1;
        orders.last_mut().expect("there is an order").files.push(file);
    }
    Ok(orders)
}

/// Feeds `log` with the `files`, and returns a remark for each reason why some were not read on the `cluster`.
pub(super) fn read_on(
    cluster: &dyn Cluster,
    log: &mut Log<'_, Gated>,
    mut files: &[LogFile],
    offer: &Offer,
    reading: &Reading,
    options: &GateOptions,
    watch: &Watch,
) -> Result<Vec<String>, Faults> {
    require(
        options.episode_ids != Some(EpisodeIds::Shared),
        "episode_ids",
        "episodes that go on in later files cannot be divided among workers",
        "gate these logs on one machine",
    )?;
    let orders = orders(files, log.files(), offer, cluster.workers())?;
    let packed = orders.iter().map(|order| {
        let mut bytes = Vec::new();
        store(order, &mut bytes).map(|()| bytes).map_err(garbled)
    });
    let unstarted = |cause| Place::of("the cluster").fault(cause, "check that it runs");
    cluster.start(packed.collect::<Result<_, _>>()?).map_err(unstarted)?;
    let mut remarks = Vec::new();
    for (index, order) in orders.iter().enumerate() {
        watch.set(index as u64, orders.len() as u64);
        let share = files.split_off(..order.files.len()).expect("the orders divide the files");
        let result = if log.has_open_episodes() {
            Err("a file ends within an episode, which may go on in a later one. Only if episodes never do, pass \
                 `--episode-ids per-file`"
                .to_owned())
        } else {
            cluster.result(index).and_then(|bytes| {
                let bytes = &mut bytes.as_slice();
                let read = restore::<Segments>(bytes).and_then(|segments| Ok((segments, Memory::read(bytes)?)));
                read.map_err(|error| error.to_string())
            })
        };
        if watch.is_stopped() {
            return Err(share[0].input.place().interrupted("reading").into());
        }
        match result {
            Ok((segments, memory)) if log.can_join(&memory) => {
                log.join(memory, share.iter().map(|file| file.input.place()).collect())?;
                log.sink().0.merge(segments).map_err(garbled)?;
            }
            unused => {
                share.iter().try_for_each(|file| read_file(log, file, offer, reading, options, watch))?;
                let reason = unused.err().unwrap_or_else(|| "they count steps or times in another way".to_owned());
                let remark = format!("Some logs were read on this machine and not on the cluster: {reason}.");
                if !remarks.contains(&remark) {
                    remarks.push(remark);
                }
            }
        }
    }
    Ok(remarks)
}
