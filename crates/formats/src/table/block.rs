//! Splits many lines of delimited text at once, and reads their numbers column by column.
//!
//! This serves only *regular* lines: each has one cell for every column, is not blank, and has quotes only around whole
//! cells. Cutting those at every separator gives what a CSV parser would.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use surestep_numeric::Number;

use super::cell::trimmed;
use super::{Run, Use};

/// The bytes that are searched in one step. The text is padded with as many, so that no step runs off its end.
pub const STRIDE: usize = 64;

/// What all blocks of a table share.
#[derive(Clone)]
pub struct Dialect {
    pub delimiter: u8,
    /// The use of each column.
    pub uses: Vec<Option<Use>>,
}

/// Regular lines.
#[derive(Default)]
pub struct Block {
    text: String,
    /// Where each cell starts, row by row, and where one more would.
    starts: Vec<u32>,
    width: usize,
}

impl Block {
    /// Splits whole `lines`, or gives them back unless they are regular.
    pub fn split(mut lines: Vec<u8>, dialect: &Dialect) -> Result<(Self, Run), Vec<u8>> {
        let (length, width) = (lines.len(), dialect.uses.len());
        lines.resize(length + STRIDE, 0);
        let unpadded = |mut lines: Vec<u8>| {
            lines.truncate(length);
            lines
        };
        let text = String::from_utf8(lines).map_err(|error| unpadded(error.into_bytes()))?;
        let Marks { starts, lines, has_quotes } =
            dispatch!(Level::new(), simd => find_marks(simd, text.as_bytes(), dialect.delimiter));
        let block = Self { text, starts, width };
        if !block.is_regular(lines, dialect.delimiter) || (has_quotes && !block.quotes_whole_cells()) {
            return Err(unpadded(block.text.into_bytes()));
        }
        let run = dispatch!(Level::new(), _simd => block.numbers(lines, &dialect.uses));
        Ok((block, run))
    }

    /// Its lines again.
    pub fn into_lines(self) -> Vec<u8> {
        let mut lines = self.text.into_bytes();
        lines.truncate(lines.len() - STRIDE);
        lines
    }

    /// A cell, with any quotes and spaces around it.
    #[inline]
    pub fn text(&self, row: usize, column: usize) -> &str {
        &self.text[self.span(row, column)]
    }

    /// Where a cell is, without any carriage return at the end of its line.
    #[inline(always)]
    fn span(&self, row: usize, column: usize) -> Range<usize> {
        let ends = &self.starts[row * self.width + column..][..2];
        let (start, end) = (ends[0] as usize, ends[1] as usize - 1);
        start..end - usize::from(column + 1 == self.width && self.text.as_bytes()[end - 1] == b'\r')
    }

    fn is_regular(&self, lines: usize, delimiter: u8) -> bool {
        let bytes = self.text.as_bytes();
        let ends_its_line = |row: usize| bytes[self.starts[(row + 1) * self.width] as usize - 1] == b'\n';
        let has_content = |row: usize| {
            let first = bytes[self.starts[row * self.width] as usize];
            (first.is_ascii_alphanumeric() && first != delimiter)
                || (0..self.width).any(|column| !trimmed(self.text(row, column)).is_empty())
        };
        self.starts.len() == lines * self.width + 1 && (0..lines).all(|row| ends_its_line(row) && has_content(row))
    }

    fn quotes_whole_cells(&self) -> bool {
        self.starts.windows(2).all(|ends| {
            let cell = &self.text.as_bytes()[ends[0] as usize..ends[1] as usize - 1];
            match cell.strip_suffix(b"\r").unwrap_or(cell) {
                [b'"', inside @ .., b'"'] | inside => inside.iter().all(|&byte| byte != b'"'),
            }
        })
    }

    /// The plain numbers of the columns of values, and the whole numbers of the columns of names.
    #[inline(always)]
    fn numbers(&self, rows: usize, uses: &[Option<Use>]) -> Run {
        let bytes = self.text.as_bytes();
        let mut run = Run::new(rows, uses.iter().flatten().count());
        for (column, usage) in uses.iter().enumerate() {
            match usage {
                Some(Use::Value) => {
                    // A long number is often repeated, as a reward is for each outcome of its action.
                    let mut latest_long = ("", f64::NAN);
                    for (row, number) in run.add_column(column).iter_mut().enumerate() {
                        let span = self.span(row, column);
                        if let Some(short) = short_decimal(&bytes[span.start..], span.len()) {
                            *number = short;
                            continue;
                        }
                        let cell = &self.text[span];
                        if cell != latest_long.0 {
                            latest_long = (cell, long_decimal(cell));
                        }
                        *number = latest_long.1;
                    }
                }
                Some(Use::Name) => {
                    for (row, number) in run.add_column(column).iter_mut().enumerate() {
                        let span = self.span(row, column);
                        *number = whole_name(&bytes[span.start..], span.len()).unwrap_or(f64::NAN);
                    }
                }
                Some(Use::List) | None => {}
            }
        }
        run
    }
}

struct Marks {
    starts: Vec<u32>,
    lines: usize,
    has_quotes: bool,
}

#[inline(always)]
fn find_marks<S: Simd>(simd: S, padded: &[u8], delimiter: u8) -> Marks {
    let mut starts = Vec::with_capacity(padded.len() / 4);
    starts.push(0);
    let (mut lines, mut quotes) = (0, 0);
    for (index, bytes) in padded.as_chunks::<STRIDE>().0.iter().enumerate() {
        let bytes = u8x64::from_slice(simd, bytes);
        let line_ends = bytes.simd_eq(b'\n').to_bitmask();
        let mut ends = line_ends | bytes.simd_eq(delimiter).to_bitmask();
        lines += line_ends.count_ones() as usize;
        quotes |= bytes.simd_eq(b'"').to_bitmask();
        // Writing a dozen and dropping those too many spares a branch that cannot be predicted.
        let count = starts.len() + ends.count_ones() as usize;
        while ends != 0 {
            let mut found = [0; 12];
            for start in &mut found {
                *start = (index * STRIDE) as u32 + ends.trailing_zeros() + 1;
                ends &= ends.wrapping_sub(1);
            }
            starts.extend_from_slice(&found);
        }
        starts.truncate(count);
    }
    Marks { starts, lines, has_quotes: quotes != 0 }
}

const EACH_BYTE: u64 = u64::MAX / 0xff;
const POWERS_OF_TEN: [f64; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// The first `length` of `bytes`, which are one to eight, with each digit as its value and zeros before them. Then the
/// top bit of each byte that is no digit.
#[inline(always)]
fn digits(bytes: &[u8], length: usize) -> Option<(u64, u64)> {
    if length == 0 || length > 8 {
        return None;
    }
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let digits = (word ^ (u64::from(b'0') * EACH_BYTE)) << (64 - 8 * length);
    Some((digits, (digits.wrapping_add((0x80 - 10) * EACH_BYTE) | digits) & (0x80 * EACH_BYTE)))
}

/// The number with these eight `digits`, of which the lowest byte is the first. Neighbours are joined three times.
#[inline(always)]
fn value_of(digits: u64) -> f64 {
    let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    f64::from((fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as u32)
}

/// A decimal of up to eight characters and no sign. Its digits and its power of ten are exact in doubles, so their
/// quotient is rounded correctly (Clinger, 1990).
#[inline(always)]
fn short_decimal(bytes: &[u8], length: usize) -> Option<f64> {
    let (digits, others) = digits(bytes, length)?;
    if others == 0 {
        return Some(value_of(digits));
    }
    let point = others.trailing_zeros() - 7;
    if !others.is_power_of_two() || (digits >> point) as u8 != b'.' ^ b'0' || length == 1 {
        return None;
    }
    let before = (1u64 << point) - 1;
    let joined = (digits & before) << 8 | digits & !(before << 8 | 0xff);
    Some(value_of(joined) / POWERS_OF_TEN[7 - point as usize / 8])
}

/// Any other number, or NaN.
fn long_decimal(cell: &str) -> f64 {
    let may_be_number = cell.starts_with(|first: char| first.is_ascii_digit() || first == '-');
    may_be_number.then(|| f64::parse(cell).ok()).flatten().unwrap_or(f64::NAN)
}

#[inline(always)]
fn whole(bytes: &[u8], length: usize) -> Option<f64> {
    let (digits, others) = digits(bytes, length)?;
    if others == 0 { Some(value_of(digits)) } else { None }
}

/// A name of up to 15 digits with no leading zero.
#[inline(always)]
fn whole_name(bytes: &[u8], length: usize) -> Option<f64> {
    match length {
        2.. if bytes[0] == b'0' => None,
        9..=15 => Some(whole(bytes, length - 8)? * 1e8 + whole(&bytes[length - 8..], 8)?),
        _ => whole(bytes, length),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_cells_read_as_the_standard_library_reads_them() {
        let letters = b"0123456789900..-/:e";
        let mut decimals = 0;
        for index in 0..200_000u64 {
            let hash = |salt| twox_hash::XxHash64::oneshot(salt, &index.to_le_bytes()) as usize;
            let length = hash(99) % 17;
            let bytes: Vec<u8> = (0..32).map(|salt| letters[hash(salt) % letters.len()]).collect();
            let cell = std::str::from_utf8(&bytes[..length]).unwrap();
            let is_short = length <= 8 && !cell.contains(['-', 'e']);
            assert_eq!(short_decimal(&bytes, length), cell.parse().ok().filter(|_| is_short), "{cell}");
            let whole = cell.parse::<u64>().ok().filter(|whole| whole.to_string() == cell && length <= 15);
            assert_eq!(whole_name(&bytes, length), whole.map(|whole| whole as f64), "{cell}");
            decimals += usize::from(short_decimal(&bytes, length).is_some_and(|value| value.fract() != 0.0));
        }
        assert!(decimals > 5_000);
    }
}
