//! Warns that a critic's values are blowing up, while it trains.
//!
//! A [`Monitor`] reduces each [`Batch`] to one [`Check`], and the [`rules`] compare those with the [`Bound`] that the
//! rewards allow. It detects early and does not predict, so [`Verdict::Quiet`] promises nothing.

mod batch;
mod bound;
mod check;
mod monitor;
pub mod rules;
mod settings;

pub use batch::Batch;
pub use bound::{Basis, Bound, Range};
pub use check::Check;
pub use monitor::{Alarm, MOST_KEPT, Monitor, Verdict};
pub use settings::Settings;
