//! What is asked of a process: an objective, limits and floors, and how an episode's amounts add up.

use surestep_numeric::{Number, Rational, exact_text};

use crate::{Fault, FaultKind, Mdp, Problem, Signal};

/// Something that an episode has an expected amount of.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantity {
    /// The reward or a cost.
    Amount(Signal),
    /// The chance of ever being in one of some states. A terminated outcome counts as entering the state that it names.
    Reaching {
        /// The name of those states.
        label: String,
        /// Their indices.
        states: Vec<usize>,
    },
    /// The chance that an episode's sum of one cost is above a threshold.
    Exceeding {
        /// The index of the cost.
        cost: usize,
        /// The threshold.
        threshold: Rational,
    },
}

/// A limit or a floor.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// What it is about.
    pub quantity: Quantity,
    /// Whether that must be at least `value`, and not at most.
    pub is_floor: bool,
    /// The limit or the floor.
    pub value: Rational,
}

/// How the amounts of an episode's steps make one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// The discounted sum over all steps.
    Sum,
    /// That over at most so many steps.
    Horizon(usize),
    /// The long-run mean of a step. After an ending, each step has 0.
    Average,
}

/// A planning question. It takes the place of the problem's own limits, so those must be among its requirements.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// What to optimise.
    pub objective: Quantity,
    /// Whether less of it is better.
    pub minimizes: bool,
    /// What must hold.
    pub requirements: Vec<Requirement>,
    /// How amounts add up.
    pub criterion: Criterion,
    /// The states whose entry ends the episode. One that starts there has no step.
    pub until: Vec<usize>,
    /// For a sum at discount 1: whether only policies that are sure to end count. Otherwise a policy may also come to
    /// rest, in a loop in which the objective and all that is limited stay 0.
    pub must_end: bool,
}

/// Something that a policy remembers of its episode so far.
#[derive(Clone, Debug, PartialEq)]
pub enum Counter {
    /// Level 1 once a step has left or entered one of some states, and 0 before.
    Reached {
        /// The name of those states.
        label: String,
        /// Their indices.
        states: Vec<usize>,
    },
    /// The sum of one cost so far, in whole units.
    Cost {
        /// The index of the cost.
        cost: usize,
        /// Each of its amounts is a whole multiple of this.
        unit: Rational,
        /// The highest level, which stands for any more too.
        top: usize,
    },
}

impl Counter {
    /// The number of its levels.
    pub fn levels(&self) -> usize {
        match self {
            Self::Reached { .. } => 2,
            Self::Cost { top, .. } => top.saturating_add(1),
        }
    }

    /// Whether `quantity` can be told from it.
    pub fn serves(&self, quantity: &Quantity) -> bool {
        match (self, quantity) {
            (Self::Reached { states: own, .. }, Quantity::Reaching { states, .. }) => own == states,
            (Self::Cost { cost: own, unit, top }, Quantity::Exceeding { cost, threshold }) => {
                own == cost && Rational::from(*top) * unit > *threshold
            }
            _ => false,
        }
    }
}

impl Question {
    /// The greatest return within the limits of `problem`.
    pub fn of<N>(problem: &Problem<N>) -> Self {
        let limited = |limit: &crate::Limit| Requirement {
            quantity: Quantity::Amount(Signal::Cost(limit.cost)),
            is_floor: false,
            value: limit.value.clone(),
        };
        Self {
            objective: Quantity::Amount(Signal::Reward),
            minimizes: false,
            requirements: problem.limits.iter().map(limited).collect(),
            criterion: Criterion::Sum,
            until: Vec::new(),
            must_end: false,
        }
    }

    /// The objective, and then the quantity of each requirement.
    pub fn asked(&self) -> impl Iterator<Item = &Quantity> {
        std::iter::once(&self.objective).chain(self.requirements.iter().map(|requirement| &requirement.quantity))
    }

    /// All that an answer reports: the reward, each cost, and then each other quantity that is asked about, once.
    pub fn quantities<N: Number>(&self, mdp: &Mdp<N>) -> Vec<Quantity> {
        let mut quantities: Vec<Quantity> = mdp.signals().map(Quantity::Amount).collect();
        for quantity in self.asked() {
            if !quantities.contains(quantity) {
                quantities.push(quantity.clone());
            }
        }
        quantities
    }

    /// The counters that are `known`, followed by those that the question needs besides.
    ///
    /// # Errors
    /// If a chance is asked with a discount or of an average, or its cost or threshold can be negative.
    pub fn memory<N: Number>(&self, problem: &Problem<N>, known: &[Counter]) -> Result<Vec<Counter>, Fault> {
        let mut chances: Vec<&Quantity> = self.asked().filter(|it| !matches!(it, Quantity::Amount(_))).collect();
        if !chances.is_empty() && self.criterion == Criterion::Average {
            return Err(problem
                .place
                .fault("a chance has no long-run mean", "leave out `--average`, or ask about a cost"));
        }
        if !chances.is_empty() && !problem.discount.is_one() {
            let cause = format!("a chance needs the discount 1, and it is {}", exact_text(&problem.discount));
            return Err(problem.place.fault(cause, "pass `--discount 1`, with `--horizon` if episodes need not end"));
        }
        // The highest threshold of a cost comes first, as its counter serves the others.
        let threshold = |quantity: &Quantity| match quantity {
            Quantity::Exceeding { threshold, .. } => Some(threshold.clone()),
            _ => None,
        };
        chances.sort_by_key(|quantity| std::cmp::Reverse(threshold(quantity)));
        let mut memory = known.to_vec();
        for quantity in chances {
            match quantity {
                Quantity::Exceeding { threshold, .. } if *threshold < Rational::ZERO => {
                    return Err(problem.place.fault("the threshold of a chance is negative", "give one of 0 or more"));
                }
                _ if memory.iter().any(|counter| counter.serves(quantity)) => {}
                Quantity::Reaching { label, states } if self.can_go_on(&problem.mdp, states) => {
                    memory.push(Counter::Reached { label: label.clone(), states: states.clone() });
                }
                Quantity::Exceeding { cost, threshold } => {
                    let unit = problem.cost_unit(*cost)?;
                    let top =
                        usize::try_from((threshold / &unit).floor()).map_or(usize::MAX, |it| it.saturating_add(1));
                    memory.push(Counter::Cost { cost: *cost, unit, top });
                }
                Quantity::Reaching { .. } | Quantity::Amount(_) => {}
            }
        }
        Ok(memory)
    }

    /// Whether an episode can go on after a step that leaves or enters one of these `states`.
    fn can_go_on<N: Number>(&self, mdp: &Mdp<N>, states: &[usize]) -> bool {
        let [is_labelled, ends] = [states, &self.until].map(|states| mdp.marks(states));
        mdp.pairs().filter(|(state, _)| !ends[*state]).any(|(state, choice)| {
            let mut onward = mdp.possible_next(choice).flatten().filter(|&next| !ends[next]);
            onward.any(|next| is_labelled[state] || is_labelled[next])
        })
    }
}

/// An amount as it was written. A double stands for its shortest decimal.
pub fn as_written<N: Number>(amount: &N) -> Rational {
    amount.exact().or_else(|| Rational::parse(&format!("{:e}", amount.to_double())).ok()).unwrap_or_default()
}

impl<N: Number> Mdp<N> {
    /// Whether each state is one of `states`.
    pub fn marks(&self, states: &[usize]) -> Vec<bool> {
        let mut marks = vec![false; self.size()];
        states.iter().for_each(|&state| marks[state] = true);
        marks
    }
}

impl<N: Number> Problem<N> {
    /// The greatest unit of which every amount of `cost` is a whole multiple.
    ///
    /// # Errors
    /// If an amount is negative, or they have no common unit that a count could use.
    pub fn cost_unit(&self, cost: usize) -> Result<Rational, Fault> {
        const MOST_UNITS_IN_A_STEP: u64 = 1 << 40;
        let name = self.mdp.costs().get(cost);
        let mut unit = Rational::ZERO;
        let mut greatest = Rational::ZERO;
        let mut finest = Rational::ZERO;
        let mut seen = std::collections::HashSet::new();
        for amount in self.mdp.amounts(Signal::Cost(cost)) {
            if *amount < N::ZERO {
                let cause = format!("the cost {name:?} can be negative, so its sum so far cannot be counted");
                return Err(self.place.fault(cause, "limit its mean with `--limit`"));
            }
            if !N::EXACT && !seen.insert(amount.to_double().to_bits()) {
                continue;
            }
            let written = as_written(amount);
            // Euclid's algorithm.
            let mut rest = written.clone();
            while !rest.is_zero() {
                let remainder = &unit - Rational::from((&unit / &rest).floor()) * &rest;
                unit = std::mem::replace(&mut rest, remainder);
            }
            if written.denominator() > finest.denominator() {
                finest = written.clone();
            }
            greatest = greatest.max(written);
            if greatest > &unit * Rational::from(MOST_UNITS_IN_A_STEP) {
                let cause = format!(
                    "the amounts of the cost {name:?}, such as {}, are not whole multiples of one unit",
                    exact_text(&finest)
                );
                let help = format!(
                    "if that is noise from computing them, round them to the unit that is meant; otherwise round them up to one, \
                     which can only overstate the chance{}",
                    if N::EXACT { "" } else { "; for fractions such as 1/3, pass `--exact`" }
                );
                return Err(self.place.fault(cause, help).of_kind(FaultKind::TooLarge));
            }
        }
        Ok(if unit.is_zero() { Rational::ONE } else { unit })
    }
}
