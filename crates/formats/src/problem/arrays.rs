//! Transitions from an `.npz` archive in pymdptoolbox's layout, or in one of QuantEcon's two.

use surestep_model::{Fault, Faults, MdpBuilder, Names, Outcome, Place};
use surestep_numeric::{Number, Rational};

use super::Transitions;
use super::layout::{self, Layout, Order};
use crate::arrays::Array;
use crate::roles::Roles;
use crate::table::{Use, is_cost};
use crate::{Input, Reading, lookalike};

/// The names of each role, of which the first is the one that `--column` takes.
const CHANCES: [&str; 4] = ["p", "transitions", "probability", "arr_0"];
const REWARDS: [&str; 4] = ["reward", "r", "rewards", "arr_1"];
const INDICES: [&str; 2] = ["s_indices", "a_indices"];
/// The roles that the probabilities can have, with the order that each declares. Beside `P`, a `Q` is something else.
const CHANCE_ROLES: [(&[&str], Option<Order>); 4] = [
    (&["by_action"], Some(Order::ByAction)),
    (&["by_state"], Some(Order::ByState)),
    (&CHANCES, None),
    (&["q"], Some(Order::ByState)),
];

/// A reward or cost, with all its entries.
type Amounts = (Vec<f64>, Array);

fn is_role(role: &str) -> bool {
    let is_of_chances = CHANCE_ROLES.iter().any(|(names, _)| names[0] == role);
    is_of_chances || matches!(role, "r" | "reward" | "beta") || INDICES.contains(&role) || is_cost(role)
}

/// The array of probabilities, and the order that its role declares.
fn find_chances(roles: &mut Roles<'_>) -> Result<(usize, Option<Order>), Fault> {
    let mapped: Vec<_> = CHANCE_ROLES.into_iter().filter(|(names, _)| roles.is_mapped(names[0])).collect();
    if let [(one, _), (other, _), ..] = mapped[..] {
        let cause = format!("the roles {:?} and {:?} both name the probabilities", one[0], other[0]);
        return Err(Place::option("column").fault(cause, "keep one of them"));
    }
    for (names, order) in mapped.into_iter().chain(CHANCE_ROLES) {
        if let Some(at) = roles.find_any(names, Use::Value)? {
            return Ok((at, order));
        }
    }
    Err(roles.missing_role("P"))
}

fn read_discount(mut beta: Array, place: &Place) -> Result<Rational, Fault> {
    let discount = match beta.read_all()?[..] {
        [entry] if (0.0..=1.0).contains(&entry) => beta.number(entry).ok(),
        _ => None,
    };
    discount.ok_or_else(|| place.fault(format!("{:?} is no discount", beta.name), "give one number from 0 to 1"))
}

/// Whether each row's action is available, which it is unless its reward is −∞.
fn available_rows(layout: &Layout, (entries, rewards): &Amounts, place: &Place) -> Result<Vec<bool>, Fault> {
    let is_by_pair = rewards.shape == layout.pair_shape();
    let is_available = |row| !is_by_pair || entries[layout.offset(rewards, row, 0)] != f64::NEG_INFINITY;
    let available: Vec<bool> = (0..layout.row_count()).map(is_available).collect();
    let mut can_act = vec![false; layout.states];
    (0..available.len()).filter(|&row| available[row]).for_each(|row| can_act[layout.pair(row)[0]] = true);
    match can_act.iter().position(|can_act| !can_act) {
        Some(state) => Err(place.fault(
            format!("state {state} has no available action"),
            "give it one with a finite reward; an ending is a state that only stays where it is, with a reward of 0",
        )),
        None => Ok(available),
    }
}

/// Reads the probabilities, `R` and any costs, and beside `Q` also `beta`, which goes into `discount`.
pub fn read<N: Number>(
    reading: &Reading,
    input: &Input,
    discount: &mut Option<Rational>,
) -> Result<Transitions<N>, Faults> {
    let mut archive = reading.archive(input)?;
    let place = archive.place.clone();
    let mut roles = Roles::of_arrays(reading, &place, &archive.names, is_role)?;
    let (chances_at, order) = find_chances(&mut roles)?;
    let indices = match [roles.find(INDICES[0], Use::Value)?, roles.find(INDICES[1], Use::Value)?] {
        [Some(states), Some(actions)] => Some([states, actions]),
        [None, None] => None,
        [states, _] => return Err(roles.missing_role(INDICES[usize::from(states.is_some())]).into()),
    };
    let takes_beta = order == Some(Order::ByState) || roles.is_mapped("beta");
    let beta = if takes_beta { roles.find("beta", Use::Value)? } else { None };
    let rewards = if roles.is_mapped("r") { &["r"][..] } else { &REWARDS };
    let mut signals = vec![roles.find_any(rewards, Use::Value)?.ok_or_else(|| roles.missing_role("R"))?];
    let offered = roles.offered(|role| is_cost(role) || role == "c");
    let costs: Names = offered.iter().map(|name| if name == "c" { "cost" } else { name }).collect();
    for name in costs.iter() {
        signals.extend(roles.find_any(&if name == "cost" { vec![name, "c"] } else { vec![name] }, Use::Value)?);
    }
    super::doubt_costs(&mut roles);
    super::doubt_action_masks(&mut roles);
    roles.doubt_where("a cost".to_owned(), |name| name.starts_with("arr_"), "if it does, name it cost or cost_NAME");
    for likeness in [&lookalike::ENDING, &lookalike::TRUNCATION] {
        roles.doubt(likeness, |_| {
            "in arrays, an ending is a state that only stays where it is, with no reward or cost".to_owned()
        });
    }
    roles.settle_arrays()?;

    *discount = beta.map(|at| read_discount(archive.array(at)?, &place)).transpose()?;
    let chances = archive.array(chances_at)?;
    let layout = match indices {
        Some([states, actions]) => {
            Layout::of_pairs(&chances, [archive.array(states)?, archive.array(actions)?], &place)?
        }
        None => Layout::of_cube(&chances, order)?,
    };
    let whole = |at| -> Result<Amounts, Fault> {
        let mut array = archive.array(at)?;
        layout.check(&array)?;
        Ok((array.read_all()?, array))
    };
    let amounts: Vec<Amounts> = signals.into_iter().map(whole).collect::<Result<_, _>>()?;
    if order.is_none() && layout::is_square(&chances) {
        let differs = |(entries, array): &Amounts| layout::is_square(array) && !layout::reads_alike(array, entries);
        if amounts.iter().any(differs) || !layout::reads_alike(&chances, &archive.array(chances_at)?.read_all()?) {
            return Err(layout::in_doubt(&chances, &place).into());
        }
    }
    let builder = outcomes(chances, &layout, &amounts, costs, &place)?;
    Ok(Transitions { marks_endings: false, ..Transitions::new(builder, true) })
}

/// An outcome for each entry of `chances` that is not 0, in the rows of available actions.
fn outcomes<N: Number>(
    mut chances: Array,
    layout: &Layout,
    amounts: &[Amounts],
    costs: Names,
    place: &Place,
) -> Result<MdpBuilder<N>, Faults> {
    let available = available_rows(layout, &amounts[0], place)?;
    let states = (0..layout.states).map(|state| state.to_string()).collect();
    let (mut builder, mut faults) = (MdpBuilder::new(place.clone(), Some(states), costs), Faults::default());
    let actions: Vec<String> = (0..available.len()).map(|row| layout.pair(row)[1].to_string()).collect();
    let mut add = |chances: &Array, row: usize, next: usize, chance: f64| -> Result<(), Fault> {
        let [state, action] = layout.pair(row);
        let number = |array: &Array, entry: f64| {
            let cause =
                |error| format!("{:?} has {entry} for action {action} in state {state}, which {error}", array.name);
            array.number::<N>(entry).map_err(|error| place.fault(cause(error), "give every entry a finite value"))
        };
        let amount = |(entries, array): &Amounts| number(array, entries[layout.offset(array, row, next)]);
        let signals: Vec<N> = amounts.iter().map(amount).collect::<Result<_, _>>()?;
        builder.push(Outcome {
            state,
            action: &actions[row],
            next,
            probability: number(chances, chance)?,
            signals: &signals,
            terminated: false,
            line: 0,
        })
    };
    let (mut part, mut offset, mut is_wanting) = (Vec::new(), 0, available.clone());
    while chances.left() > 0 && !faults.is_full() {
        part.resize(chances.left().min(1 << 16), 0.0);
        chances.read(&mut part)?;
        for (at, &chance) in (offset..).zip(&part).filter(|(_, chance)| **chance != 0.0) {
            let (row, next) = layout.locate(&chances, at);
            if available[row] {
                is_wanting[row] = false;
                faults.keep(add(&chances, row, next, chance));
            }
        }
        offset += part.len();
    }
    // A row of zeros is reported like any other row that does not add up to 1.
    for row in (0..is_wanting.len()).filter(|&row| is_wanting[row]).take(100) {
        faults.keep(add(&chances, row, 0, 0.0));
    }
    faults.or(builder)
}
