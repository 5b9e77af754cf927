//! A result in words and tables, and its rendering.

mod summary;
mod terminal;

pub use summary::{Block, Summary, Tone};
