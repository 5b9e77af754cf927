//! What a result says, apart from where it is shown.

/// Whether a verdict is welcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Converges, feasible, accepted.
    Good,
    /// Diverges, infeasible, rejected.
    Bad,
    /// Undecided.
    Open,
}

/// One part of a summary. Every string is plain text.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// A verdict, with the label of its evidence.
    Verdict {
        /// The verdict in a few words.
        text: String,
        /// What it rests on.
        evidence: &'static str,
        /// Whether it is welcome.
        tone: Tone,
    },
    /// A paragraph.
    Text(String),
    /// Rows of cells, of which the first holds the headers.
    Table(Vec<Vec<String>>),
}

/// A result for people to read.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// What the result is about.
    pub title: String,
    /// The parts, in reading order.
    pub blocks: Vec<Block>,
}

impl Summary {
    /// An empty summary.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    /// Adds a verdict.
    pub fn verdict(&mut self, text: impl Into<String>, evidence: &'static str, tone: Tone) {
        self.blocks.push(Block::Verdict { text: text.into(), evidence, tone });
    }

    /// Adds a paragraph.
    pub fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    /// Adds a table.
    pub fn table<const N: usize>(&mut self, headers: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.blocks.push(Block::Table([headers.map(str::to_owned)].into_iter().chain(rows).map(Vec::from).collect()));
    }
}
