//! Whether endings, costs or rewards pile up at some steps or in some part of the log, over all pairs together.
//!
//! Each row has a residual: its amount less the mean of its pair. Those of one class of rows add up to about 0, and Bennett's
//! inequality (1962) says how far they can stray, also where the amount is rare.

use super::{Factor, History, Objection, Stack, among};
use crate::ENDED;

/// The contexts of the factors that are pooled are below this.
const CLASSES: usize = 65;

/// The residuals of one amount in one class.
#[derive(Clone, Copy, Default)]
struct Pile {
    sum: f64,
    variance: f64,
    /// The greatest size that one of them could have had.
    reach: f64,
    /// The pairs that lower the sum most and that raise it most, with by how much.
    extremes: [(f64, usize); 2],
}

impl Pile {
    fn deviate(&self) -> f64 {
        if self.variance <= 0.0 {
            return 0.0;
        }
        let excess = self.sum.abs() * self.reach / self.variance;
        (2.0 * self.variance / self.reach.powi(2) * ((1.0 + excess) * excess.ln_1p() - excess)).max(0.0).sqrt()
    }
}

fn piles(history: &History<'_>, stacks: &[Stack], factor: Factor, amount: impl Fn(usize) -> f64) -> [Pile; CLASSES] {
    let mut piles = [Pile::default(); CLASSES];
    for (index, (_, rows)) in stacks.iter().enumerate() {
        let count = rows.len() as f64;
        // Counted from the first amount, so that equal ones have residuals of exactly 0.
        let first = amount(rows[0] as usize);
        let mut by_class = [(0.0, 0.0); CLASSES];
        let (mut squares, mut least, mut most) = (0.0, 0.0f64, 0.0f64);
        for &row in rows {
            let amount = amount(row as usize) - first;
            let (sum, rows) = &mut by_class[history.context(factor, row as usize) as usize];
            *sum += amount;
            *rows += 1.0;
            squares += amount * amount;
            (least, most) = (least.min(amount), most.max(amount));
        }
        let mean = by_class.iter().map(|(sum, _)| sum).sum::<f64>() / count;
        let variance = (squares - count * mean * mean).max(0.0) / (count - 1.0).max(1.0);
        for (pile, (sum, rows)) in piles.iter_mut().zip(by_class).filter(|(_, (_, rows))| 0.0 < *rows && *rows < count)
        {
            let residual = sum - rows * mean;
            pile.sum += residual;
            pile.variance += variance * rows * (1.0 - rows / count);
            pile.reach = pile.reach.max(most - least);
            let extreme = &mut pile.extremes[usize::from(residual > 0.0)];
            if residual.abs() > extreme.0 {
                *extreme = (residual.abs(), index);
            }
        }
    }
    piles
}

/// The plainest such pile, for a `factor` that does not look at the row before.
pub fn objection(history: &History<'_>, stacks: &[Stack], factor: Factor) -> Option<Objection> {
    if !(factor == Factor::Step || factor.is_drift()) {
        return None;
    }
    let log = history.log;
    let endings = log.can_end.then(|| piles(history, stacks, factor, |row| (log.rows[row].next == ENDED).into()));
    let amounts = log.amounts.iter().map(|(_, amounts)| piles(history, stacks, factor, |row| amounts[row]));
    let piles: Vec<Pile> = endings.into_iter().chain(amounts).flatten().filter(|pile| pile.variance > 0.0).collect();
    let plainest = piles.iter().max_by(|one, other| one.deviate().total_cmp(&other.deviate()))?;
    let (_, stack) = plainest.extremes[usize::from(plainest.sum > 0.0)];
    Some(Objection { factor, pair: stacks[stack].0, deviate: among(plainest.deviate(), piles.len()) })
}
