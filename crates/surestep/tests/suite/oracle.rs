//! A second exact method, from the textbook definitions: plain elimination, Faddeev–LeVerrier and Hurwitz determinants.

use surestep::numeric::{Number, Rational};

pub type Rows = Vec<Vec<Rational>>;

pub fn build(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Rational) -> Rows {
    (0..rows).map(|i| (0..columns).map(|j| entry(i, j)).collect()).collect()
}

pub fn identity(size: usize) -> Rows {
    build(size, size, |i, j| usize::from(i == j).into())
}

pub fn transpose(a: &Rows) -> Rows {
    build(a[0].len(), a.len(), |i, j| a[j][i].clone())
}

pub fn product(a: &Rows, b: &Rows) -> Rows {
    build(a.len(), b[0].len(), |i, j| Rational::total((0..b.len()).map(|k| &a[i][k] * &b[k][j])))
}

pub fn sum(a: &Rows, factor: &Rational, b: &Rows) -> Rows {
    build(a.len(), a[0].len(), |i, j| &a[i][j] + factor * &b[i][j])
}

pub fn beside(a: &Rows, b: &Rows) -> Rows {
    a.iter().zip(b).map(|(left, right)| [left.clone(), right.clone()].concat()).collect()
}

/// The reduced echelon form, the rank, and the determinant if the rank is full.
fn eliminate(mut a: Rows) -> (Rows, usize, Rational) {
    let (mut rank, mut determinant) = (0, Rational::ONE);
    for column in 0..a[0].len() {
        let Some(row) = (rank..a.len()).find(|&row| !a[row][column].is_zero()) else { continue };
        a.swap(rank, row);
        let pivot = a[rank][column].clone();
        determinant *= if row == rank { pivot.clone() } else { -&pivot };
        let unit: Vec<Rational> = a[rank].iter().map(|x| x / &pivot).collect();
        a = build(
            a.len(),
            unit.len(),
            |i, j| if i == rank { unit[j].clone() } else { &a[i][j] - &a[i][column] * &unit[j] },
        );
        rank += 1;
    }
    (a, rank, determinant)
}

pub fn rank(a: &Rows) -> usize {
    eliminate(a.clone()).1
}

pub fn inverse(a: &Rows) -> Rows {
    eliminate(beside(a, &identity(a.len()))).0.into_iter().map(|row| row[a.len()..].to_vec()).collect()
}

/// det(tI − A), highest power first.
pub fn characteristic(a: &Rows) -> Vec<Rational> {
    let (mut coefficients, mut m) = (vec![Rational::ONE], identity(a.len()));
    for k in 1..=a.len() {
        let am = product(a, &m);
        coefficients.push(-Rational::total((0..a.len()).map(|i| am[i][i].clone())) / Rational::from(k));
        m = sum(&am, &coefficients[k], &identity(a.len()));
    }
    coefficients
}

/// Whether all roots of a monic polynomial, highest power first, have negative real parts.
fn is_hurwitz(p: &[Rational]) -> bool {
    (1..p.len()).all(|size| {
        let (_, rank, determinant) = eliminate(build(size, size, |i, j| {
            (2 * j + 1).checked_sub(i).and_then(|at| p.get(at)).cloned().unwrap_or_default()
        }));
        rank == size && determinant > Rational::ZERO
    })
}

fn negated(a: &Rows) -> Rows {
    build(a.len(), a[0].len(), |i, j| -&a[i][j])
}

/// No Jordan block at 0, b in the range of A, and every other eigenvalue right of the axis.
pub fn converges_everywhere(a: &Rows, b: &Rows) -> bool {
    let r = rank(a);
    rank(&product(a, a)) == r && rank(&beside(a, b)) == r && is_hurwitz(&characteristic(&negated(a))[..=r])
}

/// Whether A is stable on the span of u, Au, A²u, …
pub fn converges_from(a: &Rows, u: &Rows) -> bool {
    let (mut krylov, mut power) = (u.clone(), u.clone());
    while rank(&krylov) == krylov[0].len() {
        power = product(&negated(a), &power);
        krylov = beside(&krylov, &power);
    }
    let (reduced, degree, _) = eliminate(krylov);
    is_hurwitz(
        &[Rational::ONE].into_iter().chain((0..degree).rev().map(|row| -&reduced[row][degree])).collect::<Vec<_>>(),
    )
}
