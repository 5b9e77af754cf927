//! The settings that an option can replace: the discount, the limits and the start.

use std::collections::BTreeMap;

use surestep_model::{Fault, Faults, Limit, Names, Place, listing};
use surestep_numeric::{Rational, exact_text};

use super::asking::Asking;
use super::document::Node;
use crate::{Input, Reading, choose_from, normalize_header};

/// Values that replace those of a problem file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The discount.
    pub discount: Option<Rational>,
    /// Limits, each with its cost's name unless only one cost can be meant.
    pub limits: Vec<(Option<String>, Rational)>,
    /// A state, or the path of a table of states and probabilities.
    pub start: Option<Input>,
    /// For a DRN file, the reward model that is the reward.
    pub reward: Option<String>,
    /// For a DRN file, the reward models that are costs.
    pub costs: Vec<String>,
    /// Whether the question is about the visits to idle states, so that they must not be taken as endings.
    pub counts_visits: bool,
    /// The planning question, for a command that asks one.
    pub asking: Option<Asking>,
    /// The way to the problem's files.
    pub reading: Reading,
}

/// The cost that `name` means, with or without its `cost_`.
pub fn find_cost(name: &str, costs: &Names, place: &Place) -> Result<usize, Fault> {
    let plain = normalize_header(name);
    costs.find(name).or_else(|| costs.find(&plain)).or_else(|| costs.find(&format!("cost_{name}"))).ok_or_else(|| {
        let help = if costs.count() == 0 {
            "add that cost to the transitions".to_owned()
        } else {
            choose_from(name, costs.iter())
        };
        place.fault(format!("there is a limit on {name:?}, and no transition carries that cost"), help)
    })
}

/// The fault of a problem with no discount.
pub(super) fn no_discount(file: &Place) -> Fault {
    file.fault("there is no discount", "add a line such as discount = 0.99, or pass --discount")
}

impl Overrides {
    /// The discount, if one is given.
    pub(super) fn discount(&self, written: Option<Node<'_>>) -> Result<Option<Rational>, Fault> {
        let (discount, place) = match (&self.discount, written) {
            (Some(discount), _) => (discount.clone(), Place::option("discount")),
            (None, Some(node)) => (node.number()?, node.place()),
            (None, None) => return Ok(None),
        };
        if discount < Rational::ZERO || discount > Rational::ONE {
            return Err(place.fault(
                format!("the discount {} is outside [0, 1]", exact_text(&discount)),
                "give a discount from 0 to 1",
            ));
        }
        Ok(Some(discount))
    }

    /// The limits on costs, without those whose name `is_beyond_costs`. One with no name is on one of the `open` costs.
    pub(super) fn limits(
        &self,
        written: Option<Node<'_>>,
        costs: &Names,
        open: &[String],
        is_beyond_costs: impl Fn(&str) -> bool,
    ) -> Result<Vec<Limit>, Faults> {
        let (mut limits, mut faults) = (BTreeMap::new(), Faults::default());
        for entry in written.map(Node::entries).transpose()?.unwrap_or_default() {
            let cost = (!is_beyond_costs(entry.key)).then(|| find_cost(entry.key, costs, &entry.place()));
            limits.extend(cost.and_then(|cost| faults.keep(cost)).zip(faults.keep(entry.number())));
        }
        let option = Place::option("limit");
        let only_cost = match (open, limits.keys().next()) {
            ([], _) => find_cost("cost", costs, &option),
            ([only], _) => find_cost(only, costs, &option),
            (_, Some(&cost)) if limits.len() == 1 => Ok(cost),
            _ => Err(option.fault(format!("the limit could be on any of {}", listing(open)), "write `--limit NAME=X`")),
        };
        let mut replaced = Vec::new();
        for (name, value) in self.limits.iter().filter(|(name, _)| !name.as_deref().is_some_and(&is_beyond_costs)) {
            let cost = name.as_ref().map_or(only_cost.clone(), |name| find_cost(name, costs, &option));
            let Some(cost) = faults.keep(cost) else { continue };
            if replaced.contains(&cost) {
                faults.push(option.fault(format!("{:?} has two limits", costs.get(cost)), "give each cost one limit"));
            }
            replaced.push(cost);
            limits.insert(cost, value.clone());
        }
        faults.or(limits.into_iter().map(|(cost, value)| Limit { cost, value }).collect())
    }
}
