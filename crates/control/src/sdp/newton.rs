//! The Newton system of a [`Program`], with the groups' own variables eliminated.
//!
//! A group's curvature is [[D, B], [Bᵀ, L]] in its own variables w and its links x, and its right-hand side is (r, q).
//! With a price λ on the sum u = Σw, each w = D⁻¹(r − Bx − λ). So λ = E⁻¹(ΣD⁻¹r − Jξ), where ξ holds all shared variables,
//! E = ΣD⁻¹, and Jξ = u + ΣD⁻¹Bx. That leaves one positive definite system in ξ.

use surestep_linalg::{Matrix, add_scaled, dot};

use super::{Block, Point, Program};

/// The diagonal is raised by this share, so that rounding cannot make it indefinite.
const REGULARIZATION: f64 = 1e-12;

struct Eliminated {
    /// D⁻¹.
    inverse: Matrix,
    /// D⁻¹B.
    response: Matrix,
}

pub struct Newton<'a> {
    program: &'a Program,
    groups: Vec<Eliminated>,
    /// E⁻¹.
    stiffness: Matrix,
    /// E⁻¹J.
    prices: Matrix,
    /// The Cholesky factor of the system in ξ.
    factor: Matrix,
}

impl<'a> Newton<'a> {
    pub fn new(program: &'a Program, multipliers: &[Matrix], inverses: &[Matrix]) -> Option<Self> {
        let width = program.width;
        let size = 1 + program.shared[0].terms.iter().map(|(variable, _)| *variable).max()?;
        let mut matrices = multipliers.iter().zip(inverses);
        let mut curvature = |blocks: &[Block], size: usize| {
            let mut half = Matrix::zeros(size, size);
            for (block, (multiplier, inverse)) in blocks.iter().zip(&mut matrices) {
                block.add_half_curvature(multiplier, inverse, &mut half);
            }
            for row in 0..size {
                for column in 0..=row {
                    half[(row, column)] += half[(column, row)];
                    half[(column, row)] = half[(row, column)];
                }
            }
            half
        };
        let mut system = curvature(&program.shared, size);
        let mut compliance = Matrix::zeros(width, width);
        let mut coupling = Matrix::from_fn(width, size, |row, column| f64::from(row == column));
        let mut groups = Vec::new();
        for group in &program.groups {
            let links = &group.links;
            let whole = curvature(&group.blocks, width + links.len());
            let inverse = Matrix::from_fn(width, width, |row, column| whole[(row, column)]).inverse()?;
            let mixed = Matrix::from_fn(width, links.len(), |row, column| whole[(row, width + column)]);
            let response = inverse.times(&mixed);
            let relief = mixed.t_times(&response);
            for (at, link) in links.clone().enumerate() {
                let row = &mut system.row_mut(link)[links.clone()];
                add_scaled(row, 1.0, &whole.row(width + at)[width..]);
                add_scaled(row, -1.0, relief.row(at));
            }
            (0..width).for_each(|row| coupling.row_mut(row)[links.clone()].copy_from_slice(response.row(row)));
            compliance = compliance.plus(1.0, &inverse);
            groups.push(Eliminated { inverse, response });
        }
        let stiffness = compliance.inverse()?;
        let prices = stiffness.times(&coupling);
        surestep_linalg::add_lower_product(&mut system, coupling.view().t(), prices.view());
        (0..size).for_each(|at| system[(at, at)] *= 1.0 + REGULARIZATION);
        Some(Self { program, groups, stiffness, prices, factor: system.cholesky()? })
    }

    /// The change of the variables whose right-hand side is the objective plus tr(Fᵢ · target), over the blocks.
    pub fn solve(&self, targets: &[Matrix]) -> Point {
        let Program { width, groups, shared } = self.program;
        let mut targets = targets.iter();
        let mut products = |blocks: &[Block], size: usize| {
            let mut sums = vec![0.0; size];
            blocks.iter().zip(&mut targets).for_each(|(block, target)| block.add_products(target, &mut sums));
            sums
        };
        let size = self.factor.rows();
        let mut right = products(shared, size);
        right[size - 1] += 1.0;
        let mut free_sum = Matrix::zeros(*width, 1);
        let mut own_sides = Vec::new();
        for (group, eliminated) in groups.iter().zip(&self.groups) {
            let side = products(&group.blocks, width + group.links.len());
            let own_side = Matrix::vector(side[..*width].to_vec());
            add_scaled(&mut right[group.links.clone()], 1.0, &side[*width..]);
            add_scaled(&mut right[group.links.clone()], -1.0, eliminated.response.t_times(&own_side).entries());
            free_sum = free_sum.plus(1.0, &eliminated.inverse.times(&own_side));
            own_sides.push(own_side);
        }
        add_scaled(&mut right, 1.0, self.prices.t_times(&free_sum).entries());

        let shared = substitute(&self.factor, right);
        let price = self.stiffness.times(&free_sum).plus(-1.0, &self.prices.times(&Matrix::vector(shared.clone())));
        let own = |at: usize| {
            let Eliminated { inverse, response } = &self.groups[at];
            let links = Matrix::vector(shared[groups[at].links.clone()].to_vec());
            inverse.times(&own_sides[at].plus(-1.0, &price)).plus(-1.0, &response.times(&links)).column(0)
        };
        Point { own: (0..groups.len()).map(own).collect(), shared }.with_sums(*width)
    }
}

/// Solves LLᵀx = `right` for a lower triangular L.
fn substitute(factor: &Matrix, mut right: Vec<f64>) -> Vec<f64> {
    for row in 0..right.len() {
        right[row] = (right[row] - dot(&factor.row(row)[..row], &right[..row])) / factor[(row, row)];
    }
    for row in (0..right.len()).rev() {
        let solved = right[row] / factor[(row, row)];
        right[row] = solved;
        add_scaled(&mut right[..row], -solved, &factor.row(row)[..row]);
    }
    right
}
