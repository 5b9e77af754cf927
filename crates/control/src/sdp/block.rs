//! A symmetric matrix that is linear in the variables, as a sum of terms of rank two.

use surestep_linalg::Matrix;

/// `factor` · (abᵀ + baᵀ), where a and b are the block's vectors with the indices `left` and `right`.
#[derive(Clone, Copy)]
pub struct Dyad {
    pub left: usize,
    pub right: usize,
    pub factor: f64,
}

impl Dyad {
    pub fn new(left: usize, right: usize, factor: f64) -> Self {
        Self { left, right, factor }
    }
}

/// F₀ + Σ xᵢFᵢ.
pub struct Block {
    /// The vectors that dyads name, as rows.
    pub vectors: Matrix,
    /// The dyads of F₀.
    pub constant: Vec<Dyad>,
    /// The dyads of the Fᵢ, each with its i.
    pub terms: Vec<(usize, Dyad)>,
}

impl Block {
    pub fn value(&self, variables: &[f64]) -> Matrix {
        self.sum(self.constant.iter().map(|dyad| (1.0, dyad))).plus(1.0, &self.change(variables))
    }

    /// Σ xᵢFᵢ.
    pub fn change(&self, variables: &[f64]) -> Matrix {
        self.sum(self.terms.iter().map(|(variable, dyad)| (variables[*variable], dyad)))
    }

    fn sum<'a>(&self, dyads: impl Iterator<Item = (f64, &'a Dyad)>) -> Matrix {
        let mut factors = Matrix::zeros(self.vectors.rows(), self.vectors.rows());
        dyads.for_each(|(weight, dyad)| factors[(dyad.left, dyad.right)] += weight * dyad.factor);
        factors.congruent(&self.vectors).plus_transpose()
    }

    /// aᵀ · `matrix` · b for each two vectors.
    fn gram(&self, matrix: &Matrix) -> Matrix {
        self.vectors.times(matrix).times_t(&self.vectors)
    }

    /// Adds tr(Fᵢ · `matrix`) to each of `sums`, for a symmetric `matrix`.
    pub fn add_products(&self, matrix: &Matrix, sums: &mut [f64]) {
        let gram = self.gram(matrix);
        for (variable, dyad) in &self.terms {
            sums[*variable] += 2.0 * dyad.factor * gram[(dyad.left, dyad.right)];
        }
    }

    /// Adds to `half` a matrix that, with its transpose, has the entries tr(FᵢXFⱼZ⁻¹).
    pub fn add_half_curvature(&self, multiplier: &Matrix, inverse: &Matrix, half: &mut Matrix) {
        let x = self.gram(multiplier);
        let z = self.gram(inverse);
        for (at, (variable, one)) in self.terms.iter().enumerate() {
            let [x_left, x_right] = [x.row(one.left), x.row(one.right)];
            let [z_left, z_right] = [z.row(one.left), z.row(one.right)];
            let product = |&Dyad { left, right, factor }: &Dyad| {
                let straight = x_left[left] * z_right[right] + x_right[right] * z_left[left];
                let crossed = x_left[right] * z_right[left] + x_right[left] * z_left[right];
                one.factor * factor * (straight + crossed)
            };
            let row = half.row_mut(*variable);
            self.terms[..at].iter().for_each(|(column, other)| row[*column] += product(other));
            row[*variable] += product(one) / 2.0;
        }
    }
}
