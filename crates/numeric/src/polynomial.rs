//! Integer polynomials, and the side of the imaginary axis on which their roots lie.

use dashu_base::Gcd;

use crate::{Dense, ExactMatrix, IBig, Rational, SolveError, UBig};

/// A polynomial with integer coefficients, lowest power first. The last is positive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Polynomial(Vec<IBig>);

/// Where the leftmost root lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roots {
    /// Every root has a positive real part.
    Right,
    /// None has a negative real part, and some are on the imaginary axis.
    OnAxis,
    /// Some root has a negative real part.
    Left,
}

impl Polynomial {
    /// The polynomial with these coefficients, not all zero, up to a constant factor.
    pub fn new(mut coefficients: Vec<IBig>) -> Self {
        while coefficients.last().is_some_and(IBig::is_zero) {
            coefficients.pop();
        }
        let sign = coefficients.last().expect("the polynomial is not zero").sign();
        let content = coefficients.iter().rev().filter(|x| !x.is_zero()).fold(UBig::ZERO, |common, x| x.gcd(&common));
        let content = IBig::from_parts(sign, content);
        Self(coefficients.into_iter().map(|x| x / &content).collect())
    }

    /// The polynomial p of least degree with p(`matrix`) · `vector` = 0.
    pub fn minimal(matrix: &ExactMatrix, vector: &ExactMatrix) -> Result<Self, SolveError> {
        let integers = |of: &ExactMatrix| ExactMatrix { denominator: UBig::ONE, ..of.clone() };
        let step = integers(matrix);
        let mut power = integers(vector);
        let mut krylov = power.transposed();
        for _ in 0..matrix.rows {
            power = step.times(&power);
            krylov = krylov.above(&power.transposed());
        }
        for degree in krylov.modular_rank()?..=matrix.rows {
            let relation = krylov.select_rows(0..=degree).transposed().null_space()?;
            if relation.columns == 1 {
                // The relation is for the numerators, which are the matrix times its denominator.
                let rescale = |(power, x): (usize, IBig)| x * matrix.denominator.pow(power);
                return Ok(Self::new(relation.numerators.into_iter().enumerate().map(rescale).collect()));
            }
        }
        Err(SolveError::Singular)
    }

    /// The coefficients, lowest power first.
    pub fn coefficients(&self) -> &[IBig] {
        &self.0
    }

    /// The degree.
    pub fn degree(&self) -> usize {
        self.0.len() - 1
    }

    /// The polynomial whose roots are the reciprocals of these roots, less any at zero.
    pub fn reciprocal(&self) -> Self {
        Self::new(self.0.iter().rev().cloned().collect())
    }

    /// Where the leftmost root lies relative to the line Re z = `line`.
    pub fn roots_against(&self, line: &Rational) -> Roots {
        // With line = a/c, the roots t = a − cz of cⁿ p((a − t)/c) are in the left half-plane when Re z > line.
        let mut moved = Vec::<IBig>::new();
        let mut scale = UBig::ONE;
        for coefficient in self.0.iter().rev() {
            moved.push(IBig::ZERO);
            for power in (1..moved.len()).rev() {
                moved[power] = &moved[power] * line.numerator() - &moved[power - 1];
            }
            moved[0] = &moved[0] * line.numerator() + coefficient * &scale;
            scale *= line.denominator();
        }
        let sign = moved[self.degree()].sign();
        let row = |skip| moved.iter().rev().skip(skip).step_by(2).map(|x| x.clone() * sign).collect();
        routh(row(0), row(1), self.degree())
    }
}

/// Routh's table without fractions. `upper` has the coefficients of tⁿ, tⁿ⁻², … and `lower` the others.
fn routh(mut upper: Vec<IBig>, mut lower: Vec<IBig>, degree: usize) -> Roots {
    let mut divisors = [IBig::ONE, IBig::ONE];
    for remaining in (1..=degree).rev() {
        if lower.iter().all(IBig::is_zero) {
            // `upper` is now the factor whose roots come in pairs ±t. They are all on the axis exactly when the
            // table goes on, with its derivative as the next row, without a change of sign.
            let derivative = upper.iter().zip((1..=remaining).rev().step_by(2)).map(|(x, power)| x * power).collect();
            return if routh(upper, derivative, remaining) == Roots::Left { Roots::Left } else { Roots::OnAxis };
        }
        if lower[0] <= IBig::ZERO {
            return Roots::Left;
        }
        let entry =
            |at: usize| (&lower[0] * &upper[at] - &upper[0] * lower.get(at).unwrap_or(&IBig::ZERO)) / &divisors[0];
        let next = (1..upper.len()).map(entry).collect();
        divisors = [divisors[1].clone(), lower[0].clone()];
        upper = std::mem::replace(&mut lower, next);
    }
    Roots::Right
}
