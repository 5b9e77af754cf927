//! Stationary policies.

use surestep_numeric::Number;

use crate::Mdp;
use crate::mdp::doubles;

/// The probability of each choice of an [`Mdp`].
#[derive(Clone, Debug, PartialEq)]
pub struct Policy<N>(pub Vec<N>);

impl<N: Number> Policy<N> {
    /// Every available action is equally likely.
    pub fn uniform(mdp: &Mdp<N>) -> Self {
        let share =
            |state| std::iter::repeat_n(N::ONE / &N::from_count(mdp.choices(state).len()), mdp.choices(state).len());
        Self(mdp.acting_states().flat_map(share).collect())
    }

    /// The policy that makes the given choice in each state that has any.
    pub fn deterministic(mdp: &Mdp<N>, choices: &[u32]) -> Self {
        let mut chances = vec![N::ZERO; mdp.choice_count()];
        mdp.acting_states().for_each(|state| chances[choices[state] as usize] = N::ONE);
        Self(chances)
    }

    /// The choices that it can take in `state`, with their probabilities.
    pub fn taken(&self, mdp: &Mdp<N>, state: usize) -> impl Iterator<Item = (usize, &N)> + use<'_, N> {
        mdp.choices(state).map(|choice| (choice, &self.0[choice])).filter(|(_, chance)| **chance > N::ZERO)
    }

    /// The mean of `of(choice)` in `state`.
    pub fn mean(&self, mdp: &Mdp<N>, state: usize, of: impl Fn(usize) -> N) -> N {
        N::total(self.taken(mdp, state).map(|(choice, chance)| of(choice) * chance))
    }

    /// The same policy in doubles.
    pub fn to_doubles(&self) -> Policy<f64> {
        Policy(doubles(&self.0))
    }
}
