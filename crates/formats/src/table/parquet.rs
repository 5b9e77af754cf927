//! Parquet files, read in batches of columns. Columns of lists are left out.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescPtr;
use surestep_model::{Fault, Place};

use super::open::Extent;
use super::{Column, Opened, columns};
use crate::input::unreadable;

const CELLS_IN_A_BATCH: usize = 1 << 17;

struct Batches {
    file: SerializedFileReader<File>,
    /// The index and description of each column that is read.
    columns: Vec<(usize, ColumnDescPtr)>,
    readers: Vec<ColumnReader>,
    next_group: usize,
    rows_left: usize,
}

/// The decoder panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| "the Parquet data is damaged".to_owned())?
        .map_err(|error| error.to_string())
}

pub fn open(file: File, place: &Place, extent: &Rc<Extent>) -> std::result::Result<Opened, Fault> {
    let file = guarded(|| SerializedFileReader::new(file)).map_err(|error| unreadable(place, error))?;
    let metadata = file.metadata().file_metadata();
    extent.done.set(0);
    extent.total.set(metadata.num_rows().unsigned_abs());
    let columns: Vec<_> = metadata
        .schema_descr()
        .columns()
        .iter()
        .cloned()
        .enumerate()
        .filter(|(_, column)| column.max_rep_level() == 0)
        .collect();
    let headers = columns.iter().map(|(_, column)| column.path().string()).collect();
    let mut batches = Batches { file, columns, readers: Vec::new(), next_group: 0, rows_left: 0 };
    Ok(columns::open(headers, Box::new(std::iter::from_fn(move || guarded(|| batches.read()).transpose())), extent))
}

impl Batches {
    fn read(&mut self) -> Result<Option<Vec<Column>>> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            self.readers =
                self.columns.iter().map(|(index, _)| group.get_column_reader(*index)).collect::<Result<_>>()?;
            (self.next_group, self.rows_left) = (self.next_group + 1, group.metadata().num_rows().try_into()?);
        }
        let rows = self.rows_left.min(CELLS_IN_A_BATCH / self.columns.len().max(1) + 1);
        self.rows_left -= rows;
        self.readers
            .iter_mut()
            .zip(&self.columns)
            .map(|(reader, (_, column))| read_column(reader, column, rows))
            .collect::<Result<_>>()
            .map(Some)
    }
}

fn read_column(reader: &mut ColumnReader, column: &ColumnDescPtr, rows: usize) -> Result<Column> {
    let is_decimal = column.converted_type() == ConvertedType::DECIMAL
        || matches!(column.logical_type_ref(), Some(LogicalType::Decimal(_)));
    let decimal = |unscaled: i128| format!("{unscaled}e{}", -column.type_scale());
    let bytes = |bytes: &[u8]| match (is_decimal && bytes.len() <= 16, std::str::from_utf8(bytes)) {
        (true, _) => decimal(
            bytes.iter().fold(-i128::from(bytes.first().is_some_and(|first| *first >= 0x80)), |value, &byte| {
                value << 8 | i128::from(byte)
            }),
        ),
        (_, Ok(text)) if column.type_length() <= 0 => text.to_owned(),
        _ => bytes.iter().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}")),
    };
    let integers = |cells: Vec<Option<i64>>| {
        if is_decimal {
            Column::Texts(cells.into_iter().map(|cell| cell.map(|cell| decimal(cell.into()))).collect())
        } else {
            Column::Integers(cells)
        }
    };
    let level = column.max_def_level();
    Ok(match reader {
        ColumnReader::DoubleColumnReader(reader) => {
            Column::Doubles(cells(reader, level, rows, |cell| cell.unwrap_or(f64::NAN))?)
        }
        ColumnReader::FloatColumnReader(reader) => {
            Column::Singles(cells(reader, level, rows, |cell| cell.unwrap_or(f32::NAN))?)
        }
        ColumnReader::BoolColumnReader(reader) => integers(cells(reader, level, rows, |cell| cell.map(i64::from))?),
        ColumnReader::Int32ColumnReader(reader) => integers(cells(reader, level, rows, |cell| cell.map(i64::from))?),
        ColumnReader::Int64ColumnReader(reader) => integers(cells(reader, level, rows, |cell| cell)?),
        ColumnReader::Int96ColumnReader(reader) => {
            integers(cells(reader, level, rows, |cell| cell.map(|time| time.to_nanos()))?)
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            Column::Texts(cells(reader, level, rows, |cell| cell.map(|cell| bytes(cell.data())))?)
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            Column::Texts(cells(reader, level, rows, |cell| cell.map(|cell| bytes(cell.data())))?)
        }
    })
}

/// The next `rows` cells of a column. Only a cell at the definition level `present` has a value.
fn cells<T: DataType, C>(
    reader: &mut ColumnReaderImpl<T>,
    present: i16,
    rows: usize,
    convert: impl Fn(Option<T::T>) -> C,
) -> Result<Vec<C>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
        return Err(ParquetError::EOF("a column ends early".into()));
    }
    levels.resize(rows, present);
    let mut values = values.into_iter();
    Ok(levels.into_iter().map(|level| convert(if level == present { values.next() } else { None })).collect())
}
