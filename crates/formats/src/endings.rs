//! The column that says where episodes end, which every kind of table may have in either sense.

use surestep_model::Fault;

use crate::lookalike::{CONTINUATION, ENDING};
use crate::roles::{Roles, typed};
use crate::table::{Table, Use};

/// The column of `terminated`, or of its opposite `continues`.
#[derive(Clone, Copy)]
pub struct Endings {
    pub column: usize,
    /// The truth value that marks an ending.
    pub mark: bool,
    /// Whether it came under another name, such as `done`, which often includes time limits.
    pub is_mapped: bool,
}

impl Endings {
    /// Whether the current row is terminated, and whether the column `truncated` is true.
    #[inline(always)]
    pub fn read_with_truncation(
        endings: Option<Self>,
        truncated: Option<usize>,
        table: &Table,
    ) -> Result<(bool, bool), Fault> {
        let truncated = truncated.map_or(Ok(false), |column| table.flag(column))?;
        // A column such as `done` is true at a time limit too, after which costs are still possible.
        let may_be_time_limit = truncated && endings.is_some_and(|endings| endings.is_mapped);
        Ok((Self::read(endings, table)? && !may_be_time_limit, truncated))
    }

    /// Finds the column. Without one, any that looks like it is put in doubt.
    pub fn find(roles: &mut Roles<'_>) -> Result<Option<Self>, Fault> {
        let mut senses = [("terminated", true), ("continues", false)];
        senses.sort_by_key(|(role, _)| !roles.is_mapped(role));
        for (role, mark) in senses {
            if let Some(column) = roles.find(role, Use::Value)? {
                let is_mapped = roles.is_mapped(role) || crate::normalize_header(roles.name(column)) != role;
                return Ok(Some(Self { column, mark, is_mapped }));
            }
        }
        for (likeness, role, mark) in [(&ENDING, "terminated", true), (&CONTINUATION, "continues", false)] {
            roles.doubt(likeness, move |name| {
                format!(
                    "if it is {mark} just where an episode ends by itself, and not where a time limit cuts it off, \
                     pass `--column {role}={}`",
                    typed(name)
                )
            });
        }
        Ok(None)
    }

    /// Whether the current row of `table` ends its episode.
    #[inline(always)]
    pub fn read(endings: Option<Self>, table: &Table) -> Result<bool, Fault> {
        endings.map_or(Ok(false), |endings| Ok(table.flag(endings.column)? == endings.mark))
    }
}
