//! The problem of a certificate, checked and indexed, and the Markov chains of its policies.

use std::collections::{BTreeMap, BTreeSet};

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::format::{Policy, Problem, Table, Transition};
use crate::matrix::{Entry, Sparse};
use crate::{Checked, Fraction, Matrix, require};

pub struct Model<'a> {
    pub problem: &'a Problem,
    pub size: usize,
    index: BTreeMap<&'a str, usize>,
    /// The available actions of each state. A state with none is an ending.
    pub actions: Vec<BTreeSet<&'a str>>,
    /// Each transition that can happen, which is each with a positive probability.
    pub outcomes: Vec<Outcome<'a>>,
}

/// A transition, with the indices of its states.
#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub state: usize,
    pub next: usize,
    pub row: &'a Transition,
}

/// A transition that a policy can take.
#[derive(Clone)]
pub struct Step<'a> {
    pub state: usize,
    pub row: &'a Transition,
    /// Its chance from `state`: that of the action times that of the outcome.
    pub probability: BigRational,
}

/// What a policy does in one step.
pub struct Chain<'a> {
    pub steps: Vec<Step<'a>>,
    /// P, without the mass of terminated outcomes.
    pub moves: Sparse,
    size: usize,
}

pub fn is_in_unit_interval(value: &BigRational) -> bool {
    !value.is_negative() && *value <= BigRational::one()
}

fn is_distribution(table: &Table) -> bool {
    table.values().all(|p| !p.0.is_negative()) && table.values().map(|p| &p.0).sum::<BigRational>().is_one()
}

/// The number under `name`, or 0.
pub fn lookup(table: &Table, name: &str) -> BigRational {
    table.get(name).cloned().unwrap_or_default().0
}

/// The probability that `policy` gives `action` in `state`.
pub fn chance(policy: &Policy, state: &str, action: &str) -> BigRational {
    policy.get(state).map_or_else(BigRational::zero, |actions| lookup(actions, action))
}

pub fn transposed(matrix: &Sparse) -> Sparse {
    matrix.iter().map(|entry| Entry { row: entry.column, column: entry.row, value: entry.value.clone() }).collect()
}

/// The (from, to) pairs of states that `moves` joins.
pub fn edges(moves: &Sparse) -> impl Iterator<Item = (usize, usize)> + '_ {
    moves.iter().map(|entry| (entry.row, entry.column))
}

impl<'a> Model<'a> {
    /// Requires that `problem` is a Markov decision process.
    pub fn new(problem: &'a Problem) -> Checked<Self> {
        require(is_in_unit_interval(&problem.discount.0), "the discount is outside [0, 1]")?;
        let size = problem.states.len();
        let index: BTreeMap<&str, usize> = problem.states.iter().map(String::as_str).zip(0..).collect();
        require(size > 0 && index.len() == size, "the states are missing or repeated")?;
        let mut model = Self { problem, size, index, actions: vec![BTreeSet::new(); size], outcomes: Vec::new() };

        // The outcomes of each action form a distribution.
        let mut totals: BTreeMap<(usize, &str), BigRational> = BTreeMap::new();
        for row in &problem.transitions {
            let state = model.state(&row.state)?;
            let next = model.state(&row.next_state)?;
            require(!row.probability.0.is_negative(), "a transition has a negative probability")?;
            *totals.entry((state, &row.action)).or_default() += &row.probability.0;
            model.actions[state].insert(&row.action);
            if row.probability.0.is_positive() {
                model.outcomes.push(Outcome { state, next, row });
            }
        }
        require(totals.values().all(One::is_one), "the outcomes of an action do not add up to 1")?;

        // An episode that has not terminated always has an action to take, so no probability is lost.
        let goes_on = |outcome: &Outcome| outcome.row.terminated || !model.actions[outcome.next].is_empty();
        require(model.outcomes.iter().all(goes_on), "a state with no actions is entered without an ending")?;
        if let Some(start) = &problem.start {
            model.distribution(start)?;
        }
        Ok(model)
    }

    pub fn state(&self, name: &str) -> Checked<usize> {
        self.index.get(name).copied().ok_or_else(|| format!("{name:?} is not a state"))
    }

    /// A distribution over the states that have actions, as a vector.
    pub fn distribution(&self, table: &Table) -> Checked<Matrix> {
        require(is_distribution(table), "the start or the weighting is not a distribution")?;
        let mut entries = vec![Fraction::zero(); self.size];
        for (name, probability) in table {
            let state = self.state(name)?;
            require(!self.actions[state].is_empty(), "the start or the weighting names a state with no actions")?;
            entries[state] = probability.clone();
        }
        Matrix::vector(&entries)
    }

    pub fn start(&self) -> Checked<Matrix> {
        self.distribution(self.problem.start.as_ref().ok_or("the problem has no start")?)
    }

    /// Requires that `policy` has a distribution over the actions of every state that has any, and gives its chain.
    pub fn chain(&self, policy: &Policy) -> Checked<Chain<'a>> {
        for (name, choice) in policy {
            let available = &self.actions[self.state(name)?];
            let is_valid = is_distribution(choice) && choice.keys().all(|action| available.contains(action.as_str()));
            require(is_valid, "a policy is not a distribution over the available actions")?;
        }
        // Each state that it names has actions, so it names them all if the counts agree.
        let states_with_actions = self.actions.iter().filter(|actions| !actions.is_empty()).count();
        require(policy.len() == states_with_actions, "a policy misses a state")?;
        Ok(self.reweighted(policy, |_, chance| chance))
    }

    /// The chain of a valid `policy`, with each action's probability replaced by `weight(row, probability)`.
    pub fn reweighted(&self, policy: &Policy, weight: impl Fn(&Transition, BigRational) -> BigRational) -> Chain<'a> {
        let mut chain = Chain { steps: Vec::new(), moves: Vec::new(), size: self.size };
        for &Outcome { state, next, row } in &self.outcomes {
            let probability = weight(row, chance(policy, &row.state, &row.action)) * &row.probability.0;
            if probability.is_positive() {
                if !row.terminated {
                    chain.moves.push(Entry { row: state, column: next, value: probability.clone() });
                }
                chain.steps.push(Step { state, row, probability });
            }
        }
        chain
    }
}

/// Which of `size` states can be reached from `roots` along `edges`.
pub fn reachable(
    edges: impl IntoIterator<Item = (usize, usize)>,
    size: usize,
    roots: impl IntoIterator<Item = usize>,
) -> Vec<bool> {
    let mut successors = vec![Vec::new(); size];
    for (from, to) in edges {
        successors[from].push(to);
    }
    let mut seen = vec![false; size];
    let mut waiting = Vec::from_iter(roots);
    while let Some(state) = waiting.pop() {
        seen[state] = true;
        // This empties the list, so each edge is followed once.
        waiting.append(&mut successors[state]);
    }
    seen
}

/// The rows at which a vector is not zero.
pub fn support(vector: &Matrix) -> impl Iterator<Item = usize> + '_ {
    (0..vector.rows.len()).filter(|&row| !vector.rows[row][0].is_zero())
}

impl Chain<'_> {
    /// The expectation of `amount` over one step from each state.
    pub fn expected(&self, amount: impl Fn(&Transition) -> BigRational) -> Checked<Matrix> {
        let mut sums = vec![Fraction::zero(); self.size];
        for step in &self.steps {
            sums[step.state].0 += &step.probability * amount(step.row);
        }
        Matrix::vector(&sums)
    }

    /// The chance that the step from each state ends the episode.
    pub fn ending(&self) -> Checked<Matrix> {
        self.expected(|row| if row.terminated { BigRational::one() } else { BigRational::zero() })
    }

    /// What flows into each state from these `weights`, by a move or by a restart.
    pub fn inflow(&self, model: &Model, weights: &Matrix) -> Checked<Matrix> {
        let (moved, ending) = (weights.after(&transposed(&self.moves), self.size)?, self.ending()?);
        if ending.is_zero() { Ok(moved) } else { moved.plus(&model.start()?.scaled(&weights.dot(&ending)?)) }
    }

    /// The chain from `roots` on: what they cannot reach is left out.
    pub fn onward_from(&self, roots: impl IntoIterator<Item = usize>) -> Self {
        let kept = reachable(edges(&self.moves), self.size, roots);
        let steps = self.steps.iter().filter(|step| kept[step.state]).cloned().collect();
        let moves = self.moves.iter().filter(|entry| kept[entry.row]).cloned().collect();
        Self { steps, moves, size: self.size }
    }

    /// Requires that I − γP is invertible, which makes each witness that solves it the only solution.
    ///
    /// It is if γ < 1. It is at γ = 1 if every state can reach a termination, because Pⁿ then tends to 0.
    pub fn require_finite_values(&self, discount: &BigRational) -> Checked<()> {
        let endings = self.steps.iter().filter(|step| step.row.terminated).map(|step| step.state);
        let can_end = reachable(edges(&transposed(&self.moves)), self.size, endings);
        let always_ends = self.steps.iter().all(|step| can_end[step.state]);
        require(!discount.is_one() || always_ends, "the discount is 1 and a policy can go on for ever")
    }

    /// `(I − factor · P) · x`.
    pub fn difference(&self, factor: &BigRational, x: &Matrix) -> Checked<Matrix> {
        x.minus(&x.after(&self.moves, self.size)?.scaled(factor))
    }

    /// `(I − factor · P)ᵀ · x`.
    pub fn t_difference(&self, factor: &BigRational, x: &Matrix) -> Checked<Matrix> {
        x.minus(&x.after(&transposed(&self.moves), self.size)?.scaled(factor))
    }
}
