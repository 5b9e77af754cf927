//! Rows that a format hands over together, with their numbers already read.

/// Rows on consecutive lines.
#[derive(Default)]
pub struct Run {
    pub rows: usize,
    /// Where the numbers of each column start.
    starts: Vec<usize>,
    /// One column after another. A cell that must be read from its text has NaN.
    numbers: Vec<f64>,
}

/// Past the end of any run's numbers.
const NO_NUMBERS: usize = usize::MAX / 2;

impl Run {
    /// So many `rows`, with room for the numbers of so many `columns`.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, starts: Vec::new(), numbers: Vec::with_capacity(rows * columns) }
    }

    /// The place for the numbers of a `column` that comes after those so far.
    #[inline]
    pub fn add_column(&mut self, column: usize) -> &mut [f64] {
        let start = self.numbers.len();
        self.starts.resize(column, NO_NUMBERS);
        self.starts.push(start);
        self.numbers.resize(start + self.rows, f64::NAN);
        &mut self.numbers[start..]
    }

    /// The numbers of a `column`, if they have been read.
    #[inline]
    pub fn column(&self, column: usize) -> Option<&[f64]> {
        self.numbers.get(*self.starts.get(column)?..)?.get(..self.rows)
    }

    /// The finite number in a cell, if it has been read.
    #[inline(always)]
    pub fn number(&self, row: usize, column: usize) -> Option<f64> {
        self.numbers.get(self.starts.get(column)? + row).copied().filter(|number| number.is_finite())
    }
}
