//! A primal-dual interior-point method that makes linear matrix inequalities hold with a margin.
//!
//! It maximises the last variable, the margin, subject to Z = F₀ + Σ xᵢFᵢ ⪰ 0 in each block. Each Z stays positive
//! definite throughout, so the first point with a good positive margin is an answer. The direction is that of Helmberg,
//! Kojima and Monteiro, with Mehrotra's corrector.
//!
//! Each *group* of blocks has variables of its own, and the *shared* blocks read only their sum over the groups. That
//! keeps the cost linear in the number of groups' own variables.

mod block;
mod newton;

use std::ops::Range;

use surestep_linalg::{Matrix, add_scaled, dot};

pub use block::{Block, Dyad};
use newton::Newton;

const MOST_ITERATIONS: usize = 40;
/// A step goes at most this share of the way to the boundary.
const CAUTION: f64 = 0.9;
const BACKTRACK: f64 = 0.8;
const SHORTEST_STEP: f64 = 1e-4;
/// The duality gap bounds the best margin once the multipliers' residual has shrunk to this share.
const SMALL_RESIDUAL: f64 = 1e-3;
const LEAST_GAP: f64 = 1e-8;

/// Blocks whose variables are `width` of their own, and then the shared ones in `links`.
pub struct Group {
    pub links: Range<usize>,
    pub blocks: Vec<Block>,
}

pub struct Program {
    /// The first `width` shared variables are the sums of the groups' own.
    pub width: usize,
    pub groups: Vec<Group>,
    /// The shared blocks. Only the first holds the margin.
    pub shared: Vec<Block>,
}

/// A number for each variable.
#[derive(Clone)]
pub struct Point {
    pub own: Vec<Vec<f64>>,
    pub shared: Vec<f64>,
}

impl Point {
    pub fn margin(&self) -> f64 {
        self.shared[self.shared.len() - 1]
    }

    fn add(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.shared, factor, &other.shared);
        self.own.iter_mut().zip(&other.own).for_each(|(own, other)| add_scaled(own, factor, other));
    }

    /// Sets the first shared variables to the sums of the groups' own.
    fn with_sums(mut self, width: usize) -> Self {
        self.shared[..width].fill(0.0);
        self.own.iter().for_each(|own| add_scaled(&mut self.shared[..width], 1.0, own));
        self
    }

    /// The variables of the group with this `index`.
    pub fn of_group(&self, index: usize, group: &Group) -> Vec<f64> {
        [&self.own[index], &self.shared[group.links.clone()]].concat()
    }
}

/// A change of the variables, with those of each block's Z and of its multiplier X.
struct Direction {
    point: Point,
    slacks: Vec<Matrix>,
    multipliers: Vec<Matrix>,
    slack_step: f64,
    multiplier_step: f64,
}

impl Program {
    /// `of(block, its variables)` for the shared blocks, and then for those of each group.
    fn each_block(&self, point: &Point, of: fn(&Block, &[f64]) -> Matrix) -> Vec<Matrix> {
        let mut matrices: Vec<Matrix> = self.shared.iter().map(|block| of(block, &point.shared)).collect();
        for (index, group) in self.groups.iter().enumerate() {
            let variables = point.of_group(index, group);
            matrices.extend(group.blocks.iter().map(|block| of(block, &variables)));
        }
        matrices
    }

    /// A point with a positive margin, from a `start` at which every block but the first is positive definite.
    pub fn solve(&self, start: Point) -> Option<Point> {
        let mut point = self.with_low_margin(start.with_sums(self.width))?;
        let mut multipliers = inverses(&self.each_block(&point, Block::value))?;
        // The optimal multipliers price the margin at 1.
        let mut prices = vec![0.0; point.shared.len()];
        self.shared[0].add_products(&multipliers[0], &mut prices);
        multipliers =
            multipliers.iter().map(|multiplier| multiplier.scaled(-prices[prices.len() - 1].recip())).collect();

        let mut residual = 1.0;
        for _ in 0..MOST_ITERATIONS {
            let slacks = self.each_block(&point, Block::value);
            let gap = inner_product(&multipliers, &slacks);
            let is_bound = residual < SMALL_RESIDUAL;
            let is_hopeless = is_bound && point.margin() + 2.0 * gap < 0.0;
            if point.margin() > gap || is_hopeless || gap < LEAST_GAP {
                break;
            }
            let Some(direction) = self.direction(&slacks, &multipliers, gap) else { break };
            point.add(direction.slack_step, &direction.point);
            multipliers = moved(&multipliers, direction.multiplier_step, &direction.multipliers);
            residual *= 1.0 - direction.multiplier_step;
        }
        (point.margin() > 0.0).then_some(point)
    }

    /// Lowers the margin until the first block is well inside its cone.
    fn with_low_margin(&self, mut point: Point) -> Option<Point> {
        let last = point.shared.len() - 1;
        point.shared[last] = -1.0;
        while self.shared[0].value(&point.shared).cholesky().is_none() {
            point.shared[last] = Some(4.0 * point.margin()).filter(|margin| margin.is_finite())?;
        }
        point.shared[last] *= 2.0;
        Some(point)
    }

    /// Mehrotra's step: first aim at XZ = 0, and then at a multiple of I that is as small as that step allowed.
    fn direction(&self, slacks: &[Matrix], multipliers: &[Matrix], gap: f64) -> Option<Direction> {
        let inverses = inverses(slacks)?;
        let newton = Newton::new(self, multipliers, &inverses)?;
        // ΔX = target − X − XΔZZ⁻¹, made symmetric.
        let towards = |targets: &[Matrix]| {
            let point = newton.solve(targets);
            let slack_changes = self.each_block(&point, Block::change);
            let change = |at: usize| {
                let reaction = multipliers[at].times(&slack_changes[at]).times(&inverses[at]);
                targets[at].plus(-1.0, &multipliers[at]).plus(-1.0, &reaction).plus_transpose().scaled(0.5)
            };
            let changes: Vec<Matrix> = (0..slacks.len()).map(change).collect();
            Direction {
                slack_step: longest_step(slacks, &slack_changes),
                multiplier_step: longest_step(multipliers, &changes),
                point,
                slacks: slack_changes,
                multipliers: changes,
            }
        };
        let guess = towards(&Vec::from_iter(slacks.iter().map(|slack| slack.scaled(0.0))));
        let gap_left = inner_product(
            &moved(multipliers, guess.multiplier_step, &guess.multipliers),
            &moved(slacks, guess.slack_step, &guess.slacks),
        );
        let level = (gap_left / gap).powi(2).min(1.0) * gap / slacks.iter().map(Matrix::rows).sum::<usize>() as f64;
        let target = |at: usize| {
            let second_order = guess.multipliers[at].times(&guess.slacks[at]);
            second_order.scaled(-1.0).shifted(level).times(&inverses[at]).plus_transpose().scaled(0.5)
        };
        let direction = towards(&Vec::from_iter((0..slacks.len()).map(target)));
        (direction.slack_step + direction.multiplier_step > 0.0).then_some(direction)
    }
}

fn inverses(matrices: &[Matrix]) -> Option<Vec<Matrix>> {
    matrices.iter().map(|matrix| Some(matrix.inverse()?.plus_transpose().scaled(0.5))).collect()
}

fn inner_product(left: &[Matrix], right: &[Matrix]) -> f64 {
    left.iter().zip(right).map(|(left, right)| dot(left.entries(), right.entries())).sum()
}

fn moved(matrices: &[Matrix], step: f64, changes: &[Matrix]) -> Vec<Matrix> {
    matrices.iter().zip(changes).map(|(matrix, change)| matrix.plus(step, change)).collect()
}

/// About the longest step, up to 1, that keeps each matrix well inside the positive definite ones.
fn longest_step(matrices: &[Matrix], changes: &[Matrix]) -> f64 {
    let mut step = 1.0;
    for (matrix, change) in matrices.iter().zip(changes) {
        while matrix.plus(step / CAUTION, change).cholesky().is_none() {
            step *= BACKTRACK;
            if step < SHORTEST_STEP {
                return 0.0;
            }
        }
    }
    step
}
