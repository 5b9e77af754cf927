//! The process that a question is about, rebuilt from the problem.
//!
//! Its states are *situations*: a state with a level of each counter, at the index `state * levels + level`, where the first
//! counter is the lowest digit of `level`. Every quantity becomes an amount on each step.

use std::collections::BTreeSet;

use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::format::{Counter, Quantity, Question};
use crate::format::{Table, Transition};
use crate::matrix::{Entry, Sparse};
use crate::model::{Model, lookup, reachable};
use crate::{Checked, Fraction, Matrix, require};

const MOST_OUTCOMES: usize = 5_000_000;

/// One action in one situation.
pub struct Choice<'a> {
    pub situation: usize,
    pub action: &'a str,
    /// The situations that can follow.
    pub next: Vec<usize>,
    /// Whether it can end the episode, as a discount below 1 always can.
    pub can_end: bool,
    /// For each quantity, whether any outcome has an amount of it.
    pub has_amount: Vec<bool>,
}

pub struct Process<'a> {
    pub size: usize,
    /// The situations in each state.
    pub levels: usize,
    /// In the order of their situations.
    pub choices: Vec<Choice<'a>>,
    /// γP, with a row for each choice.
    moves: Sparse,
    /// For each quantity, its mean under each choice.
    pub amounts: Vec<Matrix>,
    pub start: Matrix,
}

fn top(counter: &Counter) -> usize {
    match counter {
        Counter::Reached { .. } => 1,
        Counter::Cost { top, .. } => *top,
    }
}

/// One outcome as the question sees it.
struct Step<'a> {
    row: &'a Transition,
    /// Whether it is from a state of `until`. An episode is in one only if it starts there, and then it has no step.
    is_void: bool,
    ends: bool,
}

impl Step<'_> {
    fn touches(&self, states: &BTreeSet<String>) -> bool {
        states.contains(&self.row.state) || (!self.is_void && states.contains(&self.row.next_state))
    }

    fn cost(&self, name: &str) -> BigRational {
        if self.is_void { BigRational::zero() } else { lookup(&self.row.costs, name) }
    }

    /// The level of `counter` after it.
    fn counted(&self, counter: &Counter, level: usize) -> Checked<usize> {
        let rise = match counter {
            Counter::Reached { states } => self.touches(states).into(),
            Counter::Cost { cost, unit, .. } => {
                require(unit.0.is_positive(), "a unit is not positive")?;
                let units = self.cost(cost) / &unit.0;
                require(units.is_integer() && !units.is_negative(), "a cost is not a whole number of units")?;
                units.to_integer().to_usize().unwrap_or(usize::MAX)
            }
        };
        Ok(level.saturating_add(rise).min(top(counter)))
    }

    /// Its amount of `quantity`, given each counter with its levels before and after. A chance is 1 on the step that settles it.
    fn amount(&self, quantity: &Quantity, counts: &[(&Counter, usize, usize)]) -> Checked<BigRational> {
        let indicator = |holds: bool| Ok(BigRational::from_integer(u8::from(holds).into()));
        for &(counter, before, after) in counts {
            match (quantity, counter) {
                (Quantity::Reaching { states, .. }, Counter::Reached { states: counted }) if states == counted => {
                    return indicator(before < after);
                }
                (Quantity::Exceeding { cost, threshold }, Counter::Cost { cost: counted, unit, top })
                    if cost == counted =>
                {
                    let exceeds = |level: usize| BigRational::from_integer(level.into()) * &unit.0 > threshold.0;
                    if exceeds(*top) && !exceeds(0) {
                        return indicator(exceeds(after) && !exceeds(before));
                    }
                }
                _ => {}
            }
        }
        match quantity {
            Quantity::Reward => Ok(if self.is_void { BigRational::zero() } else { self.row.reward.0.clone() }),
            Quantity::Cost { cost } => Ok(self.cost(cost)),
            // A step that ends the episode cannot be counted twice.
            Quantity::Reaching { states, .. } if self.ends || !self.touches(states) => indicator(self.touches(states)),
            Quantity::Reaching { .. } | Quantity::Exceeding { .. } => Err("a chance has no counter".into()),
        }
    }
}

impl<'a> Process<'a> {
    pub fn new(model: &Model<'a>, question: &Question) -> Checked<Self> {
        let discount = &model.problem.discount.0;
        let levels = question.memory.iter().fold(1usize, |count, it| count.saturating_mul(top(it).saturating_add(1)));
        let extent = levels.saturating_mul(model.outcomes.len().max(model.size));
        require(extent <= MOST_OUTCOMES, "the process with its counters has over 5,000,000 outcomes")?;
        let mut outcomes = model.outcomes.clone();
        outcomes.sort_by_key(|outcome| (outcome.state, &outcome.row.action));

        let mut choices = Vec::new();
        let mut moves = Sparse::new();
        let mut amounts = vec![Vec::new(); question.quantities.len()];
        let of_states = outcomes.chunk_by(|one, other| one.state == other.state);
        for (of_state, level) in of_states.flat_map(|of_state| (0..levels).map(move |level| (of_state, level))) {
            for of_action in of_state.chunk_by(|one, other| one.row.action == other.row.action) {
                let mut choice = Choice {
                    situation: of_action[0].state * levels + level,
                    action: &of_action[0].row.action,
                    next: Vec::new(),
                    can_end: !discount.is_one(),
                    has_amount: vec![false; amounts.len()],
                };
                amounts.iter_mut().for_each(|means| means.push(Fraction::zero()));
                for outcome in of_action {
                    let row = outcome.row;
                    let is_void = question.until.contains(&row.state);
                    let step = Step {
                        row,
                        is_void,
                        ends: is_void || row.terminated || question.until.contains(&row.next_state),
                    };
                    let mut counts = Vec::new();
                    let mut next = outcome.next * levels;
                    let mut stride = 1;
                    for counter in &question.memory {
                        let before = level / stride % (top(counter) + 1);
                        let after = step.counted(counter, before)?;
                        counts.push((counter, before, after));
                        next += after * stride;
                        stride *= top(counter) + 1;
                    }
                    for (index, quantity) in question.quantities.iter().enumerate() {
                        let amount = step.amount(quantity, &counts)?;
                        choice.has_amount[index] |= !amount.is_zero();
                        amounts[index][choices.len()].0 += amount * &row.probability.0;
                    }
                    if step.ends {
                        choice.can_end = true;
                    } else if !discount.is_zero() {
                        choice.next.push(next);
                        moves.push(Entry { row: choices.len(), column: next, value: discount * &row.probability.0 });
                    }
                }
                choices.push(choice);
            }
        }

        // Episodes begin with every counter at 0.
        let by_state = model.distribution(&question.start)?;
        let size = model.size * levels;
        let spread =
            (0..model.size).map(|state| Entry { row: state * levels, column: state, value: BigRational::one() });
        let start = by_state.mapped(&spread.collect(), size);
        let amounts = amounts.iter().map(|means| Matrix::vector(means)).collect::<Checked<_>>()?;
        Ok(Self { size, levels, choices, moves, amounts, start })
    }

    /// Requires a number for each situation.
    pub fn require_values(&self, values: &Matrix) -> Checked<()> {
        require(values.shape() == (self.size, 1), "a witness does not have a number for each situation")
    }

    /// γ E[v(next)] for each choice.
    pub fn onward(&self, values: &Matrix) -> Checked<Matrix> {
        self.require_values(values)?;
        Ok(values.mapped(&self.moves, self.choices.len()))
    }

    /// v(situation) for each choice.
    pub fn here(&self, values: &Matrix) -> Checked<Matrix> {
        self.require_values(values)?;
        Matrix::new(
            self.choices.iter().map(|choice| values.rows[choice.situation].clone()).collect(),
            values.denominator.clone(),
        )
    }

    /// Requires that `rule` has a distribution over the actions of each situation that has any. Gives it as a matrix with a row
    /// for each situation and a column for each choice.
    pub fn rule(&self, rule: &[Table]) -> Checked<Sparse> {
        require(rule.len() == self.size, "a rule does not have each situation")?;
        let mut entries = Sparse::new();
        let mut column = 0;
        for of_situation in self.choices.chunk_by(|one, other| one.situation == other.situation) {
            let row = of_situation[0].situation;
            let mut total = BigRational::zero();
            for choice in of_situation {
                if let Some(Fraction(value)) = rule[row].get(choice.action) {
                    require(value.is_positive(), "a rule has a probability that is not positive")?;
                    total += value;
                    entries.push(Entry { row, column, value: value.clone() });
                }
                column += 1;
            }
            require(total.is_one(), "a rule is not a distribution over the available actions")?;
        }
        require(
            entries.len() == rule.iter().map(Table::len).sum::<usize>(),
            "a rule has an action that is not available",
        )?;
        Ok(entries)
    }

    /// Which situations the start can reach by these `choices`.
    pub fn reached_by(&self, choices: &[&Choice]) -> Vec<bool> {
        let edges = choices.iter().flat_map(|choice| choice.next.iter().map(|&next| (choice.situation, next)));
        reachable(edges, self.size, crate::model::support(&self.start))
    }

    /// Which situations can reach one of `targets` by these `choices`.
    pub fn reaching(&self, choices: &[&Choice], targets: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let edges = choices.iter().flat_map(|choice| choice.next.iter().map(|&next| (next, choice.situation)));
        reachable(edges, self.size, targets)
    }

    pub fn zeros(&self) -> Checked<Matrix> {
        Matrix::vector(&vec![Fraction::zero(); self.size])
    }
}
