//! Reads a policy that is a mixture, goes by step, or remembers its episode.

use std::collections::BTreeMap;

use foldhash::HashMap;
use surestep_model::{
    Counter, Fault, FaultKind, Faults, MOST_ACTIONS, Names, Part, Place, Plan, Rescaled, Rule, level_count, listing,
};
use surestep_numeric::{Number, Rational, exact_text};

use super::by_state::find_state;
use super::form::{Form, REACHED, SO_FAR, counter_header};
use super::policy::PolicyRow;
use super::{Asked, find_cost};
use crate::{choose_from, normalize_header};

/// The most pairs of a situation and a rule. Each takes two bytes.
const MOST_ENTRIES: usize = 2_000_000_000;
/// What each block counts for at least, as a stand-in for its own memory.
const LEAST_BLOCK: usize = 100;
const UNLISTED: u16 = u16::MAX;
/// How far a cost so far may be from a whole number of units, for a unit such as 1/3 that was saved as a double.
const ROUNDING: f64 = 1e-6;

/// The rows of one part, one step and one level of each counter.
struct Block<N> {
    /// The place of the one choice in each state, or `UNLISTED`.
    sure: Vec<u16>,
    /// The rows of the other states.
    random: BTreeMap<usize, Vec<(usize, N)>>,
}

pub struct PlanBuilder<'a, N> {
    asked: &'a Asked<N>,
    place: Place,
    memory: Vec<Counter>,
    parts: Names,
    weights: Vec<N>,
    /// The number of steps so far, if it goes by step.
    pub steps: Option<usize>,
    /// By part, step and the level of each counter.
    blocks: HashMap<Vec<usize>, Block<N>>,
    key: Vec<usize>,
}

fn counter<N: Number>(asked: &Asked<N>, role: &str, written: &str, place: &Place) -> Result<Counter, Fault> {
    if let Some(name) = role.strip_prefix(REACHED) {
        let exact = written.strip_prefix(REACHED).and_then(|label| asked.labels.get_key_value(label));
        let found = exact.or_else(|| asked.labels.iter().find(|(label, _)| normalize_header(label) == name));
        let own_name = written.strip_prefix(REACHED).unwrap_or(name);
        if let Some(state) = asked.problem.mdp.states().find(own_name).filter(|_| found.is_none()) {
            return Ok(Counter::Reached { label: own_name.to_owned(), states: vec![state] });
        }
        let (label, states) = found.ok_or_else(|| {
            let cause = format!("the column {written:?} is about a label that the problem does not have");
            place.fault(cause, format!("its labels are {}", listing(asked.labels.keys())))
        })?;
        return Ok(Counter::Reached { label: label.clone(), states: states.clone() });
    }
    let costs = asked.problem.mdp.costs();
    let name = role.strip_suffix(SO_FAR).unwrap_or(role);
    let exact = written.strip_suffix(SO_FAR).and_then(|name| find_cost(name, costs, place).ok());
    let cost = exact.or_else(|| costs.iter().position(|cost| normalize_header(cost) == name)).ok_or_else(|| {
        let cause = format!("the column {written:?} counts a cost that the problem does not have");
        let help =
            format!("its costs are {}; a DRN file's reward model becomes one with --cost", listing(costs.iter()));
        place.fault(cause, help)
    })?;
    Ok(Counter::Cost { cost, unit: asked.problem.cost_unit(cost)?, top: 0 })
}

impl<'a, N: Number> PlanBuilder<'a, N> {
    pub fn new(asked: &'a Asked<N>, place: Place, form: &Form, headers: &[String]) -> Result<Self, Fault> {
        let counter = |(role, column): &(String, usize)| counter(asked, role, &headers[*column], &place);
        let memory = form.counters.iter().map(counter).collect::<Result<_, _>>()?;
        let (parts, weights, blocks, key) = Default::default();
        Ok(Self { asked, place, memory, parts, weights, steps: None, blocks, key })
    }

    /// Sets `key` to that of the row's block.
    fn locate(&mut self, row: &PolicyRow<'_, N>) -> Result<(), Fault> {
        let PolicyRow { table, form, occasion, .. } = row;
        let part = match form.mixture {
            Some([part, _]) => self.parts.insert(&table.name(part)?),
            None => 0,
        };
        if part == self.weights.len() {
            self.weights.push(occasion.weight.clone());
        } else if self.weights[part] != occasion.weight {
            let cause = format!("part {:?} has two weights", self.parts.get(part));
            return Err(table.here().fault(cause, "give all rows of a part the same weight"));
        }
        self.steps = self.steps.max(form.step.map(|_| occasion.step + 1));
        self.key.clear();
        self.key.extend([part, occasion.step]);
        for ((counter, count), (_, column)) in self.memory.iter_mut().zip(&occasion.counts).zip(&form.counters) {
            let Counter::Cost { unit, top, .. } = counter else {
                self.key.push(*count as usize);
                continue;
            };
            let units = count / unit.to_double();
            if units < 0.0 || (units - units.round()).abs() > ROUNDING {
                let help = format!("give a multiple of {}, from 0", exact_text(unit));
                return Err(table.bad_cell(*column, "is not a sum that this cost can have", &help));
            }
            *top = (*top).max(units.round() as usize);
            self.key.push(units.round() as usize);
        }
        Ok(())
    }

    pub fn add(&mut self, row: PolicyRow<'_, N>) -> Result<(), Fault> {
        self.locate(&row)?;
        let (mdp, table) = (&self.asked.problem.mdp, row.table);
        let name = table.name_among(row.state, mdp.states())?;
        let state = mdp.states().find(&name).map_or_else(|| find_state(mdp, &name, &table.here()), Ok)?;
        let action = table.name_among(row.action, mdp.actions())?;
        let choices = mdp.choices(state);
        let place = match mdp.actions().find(&action).and_then(|action| mdp.find_choice(state, action)) {
            Some(choice) => choice - choices.start,
            None if row.chance == N::ZERO || choices.is_empty() => return Ok(()),
            None => {
                let cause = format!("the policy takes action {action:?}, which has no rows in state {name:?}");
                return Err(table.here().fault(cause, choose_from(&action, choices.map(|it| mdp.action_name(it)))));
            }
        };
        if place >= MOST_ACTIONS || self.blocks.len() * mdp.size().max(LEAST_BLOCK) > MOST_ENTRIES {
            let cause = format!("the policy passes {MOST_ENTRIES} entries, or {MOST_ACTIONS} actions in a state");
            return Err(self.place.fault(cause, "give it fewer steps, parts or levels").of_kind(FaultKind::TooLarge));
        }
        let block = match self.blocks.get_mut(&self.key) {
            Some(block) => block,
            None => (self.blocks.entry(self.key.clone()))
                .or_insert(Block { sure: vec![UNLISTED; mdp.size()], random: BTreeMap::new() }),
        };
        let earlier = std::mem::replace(&mut block.sure[state], UNLISTED);
        if earlier == UNLISTED && row.chance == N::ONE && !block.random.contains_key(&state) {
            block.sure[state] = place as u16;
            return Ok(());
        }
        let taken = block.random.entry(state).or_default();
        taken.extend((earlier != UNLISTED).then_some((usize::from(earlier), N::ONE)));
        if taken.iter().any(|(known, _)| *known == place) {
            let cause =
                format!("the policy lists action {action:?} twice in state {name:?}{}", self.describe(&self.key));
            return Err(table.here().fault(cause, "keep one of the rows"));
        }
        taken.push((place, row.chance));
        Ok(())
    }

    /// The block with this `key`, as the end of a sentence.
    fn describe(&self, key: &[usize]) -> String {
        let part = (self.parts.count() > 0).then(|| format!("part {:?}", self.parts.get(key[0])));
        let step = self.steps.map(|_| format!("step {}", key[1]));
        let count = |(counter, &level): (&Counter, &usize)| {
            let unit = if let Counter::Cost { unit, .. } = counter { unit } else { &Rational::ONE };
            let header = counter_header(&self.asked.problem.mdp, counter);
            format!("{header:?} {}", exact_text(&(Rational::from(level) * unit)))
        };
        let words: Vec<String> =
            part.into_iter().chain(step).chain(self.memory.iter().zip(&key[2..]).map(count)).collect();
        format!(" at {}", words.join(", "))
    }

    fn key_of(&self, part: usize, step: usize, level: usize) -> Vec<usize> {
        let own = |index: usize| level / level_count(&self.memory[..index]) % self.memory[index].levels();
        [part, step].into_iter().chain((0..self.memory.len()).map(own)).collect()
    }

    fn rule(
        &mut self,
        part: usize,
        step: usize,
        has_ended: &[bool],
        rescaled: &mut Rescaled,
    ) -> Result<Rule<N>, Fault> {
        const LIST_ALL: &str = "list each state at every step and every count, from 0 to the highest";
        let (mdp, levels) = (&self.asked.problem.mdp, level_count(&self.memory));
        // With all blocks at hand, the rule is no larger than they are.
        let take = |level: usize| {
            let key = self.key_of(part, step, level);
            let block = self.blocks.remove(&key);
            let missing = || self.place.fault(format!("the policy has no rows{}", self.describe(&key)), LIST_ALL);
            Ok((block.ok_or_else(missing)?, key))
        };
        let blocks: Vec<(Block<N>, Vec<usize>)> = (0..levels).map(take).collect::<Result<_, Fault>>()?;
        let place = |at: usize| Some(blocks[at % levels].0.sure[at / levels]).filter(|&it| it != UNLISTED).unwrap_or(0);
        let mut rule = Rule::deterministic((0..mdp.size() * levels).map(place).collect());
        for (level, (block, key)) in blocks.into_iter().enumerate() {
            let is_unlisted = |state: &usize| {
                block.sure[*state] == UNLISTED && !has_ended[*state] && !block.random.contains_key(state)
            };
            let unlisted: Vec<&str> = mdp.acting_states().filter(is_unlisted).map(|it| mdp.states().get(it)).collect();
            if !unlisted.is_empty() {
                let cause = format!("the policy has no action for {}{}", listing(unlisted), self.describe(&key));
                return Err(self.place.fault(cause, LIST_ALL));
            }
            for (state, taken) in block.random {
                let (places, mut chances): (Vec<usize>, Vec<N>) = taken.into_iter().unzip();
                if has_ended[state] && chances.iter().all(|chance| *chance == N::ZERO) {
                    continue;
                }
                rescaled.settle(&mut chances).map_err(|cause| {
                    let state = mdp.states().get(state);
                    let help = cause.help("give probabilities of 0 or more that add up to 1");
                    let cause = format!("the probabilities in state {state:?}{} {cause}", self.describe(&key));
                    self.place.fault(cause, help)
                })?;
                let taken = places.into_iter().zip(chances).filter(|(_, chance)| *chance > N::ZERO);
                rule.set(state * levels + level, taken.collect());
            }
        }
        Ok(rule)
    }

    /// The states that `has_ended` marks need no action.
    pub fn finish(mut self, has_ended: &[bool], rescaled: &mut Rescaled) -> Result<Plan<N>, Faults> {
        let mut weights = std::mem::take(&mut self.weights);
        rescaled.settle(&mut weights).map_err(|cause| {
            self.place.fault(
                format!("the weights of the parts {cause}"),
                cause.help("give weights of 0 or more that add up to 1"),
            )
        })?;
        let mut parts = Vec::new();
        for (part, weight) in weights.into_iter().enumerate().filter(|(_, weight)| *weight > N::ZERO) {
            let rules = (0..self.steps.unwrap_or(1)).map(|step| self.rule(part, step, has_ended, rescaled));
            parts.push(Part { weight, rules: rules.collect::<Result<_, _>>()? });
        }
        Ok(Plan { memory: self.memory, parts })
    }
}
