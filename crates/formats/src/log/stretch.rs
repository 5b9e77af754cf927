//! The rows that only carry the current episode on, read column by column. Any row with more to it, such as an ending
//! or a fault, is left to be read on its own.

use super::layout::{Layout, SAME_PROBABILITY};
use crate::Table;

/// Consecutive steps of one episode, none of which terminates it.
#[derive(Debug, Default)]
pub struct Stretch {
    /// Each step's ratio.
    pub ratios: Vec<f64>,
    /// The first amount of each step, then the second of each, and so on. One that is not finite must be refused.
    pub amounts: Vec<f64>,
}

impl Stretch {
    /// Becomes as many as it can of the `count` rows after the current one, which has this step `number`.
    #[inline]
    pub(super) fn read(
        &mut self,
        table: &Table,
        layout: &Layout,
        mut count: usize,
        number: Option<u64>,
        on_policy: bool,
    ) -> Option<&Self> {
        if let Some(endings) = layout.endings {
            count = table.rows_flagged(endings.column, !endings.mark, count);
        }
        if let Some(column) = layout.truncated {
            count = table.rows_flagged(column, false, count);
        }
        if let Some((column, number)) = layout.step.zip(number) {
            let numbers = table.numbers_ahead(column, count)?.iter().zip(1..);
            count = numbers.take_while(|(found, ahead)| **found == number.saturating_add(*ahead) as f64).count();
        }
        self.ratios.clear();
        if let Some(both) = layout.probabilities {
            let behavior = table.numbers_ahead(both.behavior.column, count)?;
            let target = table.numbers_ahead(both.target.column, count)?;
            let mut are_sound = true;
            self.ratios.extend(behavior.iter().zip(target).map(|(&below, &above)| {
                are_sound &= both.behavior.is_sound(below) && both.target.is_sound(above) && both.is_possible(below);
                let ratio = both.ratio(below, above);
                are_sound &= !on_policy || (ratio - 1.0).abs() <= SAME_PROBABILITY;
                if on_policy { 1.0 } else { ratio }
            }));
            are_sound.then_some(())?;
        } else {
            self.ratios.resize(count, 1.0);
        }
        self.amounts.clear();
        for &column in &layout.amounts {
            self.amounts.extend_from_slice(table.numbers_ahead(column, count)?);
        }
        (count > 0).then_some(self)
    }
}
