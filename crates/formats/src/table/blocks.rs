//! Streams delimited text in [`Block`]s, which other threads split ahead of the reader. From the first block that is
//! not regular, the rest goes row by row through the CSV parser.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, mpsc};

use surestep_model::{Fault, Place};

use super::block::{Block, Dialect, STRIDE};
use super::delimited::Delimited;
use super::{Run, Source, Use};

/// A block, its cells and its numbers fit a processor's second cache.
const BLOCK_BYTES: usize = 1 << 17;
const BLOCKS_AHEAD: usize = 8;

type Split = Result<(Block, Run), Vec<u8>>;

pub struct Blocks {
    text: Box<dyn Read>,
    /// What was read after the last line end.
    unfinished: Vec<u8>,
    /// Whether the text has ended, has failed, or has a line that is longer than a block.
    is_over: bool,
    dialect: Arc<Dialect>,
    ahead: VecDeque<mpsc::Receiver<Split>>,
    block: Block,
    lines_before: u64,
    rest: Option<Delimited>,
}

impl Blocks {
    /// The rows of `text`, which has `width` columns and comes after so many lines.
    pub fn new(text: Box<dyn Read>, delimiter: u8, width: usize, lines_before: u64) -> Self {
        Self {
            text,
            unfinished: Vec::new(),
            is_over: false,
            dialect: Arc::new(Dialect { delimiter, uses: vec![None; width] }),
            ahead: VecDeque::new(),
            block: Block::default(),
            lines_before,
            rest: None,
        }
    }

    /// Reads some whole lines, if there are any.
    fn read_lines(&mut self) -> Option<Vec<u8>> {
        let mut lines = Vec::with_capacity(self.unfinished.len() + BLOCK_BYTES + STRIDE);
        lines.append(&mut self.unfinished);
        if let Err(error) = self.text.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut lines) {
            // The rows before it come first, however far reading is ahead of them.
            self.text = Box::new(Failed(Some(error)));
            self.unfinished = lines;
            self.is_over = true;
            return None;
        }
        let whole = lines.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.unfinished.extend(lines.drain(whole..));
        self.is_over = whole == 0;
        (whole > 0).then_some(lines)
    }

    fn next_block(&mut self) -> Option<Split> {
        // Outside a pool, starting rayon's own would leave threads behind that a forked process then waits for.
        let has_helpers = rayon::current_thread_index().is_some() && rayon::current_num_threads() > 1;
        while !self.is_over && self.ahead.len() < BLOCKS_AHEAD {
            let Some(lines) = self.read_lines() else { break };
            if !has_helpers {
                return Some(Block::split(lines, &self.dialect));
            }
            let ((sender, receiver), dialect) = (mpsc::channel(), self.dialect.clone());
            rayon::spawn(move || _ = sender.send(Block::split(lines, &dialect)));
            self.ahead.push_back(receiver);
        }
        self.ahead.pop_front().map(wait_for)
    }

    /// Hands these `lines`, and all that follow them, to the CSV parser.
    fn go_on_by_rows(&mut self, mut lines: Vec<u8>) -> &mut Delimited {
        for later in self.ahead.drain(..).map(wait_for) {
            lines.extend(later.map_or_else(|lines| lines, |(block, _)| block.into_lines()));
        }
        lines.append(&mut self.unfinished);
        let text = Cursor::new(lines).chain(std::mem::replace(&mut self.text, Box::new(io::empty())));
        let Dialect { delimiter, uses } = &*self.dialect;
        self.rest.insert(Delimited::new(Box::new(text), *delimiter, b'\n', uses.len(), self.lines_before))
    }
}

/// A stream that has only its error left.
struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()))
    }
}

/// Splits other blocks until this one is ready.
fn wait_for(block: mpsc::Receiver<Split>) -> Split {
    loop {
        if let Ok(split) = block.try_recv() {
            return split;
        }
        if rayon::yield_now() != Some(rayon::Yield::Executed) {
            return block.recv().expect("a block that is spawned is sent");
        }
    }
}

impl Source for Blocks {
    fn advance(&mut self, place: &Place, run: &mut Run) -> Result<Option<u64>, Fault> {
        if let Some(rest) = &mut self.rest {
            return rest.advance(place, run);
        }
        match self.next_block().unwrap_or(Err(Vec::new())) {
            Ok(split) => {
                (self.block, *run) = split;
                let first_line = self.lines_before + 1;
                self.lines_before += run.rows as u64;
                Ok(Some(first_line))
            }
            Err(lines) => {
                *run = Run::new(1, 0);
                self.go_on_by_rows(lines).advance(place, run)
            }
        }
    }

    fn text(&self, row: usize, column: usize) -> &str {
        self.rest.as_ref().map_or_else(|| self.block.text(row, column), |rest| rest.text(row, column))
    }

    fn focus(&mut self, uses: &[Option<Use>]) {
        Arc::make_mut(&mut self.dialect).uses.copy_from_slice(uses);
    }
}
