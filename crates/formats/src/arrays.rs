//! NumPy's `.npz` archives. Each array is a stream, so that several can be read side by side.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::LazyLock;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use surestep_model::{Fault, FaultKind, Place};
use surestep_numeric::{Number, NumberError};
use zip::{CompressionMethod, ZipArchive};

use crate::bytes::{open_sniffed, unreadable};
use crate::input::Held;
use crate::{ArrayStream, Input};

/// The most entries of an array that is held in memory whole.
const MOST_ENTRIES_IN_MEMORY: usize = 1 << 28;

/// Past this, a double no longer holds every integer.
const LARGEST_WHOLE: f64 = (1u64 << 53) as f64;

/// The shortest decimal that rounds to the half-precision float with these `bits`.
pub fn half_as_decimal(bits: u16) -> f64 {
    static DECIMALS: LazyLock<Vec<f64>> = LazyLock::new(|| {
        let shortest = |half: f16| {
            let exact = half.to_f64();
            let mut rounded = (0..5).filter_map(|digits| format!("{exact:.digits$e}").parse().ok());
            // A whole number stays whole: 4,112 is not to become 4,110.
            rounded.find(|&decimal| exact.fract() != 0.0 && f16::from_f64(decimal) == half).unwrap_or(exact)
        };
        (0..=u16::MAX).map(f16::from_bits).map(shortest).collect()
    });
    DECIMALS[usize::from(bits)]
}

/// An open archive.
pub struct Archive {
    pub place: Place,
    store: Store,
    pub names: Vec<String>,
}

enum Store {
    Zip(PathBuf, ZipArchive<File>),
    Held(Vec<ArrayStream>),
}

impl Store {
    /// The bytes of an array, their checksum if one is kept, and the most that there can be.
    fn stream(&mut self, at: usize) -> io::Result<(Box<dyn Read + Send>, Option<u32>, u64)> {
        let (path, entry) = match self {
            Self::Zip(path, index) => (path, index.by_index_raw(at)?),
            Self::Held(streams) => return Ok((streams[at](), None, u64::MAX)),
        };
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(entry.data_start().unwrap_or_default()))?;
        let stored = BufReader::new(file.take(entry.compressed_size()));
        let bytes: Box<dyn Read + Send> = if entry.compression() == CompressionMethod::STORE {
            Box::new(stored)
        } else {
            Box::new(DeflateDecoder::new(stored))
        };
        Ok((bytes, Some(entry.crc32()), entry.size()))
    }
}

/// An array, and the entries that are still to be read.
pub struct Array {
    pub name: String,
    pub shape: Vec<usize>,
    /// Whether the first index runs fastest.
    pub is_column_major: bool,
    /// The bytes of one entry.
    pub width: usize,
    kind: TypeChar,
    is_big_endian: bool,
    bytes: CrcReader<Box<dyn Read + Send>>,
    checksum: Option<u32>,
    left: usize,
    buffer: Vec<u8>,
    place: Place,
}

impl Archive {
    pub fn open(input: &Input) -> Result<Self, Fault> {
        let place = input.place();
        if let Some(Held::Arrays(arrays)) = &input.held {
            let (names, streams) = arrays.iter().cloned().unzip();
            return Ok(Self { place, store: Store::Held(streams), names });
        }
        let path = input.path().ok_or_else(|| place.fault("these are not arrays", "give arrays, or an .npz file"))?;
        open_sniffed(path)?;
        let file = File::open(path).map_err(|error| unreadable(&place, error))?;
        let mut index = ZipArchive::new(file).map_err(|error| {
            place.fault(format!("this is not an .npz archive: {error}"), "save it with numpy.savez")
        })?;
        let name = |at| {
            Some(String::from_utf8_lossy(index.by_index_raw(at).ok()?.name_raw()).trim_end_matches(".npy").to_owned())
        };
        let names = (0..).map_while(name).collect();
        Ok(Self { place, store: Store::Zip(path.to_owned(), index), names })
    }

    /// The array at this place among the names.
    pub fn array(&mut self, at: usize) -> Result<Array, Fault> {
        let (name, place) = (self.names[at].clone(), self.place.clone());
        let mut open = || {
            let (bytes, checksum, size) = self.store.stream(at)?;
            let mut bytes = CrcReader::new(bytes);
            io::Result::Ok((NpyHeader::from_reader(&mut bytes)?, bytes, checksum, size))
        };
        let not_numbers = |cause: &str| {
            place.fault(
                format!("the array {name:?} {cause}"),
                "save plain, dense arrays of floats, integers or booleans",
            )
        };
        let (header, bytes, checksum, size) =
            open().map_err(|error| not_numbers(&format!("cannot be read: {error}")))?;
        let DType::Plain(kind) = header.dtype() else { return Err(not_numbers("has fields")) };
        let width = kind.size_field() as usize;
        if !matches!(
            (kind.type_char(), width),
            (TypeChar::Float, 2 | 4 | 8) | (TypeChar::Int | TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8)
        ) {
            return Err(not_numbers(&format!("has the type {kind}")));
        }
        let count = header
            .shape()
            .iter()
            .try_fold(1u64, |count, &length| count.checked_mul(length))
            .filter(|count| *count <= size / width as u64);
        Ok(Array {
            left: count.ok_or_else(|| not_numbers("is shorter than its shape"))? as usize,
            shape: header.shape().iter().map(|&length| length as usize).collect(),
            is_column_major: header.order() == Order::Fortran,
            is_big_endian: kind.endianness() == Endianness::Big,
            kind: kind.type_char(),
            buffer: Vec::new(),
            name,
            width,
            bytes,
            checksum,
            place,
        })
    }
}

impl Array {
    /// The number of entries that are still to be read.
    pub fn left(&self) -> usize {
        self.left
    }

    /// A fault of the array as a whole.
    pub fn misshapen(&self, wanted: &str) -> Fault {
        self.place.fault(
            format!("the array {:?} has the shape {:?}", self.name, self.shape),
            format!("give it the shape {wanted}"),
        )
    }

    /// Whether the entries are single-precision floats.
    pub fn is_single(&self) -> bool {
        (self.kind, self.width) == (TypeChar::Float, 4)
    }

    /// Reads the next entries, in the order in which they are stored.
    pub fn read(&mut self, entries: &mut [f64]) -> Result<(), Fault> {
        self.buffer.resize(entries.len() * self.width, 0);
        self.bytes.read_exact(&mut self.buffer).map_err(|error| unreadable(&self.place, error))?;
        self.left = self.left.saturating_sub(entries.len());
        if self.left == 0 && self.checksum.is_some_and(|checksum| checksum != self.bytes.crc().sum()) {
            return Err(unreadable(&self.place, format!("the array {:?} fails its checksum", self.name)));
        }
        if self.is_big_endian {
            self.buffer.chunks_mut(self.width).for_each(<[u8]>::reverse);
        }
        match (self.kind, self.width) {
            (TypeChar::Float, 8) => entries
                .iter_mut()
                .zip(self.buffer.as_chunks().0)
                .for_each(|(entry, bytes)| *entry = f64::from_le_bytes(*bytes)),
            (TypeChar::Float, 2) => entries
                .iter_mut()
                .zip(self.buffer.as_chunks().0)
                .for_each(|(entry, bytes)| *entry = half_as_decimal(u16::from_le_bytes(*bytes))),
            (TypeChar::Float, _) => entries
                .iter_mut()
                .zip(self.buffer.as_chunks().0)
                .for_each(|(entry, bytes)| *entry = f32::from_le_bytes(*bytes).into()),
            (kind, width) => entries.iter_mut().zip(self.buffer.chunks(width)).for_each(|(entry, bytes)| {
                let sign = -i128::from(kind == TypeChar::Int && bytes[width - 1] >= 0x80);
                *entry = bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i128::from(byte)) as f64;
            }),
        }
        if self.kind != TypeChar::Float && entries.iter().any(|entry| entry.abs() >= LARGEST_WHOLE) {
            return Err(self.place.fault(
                format!("the array {:?} has an integer of 2^53 or more, which would be rounded", self.name),
                "save it as floats, or in a table",
            ));
        }
        Ok(())
    }

    /// Reads all entries, in the order in which they are stored.
    pub fn read_all(&mut self) -> Result<Vec<f64>, Fault> {
        if self.left > MOST_ENTRIES_IN_MEMORY {
            return Err(self
                .place
                .fault(
                    format!("the array {:?} has over 2^28 entries, and would have to be held whole", self.name),
                    "save it in C order, or as a table",
                )
                .of_kind(FaultKind::TooLarge));
        }
        let mut entries = vec![0.0; self.left];
        entries.chunks_mut(1 << 16).try_for_each(|part| self.read(part))?;
        Ok(entries)
    }

    /// Where the entry with these `indices` is stored.
    pub fn offset(&self, indices: &[usize]) -> usize {
        let step = |offset, (index, length): (&usize, &usize)| offset * length + index;
        let pairs = indices.iter().zip(&self.shape);
        if self.is_column_major { pairs.rev().fold(0, step) } else { pairs.fold(0, step) }
    }

    /// An entry as a number of either kind. A float stands for its shortest decimal, as it would in a table.
    pub fn number<N: Number>(&self, entry: f64) -> Result<N, NumberError> {
        match N::from_stored(entry).filter(|_| entry.is_finite()) {
            _ if self.is_single() => N::parse(&(entry as f32).to_string()),
            stored => stored.map_or_else(|| N::parse(&entry.to_string()), Ok),
        }
    }
}
