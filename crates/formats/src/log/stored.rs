//! What a reader remembers between two files, as bytes: to go on from later, or to join the work of several readers.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use surestep_model::{Fault, Place};

use super::copies::Copies;
use super::named::NamedEpisodes;
use super::order::Order;
use super::seen::Seen;
use super::unnamed::UnnamedEpisodes;
use super::{EpisodeIds, EpisodeSink, Log, LogFindings};
use crate::reading::Accounts;

/// Writes `value` as CBOR, which names its fields and keeps every double exactly.
pub fn store(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    ciborium::into_writer(value, out).map_err(|error| match error {
        ciborium::ser::Error::Io(error) => error,
        ciborium::ser::Error::Value(cause) => io::Error::other(cause),
    })
}

/// Reads the next value that [`store`] wrote.
pub fn restore<T: DeserializeOwned>(bytes: &mut dyn Read) -> io::Result<T> {
    ciborium::from_reader(bytes).map_err(|_| io::Error::other("its content does not fit its version"))
}

/// What [`Log::save`] wrote.
#[derive(Deserialize)]
pub struct Memory<E> {
    files: Vec<String>,
    order: Order,
    named: NamedEpisodes<E>,
    unnamed: UnnamedEpisodes<E>,
    copies: Copies,
    findings: LogFindings,
    accounts: Accounts,
}

/// The same, to be written.
#[derive(Serialize)]
struct Borrowed<'a, E> {
    files: Vec<&'a str>,
    order: &'a Order,
    named: &'a NamedEpisodes<E>,
    unnamed: &'a UnnamedEpisodes<E>,
    copies: &'a Copies,
    findings: &'a LogFindings,
    accounts: Accounts,
}

impl<E: DeserializeOwned> Memory<E> {
    /// Reads it from `bytes`.
    pub fn read(bytes: &mut dyn Read) -> io::Result<Self> {
        let mut memory: Self = restore(bytes)?;
        memory.named.seen = Seen::read(bytes)?;
        Ok(memory)
    }
}

impl<S: EpisodeSink<Episode: Serialize>> Log<'_, S> {
    /// Between two files: writes all that it remembers, with the episodes that are still open.
    pub fn save(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let memory = Borrowed {
            files: self.feed.files.iter().map(|file| &*file.source).collect(),
            order: &self.feed.order,
            named: &self.named,
            unnamed: &self.unnamed,
            copies: &self.copies,
            findings: &self.findings,
            accounts: self.reading.accounts(),
        };
        store(&memory, out)?;
        self.named.seen.write(out)
    }

    /// Before the first file: goes on from an earlier reader's `memory`.
    pub fn resume(&mut self, memory: Memory<S::Episode>) -> Result<(), Fault> {
        self.feed.files = memory.files.into_iter().map(Place::of).collect();
        self.feed.order = memory.order;
        self.named = memory.named;
        self.unnamed = memory.unnamed;
        self.copies = memory.copies;
        self.findings = memory.findings;
        self.reading.add_accounts(memory.accounts);
        // The earlier reader may not have been told that episodes end with their file.
        if self.feed.options.episode_ids == Some(EpisodeIds::PerFile) {
            self.named.end_file(&mut self.feed)?;
        }
        Ok(())
    }

    /// Before the first file: makes this the reader of a share of the logs, which follows so many `earlier_files`.
    pub fn begin_share(&mut self, earlier_files: usize) {
        self.feed.earlier_files = earlier_files;
        self.named.seen.restart_numbers_from(earlier_files as u32);
        self.copies.defer();
    }

    /// Whether an episode may go on in the next file, so that no other reader can take that file.
    pub fn has_open_episodes(&self) -> bool {
        self.named.has_open_episodes()
            || (self.unnamed.is_open() && self.feed.options.episode_ids != Some(EpisodeIds::PerFile))
    }

    /// Whether the reader of the next `share` did with it what this one would have done.
    pub fn can_join(&self, share: &Memory<S::Episode>) -> bool {
        let agree = |own: Option<u64>, other: Option<u64>| own.zip(other).is_none_or(|(own, other)| own == other);
        !self.has_open_episodes()
            && self.feed.options.episode_ids != Some(EpisodeIds::Shared)
            && agree(self.named.first_step, share.named.first_step)
            && agree(self.unnamed.first_step, share.unnamed.first_step)
            && self.feed.order.agrees_with(&share.order)
    }

    /// Takes over from the reader of a `share` that it [can join](Self::can_join), whose `files` have these places.
    pub fn join(&mut self, mut share: Memory<S::Episode>, files: Vec<Place>) -> Result<(), Fault> {
        self.copies.join(share.copies, |file| files[file].clone())?;
        files.into_iter().try_for_each(|file| self.feed.start_file(file))?;
        self.feed.order.join(share.order);
        let mut seen = std::mem::take(&mut self.named.seen);
        seen.join(std::mem::take(&mut share.named.seen)).map_err(super::unsaved)?;
        share.named.seen = seen;
        share.named.first_step = share.named.first_step.or(self.named.first_step);
        self.named = share.named;
        self.unnamed.finish(&mut self.feed);
        share.unnamed.first_step = share.unnamed.first_step.or(self.unnamed.first_step);
        self.unnamed = share.unnamed;
        self.findings.join(&share.findings);
        self.reading.add_accounts(share.accounts);
        Ok(())
    }
}
