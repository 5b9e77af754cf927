//! The characteristic polynomial of a small matrix, in factors.

use num_integer::Integer;
use num_traits::{FromPrimitive, One, ToPrimitive, Zero};
use surestep_numeric::Matrix as Doubles;
use surestep_verify::{BigInt, BigRational, Matrix};

use super::maths;

const MOST_ROWS: usize = 16;
const MOST_BITS: u64 = 256;
/// Factors are looked for up to this degree. What is left over stays as one.
const HIGHEST_DEGREE: u32 = 4;

/// Coefficients, with the lowest power first.
type Polynomial = Vec<BigInt>;

/// det(xI − N) by the recurrence of Faddeev and LeVerrier, whose divisions are exact for integers.
fn characteristic(matrix: &[Vec<BigInt>]) -> Polynomial {
    let size = matrix.len();
    let mut coefficients = vec![BigInt::one(); size + 1];
    let mut product = vec![vec![BigInt::zero(); size]; size];
    for step in 1..=size {
        (0..size).for_each(|at| product[at][at] += &coefficients[size + 1 - step]);
        let row = |left: &Vec<BigInt>| {
            (0..size).map(|column| left.iter().zip(&product).map(|(x, row)| x * &row[column]).sum()).collect()
        };
        product = matrix.iter().map(row).collect();
        coefficients[size - step] = -(0..size).map(|at| &product[at][at]).sum::<BigInt>() / step;
    }
    coefficients
}

/// The quotient by a monic `divisor`, if nothing remains.
fn divided(dividend: &Polynomial, divisor: &Polynomial) -> Option<Polynomial> {
    let mut rest = dividend.clone();
    let degree = divisor.len() - 1;
    for power in (0..dividend.len().checked_sub(degree)?).rev() {
        let leading = rest[power + degree].clone();
        (0..degree).for_each(|at| rest[power + at] -= &leading * &divisor[at]);
    }
    rest[..degree].iter().all(BigInt::is_zero).then(|| rest.split_off(degree))
}

/// Monic factors with their powers. Sets of eigenvalues in doubles suggest them, and exact division confirms them.
fn factors(matrix: &[Vec<BigInt>]) -> Vec<(Polynomial, usize)> {
    let mut rest = characteristic(matrix);
    let mut found = Vec::new();
    let size = matrix.len();
    let roots = Doubles::from_fn(size, size, |row, column| matrix[row][column].to_f64().unwrap_or(0.0))
        .eigenvalues()
        .unwrap_or_default();
    let suggested = |set: u32| {
        let mut product = vec![roots[0] * 0.0 + 1.0];
        for root in roots.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1).map(|(_, root)| root) {
            product.insert(0, root * 0.0);
            (1..product.len()).for_each(|power| product[power - 1] = product[power - 1] - root * product[power]);
        }
        product.iter().map(|coefficient| BigInt::from_f64(coefficient.re.round())).collect::<Option<Polynomial>>()
    };
    let sets =
        (1..=HIGHEST_DEGREE).flat_map(|degree| (1..1u32 << roots.len()).filter(move |set| set.count_ones() == degree));
    for factor in [vec![BigInt::zero(), BigInt::one()]].into_iter().chain(sets.filter_map(suggested)) {
        let mut power = 0;
        while let Some(quotient) = divided(&rest, &factor) {
            rest = quotient;
            power += 1;
        }
        found.extend((power > 0).then_some((factor, power)));
    }
    found.extend((rest.len() > 1).then_some((rest, 1)));
    found
}

/// det(zI − `a`) as a product, if the matrix is small.
pub fn factored(a: &Matrix) -> Option<String> {
    let size = Some(a.shape().0).filter(|&size| size <= MOST_ROWS)?;
    let entries: Vec<BigRational> = (0..size * size).map(|at| a.entry(at / size, at % size)).collect();
    let scale = entries
        .iter()
        .try_fold(BigInt::one(), |common, it| Some(common.lcm(it.denom())).filter(|it| it.bits() <= MOST_BITS))?;
    let integers: Vec<Vec<BigInt>> =
        entries.chunks(size).map(|row| row.iter().map(|it| (it * &scale).to_integer()).collect()).collect();
    if integers.iter().flatten().any(|entry| entry.bits() > MOST_BITS) {
        return None;
    }
    let mut constant = BigInt::one();
    let mut text = String::new();
    for (factor, power) in factors(&integers) {
        // Back from x = scale · z, in lowest terms. A factor with long integers is clearer when it is monic.
        let in_z: Polynomial =
            factor.iter().zip(0..).map(|(coefficient, power)| coefficient * scale.pow(power)).collect();
        let content = in_z.iter().fold(BigInt::zero(), |common, it| common.gcd(it));
        let leading = &in_z[in_z.len() - 1];
        let divisor = if in_z.iter().all(|it| (it / &content).bits() <= 30) { &content } else { leading };
        constant *= (leading / divisor).pow(power as u32);
        let written =
            maths::polynomial(&in_z.iter().map(|it| BigRational::new(it.clone(), divisor.clone())).collect::<Vec<_>>());
        text += &if in_z[0].is_zero() { written } else { format!(r"\,({written})") };
        text += &if power > 1 { format!("^{{{power}}}") } else { String::new() };
    }
    let front =
        if constant.is_one() { String::new() } else { maths::number(&BigRational::new(BigInt::one(), constant)) };
    Some(format!(r"\det(zI - A) = {front} {text}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jordan_block_a_rotation_and_a_kernel_are_found() {
        let rows = [[3, 1, 0, 0, 7], [0, 3, 0, 0, 0], [0, 0, 0, -2, 0], [0, 0, 2, 0, 0], [0, 0, 0, 0, 0]];
        let a = Matrix::new(rows.map(|row| row.map(BigInt::from).to_vec()).to_vec(), 2.into()).unwrap();
        let expected = r"\det(zI-A)=\frac{1}{4}z(2z-3)^{2}(z^{2}+1)";
        assert_eq!(factored(&a).unwrap().replace(r"\,", "").replace(' ', ""), expected);
    }
}
