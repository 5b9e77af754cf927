//! Python's frames and arrays as streams, so that no whole copy is made.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use surestep::formats::{ArrayStream, Batch, Batches, Column, ColumnKind, Input, Table};

/// An input in memory. Each function starts a new iterator: over batches of columns, or over the bytes of an `.npy` file.
#[derive(FromPyObject)]
pub enum Held<'py> {
    Text { name: String, text: String },
    Keys { name: String, keys: Bound<'py, PyDict> },
    Table { name: String, headers: Vec<String>, rows: u64, batches: Py<PyAny> },
    Arrays { name: String, arrays: Vec<(String, Py<PyAny>)> },
}

#[derive(FromPyObject)]
enum Cells<'py> {
    Doubles(PyReadonlyArray1<'py, f64>),
    Singles(PyReadonlyArray1<'py, f32>),
    Integers(PyReadonlyArray1<'py, i64>),
    Texts(Vec<Option<String>>),
}

impl Cells<'_> {
    fn into_column(self) -> Column {
        match self {
            Self::Doubles(cells) => Column::Doubles(cells.as_array().to_vec()),
            Self::Singles(cells) => Column::Singles(cells.as_array().to_vec()),
            Self::Integers(cells) => Column::Integers(cells.as_array().iter().copied().map(Some).collect()),
            Self::Texts(cells) => Column::Texts(cells),
        }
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

/// Batches that hold every column, wanted or not.
struct Whole<I>(I);

impl<I: Iterator<Item = Result<Vec<Column>, String>>> Batches for Whole<I> {
    fn next(&mut self, _: &[bool]) -> Result<Option<Batch>, String> {
        let batch = |columns: Vec<Column>| Batch {
            rows: columns.first().map_or(0, Column::length),
            columns: columns.into_iter().map(Some).collect(),
        };
        Ok(self.0.next().transpose()?.map(batch))
    }
}

impl Held<'_> {
    pub fn into_input(self) -> PyResult<Input> {
        Ok(match self {
            Self::Text { name, text } => Input::text(&name, text),
            Self::Keys { name, keys } => Input::keys(&name, crate::keywords::value(&keys)?),
            Self::Table { name, headers, rows, batches } => {
                let batches = Arc::new(batches);
                Input::table(&name, move |place| {
                    let batches = items(batches.clone(), |batch| {
                        Ok(batch.extract::<Vec<Cells<'_>>>()?.into_iter().map(Cells::into_column).collect())
                    });
                    let columns = headers.iter().map(|header| (header.clone(), ColumnKind::Data)).collect();
                    Ok(Table::from_batches(columns, rows, Whole(batches), place))
                })
            }
            Self::Arrays { name, arrays } => {
                Input::arrays(&name, arrays.into_iter().map(|(key, start)| (key, array_stream(start))).collect())
            }
        })
    }
}
