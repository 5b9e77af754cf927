//! The table of a policy's figures in each state, at the start of an episode.

use std::path::Path;

use surestep_formats::{Asked, Cell, NameColumn, write_table};
use surestep_model::{Criterion, Faults, Mdp, Part, Plan, Quantity, Rule, Watch, level_count};
use surestep_numeric::{Number, Sparse};
use surestep_solve::plan;

use super::evaluate::stopped;
use super::names::{REWARD, key};

/// Whether the stationary `rule` may never end from each state.
fn may_not_end(mdp: &Mdp<f64>, rule: &Rule<f64>, ends: &[bool]) -> Vec<bool> {
    let outcomes = |state: usize| {
        let choices = mdp.choices(state);
        let taken = rule.taken(state).filter(move |_| !ends[state] && !mdp.choices(state).is_empty());
        let all = taken.flat_map(move |(place, _)| mdp.outcomes(choices.start + place));
        all.filter(|&outcome| mdp.probabilities()[outcome] > 0.0).map(|outcome| mdp.next(outcome))
    };
    let moves = (0..mdp.size()).map(|state| outcomes(state).flatten().map(|next| (next, 1.0)).collect::<Vec<_>>());
    let backward = Sparse::from_rows(moves).transposed();
    let can_end =
        backward.reachable((0..mdp.size()).filter(|&state| ends[state] || outcomes(state).any(|next| next.is_none())));
    backward.reachable(mdp.acting_states().filter(|&state| !can_end[state]))
}

/// Writes a row for each state and action, in doubles. A cell is empty where its figure does not exist.
pub fn write_values<N: Number>(asked: &Asked<N>, plan: &Plan<N>, path: &Path, watch: &Watch) -> Result<(), Faults> {
    let (problem, question, plan) = (&asked.problem.to_doubles(), &asked.question, &plan.to_doubles());
    let (mdp, discount, levels) = (&problem.mdp, problem.gamma(), level_count(&plan.memory));
    let mut found = plan::breakdown(problem, question, plan, watch)?.ok_or_else(|| stopped(problem))?;
    let quantities = question.quantities(mdp);
    let prefix = |quantity: &Quantity| if *quantity == REWARD { String::new() } else { key(asked, quantity) + "_" };
    let figures = quantities.iter().map(prefix).flat_map(|it| [format!("{it}value"), format!("{it}advantage")]);
    let headers: Vec<String> =
        ["state", "action", "probability", "occupancy"].map(str::to_owned).into_iter().chain(figures).collect();

    let ends = mdp.marks(&question.until);
    // A sum that stops growing in a trap is no value where the policy must end.
    for part in plan.parts.iter().filter(|_| question.must_end && levels == 1) {
        for (state, _) in
            may_not_end(mdp, &part.rules[0], &ends).into_iter().enumerate().filter(|(_, is_lost)| *is_lost)
        {
            found.values.iter_mut().for_each(|values| values[state] = None);
        }
    }
    // Only then is the value after a step that of an episode which starts there.
    let has_advantages = question.criterion == Criterion::Sum && plan.parts.len() == 1 && levels == 1;
    let action_value = |quantity: &Quantity, values: &[Option<f64>], state: usize, choice: usize| {
        let worth = |outcome: usize| {
            let onward = mdp.next(outcome).filter(|&next| !ends[next]).map_or(Some(0.0), |next| values[next]);
            match quantity {
                Quantity::Amount(signal) => Some(mdp.amount(*signal, outcome) + discount * onward?),
                Quantity::Reaching { states, .. } => {
                    let is_labelled = |state: usize| states.binary_search(&state).is_ok();
                    if is_labelled(state) || is_labelled(mdp.named_next(outcome)) { Some(1.0) } else { onward }
                }
                Quantity::Exceeding { .. } => None,
            }
        };
        let possible = mdp.outcomes(choice).filter(|&outcome| mdp.probabilities()[outcome] > 0.0);
        possible.map(|outcome| Some(mdp.probabilities()[outcome] * worth(outcome)?)).sum::<Option<f64>>()
    };
    let (states, actions) = (NameColumn::of_states(mdp), NameColumn::of_actions(mdp));
    let row = |(state, choice): (usize, usize)| {
        let place = choice - mdp.choices(state).start;
        let in_part = |part: &Part<f64>| {
            part.rules[0].taken(state * levels).find(|(taken, _)| *taken == place).map_or(0.0, |it| part.weight * it.1)
        };
        let chance: f64 = plan.parts.iter().map(in_part).sum();
        let visits =
            found.visits.as_ref().map(|it| if chance > 0.0 && !ends[state] { it[state] * chance } else { 0.0 });
        let mut row = vec![
            states.cell(mdp.states().get(state)),
            actions.cell(mdp.action_name(choice)),
            chance.into(),
            Cell::Number(visits.filter(|visits| visits.is_finite())),
        ];
        for (quantity, values) in quantities.iter().zip(&found.values) {
            let value = values[state].filter(|_| has_advantages && !ends[state]);
            let advantage = value.and_then(|value| Some(action_value(quantity, values, state, choice)? - value));
            row.extend([Cell::Number(values[state]), Cell::Number(advantage)]);
        }
        row
    };
    Ok(write_table(path, &headers, mdp.pairs().map(row))?)
}
