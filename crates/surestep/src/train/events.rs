//! TensorBoard's event file: a first record with the version, and then one for each iterate.
//!
//! TensorBoard follows a file as it grows, so this one is appended to. It never runs ahead of the checkpoint.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::protobuf::Message;

pub const EVENTS: &str = "events.out.tfevents.surestep";
/// A record is its length and a checksum, its data, and another checksum.
const HEAD_BYTES: usize = 12;
const TAIL_BYTES: usize = 4;

fn masked_checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn record(data: &[u8]) -> Vec<u8> {
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &masked_checksum(&length), data, &masked_checksum(data)].concat()
}

/// The length of the record that `bytes` begin with, if it is whole.
fn whole_record(bytes: &[u8]) -> Option<usize> {
    let length = usize::try_from(u64::from_le_bytes(*bytes.first_chunk()?)).ok()?;
    let data = bytes.get(HEAD_BYTES..HEAD_BYTES.checked_add(length)?)?;
    bytes.starts_with(&record(data)).then_some(HEAD_BYTES + length + TAIL_BYTES)
}

/// An `Event` of TensorFlow's `event.proto`, with its time.
fn event(time: SystemTime) -> Message {
    Message::default().double(1, time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64())
}

pub struct Events {
    file: File,
    /// The iterates in the file.
    pub count: usize,
}

impl Events {
    /// Opens the file after at most `iterates` of them. What a kill left half written is dropped.
    pub fn open(path: &Path, iterates: usize) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let mut bytes = Vec::new();
        (&file).take(file.metadata()?.len()).read_to_end(&mut bytes)?;
        let mut end = 0;
        let mut records = 0;
        while let Some(length) = whole_record(&bytes[end..]).filter(|_| records <= iterates) {
            end += length;
            records += 1;
        }
        file.set_len(end as u64)?;
        file.seek(SeekFrom::End(0))?;
        if records == 0 {
            file.write_all(&record(&event(SystemTime::now()).bytes(3, "brain.Event:2").0))?;
        }
        Ok(Self { file, count: records.saturating_sub(1) })
    }

    /// Adds an iterate, with a value for each tag.
    pub fn add(&mut self, time: SystemTime, step: u64, values: impl Iterator<Item = (String, f64)>) -> io::Result<()> {
        let scalar = |(tag, value): (String, f64)| Message::default().bytes(1, tag).single(2, value as f32);
        let summary = values.map(scalar).fold(Message::default(), |summary, scalar| summary.message(1, scalar));
        self.file.write_all(&record(&event(time).number(2, step).message(5, summary).0))?;
        self.count += 1;
        Ok(())
    }
}
