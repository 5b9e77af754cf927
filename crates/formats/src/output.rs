//! Writing files so that a reader never sees half of one.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use surestep_model::{Fault, FaultKind, Place};

/// Writes `path` through a temporary file in its folder, which takes the name only once it is whole and on disk.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<(), Fault> {
    let attempt = || {
        // Renaming would replace a link, a pipe or a device instead of writing to it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path.exists() && !path.is_file() {
            return write(&mut std::fs::OpenOptions::new().write(true).open(path)?);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        let mut buffer = BufWriter::new(file.as_file());
        write(&mut buffer)?;
        buffer.into_inner()?.sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    let unwritable = |error: io::Error| {
        // The writers of tables wrap the system's error, such as a full disk, in one of no kind.
        let cause = if error.kind() == io::ErrorKind::Other { error.to_string() } else { error.kind().to_string() };
        Place::of(path.display())
            .fault(format!("cannot be written: {cause}"), "choose a file in a folder that exists and has room")
            .of_kind(FaultKind::Unwritable)
    };
    attempt().map_err(unwritable)
}
