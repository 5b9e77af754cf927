//! A sparse matrix in compressed rows.

use crate::Number;

/// A sparse matrix, built row by row. It is square unless it is only multiplied.
#[derive(Clone, Debug)]
pub struct Sparse<N> {
    starts: Vec<usize>,
    entries: Vec<(usize, N)>,
}

impl<N: Number> Sparse<N> {
    /// Builds the matrix from each row's (column, value) pairs. Values in one column add up, and zeros are dropped.
    pub fn from_rows(rows: impl IntoIterator<Item = Vec<(usize, N)>>) -> Self {
        let mut matrix = Self { starts: vec![0], entries: Vec::new() };
        for mut row in rows {
            row.sort_by_key(|(column, _)| *column);
            row.dedup_by(|(column, value), (kept_column, kept)| {
                let same = column == kept_column;
                if same {
                    *kept += &*value;
                }
                same
            });
            matrix.entries.extend(row.into_iter().filter(|(_, value)| *value != N::ZERO));
            matrix.starts.push(matrix.entries.len());
        }
        matrix
    }

    /// The diagonal matrix with these entries.
    pub fn diagonal(entries: &[N]) -> Self {
        Self::from_rows(entries.iter().enumerate().map(|(at, value)| vec![(at, value.clone())]))
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    /// The (column, value) pairs of one row.
    pub fn row(&self, row: usize) -> &[(usize, N)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// Every (row, column, value).
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, &N)> {
        (0..self.size()).flat_map(|row| self.row(row).iter().map(move |(column, value)| (row, *column, value)))
    }

    /// The matrix with `change` applied to each entry that is not zero.
    pub fn map<M: Number>(&self, change: impl Fn(&N) -> M) -> Sparse<M> {
        Sparse::from_rows((0..self.size()).map(|row| self.row(row).iter().map(|(at, x)| (*at, change(x))).collect()))
    }

    /// The transpose.
    pub fn transposed(&self) -> Self {
        let mut rows = vec![Vec::new(); self.size()];
        self.entries().for_each(|(row, column, value)| rows[column].push((row, value.clone())));
        Self::from_rows(rows)
    }

    /// `I − factor · self`.
    pub fn identity_minus(&self, factor: &N) -> Self {
        Self::from_rows((0..self.size()).map(|row| {
            let scaled = self.row(row).iter().map(|(column, value)| (*column, -(value.clone() * factor)));
            scaled.chain([(row, N::ONE)]).collect()
        }))
    }

    /// The matrix with every row and column outside `kept` set to zero.
    pub fn restricted(&self, kept: &[bool]) -> Self {
        Self::from_rows(
            (0..self.size())
                .map(|row| self.row(row).iter().filter(|(column, _)| kept[row] && kept[*column]).cloned().collect()),
        )
    }

    /// `self · vector`.
    pub fn apply(&self, vector: &[N]) -> Vec<N> {
        let entry = |row| N::total(self.row(row).iter().map(|(column, value)| value.clone() * &vector[*column]));
        (0..self.size()).map(entry).collect()
    }

    /// Which rows can be reached from `roots` along entries that are not zero.
    pub fn reachable(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut seen = vec![false; self.size()];
        self.mark_reachable(&mut seen, roots);
        seen
    }

    /// Marks what can be reached from `roots` without passing a row that is already marked.
    pub fn mark_reachable(&self, seen: &mut [bool], roots: impl IntoIterator<Item = usize>) {
        let mut waiting: Vec<usize> = roots.into_iter().collect();
        while let Some(row) = waiting.pop() {
            if !std::mem::replace(&mut seen[row], true) {
                waiting.extend(self.row(row).iter().map(|(column, _)| *column));
            }
        }
    }
}
