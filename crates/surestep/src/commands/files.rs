//! The files that commands write beside their results.

use std::path::Path;

use surestep_formats::write_atomically;
use surestep_model::{Faults, Place};
use surestep_report::{Page, document};

use super::{Everywhere, Job};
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

impl Everywhere {
    /// Refuses a page that has no folder, other than one `to_be_made`, or that would replace a file of another kind.
    pub(crate) fn check_report(&self, to_be_made: Option<&Path>) -> Result<(), Faults> {
        let Some(path) = &self.report else { return Ok(()) };
        let is_page =
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm"));
        if path.is_dir() || (path.is_file() && !is_page) {
            return Err(Place::of(path.display())
                .fault("this is not a page, and would be overwritten", "give --report a name that ends in .html")
                .into());
        }
        check_output(Some(path.as_path()).filter(|path| path.parent() != to_be_made), &[""; 0])
    }

    /// Writes `pages`, if they are asked for.
    pub(crate) fn write_report<'a>(&self, pages: impl ExactSizeIterator<Item = Page<'a>>) -> Result<(), Faults> {
        // Another output of this run may have taken the name since.
        self.check_report(None)?;
        let Some(path) = &self.report else { return Ok(()) };
        let text = document(pages);
        Ok(write_atomically(path, |file| file.write_all(text.as_bytes()))?)
    }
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
