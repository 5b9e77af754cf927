//! How a gate came to its bounds.

use crate::Gate;

/// Copies of a gate at a few dozen episode counts. Bounds are slow to find, so they wait until they are asked for.
#[derive(Clone, Debug, Default)]
pub struct History {
    earlier: Vec<Gate>,
    next: u64,
}

impl History {
    /// Sees `gate` after an episode.
    #[inline]
    pub fn note(&mut self, gate: &Gate) {
        let count = gate.episodes();
        if count >= self.next {
            self.earlier.push(gate.clone());
            self.next = count + 1 + if count < 10_000 { count / 3 } else { count };
        }
    }

    /// The copies, and then `last` itself.
    pub fn ending_in(&self, last: &Gate) -> Vec<Gate> {
        self.earlier.iter().filter(|gate| gate.episodes() < last.episodes()).chain([last]).cloned().collect()
    }
}
