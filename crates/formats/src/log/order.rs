//! Tells whether a log runs forwards or backwards in time.

use surestep_model::Fault;

use crate::Table;
use crate::roles::typed;

/// How often a sequence rose and fell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trend {
    last: Option<f64>,
    rises: u64,
    falls: u64,
}

impl Trend {
    #[inline]
    pub fn compare(&mut self, earlier: Option<f64>, later: Option<f64>) {
        if let (Some(earlier), Some(later)) = (earlier, later) {
            self.rises += u64::from(later > earlier);
            self.falls += u64::from(later < earlier);
        }
    }

    /// Adds the next value of the sequence.
    #[inline]
    pub fn follow(&mut self, value: Option<f64>) {
        self.compare(self.last, value);
        self.last = value;
    }

    /// Whether it clearly falls or clearly rises, if it does either. Durations and shuffled rows do neither.
    fn is_falling(&self) -> Option<bool> {
        (self.falls.max(self.rises) > 3 * self.falls.min(self.rises)).then_some(self.falls > self.rises)
    }
}

/// The signs of a log's direction.
#[derive(Debug, Default)]
pub struct Order {
    /// From one episode's first row to the next one's.
    pub episode_times: Trend,
    pub episode_numbers: Trend,
    /// From one row of an episode to its next.
    pub step_times: Trend,
    pub step_numbers: Trend,
}

impl Order {
    pub fn is_newest_first(&self) -> bool {
        let signs = [self.episode_times, self.step_numbers, self.step_times, self.episode_numbers];
        signs[0].is_falling().unwrap_or_else(|| signs.iter().any(|sign| sign.is_falling() == Some(true)))
    }

    /// Refuses a table whose episodes all run backwards in its column of `times`.
    pub fn require_steps_forwards(&mut self, table: &Table, times: usize) -> Result<(), Fault> {
        // Ten falls in a row are no accident of a column of durations.
        let Trend { rises: 0, falls: 10.., .. } = std::mem::take(&mut self.step_times) else { return Ok(()) };
        let header = &table.written_headers()[times];
        Err(table.file().fault(
            format!("the column {header:?} falls within each episode, so the steps would be read backwards"),
            format!(
                "sort the log oldest first, or add a step column; only if it is no time, pass `--ignore {}`",
                typed(header)
            ),
        ))
    }
}

/// A number that rises with the time in this cell, which is a number or a date with its year first.
#[inline]
pub fn instant(table: &Table, column: usize) -> Option<f64> {
    table.plain_number(column).or_else(|| {
        let text = table.text(column).as_bytes();
        let starts_with_year = text.get(..4)?.iter().all(u8::is_ascii_digit);
        // The digits down to the millisecond, as a decimal fraction.
        let digits = text.iter().filter(|byte| byte.is_ascii_digit()).skip(2).take(15);
        let places = std::iter::successors(Some(1e14), |place| Some(place / 10.0));
        starts_with_year.then(|| digits.zip(places).map(|(digit, place)| f64::from(digit - b'0') * place).sum())
    })
}
