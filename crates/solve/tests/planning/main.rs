//! Planning questions against linear programs and closed forms, and their certificates against tampering.

mod closed_forms;
mod models;
mod programs;
mod random;
mod tampering;
