//! Recognises formats that are not read, so that the message can name them.

use std::path::Path;

use surestep_model::{Fault, FaultKind, Place};

const READ: &str = "convert it to a format that is read: for tables, CSV or JSON Lines (plain or gzipped) and Parquet; \
                    for arrays, .npz; for models, also TOML problem files and Storm's DRN";

/// Each format's signature, at its offset from the start of the file.
const SIGNATURES: [(usize, &[u8], &str); 17] = [
    (0, b"\x89HDF\r\n", "an HDF5 file"),
    (0, b"MATLAB ", "a MATLAB file"),
    (0, b"ARROW1", "an Arrow (Feather) file"),
    (0, b"FEA1", "an Arrow (Feather) file"),
    (0, b"\xff\xff\xff\xff", "an Arrow stream"),
    (257, b"ustar", "a tar archive"),
    (0, b"\xfd7zXZ\0", "compressed with xz"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with Zstandard"),
    (0, b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (4, b"1AY&SY", "compressed with bzip2"),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (0, b"\x93NUMPY", "a single .npy array"),
    (0, b"\x80\x04\x95", "a pickle"),
    (0, b"\x80\x05\x95", "a pickle"),
    (0, b"SQLite format 3", "an SQLite database"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (0, b"Obj\x01", "an Avro file"),
];

/// The fault of a file that is `what`.
pub fn not_read(place: &Place, what: &str) -> Fault {
    place.fault(format!("this is {what}, which is not read"), READ).of_kind(FaultKind::Format)
}

/// Refuses a file whose first bytes show a binary format that is not read.
pub fn refuse_binary(head: &[u8], place: &Place) -> Result<(), Fault> {
    let has = |offset: usize, signature: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(signature));
    match SIGNATURES.iter().find(|(offset, signature, _)| has(*offset, signature)) {
        Some((.., what)) => Err(not_read(place, what)),
        None => Ok(()),
    }
}

/// Refuses decoded text that is binary after all, or a model in a language that is not read.
pub fn refuse_text(head: &[u8], place: &Place) -> Result<(), Fault> {
    if head.iter().take(512).any(|&byte| byte == 0) {
        return Err(not_read(place, "a binary file of an unknown kind"));
    }
    let text = String::from_utf8_lossy(head);
    let lines = || text.lines().map(str::trim);
    let has_line = |start: &str| lines().any(|line| line.starts_with(start));
    let extension = Path::new(&*place.source).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_prism = matches!(extension.as_str(), "prism" | "nm" | "pm" | "sm" | "tra")
        || (has_line("module ") && has_line("endmodule"));
    if is_prism || text.contains("\"jani-version\"") {
        let what = if is_prism { "a PRISM model" } else { "a JANI model" };
        let fault = not_read(place, what);
        return Err(Fault { help: format!("{}. Storm exports DRN from it", fault.help), ..fault });
    }
    if extension == "pomdp" || (has_line("states:") && has_line("actions:") && has_line("discount:")) {
        return Err(not_read(place, "a model in Cassandra's format"));
    }
    Ok(())
}
