//! Improvements, bounds alone, caps and control variates: their error rates, and how soon they decide.

mod beds;
mod caps;
mod error_rates;
mod false_logs;
mod power;
