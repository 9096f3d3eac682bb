//! The Stage step: write the new rows beside the table.

use std::time::Duration;

use tokio::time::Instant;

use super::probe::{self, Probed};
use super::scratch_table::ScratchTable;
use super::{Mode, Rewrite};
use crate::engine::Context;
use crate::engine::journal::stored;
use crate::error::Failure;
use crate::plan::{Changes, Effects, Spread, side_tables};
use crate::spark::Session;
use crate::table::{Partition, SideTable, Table};

/// How the stage is filled, however it is then committed. The steps after Probe run it, and EXPLAIN prints it.
pub struct Staging {
    pub effects: Effects,
    /// Unless this is a dry run they exist already, since the rest of the plan depends on their rows.
    pub scratch_tables: Vec<ScratchTable>,
    pub stage: side_tables::Definition,
    pub(super) time_zone: String,
    /// The stage must be read back and compared with what was selected.
    pub(super) may_alter_values: bool,
    pub(super) changes: Changes,
    /// The partitions whose outcomes are stored, if some values are not deterministic.
    stored_origins: Option<Vec<Partition>>,
    /// Only the rows of some files are staged, and not the others of their partitions.
    is_of_files: bool,
}

impl Staging {
    /// `of_files` stands in for the probe's changes, if only some files are read.
    pub(super) async fn plan(
        rewrite: &mut Rewrite<'_>,
        probed: Probed,
        of_files: Option<Changes>,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let (table, Probed { analysis, mut effects, mut scratch_tables, .. }) = (rewrite.table, probed);
        let (is_of_files, changes) = (of_files.is_some(), of_files.unwrap_or(analysis.changes));
        let stored_origins = analysis.volatile.then(|| effects.origins());
        if let Some(origins) = &stored_origins {
            let types = table.columns.iter().map(|column| &column.ty);
            let outcomes =
                ScratchTable::new(table, SideTable::Rows, &changes.outcomes_query(origins), types, cx);
            if rewrite.mode == Mode::Execute {
                effects = store_outcomes(rewrite, &outcomes, &effects, cx).await?;
            }
            scratch_tables.push(outcomes);
        }
        Ok(Self {
            effects,
            scratch_tables,
            stage: side_tables::stage(table, &stored::open(cx.id, &table.name)),
            time_zone: analysis.time_zone,
            may_alter_values: analysis.may_alter_values,
            changes,
            stored_origins,
            is_of_files,
        })
    }

    /// The stage's rows in `partitions`, some or all of the scope.
    pub(super) fn query(&self, partitions: &[Partition]) -> String {
        let scope = self.effects.scope();
        match &self.stored_origins {
            Some(_) if self.is_of_files => self.changes.stored_rows_query(&scope, partitions),
            Some(origins) => self.changes.stored_rows_query(origins, partitions),
            None => self.changes.rows_query(&scope, partitions),
        }
    }

    /// The statements that fill the stage.
    pub(super) fn fills(&self, table: &Table, spread: Option<Spread>) -> Vec<String> {
        let (scope, stage) = (self.effects.scope(), table.name.side_table(SideTable::Stage));
        let query = |partitions| match spread {
            Some(spread) => spread.apply(table, &self.query(partitions)),
            None => self.query(partitions),
        };
        match self.only_partition(table) {
            Some(partition) => vec![side_tables::fill_partition(table, &partition, &query(&scope))],
            None => side_tables::fill_batches(table, &scope)
                .map(|batch| side_tables::fill(&stage, &query(batch)))
                .collect(),
        }
    }

    /// Runs `fills` once the stage exists, and `meanwhile` beside the first.
    pub(super) async fn fill<T>(
        &self,
        rewrite: &Rewrite<'_>,
        fills: &[String],
        meanwhile: impl Future<Output = Result<T, Failure>>,
        cx: Context<'_>,
    ) -> Result<(Duration, T), Failure> {
        let (table, started) = (rewrite.table, Instant::now());
        cx.note(format!("writing the new rows to {}", rewrite.locked.stage()));
        let mut settings = rewrite.settings.for_one_step();
        let filled = async {
            if table.is_hive() && table.is_partitioned() && self.only_partition(table).is_none() {
                settings.allow_dynamic_partitions(cx).await?;
            }
            let Some((first, rest)) = fills.split_first() else {
                return Ok((Duration::ZERO, meanwhile.await?));
            };
            let (filled, outcome) = cx.run_during(first, meanwhile).await;
            let outcome = filled.map(|_| outcome)??;
            for fill in rest {
                cx.run(fill).await?;
            }
            Ok((started.elapsed(), outcome))
        };
        let filled = filled.await;
        settings.restore(cx).await;
        filled
    }

    /// A row with an assigned partition value goes where that says, so that one astray is noticed.
    fn only_partition(&self, table: &Table) -> Option<Partition> {
        let [only] = <[_; 1]>::try_from(self.effects.scope()).ok()?;
        (table.is_partitioned() && !self.changes.moves_rows()).then_some(only)
    }
}

/// Evaluates values that are not deterministic once for all. They may send rows elsewhere than the probe's did.
async fn store_outcomes(
    rewrite: &mut Rewrite<'_>,
    outcomes: &ScratchTable,
    probed: &Effects,
    cx: Context<'_>,
) -> Result<Effects, Failure> {
    cx.note("computing the new values once");
    outcomes.write(rewrite, cx).await?;
    let query = Effects::query(rewrite.table, &format!("SELECT * FROM {}", outcomes.name.sql()), false);
    let effects = Effects::read(rewrite.table, &cx.run(&query).await?)?;
    if effects.counts != probed.counts {
        return Err(Failure::other_rows(&rewrite.table.name));
    }
    probe::check_scope(&effects)?;
    Ok(effects)
}
