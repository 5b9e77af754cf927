//! The shape of a proof: givens, facts, and numbered steps that each name what they rest on.

use maud::{Markup, html};

use super::typeset::{formula, prose};
use crate::text::shortened;
use crate::{Edge, Graph, Node, Shape, graph};

/// The style of the dependency graph's arrows and boxes.
const STYLE: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Given,
    Fact,
    Step,
}

/// A given, a fact or a step of an [`Argument`].
#[derive(Clone, Copy)]
pub struct Item(usize);

struct Entry {
    kind: Kind,
    name: String,
    words: Markup,
    formulas: Vec<String>,
    grounds: Vec<Item>,
}

/// Words are this crate's own, with LaTeX between dollar signs. A user's names enter only through [`name`](Self::name).
#[derive(Default)]
pub struct Argument {
    entries: Vec<Entry>,
    unclaimed: Vec<&'static str>,
}

impl Argument {
    fn add(&mut self, kind: Kind, words: &str, grounds: &[Item]) -> Item {
        let number = 1 + self.entries.iter().filter(|entry| entry.kind == kind).count();
        let name = format!("{}{number}", ["G", "F", ""][kind as usize]);
        self.entries.push(Entry { kind, name, words: prose(words), formulas: Vec::new(), grounds: grounds.to_vec() });
        Item(self.entries.len() - 1)
    }

    pub fn given(&mut self, words: &str) -> Item {
        self.add(Kind::Given, words, &[])
    }

    pub fn fact(&mut self, words: &str) -> Item {
        self.add(Kind::Fact, words, &[])
    }

    pub fn step(&mut self, words: &str, grounds: &[Item]) -> Item {
        self.add(Kind::Step, words, grounds)
    }

    /// Displays `formulas` under `item`.
    pub fn show(&mut self, item: Item, formulas: impl IntoIterator<Item = String>) {
        self.entries[item.0].formulas.extend(formulas);
    }

    /// Adds a sentence of plain text to `item`.
    pub fn name(&mut self, item: Item, text: &str) {
        let words = &mut self.entries[item.0].words;
        *words = html! { (words) " " (shortened(text, 400)) };
    }

    pub fn does_not_claim(&mut self, words: &[&'static str]) {
        self.unclaimed.extend(words);
    }

    /// Each step lies below all that it rests on, and each given or fact just above its first use.
    fn dependencies(&self) -> Graph {
        let mut layers = vec![0; self.entries.len()];
        for (index, entry) in self.entries.iter().enumerate() {
            layers[index] = entry.grounds.iter().map(|ground| layers[ground.0] + 1).max().unwrap_or(0);
        }
        for index in (0..self.entries.len()).rev() {
            let users = self
                .entries
                .iter()
                .zip(&layers)
                .filter(|(user, _)| user.grounds.iter().any(|ground| ground.0 == index));
            layers[index] = users.map(|(_, layer)| layer - 1).min().unwrap_or(layers[index]);
        }
        let node = |(entry, layer): (&Entry, usize)| {
            let shape = if entry.kind == Kind::Step { Shape::Round } else { Shape::Box(STYLE) };
            Node { label: entry.name.clone(), shape, layer }
        };
        let edges = self.entries.iter().enumerate().flat_map(|(to, entry)| {
            entry.grounds.iter().map(move |ground| Edge { from: ground.0, to, style: STYLE, label: String::new() })
        });
        Graph { nodes: self.entries.iter().zip(layers).map(node).collect(), edges: edges.collect() }
    }

    /// The proof, in which the id of each item begins with `claim_id`.
    pub fn render(&self, claim_id: &str) -> Markup {
        let id = |entry: &Entry| format!("{claim_id}-{}", entry.name);
        let links: Vec<String> = self.entries.iter().map(|entry| format!("#{}", id(entry))).collect();
        let grounds = |entry: &Entry| {
            html! {
                @for (at, ground) in entry.grounds.iter().enumerate() {
                    @let Entry { kind, name, .. } = &self.entries[ground.0];
                    @if at > 0 { ", " }
                    a href=(links[ground.0]) { @if *kind == Kind::Step { "step " } (name) }
                }
            }
        };
        html! {
            @for (kind, heading) in [(Kind::Given, "Given"), (Kind::Fact, "Facts used"), (Kind::Step, "Steps")] {
                h4 { (heading) }
                dl.items {
                    @for entry in self.entries.iter().filter(|entry| entry.kind == kind) {
                        dt id=(id(entry)) { (entry.name) }
                        dd {
                            (entry.words)
                            @if kind == Kind::Step { " " span.rests { "By " (grounds(entry)) "." } }
                            @if !entry.formulas.is_empty() { div.formulas { @for latex in &entry.formulas { div { (formula(latex)) } } } }
                        }
                    }
                }
            }
            h4 { "Not claimed" }
            ul { @for words in &self.unclaimed { li { (prose(words)) } } }
            figure {
                h4 { "What rests on what" }
                (graph::draw(&self.dependencies(), "What each step rests on", &links))
            }
        }
    }
}
