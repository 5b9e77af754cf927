//! A log of states and actions, and a policy on its states.

use surestep_model::Names;

/// The most states. Dense matrices of this size are solved many times.
pub const MOST_STATES: usize = 4_096;
/// The next state after a termination.
pub const ENDED: u32 = u32::MAX;

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// The index of its state.
    pub state: u32,
    /// That of its action.
    pub action: u32,
    /// That of the next state, or [`ENDED`].
    pub next: u32,
    /// The index of the row of its episode's previous step, or its own if it is the first.
    pub previous: u32,
}

/// Steps in the order of time. None may be left out for what it did, and a longer log only appends.
#[derive(Clone, Debug, Default)]
pub struct StateLog {
    /// The states of the log, and any others that a policy or a start names.
    pub states: Names,
    /// The same for the actions.
    pub actions: Names,
    /// The steps.
    pub rows: Vec<Row>,
    /// Each cost and the reward by name, with an amount for each row.
    pub amounts: Vec<(String, Vec<f64>)>,
    /// Whether episodes may terminate. That is what the log's layout declares, and not whether any has.
    pub can_end: bool,
}

impl StateLog {
    /// Whether this row is the first of an episode.
    pub fn begins(&self, row: usize) -> bool {
        self.rows[row].previous as usize == row
    }

    /// The first row of each episode.
    pub fn first_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|&row| self.begins(row))
    }

    /// The amounts with this `name`.
    ///
    /// # Panics
    /// If the log has none.
    pub fn amounts_of(&self, name: &str) -> &[f64] {
        &self.amounts.iter().find(|(known, _)| known == name).expect("the log has each amount that is asked about").1
    }
}

/// For each state of a log, the actions that a policy can take, with their positive probabilities.
///
/// A state with none is *outside* it, and counts as the worst case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatePolicy(pub Vec<Vec<(u32, f64)>>);

impl StatePolicy {
    /// What it does in `state`.
    pub fn actions(&self, state: usize) -> &[(u32, f64)] {
        self.0.get(state).map_or(&[], Vec::as_slice)
    }
}

/// Where the policy's episodes start.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// As the logged ones do, whose first states are independent draws.
    Logged,
    /// In these states, with these probabilities.
    Known(Vec<(u32, f64)>),
}
