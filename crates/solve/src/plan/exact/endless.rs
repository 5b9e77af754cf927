//! Policy iteration in fractions, for sums and means over all steps. Doubles suggest the first policy.

use surestep_model::Watch;
use surestep_numeric::{Dense, ExactMatrix, Rational, Sparse};

use crate::plan::graph::{Graph, NONE};
use crate::plan::loops::EndComponents;

const MOST_IMPROVEMENTS: usize = 300;

/// P, with a row for each choice. A move into the state `cut` ends.
pub fn moves(graph: &Graph<Rational>, choices: impl Iterator<Item = usize>, cut: Option<usize>) -> Sparse<Rational> {
    let row = |choice: usize| {
        let moves = (choice < graph.choice_count()).then(|| graph.moves(choice)).into_iter().flatten();
        moves.filter(|(next, _)| Some(*next) != cut).map(|(next, chance)| (next, chance.clone())).collect()
    };
    Sparse::from_rows(choices.map(row))
}

/// I − P under `policy`.
fn system(graph: &Graph<Rational>, policy: &[u32], cut: Option<usize>) -> Sparse<Rational> {
    moves(graph, policy.iter().map(|&choice| choice as usize), cut).identity_minus(&Rational::ONE)
}

/// The rows of `column` at these indices, and 0 for `NONE`.
pub fn picked(column: &ExactMatrix, rows: &[u32]) -> ExactMatrix {
    let row = |&row: &u32| Vec::from_iter((row != NONE).then_some((row as usize, Rational::ONE)));
    column.after(&Sparse::from_rows(rows.iter().map(row)))
}

/// Moves each state to a strictly better one of its `options`, and returns whether each has moved.
pub fn improve<I: Iterator<Item = usize>>(
    action_values: &ExactMatrix,
    options: impl Fn(usize) -> I,
    policy: &mut [u32],
) -> Vec<bool> {
    let in_state = |(state, chosen): (usize, &mut u32)| {
        let before = *chosen;
        for option in options(state).filter(|_| before != NONE) {
            if action_values.numerators(option) > action_values.numerators(*chosen as usize) {
                *chosen = option as u32;
            }
        }
        *chosen != before
    };
    policy.iter_mut().enumerate().map(in_state).collect()
}

/// The best values and a policy that has them.
pub struct Optimum {
    pub values: ExactMatrix,
    /// The bias, for a mean.
    pub bias: Option<ExactMatrix>,
    /// It has `NONE` where there is no value or no action.
    pub policy: Vec<u32>,
}

/// One graph, with the choices that doubles found best.
pub struct Task<'a> {
    pub graph: &'a Graph<Rational>,
    pub hint: &'a [u32],
    pub watch: &'a Watch,
}

impl Task<'_> {
    /// The best sum of `amounts`, where a policy may rest in one of the `loops`, for what that `pays` and by the choices of
    /// `staying`. A state that `is_barred` gets no value.
    pub fn sum(
        &self,
        amounts: &[Rational],
        loops: &EndComponents,
        pays: &[Rational],
        staying: &[u32],
        is_barred: &[bool],
    ) -> Option<Optimum> {
        let graph = self.graph;
        // Resting in a component is a choice with no move, and its index comes after those of the graph.
        let rest = |state: usize| (loops.of[state] != NONE).then(|| graph.choice_count() + loops.of[state] as usize);
        let is_open = |state: usize| is_barred.get(state) != Some(&true);
        let mut allowed: Vec<bool> = graph.pairs().map(|(state, _)| is_open(state)).collect();
        let mut proper = vec![NONE; graph.size()];
        let has_value = graph.steer_surely(&mut allowed, |state| is_open(state) && rest(state).is_some(), &mut proper);
        for (state, choice) in proper.iter_mut().enumerate() {
            *choice = if has_value[state] { rest(state).map_or(*choice, |rest| rest as u32) } else { NONE };
        }
        let hinted =
            |(&hint, &proper): (&u32, &u32)| if allowed.get(hint as usize) == Some(&true) { hint } else { proper };
        let mut policy: Vec<u32> = self.hint.iter().zip(&proper).map(hinted).collect();
        graph.make_proper(&mut policy, &proper);

        let amounts = ExactMatrix::vector(&[amounts, pays].concat());
        let onward = moves(graph, 0..amounts.shape().0, None);
        let options = |state: usize| graph.choices(state).filter(|&choice| allowed[choice]).chain(rest(state));
        for _ in (0..MOST_IMPROVEMENTS).take_while(|_| !self.watch.is_stopped()) {
            // Strict improvement keeps a policy sure to end, as no loop gains.
            let values = picked(&amounts, &policy).divided_by(&system(graph, &policy, None)).ok()?;
            if improve(&values.after(&onward).plus(&Rational::ONE, &amounts), options, &mut policy).contains(&true) {
                continue;
            }
            for states in &loops.members {
                if states.iter().any(|&state| rest(state as usize) == Some(policy[state as usize] as usize)) {
                    states.iter().for_each(|&state| policy[state as usize] = staying[state as usize]);
                }
            }
            return Some(Optimum { values, bias: None, policy });
        }
        None
    }

    /// The best mean g of `amounts`, and a bias h, such that g ≥ Pg and g + h ≥ r + Ph for every choice. Where each state has
    /// one choice, both are equations.
    pub fn average(&self, amounts: &[Rational]) -> Option<Optimum> {
        let graph = self.graph;
        let loops = graph.end_components(|_| true);
        let places = loops.places();
        let mut gains = Vec::new();
        let mut inner_bias = vec![Rational::ZERO; graph.size()];
        let mut staying = vec![NONE; graph.size()];
        for (component, states) in loops.members.iter().enumerate() {
            let (alone, origins) = loops.alone(graph, component, &places);
            let hinted = |(place, &state): (usize, &u32)| {
                let found = alone.choices(place).find(|&choice| origins[choice] == self.hint[state as usize]);
                found.unwrap_or(alone.choices(place).start) as u32
            };
            let hint: Vec<u32> = states.iter().enumerate().map(hinted).collect();
            let own: Vec<Rational> = origins.iter().map(|&choice| amounts[choice as usize].clone()).collect();
            let (gain, bias, policy) = Task { graph: &alone, hint: &hint, ..*self }.gain(&own)?;
            gains.push(gain);
            for ((&state, bias), choice) in states.iter().zip(bias.to_vec()).zip(policy) {
                (inner_bias[state as usize], staying[state as usize]) = (bias, origins[choice as usize]);
            }
        }
        let best = self.sum(&vec![Rational::ZERO; amounts.len()], &loops, &gains, &staying, &[])?;

        // The other choices are made only finitely often, so the bias can take up what they add to its inequality.
        let inner_bias = ExactMatrix::vector(&inner_bias);
        let owners = graph.pairs().map(|(state, _)| state);
        let before = best.values.plus(&Rational::ONE, &inner_bias).select_rows(owners);
        let excess = inner_bias.after(&moves(graph, 0..amounts.len(), None)).minus(&before);
        let of_choice = |choice: usize| {
            if loops.is_inside[choice] { Rational::ZERO } else { excess.get(choice, 0) + &amounts[choice] }
        };
        let excess: Vec<Rational> = (0..amounts.len()).map(of_choice).collect();
        let outer_bias = self.sum(&excess, &loops, &vec![Rational::ZERO; gains.len()], &staying, &[])?.values;
        Some(Optimum { bias: Some(inner_bias.plus(&Rational::ONE, &outer_bias)), ..best })
    }

    /// The best mean of a graph that is one end component, with its bias and its policy (Puterman, 1994, section 9.5).
    fn gain(&self, amounts: &[Rational]) -> Option<(Rational, ExactMatrix, Vec<u32>)> {
        let graph = self.graph;
        let amounts = ExactMatrix::vector(amounts);
        let ones = ExactMatrix::vector(&vec![Rational::ONE; graph.size()]);
        let onward = moves(graph, 0..graph.choice_count(), None);
        let mut policy = self.hint.to_vec();
        let mut has_moved = vec![false; graph.size()];
        for _ in (0..MOST_IMPROVEMENTS).take_while(|_| !self.watch.is_stopped()) {
            // A closed class in which a state has moved has a greater mean.
            let home = graph.make_unichain(&mut policy, |state| has_moved[state].into())[0] as usize;
            let system = system(graph, &policy, Some(home));
            let sums = picked(&amounts, &policy).divided_by(&system).ok()?;
            let steps = ones.divided_by(&system).ok()?;
            let gain = sums.get(home, 0) / steps.get(home, 0);
            let bias = sums.plus(&-&gain, &steps).reduced();
            has_moved =
                improve(&bias.after(&onward).plus(&Rational::ONE, &amounts), |state| graph.choices(state), &mut policy);
            if !has_moved.contains(&true) {
                return Some((gain, bias, policy));
            }
        }
        None
    }
}
