//! Transitions from an `.npz` archive in pymdptoolbox's layout.

use std::path::Path;

use surestep_model::{Fault, Faults, MdpBuilder, Names, Outcome};
use surestep_numeric::Number;

use crate::arrays::{Archive, Array};
use crate::table::is_cost;

/// Reads `P` of shape (A, S, S), and `R` and any costs of shape (S, A), (S) or (A, S, S).
pub fn read<N: Number>(path: &Path) -> Result<MdpBuilder<N>, Faults> {
    let mut archive = Archive::open(&Default::default(), path)?;
    let mut chances = archive.require(&["P", "transitions", "arr_0"])?;
    let [actions, states, _] = <[usize; 3]>::try_from(&chances.shape[..])
        .ok()
        .filter(|[_, from, to]| from == to)
        .ok_or_else(|| chances.misshapen("(actions, states, states)"))?;
    let cost_arrays: Vec<String> =
        archive.names.iter().map(|name| name.to_lowercase()).filter(|name| is_cost(name) || name == "c").collect();
    let costs: Names = cost_arrays.iter().map(|name| if name == "c" { "cost" } else { name }).collect();
    let mut arrays = vec![archive.require(&["R", "reward", "rewards", "arr_1"])?];
    for name in cost_arrays.iter().take(costs.count()) {
        arrays.push(archive.require(&[name])?);
    }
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
    builder.end_at_idle_states();
    faults.or(builder)
}
