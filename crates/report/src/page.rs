//! What a result shows on a page, beyond its summary.

use surestep_verify::format::Certificate;

use crate::{Bars, Chart, Graph, Grid, Summary};

/// What a figure holds. Every string is plain text.
#[derive(Clone, Debug)]
pub enum Picture {
    /// Lines and points on two axes.
    Chart(Chart),
    /// A few values on one axis.
    Bars(Bars),
    /// Nodes and arrows, and what each line style stands for.
    Graph(Graph, Vec<(usize, String)>),
    /// A policy on states that lie in rows and columns.
    Grid(Grid),
    /// Rows of cells, of which the first holds the headers.
    Table(Vec<Vec<String>>),
    /// For each named row, shares that add up to 1.
    Shares(Vec<(String, Vec<Share>)>),
    /// The text of a file.
    Listing(String),
    /// Nothing but the caption.
    Nothing,
}

/// A picture with its words.
#[derive(Clone, Debug)]
pub struct Figure {
    /// What it shows.
    pub title: String,
    /// The picture.
    pub picture: Picture,
    /// How to read it.
    pub caption: String,
}

impl Figure {
    /// A figure.
    pub fn new(title: impl Into<String>, picture: Picture, caption: impl Into<String>) -> Self {
        Self { title: title.into(), picture, caption: caption.into() }
    }
}

/// One result.
#[derive(Clone, Debug)]
pub struct Page<'a> {
    /// The result in words.
    pub summary: Summary,
    /// What to do next.
    pub advice: Vec<String>,
    /// The pictures, in reading order.
    pub figures: Vec<Figure>,
    /// The certificate, whose claims are checked again and written out as proofs.
    pub certificate: Option<&'a Certificate>,
}

/// A style, a name, and its part of a whole.
pub type Share = (usize, String, f64);
