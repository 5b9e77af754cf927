//! The two kinds of number, exact fractions and doubles, and their matrices and linear solves.
//!
//! Code that is generic over [`Number`] runs in either kind.

mod dense;
mod evidence;
mod exact_matrix;
mod float_solve;
mod lifting;
mod modular;
mod number;
mod parse;
mod polynomial;
mod product;
mod refinement;
mod sparse;
mod text;

pub use dashu_int::{IBig, UBig};
pub use dense::{Dense, SolveError, Solver};
pub use evidence::{Evidence, Figure};
pub use exact_matrix::{ExactMatrix, common_denominator};
pub use number::{Number, Rational, ratio};
pub use parse::NumberError;
pub use polynomial::{Polynomial, Roots};
pub use refinement::{APPROXIMATE_PLACES, shortened};
pub use sparse::Sparse;
pub use surestep_linalg::Matrix;
pub use text::{exact_text, round_down, short};
