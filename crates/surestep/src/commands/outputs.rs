//! The files that commands write beside their results. None may replace an input, another output, or a file of another kind.

use std::io::Read;
use std::path::{Path, PathBuf};

use surestep_base::{Fault, FaultKind, Faults, Place};
use surestep_formats::{Input, Reading, Table, is_passed_over, is_policy_role, write_atomically};
use surestep_report::{Page, document};

/// A kind of file that is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Certificate,
    Page,
    Policy,
    Values,
    Curves,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Certificate => "a certificate",
            Self::Page => "a page of surestep",
            Self::Policy => "a policy",
            Self::Values => "a table of values",
            Self::Curves => "a table of curves",
        }
    }

    /// Whether the file at `path` is of this kind, as an earlier run's output is.
    fn is_kind_of(self, path: &Path) -> bool {
        let head = || {
            let mut bytes = Vec::new();
            let _ = std::fs::File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut bytes));
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let has_headers = |test: &dyn Fn(&str) -> bool| {
            Table::open(path, &|_| false).is_ok_and(|table| test(&table.headers().join(",")))
        };
        match self {
            Self::Certificate => {
                head().split_whitespace().collect::<String>().starts_with(r#"{"format":"surestep-certificate""#)
            }
            Self::Page => head().contains(" · surestep</title>"),
            Self::Policy => has_headers(&|headers| {
                headers.ends_with(",action,probability") && headers.split(',').all(is_policy_role)
            }),
            Self::Values => has_headers(&|headers| headers.starts_with("state,action,probability,occupancy,value,")),
            Self::Curves => has_headers(&|headers| headers.ends_with(",step,error,standard_error,diverged_runs")),
        }
    }
}

fn refusal(path: &Path, cause: impl std::fmt::Display, help: &str) -> Fault {
    Place::of(path.display()).fault(cause, help).of_kind(FaultKind::Unwritable)
}

/// The file that `path` leads to, through any links, whether or not it exists yet.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let through = |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(absolute.strip_prefix(ancestor).ok()?));
    // Joining nothing to a file that exists leaves a slash at its end.
    absolute.ancestors().find_map(through).map_or_else(|| absolute.clone(), |path| path.components().collect())
}

/// Refuses an output that a later run would take for one of the `logs`, because it is in a folder of them.
pub fn require_outside_folders(path: &Path, logs: &[Input]) -> Result<(), Fault> {
    let output = resolved(path);
    let is_listed = |within: &Path| !within.iter().any(|name| is_passed_over(&name.to_string_lossy()));
    let mut folders = logs.iter().filter_map(Input::path).filter(|log| log.is_dir());
    if folders.any(|folder| output.strip_prefix(resolved(folder)).is_ok_and(is_listed)) {
        let help = "put it outside that folder, or begin its name with _";
        return Err(refusal(path, "this output would be among the logs of a folder", help));
    }
    Ok(())
}

/// The files that one command is to write.
#[derive(Debug, Default)]
pub struct Outputs(Vec<(PathBuf, Kind)>);

impl Outputs {
    /// Refuses, before any work is done, what could not be written or would replace something else. The folder of a
    /// training `run` may not exist yet, and only its page may go there.
    pub fn plan(files: &[(Option<&Path>, Kind)], run: Option<&Path>) -> Result<Self, Fault> {
        let mut planned = Self::default();
        for (path, kind) in files.iter().filter_map(|&(path, kind)| Some((path?, kind))) {
            let folder = resolved(path).parent().map(Path::to_owned);
            let is_in_run = run.is_some_and(|run| folder == Some(resolved(run)));
            if !is_in_run && !folder.is_some_and(|folder| folder.is_dir()) {
                return Err(refusal(path, "cannot be written: its folder does not exist", "create the folder first"));
            }
            let is_named_as_page = path.extension().is_some_and(|it| it == "html" || it == "htm");
            let is_taken = planned.0.iter().any(|(other, _)| resolved(other) == resolved(path))
                || run.is_some_and(|run| resolved(run) == resolved(path))
                || (is_in_run && !is_named_as_page);
            // A device such as /dev/null can take any number of outputs.
            if is_taken && (path.is_file() || path.is_dir() || !path.exists()) {
                return Err(refusal(path, "two outputs would be written to this file", "give each a name of its own"));
            }
            require_kind(path, kind)?;
            planned.0.push((path.to_owned(), kind));
        }
        Ok(planned)
    }

    /// Refuses an output that would replace a file of `reading`, even one of its own kind.
    pub fn require_apart_from(&self, reading: &Reading) -> Result<(), Fault> {
        let inputs: Vec<PathBuf> =
            reading.files().iter().filter(|file| file.is_file()).map(|file| resolved(file)).collect();
        match self.0.iter().find(|(path, _)| inputs.contains(&resolved(path))) {
            Some((path, _)) => Err(refusal(
                path,
                "this file is an input, and would be overwritten",
                "choose another name for the output",
            )),
            None => Ok(()),
        }
    }
}

fn require_kind(path: &Path, kind: Kind) -> Result<(), Fault> {
    let has_content = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
    if path.is_dir() || (has_content && !kind.is_kind_of(path)) {
        return Err(refusal(
            path,
            format!("this is not {}, and would be overwritten", kind.noun()),
            "choose another name for the output",
        ));
    }
    Ok(())
}

/// Writes `pages` to `path`, if they are asked for.
pub fn write_report<'a>(path: Option<&Path>, pages: impl ExactSizeIterator<Item = Page<'a>>) -> Result<(), Faults> {
    let Some(path) = path else { return Ok(()) };
    require_kind(path, Kind::Page)?;
    let text = document(pages);
    Ok(write_atomically(path, |file| file.write_all(text.as_bytes()))?)
}
