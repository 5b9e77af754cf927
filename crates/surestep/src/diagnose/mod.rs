//! `diagnose`: whether TD diverges on the logged features of a linear critic.

pub(crate) mod advice;

use serde_json::Value;
use surestep_formats::{FeatureFile, Input, Reading, ignored_note};
use surestep_model::{Faults, Watch};
use surestep_numeric::{Evidence, Number, Rational, short};
use surestep_report::{Figure, Summary};
use surestep_stability::Verdict;
use surestep_stability::logged::{self, DenseLimits, Diagnosis, Remedy, RemedyKind};

use self::advice::{SCOPE, doubling, recommendation, why_undecided};
use crate::options::{Options, Range, TableOptions, options};
use crate::{Answer, Spelling, Status, pages, records, words};

const TOO_CLOSE: &str = "It is too close to the edge of stability to call: rounding, or the noise in single-precision \
                         features, could tip it either way. At discount 1, look for states from which the log reaches \
                         no ending. If features differ hugely in size, or have large offsets, centre and rescale them.";

options! {
    /// The options of [`diagnose`].
    pub struct DiagnoseOptions {
        /// The discount, which has no default
        pub discount: Option<Rational> = required().shown_as("G").within(Range::Share);
        /// Also tell in how many steps of this size the weights double
        pub step_size: Option<Rational> = shown_as("A").within(Range::Above(0));
        /// How often to resample the log (default: 200, or fewer with many features)
        pub resamples: Option<usize> = shown_as("N");
        /// The seed of the resampling
        pub seed: u64 = shown_as("N").by_default("0");
        /// Which columns to read
        pub tables: TableOptions;
    }
    heading "Options"
}

/// The verdicts on one log.
#[derive(Clone, Debug)]
pub struct Diagnosed {
    /// The log.
    pub source: String,
    /// What was found.
    pub diagnosis: Diagnosis,
    /// The step size that was asked about.
    pub step_size: Option<f64>,
    /// The actions that block the features, in the order of their blocks.
    pub actions: Vec<String>,
    /// What the reader noticed.
    pub notes: Vec<String>,
    /// The columns or arrays that play no part.
    pub ignored: Vec<String>,
}

/// Diagnoses a table or an `.npz` archive.
///
/// # Errors
/// If an option is missing or faulty, or the log is faulty, empty or has a column in doubt.
pub fn diagnose(log: impl Into<Input>, options: &DiagnoseOptions, watch: &Watch) -> Result<Diagnosed, Faults> {
    diagnose_in(&options.tables.reading(), &log.into(), options, watch)
}

pub(crate) fn diagnose_in(
    reading: &Reading,
    log: &Input,
    options: &DiagnoseOptions,
    watch: &Watch,
) -> Result<Diagnosed, Faults> {
    options.validate()?;
    let discount = options.discount.as_ref().map_or(f64::NAN, Number::to_double);
    let mut file = FeatureFile::open(reading, log, watch)?;
    let place = file.place().clone();
    let DiagnoseOptions { resamples, seed, .. } = *options;
    let mut sparse = file.sparse()?;
    let diagnosis = match &mut sparse {
        Some(rows) => logged::diagnose_sparse(rows, &place, discount, resamples, seed, DenseLimits::default())?,
        None => logged::diagnose(&mut file, &place, discount, resamples, seed)?,
    };
    if resamples.is_some_and(|count| count > 0) && diagnosis.resampling.is_none() {
        file.notes.push("With more than 1,024 features that occur, --resamples has no effect.".to_owned());
    }
    reading.require_all_used()?;
    let ignored = reading.take_ignored();
    let notes = file.notes.into_iter().chain(ignored_note(&ignored)).collect();
    Ok(Diagnosed {
        source: place.source.to_string(),
        diagnosis,
        step_size: options.step_size.as_ref().map(Number::to_double),
        actions: sparse.map_or(Vec::new(), |rows| rows.actions),
        notes,
        ignored,
    })
}

fn remedy_row(remedy: &Remedy) -> [String; 4] {
    let moved = |shift: Option<[f64; 2]>, otherwise: &str| match shift.filter(|[_, size]| *size > 0.0) {
        Some([shift, size]) if shift < size => format!("values of size {} move by {}", short(size), short(shift)),
        Some(_) => "worse than predicting 0".to_owned(),
        None => otherwise.to_owned(),
    };
    let (fix, answer) = match remedy.kind {
        RemedyKind::Ridge { least, ridge, shift } => {
            (format!("Ridge {} (the least is {})", short(ridge), short(least)), moved(shift, "shrinks towards 0"))
        }
        RemedyKind::Normalize { shift } if remedy.verdict == Verdict::Converges => {
            ("Feature vectors of length 1".to_owned(), moved(shift, "another fit"))
        }
        RemedyKind::Normalize { .. } => ("Feature vectors of length 1".to_owned(), "another fit".to_owned()),
        RemedyKind::Gradient => ("GTD2 with η = 1".to_owned(), "the same".to_owned()),
        RemedyKind::TargetNetwork { .. } => ("A slow target network".to_owned(), "the same".to_owned()),
    };
    [fix, remedy.verdict.label().to_owned(), remedy.safe_step_size.map_or(String::new(), short), answer]
}

impl Answer for Diagnosed {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let Diagnosis {
            transitions,
            features: count,
            occurring,
            rank,
            obstacle,
            stability,
            safe_step_size,
            fitted,
            lstd,
            driving_rows,
            remedies,
            resampling,
        } = &self.diagnosis;
        let independent = match rank {
            Some(rank) if rank < count => format!(", {rank} of them independent"),
            None if occurring < count => format!(", {occurring} of which occur"),
            _ => String::new(),
        };
        let mut summary = Summary::new(format!(
            "{}: {}, {}{independent}",
            self.source,
            words::counted(*transitions, "transition"),
            words::counted(*count as u64, "feature")
        ));
        let headline = |subject: &str, verdict: Verdict| {
            format!("{subject} {}{}", if verdict == Verdict::Undecided { "is " } else { "" }, verdict.label())
        };
        let resampled = |verdict: Verdict, count: fn(&logged::Resampling) -> usize| {
            resampling.filter(|_| verdict != Verdict::Undecided).map_or(String::new(), |it| {
                format!(" It diverges on {} of {}.", count(&it), words::counted(it.resamples as u64, "resample"))
            })
        };
        summary.verdict(
            headline("TD", stability.verdict),
            Evidence::Numerical.label(),
            Status::from(stability.verdict).tone(),
        );
        let what = match (stability.growth_rate, safe_step_size) {
            (Some(rate), _) => format!(
                "A smaller step will not help: the weights end up growing by a factor of at least 1 + {}α in each step of size α.",
                short(rate)
            ),
            (_, Some(step_size)) => format!(
                "If your run explodes, a smaller step helps: {} is safe for sampled updates.",
                short(*step_size)
            ),
            _ if stability.verdict == Verdict::Converges => "If your run explodes, a smaller step helps. No safe step size for sampled updates could be confirmed, so find one by a sweep.".to_owned(),
            _ => obstacle.map_or(TOO_CLOSE.to_owned(), why_undecided),
        };
        summary.text(what + &resampled(stability.verdict, |it| it.td_diverges));
        self.step_size.into_iter().for_each(|step_size| summary.text(doubling(&self.diagnosis, step_size)));
        if !driving_rows.is_empty() {
            let rows: Vec<String> =
                driving_rows.iter().take(5).map(|(row, share)| format!("{row} ({})", words::percent(*share))).collect();
            summary.text(format!("These rows push hardest in the unstable direction: {}.", rows.join(", ")));
        }
        if !remedies.is_empty() {
            summary.table(["Fix", "Verdict", "Safe step size", "The answer"], remedies.iter().map(remedy_row));
        }
        summary.verdict(
            headline("Fitted evaluation", fitted.verdict),
            Evidence::Numerical.label(),
            Status::from(fitted.verdict).tone(),
        );
        let round = match (fitted.spectral_radius, obstacle) {
            (Some(radius), _) => format!(" Each round scales the error by about {}.", short(radius)),
            (_, Some(obstacle)) if stability.verdict != Verdict::Undecided => format!(" {}", why_undecided(*obstacle)),
            _ => String::new(),
        };
        summary.text(format!(
            "This is also the limit of a slow target network.{round}{}",
            resampled(fitted.verdict, |it| it.fitted_diverges)
        ));
        lstd.iter().for_each(|weights| {
            summary.text(format!(
                "The LSTD solution is w = {}.",
                words::vector(&weights.iter().map(surestep_numeric::Figure::of).collect::<Vec<_>>())
            ))
        });
        if stability.verdict != Verdict::Converges {
            summary.text(recommendation(&self.diagnosis));
        }
        self.notes.iter().for_each(|note| summary.text(note));
        summary.text(SCOPE);
        summary
    }

    fn advice(&self) -> Vec<String> {
        let warning = (self.diagnosis.fitted.verdict == Verdict::Diverges)
            .then(|| "Do not count on a target network: fitted evaluation diverges here.".to_owned());
        [recommendation(&self.diagnosis)].into_iter().chain(warning).collect()
    }

    fn figures(&self) -> Vec<Figure> {
        pages::spectrum::figures(&self.diagnosis)
    }

    fn status(&self) -> Status {
        Status::from(self.diagnosis.stability.verdict).max(self.diagnosis.fitted.verdict.into())
    }
}
