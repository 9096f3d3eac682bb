//! The checks before the seal: the stage holds what it should, and nobody has changed the scope.

use super::{Baseline, Rewrite, RewritePlan};
use crate::engine::checksums::measure;
use crate::engine::journal::{Change, Identity};
use crate::engine::{Context, wait};
use crate::error::{Failure, Rejection};
use crate::lock::Exclusion;
use crate::plan::{Measure, Tallies};
use crate::spark::{Rows, catalog};
use crate::table::Table;

/// Drains the readers and checks the stage. `None` if every partition already holds the right rows.
pub async fn run(
    rewrite: &Rewrite<'_>,
    plan: &RewritePlan<'_>,
    cx: Context<'_>,
) -> Result<Option<Change>, Failure> {
    cx.note("checking the stage");
    let (before, after) = tallies(rewrite, plan, cx).await?;
    let as_counted = |partition| {
        plan.effects.rows_after(partition, before.of(partition).rows) == Some(after.of(partition).rows)
    };
    if !plan.scope.partitions.iter().chain(after.partitions()).all(as_counted) {
        return Err(Failure::conflict(&rewrite.table.name, "gave other rows than the probe found"));
    } else if cx.is_cancelled() {
        return Err(Failure::cancelled());
    }
    // Recovery takes a partition that equals the stage for done, so no commit may touch one that does already.
    let tallied = plan.scope.partitions.iter().map(|it| (it.clone(), before.of(it), after.of(it)));
    let differing: Vec<_> = tallied.filter(|(_, before, after)| before != after).collect();
    Ok((!differing.is_empty()).then(|| plan.change(differing)))
}

/// Of the scope and of the stage, if they agree with the plan's baseline.
async fn tallies(
    rewrite: &Rewrite<'_>,
    plan: &RewritePlan<'_>,
    cx: Context<'_>,
) -> Result<(Tallies, Tallies), Failure> {
    let (table, scope) = (rewrite.table, &plan.scope);
    match &plan.baseline {
        Baseline::TalliesBefore { before, selected } => {
            // The query reads the sources, which are let go as the readers drain.
            let selected = match selected {
                Some(query) => {
                    Some(measure(table, [Measure::selected(query)], scope.tasks.several(), cx).await?)
                }
                None => None,
            };
            let sides = [Measure::scope(table, &scope.partitions), Measure::stage(table)];
            let query = Measure::query(table, &sides, scope.tasks);
            let [now, after] = Measure::read(&drain_and_run(rewrite, &query, cx).await?)?;
            if now != *before {
                return Err(Failure::conflict(&table.name, "changed"));
            } else if selected.is_some_and(|[selected]| selected != after) {
                return Err(altered_values(table).into());
            }
            Ok((now, after))
        }
        Baseline::RowsKept { marked_rows } => {
            let query = Measure::sifting_query(table, marked_rows, scope.tasks);
            let [after, before, kept] = Measure::read(&drain_and_run(rewrite, &query, cx).await?)?;
            if kept != after {
                return Err(Failure::conflict(&table.name, "changed"));
            }
            Ok((before, after))
        }
    }
}

/// Runs `query` on the table as it is once its readers have left, if it is still the same table.
async fn drain_and_run(rewrite: &Rewrite<'_>, query: &str, cx: Context<'_>) -> Result<Rows, Failure> {
    let (locked, table) = (rewrite.locked, rewrite.table);
    wait::exclude(locked.hold, Exclusion::Readers, locked.engine.config().locks.drain_timeout, cx).await?;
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
