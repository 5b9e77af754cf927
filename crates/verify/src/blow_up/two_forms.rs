//! Checks that V = K log q₁ − (K − 1) log q₂ drifts upwards, at every step size α = h² of a piece.
//!
//! The coordinates Tw split into u and s. With y = (u, hs), the forms are q₁ = |y|² and q₂ = |y_u|² + R|y_s|². An update
//! is y ← y − hX(D·y), where X = (x_u, hx_s) and D = (hd_u, d_s). It changes a form yᵀWy by h(D·y)(g·y), where
//! g = h(XᵀWX)D − 2WX.
//!
//! Take |y| = 1, and let ξ be the change of q₁. If ξ ≥ −m > −1, then ξ − cξ² ≤ log(1 + ξ) for c ≥ Σ mʲ/(j + 2). If also
//! |g·y| ≤ G, then ξ² ≤ αG²(D·y)². So the drift of V is at least α · yᵀFy, where Sⱼ is the matrix of E[change of qⱼ]/α and
//!
//! ```text
//! F = K(S₁ − Σ pcG²DDᵀ) − (K − 1)S₂/q₂.
//! ```
//!
//! V has bounded increments and stays within a constant of 2 log|y|. By Azuma's inequality, yᵀFy ≥ 2 · rate therefore
//! proves the claim from every start with Tw ≠ 0. It is shown on cells of θ = |y_u|², for hF, a polynomial in h.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::bounds::{DEGREE, PLACES, bernstein, down, form_down, greatest, one, product_up, root_up, up};
use super::format::{CUT_PLACES, Piece};
use super::updates::{Reduced, Updates};
use crate::definite::has_positive_minors;
use crate::{Checked, Fraction, Matrix, require};

const MOST_CELLS: usize = 4_096;

/// Claim: the drift of V in a step is at least 2 · `rate` · α, and no update takes a y ≠ 0 to 0.
pub fn check(updates: &Updates, piece: &Piece, rate: &BigRational) -> Checked<()> {
    let (least, greatest) = (&piece.least_root.0, &piece.greatest_root.0);
    require(!least.is_negative() && least <= greatest && greatest.is_positive(), "a piece has no step sizes")?;
    require(piece.stretch >= Fraction::one() && piece.power >= Fraction::one(), "R or K is below 1")?;
    let reduced = updates.reduced(&piece.coordinates)?;
    let size = reduced.readings.shape().1;
    require((1..=size).contains(&piece.leading), "u is empty, or has too many coordinates")?;

    // With no s, every y has θ = 1.
    let whole = 1u64 << CUT_PLACES;
    let least_share = if piece.leading == size { whole } else { 0 };
    let covers =
        piece.cuts.first() == Some(&least_share) && piece.cuts.last() == Some(&whole) && piece.cuts.is_sorted();
    require(covers && piece.cuts.len() <= MOST_CELLS + 1, "the cells do not cover [0, 1], or are more than 4,096")?;
    let has_shape = piece.multipliers.shape() == (piece.cuts.len() - 1, 2 * (DEGREE + 1));
    require(has_shape, "the multipliers do not match the cells")?;

    let spacing = (greatest - least) / BigRational::from_integer(DEGREE.into());
    let point = |index: usize| least + &spacing * BigRational::from_integer(index.into());
    let at = |index| Terms::at(&point(index), updates, &reduced, piece, rate);
    let values = (0..=DEGREE).map(at).collect::<Checked<Vec<_>>>()?;
    let terms = (0..=DEGREE).map(|index| Terms::coefficient(index, &values)).collect::<Checked<Vec<_>>>()?;

    // From h = 0, the first coefficient of hF must be 0. The others have positive weights at each h > 0.
    let skipped = usize::from(least.is_zero());
    require(terms[..skipped].iter().all(Terms::has_no_drift), "in expectation s moves u, so h cannot reach 0")?;
    let forms: Vec<Forms> = terms.iter().map(Forms::new).collect();
    let reaches: Vec<Reach> = (0..updates.gains.len()).map(|update| Reach::new(&terms, update, piece)).collect();
    for (ends, multipliers) in piece.cuts.windows(2).zip(&piece.multipliers.rows) {
        let cell = Cell::new([ends[0], ends[1]], piece, &reaches)?;
        for (forms, multipliers) in forms.iter().zip(multipliers.chunks(2)).skip(skipped) {
            // F is linear in 1/q₂, so the two ends of its range suffice.
            for (reciprocal, multiplier) in cell.reciprocals.iter().zip(multipliers) {
                // Any multiplier is sound, so it may be rounded.
                let multiplier = down(multiplier, &piece.multipliers.denominator);
                let lowered = cell.lowered_drift(forms, reciprocal, &multiplier, piece.leading);
                require(has_positive_minors(lowered), "the drift is not shown to reach the rate")?;
            }
        }
    }
    Ok(())
}

/// Polynomials in h of degree at most 5: their values at one h, or one Bernstein coefficient of each.
struct Terms {
    /// h(KS₁ − 2 · rate · I).
    first: Matrix,
    /// −h(K − 1)S₂.
    second: Matrix,
    /// −hKpDDᵀ for each update.
    squares: Vec<Matrix>,
    /// A row D for each update.
    readings: Matrix,
    /// A row g of q₁ for each update.
    slopes: Matrix,
}

impl Terms {
    fn at(h: &BigRational, updates: &Updates, reduced: &Reduced, piece: &Piece, rate: &BigRational) -> Checked<Self> {
        let size = reduced.readings.shape().1;
        let unit = BigRational::one();
        let two = &unit + &unit;
        // Multiplies the u and the s of each row by these factors.
        let by_part = |rows: &Matrix, of_u: &BigRational, of_s: &BigRational| -> Checked<Matrix> {
            let factor = |column| Fraction(if column < piece.leading { of_u } else { of_s }.clone());
            let factors: Vec<Fraction> = (0..size).map(factor).collect();
            Ok(rows.transposed().weighted(&Matrix::vector(&factors)?)?.transposed())
        };
        let directions = by_part(&reduced.directions, &unit, h)?;
        let readings = by_part(&reduced.readings, h, &unit)?;
        let frequencies: Vec<Fraction> = updates.frequencies.iter().cloned().map(Fraction).collect();
        let frequent_readings = readings.weighted(&Matrix::vector(&frequencies)?)?;

        // The rows g, and hS = Σ p(Dgᵀ + gDᵀ)/2, for W = diag(1, `stretch`).
        let change = |stretch: &BigRational| -> Checked<(Matrix, Matrix)> {
            let stretched = by_part(&directions, &unit, stretch)?;
            let lengths = row_products(&directions, &stretched);
            let slopes = readings.weighted(&lengths)?.scaled(h).minus(&stretched.scaled(&two))?;
            let half = frequent_readings.t_times(&slopes)?.scaled(&two.recip());
            Ok((slopes, half.plus(&half.transposed())?))
        };
        let (slopes, first) = change(&unit)?;
        let (_, second) = change(&piece.stretch.0)?;
        let power = &piece.power.0;
        let square = |(reading, frequency): (&Vec<BigInt>, &BigRational)| {
            let row = Matrix::new(vec![reading.clone()], readings.denominator.clone())?;
            Ok(row.t_times(&row)?.scaled(&-(h * power * frequency)))
        };
        Ok(Self {
            first: first.scaled(power).shifted(&-(h * &two * rate))?,
            second: second.scaled(&(&unit - power)),
            squares: readings.rows.iter().zip(&updates.frequencies).map(square).collect::<Checked<_>>()?,
            readings,
            slopes,
        })
    }

    fn coefficient(index: usize, values: &[Self]) -> Checked<Self> {
        let square = |update: usize| bernstein(index, values.iter().map(|value| &value.squares[update]));
        Ok(Self {
            first: bernstein(index, values.iter().map(|value| &value.first))?,
            second: bernstein(index, values.iter().map(|value| &value.second))?,
            squares: (0..values[0].squares.len()).map(square).collect::<Checked<_>>()?,
            readings: bernstein(index, values.iter().map(|value| &value.readings))?,
            slopes: bernstein(index, values.iter().map(|value| &value.slopes))?,
        })
    }

    fn has_no_drift(&self) -> bool {
        [&self.first, &self.second].into_iter().chain(&self.squares).all(Matrix::is_zero)
    }
}

/// The inner product of each row of `left` with the same row of `right`, as a vector.
fn row_products(left: &Matrix, right: &Matrix) -> Matrix {
    let rows = left.rows.iter().zip(&right.rows).map(|(left, right)| vec![inner(left, right)]).collect();
    Matrix { rows, denominator: &left.denominator * &right.denominator }
}

fn inner(left: &[BigInt], right: &[BigInt]) -> BigInt {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

/// Lower bounds on the forms of [`Terms`], in fixed numbers. In hF each has a factor that is not negative.
struct Forms {
    first: Vec<Vec<BigInt>>,
    second: Vec<Vec<BigInt>>,
    squares: Vec<Vec<Vec<BigInt>>>,
}

impl Forms {
    fn new(terms: &Terms) -> Self {
        let squares = terms.squares.iter().map(form_down).collect();
        Self { first: form_down(&terms.first), second: form_down(&terms.second), squares }
    }
}

/// Upper bounds on the length of a vector and of its parts, in fixed numbers.
struct Lengths {
    of_u: BigInt,
    of_s: BigInt,
    whole: BigInt,
}

impl Lengths {
    /// Lengths are convex, so those of the Bernstein `coefficients` bound those at every h.
    fn new(coefficients: &[&Matrix], update: usize, leading: usize) -> Self {
        let length = |columns: std::ops::Range<usize>| {
            let square = |matrix: &&Matrix| {
                let part = &matrix.rows[update][columns.clone()];
                up(&inner(part, part), &matrix.denominator.pow(2))
            };
            root_up(&greatest(coefficients.iter().map(square)))
        };
        let size = coefficients[0].shape().1;
        Self { of_u: length(0..leading), of_s: length(leading..size), whole: length(0..size) }
    }

    /// At least |v·y| for a unit y whose parts are no longer than these (Cauchy–Schwarz).
    fn along(&self, most_u: &BigInt, most_s: &BigInt) -> BigInt {
        (product_up(&self.of_u, most_u) + product_up(&self.of_s, most_s)).min(self.whole.clone())
    }
}

/// How far one update can change q₁, at any h of the piece.
struct Reach {
    reading: Lengths,
    slope: Lengths,
    /// At least −(D·y)(g·y) for each unit y.
    fall: BigInt,
}

impl Reach {
    fn new(terms: &[Terms], update: usize, piece: &Piece) -> Self {
        let readings: Vec<&Matrix> = terms.iter().map(|terms| &terms.readings).collect();
        let slopes: Vec<&Matrix> = terms.iter().map(|terms| &terms.slopes).collect();
        let length = |matrix: &&Matrix| {
            root_up(&up(&inner(&matrix.rows[update], &matrix.rows[update]), &matrix.denominator.pow(2)))
        };
        let slope_lengths: Vec<BigInt> = slopes.iter().map(length).collect();
        // The least eigenvalue of (Dgᵀ + gDᵀ)/2 is at least (D·g − |D||g|)/2, and the form is linear in D and in g.
        let mut fall = BigInt::zero();
        for reading in &readings {
            let reading_length = length(reading);
            for (slope, slope_length) in slopes.iter().zip(&slope_lengths) {
                let product = inner(&reading.rows[update], &slope.rows[update]);
                let product = down(&product, &(&reading.denominator * &slope.denominator));
                fall = fall.max((product_up(&reading_length, slope_length) - product) / 2 + 1);
            }
        }
        let lengths = |vectors| Lengths::new(vectors, update, piece.leading);
        Self { reading: lengths(&readings), slope: lengths(&slopes), fall }
    }
}

/// The unit vectors y with θ between two ends. All its numbers are fixed.
struct Cell {
    ends: [BigInt; 2],
    /// Bounds on 1/q₂, from below and from above.
    reciprocals: [BigInt; 2],
    /// At least cG², for each update.
    penalties: Vec<BigInt>,
}

impl Cell {
    fn new(cuts: [u64; 2], piece: &Piece, reaches: &[Reach]) -> Checked<Self> {
        let [low, high] = cuts.map(|cut| BigInt::from(cut) << (PLACES - CUT_PLACES));
        let (most_u, most_s) = (root_up(&high), root_up(&(one() - &low)));
        let h = up(piece.greatest_root.0.numer(), piece.greatest_root.0.denom());
        let penalty = |reach: &Reach| {
            let slope = reach.slope.along(&most_u, &most_s);
            let fall = product_up(&reach.reading.along(&most_u, &most_s), &slope).min(reach.fall.clone());
            let m = product_up(&h, &fall);
            require(m < one(), "an update may take y to 0")?;
            // c = 1/2 + m/3 + m²/4 + m³/5 + m⁴/(6(1 − m)), by Horner's rule.
            let tail = up(&one(), &(6 * (one() - &m)));
            let c = [5, 4, 3, 2].into_iter().fold(tail, |rest, below| one() / below + 1 + product_up(&m, &rest));
            Ok(product_up(&c, &product_up(&slope, &slope)))
        };
        let penalties = reaches.iter().map(penalty).collect::<Checked<_>>()?;

        // 1/q₂ = 1/(θ + R(1 − θ)) rises with θ.
        let (above, below) = (piece.stretch.0.numer(), piece.stretch.0.denom());
        let second_form = |share: &BigInt| below * share + above * (one() - share);
        let scale = below * one();
        let reciprocals = [down(&scale, &second_form(&low)), up(&scale, &second_form(&high))];
        Ok(Self { ends: [low, high], reciprocals, penalties })
    }

    /// The lower triangle of a coefficient of h(F − 2 · rate · I), less a form that is not negative on the cell.
    ///
    /// That form is μ(θ − low) for a multiplier μ ≥ 0, and μ(θ − high) for μ < 0. The result counts squared units.
    fn lowered_drift(
        &self,
        forms: &Forms,
        reciprocal: &BigInt,
        multiplier: &BigInt,
        leading: usize,
    ) -> Vec<Vec<BigInt>> {
        let end = &self.ends[usize::from(multiplier.is_negative())];
        let entry = |row: usize, column: usize| {
            let mut sum = (&forms.first[row][column] << PLACES) + reciprocal * &forms.second[row][column];
            for (penalty, square) in self.penalties.iter().zip(&forms.squares) {
                sum += penalty * &square[row][column];
            }
            if row == column {
                let share = if row < leading { one() } else { BigInt::zero() };
                sum -= multiplier * (share - end);
            }
            sum
        };
        (0..forms.first.len()).map(|row| (0..=row).map(|column| entry(row, column)).collect()).collect()
    }
}
