//! Which state, action and next state each entry of an array of probabilities is about.

use std::collections::HashSet;

use surestep_model::{Fault, Place};

use crate::arrays::Array;
use crate::roles::typed;

/// The order of the first two axes of a cube.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// (actions, states, states), as in pymdptoolbox.
    ByAction,
    /// (states, actions, states), as in QuantEcon.
    ByState,
}

enum Rows {
    Cube(Order),
    /// (pairs, states), with the state and the action of each row.
    Listed(Vec<[usize; 2]>),
}

/// An array of probabilities as rows, each the distribution of the next state after one state and action.
pub struct Layout {
    pub states: usize,
    shape: Vec<usize>,
    rows: Rows,
}

impl Layout {
    /// The layout of a cube. Where no `order` is declared, the shape decides, and a square one is by action.
    pub fn of_cube(chances: &Array, order: Option<Order>) -> Result<Self, Fault> {
        let (order, states) = match (&chances.shape[..], order) {
            (&[_, from, to], None | Some(Order::ByAction)) if from == to => (Order::ByAction, to),
            (&[from, _, to], None | Some(Order::ByState)) if from == to => (Order::ByState, to),
            (_, Some(Order::ByAction)) => return Err(chances.misshapen("(actions, states, states)")),
            (_, Some(Order::ByState)) => {
                return Err(chances.misshapen("(states, actions, states), or add s_indices and a_indices"));
            }
            (_, None) => return Err(chances.misshapen("(actions, states, states) or (states, actions, states)")),
        };
        if chances.left() == 0 {
            return Err(chances.misshapen("of at least one state and one action"));
        }
        Ok(Self { states, shape: chances.shape.clone(), rows: Rows::Cube(order) })
    }

    /// The layout of a row for each pair, whose states and actions are in `indices`.
    pub fn of_pairs(chances: &Array, indices: [Array; 2], place: &Place) -> Result<Self, Fault> {
        let (count, states) = match chances.shape[..] {
            [count, states] if count > 0 && states > 0 => (count, states),
            _ => return Err(chances.misshapen("(pairs, states)")),
        };
        let read = |mut array: Array, end: usize| {
            if array.shape != [count] {
                return Err(array.misshapen(&format!("({count},)")));
            }
            let entries = array.read_all()?;
            match entries.iter().find(|entry| entry.fract() != 0.0 || !(0.0..end as f64).contains(entry)) {
                Some(entry) => Err(place.fault(
                    format!("the array {:?} has {entry}", array.name),
                    format!("give whole numbers from 0 to {}", end - 1),
                )),
                None => Ok(entries),
            }
        };
        let [of_states, of_actions] = indices;
        let pairs = read(of_states, states)?.into_iter().zip(read(of_actions, u32::MAX as usize)?);
        let pairs: Vec<[usize; 2]> = pairs.map(|(state, action)| [state as usize, action as usize]).collect();
        let mut seen = HashSet::new();
        if let Some([state, action]) = pairs.iter().find(|pair| !seen.insert(**pair)) {
            return Err(place.fault(format!("action {action} in state {state} is listed twice"), "keep one row"));
        }
        Ok(Self { states, shape: chances.shape.clone(), rows: Rows::Listed(pairs) })
    }

    pub fn row_count(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    /// The state and the action of a row.
    pub fn pair(&self, row: usize) -> [usize; 2] {
        match &self.rows {
            Rows::Cube(Order::ByAction) => [row % self.shape[1], row / self.shape[1]],
            Rows::Cube(Order::ByState) => [row / self.shape[1], row % self.shape[1]],
            Rows::Listed(pairs) => pairs[row],
        }
    }

    /// The row and the next state of the entry that `chances` stores at `offset`.
    pub fn locate(&self, chances: &Array, offset: usize) -> (usize, usize) {
        if !chances.is_column_major {
            return (offset / self.states, offset % self.states);
        }
        let (count, first) = (self.row_count(), self.shape[0]);
        let within = offset % count;
        (within % first * (count / first) + within / first, offset / count)
    }

    /// The shape of an amount for each state and action.
    pub fn pair_shape(&self) -> Vec<usize> {
        match &self.rows {
            Rows::Cube(_) => vec![self.states, self.row_count() / self.states],
            Rows::Listed(pairs) => vec![pairs.len()],
        }
    }

    /// Refuses a reward or cost of a shape that does not go with this layout.
    pub fn check(&self, amounts: &Array) -> Result<(), Fault> {
        let mut shapes = vec![self.pair_shape(), self.shape.clone()];
        if matches!(self.rows, Rows::Cube(_)) {
            shapes.insert(1, vec![self.states]);
        }
        if shapes.contains(&amounts.shape) {
            return Ok(());
        }
        let text = |shape: &Vec<usize>| match shape[..] {
            [length] => format!("({length},)"),
            _ => format!("({})", shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")),
        };
        Err(amounts.misshapen(&shapes.iter().map(text).collect::<Vec<_>>().join(" or ")))
    }

    /// Where `amounts` stores its entry for an outcome.
    pub fn offset(&self, amounts: &Array, row: usize, next: usize) -> usize {
        match self.rows {
            Rows::Listed(_) => amounts.offset(&[row, next]),
            Rows::Cube(_) if amounts.shape.len() == 3 => {
                amounts.offset(&[row / self.shape[1], row % self.shape[1], next])
            }
            Rows::Cube(_) => amounts.offset(&self.pair(row)),
        }
    }
}

/// Whether all three axes have one length.
pub fn is_square(array: &Array) -> bool {
    matches!(array.shape[..], [first, second, third] if first == second && second == third)
}

/// Whether a square cube with these `entries` reads the same by action and by state.
pub fn reads_alike(cube: &Array, entries: &[f64]) -> bool {
    let size = cube.shape[0];
    let is_alike = |one, other| {
        (0..size).all(|next| entries[cube.offset(&[one, other, next])] == entries[cube.offset(&[other, one, next])])
    };
    (0..size).all(|one| (0..one).all(|other| is_alike(one, other)))
}

/// The fault of a square cube whose two readings differ.
pub fn in_doubt(chances: &Array, place: &Place) -> Fault {
    let name = typed(&chances.name);
    place.fault(
        format!("the array {:?} has as many actions as states, so either could be its first axis", chances.name),
        format!(
            "if it is indexed [action, state, next state], as in pymdptoolbox, pass `--column by_action={name}`; \
             if [state, action, next state], as in QuantEcon, pass `--column by_state={name}`"
        ),
    )
}
