//! Exact numbers and matrices as LaTeX.

use num_integer::Integer;
use num_traits::{One, Signed, Zero};
use surestep_verify::{BigInt, BigRational, Matrix};

/// A matrix is written out up to this many rows and columns.
pub const MOST_SHOWN: usize = 8;
const MOST_ENTRIES_IN_A_VECTOR: usize = 16;
/// The widest matrix that is written out, in digits.
const WIDEST: usize = 84;
/// Longer numbers are rounded for display.
const MOST_BITS: u64 = 30;

fn is_short(value: &BigRational) -> bool {
    value.numer().bits().max(value.denom().bits()) <= MOST_BITS
}

/// The four leading digits. An ellipsis stands for any more.
fn leading_digits(value: &BigRational) -> String {
    let places = value.denom().bits() / 3 + 6;
    let (digits, rest) = (value.numer().abs() * BigInt::from(10).pow(places as u32)).div_rem(value.denom());
    let digits = digits.to_string();
    let more = if rest.is_zero() && digits[4..].bytes().all(|digit| digit == b'0') { "" } else { r"\text{…}" };
    let sign = if value.is_negative() { "-" } else { "" };
    let exponent = digits.len() as i64 - 1 - places as i64;
    match exponent {
        -3..0 => format!("{sign}0.{}{}{more}", "0".repeat((-exponent - 1) as usize), &digits[..4]),
        0..3 => format!("{sign}{}.{}{more}", &digits[..=exponent as usize], &digits[exponent as usize + 1..4]),
        _ => format!(r"{sign}{}.{}{more} \cdot 10^{{{exponent}}}", &digits[..1], &digits[1..4]),
    }
}

pub fn number(value: &BigRational) -> String {
    match (value.is_negative(), value.numer().abs(), value.denom()) {
        _ if !is_short(value) && !value.is_zero() => leading_digits(value),
        _ if value.is_integer() || value.is_zero() => value.numer().to_string(),
        (is_negative, above, below) => format!(r"{}\frac{{{above}}}{{{below}}}", if is_negative { "-" } else { "" }),
    }
}

/// Rows of exact numbers, with a common denominator in front where that stays short. `None` if it is too wide to take in.
fn array(rows: Vec<Vec<BigRational>>) -> Option<String> {
    let common = rows
        .iter()
        .flatten()
        .try_fold(BigInt::one(), |common, value| Some(common.lcm(value.denom())).filter(|it| it.bits() <= 20));
    let is_rounded = !rows.iter().flatten().all(is_short);
    let factor = BigRational::from(common.filter(|_| !is_rounded).unwrap_or(BigInt::one()));
    // Beside rounded numbers, a fraction is hard to compare.
    let cell = |value: &BigRational| {
        let scaled = value * &factor;
        match (scaled.is_integer(), is_rounded) {
            (true, _) => number(&scaled),
            (false, true) => leading_digits(value),
            // Every entry takes one line, so that the columns stay level.
            (false, false) => format!("{}/{}", scaled.numer(), scaled.denom()),
        }
    };
    let cells: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    let digits = |cell: &String| cell.chars().filter(|c| c.is_ascii_digit() || "-…".contains(*c)).count();
    let width: usize =
        (0..cells[0].len()).filter_map(|column| cells.iter().map(|row| digits(&row[column]) + 2).max()).sum();
    let front = if factor.is_one() { String::new() } else { format!(r"\frac{{1}}{{{factor}}}") };
    let body = cells.iter().map(|row| row.join(" & ")).collect::<Vec<_>>().join(r" \\ ");
    (width <= WIDEST).then(|| format!(r"{front}\begin{{matrix}} {body} \end{{matrix}}"))
}

/// `name` with its entries, or with its size if it is large. A column is written as a row.
pub fn named(name: &str, (height, width): (usize, usize), entry: impl Fn(usize, usize) -> BigRational) -> String {
    let written = match (height, width) {
        (1, 1) => Some(format!("{name} = {}", number(&entry(0, 0)))),
        (..=MOST_ENTRIES_IN_A_VECTOR, 1) => {
            array(vec![(0..height).map(|row| entry(row, 0)).collect()]).map(|row| format!(r"{{{name}}}^\top = {row}"))
        }
        (..=MOST_SHOWN, ..=MOST_SHOWN) => {
            array((0..height).map(|row| (0..width).map(|column| entry(row, column)).collect()).collect())
                .map(|rows| format!("{name} = {rows}"))
        }
        _ => None,
    };
    let columns = if width == 1 { String::new() } else { format!(r" \times {width}") };
    written.unwrap_or_else(|| format!(r"{name} \in \mathbb{{Q}}^{{{height}{columns}}}"))
}

/// Σ `term` over the indices below `count`.
pub fn sum(count: usize, term: impl Fn(usize) -> BigRational) -> BigRational {
    (0..count).map(term).sum()
}

pub fn matrix(name: &str, value: &Matrix) -> String {
    named(name, value.shape(), |row, column| value.entry(row, column))
}

/// A polynomial in z, from its coefficients with the lowest power first.
pub fn polynomial(coefficients: &[BigRational]) -> String {
    let mut text = String::new();
    for (power, coefficient) in coefficients.iter().enumerate().rev().filter(|(_, coefficient)| !coefficient.is_zero())
    {
        text += if coefficient.is_negative() {
            " - "
        } else if text.is_empty() {
            ""
        } else {
            " + "
        };
        if power == 0 || !coefficient.abs().is_one() {
            text += &number(&coefficient.abs());
        }
        text += &["", r"\, z"].get(power).map_or_else(|| format!(r"\, z^{{{power}}}"), |&short| short.to_owned());
    }
    text
}
