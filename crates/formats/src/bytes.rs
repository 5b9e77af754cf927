//! Opening files.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use surestep_model::{Fault, FaultKind, Place};

use crate::foreign;

pub const SAVE_AS_UTF8: &str = "save the file as UTF-8";
pub const PARQUET_SIGNATURE: &[u8] = b"PAR1";
pub const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
pub const GZIP_SIGNATURE: &[u8] = b"\x1f\x8b";
/// Enough for every signature, and for the header of a model.
const SNIFFED_BYTES: u64 = 1 << 12;

pub fn unreadable(place: &Place, error: impl std::fmt::Display) -> Fault {
    place
        .fault(format!("cannot be read: {error}"), "check the path, and that the file is whole")
        .of_kind(FaultKind::Unreadable)
}

/// The bytes as UTF-8, without a byte-order mark.
pub fn decoded<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Takes up to `count` bytes off the front of a stream.
pub fn first_bytes(bytes: &mut dyn Read, count: u64, place: &Place) -> Result<Vec<u8>, Fault> {
    let mut first = Vec::new();
    bytes.take(count).read_to_end(&mut first).map_err(|error| unreadable(place, error))?;
    Ok(first)
}

/// The first bytes of a stream, and the whole stream again. A binary format that is not read is refused.
pub fn sniffed(mut bytes: Box<dyn Read>, place: &Place) -> Result<(Vec<u8>, Box<dyn Read>), Fault> {
    let head = first_bytes(&mut bytes, SNIFFED_BYTES, place)?;
    foreign::refuse_binary(&head, place)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// Opens a file as [`sniffed`] does.
pub fn open_sniffed(path: &Path) -> Result<(Vec<u8>, Box<dyn Read>), Fault> {
    let place = Place::of(path.display());
    sniffed(Box::new(File::open(path).map_err(|error| unreadable(&place, error))?), &place)
}

/// Reads a whole text file of at most `most_megabytes`.
pub fn read_text(path: &Path, most_megabytes: u64) -> Result<String, Fault> {
    let place = Place::of(path.display());
    let most = most_megabytes << 20;
    let mut text = decoded(open_sniffed(path)?.1);
    let head = first_bytes(&mut text, SNIFFED_BYTES, &place)?;
    foreign::refuse_text(&head, &place)?;
    let mut whole = String::new();
    match Cursor::new(head).chain(text).take(most + 1).read_to_string(&mut whole) {
        Ok(length) if length as u64 > most => Err(place
            .fault(
                format!("the file is over the limit of {most_megabytes} MB"),
                "keep large tables in files of their own",
            )
            .of_kind(FaultKind::TooLarge)),
        Ok(_) => Ok(whole),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(place.fault("the file is not UTF-8 text", SAVE_AS_UTF8))
        }
        Err(error) => Err(unreadable(&place, error)),
    }
}

/// The fault of a temporary file.
pub(crate) fn unsaved(error: std::io::Error) -> Fault {
    Place::of(std::env::temp_dir().display())
        .fault(format!("a temporary file cannot be kept here: {error}"), "make room, or set TMPDIR")
        .of_kind(FaultKind::Unwritable)
}
