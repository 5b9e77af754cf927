//! Rows out of batches of typed columns.

use std::cell::OnceCell;
use std::fmt::{Display, Write};
use std::rc::Rc;

use csv::StringRecord;
use surestep_model::{Fault, Place};

use super::cell::DecimalMark;
use super::open::Extent;
use super::{Opened, Source};
use crate::input::unreadable;

/// Part of a column. A missing value is `None`, or NaN.
#[derive(Clone, Debug)]
pub enum Column {
    /// Doubles.
    Doubles(Vec<f64>),
    /// Single-precision floats. Each stands for its shortest decimal, as it would in a CSV file.
    Singles(Vec<f32>),
    /// Integers, and truth values as 0 and 1.
    Integers(Vec<Option<i64>>),
    /// Text.
    Texts(Vec<Option<String>>),
}

impl Column {
    fn length(&self) -> usize {
        match self {
            Self::Doubles(cells) => cells.len(),
            Self::Singles(cells) => cells.len(),
            Self::Integers(cells) => cells.len(),
            Self::Texts(cells) => cells.len(),
        }
    }

    fn to_text(&self) -> StringRecord {
        fn written<T: Display>(cells: impl Iterator<Item = Option<T>>) -> StringRecord {
            let (mut record, mut text) = (StringRecord::new(), String::new());
            for cell in cells {
                text.clear();
                cell.into_iter().for_each(|cell| write!(text, "{cell}").expect("a string takes any text"));
                record.push_field(&text);
            }
            record
        }
        match self {
            Self::Doubles(cells) => written(cells.iter().map(|cell| Some(cell).filter(|cell| !cell.is_nan()))),
            Self::Singles(cells) => written(cells.iter().map(|cell| Some(cell).filter(|cell| !cell.is_nan()))),
            Self::Integers(cells) => written(cells.iter().copied()),
            Self::Texts(cells) => written(cells.iter().map(Option::as_ref)),
        }
    }
}

pub type Batches = Box<dyn Iterator<Item = Result<Vec<Column>, String>>>;

struct Columns {
    batches: Batches,
    width: usize,
    /// Each column of the current batch, and its text once that is asked for.
    batch: Vec<(Column, OnceCell<StringRecord>)>,
    length: usize,
    row: usize,
    extent: Rc<Extent>,
}

pub fn open(headers: Vec<String>, batches: Batches, extent: &Rc<Extent>) -> Opened {
    let source =
        Columns { batches, width: headers.len(), batch: Vec::new(), length: 0, row: 0, extent: extent.clone() };
    Opened { source: Box::new(source), headers, header_line: None, mark: DecimalMark::default() }
}

impl Source for Columns {
    fn advance(&mut self, place: &Place) -> Result<Option<u64>, Fault> {
        self.row += 1;
        while self.row >= self.length {
            let Some(batch) = self.batches.next().transpose().map_err(|error| unreadable(place, error))? else {
                return Ok(None);
            };
            (self.row, self.length) = (0, batch.first().map_or(0, Column::length));
            if batch.len() != self.width || batch.iter().any(|column| column.length() != self.length) {
                return Err(place.fault("the columns differ in length", "give every column one value for each row"));
            }
            self.batch = batch.into_iter().map(|column| (column, OnceCell::new())).collect();
        }
        self.extent.done.set(self.extent.done.get() + 1);
        Ok(Some(self.extent.done.get()))
    }

    fn text(&self, column: usize) -> &str {
        let (cells, text) = &self.batch[column];
        &text.get_or_init(|| cells.to_text())[self.row]
    }

    fn double(&self, column: usize) -> Option<f64> {
        match &self.batch[column].0 {
            Column::Doubles(cells) => Some(cells[self.row]).filter(|cell| cell.is_finite()),
            Column::Integers(cells) => cells[self.row].map(|cell| cell as f64),
            Column::Singles(_) | Column::Texts(_) => None,
        }
    }
}

/// Whether a column is a cost: `cost` or `cost_<anything>`.
pub fn is_cost(name: &str) -> bool {
    name == "cost" || name.starts_with("cost_")
}
