//! The files that commands write beside their results.

use std::path::Path;

use surestep_formats::write_atomically;
use surestep_model::{Faults, Place};

use super::Job;
use crate::Answer;

/// Refuses, before any work is done, an output that has no folder or would replace an input.
pub fn check_output(written: Option<&Path>, inputs: &[impl AsRef<Path>]) -> Result<(), Faults> {
    if let Some(path) =
        written.filter(|path| path.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()))
    {
        return Err(Place::of(path.display())
            .fault("cannot be written: its folder does not exist", "create the folder first")
            .into());
    }
    let Some((written, full)) = written.and_then(|path| Some((path, path.canonicalize().ok()?))) else { return Ok(()) };
    if inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == full)) {
        return Err(Place::of(written.display())
            .fault("this file is an input, and would be overwritten", "choose another name for the output")
            .into());
    }
    Ok(())
}

impl Job<'_> {
    pub(super) fn save_certificate(&mut self, path: Option<&Path>, answer: &dyn Answer) -> Result<(), Faults> {
        match (path.filter(|_| !self.watch.is_stopped()), answer.certificate()) {
            (Some(path), Some(certificate)) => {
                write_atomically(path, |file| file.write_all(certificate.to_json().as_bytes()))?
            }
            (Some(path), None) => {
                self.remarks.push(format!("{} was not written, because nothing was proved.", path.display()))
            }
            (None, _) => {}
        }
        Ok(())
    }
}
