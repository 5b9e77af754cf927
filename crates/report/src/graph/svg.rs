//! Draws a placed graph, and finds a free place for each arrow's words.

use maud::{Markup, html};

use super::layout::{Layout, Point, Slot};
use super::{Graph, Shape};
use crate::chart::{colour, dashes, points, tenth};
use crate::text::{drawn_length, printable, width};

/// The centre of a rectangle, and half of its width and height.
type Area = (Point, Point);

/// How far along its arrow a label may be, from the best place to the worst.
const PLACES: [f64; 7] = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
const WIDEST_LABEL: f64 = 120.0;

fn overlap((one, one_half): &Area, (other, other_half): &Area) -> bool {
    (0..2).all(|axis| (one[axis] - other[axis]).abs() < one_half[axis] + other_half[axis] + 1.0)
}

/// The label of each arrow that has room for one, beside it and clear of the other arrows.
fn labels(graph: &Graph, layout: &Layout) -> Vec<(Area, String)> {
    let mut taken: Vec<Area> = layout.slots[..graph.nodes.len()].iter().map(|slot| (slot.centre, slot.half)).collect();
    let mut placed = Vec::new();
    for (edge, path) in
        graph.edges.iter().zip(&layout.paths).filter(|(edge, path)| !edge.label.is_empty() && path.len() > 4)
    {
        let text = printable(&edge.label);
        let half = [width(&text, 12.0) / 2.0, 7.5];
        if 2.0 * half[0] > WIDEST_LABEL {
            continue;
        }
        let candidates = PLACES.into_iter().flat_map(|share| {
            let [x, y] = path[(share * path.len() as f64) as usize];
            let across = half[0] + 4.0;
            let down = half[1] + 3.0;
            [[across, 0.0], [-across, 0.0], [0.0, down], [0.0, -down], [across, down], [-across, down], [0.0; 2]]
                .map(|[dx, dy]| ([x + dx, y + dy], half))
        });
        let crossed = |area: &Area| {
            // Words next to another arrow would be read as its own.
            let near = |it: &Vec<Point>| if std::ptr::eq(it, path) { 0.0 } else { 3.0 };
            layout
                .paths
                .iter()
                .filter(|it| it.iter().any(|&point| overlap(area, &(point, [near(it); 2]))))
                .map(|it| 1 + near(it) as usize)
                .sum::<usize>()
        };
        if let Some(area) = candidates
            .filter(|area| !taken.iter().any(|other| overlap(area, other)) && crossed(area) <= 1)
            .min_by_key(crossed)
        {
            taken.push(area);
            placed.push((area, text));
        }
    }
    placed
}

impl Graph {
    /// Whether every arrow's words find a place.
    pub fn has_room_for_words(&self) -> bool {
        labels(self, &Layout::new(self)).len() == self.edges.iter().filter(|edge| !edge.label.is_empty()).count()
    }

    /// Whether shortening their words would make two different nodes look alike.
    pub fn confuses_names(&self) -> bool {
        let layout = Layout::new(self);
        let names: Vec<_> =
            self.nodes.iter().zip(&layout.slots).map(|(node, slot)| (&node.label, &slot.label)).collect();
        names.iter().any(|one| names.iter().any(|other| one.0 != other.0 && one.1 == other.1))
    }
}

fn arrowhead(path: &[Point]) -> Option<String> {
    let &[x, y] = path.last()?;
    let &[back_x, back_y] = path.iter().rev().nth(4)?;
    let length = (x - back_x).hypot(y - back_y).max(1e-9);
    let [dx, dy] = [(x - back_x) / length, (y - back_y) / length];
    let wing = |side: f64| [x - 8.0 * dx + side * 3.5 * dy, y - 8.0 * dy - side * 3.5 * dx];
    Some(points([[x, y], wing(1.0), wing(-1.0)]))
}

/// With `links`, each node leads to the address in its place.
pub fn draw(graph: &Graph, title: &str, links: &[String]) -> Markup {
    let layout = Layout::new(graph);
    let labels = labels(graph, &layout);
    let areas = || {
        let of_paths = layout.paths.iter().flatten().map(|&point| (point, [0.0; 2]));
        layout
            .slots
            .iter()
            .map(|slot| (slot.centre, slot.half))
            .chain(labels.iter().map(|(area, _)| *area))
            .chain(of_paths)
    };
    let [left, top] =
        [0, 1].map(|axis| areas().map(|(centre, half)| centre[axis] - half[axis]).fold(0.0, f64::min) - 5.0);
    let [right, bottom] =
        [0, 1].map(|axis| areas().map(|(centre, half)| centre[axis] + half[axis]).fold(0.0, f64::max) + 5.0);
    let across = right - left;
    let down = bottom - top;
    // JupyterLab fails on a link inside an SVG, so the links lie over it.
    let covering = |slot: &Slot| {
        let ([x, y], [reach, rise]) = (slot.centre, slot.half);
        let shares = [(x - reach - left) / across, (y - rise - top) / down, 2.0 * reach / across, 2.0 * rise / down];
        let [left, top, width, height] = shares.map(|share| tenth(100.0 * share));
        format!("left: {left}%; top: {top}%; width: {width}%; height: {height}%")
    };
    let widths = format!("min-width: {:.0}px; max-width: {:.1}em", 0.85 * across, 1.2 * across / 16.0);
    html! {
        div.scroll { div.graph style=(widths) {
            svg.picture viewBox=(format!("{left:.1} {top:.1} {across:.1} {down:.1}")) role="img" aria-label=(title) {
                @for (edge, path) in graph.edges.iter().zip(&layout.paths) {
                    g.(colour(edge.style)) {
                        polyline.edge stroke-dasharray=(dashes(edge.style)) points=(points(path.iter().step_by(3).copied())) {}
                        @if let Some(head) = arrowhead(path) { polygon.solid points=(head) {} }
                    }
                }
                @for (node, slot) in graph.nodes.iter().zip(&layout.slots) {
                    @let ([x, y], [reach, rise]) = (slot.centre, slot.half);
                    @let (class, rounding) = match node.shape {
                        Shape::Round => ("state".to_owned(), rise),
                        Shape::Start => ("state start".to_owned(), rise),
                        Shape::Box(style) => (format!("box {}", colour(style)), 0.0),
                        Shape::End => ("end".to_owned(), 0.0),
                    };
                    rect.node.(class) x=(tenth(x - reach)) y=(y - rise) width=(tenth(2.0 * reach)) height=(2.0 * rise) rx=(rounding) {}
                    @if !slot.label.is_empty() {
                        text x=(tenth(x)) y=(y + 4.5) text-anchor="middle" textLength=(drawn_length(&slot.label, 13.0)) lengthAdjust="spacingAndGlyphs" { (slot.label) }
                    }
                }
                @for (([x, y], _), text) in &labels {
                    text.small.halo x=(tenth(*x)) y=(tenth(y + 4.0)) text-anchor="middle" textLength=(drawn_length(text, 12.0)) lengthAdjust="spacingAndGlyphs" { (text) }
                }
            }
            @for (link, slot) in links.iter().zip(&layout.slots) { a href=(link) aria-label=(slot.label) style=(covering(slot)) {} }
        } }
    }
}
