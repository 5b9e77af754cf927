//! Tests of the whole product. They form one program, so that it is linked once.

mod accounting;
mod advice;
mod bad_problems;
mod baird;
mod cases;
mod diagnose;
mod diagnose_edges;
mod docs;
mod exact_size;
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
mod train_full_disk;
mod train_runs;
