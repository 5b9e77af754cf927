//! All that a learner remembers, so that another can go on in its place.

use serde::{Deserialize, Serialize};

use super::Learner;

/// A learner's weights and traces. The names of the fields are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    weights: Vec<f64>,
    second_weights: Vec<f64>,
    trace: Vec<f64>,
    trace_without_ratios: Vec<f64>,
    follow_on: f64,
    /// π and b of the previous step in this episode.
    previous_probabilities: Option<(f64, f64)>,
    /// LSTD's matrix, row by row, and its vector.
    lstd_sums: Option<(Vec<f64>, Vec<f64>)>,
}

impl Learner {
    /// Its state, without its setting and discount.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            weights: self.w.clone(),
            second_weights: self.h.clone(),
            trace: self.z.clone(),
            trace_without_ratios: self.y.clone(),
            follow_on: self.follow_on,
            previous_probabilities: self.previous,
            lstd_sums: self.sums.as_ref().map(|(matrix, vector)| (matrix.entries().to_vec(), vector.clone())),
        }
    }

    /// Goes on from the `snapshot` of a learner with the same setting and discount.
    ///
    /// # Errors
    /// If the snapshot has other sizes than this learner, which then stays as it was.
    pub fn restore(&mut self, snapshot: Snapshot) -> Result<(), &'static str> {
        let count = self.w.len();
        let vectors = [&snapshot.weights, &snapshot.second_weights, &snapshot.trace, &snapshot.trace_without_ratios];
        let sizes_of_sums = snapshot.lstd_sums.as_ref().map(|(matrix, vector)| (matrix.len(), vector.len()));
        let sums_fit = sizes_of_sums == self.sums.as_ref().map(|_| (count * count, count));
        if !sums_fit || vectors.iter().any(|vector| vector.len() != count) {
            return Err("the snapshot is of another learner");
        }
        self.w = snapshot.weights;
        self.h = snapshot.second_weights;
        self.z = snapshot.trace;
        self.y = snapshot.trace_without_ratios;
        self.follow_on = snapshot.follow_on;
        self.previous = snapshot.previous_probabilities;
        self.sums =
            snapshot.lstd_sums.map(|(matrix, vector)| (surestep_linalg::Matrix::new(count, count, matrix), vector));
        Ok(())
    }
}
