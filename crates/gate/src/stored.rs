//! What is stored of a gate: its question and its sums. The scales and the bets follow from the question.

use serde::{Deserialize, Serialize};

use crate::actions::ActionTest;
use crate::gate::Totals;
use crate::histogram::Histogram;
use crate::tally::Tally;
use crate::{Gate, GateError, Specification};

#[derive(Serialize, Deserialize)]
pub struct StoredGate {
    specification: Specification,
    tallies: Vec<Tally>,
    totals: Totals,
    weight_scores: [Histogram; 2],
    actions: ActionTest,
}

impl From<Gate> for StoredGate {
    fn from(Gate { specification, tallies, totals, weight_scores, actions, .. }: Gate) -> Self {
        Self { specification, tallies, totals, weight_scores, actions }
    }
}

impl TryFrom<StoredGate> for Gate {
    type Error = GateError;

    fn try_from(
        StoredGate { specification, tallies, totals, weight_scores, actions }: StoredGate,
    ) -> Result<Self, GateError> {
        let mut gate = Self::new(specification)?;
        let are_alike = tallies.iter().zip(&gate.tallies).all(|(stored, fresh)| stored.is_like(fresh));
        if tallies.len() != gate.tallies.len() || !are_alike {
            return Err(GateError::Specification("the stored sums do not fit the requirements"));
        }
        gate.tallies = tallies;
        gate.totals = totals;
        gate.weight_scores = weight_scores;
        gate.actions = actions;
        Ok(gate)
    }
}

/// Stands for the words of a stored [`GateError::Specification`], which are static and cannot be read back.
pub fn lost_cause() -> &'static str {
    "a step did not fit the question"
}
