//! One cost or the reward: what is declared of it, and its sums in each cell.

use surestep_gate::{Requirement, Specification};

use crate::stacks::{Draw, NO_ROW, Stacks};

/// Which end of an interval is meant. The lower one is the negated upper one of the negated amounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Lower,
    Upper,
}

impl End {
    pub const BOTH: [Self; 2] = [Self::Lower, Self::Upper];

    pub fn sign(self) -> f64 {
        if self == Self::Upper { 1.0 } else { -1.0 }
    }
}

/// Amounts in units of their range.
#[derive(Clone, Copy)]
pub struct Signal<'a> {
    amounts: &'a [f64],
    pub unit: f64,
    least: f64,
    most: f64,
    /// Whether the amounts are not negative, and no path's add up to more than the unit.
    pub is_capped: bool,
    pub discount: f64,
    can_end: bool,
}

/// The cap on every path's sum without discounting, if the amounts of `requirement` are not negative and it has one.
///
/// A cap on the discounted sum will not do: it says nothing of what may follow a late state.
pub fn total_cap(requirement: &Requirement) -> Option<f64> {
    requirement.rule.expectation()?.total_cap.filter(|_| requirement.least >= 0.0)
}

impl<'a> Signal<'a> {
    /// With a horizon, a cap is declared only up to there, so it counts only if the signal `stops_at_horizon`.
    pub fn new(
        stacks: &Stacks<'a>,
        requirement: &Requirement,
        question: &Specification,
        stops_at_horizon: bool,
    ) -> Self {
        let cap = total_cap(requirement).filter(|_| stops_at_horizon || question.horizon.is_none());
        let unit = cap.unwrap_or(requirement.most.max(0.0) - requirement.least.min(0.0));
        Self {
            amounts: stacks.log.amounts_of(&requirement.name),
            unit,
            least: requirement.least / unit,
            most: requirement.most / unit,
            is_capped: cap.is_some(),
            discount: question.discount,
            can_end: stacks.log.can_end,
        }
    }

    #[inline]
    pub fn amount(&self, draw: Draw) -> f64 {
        if draw.row == NO_ROW { 0.0 } else { self.amounts[draw.row as usize] / self.unit }
    }

    /// The most that one step can add towards this `end`.
    pub fn greatest_step(&self, end: End) -> f64 {
        if end == End::Upper { self.most } else { -self.least }
    }

    /// The most that a cap allows any sum to be, towards this `end`.
    pub fn cap(&self, end: End) -> f64 {
        match (self.is_capped, end) {
            (false, _) => f64::INFINITY,
            (true, End::Upper) => 1.0,
            (true, End::Lower) => 0.0,
        }
    }

    /// The most that the value after a step can be, if that of no state is above `greatest_value`.
    pub fn greatest_next(&self, greatest_value: f64) -> f64 {
        if self.can_end { greatest_value.max(0.0) } else { greatest_value }
    }

    /// The most that any value over endless steps can be, towards this `end`.
    pub fn greatest_value(&self, end: End) -> f64 {
        self.greatest_before(end, self.greatest_step(end) / (1.0 - self.discount))
    }

    /// The most that a value can be, if none is above `later` a step later.
    pub fn greatest_before(&self, end: End, later: f64) -> f64 {
        (self.greatest_step(end) + self.discount * self.greatest_next(later)).min(self.cap(end))
    }
}

/// The amounts of one cell.
#[derive(Clone, Copy)]
pub struct Amounts {
    pub sum: f64,
    pub squares: f64,
    pub least: f64,
    pub most: f64,
}

/// The draws up to some time, by cell.
pub struct Tally {
    pub counts: Vec<f64>,
    pub amounts: Vec<Amounts>,
}

impl Tally {
    pub fn empty(stacks: &Stacks<'_>) -> Self {
        let none = Amounts { sum: 0.0, squares: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY };
        Self { counts: vec![0.0; stacks.cells.len()], amounts: vec![none; stacks.cells.len()] }
    }

    pub fn of_all(stacks: &Stacks<'_>, signal: &Signal<'_>) -> Self {
        let mut tally = Self::empty(stacks);
        stacks.draws.iter().for_each(|&draw| tally.add(draw, signal.amount(draw)));
        tally
    }

    #[inline]
    pub fn add(&mut self, draw: Draw, amount: f64) {
        self.counts[draw.cell as usize] += 1.0;
        let amounts = &mut self.amounts[draw.cell as usize];
        amounts.sum += amount;
        amounts.squares += amount * amount;
        amounts.least = amounts.least.min(amount);
        amounts.most = amounts.most.max(amount);
    }

    /// The rows of `cell`, moved to its least and its greatest amount with their mean kept: each such amount with its
    /// number of rows. No concave function has a greater mean on these than on the rows themselves.
    pub fn extremes(&self, cell: usize) -> impl Iterator<Item = (f64, f64)> {
        let count = self.counts[cell];
        let Amounts { sum, least, most, .. } = self.amounts[cell];
        let at_most = if most > least { ((sum - count * least) / (most - least)).clamp(0.0, count) } else { 0.0 };
        [(least, count - at_most), (most, at_most)].into_iter().filter(|(_, rows)| *rows > 0.0)
    }
}
