//! Parquet files, read in batches of columns. Only the columns in use are decoded.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use dashu_int::IBig;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use surestep_model::{Fault, Place};

use super::open::Extent;
use super::{Batch, Batches, Column, ColumnKind, Opened, columns};
use crate::bytes::unreadable;

const CELLS_IN_A_BATCH: usize = 1 << 15;

struct RowGroups {
    file: SerializedFileReader<File>,
    /// For each column of the table, its index among the leaves of the file's schema.
    leaves: Vec<usize>,
    readers: Vec<Option<ColumnReader>>,
    next_group: usize,
    rows_left: usize,
}

/// The decoder panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| "the Parquet data is damaged".to_owned())?
        .map_err(|error| error.to_string())
}

/// The columns in which pandas stored a frame's index.
fn index_columns(metadata: &FileMetaData) -> Option<Vec<serde_json::Value>> {
    let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    serde_json::from_str::<serde_json::Value>(entry.value.as_ref()?).ok()?.get("index_columns")?.as_array().cloned()
}

pub fn open(file: File, place: &Place, extent: &Rc<Extent>) -> std::result::Result<Opened, Fault> {
    let file = guarded(|| SerializedFileReader::new(file)).map_err(|error| unreadable(place, error))?;
    let metadata = file.metadata().file_metadata();
    extent.done.set(0);
    extent.total.set(metadata.num_rows().unsigned_abs());
    let index = index_columns(metadata).unwrap_or_default();
    let describe = |column: &ColumnDescriptor| match column.path().string() {
        // A list adds two levels to its path, and a list of records one more.
        _ if column.max_rep_level() > 0 => {
            let is_own = |part: &&String| !matches!(part.as_str(), "list" | "key_value" | "bag" | "array");
            let own: Vec<&str> = column.path().parts().iter().take_while(is_own).map(String::as_str).collect();
            (own.join("."), ColumnKind::Lists)
        }
        name if index.iter().any(|stored| *stored == name) => (name, ColumnKind::Index),
        name => (name, ColumnKind::Data),
    };
    let mut described: Vec<(usize, (String, ColumnKind))> =
        metadata.schema_descr().columns().iter().map(|column| describe(column)).enumerate().collect();
    described.dedup_by(|(_, one), (_, other)| one == other && one.1 == ColumnKind::Lists);
    let (leaves, columns) = described.into_iter().unzip();
    let groups = RowGroups { file, leaves, readers: Vec::new(), next_group: 0, rows_left: 0 };
    Ok(columns::open(columns, Box::new(groups), extent))
}

impl Batches for RowGroups {
    fn next(&mut self, wanted: &[bool]) -> std::result::Result<Option<Batch>, String> {
        guarded(|| self.read(wanted))
    }
}

impl RowGroups {
    fn read(&mut self, wanted: &[bool]) -> Result<Option<Batch>> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let reader = |(&leaf, &is_wanted): (&usize, &bool)| is_wanted.then(|| group.get_column_reader(leaf));
            self.readers = self.leaves.iter().zip(wanted).map(reader).map(Option::transpose).collect::<Result<_>>()?;
            self.rows_left = group.metadata().num_rows().try_into()?;
            self.next_group += 1;
        }
        let schema = self.file.metadata().file_metadata().schema_descr();
        let group = self.file.metadata().row_group(self.next_group - 1);
        // A list counts with its mean length.
        let width = |leaf: usize| usize::try_from(group.column(leaf).num_values() / group.num_rows()).unwrap_or(1);
        let in_use = self.leaves.iter().zip(wanted).filter(|(_, is_wanted)| **is_wanted);
        let cells: usize = in_use.map(|(&leaf, _)| width(leaf)).sum();
        let rows = self.rows_left.min(CELLS_IN_A_BATCH / cells.max(1) + 1);
        self.rows_left -= rows;
        let read = |(reader, &leaf): (&mut Option<ColumnReader>, &usize)| {
            reader.as_mut().map(|reader| read_column(reader, &schema.column(leaf), rows)).transpose()
        };
        let columns = self.readers.iter_mut().zip(&self.leaves).map(read).collect::<Result<_>>()?;
        Ok(Some(Batch { rows, columns }))
    }
}

/// What the stored integers or bytes of a column stand for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: i32 },
    Half,
    Date,
    Text,
}

fn meaning(column: &ColumnDescriptor) -> Meaning {
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Decimal(_)), _) | (_, ConvertedType::DECIMAL) => {
            Meaning::Decimal { scale: column.type_scale() }
        }
        (Some(LogicalType::Integer(integer)), _) if !integer.is_signed => Meaning::Unsigned,
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Meaning::Unsigned,
        (Some(LogicalType::Float16), _) => Meaning::Half,
        (Some(LogicalType::Date), _) | (_, ConvertedType::DATE) => Meaning::Date,
        (Some(LogicalType::String | LogicalType::Enum), _) | (_, ConvertedType::UTF8) => Meaning::Text,
        _ => Meaning::Plain,
    }
}

fn read_column(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Result<Column> {
    if column.max_rep_level() > 0 {
        return read_lists(reader, column, rows);
    }
    let meaning = meaning(column);
    let integers = |cells: Vec<Option<i64>>| match meaning {
        Meaning::Decimal { scale } => Column::decimals(cells.into_iter(), scale),
        Meaning::Unsigned => Column::whole(cells.into_iter().map(|cell| Some(cell?.cast_unsigned().into())).collect()),
        Meaning::Date => Column::dates(cells.into_iter().map(|cell| cell?.try_into().ok())),
        _ => Column::Integers(cells),
    };
    let bytes = |cells: Vec<Option<ByteArray>>| {
        let cells = cells.iter().map(|cell| cell.as_ref().map(ByteArray::data));
        match meaning {
            Meaning::Decimal { scale } => Column::decimals(cells.map(|cell| cell.map(IBig::from_be_bytes)), scale),
            Meaning::Half => Column::halves(cells.map(|cell| Some(u16::from_le_bytes(cell?.try_into().ok()?)))),
            Meaning::Text => Column::joined(cells),
            Meaning::Plain | Meaning::Unsigned | Meaning::Date => Column::binary(cells),
        }
    };
    let widen = |cell: i32| if meaning == Meaning::Unsigned { cell.cast_unsigned().into() } else { i64::from(cell) };
    let level = column.max_def_level();
    Ok(match reader {
        ColumnReader::DoubleColumnReader(reader) => {
            Column::Doubles(cells(reader, level, rows, |cell| cell.unwrap_or(f64::NAN))?)
        }
        ColumnReader::FloatColumnReader(reader) => {
            Column::Singles(cells(reader, level, rows, |cell| cell.unwrap_or(f32::NAN))?)
        }
        ColumnReader::BoolColumnReader(reader) => integers(cells(reader, level, rows, |cell| cell.map(i64::from))?),
        ColumnReader::Int32ColumnReader(reader) => integers(cells(reader, level, rows, |cell| cell.map(widen))?),
        ColumnReader::Int64ColumnReader(reader) => integers(cells(reader, level, rows, |cell| cell)?),
        ColumnReader::Int96ColumnReader(reader) => {
            integers(cells(reader, level, rows, |cell| cell.map(|time| time.to_nanos()))?)
        }
        ColumnReader::ByteArrayColumnReader(reader) => bytes(cells(reader, level, rows, |cell| cell)?),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            bytes(cells(reader, level, rows, |cell| cell.map(ByteArray::from))?)
        }
    })
}

fn read_lists(reader: &mut ColumnReader, column: &ColumnDescriptor, rows: usize) -> Result<Column> {
    let is_plain = column.max_rep_level() == 1 && meaning(column) == Meaning::Plain;
    let level = column.max_def_level();
    match reader {
        ColumnReader::DoubleColumnReader(reader) if is_plain => {
            lists(reader, level, rows, |cell| cell.unwrap_or(f64::NAN), Column::Doubles)
        }
        ColumnReader::FloatColumnReader(reader) if is_plain => {
            lists(reader, level, rows, |cell| cell.unwrap_or(f32::NAN), Column::Singles)
        }
        ColumnReader::Int32ColumnReader(reader) if is_plain => {
            lists(reader, level, rows, |cell| cell.map(i64::from), Column::Integers)
        }
        ColumnReader::Int64ColumnReader(reader) if is_plain => {
            lists(reader, level, rows, |cell| cell, Column::Integers)
        }
        _ => Err(ParquetError::General(format!("{} holds no plain lists of floats or integers", column.path()))),
    }
}

/// The next `rows` lists of a column. A missing or empty list reads as one missing entry.
fn lists<T: DataType, C>(
    reader: &mut ColumnReaderImpl<T>,
    present: i16,
    rows: usize,
    convert: impl Fn(Option<T::T>) -> C,
    as_column: fn(Vec<C>) -> Column,
) -> Result<Column> {
    let (mut levels, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut levels), Some(&mut repetitions), &mut values)?.0 != rows {
        return Err(ParquetError::EOF("a column ends early".into()));
    }
    let mut values = values.into_iter();
    let entries = levels.iter().map(|&level| convert(if level == present { values.next() } else { None })).collect();
    // Each row's list starts at the repetition level 0.
    let starts: Vec<usize> = (0..levels.len()).filter(|&at| repetitions[at] == 0).chain([levels.len()]).collect();
    Ok(Column::lists(&as_column(entries), starts.windows(2).map(|pair| Some(pair[0]..pair[1]))))
}

/// The next `rows` cells of a column. Only a cell at the definition level `present` has a value.
fn cells<T: DataType, C>(
    reader: &mut ColumnReaderImpl<T>,
    present: i16,
    rows: usize,
    convert: impl Fn(Option<T::T>) -> C,
) -> Result<Vec<C>> {
    let (mut levels, mut values) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
        return Err(ParquetError::EOF("a column ends early".into()));
    }
    if values.len() == rows {
        return Ok(values.into_iter().map(|value| convert(Some(value))).collect());
    }
    let mut values = values.into_iter();
    Ok(levels.into_iter().map(|level| convert(if level == present { values.next() } else { None })).collect())
}
