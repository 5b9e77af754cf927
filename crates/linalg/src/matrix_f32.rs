//! Products in single precision, for networks.

use faer::{Accum, MatMut, MatRef, Par};

/// A borrowed single-precision matrix, possibly transposed.
#[derive(Clone, Copy)]
pub struct MatrixF32<'a>(MatRef<'a, f32>);

impl<'a> MatrixF32<'a> {
    /// Views `entries` as rows of this many `columns`.
    #[inline]
    pub fn new(entries: &'a [f32], columns: usize) -> Self {
        Self(MatRef::from_row_major_slice(entries, entries.len() / columns, columns))
    }

    /// The transpose, without a copy.
    #[inline]
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }
}

/// Writes `left · right` to the row-major `product`, or adds it there if `accumulate`.
pub fn multiply_f32(product: &mut [f32], left: MatrixF32<'_>, right: MatrixF32<'_>, accumulate: bool) {
    let product = MatMut::from_row_major_slice_mut(product, left.0.nrows(), right.0.ncols());
    let mode = if accumulate { Accum::Add } else { Accum::Replace };
    faer::linalg::matmul::matmul(product, mode, left.0, right.0, 1.0, Par::Seq);
}
