//! The Markov chain of a policy: its values, its visits and its stationary distribution.

use surestep_numeric::{Dense, Number, SolveError, Solver, Sparse};

use crate::{Mdp, Policy, Signal};

/// The places at which `weights` is positive.
pub fn support<N: Number>(weights: &[N]) -> impl Iterator<Item = usize> + Clone {
    (0..weights.len()).filter(|&at| weights[at] > N::ZERO)
}

/// A policy running on a process.
#[derive(Clone)]
pub struct Chain<'a, N> {
    mdp: &'a Mdp<N>,
    policy: &'a Policy<N>,
    /// P, without the mass of terminated outcomes.
    moves: Sparse<N>,
    kept: Vec<bool>,
}

impl<'a, N: Number> Chain<'a, N> {
    /// The chain on all states.
    pub fn new(mdp: &'a Mdp<N>, policy: &'a Policy<N>) -> Self {
        let row = |state| {
            let outcomes =
                policy.taken(mdp, state).flat_map(|(choice, chance)| mdp.outcomes(choice).map(move |at| (at, chance)));
            outcomes
                .filter_map(|(at, chance)| Some((mdp.next(at)?, chance.clone() * &mdp.probabilities()[at])))
                .collect()
        };
        Self { mdp, policy, moves: Sparse::from_rows((0..mdp.size()).map(row)), kept: vec![true; mdp.size()] }
    }

    /// The chain from `roots` on. The states that they cannot reach are left out, and have the value 0.
    pub fn onward_from(self, roots: impl IntoIterator<Item = usize>) -> Self {
        let kept = self.moves.reachable(roots);
        Self { moves: self.moves.restricted(&kept), kept, ..self }
    }

    /// P, without the mass of terminated outcomes.
    pub fn moves(&self) -> &Sparse<N> {
        &self.moves
    }

    /// The expectation of `of(outcome)` over one step from each state.
    pub fn expectation(&self, of: impl Fn(usize) -> N) -> Vec<N> {
        let mean = |state| self.policy.mean(self.mdp, state, |choice| self.mdp.expectation(choice, &of));
        (0..self.mdp.size()).map(|state| if self.kept[state] { mean(state) } else { N::ZERO }).collect()
    }

    /// The expected reward or cost of one step from each state.
    pub fn one_step(&self, signal: Signal) -> Vec<N> {
        self.expectation(|outcome| self.mdp.amount(signal, outcome))
    }

    /// The chance that the step from each state ends the episode.
    pub fn ending(&self) -> Vec<N> {
        self.expectation(|outcome| if self.mdp.next(outcome).is_none() { N::ONE } else { N::ZERO })
    }

    /// The states from which no episode ever ends.
    pub fn endless_states(&self) -> Vec<usize> {
        let can_end = self.moves.transposed().reachable(support(&self.ending()));
        self.mdp.acting_states().filter(|&state| self.kept[state] && !can_end[state]).collect()
    }

    /// V = (I − γP)⁻¹r, as a column.
    pub fn values(&self, signal: Signal, discount: &N) -> Result<N::Matrix, SolveError> {
        N::Matrix::vector(&self.one_step(signal)).divided_by(&self.moves.identity_minus(discount))
    }

    /// x(s) = Σ γᵗ Pr(sₜ = s, not ended), as a column.
    pub fn visits(&self, start: &[N], discount: &N) -> Result<N::Matrix, SolveError> {
        N::Matrix::vector(start).divided_by(&self.moves.identity_minus(discount).transposed())
    }

    /// The chain with one more state, through which each ending restarts from `start`.
    fn restarting(&self, start: &[N]) -> Sparse<N> {
        let size = self.mdp.size();
        let row = |(state, ending)| self.moves.row(state).iter().cloned().chain([(size, ending)]).collect();
        let restart = start.iter().cloned().enumerate().collect();
        Sparse::from_rows(self.ending().into_iter().enumerate().map(row).chain([restart]))
    }

    /// A state that the restarted chain returns to from everywhere, or else two states that never meet.
    pub fn recurrent_state(&self, start: &[N]) -> Result<usize, [usize; 2]> {
        // Searching backwards from each unseen state in turn, the last root lies in a closed class.
        let backwards = self.restarting(start).transposed();
        let mut seen = vec![false; backwards.size()];
        let mut root = 0;
        for state in self.mdp.acting_states() {
            if !seen[state] {
                root = state;
                backwards.mark_reachable(&mut seen, [state]);
            }
        }
        let leads_there = backwards.reachable([root]);
        self.mdp.acting_states().find(|&state| !leads_there[state]).map_or(Ok(root), |apart| Err([apart, root]))
    }

    /// The stationary distribution, restarting from `start` after each ending. It must be unique.
    pub fn stationary(&self, start: &[N]) -> Result<Vec<N>, SolveError> {
        self.stationary_by(start, self.recurrent_state(start).map_err(|_| SolveError::Singular)?, Dense::divided_by)
    }

    /// The restarted `chain` without its moves into `root`.
    fn until_return(chain: &Sparse<N>, root: usize) -> Sparse<N> {
        let row = |state| chain.row(state).iter().filter(|(to, _)| *to != root).cloned().collect();
        Sparse::from_rows((0..chain.size()).map(row))
    }

    /// The expected steps from each state until the restarted chain is at `root`. A restart takes no step of its own.
    pub fn hitting_times(&self, start: &[N], root: usize, solve: Solver<N>) -> Result<Vec<N>, SolveError> {
        let size = self.mdp.size();
        let steps = N::Matrix::from_fn(size + 1, 1, |state, _| if state < size { N::ONE } else { N::ZERO });
        let mut times =
            solve(&steps, &Self::until_return(&self.restarting(start), root).identity_minus(&N::ONE))?.to_vec();
        times[root] = N::ZERO;
        times.truncate(size);
        Ok(times)
    }

    /// The stationary distribution, which is proportional to the visits between two returns to a recurrent `root`.
    pub fn stationary_by(&self, start: &[N], root: usize, solve: Solver<N>) -> Result<Vec<N>, SolveError> {
        let chain = self.restarting(start);
        let system = Self::until_return(&chain, root).restricted(&chain.reachable([root])).identity_minus(&N::ONE);
        let unit = N::Matrix::from_fn(chain.size(), 1, |state, _| if state == root { N::ONE } else { N::ZERO });
        let visits = solve(&unit, &system.transposed())?;
        let size = self.mdp.size();
        let total =
            N::Matrix::from_fn(1, size + 1, |_, state| if state < size { N::ONE } else { N::ZERO }).times(&visits);
        let mut shares = visits.scaled(&(N::ONE / &total.get(0, 0))).to_vec();
        shares.truncate(size);
        Ok(shares.into_iter().map(Number::magnitude).collect())
    }
}
