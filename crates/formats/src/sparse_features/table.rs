//! Sparse rows from a table.

use surestep_model::{Fault, SparseTransition, Watch};

use super::{ROWS_BETWEEN_REPORTS, SparseFile, Spool, feature_at};
use crate::Table;
use crate::endings::Endings;
use crate::feature_layout::{FeatureLayout, Stored};
use crate::feature_log::read_ratio;

const WRITE_INDICES: &str = "write the indices of the features that are 1, as in [3, 70, 131]";

fn read_features(table: &mut Table, stored: &Stored, entries: &mut Vec<(usize, f64)>) -> Result<(), Fault> {
    match *stored {
        Stored::Values(ref columns) => {
            for (at, &column) in columns.iter().enumerate() {
                entries.extend(Some((at, table.number(column)?)).filter(|(_, value)| *value != 0.0));
            }
        }
        Stored::Active(column) => {
            let bad = |cause: &str| table.bad_cell(column, cause, WRITE_INDICES);
            for entry in crate::table::entries(table.text(column)).ok_or_else(|| bad("is not a list"))? {
                let index = entry.parse().map_err(|_| bad("has an entry that is not a number"))?;
                entries.push((feature_at(index).map_err(|cause| bad(&cause))?, 1.0));
            }
        }
        Stored::Compressed(_) => unreachable!("only arrays are compressed"),
    }
    Ok(())
}

pub fn of_table<'a>(table: &mut Table, layout: &FeatureLayout, watch: &'a Watch) -> Result<SparseFile<'a>, Fault> {
    let width = if let Stored::Values(columns) = &layout.sides[0] { columns.len() } else { 0 };
    let mut spool = Spool::new(table.file(), width)?;
    let mut row = SparseTransition::default();
    while table.advance()? {
        let ends = Endings::read(layout.endings, table)?;
        let mut actions = [0; 2];
        row.features.clear();
        row.next.clear();
        for (side, entries) in [&mut row.features, &mut row.next].into_iter().enumerate().take(if ends { 1 } else { 2 })
        {
            read_features(table, &layout.sides[side], entries)?;
            if let Some(columns) = layout.actions {
                actions[side] = spool.action(&table.name(columns[side])?, side)?;
            }
        }
        row.ratio = read_ratio(table, layout.rho)?;
        row.reward = layout.reward.map_or(Ok(0.0), |column| table.number(column))?;
        row.row = table.line();
        spool.add(&mut row, actions)?;
        if spool.rows % ROWS_BETWEEN_REPORTS == 0 {
            table.report_to(watch)?;
        }
    }
    spool.finish(watch)
}
