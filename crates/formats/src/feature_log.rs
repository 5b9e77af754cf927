//! Reads logged features and next features, from a table or an `.npz` archive.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use surestep_model::{Fault, FeatureBatch, FeatureLog, Place, Watch};
use surestep_numeric::Matrix;

use crate::arrays::{Archive, Array};
use crate::input::unreadable;
use crate::{Held, Memory, Table, choose_from, normalize_header};

const MOST_FEATURES: usize = 1_024;
const ROWS_IN_A_BATCH: usize = 512;
const OPTIONAL: [&str; 3] = ["reward", "rho", "terminated"];

enum Source {
    Arrays(PathBuf),
    Table(Box<Table>),
    /// A table's batches as they were parsed, so that a second pass needs neither the text nor a seekable input.
    Saved {
        file: File,
        batches: Vec<usize>,
        width: usize,
    },
}

/// A file of transitions.
pub struct FeatureFile<'a> {
    source: Source,
    place: Place,
    memory: &'a Memory,
    columns: &'a [(String, String)],
    watch: &'a Watch,
    /// What the reader noticed.
    pub notes: Vec<String>,
}

fn blank(rows: usize, width: usize) -> FeatureBatch {
    FeatureBatch {
        features: Matrix::zeros(rows, width),
        next: Matrix::zeros(rows, width),
        rewards: vec![0.0; rows],
        ratios: vec![1.0; rows],
        rows: vec![0; rows],
    }
}

fn check_width(width: usize, place: &Place) -> Result<(), Fault> {
    if (1..=MOST_FEATURES).contains(&width) {
        Ok(())
    } else {
        Err(place.fault(format!("there are {width} features"), format!("give from 1 to {MOST_FEATURES}")))
    }
}

/// What is wrong with a `row` of arrays, if anything.
fn flaw(batch: &FeatureBatch, row: usize, ends: f64) -> Option<&'static str> {
    // 0·x is ±0 just when x is finite. Unlike a test of each value, this is vectorised.
    let is_finite = |values: &[f64]| values.iter().fold(0, |bits, x| bits | (0.0 * x).to_bits()) << 1 == 0;
    let checks = [
        (is_finite(batch.features.row(row)), "phi is not finite"),
        (is_finite(batch.next.row(row)), "next_phi is not finite"),
        (batch.rewards[row].is_finite(), "reward is not finite"),
        ((0.0..f64::INFINITY).contains(&batch.ratios[row]), "rho is negative or not finite"),
        (ends == 0.0 || ends == 1.0, "terminated is neither 0 nor 1"),
    ];
    checks.into_iter().find(|(holds, _)| !holds).map(|(_, cause)| cause)
}

impl<'a> FeatureFile<'a> {
    /// Opens a table or an `.npz` archive. `columns` pairs a role such as `rho` with the header or array that plays it.
    pub fn open(
        memory: &'a Memory,
        path: &Path,
        columns: &'a [(String, String)],
        watch: &'a Watch,
    ) -> Result<Self, Fault> {
        let is_archive = matches!(memory.0.get(path), Some(Held::Arrays(_)))
            || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"));
        let (place, source) = if is_archive {
            (Place::of(path.display()), Source::Arrays(path.to_owned()))
        } else {
            let table = memory.table(path, &|header| header.contains("phi_") || OPTIONAL.contains(&header))?;
            (table.file().clone(), Source::Table(Box::new(table)))
        };
        Ok(Self { source, place, memory, columns, watch, notes: Vec::new() })
    }

    /// The file.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The name that stands for each optional role among `names`. Others that may be meant as one are refused.
    fn optional_names(&mut self, names: Vec<String>) -> Result<[Option<String>; 3], Fault> {
        if let Some((role, _)) = self
            .columns
            .iter()
            .find(|(role, header)| !OPTIONAL.contains(&role.as_str()) || !names.contains(&normalize_header(header)))
        {
            return Err(Place::of("--column")
                .fault(format!("{role:?} is not a role, or its column is missing"), choose_from("", OPTIONAL)));
        }
        let name = |role: &str| {
            self.columns
                .iter()
                .rfind(|(known, _)| known == role)
                .map_or(role.to_owned(), |(_, header)| normalize_header(header))
        };
        let found = OPTIONAL.map(|role| Some(name(role)).filter(|name| names.contains(name)));
        let aliases = [
            &["rewards", "r"][..],
            &["ratio", "rhos", "importance_ratio", "importance_weight"],
            &["done", "dones", "terminal", "terminals", "terminations"],
        ];
        for ((role, aliases), _) in OPTIONAL.into_iter().zip(aliases).zip(&found).filter(|(_, found)| found.is_none()) {
            if let Some(name) = names.iter().find(|name| {
                aliases.contains(&name.as_str()) || strsim::damerau_levenshtein(name, role) <= role.len() / 4
            }) {
                return Err(self.place.fault(
                    format!("there is no {role:?}, and {name:?} may be meant as it"),
                    format!("pass --column {role}={name}, or rename it"),
                ));
            }
        }
        let defaults = ["every reward is 0", "every ratio is 1", "no transition ends its episode"];
        let assumed: Vec<&str> =
            defaults.into_iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(default, _)| default).collect();
        self.notes = Vec::from_iter(
            (!assumed.is_empty()).then(|| format!("The log does not say otherwise, so {}.", assumed.join(", and "))),
        );
        Ok(found)
    }

    fn read_table(&mut self, mut table: Table, visit: &mut dyn FnMut(&FeatureBatch)) -> Result<Source, Fault> {
        let numbers = table.headers().iter().filter_map(|header| {
            header.strip_prefix("next_").unwrap_or(header).strip_prefix("phi_")?.parse::<usize>().ok()
        });
        let (first, last) = (numbers.clone().min().unwrap_or(0).min(1), numbers.max().unwrap_or(0));
        let width = (last - first).saturating_add(1);
        check_width(width, &self.place)?;
        let pairs: Vec<(usize, usize)> = (first..=last)
            .map(|at| Ok((table.require(&format!("phi_{at}"))?, table.require(&format!("next_phi_{at}"))?)))
            .collect::<Result<_, Fault>>()?;
        let [reward, rho, terminated] = self
            .optional_names(table.headers().to_vec())?
            .map(|name| name.map(|name| table.require(&name)).transpose());
        let (reward, rho, terminated) = (reward?, rho?, terminated?);
        let unsaved = |error: io::Error| {
            Place::of(std::env::temp_dir().display())
                .fault(format!("the rows cannot be kept here: {error}"), "make room, or set TMPDIR")
        };
        let (mut saved, mut batches) = (BufWriter::new(tempfile::tempfile().map_err(unsaved)?), Vec::new());
        loop {
            let (mut features, mut next, mut batch) = (Vec::new(), Vec::new(), blank(0, width));
            while batch.rows.len() < ROWS_IN_A_BATCH && table.advance()? {
                let ends = terminated.map_or(Ok(false), |column| table.flag(column))?;
                for &(column, next_column) in &pairs {
                    features.push(table.number(column)?);
                    next.push(if ends { 0.0 } else { table.number(next_column)? });
                }
                let ratio = rho.map_or(Ok(1.0), |column| table.number(column))?;
                if let Some(column) = rho.filter(|_| ratio < 0.0) {
                    return Err(table.bad_cell(
                        column,
                        "is negative",
                        "give the target's probability over the behaviour's",
                    ));
                }
                batch.ratios.push(ratio);
                batch.rewards.push(reward.map_or(Ok(0.0), |column| table.number(column))?);
                batch.rows.push(table.line());
            }
            let count = batch.rows.len();
            if count == 0 {
                return Ok(Source::Saved {
                    file: saved.into_inner().map_err(|error| unsaved(error.into_error()))?,
                    batches,
                    width,
                });
            }
            let lines = batch.rows.iter().map(|&line| line as f64);
            features
                .iter()
                .chain(&next)
                .chain(&batch.rewards)
                .chain(&batch.ratios)
                .copied()
                .chain(lines)
                .try_for_each(|value: f64| saved.write_all(&value.to_le_bytes()))
                .map_err(unsaved)?;
            batches.push(count);
            visit(&FeatureBatch {
                features: Matrix::new(count, width, features),
                next: Matrix::new(count, width, next),
                ..batch
            });
            table.report_to(self.watch)?;
        }
    }

    fn read_arrays(&mut self, path: &Path, visit: &mut dyn FnMut(&FeatureBatch)) -> Result<(), Fault> {
        let mut archive = Archive::open(self.memory, path)?;
        let (features, next) = (archive.require(&["phi"])?, archive.require(&["next_phi"])?);
        let [count, width] = features.shape[..] else { return Err(features.misshapen("(transitions, features)")) };
        check_width(width, &self.place)?;
        if next.shape != features.shape {
            return Err(next.misshapen(&format!("({count}, {width})")));
        }
        let names = self.optional_names(archive.names.iter().map(|name| name.to_lowercase()).collect())?;
        let mut column = |name: String| {
            archive.require(&[&name]).and_then(|array| {
                if array.left() == count { Ok(array) } else { Err(array.misshapen(&format!("({count},)"))) }
            })
        };
        let mut optional: Vec<Option<Array>> =
            names.into_iter().map(|name| name.map(&mut column).transpose()).collect::<Result<_, _>>()?;
        let whole = |mut array: Array| Ok((array.is_column_major.then(|| array.read_all()).transpose()?, array));
        let mut matrices: Vec<(Option<Vec<f64>>, Array)> =
            [features, next].into_iter().map(whole).collect::<Result<_, Fault>>()?;
        let mut batch = blank(0, width);
        for first in (0..count).step_by(ROWS_IN_A_BATCH) {
            let rows = ROWS_IN_A_BATCH.min(count - first);
            batch = if batch.rows.len() == rows { batch } else { blank(rows, width) };
            batch.rows = (first as u64..).take(rows).collect();
            for ((whole, array), matrix) in matrices.iter_mut().zip([&mut batch.features, &mut batch.next]) {
                match whole {
                    Some(whole) => {
                        *matrix = Matrix::from_fn(rows, width, |row, at| whole[array.offset(&[first + row, at])])
                    }
                    None => array.read(matrix.entries_mut())?,
                }
            }
            let mut ends = vec![0.0; rows];
            for (array, values) in optional.iter_mut().zip([&mut batch.rewards, &mut batch.ratios, &mut ends]) {
                array.iter_mut().try_for_each(|array| array.read(values))?;
            }
            for (row, &ends) in ends.iter().enumerate() {
                if ends == 1.0 {
                    batch.next.row_mut(row).fill(0.0);
                }
                if let Some(cause) = flaw(&batch, row, ends) {
                    return Err(self.place.fault(
                        format!("{cause} in row {}, counted from 0", first + row),
                        "mend or remove that transition",
                    ));
                }
            }
            visit(&batch);
            self.watch.set(first as u64, count as u64);
            if self.watch.is_stopped() {
                return Err(self.place.fault("reading was interrupted", "run it again"));
            }
        }
        Ok(())
    }
}

impl FeatureLog for FeatureFile<'_> {
    fn for_each_batch(&mut self, visit: &mut dyn FnMut(&FeatureBatch)) -> Result<(), Fault> {
        self.source = match std::mem::replace(&mut self.source, Source::Arrays(PathBuf::new())) {
            Source::Table(table) => self.read_table(*table, visit)?,
            Source::Arrays(path) => self.read_arrays(&path, visit).map(|()| Source::Arrays(path))?,
            Source::Saved { mut file, batches, width } => {
                file.rewind().map_err(|error| unreadable(&self.place, error))?;
                for &count in &batches {
                    let mut bytes = vec![0; 8 * count * (2 * width + 3)];
                    file.read_exact(&mut bytes).map_err(|error| unreadable(&self.place, error))?;
                    let mut values = bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes);
                    let mut take = |length| values.by_ref().take(length).collect::<Vec<f64>>();
                    let [features, next] = [0; 2].map(|_| Matrix::new(count, width, take(count * width)));
                    visit(&FeatureBatch {
                        features,
                        next,
                        rewards: take(count),
                        ratios: take(count),
                        rows: take(count).into_iter().map(|line| line as u64).collect(),
                    });
                }
                Source::Saved { file, batches, width }
            }
        };
        Ok(())
    }
}
