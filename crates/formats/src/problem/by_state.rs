//! Tables with an entry for each state: the start, the weighting and the features.

use surestep_model::{Fault, FaultKind, Faults, Mdp, Place, Rescaled, listing, support};
use surestep_numeric::Number;

use super::document::Node;
use crate::roles::Roles;
use crate::table::{Use, plain_name};
use crate::{Input, Reading, choose_from, lookalike};

pub const MOST_FEATURE_ENTRIES: usize = 20_000_000;

pub fn find_state<N: Number>(mdp: &Mdp<N>, name: &str, place: &Place) -> Result<usize, Fault> {
    mdp.states()
        .find(name.trim())
        .or_else(|| mdp.states().find(&plain_name(name.trim())))
        .ok_or_else(|| place.fault(format!("{name:?} is not a state"), choose_from(name, mdp.states().iter())))
}

/// Every column is a feature, but for a frame's index and for what may number or weight the states.
pub fn feature_columns(roles: &mut Roles<'_>) -> Result<Vec<usize>, Fault> {
    let is_doubtful = |name: &str| lookalike::IDENTIFIER.matches(name) || matches!(name, "weight" | "probability");
    let data = roles.free().filter(|&(column, _)| !roles.is_index(column));
    let (doubtful, features): (Vec<(usize, &str)>, Vec<_>) = data.partition(|(_, name)| is_doubtful(name));
    let doubtful: Vec<String> = doubtful.iter().map(|&(column, _)| roles.name(column).to_owned()).collect();
    let features: Vec<usize> = features.iter().map(|(column, _)| *column).collect();
    roles.doubt_where(
        "a feature, or only a number or a weight for each state".to_owned(),
        move |name| doubtful.iter().any(|doubtful| doubtful == name),
        "if it is a feature, put phi_ before its name",
    );
    features.into_iter().map(|column| roles.take(column, Use::Value)).collect()
}

/// Vectors of one length for some states. `"*"` covers the states with actions that are not listed.
pub struct ByState<'a, N> {
    mdp: &'a Mdp<N>,
    place: Place,
    /// A slot for each state, and a last one for `"*"`.
    rows: Vec<Option<(Vec<N>, Place)>>,
}

impl<'a, N: Number> ByState<'a, N> {
    fn new(mdp: &'a Mdp<N>, place: Place) -> Self {
        Self { mdp, place, rows: vec![None; mdp.size() + 1] }
    }

    fn set(&mut self, name: &str, row: Vec<N>, place: Place) -> Result<(), Fault> {
        let state = if name == "*" { self.mdp.size() } else { find_state(self.mdp, name, &place)? };
        let twice = self.rows[state]
            .is_some()
            .then(|| place.fault(format!("state {name:?} is listed twice"), "keep one of its rows"));
        self.rows[state] = Some((row, place));
        twice.map_or(Ok(()), Err)
    }

    fn get(&self, state: usize) -> Option<&[N]> {
        let rest = self.rows[self.mdp.size()].as_ref().filter(|_| !self.mdp.choices(state).is_empty());
        self.rows[state].as_ref().or(rest).map(|(row, _)| row.as_slice())
    }

    /// All the weight on one state.
    pub fn single(mdp: &'a Mdp<N>, name: &str, place: Place) -> Result<Self, Faults> {
        let mut all = Self::new(mdp, place.clone());
        all.set(name, vec![N::ONE], place)?;
        Ok(all)
    }

    /// Reads a number for each state, or a vector if `vectors`, from a problem file or the table that it names.
    pub fn read(mdp: &'a Mdp<N>, node: Node<'_>, vectors: bool) -> Result<Self, Faults> {
        if let Some(input) = node.input() {
            return Self::from_table(mdp, node.reading(), &input, vectors);
        }
        let (mut all, mut faults) = (Self::new(mdp, node.place()), Faults::default());
        for entry in node.entries()? {
            let row = if vectors { entry.numbers() } else { entry.number().map(|number| vec![number]) };
            faults.keep(row.and_then(|row| all.set(entry.key, row, entry.place())));
        }
        faults.or(all)
    }

    pub fn from_table(mdp: &'a Mdp<N>, reading: &Reading, input: &Input, vectors: bool) -> Result<Self, Faults> {
        let is_role = |role: &str| role == "state" || (!vectors && matches!(role, "probability" | "weight"));
        let mut table = reading.table(input, &is_role)?;
        let mut roles = Roles::of_table(reading, &table, is_role)?;
        let state = roles.require("state", Use::Name)?;
        let columns = if vectors {
            feature_columns(&mut roles)?
        } else {
            let names = if roles.is_mapped("weight") { ["weight", "probability"] } else { ["probability", "weight"] };
            vec![roles.find_any(&names, Use::Value)?.ok_or_else(|| roles.missing_role("probability"))?]
        };
        roles.settle(&mut table, &[])?;
        let (mut all, mut faults) = (Self::new(mdp, table.file().clone()), Faults::default());
        check_feature_size(mdp.size(), columns.len(), &all.place)?;
        while !faults.is_full() && faults.keep(table.advance()) == Some(true) {
            let row: Result<Vec<N>, Fault> = columns.iter().map(|&column| table.number(column)).collect();
            faults.keep(row.and_then(|row| all.set(&table.name_among(state, mdp.states())?, row, table.here())));
        }
        faults.keep(roles.settle_late_keys(&table));
        faults.or(all)
    }

    fn weights(&self, subject: &str) -> Result<Vec<N>, Fault> {
        let weights: Vec<N> =
            (0..self.mdp.size()).map(|state| self.get(state).map_or(N::ZERO, |row| row[0].clone())).collect();
        if let Some(state) = support(&weights).find(|&state| self.mdp.choices(state).is_empty()) {
            let cause = format!("{subject} includes state {:?}, which has no rows", self.mdp.states().get(state));
            return Err(self.place.fault(cause, "leave it out, or add its transitions"));
        }
        Ok(weights)
    }

    pub fn into_start(self, rescaled: &mut Rescaled) -> Result<Vec<N>, Fault> {
        let mut start = self.weights("the start")?;
        let help = "give probabilities that add up to 1";
        rescaled
            .settle(&mut start)
            .map_err(|cause| self.place.fault(format!("the probabilities of the start {cause}"), cause.help(help)))?;
        Ok(start)
    }

    /// Weights are relative, so they are divided by their sum.
    pub fn into_weighting(self, notes: &mut Vec<String>) -> Result<Vec<N>, Fault> {
        let weights = self.weights("the weighting")?;
        let total = N::total(weights.iter().cloned());
        if weights.iter().any(|weight| *weight < N::ZERO) || total == N::ZERO {
            return Err(self.place.fault(
                "the weighting has a negative weight, or no positive one",
                "give each state a weight of 0 or more",
            ));
        }
        if total != N::ONE && (N::EXACT || (total.to_double() - 1.0).abs() > 1e-12) {
            notes.push("The state weights were rescaled to add up to 1.".to_owned());
        }
        Ok(weights.into_iter().map(|weight| weight / &total).collect())
    }

    /// The number of features, and a row for each state.
    pub fn into_features(self) -> Result<(usize, Vec<N>), Faults> {
        let (mdp, mut faults) = (self.mdp, Faults::default());
        let count = usual_length(self.rows.iter().flatten().map(|(row, _)| row.len()));
        let count =
            count.ok_or_else(|| self.place.fault("there are no features", "give each state a list of numbers"))?;
        check_feature_size(mdp.size(), count, &self.place)?;
        for (name, slot) in mdp.states().iter().chain(["*"]).zip(&self.rows) {
            if let Some((row, place)) = slot.as_ref().filter(|(row, _)| row.len() != count) {
                faults.push(place.fault(
                    format!("state {name:?} has {} features, and the others have {count}", row.len()),
                    "give every state the same number",
                ));
            }
        }
        let missing: Vec<&str> = mdp
            .acting_states()
            .filter(|&state| self.get(state).is_none())
            .map(|state| mdp.states().get(state))
            .collect();
        if !missing.is_empty() {
            faults.push(self.place.fault(
                format!("there are no features for {}", listing(missing)),
                "give features to every state that has actions",
            ));
        }
        let zeros = vec![N::ZERO; count];
        let row = |state| self.get(state).filter(|_| !mdp.choices(state).is_empty()).unwrap_or(&zeros);
        faults.or((count, (0..mdp.size()).flat_map(row).cloned().collect()))
    }
}

/// Refuses so many `rows` of `count` features if they are too large.
pub fn check_feature_size(rows: usize, count: usize, place: &Place) -> Result<(), Fault> {
    if rows.saturating_mul(count) <= MOST_FEATURE_ENTRIES {
        return Ok(());
    }
    Err(place
        .fault(
            format!("{rows} vectors of {count} features pass the limit of {MOST_FEATURE_ENTRIES} entries"),
            "use fewer features",
        )
        .of_kind(FaultKind::TooLarge))
}

/// The length that most of the vectors have, unless it is 0.
pub fn usual_length(lengths: impl Iterator<Item = usize>) -> Option<usize> {
    let mut lengths: Vec<usize> = lengths.collect();
    lengths.sort_unstable();
    lengths.get(lengths.len() / 2).copied().filter(|&length| length > 0)
}
