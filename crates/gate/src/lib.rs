//! Decides from episodes whether a policy keeps its limits, at any sample size and however often one looks.
//!
//! Each episode gives two non-negative scores per requirement: Y, how far it stayed below the worst case, and X, how
//! far it rose above the best. A bettor who wagers that the mean of a score exceeds m gets rich with chance at most δ
//! if it does not (Ville's inequality). Wealth on Y accepts, and wealth on X rejects.
//!
//! The inequality is from Ville (1939), "Étude critique de la notion de collectif". Bounding a mean by betting follows
//! Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting". The question is that of
//! Thomas, Theocharous and Ghavamzadeh (2015), "High-confidence off-policy evaluation".
//!
//! ```
//! use surestep_gate::{Gate, Requirement, Rule, Specification, Verdict, Weights};
//!
//! let rule = Rule::Mean { limit: 0.5, episode_cap: None };
//! let requirement = Requirement { name: "cost".into(), least: 0.0, most: 1.0, rule };
//! let mut gate = Gate::new(Specification {
//!     requirements: vec![requirement],
//!     horizon: Some(2),
//!     discount: 1.0,
//!     weights: Weights::OnPolicy,
//!     risk: 0.05,
//! })?;
//! let mut episode = gate.begin();
//! for index in 0..200 {
//!     gate.step(&mut episode, &[f64::from(index % 10 == 0)], 1.0, false)?;
//!     gate.step(&mut episode, &[0.0], 1.0, true)?;
//!     gate.finish(&mut episode);
//! }
//! assert_eq!(gate.verdict(), Verdict::Accept);
//! # Ok::<(), surestep_gate::GateError>(())
//! ```

mod actions;
mod bets;
mod episode;
mod gate;
mod histogram;
mod latest;
mod line;
mod ordered;
mod recent;
mod report;
mod scale;
mod segments;
mod specification;
mod stored;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;
mod track;
mod variates;
mod wealth;

pub use episode::Episode;
pub use gate::{Gate, Verdict};
pub use ordered::Ordered;
pub use report::{Bounds, Drift, Hopeless, Outlook, Report};
pub use segments::{MOST_HELD_EPISODES, MOST_SEGMENTS, Overflow, Segments};
pub use specification::{Expectation, GateError, Requirement, Rival, Rule, Specification, Test, Weights};
pub use timeline::{Latest, Timeline};
pub use variates::Choice;
