//! Opening files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use surestep_model::{Fault, Place};

pub const SAVE_AS_UTF8: &str = "save the file as UTF-8";

pub fn unreadable(place: &Place, error: impl std::fmt::Display) -> Fault {
    place.fault(format!("cannot be read: {error}"), "check the path, and that the file is whole")
}

/// The bytes as UTF-8, without a byte-order mark.
pub fn decoded<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a whole text file of at most `most_megabytes`.
pub fn read_text(path: &Path, most_megabytes: u64) -> Result<String, Fault> {
    let (place, most, mut text) = (Place::of(path.display()), most_megabytes << 20, String::new());
    match File::open(path).and_then(|file| decoded(file).take(most + 1).read_to_string(&mut text)) {
        Ok(length) if length as u64 > most => Err(place.fault(
            format!("the file is over the limit of {most_megabytes} MB"),
            "keep large tables in files of their own",
        )),
        Ok(_) => Ok(text),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(place.fault("the file is not UTF-8 text", SAVE_AS_UTF8))
        }
        Err(error) => Err(unreadable(&place, error)),
    }
}
