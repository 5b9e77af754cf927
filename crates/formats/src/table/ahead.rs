//! Looks at the rows after the current one, as far as its run goes, so that a reader can take them column by column.

use super::{Table, as_whole_name, cell, flag};

/// How the current row's name in a column is compared.
enum Name<'a> {
    /// By the column's numbers.
    Whole(&'a [f64]),
    /// By its column and its text.
    Text(usize, &'a str),
}

impl Table {
    /// How many of the next rows repeat the current row's names in these `columns` to the letter.
    #[inline]
    pub(crate) fn rows_named_alike<const COUNT: usize>(&self, columns: [usize; COUNT]) -> usize {
        let current = |column: usize| match self.whole_name(column).and(self.run.column(column)) {
            Some(wholes) => Name::Whole(wholes),
            None => Name::Text(column, self.source.text(self.row, column)),
        };
        let names = columns.map(current);
        let is_alike = |row: usize, name: &Name<'_>| match *name {
            Name::Whole(wholes) => wholes[row].to_bits() == wholes[self.row].to_bits(),
            Name::Text(column, text) => self.source.text(row, column) == text,
        };
        (self.row + 1..self.run.rows).take_while(|&row| names.iter().all(|name| is_alike(row, name))).count()
    }

    /// The [whole names](Self::whole_name) of the next `count` rows, up to the first that is none.
    #[inline]
    pub(crate) fn whole_names_ahead(&self, column: usize, count: usize) -> impl Iterator<Item = u64> {
        let numbers = self.run.column(column).filter(|_| self.holds_names(column)).unwrap_or_default();
        numbers.iter().skip(self.row + 1).take(count).map_while(|&number| as_whole_name(number))
    }

    /// The numbers of the next `count` rows. Any that is not finite has to be read from its text.
    #[inline]
    pub(crate) fn numbers_ahead(&self, column: usize, count: usize) -> Option<&[f64]> {
        self.run.column(column).filter(|_| self.mark.is_point())?.get(self.row + 1..)?.get(..count)
    }

    /// How many of the next `count` rows have this `truth` in `column` before one does not.
    #[inline]
    pub(crate) fn rows_flagged(&self, column: usize, truth: bool, count: usize) -> usize {
        let has_it = |&row: &usize| match self.run.number(row, column) {
            Some(number) => number == f64::from(truth),
            None => flag(cell::trimmed(self.source.text(row, column))) == Some(truth),
        };
        (self.row + 1..self.row + 1 + count).take_while(has_it).count()
    }

    /// Moves on by `count` rows of the run.
    #[inline]
    pub(crate) fn skip(&mut self, count: usize) {
        self.row += count;
        self.line += count as u64;
    }
}
