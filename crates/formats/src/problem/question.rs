//! Finds what the names in a planning question stand for.

use std::collections::{BTreeMap, BTreeSet};

use surestep_model::{Criterion, Fault, Faults, Mdp, Place, Problem, Quantity, Question, Requirement, Signal, listing};
use surestep_numeric::{Number, Rational};

use super::asking::{ChanceLimit, Word, Wording};
use super::find_cost;
use crate::choose_from;
use crate::roles::typed;

const LABEL: &str = "label:";
const STATE: &str = "state:";

/// A problem with the question that is asked of it.
#[derive(Clone, Debug)]
pub struct Asked<N> {
    /// The problem.
    pub problem: Problem<N>,
    /// The question, whose requirements begin with the problem's own limits.
    pub question: Question,
    /// The states of each label of a DRN file, in order.
    pub labels: BTreeMap<String, Vec<usize>>,
    /// The labels and states at which episodes end, by name.
    pub until: Vec<String>,
    /// Whether the discount is 1 only because none was given.
    pub lacks_discount: bool,
}

impl<N: Number> Asked<N> {
    /// Whether it asks for nothing but the greatest return within the problem's limits.
    pub fn is_plain(&self) -> bool {
        self.question == Question::of(&self.problem)
    }

    /// Whether amounts add up over all steps with no discount, so that a loop can make a sum infinite.
    pub fn is_undiscounted_sum(&self) -> bool {
        self.question.criterion == Criterion::Sum && self.problem.discount.is_one()
    }
}

/// The names that a model's file has besides those of its process.
#[derive(Default)]
pub struct Glossary {
    /// The names of each label's states.
    pub labels: BTreeMap<String, Vec<String>>,
    /// The reward model that is the reward.
    pub reward: Option<String>,
    /// The reward models that were not read.
    pub unread: Vec<String>,
}

pub fn means_reward(name: &str) -> bool {
    ["reward", "return"].iter().any(|word| name.eq_ignore_ascii_case(word))
}

/// All that a name can stand for.
pub struct Vocabulary<'a, N> {
    mdp: &'a Mdp<N>,
    has_reward: bool,
    glossary: &'a Glossary,
    pub labels: BTreeMap<String, Vec<usize>>,
}

impl<'a, N: Number> Vocabulary<'a, N> {
    pub fn new(mdp: &'a Mdp<N>, has_reward: bool, glossary: &'a Glossary, wording: &Wording) -> Self {
        let indices = |names: &[String]| {
            let states: BTreeSet<usize> = names.iter().filter_map(|name| mdp.states().find(name)).collect();
            Vec::from_iter(states)
        };
        let labels = glossary.labels.iter().map(|(label, names)| (label.clone(), indices(names))).collect();
        let mut vocabulary = Self { mdp, has_reward, glossary, labels };
        // A state that is asked about serves as a label of its own.
        for name in wording.asking.objective.iter().map(|word| word.text.as_str()).chain(wording.required()) {
            let is_taken =
                vocabulary.cost(name).is_some() || vocabulary.is_reward(name) || vocabulary.label(name).is_some();
            if let Some(state) = mdp.states().find(name).filter(|_| !is_taken) {
                vocabulary.labels.insert(name.to_owned(), vec![state]);
            }
        }
        vocabulary
    }

    fn cost(&self, name: &str) -> Option<usize> {
        find_cost(name, self.mdp.costs(), &Place::option("limit")).ok()
    }

    fn is_reward(&self, name: &str) -> bool {
        means_reward(name) || self.glossary.reward.as_deref() == Some(name)
    }

    fn label(&self, name: &str) -> Option<(&String, &Vec<usize>)> {
        self.labels.get_key_value(name).or_else(|| self.labels.get_key_value(name.strip_prefix(LABEL)?))
    }

    /// Whether a limit with this `name` is for the question to read, and not one of the problem's own on a cost.
    pub fn is_beyond_costs(&self, name: &str) -> bool {
        self.label(name).is_some() || (self.cost(name).is_none() && (self.is_reward(name) || !self.labels.is_empty()))
    }

    fn quantity(&self, Word { text: name, place }: &Word) -> Result<Quantity, Fault> {
        let cost = self.cost(name).filter(|_| !means_reward(name) || !self.has_reward).map(Signal::Cost);
        let signal = cost.or((self.has_reward && self.is_reward(name)).then_some(Signal::Reward));
        match (signal, self.label(name)) {
            (Some(signal), None) => Ok(Quantity::Amount(signal)),
            (None, Some((label, states))) => Ok(Quantity::Reaching { label: label.clone(), states: states.clone() }),
            (Some(_), Some(_)) => Err(place.fault(
                format!("{name:?} is both a label and a reward model"),
                format!("write \"{LABEL}{name}\" for the chance of reaching the label, or \"cost_{name}\" for the sum"),
            )),
            (None, None) => {
                let Glossary { reward, unread, .. } = self.glossary;
                let models = reward.iter().chain(unread).chain(self.labels.keys()).map(String::as_str);
                let known =
                    self.has_reward.then_some("reward").into_iter().chain(self.mdp.costs().iter()).chain(models);
                let known: Vec<&str> = known.collect();
                let help = match known.is_empty() {
                    true => "add a reward or a cost to the transitions".to_owned(),
                    false => choose_from(name, known),
                };
                Err(place
                    .fault(format!("{name:?} is not the reward, a cost, a label or a state of this problem"), help))
            }
        }
    }

    pub fn objective(&self, wording: &Wording) -> Result<Quantity, Fault> {
        wording.asking.objective.as_ref().map_or(Ok(Quantity::Amount(Signal::Reward)), |word| self.quantity(word))
    }

    /// The costs that a limit without a name could be on. The objective is one only if nothing else is.
    pub fn open_to_limits(&self, objective: Option<&Quantity>) -> Vec<String> {
        let costs = self.mdp.costs();
        let Some(&Quantity::Amount(Signal::Cost(aim))) = objective else {
            return costs.iter().map(str::to_owned).collect();
        };
        let others: Vec<String> = costs.iter().filter(|name| *name != costs.get(aim)).map(str::to_owned).collect();
        if others.is_empty() { [&[costs.get(aim).to_owned()], &self.glossary.unread[..]].concat() } else { others }
    }

    fn ending(&self, Word { text: name, place }: &Word) -> Result<Vec<usize>, Fault> {
        let states = self.mdp.states();
        let state = states.find(name).or_else(|| states.find(name.strip_prefix(STATE)?));
        match (state, self.label(name)) {
            (Some(state), None) => Ok(vec![state]),
            (None, Some((_, states))) => Ok(states.clone()),
            (Some(state), Some((_, states))) if *states == [state] => Ok(vec![state]),
            (Some(_), Some(_)) => Err(place.fault(
                format!("{name:?} is both a label and a state"),
                format!("write \"{LABEL}{name}\" or \"{STATE}{name}\""),
            )),
            (None, None) => Err(place.fault(
                format!("{name:?} is not a label or a state"),
                choose_from(name, self.labels.keys().map(String::as_str).chain(states.iter())),
            )),
        }
    }

    fn exceeding(&self, ChanceLimit { cost, threshold, place, .. }: &ChanceLimit) -> Result<Quantity, Fault> {
        let costs = self.mdp.costs();
        let cost = match cost {
            Some(name) if self.cost(name).is_none() && (self.is_reward(name) || self.label(name).is_some()) => {
                let help = format!("for its mean, or the chance of reaching a label, pass `--limit {}=X`", typed(name));
                return Err(place.fault(format!("{name:?} is not a cost"), help));
            }
            Some(name) => find_cost(name, costs, place)?,
            None if costs.count() > 1 => {
                let cause = format!("the chance could be of any of {}", listing(costs.iter()));
                return Err(place.fault(cause, "write `--chance NAME=X:P`"));
            }
            None if costs.count() == 1 => 0,
            None => find_cost("cost", costs, place)?,
        };
        Ok(Quantity::Exceeding { cost, threshold: threshold.clone() })
    }

    /// The requirements besides the limits on costs. An option replaces the file's on the same quantity.
    pub fn requirements(&self, wording: &Wording) -> Result<Vec<Requirement>, Faults> {
        let limits = wording.limits.iter().filter(|(word, _)| self.is_beyond_costs(&word.text));
        let named = limits.map(|it| (it, false)).chain(wording.asking.floors.iter().map(|it| (it, true)));
        let named = named.map(|((word, value), is_floor)| (self.quantity(word), is_floor, value, &word.place));
        let chances = wording.asking.chances.iter().map(|it| (self.exceeding(it), false, &it.most, &it.place));
        let mut faults = Faults::default();
        let mut found: Vec<(Requirement, bool)> = Vec::new();
        for (quantity, is_floor, value, place) in named.chain(chances) {
            let Some(quantity) = faults.keep(quantity) else { continue };
            let is_option = place.as_option().is_some();
            if matches!(quantity, Quantity::Reaching { .. }) && (*value < Rational::ZERO || *value > Rational::ONE) {
                faults.push(place.fault("a label stands for the chance of reaching it", "give a number from 0 to 1"));
            }
            let twin = found.iter().position(|(it, _)| it.quantity == quantity && it.is_floor == is_floor);
            if twin.is_some_and(|twin| found.remove(twin).1 == is_option) {
                faults.push(place.fault("it is given twice for one quantity", "keep one"));
            }
            found.push((Requirement { quantity, is_floor, value: value.clone() }, is_option));
        }
        faults.or(found.into_iter().map(|(requirement, _)| requirement).collect())
    }

    /// The states whose entry ends an episode, in order.
    pub fn until(&self, wording: &Wording) -> Result<Vec<usize>, Faults> {
        let mut faults = Faults::default();
        let mut states: Vec<usize> =
            wording.asking.until.iter().filter_map(|word| faults.keep(self.ending(word))).flatten().collect();
        states.sort_unstable();
        states.dedup();
        faults.or(states)
    }
}

impl<N: Number> Asked<N> {
    /// Fills in what the user left open, and notes each such choice.
    pub(super) fn settle(&mut self, must_end: Option<bool>) -> Result<(), Fault> {
        let may_loop = self.is_undiscounted_sum();
        let Self { problem, question, until, .. } = self;
        if must_end == Some(true) && !may_loop {
            return Err(Place::option("must_end").fault(
                "this applies only to a sum at discount 1 with no horizon",
                "leave it out, or pass --may-not-end in place of a problem file's must_end",
            ));
        }
        let is_label = |quantity: &Quantity| matches!(quantity, Quantity::Reaching { .. });
        let is_shortest_path =
            may_loop && question.minimizes && !question.until.is_empty() && !question.asked().any(is_label);
        question.must_end = must_end.unwrap_or(is_shortest_path);
        if let Quantity::Reaching { label, states } = &question.objective
            && question.requirements.is_empty()
            && question.until.is_empty()
        {
            question.until = states.clone();
            until.push(label.clone());
            problem.notes.push(format!("Nothing after {label:?} bears on the question, so episodes end there."));
        }
        Ok(())
    }
}
