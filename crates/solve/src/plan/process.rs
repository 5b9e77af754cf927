//! The process that a question is really about: on situations, with its endings, and with a mean for each quantity.
//!
//! The discount becomes a chance of ending after each step. A chance of reaching or of exceeding becomes an amount of 1, on
//! the step that settles it.

use std::collections::HashMap;

use surestep_model::{
    Counter, Fault, FaultKind, MOST_ACTIONS, Mdp, Problem, Quantity, Question, Rule, Signal, as_written, level_count,
};
use surestep_numeric::{Number, Rational};

use super::graph::{END, Graph, NONE};

/// The most outcomes that a memory may multiply a process to.
pub const MOST_OUTCOMES: usize = 50_000_000;
const MOST_EXACT_OUTCOMES: usize = 5_000_000;
/// No size or error that is not 0 is below this, so none is lost to underflow.
pub const TINY: f64 = 1e-150;

/// One quantity, or a weighted sum of several, by choice.
#[derive(Clone)]
pub struct Amounts<N> {
    pub means: Vec<N>,
    /// The mean of the absolute amount, which is 0 only if every outcome has 0.
    pub sizes: Vec<f64>,
}

impl<N: Number> Amounts<N> {
    pub fn zeros(choices: usize) -> Self {
        Self { means: vec![N::ZERO; choices], sizes: vec![0.0; choices] }
    }

    /// Adds an outcome with this `chance` and `amount` to `choice`.
    #[inline]
    fn add(&mut self, choice: usize, chance: &N, amount: &N) {
        if *amount != N::ZERO {
            let term = amount.clone() * chance;
            self.sizes[choice] += term.to_double().abs().max(TINY);
            self.means[choice] += &term;
        }
    }

    /// Those of the choices with these indices.
    pub fn of_choices(&self, choices: &[u32]) -> Self {
        Self {
            means: choices.iter().map(|&choice| self.means[choice as usize].clone()).collect(),
            sizes: choices.iter().map(|&choice| self.sizes[choice as usize]).collect(),
        }
    }
}

pub struct Process<N> {
    pub graph: Graph<N>,
    /// In the order of [`Question::quantities`].
    pub amounts: Vec<Amounts<N>>,
    /// The number of situations in each state.
    pub levels: usize,
}

/// A counter, ready to count.
struct Digit {
    /// What one level of it adds to a situation's index.
    stride: usize,
    top: usize,
    /// What each outcome of the problem adds to its level.
    rises: Vec<usize>,
}

impl Digit {
    fn level(&self, levels: usize) -> usize {
        levels / self.stride % (self.top + 1)
    }

    fn level_after(&self, levels: usize, outcome: usize) -> usize {
        self.level(levels).saturating_add(self.rises[outcome]).min(self.top)
    }
}

/// Whether each outcome leaves or enters one of these `states`. Nothing is entered from a state that `ends`.
fn touches<N: Number>(mdp: &Mdp<N>, states: &[usize], ends: &[bool]) -> Vec<bool> {
    let is_labelled = mdp.marks(states);
    let mut touches = Vec::with_capacity(mdp.probabilities().len());
    for state in 0..mdp.size() {
        for outcome in mdp.choices(state).flat_map(|choice| mdp.outcomes(choice)) {
            touches.push(is_labelled[state] || (!ends[state] && is_labelled[mdp.named_next(outcome)]));
        }
    }
    touches
}

fn digits<N: Number>(mdp: &Mdp<N>, memory: &[Counter], ends: &[bool]) -> Vec<Digit> {
    let digit = |(index, counter): (usize, &Counter)| {
        let rises = match counter {
            Counter::Reached { states, .. } => touches(mdp, states, ends).into_iter().map(usize::from).collect(),
            Counter::Cost { cost, unit, .. } => {
                let units = |amount: &N| usize::try_from((as_written(amount) / unit).round()).unwrap_or(usize::MAX);
                let mut known = HashMap::new();
                let rise = |outcome: usize| {
                    let amount = mdp.amount(Signal::Cost(*cost), outcome);
                    *known.entry(amount.to_double().to_bits()).or_insert_with(|| units(&amount))
                };
                (0..mdp.probabilities().len()).map(rise).collect()
            }
        };
        Digit { stride: level_count(&memory[..index]), top: counter.levels() - 1, rises }
    };
    memory.iter().enumerate().map(digit).collect()
}

/// Where a quantity's amounts come from.
enum Source<'a, N> {
    /// By outcome, or empty for zeros.
    Given(&'a [N]),
    /// 1 on these outcomes, each of which ends the episode.
    Touches(Vec<bool>),
    /// 1 where this counter rises from at most this level to above it.
    Passes(&'a Digit, usize),
}

fn check_size<N: Number>(problem: &Problem<N>, levels: usize) -> Result<(), Fault> {
    let mdp = &problem.mdp;
    let too_large = |cause: String, help: &str| Err(problem.place.fault(cause, help).of_kind(FaultKind::TooLarge));
    let most = if N::EXACT { MOST_EXACT_OUTCOMES } else { MOST_OUTCOMES };
    let [states, outcomes] = [mdp.size(), mdp.probabilities().len()].map(|count| count as u128 * levels as u128);
    if levels > 1 && outcomes > most as u128 {
        let cause = format!(
            "counting the episode so far takes {levels} levels in each state, so {states} states with {outcomes} outcomes, and \
             the most is {most} outcomes"
        );
        return too_large(
            cause,
            "round the costs up to a coarser unit, which can only overstate a chance, or ask for fewer chances",
        );
    }
    if (0..mdp.size()).any(|state| mdp.choices(state).len() > MOST_ACTIONS) {
        return too_large(
            format!("a state has more than {MOST_ACTIONS} actions"),
            "leave out those that cannot be best",
        );
    }
    Ok(())
}

impl<N: Number> Process<N> {
    /// The `memory` must serve the question, as that of [`Question::memory`] does.
    pub fn new(problem: &Problem<N>, question: &Question, memory: &[Counter]) -> Result<Self, Fault> {
        let mdp = &problem.mdp;
        let levels = level_count(memory);
        check_size(problem, levels)?;
        let ends = mdp.marks(&question.until);
        let digits = digits(mdp, memory, &ends);
        let source = |quantity: &Quantity| {
            let counter = memory.iter().zip(&digits).find(|(counter, _)| counter.serves(quantity));
            match (quantity, counter) {
                (Quantity::Amount(signal), _) => Source::Given(mdp.amounts(*signal)),
                (Quantity::Exceeding { threshold, .. }, Some((Counter::Cost { unit, .. }, digit))) => {
                    Source::Passes(digit, usize::try_from((threshold / unit).floor()).unwrap_or(0))
                }
                (_, Some((_, digit))) => Source::Passes(digit, 0),
                (Quantity::Reaching { states, .. }, None) => Source::Touches(touches(mdp, states, &ends)),
                (Quantity::Exceeding { .. }, None) => unreachable!("the memory serves the question"),
            }
        };
        let quantities = question.quantities(mdp);
        let sources: Vec<Source<'_, N>> = quantities.iter().map(source).collect();
        let discount = problem.gamma();
        let leak = N::from_rational(&(Rational::ONE - &problem.discount));

        let choice_count = mdp.choice_count() * levels;
        let mut graph =
            Graph::with_capacity(mdp.size() * levels, choice_count, mdp.probabilities().len() * levels + choice_count);
        let mut amounts: Vec<Amounts<N>> = sources.iter().map(|_| Amounts::zeros(choice_count)).collect();
        for (state, level) in (0..mdp.size()).flat_map(|state| (0..levels).map(move |level| (state, level))) {
            for choice in mdp.choices(state) {
                let mut ending = leak.clone();
                for outcome in mdp.outcomes(choice).filter(|&outcome| mdp.probabilities()[outcome] > N::ZERO) {
                    let chance = &mdp.probabilities()[outcome];
                    for ((source, quantity), amounts) in sources.iter().zip(&quantities).zip(&mut amounts) {
                        let amount = match source {
                            // An episode that starts where it ends has no step, but it has been in that state.
                            _ if ends[state] && !matches!(quantity, Quantity::Reaching { .. }) => continue,
                            Source::Given(given) if !given.is_empty() => &given[outcome],
                            Source::Touches(touches) if touches[outcome] => &N::ONE,
                            Source::Passes(digit, mark)
                                if digit.level(level) <= *mark && digit.level_after(level, outcome) > *mark =>
                            {
                                &N::ONE
                            }
                            _ => continue,
                        };
                        amounts.add(graph.choice_count(), chance, amount);
                    }
                    let onward = chance.clone() * &discount;
                    match mdp.next(outcome).filter(|&next| !ends[state] && !ends[next] && onward > N::ZERO) {
                        Some(next) => {
                            let level: usize = digits.iter().map(|it| it.stride * it.level_after(level, outcome)).sum();
                            graph.add_outcome((next * levels + level) as u32, onward);
                        }
                        None => ending += &onward,
                    }
                }
                if ending > N::ZERO {
                    graph.add_outcome(END, ending);
                }
                graph.close_choice();
            }
            graph.close_state();
        }
        Ok(Self { graph, amounts, levels })
    }

    /// The sum of the quantities with these `weights`.
    pub fn weighted(&self, weights: &[Rational]) -> Amounts<N> {
        let mut sum = Amounts::zeros(self.graph.choice_count());
        for (amounts, weight) in self.amounts.iter().zip(weights).filter(|(_, weight)| !weight.is_zero()) {
            let weight = N::from_rational(weight);
            let factor = weight.to_double().abs();
            for choice in (0..sum.sizes.len()).filter(|&choice| amounts.sizes[choice] > 0.0) {
                sum.means[choice] += &(amounts.means[choice].clone() * &weight);
                sum.sizes[choice] += (amounts.sizes[choice] * factor).max(TINY);
            }
        }
        sum
    }

    /// The choices that `rule` can make in `situation`, with their probabilities.
    #[inline]
    pub fn taken<'a>(&self, rule: &'a Rule<N>, situation: usize) -> impl Iterator<Item = (usize, N)> + use<'a, N> {
        let choices = self.graph.choices(situation);
        let count = if choices.is_empty() { 0 } else { usize::MAX };
        rule.taken(situation).take(count).map(move |(place, chance)| (choices.start + place, chance))
    }

    /// The rule that makes these `choices`. Where one is not of its situation, it makes the first.
    pub fn rule(&self, choices: &[u32]) -> Rule<N> {
        let place = |(situation, &choice): (usize, &u32)| {
            let own = self.graph.choices(situation);
            if own.contains(&(choice as usize)) { (choice as usize - own.start) as u16 } else { 0 }
        };
        Rule::deterministic(choices.iter().enumerate().map(place).collect())
    }

    /// The process in which each situation has one choice: to follow `rule`.
    pub fn under(&self, rule: &Rule<N>) -> Self {
        let mut graph = Graph::new();
        let acting = (0..self.graph.size()).filter(|&situation| !self.graph.choices(situation).is_empty()).count();
        let mut amounts = vec![Amounts::zeros(acting); self.amounts.len()];
        for situation in 0..self.graph.size() {
            for (choice, share) in self.taken(rule, situation) {
                self.graph.outcomes(choice).for_each(|(next, chance)| graph.add_outcome(next, share.clone() * chance));
                for (mixed, own) in amounts.iter_mut().zip(&self.amounts).filter(|(_, own)| own.sizes[choice] > 0.0) {
                    mixed.means[graph.choice_count()] += &(own.means[choice].clone() * &share);
                    mixed.sizes[graph.choice_count()] += (own.sizes[choice] * share.to_double()).max(TINY);
                }
            }
            if !self.graph.choices(situation).is_empty() {
                graph.close_choice();
            }
            graph.close_state();
        }
        Self { graph, amounts, levels: self.levels }
    }

    /// The situations in which an episode from `start` may stay for ever under `rule`.
    pub fn resting(&self, rule: &Rule<N>, start: &[(usize, N)]) -> Vec<usize> {
        let mut is_taken = vec![false; self.graph.choice_count()];
        let mut can_go_on = vec![false; self.graph.size()];
        let mut is_reached = can_go_on.clone();
        let mut waiting: Vec<usize> = start.iter().map(|(situation, _)| *situation).collect();
        while let Some(situation) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[situation], true) {
                for (choice, _) in self.taken(rule, situation) {
                    is_taken[choice] = true;
                    waiting.extend(self.graph.moves(choice).map(|(next, _)| next).filter(|&next| !is_reached[next]));
                }
            }
        }
        let components = self.graph.components(|_, choice| is_taken[choice]);
        for situation in (0..self.graph.size()).filter(|&situation| is_reached[situation]) {
            let is_in_class = |&next: &u32| components.of.get(next as usize) == Some(&components.of[situation]);
            can_go_on[situation] =
                self.taken(rule, situation).all(|(it, _)| self.graph.successors(it).iter().all(is_in_class));
        }
        let closed = components.each().filter(|class| class.iter().all(|&situation| can_go_on[situation as usize]));
        closed.flatten().map(|&situation| situation as usize).collect()
    }

    /// The first choice of each situation, which is the only policy where each has one.
    pub fn only_policy(&self) -> Vec<u32> {
        let only = |situation| self.graph.choices(situation).next().map_or(NONE, |choice| choice as u32);
        (0..self.graph.size()).map(only).collect()
    }
}
