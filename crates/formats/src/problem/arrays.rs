//! Transitions from an `.npz` archive in pymdptoolbox's layout.

use surestep_model::{Fault, Faults, MdpBuilder, Names, Outcome};
use surestep_numeric::Number;

use super::Transitions;
use crate::arrays::Array;
use crate::roles::Roles;
use crate::table::{Use, is_cost};
use crate::{Input, Reading, lookalike};

/// The names of each role, of which the first is the one that `--column` takes.
const CHANCES: [&str; 4] = ["p", "transitions", "probability", "arr_0"];
const REWARDS: [&str; 4] = ["reward", "r", "rewards", "arr_1"];

/// Reads `P` of shape (A, S, S), and `R` and any costs of shape (S, A), (S) or (A, S, S).
pub fn read<N: Number>(reading: &Reading, input: &Input) -> Result<Transitions<N>, Faults> {
    let mut archive = reading.archive(input)?;
    let is_role = |role: &str| matches!(role, "p" | "r" | "reward") || is_cost(role);
    let mut roles = Roles::of_arrays(reading, &archive.place, &archive.names, is_role)?;
    let chances = roles.find_any(&CHANCES, Use::Value)?.ok_or_else(|| roles.missing_role("P"))?;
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

    let mut chances = archive.array(chances)?;
    let [actions, states, _] = <[usize; 3]>::try_from(&chances.shape[..])
        .ok()
        .filter(|[_, from, to]| from == to)
        .ok_or_else(|| chances.misshapen("(actions, states, states)"))?;
    let arrays: Vec<Array> = signals.into_iter().map(|at| archive.array(at)).collect::<Result<_, _>>()?;
    let whole = |mut array: Array| {
        let fits = [&[states, actions][..], &[states], &[actions, states, states]].contains(&array.shape.as_slice());
        if fits {
            Ok((array.read_all()?, array))
        } else {
            Err(array.misshapen(&format!("({states}, {actions}), ({states},) or ({actions}, {states}, {states})")))
        }
    };
    let amounts: Vec<(Vec<f64>, Array)> = arrays.into_iter().map(whole).collect::<Result<_, _>>()?;

    let place = archive.place;
    let mut builder = MdpBuilder::new(place.clone(), Some((0..states).map(|state| state.to_string()).collect()), costs);
    let (names, mut faults): (Vec<String>, _) =
        ((0..actions).map(|action| action.to_string()).collect(), Faults::default());
    let (mut part, mut offset, mut has_rows) = (Vec::new(), 0, vec![false; actions * states]);
    let mut add = |chances: &Array, [action, state, next]: [usize; 3], chance: f64| -> Result<(), Fault> {
        let number = |array: &Array, entry: f64| {
            let cause =
                |error| format!("{:?} has {entry} for action {action} in state {state}, which {error}", array.name);
            array.number::<N>(entry).map_err(|error| place.fault(cause(error), "give every entry a finite value"))
        };
        let amount = |(entries, array): &(Vec<f64>, Array)| {
            number(
                array,
                entries[array.offset(&if array.shape.len() == 3 { [action, state, next] } else { [state, action, 0] })],
            )
        };
        let signals: Vec<N> = amounts.iter().map(amount).collect::<Result<_, _>>()?;
        builder.push(Outcome {
            state,
            action: &names[action],
            next,
            probability: number(chances, chance)?,
            signals: &signals,
            terminated: false,
            line: 0,
        })
    };
    while chances.left() > 0 && !faults.is_full() {
        part.resize(chances.left().min(1 << 16), 0.0);
        chances.read(&mut part)?;
        for (at, &chance) in (offset..).zip(&part).filter(|(_, chance)| **chance != 0.0) {
            let indices = if chances.is_column_major {
                [at % actions, at / actions % states, at / actions / states]
            } else {
                [at / states / states, at / states % states, at % states]
            };
            has_rows[indices[0] * states + indices[1]] = true;
            faults.keep(add(&chances, indices, chance));
        }
        offset += part.len();
    }
    // A row of zeros is reported like any other row that does not add up to 1.
    for at in (0..has_rows.len()).filter(|&at| !has_rows[at]).take(100) {
        faults.keep(add(&chances, [at / states, at % states, 0], 0.0));
    }
    faults.or(Transitions { marks_endings: false, ..Transitions::new(builder, true) })
}
