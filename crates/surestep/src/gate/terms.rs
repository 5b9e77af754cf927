//! A question about logs, in the user's own names for their columns.

use surestep_formats::normalize_header;
use surestep_gate::{Requirement, Rival, Rule, Specification, Test};
use surestep_model::listing;

use crate::options::TableOptions;
use crate::words::counted;

/// The ranges of so many amounts are stated.
const MOST_RANGES: usize = 8;

/// Words for what a log holds. By default, each amount goes by its role.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    /// Pairs of a role and the header of the column that plays it.
    headers: Vec<(String, String)>,
    /// The costs in the log that nothing was asked of.
    unchecked: Vec<String>,
}

impl Terms {
    pub fn new(tables: &TableOptions) -> Self {
        let headers = tables.column.iter().map(|(role, header)| (normalize_header(role), header.clone())).collect();
        Self { headers, unchecked: Vec::new() }
    }

    fn header(&self, role: &str) -> Option<&str> {
        self.headers.iter().rfind(|(known, _)| known == role).map(|(_, header)| header.as_str())
    }

    fn name<'a>(&'a self, role: &'a str) -> &'a str {
        self.header(role).unwrap_or(role)
    }

    /// Finds the log's `costs` that the `question` leaves out, and says so if there are any.
    pub fn note_unchecked(&mut self, costs: &[String], question: &Specification) -> Option<String> {
        let amounts = question.amounts();
        let unchecked = costs.iter().filter(|cost| !amounts.contains(cost));
        self.unchecked = unchecked.map(|cost| self.name(cost).to_owned()).collect();
        (!self.unchecked.is_empty())
            .then(|| format!("These costs have no limit and were not checked: {}.", listing(&self.unchecked)))
    }

    pub fn unchecked_advice(&self) -> Option<String> {
        (!self.unchecked.is_empty()).then(|| {
            format!(
                "This answer says nothing of {}. If that matters, give it a limit with `--limit NAME=X` before you deploy.",
                listing(&self.unchecked)
            )
        })
    }

    /// The quantity that a requirement is about.
    pub fn quantity(&self, Requirement { name, rule, .. }: &Requirement) -> String {
        let is_reward = rule.is_reward();
        let rival = rule.improvement().map(|(_, over)| if over == Rival::Logger { "logger" } else { "baseline" });
        let total = self.header(name).map_or("return".to_owned(), |header| format!("return ({header})"));
        let name = self.name(name);
        match (rule, rival) {
            (Rule::Chance { threshold, .. }, _) => format!("P({name} > {threshold})"),
            (_, Some(rival)) if is_reward => format!("{total} above the {rival}'s"),
            (_, Some(rival)) => format!("{name} below the {rival}'s"),
            (_, None) if is_reward => total,
            (_, None) => name.to_owned(),
        }
    }

    pub fn requirement(&self, requirement: &Requirement) -> String {
        let quantity = self.quantity(requirement);
        let asked = requirement.rule.expectation();
        match (requirement.rule, asked.and_then(|asked| asked.test)) {
            (Rule::Chance { limit, .. }, _) => format!("{quantity} ≤ {limit}"),
            (_, Some(Test::Threshold(floor))) if requirement.rule.is_reward() => {
                format!("{quantity} ≥ {floor}")
            }
            (_, Some(Test::Threshold(limit))) => format!("{quantity} ≤ {limit}"),
            (_, Some(Test::Improvement { margin, .. })) => format!("{quantity} by ≥ {margin}"),
            (_, None) => quantity,
        }
    }

    /// What the `question` sums over, and the ranges and caps that it takes on trust.
    pub fn declarations(&self, question: &Specification) -> String {
        let length = match question.horizon {
            Some(1) => "of one step".to_owned(),
            Some(horizon) => format!("of up to {}", counted(horizon, "step")),
            None => "of any length".to_owned(),
        };
        let discount = match question.discount {
            _ if question.horizon == Some(1) => String::new(),
            1.0 => ", without discounting".to_owned(),
            discount => format!(", discounted by {discount}"),
        };
        let range = |Requirement { name, least, most, rule }: &Requirement| {
            let asked = rule.expectation();
            let episode_cap = asked.and_then(|it| it.episode_cap).map(|cap| format!(", at most {cap} in an episode"));
            let total_cap = asked.and_then(|it| it.total_cap).map(|cap| format!(", at most {cap} in all undiscounted"));
            let caps = String::from_iter(episode_cap.into_iter().chain(total_cap));
            format!("{:?} from {least} to {most} in a step{caps}", self.name(name))
        };
        let mut ranges: Vec<String> = Vec::new();
        for range in question.requirements.iter().map(range) {
            if ranges.len() <= MOST_RANGES && !ranges.contains(&range) {
                ranges.push(range);
            }
        }
        if let Some(last) = ranges.get_mut(MOST_RANGES) {
            *last = "and more".to_owned();
        }
        format!("Sums are over an episode {length}{discount}. Declared: {}.", ranges.join("; "))
    }
}
