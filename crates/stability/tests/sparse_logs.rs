//! The sparse analysis of `diagnose` against the dense one, on logs that both can do.

use rand::RngExt;
use surestep_model::{Faults, Place, SparseLog, SparseTransition, stream};
use surestep_stability::Verdict::{Converges, Diverges, Undecided};
use surestep_stability::logged::{DenseLimits, Diagnosis, Obstacle, diagnose_sparse};

type Features = Vec<(usize, f64)>;

struct Log(Vec<SparseTransition>);

impl SparseLog for Log {
    fn width(&self) -> usize {
        4_096
    }

    fn for_each(&mut self, visit: &mut dyn FnMut(&SparseTransition)) -> Result<(), Faults> {
        self.0.iter().for_each(visit);
        Ok(())
    }
}

impl Log {
    fn of(pairs: impl IntoIterator<Item = (Features, Features)>) -> Self {
        let row = |((features, next), row)| SparseTransition { features, next, reward: 1.0, ratio: 1.0, row };
        Self(pairs.into_iter().zip(0..).map(row).collect())
    }

    /// The sparse analysis, and the dense one.
    fn both(&mut self, discount: f64) -> [Diagnosis; 2] {
        [0, 2_048].map(|most| {
            let limits = DenseLimits { always: most, if_undecided: most };
            diagnose_sparse(self, &Place::of("log"), discount, Some(0), 0, limits).unwrap()
        })
    }
}

/// Four tilings of a line, each of which sums to 1, so that they are exactly dependent.
fn tiles(x: f64, value: f64) -> Features {
    (0..4).map(|tiling| (100 * tiling + (8.0 * x + tiling as f64 / 4.0) as usize, value)).collect()
}

/// A closed random walk, in which some next states are moved to where the log is thin or absent.
fn walk(seed: u64) -> Log {
    let random = &mut stream(seed, 0);
    let steps = [25, 60, 400][seed as usize % 3];
    let moved = [0.0, 0.03, 0.3, 1.0][seed as usize % 4];
    let value = if seed.is_multiple_of(5) { 0.3 } else { 1.0 };
    let mut x: f64 = 0.3;
    let mut step = |_| {
        x = (x + random.random_range(-0.2..0.15)).abs().min(1.0);
        x
    };
    let states: Vec<f64> = (0..steps).map(&mut step).collect();
    let far = states.iter().copied().fold(0.0, f64::max) + if seed % 7 < 3 { 0.1 } else { 0.0 };
    Log::of((0..steps).map(|at| {
        let next = states[(at + 1) % steps];
        let elsewhere = if seed % 11 < 6 { far } else { states[at] + 0.07 };
        let stretch = if seed % 13 < 4 && moved > 0.0 { 1.3 } else { 1.0 };
        (tiles(states[at], value), tiles(if random.random_bool(moved) { elsewhere } else { next }, stretch * value))
    }))
}

#[test]
fn the_sparse_verdicts_are_the_dense_ones_or_undecided() {
    let mut counts = [[0; 2]; 2];
    for seed in 0..120 {
        let [sparse, dense] = walk(seed).both(0.98);
        assert!(sparse.rank.is_none() && dense.rank.unwrap() < dense.occurring);
        let verdicts = |found: &Diagnosis| [found.stability.verdict, found.fitted.verdict];
        for ((ours, theirs), counts) in verdicts(&sparse).into_iter().zip(verdicts(&dense)).zip(&mut counts) {
            assert!(ours == theirs || (ours == Undecided && sparse.obstacle.is_some()), "{seed}: {ours:?}, {theirs:?}");
            assert!(seed % 4 > 0 || ours == Converges, "{seed} is on-policy, but has {:?}", sparse.obstacle);
            counts[usize::from(ours == Diverges)] += usize::from(ours != Undecided);
        }
        if let Some(rate) = sparse.stability.growth_rate {
            assert!(dense.stability.eigenvalues.iter().any(|z| (z.re + rate).abs() < 1e-6 * rate), "{seed}");
        }
        if let (Some(ours), Some(theirs)) = (sparse.safe_step_size, dense.safe_step_size) {
            assert!(ours <= 1.1 * theirs, "{seed}");
        }
    }
    assert!(counts.as_flattened().iter().all(|&count| count >= 5), "{counts:?}");
}

#[test]
fn an_instability_that_hides_in_a_faint_direction_is_never_called_convergence() {
    for size in [1e-1, 1e-3, 1e-4, 1e-5, 3e-6, 1e-6] {
        // The difference of the two features doubles in every step.
        let pair = |by: f64| vec![(0, 1.0), (1, 1.0 + by * size)];
        let [sparse, _] = Log::of([-1.0, 1.0].map(|sign| (pair(sign), pair(2.0 * sign)))).both(0.9);
        assert!(sparse.stability.verdict != Converges && sparse.fitted.verdict != Converges, "{size}");
    }
}

#[test]
fn next_features_outside_the_span_count_by_their_projection() {
    // Only w₀ + w₁ moves, so A is 2 − 0.9 × 3 on the span. Feature 2 never occurs, and plays no part.
    let [sparse, dense] = Log::of([(vec![(0, 1.0), (1, 1.0)], vec![(1, 3.0), (2, 50.0)])]).both(0.9);
    for found in [&sparse, &dense] {
        assert!((found.stability.growth_rate.unwrap() - 0.7).abs() < 1e-9);
        assert_eq!(found.driving_rows, [(0, 1.0)]);
    }
    assert_eq!((sparse.fitted.verdict, sparse.obstacle), (Undecided, Some(Obstacle::OutsideSpan)));
    assert!((dense.lstd.unwrap()[1] + 1.0 / 0.7).abs() < 1e-9);
}

#[test]
fn a_table_converges_off_policy_unless_it_is_on_the_edge() {
    // A chain is one Jordan block, whose computed eigenvalues say nothing. Its first states are logged most.
    let chain = |last: Features| {
        let step = |at: usize| (vec![(at, 1.0)], if at < 199 { vec![(at + 1, 1.0)] } else { last.clone() });
        Log::of((0..200).chain([0; 500]).map(step))
    };
    for found in chain(Vec::new()).both(0.9) {
        assert_eq!([found.stability.verdict, found.fitted.verdict], [Converges; 2]);
    }
    for found in chain(vec![(0, 1.0)]).both(1.0) {
        assert_eq!([found.stability.verdict, found.fitted.verdict], [Undecided; 2]);
    }
}
