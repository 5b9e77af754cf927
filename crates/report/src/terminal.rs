//! A summary as plain text.

use std::fmt;

use crate::text::printable;
use crate::{Block, Summary};

const WIDTH: usize = 100;

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", printable(&self.title))?;
        for (index, block) in self.blocks.iter().enumerate() {
            match block {
                Block::Verdict { text, evidence, .. } => {
                    writeln!(out, "{}  {} [{evidence}]", if index == 0 { "" } else { "\n" }, printable(text))?;
                }
                Block::Text(text) => {
                    let options =
                        textwrap::Options::new(WIDTH).initial_indent("  ").subsequent_indent("  ").break_words(false);
                    writeln!(
                        out,
                        "{}",
                        textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
                    )?;
                }
                Block::Table(rows) => {
                    let rows: Vec<Vec<String>> =
                        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
                    let widest = |column: usize| {
                        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDTH)
                    };
                    let widths: Vec<usize> = (0..rows[0].len()).map(widest).collect();
                    for row in &rows {
                        let cells: Vec<String> =
                            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
                        writeln!(out, "    {}", cells.join("   ").trim_end())?;
                    }
                }
            }
        }
        Ok(())
    }
}
