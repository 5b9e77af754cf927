//! Exact linear algebra against plain fraction arithmetic, and root tests against known roots.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use surestep_numeric::{
    Dense, ExactMatrix, IBig, Matrix, Number, Polynomial, Rational, Roots, SolveError, Sparse, ratio,
};

fn random(rng: &mut ChaCha8Rng, rows: usize, columns: usize, size: i64) -> ExactMatrix {
    ExactMatrix::from_fn(rows, columns, |_, _| ratio(rng.random_range(-size..=size), rng.random_range(1..4)))
}

#[test]
fn products_by_digits_match_products_of_fractions() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let long = Rational::from(IBig::from(7).pow(90));
    let left = random(rng, 9, 11, i64::MAX).scaled(&long);
    let right = random(rng, 11, 10, i64::MAX);
    let product = left.times(&right);
    for (i, j) in (0..9).flat_map(|i| (0..10).map(move |j| (i, j))) {
        assert_eq!(product.get(i, j), Rational::total((0..11).map(|k| left.get(i, k) * right.get(k, j))));
    }
}

#[test]
fn solves_and_null_spaces_hold_at_every_rank() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    for _ in 0..200 {
        let rows = rng.random_range(1..9);
        let columns = rng.random_range(1..9);
        let rank = rng.random_range(0..9);
        let matrix = random(rng, rows, rank, 2).times(&random(rng, rank, columns, 2));
        let null = matrix.null_space().unwrap();
        assert!(matrix.times(&null).is_zero());
        assert_eq!(null.shape().1 + matrix.to_doubles().svd().unwrap().rank(1e-10), columns);
        let right = matrix.times(&random(rng, columns, 2, 1 << 60));
        assert!(matrix.times(&matrix.any_solution(&right).unwrap()).minus(&right).is_zero());
    }
}

#[test]
fn an_inconsistent_system_is_refused() {
    let ones = ExactMatrix::from_fn(2, 2, |_, _| ratio(1, 1));
    assert_eq!(ones.any_solution(&ExactMatrix::eye(2, 1)).unwrap_err(), SolveError::Singular);
}

#[test]
fn a_multiple_of_the_first_prime_is_not_zero() {
    let matrix = ExactMatrix::vector(&[ratio((1 << 52) - 47, 1)]);
    assert_eq!(matrix.null_space().unwrap().shape().1, 0);
    assert_eq!(matrix.any_solution(&ExactMatrix::eye(1, 1)).unwrap().get(0, 0), ratio(1, (1 << 52) - 47));
}

#[test]
fn sparse_solves_agree_in_both_kinds() {
    // A random graph, which the Krylov method solves, and a long line, on which it stalls.
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let size = 1_100;
    let graph: Vec<[usize; 2]> = (0..size).map(|_| [0; 2].map(|_| rng.random_range(0..size))).collect();
    let line: Vec<[usize; 2]> = (0..size).map(|at| [at.max(1) - 1, at + 1]).collect();
    for (next, discount) in [(graph, ratio(9, 10)), (line, ratio(1, 1))] {
        fn solve<N: Number>(next: &[[usize; 2]], discount: &Rational) -> Matrix {
            let half = N::from_rational(&ratio(1, 2));
            let rows = next
                .iter()
                .map(|pair| pair.iter().filter(|&&to| to < next.len()).map(|&to| (to, half.clone())).collect());
            let system = Sparse::from_rows(rows).identity_minus(&N::from_rational(discount));
            N::Matrix::from_fn(next.len(), 1, |row, _| N::from_count(row % 3)).divided_by(&system).unwrap().to_doubles()
        }
        let exact = solve::<Rational>(&next, &discount);
        let float = solve::<f64>(&next, &discount);
        assert!(exact.plus(-1.0, &float).max_abs() < 1e-9 * exact.max_abs());
    }
}

#[test]
fn the_root_test_matches_the_roots_that_were_multiplied_in() {
    let rng = &mut ChaCha8Rng::seed_from_u64(4);
    for _ in 0..3_000 {
        let mut coefficients = vec![IBig::ONE];
        let mut leftmost = i64::MAX;
        for _ in 0..rng.random_range(1..6) {
            let (re, im): (i64, i64) = (rng.random_range(-1..4), rng.random_range(0..3));
            let factor = if im == 0 { vec![-re, 1] } else { vec![re * re + im * im, -2 * re, 1] };
            let mut product = vec![IBig::ZERO; coefficients.len() + factor.len() - 1];
            for (i, x) in coefficients.iter().enumerate() {
                factor.iter().enumerate().for_each(|(j, y)| product[i + j] += x * y);
            }
            coefficients = product;
            leftmost = leftmost.min(re);
        }
        let twice_line = rng.random_range(-2..3);
        let expected = [Roots::Left, Roots::OnAxis, Roots::Right][((2 * leftmost - twice_line).signum() + 1) as usize];
        assert_eq!(Polynomial::new(coefficients).roots_against(&ratio(twice_line, 2)), expected);
    }
}

#[test]
fn the_minimal_polynomial_sees_only_what_the_vector_reaches() {
    let entries = [[1, 2, 0], [0, 1, 0], [0, 0, 6]];
    let matrix = ExactMatrix::from_fn(3, 3, |i, j| ratio(entries[i][j], 2));
    let minimal =
        |vector: [i64; 3]| Polynomial::minimal(&matrix, &ExactMatrix::vector(&vector.map(|x| ratio(x, 3)))).unwrap();
    let polynomial = |coefficients: &[i64]| Polynomial::new(coefficients.iter().map(|&x| x.into()).collect());
    assert_eq!(minimal([0, 1, 0]), polynomial(&[1, -4, 4]));
    assert_eq!(minimal([1, 0, 1]), polynomial(&[3, -7, 2]));
    assert_eq!(minimal([0, 0, 0]), polynomial(&[1]));
}
