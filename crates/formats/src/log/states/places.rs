//! The file and the line of each row, for messages.

use surestep_model::Place;

/// Rows on consecutive lines of one file.
#[derive(Clone, Copy, Debug)]
struct Run {
    row: usize,
    file: usize,
    line: u64,
}

#[derive(Debug, Default)]
pub struct Places {
    files: Vec<Place>,
    runs: Vec<Run>,
    /// If the rows were sorted: the index that each had when it was read.
    pub read_as: Vec<u32>,
}

impl Places {
    /// Returns its index.
    pub fn start_file(&mut self, file: Place) -> usize {
        self.files.push(file);
        self.files.len() - 1
    }

    /// Adds the next `row`, which is in the latest file.
    #[inline]
    pub fn add(&mut self, row: usize, line: u64) {
        let file = self.files.len() - 1;
        if !self.runs.last().is_some_and(|run| run.file == file && run.line + (row - run.row) as u64 == line) {
            self.runs.push(Run { row, file, line });
        }
    }

    pub fn of(&self, row: usize) -> Place {
        let row = self.read_as.get(row).map_or(row, |&read_as| read_as as usize);
        let run = self.runs[self.runs.partition_point(|run| run.row <= row) - 1];
        self.files[run.file].at(run.line + (row - run.row) as u64)
    }

    /// The same, as it stands in a sentence.
    pub fn text(&self, row: usize) -> String {
        let place = self.of(row);
        format!("{}:{}", place.source, place.line.unwrap_or_default())
    }
}
