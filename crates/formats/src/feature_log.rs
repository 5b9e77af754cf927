//! Reads logged features and next features, from a table or an `.npz` archive.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use surestep_model::{Fault, Faults, FeatureBatch, FeatureLog, Place, Watch};
use surestep_numeric::Matrix;

use crate::arrays::{Archive, Array};
use crate::bytes::{unreadable, unsaved};
use crate::endings::Endings;
use crate::feature_layout::{self, FeatureLayout, MOST_ACTIVE, check_width};
use crate::input::Held;
use crate::roles::Roles;
use crate::sparse_features::{self, SparseFile};
use crate::{Input, Reading, Table};

const ROWS_IN_A_BATCH: usize = 512;

enum Source<'a> {
    Arrays(Archive, FeatureLayout),
    Table(Box<(Table, Roles<'a>)>, FeatureLayout),
    /// While it is being read, and after that failed.
    Taken,
    /// A table's batches as they were parsed, so that a second pass needs neither the text nor a seekable input.
    Saved {
        file: File,
        batches: Vec<usize>,
        width: usize,
    },
}

/// A file of transitions.
pub struct FeatureFile<'a> {
    source: Source<'a>,
    place: Place,
    watch: &'a Watch,
    /// What the reader noticed.
    pub notes: Vec<String>,
}

/// Tells `watch` how far reading has come, and fails if it asks to stop.
pub(crate) fn report(watch: &Watch, place: &Place, done: u64, total: u64) -> Result<(), Fault> {
    watch.set(done, total);
    if watch.is_stopped() {
        return Err(place.interrupted("reading"));
    }
    Ok(())
}

pub(crate) fn read_ratio(table: &mut Table, rho: Option<usize>) -> Result<f64, Fault> {
    let Some(column) = rho else { return Ok(1.0) };
    match table.number(column)? {
        ..0.0 => Err(table.bad_cell(column, "is negative", "give the target's probability over the behaviour's")),
        ratio => Ok(ratio),
    }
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

/// What is wrong with a `row` of arrays, if anything.
fn flaw(batch: &FeatureBatch, row: usize, ends: f64) -> Option<&'static str> {
    // 0·x is ±0 just when x is finite. Unlike a test of each value, this is vectorised.
    let is_finite = |values: &[f64]| values.iter().fold(0, |bits, x| bits | (0.0 * x).to_bits()) << 1 == 0;
    let checks = [
        (is_finite(batch.features.row(row)), "phi is not finite"),
        (is_finite(batch.next.row(row)), "next_phi is not finite"),
        (batch.rewards[row].is_finite(), "reward is not finite"),
        ((0.0..f64::INFINITY).contains(&batch.ratios[row]), "rho is negative or not finite"),
        (ends == 0.0 || ends == 1.0, "the ending is neither 0 nor 1"),
    ];
    checks.into_iter().find(|(holds, _)| !holds).map(|(_, cause)| cause)
}

impl<'a> FeatureFile<'a> {
    /// Opens a table or an `.npz` archive.
    pub fn open(reading: &'a Reading, input: &Input, watch: &'a Watch) -> Result<Self, Faults> {
        let (place, assumed, source) = if matches!(input.held, Some(Held::Arrays(_))) || input.extension() == "npz" {
            let archive = reading.archive(input)?;
            let mut roles = Roles::of_arrays(reading, &input.place(), &archive.names, feature_layout::is_role)?;
            let layout = FeatureLayout::of_arrays(&mut roles)?;
            roles.settle_arrays()?;
            (input.place(), layout.assumed(), Source::Arrays(archive, layout))
        } else {
            let mut table = reading.table(input, &feature_layout::is_role)?;
            let mut roles = Roles::of_table(reading, &table, feature_layout::is_role)?;
            let layout = FeatureLayout::of_table(&mut roles, table.file())?;
            roles.settle(&mut table, &[])?;
            (table.file().clone(), layout.assumed(), Source::Table(Box::new((table, roles)), layout))
        };
        Ok(Self { source, place, watch, notes: assumed.into_iter().collect() })
    }

    /// Reads the log as sparse rows, if it is stored so, is wide, or has actions. Otherwise it is read in batches.
    pub fn sparse(&mut self) -> Result<Option<SparseFile<'a>>, Faults> {
        let file = match &mut self.source {
            Source::Table(opened, layout) if layout.plain().is_none() => {
                let (table, roles) = &mut **opened;
                let file = sparse_features::of_table(table, layout, self.watch)?;
                roles.settle_late_keys(table)?;
                file
            }
            Source::Arrays(archive, layout) => {
                let plain = layout.plain().map(|[now, _]| archive.array(now[0])).transpose()?;
                if plain.is_some_and(|array| array.shape.get(1).is_none_or(|&width| width <= MOST_ACTIVE)) {
                    return Ok(None);
                }
                sparse_features::of_arrays(archive, layout, self.watch)?
            }
            _ => return Ok(None),
        };
        self.notes.extend(file.blocking_note().into_iter().chain(file.never_taken_note()));
        Ok(Some(file))
    }

    fn plain<'b>(&self, layout: &'b FeatureLayout) -> Result<[&'b [usize]; 2], Fault> {
        layout.plain().ok_or_else(|| self.place.fault("this log has no dense batches", "read it as sparse rows"))
    }

    /// The file.
    pub fn place(&self) -> &Place {
        &self.place
    }

    fn read_table(
        &self,
        (mut table, roles): (Table, Roles<'_>),
        layout: &FeatureLayout,
        visit: &mut dyn FnMut(&FeatureBatch),
    ) -> Result<Source<'a>, Faults> {
        let [columns, next_columns] = self.plain(layout)?;
        let FeatureLayout { reward, rho, endings, .. } = *layout;
        let width = columns.len();
        let (mut saved, mut batches) = (BufWriter::new(tempfile::tempfile().map_err(unsaved)?), Vec::new());
        loop {
            let (mut features, mut next, mut batch) = (Vec::new(), Vec::new(), blank(0, width));
            while batch.rows.len() < ROWS_IN_A_BATCH && table.advance()? {
                let ends = Endings::read(endings, &table)?;
                for (&column, &next_column) in columns.iter().zip(next_columns) {
                    features.push(table.number(column)?);
                    next.push(if ends { 0.0 } else { table.number(next_column)? });
                }
                batch.ratios.push(read_ratio(&mut table, rho)?);
                batch.rewards.push(reward.map_or(Ok(0.0), |column| table.number(column))?);
                batch.rows.push(table.line());
            }
            let count = batch.rows.len();
            if count == 0 {
                roles.settle_late_keys(&table)?;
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

    fn read_arrays(
        &self,
        archive: &mut Archive,
        layout: &FeatureLayout,
        visit: &mut dyn FnMut(&FeatureBatch),
    ) -> Result<(), Faults> {
        let [features, next] = self.plain(layout)?.map(|arrays| archive.array(arrays[0]));
        let (features, next) = (features?, next?);
        let [count, width] = features.shape[..] else {
            return Err(features.misshapen("(transitions, features)").into());
        };
        check_width(width, &self.place)?;
        if next.shape != features.shape {
            return Err(next.misshapen(&format!("({count}, {width})")).into());
        }
        let mut column = |at: usize| {
            archive.array(at).and_then(|array| {
                if array.left() == count { Ok(array) } else { Err(array.misshapen(&format!("({count},)"))) }
            })
        };
        let optional = [layout.reward, layout.rho, layout.endings.map(|endings| endings.column)];
        let mut optional: Vec<Option<Array>> =
            optional.into_iter().map(|at| at.map(&mut column).transpose()).collect::<Result<_, _>>()?;
        let ending_mark = layout.endings.map(|endings| f64::from(endings.mark));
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
                if Some(ends) == ending_mark {
                    batch.next.row_mut(row).fill(0.0);
                }
                if let Some(cause) = flaw(&batch, row, ends) {
                    let cause = format!("{cause} in row {}, counted from 0", first + row);
                    return Err(self.place.fault(cause, "correct that transition").into());
                }
            }
            visit(&batch);
            report(self.watch, &self.place, first as u64, count as u64)?;
        }
        Ok(())
    }
}

impl FeatureLog for FeatureFile<'_> {
    fn for_each_batch(&mut self, visit: &mut dyn FnMut(&FeatureBatch)) -> Result<(), Faults> {
        self.source = match std::mem::replace(&mut self.source, Source::Taken) {
            Source::Taken => Source::Taken,
            Source::Table(opened, layout) => self.read_table(*opened, &layout, visit)?,
            Source::Arrays(mut archive, layout) => {
                self.read_arrays(&mut archive, &layout, visit).map(|()| Source::Arrays(archive, layout))?
            }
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
