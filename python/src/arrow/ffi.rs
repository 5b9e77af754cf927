//! The hand-over of an Arrow C stream from its capsule, as byte slices that safe code can read.
//!
//! This is the project's only unsafe code. The interface is C pointers, and arrow-rs's own importer is in `arrow-array`,
//! which is slow to build. As any consumer must, it trusts the producer to keep the layout that its schema declares.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use arrow_data::ffi::FFI_ArrowArray;
use arrow_data::{BufferSpec, layout};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, Field, UnionFields, UnionMode};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// `struct ArrowArrayStream` of the C stream interface. It is released once `release` is null.
#[repr(C)]
struct RawStream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut FFI_ArrowSchema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut FFI_ArrowArray) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

// SAFETY: the interface lets any thread call a stream, one at a time, which `&mut self` ensures.
unsafe impl Send for RawStream {}

impl Drop for RawStream {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the stream is ours, and not yet released.
            unsafe { release(self) }
        }
    }
}

impl RawStream {
    /// The producer's message, unless the `status` of the last call is 0.
    fn check(&mut self, status: Option<c_int>) -> Result<(), String> {
        if status == Some(0) {
            return Ok(());
        }
        // SAFETY: after a failure, this gives null or a C string that lives until the next call.
        let message = unsafe {
            let message = status.and(self.get_last_error).map(|get| get(self)).filter(|message| !message.is_null());
            message.map(|message| CStr::from_ptr(message).to_string_lossy().into_owned())
        };
        Err(message.unwrap_or_else(|| "its Arrow stream failed".to_owned()))
    }
}

/// A type that arrow-rs does not know becomes an empty union, so that it is refused only if its column is used.
fn data_type(schema: &FFI_ArrowSchema) -> DataType {
    if schema.format() == "+s" {
        let field = |child: &FFI_ArrowSchema| Field::new(child.name().unwrap_or_default(), data_type(child), true);
        return DataType::Struct(schema.children().map(field).collect());
    }
    DataType::try_from(schema).unwrap_or(DataType::Union(UnionFields::empty(), UnionMode::Sparse))
}

/// An open stream.
pub struct Stream {
    raw: RawStream,
    data_type: Arc<DataType>,
    pub metadata: HashMap<String, String>,
}

impl Stream {
    /// Takes over the stream in what `__arrow_c_stream__` returned.
    pub fn take(capsule: &Bound<'_, PyAny>) -> Result<Self, String> {
        let pointer = (capsule.cast::<PyCapsule>().ok())
            .and_then(|capsule| capsule.pointer_checked(Some(c"arrow_array_stream")).ok())
            .ok_or("its __arrow_c_stream__ gave no Arrow stream")?
            .cast::<RawStream>();
        // SAFETY: a capsule of this name holds a `RawStream`. One is moved by copying it and marking the source as released.
        let mut raw = unsafe {
            let raw = pointer.read();
            (*pointer.as_ptr()).release = None;
            raw
        };
        if raw.release.is_none() {
            return Err("its Arrow stream has been read already".to_owned());
        }
        let mut schema = FFI_ArrowSchema::empty();
        let opened = &mut raw;
        // A producer may need the interpreter on threads of its own.
        let (data_type, metadata) = capsule.py().detach(move || {
            // SAFETY: the stream is not released, and `schema` is an empty one for it to fill.
            let status = opened.get_schema.map(|get| unsafe { get(opened, &mut schema) });
            opened.check(status).map(|()| (data_type(&schema), schema.metadata().unwrap_or_default()))
        })?;
        Ok(Self { raw, data_type: Arc::new(data_type), metadata })
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The next chunk that has rows. Call it without the interpreter's lock.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, String> {
        loop {
            let mut array = FFI_ArrowArray::empty();
            // SAFETY: the stream is not released, and `array` is an empty one for it to fill.
            let status = self.raw.get_next.map(|get| unsafe { get(&mut self.raw, &mut array) });
            self.raw.check(status)?;
            if array.is_released() {
                return Ok(None);
            } else if !array.is_empty() {
                return Ok(Some(Chunk { array, data_type: self.data_type.clone() }));
            }
        }
    }
}

/// Consecutive rows of a stream. The producer keeps their memory until this is dropped.
pub struct Chunk {
    array: FFI_ArrowArray,
    data_type: Arc<DataType>,
}

impl Chunk {
    pub fn root(&self) -> Array<'_> {
        Array { raw: &self.array, data_type: &self.data_type }
    }
}

/// An array with its type. Only this module pairs them, because the type tells how long the buffers are.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    raw: &'a FFI_ArrowArray,
    data_type: &'a DataType,
}

impl<'a> Array<'a> {
    pub fn data_type(self) -> &'a DataType {
        self.data_type
    }

    pub fn length(self) -> usize {
        self.raw.len()
    }

    /// The place of its first row in its buffers and its children.
    pub fn offset(self) -> usize {
        self.raw.offset()
    }

    /// A field of a struct, the entries of lists, the values of a dictionary, or the ends (0) or values (1) of runs.
    pub fn child(self, index: usize) -> Option<Self> {
        let child = || (index < self.raw.num_children()).then(|| self.raw.child(index));
        let (raw, data_type) = match self.data_type {
            DataType::Struct(fields) => (child()?, fields.get(index)?.data_type()),
            DataType::RunEndEncoded(ends, values) => (child()?, [ends, values].get(index).copied()?.data_type()),
            DataType::List(entries)
            | DataType::LargeList(entries)
            | DataType::ListView(entries)
            | DataType::LargeListView(entries)
            | DataType::FixedSizeList(entries, _) => (child()?, entries.data_type()),
            DataType::Dictionary(_, values) => (self.raw.dictionary()?, &**values),
            _ => return None,
        };
        Some(Self { raw, data_type })
    }

    /// The bitmap of the rows that have a value, unless all do.
    pub fn validity(self) -> Option<&'a [u8]> {
        let may_have_nulls = layout(self.data_type).can_contain_null_mask && self.raw.null_count_opt() != Some(0);
        let bytes = (self.offset() + self.length()).div_ceil(8);
        may_have_nulls.then(|| self.buffer(0, bytes)).filter(|bitmap| !bitmap.is_empty())
    }

    /// The buffers that follow the bitmap, with the lengths of the columnar format.
    pub fn buffers(self) -> Vec<&'a [u8]> {
        let layout = layout(self.data_type);
        let rows = self.offset() + self.length();
        match layout.buffers[..] {
            _ if !layout.can_contain_null_mask || rows == 0 => Vec::new(),
            // Lists have one offset more than rows, and views of lists have offsets and lengths.
            [BufferSpec::FixedWidth { byte_width, .. }]
                if matches!(self.data_type, DataType::List(_) | DataType::LargeList(_)) =>
            {
                vec![self.buffer(1, (rows + 1) * byte_width)]
            }
            [BufferSpec::FixedWidth { byte_width, .. }, BufferSpec::FixedWidth { .. }] => {
                vec![self.buffer(1, rows * byte_width), self.buffer(2, rows * byte_width)]
            }
            [BufferSpec::BitMap] => vec![self.buffer(1, rows.div_ceil(8))],
            // The last offset is the length of the data.
            [BufferSpec::FixedWidth { byte_width, .. }, BufferSpec::VariableWidth] => {
                let offsets = self.buffer(1, (rows + 1) * byte_width);
                vec![offsets, self.buffer(2, offsets.rchunks(byte_width).next().map_or(0, size))]
            }
            // Views are followed by any number of buffers of data, and then by one with their lengths.
            [BufferSpec::FixedWidth { byte_width, .. }] if layout.variadic => {
                let count = self.raw.num_buffers().saturating_sub(3);
                let lengths = self.buffer(2 + count, 8 * count).chunks(8).map(size);
                let data = lengths.enumerate().map(|(index, length)| self.buffer(2 + index, length));
                [self.buffer(1, rows * byte_width)].into_iter().chain(data).collect()
            }
            [BufferSpec::FixedWidth { byte_width, .. }] => vec![self.buffer(1, rows * byte_width)],
            _ => Vec::new(),
        }
    }

    fn buffer(self, index: usize, length: usize) -> &'a [u8] {
        if index >= self.raw.num_buffers() || self.raw.buffer(index).is_null() {
            return &[];
        }
        // SAFETY: the callers above pass the length that the format gives this buffer, and it lives as long as the chunk.
        unsafe { std::slice::from_raw_parts(self.raw.buffer(index), length) }
    }
}

/// An offset or a length of four or eight bytes.
pub fn size(bytes: &[u8]) -> usize {
    let narrow = bytes.try_into().map(|bytes| i64::from(i32::from_ne_bytes(bytes)));
    let number = narrow.or_else(|_| bytes.try_into().map(i64::from_ne_bytes));
    number.ok().and_then(|number| usize::try_from(number).ok()).unwrap_or(0)
}
