//! Draws charts. Words go on the axes and in a legend under the picture, where they cannot collide.

use maud::{Markup, html};

use super::scale::{Scale, is_drawable};
use super::{Axis, Bars, Chart, Mark};
use crate::text::{drawn_length, fitted, printable, shortened_apart, width};

const COLOURS: usize = 8;
const DASHES: [&str; 11] =
    ["none", "7 4", "2 3", "9 3 2 3", "13 4", "4 2 4 7", "2 2 2 2 9 2", "1 5", "16 2 2 2", "5 8", "4 2"];
const WIDTH: f64 = 380.0;
const TOP: f64 = 13.0;
const PLOT_HEIGHT: f64 = 195.0;
/// The room under a plot for its ticks and label.
const FOOT: f64 = 44.0;
const BAR_HEIGHT: f64 = 40.0;
const MOST_POINTS: usize = 600;
const MOST_DOTTED: usize = 25;
const LONGEST_KEY: usize = 120;

/// The dash pattern of a style. Styles differ in it as well as in colour, for print and for colour-blind readers.
pub fn dashes(style: usize) -> &'static str {
    DASHES[style % DASHES.len()]
}

pub fn colour(style: usize) -> String {
    format!("c{}", style % COLOURS)
}

/// The value of a `points` attribute.
pub fn points(points: impl IntoIterator<Item = [f64; 2]>) -> String {
    points.into_iter().map(|[x, y]| format!("{x:.1},{y:.1} ")).collect()
}

pub fn tenth(value: f64) -> String {
    format!("{value:.1}")
}

/// A few of many points, which keep the peaks and the troughs.
fn thinned(all: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let extremes = |part: &[[f64; 2]]| {
        let by_height = |one: &usize, other: &usize| part[*one][1].total_cmp(&part[*other][1]);
        let mut kept: Vec<usize> =
            (0..part.len()).min_by(by_height).into_iter().chain((0..part.len()).max_by(by_height)).collect();
        kept.sort_unstable();
        kept.into_iter().map(|at| part[at]).collect::<Vec<_>>()
    };
    if all.len() <= MOST_POINTS {
        all.to_vec()
    } else {
        all.chunks(all.len().div_ceil(MOST_POINTS / 2)).flat_map(extremes).collect()
    }
}

impl Axis {
    /// How far along it each of `values` would be drawn, from 0 to 1.
    pub fn shares(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let values = Vec::from_iter(values);
        let scale = self.scale(&values);
        values.into_iter().map(|value| scale.share(value)).collect()
    }

    fn scale(&self, values: &[f64]) -> Scale {
        let bounded = values.iter().map(|value| value.max(self.bounds[0]).min(self.bounds[1]));
        let numbers = bounded.zip(values).filter(|(_, value)| !value.is_nan()).map(|(bounded, _)| bounded);
        Scale::new(numbers.chain(self.included.iter().copied()), self.is_logarithmic, self.is_whole)
    }
}

impl Mark {
    /// Its values on each axis.
    fn extent(&self) -> (Vec<f64>, Vec<f64>) {
        match self {
            Self::Line(.., points) | Self::Dots(.., points) => points.iter().map(|&[x, y]| (x, y)).unzip(),
            Self::Ring(_, [x, y]) => (vec![*x], vec![*y]),
            Self::Band(.., points) => points.iter().flat_map(|&[x, low, high]| [(x, low), (x, high)]).unzip(),
            Self::Columns(.., columns) => columns.iter().flat_map(|&[from, to, y]| [(from, y), (to, y)]).unzip(),
            Self::Limit(_, y) => (Vec::new(), vec![*y]),
            Self::Moment(_, x) | Self::BadLeftOf(_, x) => (vec![*x], Vec::new()),
        }
    }

    fn key(&self) -> (Markup, &str) {
        let patch = |class: &str| html! { rect.shade.(class) width="28" height="12" {} };
        match self {
            Self::Line(style, label, _) => (line_sample(*style), label),
            Self::Dots(style, label, _) => (dot(*style, [14.0, 6.0]), label),
            Self::Ring(label, _) => (html! { circle.ring cx="14" cy="6" r="5" {} }, label),
            Self::Band(style, label, _) => (patch(&colour(*style)), label),
            Self::Columns(style, label, _) => {
                (html! { rect.solid.(colour(*style)) x="8" width="12" height="12" {} }, label)
            }
            Self::Limit(label, _) => (html! { path.line.limit d="M0 6H28" stroke-dasharray="3 2" {} }, label),
            Self::Moment(label, _) => (html! { path.line.plain d="M14 0V12" stroke-dasharray="3 2" {} }, label),
            Self::BadLeftOf(label, _) => (patch("limit"), label),
        }
    }

    /// Draws it, with `place` taking values to positions in a plot that is `across` wide.
    fn draw(&self, place: &dyn Fn([f64; 2]) -> [f64; 2], across: f64) -> Markup {
        let placed = |all: &[[f64; 2]]| -> Vec<[f64; 2]> {
            thinned(all).into_iter().filter(|[x, y]| is_drawable(*x) && !y.is_nan()).map(place).collect()
        };
        html! {
            @match self {
                Self::Line(style, _, all) => {
                    @let course = placed(all);
                    polyline.line.(colour(*style)) stroke-dasharray=(dashes(*style)) points=(points(course.iter().copied())) {}
                    @for [x, y] in course.into_iter().filter(|_| all.len() <= MOST_DOTTED) {
                        circle.solid.(colour(*style)) cx=(tenth(x)) cy=(tenth(y)) r="2.5" {}
                    }
                }
                Self::Dots(style, _, all) => @for point in placed(all) { (dot(*style, point)) },
                Self::Ring(_, point) => @for [x, y] in placed(&[*point]) { circle.ring cx=(tenth(x)) cy=(tenth(y)) r="6.5" {} },
                Self::Band(style, _, all) => {
                    @let [low, high] = [1, 2].map(|side| placed(&all.iter().map(|it| [it[0], it[side]]).collect::<Vec<_>>()));
                    polygon.shade.(colour(*style)) points=(points(low.into_iter().chain(high.into_iter().rev()))) {}
                }
                Self::Columns(style, _, all) => @for &[from, to, height] in all {
                    @let ([left, top], [right, _]) = (place([from, height]), place([to, height]));
                    path.solid.(colour(*style)) d=(format!("M{left:.1} {PLOT_HEIGHT}V{top:.1}H{:.1}V{PLOT_HEIGHT}", (right - 1.0).max(left + 2.0))) {}
                },
                Self::Limit(_, y) => path.line.limit stroke-dasharray="3 2" d=(format!("M0 {:.1}H{across:.1}", place([1.0, *y])[1])) {},
                Self::Moment(_, x) => path.line.plain stroke-dasharray="3 2" d=(format!("M{:.1} 0V{PLOT_HEIGHT}", place([*x, 1.0])[0])) {},
                Self::BadLeftOf(_, x) => rect.shade.limit width=(tenth(place([*x, 1.0])[0].max(0.0))) height=(PLOT_HEIGHT) {},
            }
        }
    }
}

/// Even styles are discs, and odd ones diamonds.
fn dot(style: usize, [x, y]: [f64; 2]) -> Markup {
    html! {
        @if style.is_multiple_of(2) { circle.solid.(colour(style)) cx=(tenth(x)) cy=(tenth(y)) r="4" {} }
        @else { path.line.(colour(style)) d=(format!("M{:.1} {y:.1}l4.5-4.5 4.5 4.5-4.5 4.5z", x - 4.5)) {} }
    }
}

pub fn line_sample(style: usize) -> Markup {
    html! { path.line.(colour(style)) d="M0 6H28" stroke-dasharray=(dashes(style)) {} }
}

/// Each sample with its words. One without words is left out.
pub fn legend<'a>(keys: impl Iterator<Item = (Markup, &'a str)>) -> Markup {
    let (samples, labels): (Vec<Markup>, Vec<&str>) = keys.filter(|(_, label)| !label.is_empty()).unzip();
    html! {
        ul.legend {
            @for (sample, label) in samples.iter().zip(shortened_apart(&labels, LONGEST_KEY)) {
                li { svg viewBox="0 0 28 12" aria-hidden="true" { (sample) } (label) }
            }
        }
    }
}

/// The ticks, grid and label of the axis across, from `left` to `right` under a plot that ends at `bottom`.
fn axis_across(scale: &Scale, label: &str, [left, right]: [f64; 2], bottom: f64) -> Markup {
    let widest = scale.ticks.iter().map(|(_, text)| width(text, 12.0)).fold(0.0, f64::max);
    let stride = ((widest + 6.0) * (scale.ticks.len() - 1) as f64 / (right - left)).ceil().max(1.0) as usize;
    html! {
        @for (at, (value, text)) in scale.ticks.iter().enumerate() {
            @let x = tenth(left + (right - left) * scale.share(*value));
            path.grid d=(format!("M{x} {TOP}V{bottom}")) {}
            @if at.is_multiple_of(stride) { text.small x=(x) y=(bottom + 18.0) text-anchor="middle" textLength=(drawn_length(text, 12.0)) lengthAdjust="spacingAndGlyphs" { (text) } }
        }
        path.frame d=(format!("M{left:.1} {bottom}H{right:.1}")) {}
        @let label = fitted(label, 13.0, right - left + 30.0);
        text.axis x=(tenth((left + right) / 2.0)) y=(bottom + 38.0) text-anchor="middle" textLength=(drawn_length(&label, 13.0)) lengthAdjust="spacingAndGlyphs" { (label) }
    }
}

/// Half of the first and of the last label of `scale`, which stick out past its ends.
fn overhangs(scale: &Scale) -> [f64; 2] {
    [scale.ticks.first(), scale.ticks.last()].map(|tick| 6.0 + tick.map_or(0.0, |(_, text)| width(text, 12.0) / 2.0))
}

pub fn chart(chart: &Chart, title: &str) -> Markup {
    let (xs, ys): (Vec<_>, Vec<_>) = chart.marks.iter().map(Mark::extent).unzip();
    let x = chart.x.scale(&xs.concat());
    let y = chart.y.scale(&ys.concat());
    let left = (28.0 + y.ticks.iter().map(|(_, text)| width(text, 12.0)).fold(0.0, f64::max)).max(overhangs(&x)[0]);
    let right = WIDTH - overhangs(&x)[1];
    let bottom = TOP + PLOT_HEIGHT;
    let place = |[across, up]: [f64; 2]| [(right - left) * x.share(across), PLOT_HEIGHT * (1.0 - y.share(up))];
    html! {
        svg.picture.chart viewBox=(format!("0 0 {WIDTH} {}", bottom + FOOT)) role="img" aria-label=(title) {
            @for (value, text) in &y.ticks {
                @let height = TOP + place([1.0, *value])[1];
                path.grid d=(format!("M{left:.1} {height:.1}H{right:.1}")) {}
                text.small x=(tenth(left - 6.0)) y=(tenth(height + 2.0)) text-anchor="end" textLength=(drawn_length(text, 12.0)) lengthAdjust="spacingAndGlyphs" { (text) }
            }
            @let label = fitted(&chart.y.label, 13.0, PLOT_HEIGHT + 15.0);
            text.axis transform=(format!("translate(15 {}) rotate(-90)", TOP + PLOT_HEIGHT / 2.0)) text-anchor="middle"
                textLength=(drawn_length(&label, 13.0)) lengthAdjust="spacingAndGlyphs" { (label) }
            (axis_across(&x, &chart.x.label, [left, right], bottom))
            // An inner picture clips what leaves the plot, with a margin for marks on its edge.
            @let size = [right - left + 16.0, PLOT_HEIGHT + 16.0].map(tenth);
            svg x=(tenth(left - 8.0)) y=(TOP - 8.0) width=(size[0]) height=(size[1]) viewBox=(format!("-8 -8 {} {}", size[0], size[1])) {
                @for mark in &chart.marks { (mark.draw(&place, right - left)) }
            }
        }
        (legend(chart.marks.iter().map(Mark::key)))
    }
}

pub fn bars(Bars { axis, bars, limit }: &Bars, title: &str) -> Markup {
    let values = bars.iter().flat_map(|bar| bar.value.into_iter().chain(bar.range.into_iter().flatten()));
    let scale = Scale::new(values.chain(limit.iter().map(|(_, value)| *value)).chain([0.0]), false, false);
    let [left, right] = [overhangs(&scale)[0], WIDTH - overhangs(&scale)[1]];
    let bottom = TOP + BAR_HEIGHT * bars.len() as f64;
    let place = |value: f64| left + (right - left) * scale.share(value).clamp(0.0, 1.0);
    let limit_mark = limit.as_ref().map(|(label, value)| Mark::Limit(label.clone(), *value));
    // Words that must be cut could read alike, so then the bars are numbered, and their words stand in full below.
    let labels: Vec<&str> = bars.iter().map(|bar| bar.label.as_str()).collect();
    let is_numbered = labels.iter().any(|label| fitted(label, 13.0, right - left) != printable(label));
    html! {
        svg.picture.bars viewBox=(format!("0 0 {WIDTH} {}", bottom + FOOT)) role="img" aria-label=(title) {
            (axis_across(&scale, axis, [left, right], bottom))
            @for (at, bar) in bars.iter().enumerate() {
                @let top = TOP + BAR_HEIGHT * at as f64;
                @let number = if is_numbered { format!("{}. ", at + 1) } else { String::new() };
                @let label = fitted(&(number + &bar.label), 13.0, right - left);
                text.halo x=(tenth(left + 3.0)) y=(top + 14.0) textLength=(drawn_length(&label, 13.0)) lengthAdjust="spacingAndGlyphs" { (label) }
                @if let Some(value) = bar.value.filter(|value| !value.is_nan()) {
                    @let [from, to] = [place(value.min(0.0)), place(value.max(0.0))];
                    rect.solid.c0 x=(tenth(from)) y=(top + 20.0) width=(tenth((to - from).max(1.5))) height="13" {}
                }
                @if let Some((_, value)) = limit {
                    path.line.limit stroke-dasharray="3 2" d=(format!("M{:.1} {}V{}", place(*value), top + 17.0, top + BAR_HEIGHT + 1.0)) {}
                }
                @if let Some([low, high]) = bar.range {
                    path.node d=(format!("M{0:.1} {2}v13m0-6.5H{1:.1}m0-6.5v13", place(low), place(high), top + 20.0)) {}
                }
            }
        }
        (legend(limit_mark.iter().map(Mark::key)))
        @if is_numbered { ol.names { @for label in shortened_apart(&labels, LONGEST_KEY) { li { (label) } } } }
    }
}
