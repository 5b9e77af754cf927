//! The cells of an Arrow array as a column of the table reader. Each type means what it means in a Parquet file.

use std::ops::Range;

use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use surestep::formats::Column;

use super::ffi::{Array, size};

/// Rows of an array. `None` is a row that is missing in a struct or a dictionary around the array.
pub type Rows = Vec<Option<usize>>;

const DAMAGED: &str = "is damaged";
/// A view of at most so many bytes holds them itself.
const LONGEST_INLINE_VIEW: usize = 12;

fn bit(bitmap: &[u8], place: usize) -> Option<bool> {
    bitmap.get(place / 8).map(|byte| byte >> (place % 8) & 1 == 1)
}

/// The places of `rows` in the buffers of `array`, or `None` for a null.
fn places(array: Array<'_>, mut rows: Rows) -> Rows {
    let validity = array.validity();
    let offset = array.offset();
    for row in &mut rows {
        let has_value = |place: &usize| validity.is_none_or(|bitmap| bit(bitmap, *place) == Some(true));
        *row = row.map(|row| row + offset).filter(has_value);
    }
    rows
}

/// The cells of the field that `path` leads to through structs, or what is wrong with that column.
pub fn column(array: Array<'_>, path: &[usize], rows: Rows) -> Result<Column, String> {
    let places = places(array, rows);
    let child = |index: usize| array.child(index).ok_or(DAMAGED);
    if let Some((&field, rest)) = path.split_first() {
        return column(child(field)?, rest, places);
    }
    match array.data_type() {
        DataType::Dictionary(key_type, _) => {
            let keys = indices(Values::of(array, places).column(key_type)?)?;
            column(child(0)?, &[], keys)
        }
        DataType::RunEndEncoded(..) => {
            let ends = indices(column(child(0)?, &[], (0..child(0)?.length()).map(Some).collect())?)?;
            let run = |place: Option<usize>| place.map(|place| ends.partition_point(|end| *end <= Some(place)));
            column(child(1)?, &[], places.into_iter().map(run).collect())
        }
        DataType::List(_)
        | DataType::LargeList(_)
        | DataType::ListView(_)
        | DataType::LargeListView(_)
        | DataType::FixedSizeList(..) => lists(child(0)?, &Values::of(array, places).ranges(array.data_type())),
        data_type => Values::of(array, places).column(data_type),
    }
}

/// The lists that take these `ranges` of the `entries`.
fn lists(entries: Array<'_>, ranges: &[Option<Range<usize>>]) -> Result<Column, String> {
    if ranges.iter().flatten().any(|range| range.end > entries.length()) {
        return Err(DAMAGED.to_owned());
    }
    let entries = column(entries, &[], ranges.iter().flatten().cloned().flatten().map(Some).collect())?;
    let mut end = 0;
    let packed = |range: &Option<Range<usize>>| {
        let start = end;
        end += range.as_ref()?.len();
        Some(start..end)
    };
    Ok(Column::lists(&entries, ranges.iter().map(packed)))
}

fn indices(column: Column) -> Result<Rows, &'static str> {
    let Column::Integers(cells) = column else { return Err(DAMAGED) };
    cells.into_iter().map(|cell| cell.map(usize::try_from).transpose().map_err(|_| DAMAGED)).collect()
}

/// Some places in the buffers of an array. One that lies outside them gives a missing cell, which readers refuse.
struct Values<'a> {
    buffers: Vec<&'a [u8]>,
    places: Rows,
}

impl<'a> Values<'a> {
    fn of(array: Array<'a>, places: Rows) -> Self {
        Self { buffers: array.buffers(), places }
    }

    fn buffer(&self, index: usize) -> &'a [u8] {
        self.buffers.get(index).copied().unwrap_or_default()
    }

    fn fixed<T, const WIDTH: usize>(&self, decode: impl Fn([u8; WIDTH]) -> T) -> impl Iterator<Item = Option<T>> {
        let (values, _) = self.buffer(0).as_chunks::<WIDTH>();
        self.places.iter().map(move |place| values.get((*place)?).copied().map(&decode))
    }

    fn integers<T: Into<i64>, const WIDTH: usize>(&self, decode: impl Fn([u8; WIDTH]) -> T) -> Column {
        Column::Integers(self.fixed(decode).map(|cell| cell.map(T::into)).collect())
    }

    /// Where each cell of a type of lists has its entries.
    fn ranges(&self, data_type: &DataType) -> Vec<Option<Range<usize>>> {
        let width = if matches!(data_type, DataType::List(_) | DataType::ListView(_)) { 4 } else { 8 };
        let number = |buffer, place: usize| self.buffer(buffer).get(place * width..(place + 1) * width).map(size);
        let range = |place: usize| match data_type {
            DataType::FixedSizeList(_, length) => {
                usize::try_from(*length).ok().map(|length| place * length..(place + 1) * length)
            }
            DataType::List(_) | DataType::LargeList(_) => Some(number(0, place)?..number(0, place + 1)?),
            _ => Some(number(0, place)?..number(0, place)? + number(1, place)?),
        };
        self.places.iter().map(|place| range((*place)?)).collect()
    }

    /// The bytes of each cell of a type of text or binary data.
    fn bytes(&self, data_type: &DataType) -> impl Iterator<Item = Option<&'a [u8]>> {
        let entry = |place: usize, width: usize| self.buffer(0).get(place * width..(place + 1) * width);
        let between_offsets = move |place: usize, width: usize| {
            self.buffer(1).get(size(entry(place, width)?)..size(entry(place + 1, width)?))
        };
        // A view is a length, and then the bytes themselves, or else their first four, a buffer and an offset.
        let viewed = |view: &'a [u8]| match size(&view[..4]) {
            length @ ..=LONGEST_INLINE_VIEW => view.get(4..4 + length),
            length => self.buffer(1 + size(&view[8..12])).get(size(&view[12..])..)?.get(..length),
        };
        self.places.iter().map(move |&place| match data_type {
            DataType::Utf8 | DataType::Binary => between_offsets(place?, 4),
            DataType::LargeUtf8 | DataType::LargeBinary => between_offsets(place?, 8),
            DataType::FixedSizeBinary(width) => entry(place?, usize::try_from(*width).ok()?),
            _ => viewed(entry(place?, 16)?),
        })
    }

    fn column(&self, data_type: &DataType) -> Result<Column, String> {
        use DataType::*;
        Ok(match data_type {
            Null => Column::Integers(vec![None; self.places.len()]),
            Boolean => {
                let truth = |place: &Option<usize>| bit(self.buffer(0), (*place)?).map(i64::from);
                Column::Integers(self.places.iter().map(truth).collect())
            }
            Int8 => self.integers(i8::from_ne_bytes),
            Int16 => self.integers(i16::from_ne_bytes),
            Int32 | Time32(_) => self.integers(i32::from_ne_bytes),
            Date32 => Column::dates(self.fixed(i32::from_ne_bytes)),
            Int64 | Date64 | Time64(_) | Timestamp(..) => self.integers(i64::from_ne_bytes),
            UInt8 => self.integers(u8::from_ne_bytes),
            UInt16 => self.integers(u16::from_ne_bytes),
            UInt32 => self.integers(u32::from_ne_bytes),
            UInt64 => Column::whole(self.fixed(|bytes| u64::from_ne_bytes(bytes).into()).collect()),
            Float16 => Column::halves(self.fixed(u16::from_ne_bytes)),
            Float32 => Column::Singles(self.fixed(f32::from_ne_bytes).map(|cell| cell.unwrap_or(f32::NAN)).collect()),
            Float64 => Column::Doubles(self.fixed(f64::from_ne_bytes).map(|cell| cell.unwrap_or(f64::NAN)).collect()),
            Decimal32(_, scale) => Column::decimals(self.fixed(i32::from_ne_bytes), (*scale).into()),
            Decimal64(_, scale) => Column::decimals(self.fixed(i64::from_ne_bytes), (*scale).into()),
            Decimal128(_, scale) => Column::decimals(self.fixed(i128::from_ne_bytes), (*scale).into()),
            Decimal256(_, scale) => Column::decimals(self.fixed(i256::from_le_bytes), (*scale).into()),
            // With its unit, a duration is no number: a limit on it could be meant in any other unit.
            Duration(unit) => {
                let written = |bytes| format!("{} {}", i64::from_ne_bytes(bytes), unit_name(unit));
                Column::Texts(self.fixed(written).collect())
            }
            Utf8 | LargeUtf8 | Utf8View => {
                Column::Texts(self.bytes(data_type).map(|cell| Some(String::from_utf8_lossy(cell?).into())).collect())
            }
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Column::binary(self.bytes(data_type)),
            _ => return Err("has an Arrow type that is no number, name or time".to_owned()),
        })
    }
}

fn unit_name(unit: &TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "seconds",
        TimeUnit::Millisecond => "milliseconds",
        TimeUnit::Microsecond => "microseconds",
        TimeUnit::Nanosecond => "nanoseconds",
    }
}
