//! An INSERT that replaces rows, as a DELETE of the old ones and an INSERT of its query's.

use super::assign::Resolver;
use crate::error::{Rejection, SqlState};
use crate::sql::{Action, Assignment, Columns, Expr, Name, Replace, Replaced, quote};
use crate::table::Table;

pub const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";

/// Whether Spark would replace only the partitions that get rows. It can do that while it reads them.
pub fn overwrites_dynamically(replace: &Replace, table: &Table, session_mode: Option<&str>) -> bool {
    matches!(&replace.replaced, Replaced::Partitions(values) if leaves_unfilled_partitions(values, table, session_mode))
}

/// [`overwrites_dynamically`], for an overwrite whose `PARTITION` clause has these `values`.
pub fn leaves_unfilled_partitions(values: &[Assignment], table: &Table, session_mode: Option<&str>) -> bool {
    let mode = table.option("partitionOverwriteMode").or(session_mode);
    values.len() < table.partition_by.len()
        && (table.is_hive() || mode.is_some_and(|mode| mode.trim().eq_ignore_ascii_case("dynamic")))
}

impl Resolver<'_> {
    /// The condition for the old rows to delete. `None` if all are deleted.
    pub fn replaced(&self, replace: &Replace) -> Result<Option<Expr>, Rejection> {
        let values = match &replace.replaced {
            Replaced::Where(condition) => return Ok(Some(condition.clone())),
            Replaced::Partitions(values) => values,
        };
        let mut tests = Vec::new();
        for Assignment { column, value } in values {
            let column = &self.table.columns[self.index(column)?];
            let name = quote::name(&column.name);
            let text = as_text(value);
            tests.push(match value.text().eq_ignore_ascii_case("NULL") {
                true => format!("{name} IS NULL"),
                false => {
                    format!("{name} = try_cast({} AS {})", text.text(), column.ty.sql(self.table.type_names))
                }
            });
        }
        Ok((!tests.is_empty()).then(|| Expr::new(&tests.join(" AND "))))
    }

    /// The source's columns must have the names that [`super::SourceCopy::number_columns`] gives.
    pub fn inserted(&self, replace: &Replace) -> Result<Action, Rejection> {
        let mut assignments = Vec::new();
        if let Replaced::Partitions(values) = &replace.replaced {
            assignments
                .extend(values.iter().map(|it| Assignment { value: as_text(&it.value), ..it.clone() }));
        }
        let fixed = assignments.iter().map(|it| self.index(&it.column)).collect::<Result<Vec<_>, _>>()?;
        let open = self.table.columns.iter().enumerate().filter(|(index, _)| !fixed.contains(index));
        let name = |name: &String| Name::new(vec![name.clone()]);
        let columns: Vec<_> = match &replace.columns {
            Columns::InOrder => open.filter_map(|(_, column)| name(&column.name)).collect(),
            Columns::ByName => self.source_columns.iter().filter_map(name).collect(),
            Columns::Listed(names) => names.clone(),
        };
        // The first analysis knows no columns yet.
        let given = self.source_columns.len();
        if given != 0 && given != columns.len() {
            let message = format!(
                "[INSERT_COLUMN_ARITY_MISMATCH] The query has {given} columns, and {} needs {}.",
                self.table.name,
                columns.len()
            );
            return Err(Rejection::new(SqlState::ColumnCountMismatch, message));
        }
        let value = |index| Expr::new(&format!("{}.c{index}", self.source));
        assignments.extend(
            (0..given).zip(columns).map(|(index, column)| Assignment { column, value: value(index) }),
        );
        Ok(Action::Insert(Some(assignments)))
    }

    fn index(&self, name: &Name) -> Result<usize, Rejection> {
        self.column(name).map(|(index, _)| index).ok_or_else(|| self.unresolved(name))
    }
}

/// Spark reads each value of a PARTITION clause as text first.
fn as_text(value: &Expr) -> Expr {
    Expr::new(&format!("CAST({} AS STRING)", value.text()))
}
