//! The best mixture of the policies found so far: a small linear program, solved exactly by the revised simplex method.
//!
//! Maximise w Σ θⱼ rⱼ − M t subject to Σ θⱼ cᵢⱼ − t ≤ dᵢ, Σ θⱼ = 1 and θ, t ≥ 0.

use surestep_numeric::{Number, Rational};

/// After this many pivots in one solve, Bland's rule takes over, which cannot cycle.
const PIVOTS_BEFORE_BLAND: usize = 100;

/// A solution.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// Each policy that has a share, by the order in which they were added.
    pub shares: Vec<(usize, Rational)>,
    /// t, by how much the limits are broken.
    pub violation: Rational,
    /// The objective.
    pub value: Rational,
    /// The multiplier of each limit.
    pub multipliers: Vec<Rational>,
}

/// The program, with the basis of its last solution.
pub struct Master {
    /// d, then 1.
    right: Vec<Rational>,
    /// The return and the constraint column of each slack, of t, and then of each policy.
    columns: Vec<(Rational, Vec<Rational>)>,
    basis: Vec<usize>,
    inverse: Vec<Vec<Rational>>,
}

impl Master {
    /// A program with these `limits` d, and no policy yet.
    pub fn new(limits: &[Rational]) -> Self {
        let count = limits.len();
        let unit = |at: usize| (0..=count).map(|row| Rational::from(usize::from(row == at))).collect::<Vec<_>>();
        let violation = (0..=count).map(|row| -Rational::from(usize::from(row < count))).collect();
        let columns = (0..count).map(unit).chain([violation]).map(|column| (Rational::ZERO, column)).collect();
        Self {
            right: [limits, &[Rational::ONE]].concat(),
            columns,
            basis: (0..=count).collect(),
            inverse: (0..=count).map(unit).collect(),
        }
    }

    /// The index of t among the columns, which is also the number of limits.
    fn violation(&self) -> usize {
        self.right.len() - 1
    }

    /// Adds a policy with this return and these costs.
    pub fn add(&mut self, totals: &[Rational]) {
        self.columns.push((totals[0].clone(), [&totals[1..], &[Rational::ONE]].concat()));
        let count = self.violation();
        if self.columns.len() == count + 2 {
            // The first policy alone is a start, with t covering its worst breach.
            self.pivot(count, count + 1);
            let slacks = self.in_basis(&self.right);
            if let Some(worst) = (0..count).filter(|&row| slacks[row] < Rational::ZERO).min_by_key(|&row| &slacks[row])
            {
                self.pivot(worst, count);
            }
        }
    }

    fn in_basis(&self, column: &[Rational]) -> Vec<Rational> {
        self.inverse.iter().map(|row| Rational::dot(row, column)).collect()
    }

    fn pivot(&mut self, row: usize, column: usize) {
        let direction = self.in_basis(&self.columns[column].1);
        let unit: Vec<Rational> = self.inverse[row].iter().map(|entry| entry / &direction[row]).collect();
        for (entries, factor) in self.inverse.iter_mut().zip(&direction) {
            entries.iter_mut().zip(&unit).for_each(|(entry, unit)| *entry -= factor * unit);
        }
        self.inverse[row] = unit;
        self.basis[row] = column;
    }

    /// Solves with the `penalty` M and w = 1, or without one for the least violation.
    pub fn solve(&mut self, penalty: Option<&Rational>) -> Mixture {
        let count = self.violation();
        let gain = |master: &Self, column: usize| match penalty {
            _ if column == count => -penalty.unwrap_or(&Rational::ONE),
            Some(_) => master.columns[column].0.clone(),
            None => Rational::ZERO,
        };
        let mut pivots = 0;
        loop {
            let gains: Vec<Rational> = self.basis.iter().map(|&column| gain(self, column)).collect();
            let duals: Vec<Rational> = (0..=count)
                .map(|at| Rational::total(gains.iter().zip(&self.inverse).map(|(gain, row)| gain * &row[at])))
                .collect();
            let rough: Vec<f64> = duals.iter().map(Number::to_double).collect();
            let improves = |&column: &usize| {
                // Doubles rule out most columns.
                let gain = gain(self, column);
                let entries = &self.columns[column].1;
                let terms = rough
                    .iter()
                    .zip(entries)
                    .map(|(dual, entry)| -dual * entry.to_f64_fast())
                    .chain([gain.to_f64_fast()]);
                let (sum, size) = terms.fold((0.0, 1e-290), |(sum, size), term| (sum + term, size + term.abs()));
                (sum > -1e-12 * size || !size.is_finite())
                    && !self.basis.contains(&column)
                    && gain > Rational::dot(&duals, entries)
            };
            let mut columns = 0..self.columns.len();
            let entering = if pivots < PIVOTS_BEFORE_BLAND { columns.rfind(improves) } else { columns.find(improves) };
            let levels = self.in_basis(&self.right);
            let Some(entering) = entering else {
                let basic = || self.basis.iter().copied().zip(levels.clone());
                return Mixture {
                    shares: basic()
                        .filter(|(column, level)| *column > count && !level.is_zero())
                        .map(|(column, level)| (column - count - 1, level))
                        .collect(),
                    violation: basic().find(|(column, _)| *column == count).map_or(Rational::ZERO, |(_, level)| level),
                    value: Rational::dot(&gains, &levels),
                    multipliers: duals[..count].to_vec(),
                };
            };
            let direction = self.in_basis(&self.columns[entering].1);
            let limiting = (0..=count).filter(|&row| direction[row] > Rational::ZERO);
            self.pivot(
                limiting
                    .min_by_key(|&row| (&levels[row] / &direction[row], self.basis[row]))
                    .expect("the program is bounded"),
                entering,
            );
            pivots += 1;
        }
    }
}
