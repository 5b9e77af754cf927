//! Tests of the whole product. They form one program, so that it is linked once.

mod bad_problems;
mod baird;
mod cases;
mod diagnose;
mod diagnose_edges;
mod docs;
mod exact_size;
mod gate_errors;
mod gate_logs;
mod learners;
mod model_files;
mod optimum;
mod oracle;
mod problems;
mod proposals;
mod reports;
mod stability;
mod support;
mod tables;
mod tamper;
mod train_full_disk;
mod train_parts;
mod train_runs;
