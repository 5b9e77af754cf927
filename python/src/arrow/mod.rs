//! Frames that come through the Arrow C stream. Only the columns in use are decoded.

mod cells;
mod ffi;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::PySet;
use surestep::Place;
use surestep::formats::{Batch, Batches, Column, ColumnKind, Input, Table};

use crate::errors::misused;
use ffi::{Chunk, Stream};

const CELLS_IN_A_BATCH: usize = 1 << 17;
const GIVE_ANOTHER: &str = "give a frame, or a new stream for each call";

/// A column of the table: a field that is no struct.
#[derive(Clone)]
struct Leaf {
    header: String,
    kind: ColumnKind,
    /// Its index in each struct around it.
    path: Vec<usize>,
    /// The type of its values, however they are encoded.
    value_type: DataType,
}

impl Leaf {
    fn read(&self, chunk: &Chunk, rows: Range<usize>) -> Result<Column, String> {
        cells::column(chunk.root(), &self.path, rows.map(Some).collect())
            .map_err(|cause| format!("the column {:?} {cause}", self.header))
    }
}

fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        _ => data_type,
    }
}

fn add_leaves(leaves: &mut Vec<Leaf>, data_type: &DataType, names: &[&str], path: &[usize]) {
    use DataType::*;
    if let Struct(fields) = data_type {
        for (index, field) in fields.iter().enumerate() {
            add_leaves(leaves, field.data_type(), &[names, &[field.name()]].concat(), &[path, &[index]].concat());
        }
        return;
    }
    let value_type = value_type(data_type).clone();
    let kind = match value_type {
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) | Map(..) => ColumnKind::Lists,
        _ => ColumnKind::Data,
    };
    leaves.push(Leaf { header: names.join("."), kind, path: path.to_vec(), value_type });
}

/// The columns in which pandas stored a frame's index.
fn index_columns(stream: &Stream) -> Option<Vec<serde_json::Value>> {
    let description: serde_json::Value = serde_json::from_str(stream.metadata.get("pandas")?).ok()?;
    description.get("index_columns")?.as_array().cloned()
}

fn leaves(stream: &Stream) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    add_leaves(&mut leaves, stream.data_type(), &[], &[]);
    let index = index_columns(stream).unwrap_or_default();
    for leaf in leaves.iter_mut().filter(|leaf| leaf.kind == ColumnKind::Data) {
        if index.iter().any(|stored| *stored == leaf.header) {
            leaf.kind = ColumnKind::Index;
        }
    }
    leaves
}

/// Cuts chunks, of which one may be a whole frame, into batches of a bounded size.
struct Cutter<C> {
    leaves: Vec<Leaf>,
    chunks: C,
    current: Option<Arc<Chunk>>,
    rows_left: Range<usize>,
}

impl<C: Iterator<Item = Result<Arc<Chunk>, String>>> Batches for Cutter<C> {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Batch>, String> {
        if self.rows_left.is_empty() {
            self.current = self.chunks.next().transpose()?;
            self.rows_left = 0..self.current.as_ref().map_or(0, |chunk| chunk.root().length());
        }
        let Some(chunk) = &self.current else { return Ok(None) };
        let width = wanted.iter().filter(|is_wanted| **is_wanted).count().max(1);
        let count = self.rows_left.len().min(CELLS_IN_A_BATCH / width + 1);
        let rows = self.rows_left.start..self.rows_left.start + count;
        self.rows_left.start = rows.end;
        let read = |(leaf, is_wanted): (&Leaf, &bool)| is_wanted.then(|| leaf.read(chunk, rows.clone())).transpose();
        Ok(Some(Batch { rows: count, columns: self.leaves.iter().zip(wanted).map(read).collect::<Result<_, _>>()? }))
    }
}

fn table(
    leaves: Vec<Leaf>,
    rows: u64,
    chunks: impl Iterator<Item = Result<Arc<Chunk>, String>> + 'static,
    place: Place,
) -> Table {
    let columns = leaves.iter().map(|leaf| (leaf.header.clone(), leaf.kind)).collect();
    Table::from_batches(columns, rows, Cutter { leaves, chunks: chunks.fuse(), current: None, rows_left: 0..0 }, place)
}

/// The stream of a `Source` of `_arrow.py`, which is told when the stream has been read to its end.
struct Reader {
    stream: Stream,
    source: Py<PyAny>,
    has_rows: bool,
}

impl Reader {
    fn open(source: &Bound<'_, PyAny>) -> Result<Self, String> {
        let capsule = source.call_method0("open").map_err(|error| error.value(source.py()).to_string())?;
        Ok(Self { stream: Stream::take(&capsule)?, source: source.clone().unbind(), has_rows: false })
    }

    fn read(&mut self) -> Result<Option<Arc<Chunk>>, String> {
        let chunk = self.stream.next_chunk()?;
        self.has_rows |= chunk.is_some();
        if chunk.is_none() {
            Python::attach(|py| {
                let finished = self.source.bind(py).call_method1("finish", (self.has_rows,));
                finished.map(drop).map_err(|error| error.value(py).to_string())
            })?;
        }
        Ok(chunk.map(Arc::new))
    }
}

/// A log that is read once, a chunk at a time. `rows` is 0 where it is not known.
pub fn streamed(name: &str, rows: u64, source: Py<PyAny>) -> Input {
    let was_opened = AtomicBool::new(false);
    Input::table(name, move |place| {
        let unreadable = |cause: String| place.fault(cause, GIVE_ANOTHER);
        if was_opened.swap(true, Ordering::Relaxed) {
            return Err(unreadable("this stream would have to be read twice".to_owned()));
        }
        let mut reader = Python::attach(|py| Reader::open(source.bind(py))).map_err(unreadable)?;
        let leaves = leaves(&reader.stream);
        let first = reader.read().map_err(unreadable)?;
        let chunks = std::iter::once(Ok(first))
            .chain(std::iter::repeat_with(move || reader.read()))
            .map_while(Result::transpose);
        Ok(table(leaves, rows, chunks, place))
    })
}

/// A stream whose chunks are all kept, so that it can be read again. Those of a frame in memory are no copies.
#[pyclass(frozen)]
pub struct ArrowFrame {
    leaves: Vec<Leaf>,
    chunks: Vec<Arc<Chunk>>,
}

impl ArrowFrame {
    pub fn table(&self, place: Place) -> Table {
        let rows: usize = self.chunks.iter().map(|chunk| chunk.root().length()).sum();
        table(self.leaves.clone(), rows as u64, self.chunks.clone().into_iter().map(Ok), place)
    }

    /// All cells of a stream that is one array.
    pub fn only_column(&self) -> Result<Column, String> {
        match (&self.leaves[..], &self.chunks[..]) {
            ([leaf], [chunk]) => leaf.read(chunk, 0..chunk.root().length()),
            _ => Err("a column holds more than one value in a row".to_owned()),
        }
    }
}

#[pymethods]
impl ArrowFrame {
    #[new]
    fn new(source: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let unreadable = |cause: String| misused(name, cause, GIVE_ANOTHER);
        let mut reader = Reader::open(source).map_err(unreadable)?;
        let mut chunks = Vec::new();
        while let Some(chunk) = source.py().detach(|| reader.read()).map_err(unreadable)? {
            source.py().check_signals()?;
            chunks.push(chunk);
        }
        Ok(Self { leaves: leaves(&reader.stream), chunks })
    }

    fn headers(&self) -> Vec<&str> {
        self.leaves.iter().map(|leaf| leaf.header.as_str()).collect()
    }

    /// The distinct cells of a column of text, truth values or doubles, and none of any other.
    fn distinct<'py>(&self, py: Python<'py>, column: usize) -> PyResult<Bound<'py, PySet>> {
        use DataType::*;
        let leaf = &self.leaves[column];
        let names = PySet::empty(py)?;
        if !matches!(leaf.value_type, Utf8 | LargeUtf8 | Utf8View | Boolean | Float64) {
            return Ok(names);
        }
        for chunk in &self.chunks {
            let length = chunk.root().length();
            for first in (0..length).step_by(CELLS_IN_A_BATCH) {
                match leaf.read(chunk, first..length.min(first + CELLS_IN_A_BATCH)) {
                    Ok(Column::Texts(cells)) => cells.iter().flatten().try_for_each(|cell| names.add(cell))?,
                    Ok(Column::Integers(cells)) => cells.iter().flatten().try_for_each(|cell| names.add(*cell == 1))?,
                    Ok(Column::Doubles(cells)) => cells.iter().try_for_each(|cell| names.add(cell))?,
                    Ok(Column::Singles(_) | Column::Joined { .. }) | Err(_) => {}
                }
            }
        }
        Ok(names)
    }
}
