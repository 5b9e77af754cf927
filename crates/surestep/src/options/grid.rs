//! The values of one parameter in a sweep.

use surestep_formats::Value;
use surestep_numeric::Number;

use super::values::{Misfit, OptionValue, number, text};
use super::{Arity, Range, ValueKind};

const LARGEST_EXPONENT: i32 = 1_000;

/// Numbers, which a user may write as `0.1,0.01` or `2^-18..2^0`.
#[derive(Clone, Debug, PartialEq)]
pub struct List(pub Vec<f64>);

impl List {
    /// Each number once, in order.
    pub(crate) fn distinct(&self) -> Vec<f64> {
        let mut seen = std::collections::HashSet::new();
        self.0.iter().copied().filter(|number| seen.insert((number + 0.0).to_bits())).collect()
    }
}

/// A power such as `2^-3`.
#[derive(Clone, Copy)]
struct Power {
    base: f64,
    exponent: i32,
}

impl Power {
    fn parse(text: &str) -> Option<Self> {
        let (base, exponent) = text.split_once('^')?;
        let exponent = exponent.trim().parse().ok().filter(|it| (-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(it))?;
        Some(Self { base: number(base).ok()?.to_double(), exponent })
    }

    /// A power of ten is the double that its decimal is, which `powi` can miss.
    fn value(self) -> f64 {
        let decimal = (self.base == 10.0).then(|| format!("1e{}", self.exponent).parse().ok()).flatten();
        decimal.unwrap_or_else(|| self.base.powi(self.exponent))
    }
}

fn numbers(item: &str) -> Result<Vec<f64>, Misfit> {
    let Some((from, to)) = item.split_once("..") else {
        let single =
            Power::parse(item).map_or_else(|| number(item).map(|it| it.to_double()), |power| Ok(power.value()));
        return single.map(|number| vec![number]);
    };
    let (from, to) = (Power::parse(from).zip(Power::parse(to)).filter(|(from, to)| from.base == to.base))
        .ok_or_else(|| Misfit::of(&item.into(), "a range joins two powers of one base, as in 2^-18..2^0"))?;
    let exponents = from.exponent.min(to.exponent)..=from.exponent.max(to.exponent);
    Ok(exponents.map(|exponent| Power { exponent, ..from }.value()).collect())
}

impl OptionValue for List {
    fn kind() -> ValueKind {
        ValueKind::Grid
    }

    fn read(value: &Value, _: Arity) -> Result<Self, Misfit> {
        let items = if let Value::List(items) = value { &items[..] } else { std::slice::from_ref(value) };
        let mut all = Vec::new();
        for item in items {
            for part in text(item, "give a number, or a list of them")?.split(',') {
                all.extend(numbers(part)?);
            }
        }
        Ok(Self(all))
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    fn is_within(&self, range: Range) -> bool {
        !self.0.is_empty() && self.0.iter().all(|number| number.is_finite() && range.holds(number))
    }
}
