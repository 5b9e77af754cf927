//! Notices a log that shares more of its costs with earlier ones than chance explains: a slice, a subset, or a copy that
//! was sorted, rounded or stripped of columns.
//!
//! If a sample of n values has f₂ values that occur twice, an independent sample of m hits about 2f₂·m/n of the values that
//! occur once (Good, 1953). A copy hits nearly all of them. Costs that take few values have none that occur once, and so
//! are never suspected. The values are single rows, and for large logs runs of three.

use foldhash::HashMap;

use super::hash;

/// Past this many values, only those whose hashes start with more zeros are kept. Every log keeps the same ones.
const MOST_VALUES: usize = 1 << 15;
/// Hits count as an overlap from this many times those expected, and this many more.
const TIMES_EXPECTED: f64 = 5.0;
const FEWEST_HITS: f64 = 8.0;
/// The binary digits that are dropped from single precision, so that a rounded copy agrees.
const DROPPED_DIGITS: u32 = 7;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[serde(into = "(u64, usize)", from = "(u64, usize)")]
struct Seen {
    count: u64,
    /// The first log that had it.
    log: usize,
}

impl From<Seen> for (u64, usize) {
    fn from(Seen { count, log }: Seen) -> Self {
        (count, log)
    }
}

impl From<(u64, usize)> for Seen {
    fn from((count, log): (u64, usize)) -> Self {
        Self { count, log }
    }
}

/// A sample of the distinct values, with how often each occurs.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Sketch {
    values: HashMap<u64, Seen>,
    leading_zeros: u32,
    total: u64,
}

fn is_beyond_chance(hits: usize, expected: f64) -> bool {
    hits as f64 >= FEWEST_HITS + TIMES_EXPECTED * expected
}

impl Sketch {
    fn add(&mut self, hash: u64, seen: Seen) {
        if hash.leading_zeros() >= self.leading_zeros {
            self.values.entry(hash).or_insert(Seen { count: 0, ..seen }).count += seen.count;
        }
        if self.values.len() > MOST_VALUES {
            self.thin(self.leading_zeros + 1);
        }
    }

    fn thin(&mut self, leading_zeros: u32) {
        if leading_zeros > self.leading_zeros {
            self.leading_zeros = leading_zeros;
            self.values.retain(|hash, _| hash.leading_zeros() >= leading_zeros);
        }
    }

    /// Adds a `later` log, which has the index `log`. Returns the earlier log that it overlaps, if there is one.
    fn absorb(&mut self, mut later: Self, log: usize, is_in_folder: bool) -> Option<usize> {
        self.thin(later.leading_zeros);
        later.thin(self.leading_zeros);
        let later_is_larger = later.total > self.total;
        let (larger, smaller) = if later_is_larger { (&later, &*self) } else { (&*self, &later) };
        let twice = larger.values.values().filter(|seen| seen.count == 2).count();
        let expected = 2.0 * (twice + 1) as f64 * smaller.total as f64 / larger.total.max(1) as f64;
        let is_hit = |hash: &&u64| larger.values.get(hash).is_some_and(|seen| seen.count == 1);
        let mut hit_logs: Vec<usize> = smaller.values.keys().filter(is_hit).map(|hash| self.values[hash].log).collect();
        hit_logs.sort_unstable();
        let most_hit = hit_logs.chunk_by(usize::eq).max_by_key(|hits| hits.len());
        let overlapped = most_hit
            .filter(|_| is_beyond_chance(hit_logs.len(), expected))
            .filter(|hits| !is_in_folder || is_beyond_chance(hits.len(), self.expected_between(hits[0], &later)))
            .map(|hits| hits[0]);
        self.total += later.total;
        later.values.into_iter().for_each(|(hash, seen)| self.add(hash, Seen { log, ..seen }));
        overlapped
    }

    /// The hits that chance gives between one earlier `log` and a `later` one, judged by their own repeats. A few
    /// files of a folder may share a list of costs that the rest lack, and all files together then understate it.
    fn expected_between(&self, log: usize, later: &Self) -> f64 {
        let of_both = self.values.values().filter(|seen| seen.log == log).chain(later.values.values());
        2.0 * (of_both.filter(|seen| seen.count >= 2).count() + 1) as f64
    }
}

/// The costs and rewards of one log, or of several.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Values {
    rows: Sketch,
    runs: Sketch,
    latest: [u64; 2],
}

impl Values {
    /// Adds a row.
    pub fn add(&mut self, amounts: &[f64]) {
        let rounded =
            |amount: &f64| ((*amount + 0.0) as f32).to_bits().wrapping_add(1 << (DROPPED_DIGITS - 1)) >> DROPPED_DIGITS;
        let row = amounts.iter().fold(0, |row, amount| hash::of_number(row, rounded(amount).into()));
        // A sum is the same when the rows are reversed.
        let run = hash::of_number(0, self.latest.into_iter().fold(row, u64::wrapping_add));
        self.latest = [self.latest[1], row];
        for (sketch, hash) in [(&mut self.rows, row), (&mut self.runs, run)] {
            sketch.total += 1;
            sketch.add(hash, Seen { count: 1, log: 0 });
        }
    }

    /// Adds a `later` log, which has the index `log`. Returns the index of the earlier log that it overlaps, if there is one.
    pub fn absorb(&mut self, later: Self, log: usize, is_in_folder: bool) -> Option<usize> {
        let by_rows = self.rows.absorb(later.rows, log, is_in_folder);
        self.runs.absorb(later.runs, log, is_in_folder).or(by_rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(seed: u64, count: u64, kinds: u64) -> Vec<f64> {
        (0..count).map(|at| (hash::of_number(hash::of_number(0, seed), at) % kinds) as f64 / kinds as f64).collect()
    }

    fn overlaps(logs: &[&[f64]]) -> bool {
        overlaps_in(logs, false)
    }

    fn overlaps_in(logs: &[&[f64]], is_folder: bool) -> bool {
        let mut all = Values::default();
        logs.iter().enumerate().any(|(index, costs)| {
            let mut log = Values::default();
            costs.iter().for_each(|&cost| log.add(&[cost]));
            all.absorb(log, index, is_folder).is_some()
        })
    }

    #[test]
    fn independent_logs_are_never_suspected_however_many_values_their_costs_take() {
        for kinds in [2, 5, 12, 40, 200, 3_000, 100_000, 1 << 40] {
            for seed in 0..30 {
                let logs = [50, 400, 3_000, 400].map(|count| draws(4 * seed + count + kinds, count, kinds));
                let last = draws(u64::MAX - seed, 400, kinds);
                assert!(!overlaps(&[&logs[0], &logs[1], &logs[2], &last]), "{kinds} kinds, seed {seed}");
            }
        }
    }

    #[test]
    fn a_folder_whose_parts_have_their_own_lists_of_costs_is_not_suspected() {
        let part = |at: u64| {
            let kinds = [2, 10, 30, 100, 1_000][at as usize / 20 % 5];
            draws(at, 1 + hash::of_number(0, at) % 90, kinds).iter().map(|cost| cost + (at / 20) as f64).collect()
        };
        let parts: Vec<Vec<f64>> = (0..4_000).map(part).collect();
        let parts: Vec<&[f64]> = parts.iter().map(Vec::as_slice).collect();
        assert!(!overlaps_in(&parts, true) && overlaps_in(&parts, false));
    }

    #[test]
    fn a_slice_a_shuffle_and_a_rounded_copy_are_noticed() {
        let small = draws(0, 600, 1 << 40);
        let mut sorted = small.clone();
        sorted.sort_by(f64::total_cmp);
        let rounded: Vec<f64> = small.iter().map(|cost| (cost * 1e7).round() / 1e7).collect();
        for copy in [&small[150..200], &sorted, &rounded] {
            assert!(overlaps(&[&small, copy]) && overlaps(&[copy, &small]));
            assert!(overlaps_in(&[&small, copy], true) && overlaps_in(&[copy, &small], true));
        }
        let large = draws(1, 400_000, 1 << 40);
        assert!(overlaps(&[&large[..300_000], &large[280_000..]]));
        assert!(overlaps_in(&[&large[..300_000], &large[280_000..]], true));
    }
}
