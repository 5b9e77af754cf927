//! Python's frames and arrays as streams, so that no whole copy is made.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};
use surestep::formats::{ArrayStream, Batch, Batches, Column, ColumnKind, Input, Table};

use crate::arrow::{self, ArrowFrame};

/// An input in memory. Each function starts a new iterator: over batches of columns, or over the bytes of an `.npy` file.
#[derive(FromPyObject)]
pub enum Held<'py> {
    Text { name: String, text: String },
    Keys { name: String, keys: Bound<'py, PyDict> },
    Table { name: String, headers: Vec<String>, kinds: Vec<String>, rows: u64, batches: Py<PyAny> },
    Kept { name: String, kept: Py<ArrowFrame> },
    Stream { name: String, rows: u64, source: Py<PyAny> },
    Arrays { name: String, arrays: Vec<(String, Py<PyAny>)> },
}

#[derive(FromPyObject)]
enum Cells<'py> {
    Doubles(PyReadonlyArray1<'py, f64>),
    Singles(PyReadonlyArray1<'py, f32>),
    Integers(PyReadonlyArray1<'py, i64>),
    Arrow(Bound<'py, ArrowFrame>),
    Texts(Vec<Option<String>>),
}

impl Cells<'_> {
    fn into_column(self) -> PyResult<Column> {
        Ok(match self {
            Self::Doubles(cells) => Column::Doubles(cells.as_array().to_vec()),
            Self::Singles(cells) => Column::Singles(cells.as_array().to_vec()),
            Self::Integers(cells) => Column::Integers(cells.as_array().iter().copied().map(Some).collect()),
            Self::Texts(cells) => Column::Texts(cells),
            Self::Arrow(cells) => cells.get().only_column().map_err(pyo3::exceptions::PyValueError::new_err)?,
        })
    }
}

/// The items of the iterator that `start` returns. It holds the interpreter only while it takes one.
fn items<T>(
    start: Arc<Py<PyAny>>,
    convert: fn(Bound<'_, PyAny>) -> PyResult<T>,
) -> impl Iterator<Item = Result<T, String>> + Send {
    let mut iterator = None;
    std::iter::from_fn(move || {
        let next = |py: Python<'_>| {
            if iterator.is_none() {
                iterator = Some(start.bind(py).call0()?.try_iter()?.unbind());
            }
            iterator
                .as_ref()
                .and_then(|iterator| iterator.bind(py).clone().next())
                .map(|item| convert(item?))
                .transpose()
        };
        Python::attach(next).map_err(|error| error.to_string()).transpose()
    })
}

struct Chunks<I> {
    chunks: I,
    current: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Vec<u8>, String>>> Read for Chunks<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(chunk) = self.chunks.next() else { break };
            self.current = Cursor::new(chunk.map_err(io::Error::other)?);
        }
        self.current.read(buffer)
    }
}

fn array_stream(start: Py<PyAny>) -> ArrayStream {
    let start = Arc::new(start);
    Arc::new(move || {
        let chunks = items(start.clone(), |chunk| Ok(chunk.extract::<&[u8]>()?.to_vec()));
        Box::new(Chunks { chunks, current: Cursor::default() })
    })
}

/// The batches of a `Table` of `_tables.py`, which converts only the columns that are wanted.
struct Sliced {
    start: Arc<Py<PyAny>>,
    batches: Option<Py<PyIterator>>,
}

impl Sliced {
    fn read(&mut self, py: Python<'_>, wanted: &[bool]) -> PyResult<Option<Batch>> {
        let batches = match &self.batches {
            Some(batches) => batches,
            None => self.batches.insert(self.start.bind(py).call1((wanted,))?.try_iter()?.unbind()),
        };
        let Some(batch) = batches.bind(py).clone().next() else { return Ok(None) };
        let (rows, cells): (usize, Vec<Option<Cells<'_>>>) = batch?.extract()?;
        let columns = cells.into_iter().map(|cells| cells.map(Cells::into_column).transpose());
        Ok(Some(Batch { rows, columns: columns.collect::<PyResult<_>>()? }))
    }
}

impl Batches for Sliced {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Batch>, String> {
        Python::attach(|py| self.read(py, wanted)).map_err(|error| error.to_string())
    }
}

fn column_kind(word: &str) -> ColumnKind {
    match word {
        "index" => ColumnKind::Index,
        "lists" => ColumnKind::Lists,
        _ => ColumnKind::Data,
    }
}

impl Held<'_> {
    pub fn into_input(self) -> PyResult<Input> {
        Ok(match self {
            Self::Text { name, text } => Input::text(&name, text),
            Self::Keys { name, keys } => Input::keys(&name, crate::keywords::value(&keys)?),
            Self::Table { name, headers, kinds, rows, batches } => {
                let start = Arc::new(batches);
                let columns: Vec<_> = headers.into_iter().zip(kinds.iter().map(|kind| column_kind(kind))).collect();
                Input::table(&name, move |place| {
                    let batches = Sliced { start: start.clone(), batches: None };
                    Ok(Table::from_batches(columns.clone(), rows, batches, place))
                })
            }
            Self::Kept { name, kept } => Input::table(&name, move |place| Ok(kept.get().table(place))),
            Self::Stream { name, rows, source } => arrow::streamed(&name, rows, source),
            Self::Arrays { name, arrays } => {
                Input::arrays(&name, arrays.into_iter().map(|(key, start)| (key, array_stream(start))).collect())
            }
        })
    }
}
