//! Writes a table as CSV, or as Parquet if the path ends so.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use surestep_model::{Fault, Mdp, NameKind};
use surestep_numeric::{Number, exact_text};

use super::cell::{name, needs_guard};
use crate::write_atomically;

const ROWS_IN_A_GROUP: usize = 1 << 16;
/// The sizes that CSV files have without an exponent.
const PLAIN_DOUBLES: std::ops::Range<f64> = 1e-6..1e16;

/// One cell to write. All cells of a column are of one kind.
#[derive(Clone, Debug)]
pub enum Cell {
    /// A name or a word.
    Text(String),
    /// A name that is a whole number.
    Whole(i64),
    /// A double, if there is one.
    Number(Option<f64>),
    /// An exact number as text, if there is one.
    Exact(Option<String>),
}

impl Cell {
    /// A number of either kind.
    pub fn of<N: Number>(number: Option<&N>) -> Self {
        if N::EXACT {
            Self::Exact(number.and_then(N::exact).as_ref().map(exact_text))
        } else {
            Self::Number(number.map(N::to_double))
        }
    }
}

/// Writes names in the type that they came in, so that the column joins with the frames that they came from.
#[derive(Clone, Copy, Debug)]
pub struct NameColumn(NameKind);

/// The integer that is written exactly so. `007` and `+7` are other names than `7`.
fn whole(name: &str) -> Option<i64> {
    name.parse().ok().filter(|number: &i64| number.to_string() == name)
}

/// The double that is written exactly so, also in a CSV file.
fn double(name: &str) -> Option<f64> {
    let is_plain = |number: &f64| *number == 0.0 || PLAIN_DOUBLES.contains(&number.abs());
    name.parse().ok().filter(|number: &f64| is_plain(number) && number.to_string() == name)
}

impl NameColumn {
    /// Names that came without a type are integers if they all can be.
    pub(crate) fn of<'a>(stored_as: Option<NameKind>, mut names: impl Iterator<Item = &'a str>) -> Self {
        Self(match stored_as {
            Some(NameKind::Double) if names.all(|name| double(name).is_some()) => NameKind::Double,
            Some(NameKind::Whole) | None if names.all(|name| whole(name).is_some()) => NameKind::Whole,
            _ => NameKind::Text,
        })
    }

    /// For the states in which there is an action to take.
    pub fn of_states<N: Number>(mdp: &Mdp<N>) -> Self {
        Self::of(mdp.states().stored_as, mdp.acting_states().map(|state| mdp.states().get(state)))
    }

    /// For the actions.
    pub fn of_actions<N: Number>(mdp: &Mdp<N>) -> Self {
        Self::of(mdp.actions().stored_as, mdp.actions().iter())
    }

    /// The cell of one of its names.
    pub fn cell(self, name: &str) -> Cell {
        match self.0 {
            NameKind::Whole => whole(name).map_or_else(|| name.into(), Cell::Whole),
            NameKind::Double => Cell::Number(double(name)),
            NameKind::Text => name.into(),
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        Self::Number(Some(number))
    }
}

/// Writes `rows` under `headers`, atomically.
pub fn write_table(
    path: &Path,
    headers: &[impl AsRef<str>],
    mut rows: impl Iterator<Item = Vec<Cell>>,
) -> Result<(), Fault> {
    let headers: Vec<&str> = headers.iter().map(AsRef::as_ref).collect();
    let is_parquet = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"));
    write_atomically(path, |file| {
        if is_parquet {
            write_parquet(file, &headers, &mut rows).map_err(io::Error::other)
        } else {
            write_csv(file, &headers, &mut rows)
        }
    })
}

fn write_csv(file: &mut dyn Write, headers: &[&str], rows: &mut dyn Iterator<Item = Vec<Cell>>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(headers)?;
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| match cell {
            Cell::Text(text) if needs_guard(&text) => format!("'{text}"),
            Cell::Text(text) | Cell::Exact(Some(text)) => text,
            Cell::Whole(number) => number.to_string(),
            Cell::Number(Some(number)) if number != 0.0 && !PLAIN_DOUBLES.contains(&number.abs()) => {
                format!("{number:e}")
            }
            Cell::Number(Some(number)) => (number + 0.0).to_string(),
            Cell::Number(None) | Cell::Exact(None) => String::new(),
        }))?;
    }
    writer.flush()
}

fn write_parquet(
    file: &mut (dyn Write + Send),
    headers: &[&str],
    rows: &mut dyn Iterator<Item = Vec<Cell>>,
) -> parquet::errors::Result<()> {
    let mut group: Vec<Vec<Cell>> = rows.take(ROWS_IN_A_GROUP).collect();
    let stored_as = |column: usize| match group.first().map(|row| &row[column]) {
        Some(Cell::Number(_)) => Physical::DOUBLE,
        Some(Cell::Whole(_)) => Physical::INT64,
        Some(Cell::Text(_) | Cell::Exact(_)) | None => Physical::BYTE_ARRAY,
    };
    let types: Vec<Physical> = (0..headers.len()).map(stored_as).collect();
    let field = |(header, &physical): (&&str, &Physical)| {
        let logical = (physical == Physical::BYTE_ARRAY).then_some(LogicalType::String);
        Type::primitive_type_builder(header, physical)
            .with_logical_type(logical)
            .with_repetition(Repetition::OPTIONAL)
            .build()
            .map(Arc::new)
    };
    let schema = Type::group_type_builder("table")
        .with_fields(headers.iter().zip(&types).map(field).collect::<Result<_, _>>()?)
        .build()?;
    let mut writer = SerializedFileWriter::new(
        file,
        Arc::new(schema),
        Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build()),
    )?;
    while !group.is_empty() {
        let (mut columns, mut at) = (writer.next_row_group()?, 0);
        while let Some(mut column) = columns.next_column()? {
            let mut levels = Vec::new();
            let mut numbers = Vec::new();
            let mut integers = Vec::new();
            let mut texts = Vec::new();
            for cell in group.iter().map(|row| &row[at]) {
                levels.push(i16::from(!matches!(cell, Cell::Number(None) | Cell::Exact(None))));
                match cell {
                    Cell::Number(number) => numbers.extend(number),
                    Cell::Whole(number) => integers.push(*number),
                    Cell::Text(text) if name(text) != text.as_str() => {
                        texts.push(ByteArray::from(format!("'{text}").as_str()))
                    }
                    Cell::Text(text) | Cell::Exact(Some(text)) => texts.push(ByteArray::from(text.as_str())),
                    Cell::Exact(None) => {}
                }
            }
            match types[at] {
                Physical::DOUBLE => column.typed::<DoubleType>().write_batch(&numbers, Some(&levels), None)?,
                Physical::INT64 => column.typed::<Int64Type>().write_batch(&integers, Some(&levels), None)?,
                _ => column.typed::<ByteArrayType>().write_batch(&texts, Some(&levels), None)?,
            };
            column.close()?;
            at += 1;
        }
        columns.close()?;
        group = rows.take(ROWS_IN_A_GROUP).collect();
    }
    writer.close().map(drop)
}
