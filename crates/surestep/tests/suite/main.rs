//! Tests of the whole product. They form one program, so that it is linked once.

mod accounting;
mod advice;
mod bad_problems;
mod baird;
mod cases;
mod diagnose;
mod docs;
mod gate_drift;
mod gate_errors;
mod gate_logs;
mod learners;
mod mean_square;
mod model_files;
mod optimum;
mod oracle;
mod outputs;
mod problems;
mod proposals;
mod reports;
mod stability;
mod support;
mod tamper;
mod train_parts;
mod train_runs;
