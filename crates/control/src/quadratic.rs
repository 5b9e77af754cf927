//! The search for a quadratic norm that every step shrinks, as a semidefinite program.
//!
//! Let e be the difference of two runs, d that of their maxima, and f = Gd − Ce that of their increments. The unknowns
//! are Q ≻ 0, and for each entered state a sector Πₛ = eᵀWₛe + 2dₛvₛ·e − τₛdₛ² that is positive at each dₛ = φ(s, a)·e.
//! They must make −2eᵀQf − αfᵀQf − ΣΠₛ positive definite in (e, d). With α = 0 this asks only for small steps, and the
//! margin of an answer then gives a step size.
//!
//! From an *anchor*, a fixed point with the greedy policy π, the slacks dₛ − φ(s, π(s))·e are not negative either. Their
//! products may then be subtracted too, which proves convergence even where some other policy's update is unstable.

use surestep_linalg::{Matrix, dot};
use surestep_model::certificate::matrix;
use surestep_numeric::{Dense, ExactMatrix};
use surestep_verify::format::{self, Quadratic};

use crate::rough::{Choices, Rough};
use crate::sdp::{Block, Dyad, Group, Point, Program};
use crate::task::{System, rounded};

/// Where a state's actions have the same features, τ could grow for ever to no purpose.
const MOST_CURVATURE: f64 = 1e3;
/// The margin on the maxima, over all states, relative to that on e.
const MARGIN_OF_MAXIMA: f64 = 0.1;
/// The step sizes that a witness is tried at fall by this factor.
const STEP_SIZE_RATIO: f64 = 0.85;
const MOST_STEP_SIZES: usize = 200;

/// Q and the sectors, in the coordinates of a [`Rough`].
pub struct Contraction {
    norm: Matrix,
    sectors: Vec<Matrix>,
    /// With an anchor, the factor of each product of two slacks.
    products: Matrix,
}

/// An exact fixed point in the coordinates y, and greedy choices there.
pub struct Anchor {
    pub point: ExactMatrix,
    pub choices: Choices,
}

/// About how many products one iteration takes, if the checker takes a form of this size.
pub fn iteration_work(rough: &Rough, is_anchored: bool) -> Option<usize> {
    const MOST_ROWS: usize = 128;
    /// Small matrices run about this much slower than one large one.
    const SMALL_MATRIX_COST: usize = 10;
    let size = rough.size();
    let states = rough.states.len();
    let width = size * (size + 1) / 2;
    let products = if is_anchored { two_states(states).count() } else { 0 };
    let shared = 2 * width + states * (size + 1) + products;
    let pairs: usize = rough.states.iter().map(|choices| choices.len()).sum();
    let work = || shared.pow(3) + SMALL_MATRIX_COST * (states * width.pow(3) + pairs * 10 * (width + size).pow(2));
    (size + states <= MOST_ROWS).then(work)
}

/// The places of a symmetric matrix on and below its diagonal.
fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

/// Each two of `count` states.
fn two_states(count: usize) -> impl Iterator<Item = (usize, usize)> {
    triangle(count).filter(|(one, other)| one != other)
}

/// The matrix that takes (e, d) to the slacks. Without an anchor it has no rows.
fn slack_map(rough: &Rough, anchor: Option<&Anchor>) -> Matrix {
    let size = rough.size();
    let choices = anchor.map_or(&[][..], |anchor| &anchor.choices);
    Matrix::from_fn(choices.len(), size + rough.states.len(), |state, at| {
        if at < size { -rough.features[(choices[state], at)] } else { f64::from(at == size + state) }
    })
}

/// `sign` · Πₛ: the terms of W from variable 0 on, and those of v and τ from `first_link` on. `maximum` is dₛ's vector.
fn sector_terms(size: usize, first_link: usize, maximum: usize, sign: f64) -> [Vec<(usize, Dyad)>; 2] {
    let own = triangle(size).map(|(row, column)| Dyad::new(row, column, sign));
    let links = (0..size).map(|row| Dyad::new(row, maximum, sign)).chain([Dyad::new(maximum, maximum, -sign / 2.0)]);
    [own.enumerate().collect(), (first_link..).zip(links).collect()]
}

/// Q, with Σ rateᵢ · Qᵢᵢ held fixed so that it cannot shrink to 0. Its variables begin at `first`.
fn norm_block(rates: &[f64], first: usize) -> Block {
    let last = rates.len() - 1;
    let dyad =
        |row: usize, column: usize, factor: f64| Dyad::new(row, column, factor / (rates[row] * rates[column]).sqrt());
    let mut terms = Vec::new();
    for (variable, (row, column)) in (first..).zip(triangle(rates.len()).filter(|&place| place != (last, last))) {
        terms.push((variable, dyad(row, column, 0.5)));
        if row == column {
            terms.push((variable, dyad(last, last, -0.5)));
        }
    }
    Block { vectors: Matrix::identity(rates.len()), constant: (0..=last).map(|at| dyad(at, at, 0.5)).collect(), terms }
}

/// The matrix that takes (e, d) to f.
fn increment_map(rough: &Rough) -> Matrix {
    rough.decay.scaled(-1.0).beside(&rough.bootstrap)
}

/// The shared variables are ΣW, Q, each state's v and τ, the factors of the slacks' products, and the margin.
fn program(rough: &Rough, step_size: f64, slacks: &Matrix) -> Program {
    let size = rough.size();
    let width = triangle(size).count();
    let all = size + rough.states.len();
    let first_link = |state: usize| 2 * width - 1 + state * (size + 1);
    let norm = norm_block(&rough.rates, width);

    // The gain's vectors are the entries of e and d, and then from `all` on those of f and the slacks.
    let of_norm = |&Dyad { left, right, factor }: &Dyad| {
        let second_order = (step_size > 0.0).then(|| Dyad::new(all + left, all + right, -step_size * factor));
        [Dyad::new(left, all + right, -factor), Dyad::new(right, all + left, -factor)].into_iter().chain(second_order)
    };
    let [mut terms, _] = sector_terms(size, 0, 0, -1.0);
    terms.extend(norm.terms.iter().flat_map(|(variable, dyad)| of_norm(dyad).map(|dyad| (*variable, dyad))));
    let mut groups = Vec::new();
    for (state, choices) in rough.states.iter().enumerate() {
        let [_, links] = sector_terms(size, first_link(state), size + state, -1.0);
        terms.extend(links);
        let at_action = |choice| Block {
            vectors: Matrix::identity(size).above(&Matrix::new(1, size, rough.features.row(choice).to_vec())),
            constant: Vec::new(),
            terms: sector_terms(size, width, size, 1.0).concat(),
        };
        let curvature_limit = Block {
            vectors: Matrix::identity(1),
            constant: vec![Dyad::new(0, 0, MOST_CURVATURE)],
            terms: vec![(width + size, Dyad::new(0, 0, -1.0))],
        };
        let blocks = choices.clone().map(at_action).chain([curvature_limit]).collect();
        groups.push(Group { links: first_link(state)..first_link(state + 1), blocks });
    }
    let mut signs = Vec::new();
    for (variable, (one, other)) in (first_link(groups.len())..).zip(two_states(slacks.rows())) {
        terms.push((variable, Dyad::new(all + size + one, all + size + other, -1.0)));
        let terms = vec![(variable, Dyad::new(0, 0, 1.0))];
        signs.push(Block { vectors: Matrix::identity(1), constant: Vec::new(), terms });
    }
    let margin = first_link(groups.len()) + signs.len();
    let margin_weight = |at: usize| if at < size { 1.0 } else { MARGIN_OF_MAXIMA / groups.len() as f64 };
    terms.extend((0..all).map(|at| (margin, Dyad::new(at, at, -margin_weight(at) / 2.0))));
    let gain = Block {
        vectors: Matrix::identity(all).above(&increment_map(rough)).above(slacks),
        constant: norm.constant.iter().flat_map(of_norm).collect(),
        terms,
    };
    Program { width, groups, shared: [gain, norm].into_iter().chain(signs).collect() }
}

/// Sectors that hold their actions with room to spare.
fn start(rough: &Rough, program: &Program) -> Point {
    let curvature = 1.0 / rough.states.len() as f64;
    let mut shared = vec![0.0; program.groups.last().map_or(0, |group| group.links.end)];
    // The products, each of which has a block after the first two, and the margin.
    shared.extend(vec![curvature.powi(2); program.shared.len() - 1]);
    let mut own = Vec::new();
    for (group, choices) in program.groups.iter().zip(&rough.states) {
        shared[group.links.end - 1] = curvature;
        let squares = choices.clone().map(|choice| dot(rough.features.row(choice), rough.features.row(choice)));
        let diagonal = curvature * squares.fold(1.0, f64::max);
        own.push(triangle(rough.size()).map(|(row, column)| if row == column { diagonal } else { 0.0 }).collect());
    }
    Point { own, shared }
}

/// A contraction at `step_size`, or with 0 at some small one.
pub fn search(rough: &Rough, step_size: f64, anchor: Option<&Anchor>) -> Option<Contraction> {
    let size = rough.size();
    let slacks = slack_map(rough, anchor);
    let mut products = Matrix::zeros(slacks.rows(), slacks.rows());
    if rough.states.is_empty() {
        // The update is then linear, and Q solves a Lyapunov equation.
        let norm = surestep_linalg::SignIteration::new(&rough.decay)?.solve(&Matrix::identity(size));
        return Some(Contraction { norm, sectors: Vec::new(), products });
    }
    let program = program(rough, step_size, &slacks);
    let point = program.solve(start(rough, &program))?;
    let terms = sector_terms(size, program.width, size, 1.0).concat();
    let sector = Block { vectors: Matrix::identity(size + 1), constant: Vec::new(), terms };
    // A part of the margin goes to the sectors, so that rounding harms neither them nor the gain.
    let spare = point.margin() / (4.0 * rough.states.len() as f64);
    let widened = |(index, group)| {
        let mut sector = sector.value(&point.of_group(index, group));
        (0..size).for_each(|at| sector[(at, at)] += spare);
        sector
    };
    let sectors = program.groups.iter().enumerate().map(widened).collect();
    for (place, factor) in two_states(slacks.rows()).zip(&point.shared[program.groups.last()?.links.end..]) {
        products[place] = *factor;
    }
    Some(Contraction { norm: program.shared[1].value(&point.shared), sectors, products: products.plus_transpose() })
}

impl Contraction {
    /// About the largest step size at which it holds.
    pub fn step_size_limit(&self, rough: &Rough, anchor: Option<&Anchor>) -> Option<f64> {
        let size = rough.size();
        let increment = increment_map(rough);
        let before = Matrix::eye(size, increment.columns());
        let mut gain = before.t_times(&self.norm.times(&increment)).plus_transpose().scaled(-1.0);
        for (state, sector) in self.sectors.iter().enumerate() {
            let place = |at: usize| if at < size { at } else { size + state };
            for row in 0..=size {
                (0..=size).for_each(|column| gain[(place(row), place(column))] -= sector[(row, column)]);
            }
        }
        gain = gain.plus(-1.0, &self.products.congruent(&slack_map(rough, anchor)));
        let second_order = self.norm.congruent(&increment);
        let mut sizes = (1..=MOST_STEP_SIZES).map(|power| 2.0 / rough.rates[0] * STEP_SIZE_RATIO.powi(power as i32));
        sizes.find(|step_size| gain.plus(-step_size, &second_order).cholesky().is_some())
    }

    /// The witness, in the coordinates of `system`.
    pub fn stated(&self, system: &System<'_>, rough: &Rough, anchor: Option<&Anchor>) -> Option<Quadratic> {
        let size = rough.size();
        let state_form =
            |form: &Matrix, frame: &Matrix| Some(matrix(&rounded(&form.congruent(frame).plus_transpose())?));
        let with_maximum = Matrix::from_fn(size + 1, size + 1, |row, column| {
            if row.max(column) < size { rough.frame[(row, column)] } else { f64::from(row == column) }
        });
        let named = |(&state, sector)| Some((system.state_name(state), state_form(sector, &with_maximum)?));
        let sectors = system.states.iter().zip(&self.sectors).map(named).collect::<Option<_>>()?;
        let anchor = match anchor {
            // The other forms are doubled by being made symmetric.
            Some(Anchor { point, choices }) => Some(format::Anchor {
                point: matrix(point),
                policy: system.named_choices(choices),
                products: matrix(&rounded(&self.products.scaled(2.0))?),
            }),
            None => None,
        };
        Some(Quadratic { norm: state_form(&self.norm, &rough.frame)?, sectors, anchor })
    }
}
