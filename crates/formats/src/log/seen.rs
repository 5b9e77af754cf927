//! Notices an episode's name that comes back, in memory that does not grow with the log.
//!
//! Rising whole numbers are kept as runs. Other names are kept as 81-bit hashes, which go to temporary files when
//! there are many and are compared at the end.

use std::io::{self, BufWriter, Read, Seek, Write};

use tempfile::SpooledTempFile;

use super::{hash, restore, store};
use crate::table::Key;

const MOST_RUNS: usize = 1 << 20;
const PARTS: usize = 128;
const PART_BYTES_IN_MEMORY: usize = 1 << 17;
/// The low bits of a record say where the name was seen.
const POSITION_BITS: u32 = 54;

#[derive(Default)]
pub struct Seen {
    /// The first and last number of each run.
    runs: Vec<(u64, u64)>,
    parts: Vec<BufWriter<SpooledTempFile>>,
    /// How often the numbers have started over.
    restarts: u32,
}

impl Seen {
    /// Lets numbers be used again. Other names stay taken.
    pub fn restart_numbers(&mut self) {
        self.runs.clear();
        self.restarts += 1;
    }

    /// For the reader of a share of the logs: passes over the restarts that earlier files may have had.
    pub fn restart_numbers_from(&mut self, restarts: u32) {
        self.restarts = restarts;
    }

    fn part(&mut self, index: usize) -> &mut BufWriter<SpooledTempFile> {
        self.parts.resize_with(PARTS, || BufWriter::new(SpooledTempFile::new(PART_BYTES_IN_MEMORY)));
        &mut self.parts[index % PARTS]
    }

    /// Writes the runs and the length of each part, and then the parts.
    pub fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let lengths = self.parts.iter_mut().map(Seek::stream_position).collect::<io::Result<Vec<u64>>>()?;
        store(&(&self.runs, self.restarts, lengths), out)?;
        for part in &mut self.parts {
            part.rewind()?;
            io::copy(part.get_mut(), out)?;
        }
        Ok(())
    }

    pub fn read(bytes: &mut dyn Read) -> io::Result<Self> {
        let (runs, restarts, lengths): (_, _, Vec<u64>) = restore(bytes)?;
        let mut seen = Self { runs, parts: Vec::new(), restarts };
        for (index, length) in lengths.into_iter().enumerate() {
            io::copy(&mut (&mut *bytes).take(length), seen.part(index))?;
        }
        Ok(seen)
    }

    /// Adds the names of `later` files, in which the numbers started over.
    pub fn join(&mut self, later: Self) -> io::Result<()> {
        self.restarts = later.restarts;
        for (index, mut part) in later.parts.into_iter().enumerate() {
            part.rewind()?;
            io::copy(part.get_mut(), self.part(index))?;
        }
        Ok(())
    }

    /// Records that an episode starts at `position`. Returns `false` if its name is already known to be a repeat.
    #[inline]
    pub fn insert(&mut self, name: &Key<'_>, position: u64) -> io::Result<bool> {
        if let Key::Whole(number) = *name {
            let has_room = self.runs.len() < MOST_RUNS;
            match self.runs.last_mut() {
                Some((_, last)) if has_room && number.checked_sub(1) == Some(*last) => *last = number,
                last if has_room && last.as_ref().is_none_or(|(_, last)| number > *last) => {
                    self.runs.push((number, number))
                }
                _ => {
                    let run = self.runs.get(self.runs.partition_point(|(_, last)| *last < number));
                    return if run.is_some_and(|(first, _)| *first <= number) {
                        Ok(false)
                    } else {
                        self.insert_hashed((&name.text(), self.restarts + 1), position)
                    };
                }
            }
            return Ok(true);
        }
        self.insert_hashed((&name.text(), 0), position)
    }

    fn insert_hashed(&mut self, (name, round): (&str, u32), position: u64) -> io::Result<bool> {
        let [high, low] = [0, 1].map(|salt| hash::of_text(2 * u64::from(round) + salt, name));
        let record = u128::from(high) << 64 | u128::from(low >> POSITION_BITS << POSITION_BITS | position);
        self.part(low as usize).write_all(&record.to_le_bytes()).map(|()| true)
    }

    /// The positions of the earliest repeat among the hashed names, and of the start that it repeats.
    pub fn into_first_repeat(self) -> io::Result<Option<[u64; 2]>> {
        let (mut repeats, mut bytes) = (Vec::new(), Vec::new());
        for part in self.parts {
            let mut file = part.into_inner()?;
            bytes.clear();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            let mut records: Vec<u128> = bytes.as_chunks().0.iter().copied().map(u128::from_le_bytes).collect();
            records.sort_unstable();
            let pairs = records.windows(2).filter(|pair| pair[0] >> POSITION_BITS == pair[1] >> POSITION_BITS);
            repeats.extend(
                pairs.map(|pair| [pair[1], pair[0]].map(|record| record as u64 & ((1 << POSITION_BITS) - 1))).min(),
            );
        }
        Ok(repeats.into_iter().min())
    }
}
