//! The checker's bound on the drift of two forms, in doubles. The notation is that of its `two_forms`.

use surestep_linalg::{Matrix, add_scaled, dot, length};

use super::split::Split;

/// Past this fall of q₁, the bound on the logarithm is continued by a line, so that a search can find its way back.
const MOST_FALL: f64 = 0.95;
const STEEPNESS: f64 = 50.0;

/// What is searched for: ln(R − 1), ln(K − 1), and then the entries of a change to y, less I.
#[derive(Clone)]
pub struct Shape(pub Vec<f64>);

impl Shape {
    pub fn new(stretch: f64, power: f64, size: usize) -> Self {
        let mut entries = vec![0.0; 2 + size * size];
        entries[..2].copy_from_slice(&[(stretch - 1.0).ln(), (power - 1.0).ln()]);
        Self(entries)
    }

    /// R.
    pub fn stretch(&self) -> f64 {
        1.0 + self.0[0].min(8.0).exp()
    }

    /// K.
    pub fn power(&self) -> f64 {
        1.0 + self.0[1].min(5.0).exp()
    }

    /// The change to (u, s) for h between `roots`. From h = 0, it mixes no s into u.
    pub fn change(&self, split: &Split, roots: [f64; 2]) -> Matrix {
        let size = split.size();
        Matrix::from_fn(size, size, |row, column| {
            let unit = match (row < split.leading, column < split.leading) {
                (true, false) => roots[0],
                (false, true) => roots[1].recip(),
                _ => 1.0,
            };
            f64::from(row == column) + unit * self.0[2 + row * size + column]
        })
    }
}

/// The polynomials in h, at one h or as one Bernstein coefficient.
#[derive(Clone)]
pub struct Terms {
    /// h.
    pub root: f64,
    /// hKS₁.
    first: Matrix,
    /// −h(K − 1)S₂.
    second: Matrix,
    /// A row for each update, with the entries of −hKpDDᵀ.
    squares: Matrix,
    readings: Matrix,
    slopes: Matrix,
}

impl Terms {
    /// The terms at each h of `points`, for a piece between `roots`.
    pub fn at(points: &[f64], split: &Split, shape: &Shape, roots: [f64; 2]) -> Option<Vec<Self>> {
        let change = shape.change(split, roots);
        let (xs, ds) = (split.directions.times_t(&change), split.readings.times(&change.inverse()?));
        let (count, size) = (xs.rows(), xs.columns());
        let (stretch, power) = (shape.stretch(), shape.power());
        let by_part = |rows: &Matrix, of_u: f64, of_s: f64| {
            Matrix::from_fn(count, size, |row, at| rows[(row, at)] * if at < split.leading { of_u } else { of_s })
        };
        let at = |&h: &f64| {
            let (directions, readings) = (by_part(&xs, 1.0, h), by_part(&ds, h, 1.0));
            let weighted = Matrix::from_fn(count, size, |row, at| split.frequencies[row] * readings[(row, at)]);
            let change = |stretch: f64, factor: f64| {
                let stretched = by_part(&directions, 1.0, stretch);
                let mut slopes = stretched.scaled(-2.0);
                for row in 0..count {
                    add_scaled(
                        slopes.row_mut(row),
                        h * dot(directions.row(row), stretched.row(row)),
                        readings.row(row),
                    );
                }
                (weighted.t_times(&slopes).plus_transpose().scaled(factor / 2.0), slopes)
            };
            let mut squares = Matrix::zeros(count, size * size);
            for row in 0..count {
                for (line, entry) in squares.row_mut(row).chunks_mut(size).zip(weighted.row(row)) {
                    add_scaled(line, -h * power * entry, readings.row(row));
                }
            }
            let (first, slopes) = change(1.0, power);
            Self { root: h, first, second: change(stretch, 1.0 - power).0, squares, readings, slopes }
        };
        Some(points.iter().map(at).collect())
    }

    /// Σ weight · value.
    pub fn combination(weights: &[f64], values: &[Self]) -> Self {
        let sum = |part: fn(&Self) -> &Matrix| {
            let zero = part(&values[0]).scaled(0.0);
            weights.iter().zip(values).fold(zero, |sum, (&weight, value)| sum.plus(weight, part(value)))
        };
        Self {
            root: weights.iter().zip(values).map(|(weight, value)| weight * value.root).sum(),
            first: sum(|terms| &terms.first),
            second: sum(|terms| &terms.second),
            squares: sum(|terms| &terms.squares),
            readings: sum(|terms| &terms.readings),
            slopes: sum(|terms| &terms.slopes),
        }
    }

    /// F, where 1/q₂ is taken at θ = `share`.
    pub fn form(&self, stretch: f64, share: f64, penalties: &[f64]) -> Matrix {
        let mut form = self.first.plus((share + stretch * (1.0 - share)).recip(), &self.second);
        for (update, &penalty) in penalties.iter().enumerate() {
            add_scaled(form.entries_mut(), penalty, self.squares.row(update));
        }
        form.entries_mut().iter_mut().for_each(|entry| *entry /= self.root);
        form
    }
}

/// How far one update can change q₁. The lengths are those of the u part, of the s part and of the whole.
pub struct Reach {
    reading: [f64; 3],
    slope: [f64; 3],
    fall: f64,
}

impl Reach {
    /// That of each update, over all `terms`.
    pub fn of_each(terms: &[Terms], leading: usize) -> Vec<Self> {
        let of = |update: usize| {
            let lengths = |rows: fn(&Terms) -> &Matrix| {
                terms.iter().map(|terms| rows(terms).row(update)).fold([0.0f64; 3], |[u, s, whole], row| {
                    [u.max(length(&row[..leading])), s.max(length(&row[leading..])), whole.max(length(row))]
                })
            };
            let pairs = terms
                .iter()
                .flat_map(|one| terms.iter().map(|other| (one.readings.row(update), other.slopes.row(update))));
            Self {
                reading: lengths(|terms| &terms.readings),
                slope: lengths(|terms| &terms.slopes),
                fall: pairs.map(|(d, g)| (length(d) * length(g) - dot(d, g)) / 2.0).fold(0.0, f64::max),
            }
        };
        (0..terms[0].readings.rows()).map(of).collect()
    }

    /// cG² of each update for θ from `low` to `high`, and whether all are true bounds.
    pub fn penalties(reaches: &[Self], [low, high]: [f64; 2], greatest_root: f64) -> (Vec<f64>, bool) {
        let (most_u, most_s) = (high.sqrt(), (1.0 - low).sqrt());
        let along = |[of_u, of_s, whole]: [f64; 3]| (most_u * of_u + most_s * of_s).min(whole);
        let mut are_bounds = true;
        let penalty = |reach: &Self| {
            let slope = along(reach.slope);
            let fall = greatest_root * (along(reach.reading) * slope).min(reach.fall);
            are_bounds &= fall <= MOST_FALL;
            let m = fall.min(MOST_FALL);
            let c = 0.5 + m * (1.0 / 3.0 + m * (0.25 + m * (0.2 + m / (6.0 * (1.0 - m)))));
            (c + STEEPNESS * (fall - m)) * slope * slope
        };
        (reaches.iter().map(penalty).collect(), are_bounds)
    }
}
