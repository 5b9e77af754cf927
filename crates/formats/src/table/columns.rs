//! Rows out of batches of typed columns.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::{Display, Write};
use std::rc::Rc;

use csv::StringRecord;
use surestep_model::{Fault, NameKind, Place};

use super::open::Extent;
use super::{ColumnKind, Opened, Run, Source, Use};
use crate::bytes::unreadable;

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
    /// Text in one piece, which spares an allocation for each cell. A missing value is empty.
    Joined {
        /// One cell after another.
        text: String,
        /// Where each cell starts, and where the last ends.
        starts: Vec<usize>,
    },
}

impl Column {
    /// Half-precision floats, given as their bits. Each stands for its shortest decimal.
    pub fn halves(bits: impl Iterator<Item = Option<u16>>) -> Self {
        Self::Doubles(bits.map(|bits| bits.map_or(f64::NAN, crate::arrays::half_as_decimal)).collect())
    }

    /// Integers of any width and sign.
    pub fn whole(cells: Vec<Option<i128>>) -> Self {
        let narrowed = cells.iter().map(|cell| cell.map(i64::try_from).transpose()).collect::<Result<_, _>>();
        narrowed.map_or_else(|_| Self::decimals(cells.into_iter(), 0), Self::Integers)
    }

    /// Decimals, given as their digits and the number of those that follow the point.
    pub fn decimals(digits: impl Iterator<Item = Option<impl Display>>, scale: i32) -> Self {
        let written = |digits: String| {
            let (sign, digits) = digits.strip_prefix('-').map_or(("", digits.as_str()), |rest| ("-", rest));
            let Ok(scale) = usize::try_from(scale) else { return format!("{sign}{digits}e{}", -scale) };
            let padded = format!("{digits:0>width$}", width = scale + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            format!("{sign}{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        Self::Texts(digits.map(|digits| digits.map(|digits| written(digits.to_string()))).collect())
    }

    /// Dates, given as days since 1970. Each is written with its year first, as it would be in a CSV file.
    pub fn dates(days: impl Iterator<Item = Option<i32>>) -> Self {
        Self::Texts(days.map(|day| day.map(|day| super::calendar::date_text(day.into()))).collect())
    }

    /// Binary names, such as UUIDs. Those that are not plain words are written in hexadecimal, so none is altered.
    pub fn binary<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Self {
        let written = |bytes: &[u8]| match std::str::from_utf8(bytes) {
            Ok(text) if super::cell::trimmed(text) == text && !text.contains(char::is_control) => text.to_owned(),
            _ => bytes.iter().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}")),
        };
        Self::Texts(cells.map(|cell| cell.map(written)).collect())
    }

    /// Text, from its bytes.
    pub fn joined<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Self {
        let (mut text, mut starts) = (String::new(), vec![0]);
        let mut latest = (&b""[..], Cow::Borrowed(""));
        for cell in cells.map(Option::unwrap_or_default) {
            // An episode's name is the same for many rows.
            if cell.is_empty() || cell != latest.0 {
                latest = (cell, String::from_utf8_lossy(cell));
            }
            text.push_str(&latest.1);
            starts.push(text.len());
        }
        Self::Joined { text, starts }
    }

    /// The number of cells.
    pub fn length(&self) -> usize {
        match self {
            Self::Doubles(cells) => cells.len(),
            Self::Singles(cells) => cells.len(),
            Self::Integers(cells) => cells.len(),
            Self::Texts(cells) => cells.len(),
            Self::Joined { starts, .. } => starts.len().saturating_sub(1),
        }
    }

    pub(super) fn to_text(&self) -> StringRecord {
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
            Self::Joined { text, starts } => written(starts.windows(2).map(|ends| text.get(ends[0]..ends[1]))),
        }
    }
}

/// Consecutive rows of a table.
pub struct Batch {
    /// The number of rows.
    pub rows: usize,
    /// Each column that was wanted, in its place.
    pub columns: Vec<Option<Column>>,
}

/// A table that comes in batches of columns.
pub trait Batches {
    /// The next rows, if there are any, or why they cannot be read. `wanted` is the same on every call.
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Batch>, String>;
}

struct Columns {
    batches: Box<dyn Batches>,
    wanted: Vec<bool>,
    /// Each wanted column of the current batch, and its text once that is asked for.
    batch: Vec<Option<(Column, OnceCell<StringRecord>)>>,
    extent: Rc<Extent>,
}

pub fn open(columns: Vec<(String, ColumnKind)>, batches: Box<dyn Batches>, extent: &Rc<Extent>) -> Opened {
    let (headers, kinds): (Vec<String>, Vec<ColumnKind>) = columns.into_iter().unzip();
    let wanted = kinds.iter().map(|kind| *kind != ColumnKind::Lists).collect();
    let source = Columns { batches, wanted, batch: Vec::new(), extent: extent.clone() };
    Opened { kinds, ..Opened::new(Box::new(source), headers) }
}

impl Source for Columns {
    fn advance(&mut self, place: &Place, run: &mut Run) -> Result<Option<u64>, Fault> {
        loop {
            let Some(Batch { rows, columns }) =
                self.batches.next(&self.wanted).map_err(|error| unreadable(place, error))?
            else {
                return Ok(None);
            };
            if columns.len() != self.wanted.len() || columns.iter().flatten().any(|column| column.length() != rows) {
                return Err(place.fault("the columns differ in length", "give every column one value for each row"));
            }
            if rows > 0 {
                *run = numbers(rows, &columns);
                self.batch = columns.into_iter().map(|column| column.map(|column| (column, OnceCell::new()))).collect();
                return Ok(Some(1 + self.extent.done.replace(self.extent.done.get() + rows as u64)));
            }
        }
    }

    fn text(&self, row: usize, column: usize) -> &str {
        match &self.batch[column] {
            Some((Column::Texts(cells), _)) => cells[row].as_deref().unwrap_or_default(),
            Some((Column::Joined { text, starts }, _)) => text.get(starts[row]..starts[row + 1]).unwrap_or_default(),
            Some((cells, text)) => &text.get_or_init(|| cells.to_text())[row],
            None => "",
        }
    }

    fn stored_kind(&self, column: usize) -> Option<NameKind> {
        Some(match self.batch.get(column)?.as_ref()?.0 {
            Column::Doubles(_) | Column::Singles(_) => NameKind::Double,
            Column::Integers(_) => NameKind::Whole,
            Column::Texts(_) | Column::Joined { .. } => NameKind::Text,
        })
    }

    fn focus(&mut self, uses: &[Option<Use>]) {
        self.wanted = uses.iter().map(Option::is_some).collect();
    }
}

fn numbers(rows: usize, columns: &[Option<Column>]) -> Run {
    let mut run = Run::new(rows, columns.iter().flatten().count());
    for (at, column) in columns.iter().enumerate() {
        match column {
            Some(Column::Doubles(cells)) => run.add_column(at).copy_from_slice(cells),
            Some(Column::Integers(cells)) => {
                let pairs = run.add_column(at).iter_mut().zip(cells);
                pairs.for_each(|(number, cell)| *number = cell.map_or(f64::NAN, |cell| cell as f64));
            }
            Some(Column::Singles(_) | Column::Texts(_) | Column::Joined { .. }) | None => {}
        }
    }
    run
}
