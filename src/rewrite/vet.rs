//! The checks before the seal: the stage holds what it should, and nobody has changed the scope.

use super::companions::Keeper;
use super::manifest::{Entry, Identity};
use super::measure::measure;
use super::survey::Survey;
use super::{Context, Failure, wait};
use crate::lock::Exclusion;
use crate::plan::{Effects, Measure, Partition, Tallies};
use crate::spark::{Rows, catalog};
use crate::sql::{Rejection, Table};

/// What the stage is held against.
pub(super) enum Baseline {
    /// The scope's tallies from before staging, which it must still have.
    TalliesBefore {
        before: Tallies,
        /// The query that filled the stage, if the format may have altered its values.
        selected: Option<String>,
    },
    /// The rows that a DELETE keeps of the scope as it is now. This saves the scan before staging.
    RowsKept { marked_rows: String },
}

/// Drains the readers and checks the stage. Returns the partitions whose rows differ.
pub(super) async fn vet(
    keeper: Keeper<'_>,
    table: &Table,
    survey: &Survey<'_>,
    effects: &Effects,
    baseline: Baseline,
    cx: Context<'_>,
) -> Result<Vec<Entry>, Failure> {
    cx.note("checking the stage");
    let (before, after) = match baseline {
        Baseline::TalliesBefore { before, selected } => {
            // The query reads the sources, which are let go as the readers drain.
            let selected = match selected {
                Some(query) => {
                    Some(measure(table, [Measure::selected(&query)], survey.tasks.several(), cx).await?)
                }
                None => None,
            };
            let sides = [Measure::scope(table, &survey.scope), Measure::stage(table)];
            let query = Measure::query(table, &sides, survey.tasks);
            let [now, after] = Measure::read(&drain_and_run(keeper, table, &query, cx).await?)?;
            if now != before {
                return Err(Failure::conflict(&table.name, "changed"));
            }
            if selected.is_some_and(|[selected]| selected != after) {
                return Err(altered_values(table).into());
            }
            (before, after)
        }
        Baseline::RowsKept { marked_rows } => {
            let query = Measure::sifting_query(table, &marked_rows, survey.tasks);
            let [after, before, kept] = Measure::read(&drain_and_run(keeper, table, &query, cx).await?)?;
            if kept != after {
                return Err(Failure::conflict(&table.name, "changed"));
            }
            (before, after)
        }
    };
    let as_counted = |partition| {
        effects.rows_after(partition, before.of(partition).rows) == Some(after.of(partition).rows)
    };
    if !survey.scope.iter().chain(after.partitions()).all(as_counted) {
        return Err(Failure::conflict(&table.name, "gave other rows than the probe found"));
    }
    let entry = |partition: &Partition| Entry {
        values: partition.clone(),
        before: before.of(partition),
        after: after.of(partition),
        own_location: survey.folders.has_own_location(partition),
    };
    // Recovery takes a partition that equals the stage for done, so no commit may touch one that does already.
    Ok(survey.scope.iter().map(entry).filter(|entry| entry.before != entry.after).collect())
}

/// Runs `query` on the table as it is once its readers have left, if it is still the same table.
async fn drain_and_run(
    keeper: Keeper<'_>,
    table: &Table,
    query: &str,
    cx: Context<'_>,
) -> Result<Rows, Failure> {
    wait::exclude(keeper.hold, Exclusion::Readers, keeper.engine.config().locks.drain_timeout, cx).await?;
    catalog::refresh(&cx, &table.name).await?;
    let is_the_same = async {
        match catalog::table(&cx, &table.name).await? {
            Some(now) if Identity::of(&now) == Identity::of(table) => Ok(()),
            _ => Err(Failure::conflict(&table.name, "was altered or replaced")),
        }
    };
    Ok(cx.run_beside(query, is_the_same).await?.0)
}

fn altered_values(table: &Table) -> Rejection {
    let message = format!(
        "The format of {} cannot store some value as it is, so the rows did not read back as they were \
         written. Line breaks, delimiters, padding, empty strings and fractions of a second are the usual causes.",
        table.name
    );
    Rejection::new("22000", message)
}
