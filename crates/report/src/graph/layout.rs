//! Places a graph after Sugiyama: a long arrow takes a slot in each layer that it crosses, and layers are ordered by
//! the mean position of their neighbours.

use super::{Graph, Shape};
use crate::text::{fitted, width};

pub type Point = [f64; 2];

const RADIUS: f64 = 16.0;
const LONGEST_LABEL: f64 = 96.0;
const SWEEPS: usize = 12;
const SAMPLES: usize = 16;
/// The distance between arrows that join the same two nodes.
const SPREAD: f64 = 13.0;

/// A node's place, or a point that a long arrow passes through.
pub struct Slot {
    pub centre: Point,
    /// Half of its width and of its height.
    pub half: Point,
    pub label: String,
    is_round: bool,
    layer: usize,
}

impl Slot {
    /// Whether `point` is within `margin` of it.
    pub fn covers(&self, point: Point, margin: f64) -> bool {
        let [across, down] = [0, 1].map(|axis| (point[axis] - self.centre[axis]).abs());
        if self.is_round {
            (across - (self.half[0] - self.half[1])).max(0.0).hypot(down) < self.half[1] + margin
        } else {
            across < self.half[0] + margin && down < self.half[1] + margin
        }
    }
}

pub struct Layout {
    /// The nodes first, in their order.
    pub slots: Vec<Slot>,
    /// The points of each arrow, from outline to outline.
    pub paths: Vec<Vec<Point>>,
}

impl Layout {
    pub fn new(graph: &Graph) -> Self {
        let node_slot = |node: &super::Node| {
            let label = fitted(&node.label, 13.0, LONGEST_LABEL);
            let reach = width(&label, 13.0) / 2.0 + 6.0;
            let half = match node.shape {
                Shape::End => [6.0; 2],
                Shape::Box(_) => [reach.max(13.0), 12.0],
                _ => [reach.max(RADIUS), RADIUS],
            };
            Slot { centre: [0.0; 2], half, label, is_round: half[1] == RADIUS, layer: node.layer }
        };
        let mut slots: Vec<Slot> = graph.nodes.iter().map(node_slot).collect();
        let mut chain = |edge: &super::Edge| {
            let from = slots[edge.from].layer;
            let to = slots[edge.to].layer;
            let first = slots.len();
            let between = (1..from.abs_diff(to)).map(|offset| if from < to { from + offset } else { from - offset });
            slots.extend(between.map(|layer| Slot {
                centre: [0.0; 2],
                half: [0.0; 2],
                label: String::new(),
                is_round: false,
                layer,
            }));
            [edge.from].into_iter().chain(first..slots.len()).chain([edge.to]).collect::<Vec<usize>>()
        };
        let chains: Vec<Vec<usize>> = graph.edges.iter().map(&mut chain).collect();
        let has_words = graph.edges.iter().any(|edge| !edge.label.is_empty());
        let is_plain =
            !has_words && graph.edges.iter().all(|edge| graph.nodes[edge.from].layer < graph.nodes[edge.to].layer);
        place(
            &mut slots,
            &chains,
            if is_plain {
                [10.0, 54.0]
            } else if has_words {
                [44.0, 78.0]
            } else {
                [22.0, 96.0]
            },
        );

        let ends = |chain: &[usize]| (chain[0].min(chain[chain.len() - 1]), chain[0].max(chain[chain.len() - 1]));
        let path = |(index, chain): (usize, &Vec<usize>)| {
            let twins = |among: &[Vec<usize>]| among.iter().filter(|other| ends(other) == ends(chain)).count() as f64;
            let curve = curve(&slots, chain, twins(&chains[..index]), twins(&chains));
            let outside =
                |point: &Point| ![chain[0], chain[chain.len() - 1]].iter().any(|&end| slots[end].covers(*point, 1.5));
            curve.into_iter().filter(outside).collect()
        };
        Self { paths: chains.iter().enumerate().map(path).collect(), slots }
    }
}

fn place(slots: &mut [Slot], chains: &[Vec<usize>], [gap, row_height]: Point) {
    let mut layers = vec![Vec::new(); slots.iter().map(|slot| slot.layer + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(index, slot)| layers[slot.layer].push(index));
    let links: Vec<[usize; 2]> =
        chains.iter().flat_map(|chain| chain.windows(2)).flat_map(|it| [[it[0], it[1]], [it[1], it[0]]]).collect();
    for sweep in 0..SWEEPS {
        for (layer, row) in layers.iter_mut().enumerate() {
            let wish = |&slot: &usize| {
                // The first sweep has only the layers above to go by.
                let pulls =
                    |other: &usize| if sweep == 0 { slots[*other].layer < layer } else { slots[*other].layer != layer };
                let places: Vec<f64> = links
                    .iter()
                    .filter(|[from, to]| *from == slot && pulls(to))
                    .map(|[_, to]| slots[*to].centre[0])
                    .collect();
                (
                    if places.is_empty() {
                        slots[slot].centre[0]
                    } else {
                        places.iter().sum::<f64>() / places.len() as f64
                    },
                    slot,
                )
            };
            let mut wishes: Vec<(f64, usize)> = row.iter().map(wish).collect();
            wishes.sort_by(|one, other| one.0.total_cmp(&other.0));
            *row = wishes.iter().map(|(_, slot)| *slot).collect();
            let room = |slot: &Slot| if slot.half[0] == 0.0 { gap.min(20.0) } else { 2.0 * slot.half[0] + gap };
            let mut left = -row.iter().map(|&slot| room(&slots[slot])).sum::<f64>() / 2.0;
            for &slot in row.iter() {
                slots[slot].centre = [left + room(&slots[slot]) / 2.0, row_height * layer as f64];
                left += room(&slots[slot]);
            }
        }
    }
}

fn bezier([start, first, second, end]: [Point; 4]) -> impl Iterator<Item = Point> {
    let length = [(start, first), (first, second), (second, end)]
        .iter()
        .map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]))
        .sum::<f64>();
    let count = SAMPLES.max((length / 1.5) as usize);
    (0..=count).map(move |step| {
        let t = step as f64 / count as f64;
        let s = 1.0 - step as f64 / count as f64;
        [0, 1].map(|axis| {
            s * s * s * start[axis] + 3.0 * s * t * (s * first[axis] + t * second[axis]) + t * t * t * end[axis]
        })
    })
}

/// The centre line of an arrow, which is number `rank` of `count` between its two nodes.
fn curve(slots: &[Slot], chain: &[usize], rank: f64, count: f64) -> Vec<Point> {
    let start = &slots[chain[0]];
    let end = &slots[chain[chain.len() - 1]];
    let [x0, y0] = start.centre;
    let [x1, y1] = end.centre;
    if chain[0] == chain[1] {
        // Loops go round the node, starting from its lower corners, where few arrows arrive.
        let side = if rank % 2.0 == 0.0 { 1.0 } else { -1.0 };
        let angle = 0.75 - 0.8 * (rank / 2.0).floor();
        let hub = [x0 + side * (start.half[0] - start.half[1]), y0];
        let towards = |angle: f64| [hub[0] + side * 58.0 * angle.cos(), y0 + 58.0 * angle.sin()];
        return bezier([hub, towards(angle - 0.55), towards(angle + 0.55), hub]).collect();
    }
    let offset = SPREAD * (rank - (count - 1.0) / 2.0);
    if start.layer == end.layer {
        let is_blocked = slots
            .iter()
            .any(|it| it.layer == start.layer && (it.centre[0] - x0) * (it.centre[0] - x1) < 0.0 && it.half[0] > 0.0);
        let dip =
            1.4 * offset + if is_blocked { 36.0 + 0.06 * (x1 - x0).abs() + 0.7 * SPREAD * (count - 1.0) } else { 0.0 };
        return bezier([[x0, y0], [x0 + (x1 - x0) / 6.0, y0 + dip], [x1 - (x1 - x0) / 6.0, y0 + dip], [x1, y1]])
            .collect();
    }
    let piece = |pair: &[usize]| {
        let [x0, y0] = slots[pair[0]].centre;
        let [x1, y1] = slots[pair[1]].centre;
        let length = (x1 - x0).hypot(y1 - y0) * (y1 - y0).signum();
        let aside =
            if chain.len() == 2 { [offset * (y1 - y0) / length, offset * (x0 - x1) / length] } else { [0.0; 2] };
        // An arrow is upright as it passes a layer, and leans that way at a node so that it clears the neighbours.
        let control = |slot: usize, [x, y]: Point, [towards_x, towards_y]: Point| {
            let lean = if slots[slot].half[0] == 0.0 { 0.0 } else { 0.22 };
            [x + lean * (towards_x - x) + aside[0], y + 0.45 * (towards_y - y) + aside[1]]
        };
        bezier([[x0, y0], control(pair[0], [x0, y0], [x1, y1]), control(pair[1], [x1, y1], [x0, y0]), [x1, y1]])
    };
    chain.windows(2).flat_map(piece).collect()
}
