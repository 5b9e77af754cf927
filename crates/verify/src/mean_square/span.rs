//! The directions along which the weights move within a part.
//!
//! If every direction u is Bᵀu_c, with c the part's coordinates, the weights stay at w₀ + Bᵀy. A term then moves y along
//! u_c, and reads it through Bv. Dropping the other weights instead would change the dynamics.

use num_rational::BigRational;
use num_traits::Zero;

use super::rule::{Vector, plus, scaled, unit};
use crate::matrix::stacked;
use crate::{Checked, Matrix, require};

pub struct Span<'a> {
    coordinates: &'a [usize],
    /// B.
    basis: Matrix,
}

impl<'a> Span<'a> {
    /// Finds B by Gauss–Jordan elimination. Nothing rests on that, as [`Self::coordinates_of`] confirms each use.
    pub fn new<'b>(
        coordinates: &'a [usize],
        weight_count: usize,
        directions: impl Iterator<Item = &'b Vector>,
    ) -> Checked<Self> {
        let ascend = coordinates.is_sorted_by(|one, next| one < next);
        require(ascend && coordinates.iter().all(|&at| at < weight_count), "the coordinates are not weights in order")?;
        if coordinates.len() == weight_count {
            return Ok(Self { coordinates, basis: Matrix::eye(weight_count, weight_count) });
        }
        // Each row has 1 at its own coordinate, and 0 at those of the others. Unit vectors fill what is left.
        let mut rows: Vec<(usize, Vector)> = Vec::new();
        for mut vector in directions.cloned().chain(coordinates.iter().map(|&at| unit(weight_count, at))) {
            if rows.len() == coordinates.len() {
                break;
            }
            for (at, row) in &rows {
                vector = plus(&vector, &-&vector[*at], row);
            }
            if let Some(&pivot) = coordinates.iter().find(|&&at| !vector[at].is_zero()) {
                let new_row = scaled(&BigRational::recip(&vector[pivot]), &vector);
                for (_, row) in &mut rows {
                    *row = plus(row, &-&row[pivot], &new_row);
                }
                rows.push((pivot, new_row));
            }
        }
        rows.sort();
        Ok(Self { coordinates, basis: stacked(rows.iter().map(|(_, row)| row))? })
    }

    /// u_c for each row u of `vectors`. Requires that u = Bᵀu_c.
    pub fn coordinates_of(&self, vectors: &Matrix) -> Checked<Matrix> {
        let rows = vectors.rows.iter().map(|row| self.coordinates.iter().map(|&at| row[at].clone()).collect());
        let chosen = Matrix::new(rows.collect(), vectors.denominator.clone())?;
        require(self.expanded(&chosen)?.equals(vectors)?, "the weights move in a direction that the coordinates miss")?;
        Ok(chosen)
    }

    /// Bᵀy for each row y of `vectors`.
    pub fn expanded(&self, vectors: &Matrix) -> Checked<Matrix> {
        vectors.times(&self.basis)
    }

    /// Bv for each row v of `readings`.
    pub fn readings(&self, readings: &Matrix) -> Checked<Matrix> {
        readings.times_t(&self.basis)
    }
}
