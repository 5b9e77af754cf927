//! Charts as SVG. They are narrow enough for a phone, and take their colours from the page.

mod scale;
mod svg;

pub(crate) use svg::{bars, chart, colour, dashes, legend, line_sample, points, tenth};

/// One axis.
#[derive(Clone, Debug)]
pub struct Axis {
    label: String,
    is_logarithmic: bool,
    is_whole: bool,
    included: Vec<f64>,
    bounds: [f64; 2],
}

impl Axis {
    /// An even axis around the data.
    pub fn linear(label: impl Into<String>) -> Self {
        let bounds = [f64::NEG_INFINITY, f64::INFINITY];
        Self { label: label.into(), is_logarithmic: false, is_whole: false, included: Vec::new(), bounds }
    }

    /// An axis that is logarithmic wherever the data span enough for that.
    pub fn logarithmic(label: impl Into<String>) -> Self {
        Self { is_logarithmic: true, ..Self::linear(label) }
    }

    /// With ticks at whole numbers only.
    pub fn counting(self) -> Self {
        Self { is_whole: true, ..self }
    }

    /// Reaching at least to these `values`.
    pub fn including(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { included: values.into_iter().collect(), ..self }
    }

    /// Following the data no further than about these `bounds`.
    pub fn within(self, bounds: [f64; 2]) -> Self {
        Self { bounds, ..self }
    }
}

/// Something drawn on a chart, with its words in the legend. A number picks a colour and a line style.
#[derive(Clone, Debug)]
pub enum Mark {
    /// Points in order. A few are also dotted.
    Line(usize, String, Vec<[f64; 2]>),
    /// Points on their own.
    Dots(usize, String, Vec<[f64; 2]>),
    /// A point that is singled out.
    Ring(String, [f64; 2]),
    /// At each x, the range between two y.
    Band(usize, String, Vec<[f64; 3]>),
    /// Columns from one x to another, with a height.
    Columns(usize, String, Vec<[f64; 3]>),
    /// A limit on y.
    Limit(String, f64),
    /// One value of x.
    Moment(String, f64),
    /// Everything left of this x is bad.
    BadLeftOf(String, f64),
}

/// Marks on two axes.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The axis across.
    pub x: Axis,
    /// The axis up.
    pub y: Axis,
    /// The marks, from back to front.
    pub marks: Vec<Mark>,
}

/// One labelled value, if it has one.
#[derive(Clone, Debug)]
pub struct Bar {
    /// Its words, which include the value.
    pub label: String,
    /// The value.
    pub value: Option<f64>,
    /// Bounds on it.
    pub range: Option<[f64; 2]>,
}

/// Values from zero along one axis.
#[derive(Clone, Debug)]
pub struct Bars {
    /// What the values are.
    pub axis: String,
    /// The values.
    pub bars: Vec<Bar>,
    /// A limit on them, with its words.
    pub limit: Option<(String, f64)>,
}
