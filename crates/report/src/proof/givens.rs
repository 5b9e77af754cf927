//! The parts of a problem that proofs state: its process, policies and limits.

use std::collections::{BTreeMap, BTreeSet};

use num_traits::One;
use surestep_verify::format::{Policy, Problem, Transition};
use surestep_verify::{BigRational, Fraction, chance, lookup};

use super::argument::{Argument, Item};
use super::maths::{MOST_SHOWN, named, number};
use crate::text::shortened;

pub const BELLMAN: &str = r"A policy that moves by $P$ and collects $c$ in a step has the values $v$ that solve $v = c + \gamma P v$. On the states that it can visit there is one solution, as $\gamma < 1$ or the policy ends. Its expected discounted sum is $d^\top v$.";
pub const OF_THE_MODEL: &str = "That the model is true of any real system.";
pub const ON_AVERAGE: &str = "That each episode keeps a limit. Limits are on the expected sum.";

/// The given that states the process, and any `more` about it.
pub fn process(proof: &mut Argument, problem: &Problem, discount: Option<&Fraction>, more: &str) -> Item {
    let size = problem.states.len();
    let discount = number(&discount.unwrap_or(&problem.discount).0);
    let plural = if size == 1 { "" } else { "s" };
    let given =
        proof.given(&format!(r"A process with {size} state{plural} and the discount $\gamma = {discount}$.{more}"));
    if (2..=2 * MOST_SHOWN).contains(&size) {
        let names: Vec<String> = problem.states.iter().map(|name| shortened(name, 20)).collect();
        proof.name(given, &format!("The states are in the order {}.", names.join(", ")));
    }
    given
}

/// Σ chance · `amount` over the outcomes of `policy` in the state with this index.
fn mean(
    problem: &Problem,
    policy: &Policy,
    state: usize,
    amount: impl Fn(&Transition) -> Option<BigRational>,
) -> BigRational {
    let rows = problem.transitions.iter().filter(|row| row.state == problem.states[state]);
    rows.filter_map(|row| Some(amount(row)? * chance(policy, &row.state, &row.action) * &row.probability.0)).sum()
}

pub fn moves(name: &str, problem: &Problem, policy: &Policy) -> String {
    let enters = |row: &Transition, next: usize| {
        (!row.terminated && row.next_state == problem.states[next]).then(BigRational::one)
    };
    named(name, (problem.states.len(), problem.states.len()), |state, next| {
        mean(problem, policy, state, |row| enters(row, next))
    })
}

pub fn rewards(
    name: &str,
    problem: &Problem,
    policy: &Policy,
    amount: impl Fn(&Transition) -> Option<&Fraction>,
) -> String {
    named(name, (problem.states.len(), 1), |state, _| {
        mean(problem, policy, state, |row| amount(row).map(|it| it.0.clone()))
    })
}

pub fn start_chance(problem: &Problem, state: &str) -> BigRational {
    problem.start.as_ref().map(|start| lookup(start, state)).unwrap_or_default()
}

/// The process with its start.
pub fn started(proof: &mut Argument, problem: &Problem) -> Item {
    let given = process(proof, problem, None, " The first state has the distribution $d$.");
    proof
        .show(given, [named("d", (problem.states.len(), 1), |state, _| start_chance(problem, &problem.states[state]))]);
    given
}

/// The columns of a table with a row for each state.
pub struct Actions<'a> {
    problem: &'a Problem,
    names: Vec<&'a str>,
}

impl<'a> Actions<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let names: BTreeSet<&str> = problem.transitions.iter().map(|row| row.action.as_str()).collect();
        Self { problem, names: names.into_iter().collect() }
    }

    /// Adds their order to `item`, if its tables are small enough to be shown.
    pub fn name(&self, proof: &mut Argument, item: Item) {
        if self.names.len().max(self.problem.states.len()) <= MOST_SHOWN {
            let names: Vec<String> = self.names.iter().map(|name| shortened(name, 20)).collect();
            proof.name(
                item,
                &format!("A table has a row for each state, and a column for each of {}.", names.join(", ")),
            );
        }
    }

    fn table(&self, name: &str, entry: impl Fn(&str, &str) -> BigRational) -> String {
        let states = &self.problem.states;
        named(name, (states.len(), self.names.len()), |state, action| entry(&states[state], self.names[action]))
    }

    pub fn chances(&self, name: &str, policy: &Policy) -> String {
        self.table(name, |state, action| chance(policy, state, action))
    }

    /// The mean of `amount` over the outcomes of each action, which is 0 where a state lacks it.
    pub fn means(&self, name: &str, amount: impl Fn(&Transition) -> BigRational) -> String {
        self.table(name, |state, action| {
            let rows = self.problem.transitions.iter().filter(|row| row.state == state && row.action == action);
            rows.map(|row| &row.probability.0 * amount(row)).sum()
        })
    }
}

/// The costs that a proof writes out, numbered from 1.
pub struct Costs<'a> {
    problem: &'a Problem,
    names: Vec<&'a String>,
    has_more: bool,
}

impl<'a> Costs<'a> {
    /// The first few of `all`. Where some must be left out, those that decide the claim are kept.
    pub fn new<T>(problem: &'a Problem, all: &'a BTreeMap<String, T>, decides: impl Fn(&String, &T) -> bool) -> Self {
        let mut names: Vec<&String> = all.keys().collect();
        names.sort_by_key(|name| !decides(name, &all[*name]));
        names.truncate(MOST_SHOWN);
        names.sort();
        Self { problem, names, has_more: all.len() > MOST_SHOWN }
    }

    /// Those of `all` whose `total` is over its limit, and then others.
    pub fn broken_first<T>(problem: &'a Problem, all: &'a BTreeMap<String, T>, total: fn(&T) -> &Fraction) -> Self {
        Self::new(problem, all, |name, cost| problem.limits.get(name).is_some_and(|limit| total(cost) > limit))
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &'a String)> {
        (1..).zip(self.names.iter().copied())
    }

    /// The given that numbers them, and states the limits.
    pub fn given(&self, proof: &mut Argument) -> Item {
        let limits = &self.problem.limits;
        let given = proof.given(if limits.is_empty() { "There is no limit." } else { "Cost $i$ has the limit $L_i$." });
        let names: String =
            self.iter().map(|(index, name)| format!("Cost {index} is {:?}. ", shortened(name, 30))).collect();
        proof.name(given, &(names + if self.has_more { "The others are checked in the same way." } else { "" }));
        let limit = |(index, name): (usize, &String)| Some(format!("L_{{{index}}} = {}", number(&limits.get(name)?.0)));
        proof.show(given, self.iter().filter_map(limit));
        given
    }

    /// Each limited cost beside its limit.
    pub fn comparisons<'b>(&self, mark: &str, total: impl Fn(&String) -> &'b Fraction) -> Vec<String> {
        let compare = |(index, name): (usize, &String)| {
            let total = &total(name).0;
            let limit = &self.problem.limits.get(name)?.0;
            let sign = if total <= limit { r"\le" } else { ">" };
            Some(format!("J_{{{index}}}{mark} = {} {sign} {} = L_{{{index}}}", number(total), number(limit)))
        };
        self.iter().filter_map(compare).collect()
    }
}
