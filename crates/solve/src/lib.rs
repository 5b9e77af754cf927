//! Policies of a finite problem against its cost limits.

pub mod proposal;
