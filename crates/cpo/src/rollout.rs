//! Runs whole episodes, and holds them to what was declared.
//!
//! The number of episodes is fixed before they start, and each runs to its end. So they come in start order, and
//! neither an estimate nor the gate is biased towards the short ones.

use surestep_model::{Fault, Place, Random};

use crate::{Actor, Cost, Episodes, Order, Task};

/// Runs policies on one task.
#[derive(Clone)]
pub struct Rollouts<'a> {
    /// The task.
    pub task: &'a dyn Task,
    /// Its name, for messages.
    pub place: Place,
    /// The costs to keep and to hold to their ranges.
    pub costs: &'a [Cost],
    /// An episode is cut after this many steps.
    pub longest: u64,
}

impl Rollouts<'_> {
    /// Runs `count` episodes. They depend on `random` alone, and not on the number of threads.
    pub fn run(&self, actor: &Actor, count: usize, random: &mut Random) -> Result<Episodes, Fault> {
        let episodes = self.task.episodes(&Order { actor, count, costs: self.costs, longest: self.longest }, random);
        episodes.and_then(|episodes| self.check(&episodes).map(|()| episodes)).map_err(|cause| {
            self.place.fault(cause, "correct the environment or the declared range; the last checkpoint is intact")
        })
    }

    fn check(&self, episodes: &Episodes) -> Result<(), String> {
        let width = self.task.spaces().widths().0;
        for (((span, _), last), episode) in episodes.spans.iter().zip(episodes.last_observations.chunks(width)).zip(1..)
        {
            let after = episodes.observations[span.start * width..span.end * width].chunks(width).skip(1).chain([last]);
            for ((row, observation), step) in span.clone().zip(after).zip(1..) {
                let at_step = |what: &str| Err(format!("at step {step} of episode {episode} in a batch, {what}"));
                if !episodes.signals[0][row].is_finite() || !observation.iter().all(|x| x.is_finite()) {
                    return at_step("the observation or the reward is not finite");
                }
                for (Cost { name, range, .. }, amounts) in self.costs.iter().zip(&episodes.signals[1..]) {
                    if !(range[0]..=range[1]).contains(&amounts[row]) {
                        return at_step(&format!(
                            "the {name} {} is outside the declared range {range:?}",
                            amounts[row]
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}
