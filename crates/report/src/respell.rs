//! A result's words, with options as a front end spells them.

use surestep_base::{Spelling, respelled};

use crate::{Block, Page, Summary};

impl Summary {
    /// The same, with each option in its sentences in this `spelling`.
    pub fn respelled(mut self, spelling: Spelling) -> Self {
        for block in &mut self.blocks {
            match block {
                Block::Verdict { text, .. } | Block::Text(text) => *text = respelled(text, spelling),
                Block::Table(_) => {}
            }
        }
        self
    }
}

impl Page<'_> {
    /// The same, with each option in its sentences in this `spelling`.
    pub fn respelled(mut self, spelling: Spelling) -> Self {
        let captions = self.figures.iter_mut().map(|figure| &mut figure.caption);
        self.advice.iter_mut().chain(captions).for_each(|text| *text = respelled(text, spelling));
        Self { summary: self.summary.respelled(spelling), ..self }
    }
}
