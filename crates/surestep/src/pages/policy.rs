//! A policy in pictures: on its grid if the states form one, and otherwise state by state.

use surestep_model::{Policy, Problem, listing};
use surestep_numeric::Number;
use surestep_report::{Figure, Picture};

use super::{diagram, grid};
use crate::words::counted;

pub const MOST_POLICY_ROWS: usize = 24;
const MOST_MIXING_ROWS: usize = 8;
const MOST_ACTIONS_IN_A_ROW: usize = 8;
const GREY: usize = 7;

/// For each state, whether no sequence of the choices that are `ever_made` leads there from the start.
pub fn unvisited<N: Number>(problem: &Problem<N>, ever_made: impl Fn(usize) -> bool) -> Vec<bool> {
    match &problem.start {
        Some(start) => problem.mdp.reachable(start, ever_made).into_iter().map(|is_seen| !is_seen).collect(),
        None => vec![false; problem.mdp.size()],
    }
}

pub fn stationary<N: Number>(problem: &Problem<N>, policy: &Policy<N>) -> Vec<Figure> {
    figures(problem, policy, &unvisited(problem, |choice| policy.0[choice] > N::ZERO), "The policy")
}

pub fn figures<N: Number>(problem: &Problem<N>, policy: &Policy<N>, unvisited: &[bool], title: &str) -> Vec<Figure> {
    let mdp = &problem.mdp;
    let styles = diagram::styles(mdp);
    let row = |name: &str, mut shares: Vec<(usize, f64)>| {
        shares.sort_by(|one, other| other.1.total_cmp(&one.1));
        let rest = shares.split_off(shares.len().min(MOST_ACTIONS_IN_A_ROW));
        let others = (!rest.is_empty()).then(|| (GREY, "others".to_owned(), rest.iter().map(|(_, share)| share).sum()));
        let named = |(action, share): (usize, f64)| (styles[action], mdp.actions().get(action).to_owned(), share);
        (name.to_owned(), shares.into_iter().map(named).chain(others).collect())
    };
    let taken = |state| policy.taken(mdp, state).map(|(choice, chance)| (mdp.action(choice), chance.to_double()));
    let of_state = |state| row(mdp.states().get(state), taken(state).collect());
    let acting = || mdp.acting_states().filter(|&state| taken(state).next().is_some());
    let mixing = acting().filter(|&state| !unvisited[state] && taken(state).count() > 1);
    let mixing_rows = mixing.clone().take(MOST_MIXING_ROWS).map(of_state);
    let mixing_count = mixing.count();
    let of_mixing = format!(
        "It mixes actions in {} that it can visit{}.",
        counted(mixing_count as u64, "state"),
        if mixing_count > MOST_MIXING_ROWS {
            format!(", of which {MOST_MIXING_ROWS} are shown")
        } else {
            String::new()
        }
    );

    if let Some(grid) = grid::figure(problem, policy, unvisited, title) {
        let mixes = (mixing_count > 0)
            .then(|| Figure::new("Where it mixes", Picture::Shares(mixing_rows.collect()), of_mixing));
        return [grid].into_iter().chain(mixes).collect();
    }
    let count = acting().count();
    if count <= MOST_POLICY_ROWS {
        let never: Vec<&str> = acting().filter(|&state| unvisited[state]).map(|it| mdp.states().get(it)).collect();
        let mut caption = "The chance of each action in each state.".to_owned();
        if !never.is_empty() {
            caption += &format!(" It never visits {}, so its actions there do not count.", listing(never));
        }
        return vec![Figure::new(title, Picture::Shares(acting().map(of_state).collect()), caption)];
    }
    let mut means = vec![0.0; mdp.actions().count()];
    acting().flat_map(taken).for_each(|(action, chance)| means[action] += chance / count as f64);
    let overall = row("All states", means.into_iter().enumerate().filter(|(_, share)| *share > 0.0).collect());
    let caption = format!("The chance of each action, averaged over all {count} states. {of_mixing}");
    vec![Figure::new(title, Picture::Shares([overall].into_iter().chain(mixing_rows).collect()), caption)]
}
