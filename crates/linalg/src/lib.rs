//! Floating-point linear algebra.
//!
//! Every call into `faer` is made here, from functions that are not generic, so that its kernels compile once.

mod decompose;
mod lyapunov;
mod matrix;
mod matrix_f32;
mod sparse;

pub use decompose::{Complex, Svd};
pub use lyapunov::SignIteration;
pub use matrix::{Matrix, View, add_lower_product, add_scaled, dot, length, multiply_into};
pub use matrix_f32::{MatrixF32, multiply_f32};
pub use sparse::{SparseCholesky, SparseLu, Unfactored};
