//! Values to positions along an axis, with round ticks.

const MOST_TICKS: f64 = 6.0;

pub struct Scale {
    is_logarithmic: bool,
    /// The ends, as logarithms if the scale is logarithmic.
    ends: [f64; 2],
    /// Each tick's value and label.
    pub ticks: Vec<(f64, String)>,
}

/// Whether a value can be placed. Beyond this size, differences overflow.
pub fn is_drawable(value: f64) -> bool {
    value.abs() < 1e300
}

fn power_label(exponent: i32) -> String {
    let raised = |digit: char| digit.to_digit(10).and_then(|at| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(at as usize)).unwrap_or('⁻');
    if (-2..=3).contains(&exponent) {
        label(10f64.powi(exponent))
    } else {
        "10".chars().chain(exponent.to_string().chars().map(raised)).collect()
    }
}

fn label(value: f64) -> String {
    let rounded = |value: f64| format!("{value:.5e}").parse().unwrap_or(value) + 0.0;
    let text = match rounded(value).abs() {
        0.0 | 1e-4..1e4 => rounded(value).to_string(),
        1e4..1e6 => format!("{}k", rounded(value / 1e3)),
        1e6..1e9 => format!("{}M", rounded(value / 1e6)),
        _ => format!("{:e}", rounded(value)),
    };
    text.replace('-', "−")
}

impl Scale {
    /// A scale around `values`. It is logarithmic if that is `wanted`, and the positive values span a factor of 20.
    pub fn new(values: impl Iterator<Item = f64> + Clone, wanted: bool, is_whole: bool) -> Self {
        let span = |least: f64| {
            let kept = values.clone().filter(|&value| is_drawable(value) && value > least);
            kept.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
        };
        match (span(1e-300), span(f64::NEG_INFINITY)) {
            ([low, high], _) if wanted && high > 20.0 * low => Self::logarithmic(low, high),
            (_, [low, high]) if low <= high => Self::linear(low, high, is_whole),
            _ => Self::linear(0.0, 1.0, is_whole),
        }
    }

    fn logarithmic(low: f64, high: f64) -> Self {
        let ends = [(low.log10() + 1e-9).floor(), (high.log10() - 1e-9).ceil()];
        let stride = ((ends[1] - ends[0]) / MOST_TICKS).ceil() as i32;
        let exponents = (ends[0] as i32..=ends[1] as i32).filter(|exponent| exponent % stride == 0);
        Self { is_logarithmic: true, ends, ticks: exponents.map(|it| (10f64.powi(it), power_label(it))).collect() }
    }

    fn linear(low: f64, high: f64, is_whole: bool) -> Self {
        let size = low.abs().max(high.abs());
        let least = if size > 1e-290 { 1e-2 * size } else { 1.0 };
        let slack = (least - (high - low)).max(0.0) / 2.0;
        let low = if low == 0.0 { low } else { low - slack };
        let high = high + slack;
        let rough = ((high - low) / (MOST_TICKS - 1.0)).max(is_whole.into());
        let unit = 10f64.powf(rough.log10().floor());
        let step =
            unit * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * unit >= rough * (1.0 - 1e-9)).unwrap_or(10.0);
        let [first, last] = [(low / step + 1e-9).floor(), (high / step - 1e-9).ceil()];
        let ticks = (first as i32..=last as i32).map(|at| f64::from(at) * step).map(|value| (value, label(value)));
        Self { is_logarithmic: false, ends: [first * step, last * step], ticks: ticks.collect() }
    }

    /// How far along the axis `value` is, from 0 to 1. One that is beyond an end is kept within reach of it.
    pub fn share(&self, value: f64) -> f64 {
        let position = if self.is_logarithmic { value.max(0.0).log10() } else { value };
        ((position - self.ends[0]) / (self.ends[1] - self.ends[0])).clamp(-20.0, 20.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_gets_a_few_distinct_ticks_around_it() {
        let sizes = [0.0, 1e-280, 3e-7, 0.05, 1.0, 1.000_000_1, 25.0, 1_714.0, 9.9e6, 4e280];
        let values = || sizes.into_iter().chain(sizes.map(|size| -size));
        for (pair, wanted) in values().flat_map(|a| values().flat_map(move |b| [([a, b], false), ([a, b], true)])) {
            let scale = Scale::new(pair.into_iter(), wanted, false);
            assert!((2..=8).contains(&scale.ticks.len()), "{pair:?}: {:?}", scale.ticks);
            assert!(scale.ticks.windows(2).all(|two| two[0].1 != two[1].1), "{:?}", scale.ticks);
            assert!(pair.iter().all(|&value| (-1e-6..=1.0 + 1e-6).contains(&scale.share(value))), "{pair:?}");
        }
    }
}
