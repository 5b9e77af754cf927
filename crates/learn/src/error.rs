//! The root mean square distance of any weights' values from the true ones.

use surestep_linalg::Matrix;

/// The width to which a few features are padded with zeros, so that a kernel can keep them in registers.
pub fn padded_width(count: usize) -> Option<usize> {
    [6, 8].into_iter().find(|&width| count <= width)
}

/// The squared value error as `rest` + Σ (row · w − target)², over sparse rows.
pub struct Error {
    /// The end of each row among the entries, and its target.
    pub rows: Vec<(usize, f64)>,
    pub entries: Vec<(usize, f64)>,
    pub rest: f64,
    /// With a padded width, the same rows as a dense triangle, each followed by its target.
    pub triangle: Vec<f64>,
}

impl Error {
    /// Takes the rows of √D Φ as they are, or rotated into a triangle if that has fewer entries.
    pub fn new(features: &Matrix, weights: &[f64], values: &[f64]) -> Self {
        let count = features.columns();
        let weighted = |state: usize| {
            features.row(state).iter().chain([&values[state]]).map(|x| x * weights[state].sqrt()).collect::<Vec<f64>>()
        };
        let mut rows: Vec<Vec<f64>> = surestep_model::support(weights).map(weighted).collect();
        let width = padded_width(count);
        if width.is_some()
            || rows.iter().map(|row| 1 + row[..count].iter().filter(|x| **x != 0.0).count()).sum::<usize>()
                > count * (count + 3) / 2
        {
            let mut triangle = vec![vec![0.0f64; count + 1]; count + 1];
            for mut row in rows {
                for (at, upper) in triangle.iter_mut().enumerate() {
                    if row[at] != 0.0 {
                        let length = upper[at].hypot(row[at]);
                        let cosine = upper[at] / length;
                        let sine = row[at] / length;
                        upper
                            .iter_mut()
                            .zip(&mut row)
                            .skip(at)
                            .for_each(|(u, r)| (*u, *r) = (cosine * *u + sine * *r, cosine * *r - sine * *u));
                    }
                }
            }
            rows = triangle;
        }
        let padded = |width| {
            Matrix::from_fn(width, width + 1, |i, j| {
                if i < count && (j < count || j == width) { rows[i][j.min(count)] } else { 0.0 }
            })
        };
        let triangle = width.map_or(Vec::new(), |width| padded(width).entries().to_vec());
        let mut error = Self { rows: Vec::new(), entries: Vec::new(), rest: 0.0, triangle };
        for row in rows {
            if row[..count].iter().all(|x| *x == 0.0) {
                error.rest += row[count].powi(2);
            } else {
                error.entries.extend(row[..count].iter().copied().enumerate().filter(|(_, x)| *x != 0.0));
                error.rows.push((error.entries.len(), row[count]));
            }
        }
        error
    }

    pub fn of(&self, weights: &[f64]) -> f64 {
        let mut first = 0;
        let square = |&(end, target): &(usize, f64)| {
            self.entries[std::mem::replace(&mut first, end)..end]
                .iter()
                .fold(-target, |sum, (index, x)| sum + x * weights[*index])
                .powi(2)
        };
        (self.rest + self.rows.iter().map(square).sum::<f64>()).sqrt()
    }
}
