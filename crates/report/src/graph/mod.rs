//! Small directed graphs, drawn in layers from the top down.

mod layout;
mod svg;

pub(crate) use svg::draw;

/// What a node looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A circle, or a pill for a long name.
    Round,
    /// The same with a heavy outline.
    Start,
    /// A shaded box with square corners, outlined in this style.
    Box(usize),
    /// A small filled square.
    End,
}

/// A node.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its words.
    pub label: String,
    /// Its look.
    pub shape: Shape,
    /// Its row, from 0 at the top.
    pub layer: usize,
}

/// An arrow.
#[derive(Clone, Debug)]
pub struct Edge {
    /// The index of its first node.
    pub from: usize,
    /// The index of its second node.
    pub to: usize,
    /// Its colour and line style.
    pub style: usize,
    /// Its words, which are left out if there is no free place for them.
    pub label: String,
}

/// Nodes and arrows.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The arrows.
    pub edges: Vec<Edge>,
}
