//! Reads a policy whose table may have the columns of any form.

use std::path::Path;

use surestep_model::{Criterion, Faults, Plan, Policy, Rescaled};
use surestep_numeric::{Number, Rational};

use super::{PolicyBuilder, PolicyRow, Setting, load_policy, read_rows};
use crate::problem::plan::PlanBuilder;
use crate::problem::{Asked, PolicyTable, note_ignored, overrides};
use crate::{Cell, Input, Reading};

/// The table of a policy in any form, without a problem to check it against. Its names are text.
pub fn read_policy_table(path: &Path) -> Result<PolicyTable<'static>, Faults> {
    let mut headers = Vec::new();
    let mut rows = Vec::new();
    read_rows::<Rational>(&Reading::default(), &path.into(), true, |row| {
        let PolicyRow { table, form, occasion, .. } = row;
        let number =
            |value: &Rational, is_fraction| if is_fraction { Cell::of(Some(value)) } else { value.to_double().into() };
        let name = |column| table.name(column).map(|name| Cell::Text(name.into_owned()));
        let mut cells = Vec::new();
        if let Some([part, weight]) = form.mixture {
            cells.extend([
                ("part", name(part)?),
                ("weight", number(&occasion.weight, table.text(weight).contains('/'))),
            ]);
        }
        cells.extend(form.step.map(|_| ("step", Cell::Whole(occasion.step as i64))));
        cells.push(("state", name(row.state)?));
        let counters = form.counters.iter().map(|(_, column)| table.written_headers()[*column].as_str());
        cells.extend(counters.zip(occasion.counts.iter().map(|&count| count.into())));
        cells.extend([("action", name(row.action)?), ("probability", number(&row.chance, row.is_fraction))]);
        if headers.is_empty() {
            headers = cells.iter().map(|(header, _)| (*header).to_owned()).collect();
        }
        rows.push(cells.into_iter().map(|(_, cell)| cell).collect());
        Ok(())
    })?;
    Ok(PolicyTable { headers, rows: Box::new(rows.into_iter()) })
}

/// A policy as it was given.
pub enum Followable<N> {
    /// One that depends on the state alone.
    Stationary(Policy<N>),
    /// One with the columns of another form.
    Plan(Plan<N>),
}

/// As [`load_policy`], for a policy in any form. One that goes by step gives the question its horizon, unless it has one.
pub fn load_plan<N: Number>(asked: &mut Asked<N>, source: &Input, reading: &Reading) -> Result<Followable<N>, Faults> {
    let (policy, steps) = if asked.problem.policies.contains_key(&source.name()) || !source.exists() {
        (Followable::Stationary(load_policy(&mut asked.problem, source, reading)?), None)
    } else {
        let mut rescaled = Rescaled::default();
        let read = in_any_form(asked, source, reading, &mut rescaled)?;
        asked.problem.notes.extend(rescaled.note());
        note_ignored(&mut asked.problem, reading);
        read
    };
    match (steps, asked.question.criterion) {
        (None, Criterion::Sum) if asked.lacks_discount => {
            return Err(overrides::no_discount(&asked.problem.place).into());
        }
        (None, _) => {}
        (Some(steps), Criterion::Horizon(horizon)) if horizon <= steps => {}
        (Some(steps), Criterion::Sum) => {
            asked.question.criterion = Criterion::Horizon(steps);
            asked.question.must_end = false;
        }
        (Some(steps), _) => {
            let cause = format!("the policy goes by step, and has no action after step {}", steps - 1);
            return Err(source.place().fault(cause, format!("ask about `--horizon {steps}`, or a shorter one")).into());
        }
    }
    Ok(policy)
}

/// The policy in a table, and its number of steps if it goes by step.
fn in_any_form<N: Number>(
    asked: &Asked<N>,
    input: &Input,
    reading: &Reading,
    rescaled: &mut Rescaled,
) -> Result<(Followable<N>, Option<usize>), Faults> {
    let mdp = &asked.problem.mdp;
    let mut setting = Setting::new(mdp, asked.problem.start.as_deref(), false);
    asked.question.until.iter().for_each(|&state| setting.has_ended[state] = true);
    let mut stationary = PolicyBuilder::new(&setting, input.name(), input.place());
    let mut other = None;
    read_rows(reading, input, true, |row| {
        let PolicyRow { table, form, .. } = row;
        if form.is_stationary() {
            let state = table.name_among(row.state, mdp.states())?;
            return stationary.add(&state, &table.name_among(row.action, mdp.actions())?, row.chance, table.here());
        }
        let builder =
            other.get_or_insert_with(|| PlanBuilder::new(asked, input.place(), form, table.written_headers()));
        builder.as_mut().map_err(|fault| fault.clone())?.add(row)
    })?;
    let Some(builder) = other.transpose()? else {
        return Ok((Followable::Stationary(stationary.finish(rescaled)?), None));
    };
    let steps = builder.steps;
    Ok((Followable::Plan(builder.finish(&setting.has_ended, rescaled)?), steps))
}
