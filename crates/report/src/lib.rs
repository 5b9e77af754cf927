//! A result in words, tables and pictures, and its rendering for the terminal and as a page.

mod chart;
mod download;
mod graph;
mod grid;
mod html;
mod page;
mod proof;
mod respell;
mod summary;
mod table;
mod terminal;
mod text;

pub use chart::{Axis, Bar, Bars, Chart, Mark};
pub use graph::{Edge, Graph, Node, Shape};
pub use grid::{Grid, GridAction, GridCell};
pub use html::{document, fragment};
pub use page::{Figure, Page, Picture, Share};
pub use summary::{Block, Summary, Tone};
