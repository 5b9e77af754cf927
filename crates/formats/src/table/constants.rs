//! Adds columns that have one value in every row, as the `key=value` folders around a file do.

use surestep_model::{Fault, NameKind, Place};

use super::{ColumnKind, Run, Source, Table, Use, normalize_header};

struct WithConstants {
    own: Box<dyn Source>,
    own_width: usize,
    values: Vec<String>,
}

impl Source for WithConstants {
    fn advance(&mut self, place: &Place, run: &mut Run) -> Result<Option<u64>, Fault> {
        self.own.advance(place, run)
    }

    fn text(&self, row: usize, column: usize) -> &str {
        column.checked_sub(self.own_width).map_or_else(|| self.own.text(row, column), |added| &self.values[added])
    }

    fn stored_kind(&self, column: usize) -> Option<NameKind> {
        (column < self.own_width).then(|| self.own.stored_kind(column))?
    }

    fn focus(&mut self, uses: &[Option<Use>]) {
        self.own.focus(&uses[..self.own_width]);
    }

    fn late_keys(&self) -> Vec<(String, u64)> {
        self.own.late_keys()
    }
}

impl Table {
    /// Before the first row: adds a last column for each header and value, unless there is one with that header.
    pub(crate) fn with_constants(mut self, constants: Vec<(String, String)>) -> Self {
        let own_width = self.headers.len();
        let mut values = Vec::new();
        for (header, value) in constants {
            let plain = normalize_header(&header);
            if !self.headers[..own_width].contains(&plain) {
                self.headers.push(plain);
                self.written_headers.push(header);
                self.kinds.push(ColumnKind::Data);
                values.push(value);
            }
        }
        if !values.is_empty() {
            self.source = Box::new(WithConstants { own: self.source, own_width, values });
        }
        self
    }
}
