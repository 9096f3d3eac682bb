//! The plan of a rewrite, which the steps after Probe run and EXPLAIN prints.

use super::probe::Probed;
use super::scratch_table::ScratchTable;
use super::{Mode, Rewrite, guards, probe};
use crate::engine::Context;
use crate::engine::commit::CommitMethod;
use crate::engine::journal::{Change, PartitionChange, stored};
use crate::engine::scope_files::ScopeFiles;
use crate::error::Failure;
use crate::plan::{Changes, Effects, Tallies, Tally, side_tables};
use crate::spark::Session;
use crate::table::{Partition, SideTable, Table};

pub struct RewritePlan<'a> {
    pub effects: Effects,
    pub scope: ScopeFiles<'a>,
    /// Unless this is a dry run they exist already, since the rest of the plan depends on their rows.
    pub scratch_tables: Vec<ScratchTable>,
    pub stage: side_tables::Definition,
    pub fill_stage: Vec<String>,
    pub has_dynamic_partitions: bool,
    pub baseline: Baseline,
    pub time_zone: String,
}

/// What the stage is checked against before the seal.
pub enum Baseline {
    /// The scope's tallies from before staging, which it must still have.
    TalliesBefore {
        before: Tallies,
        /// The query that filled the stage, if the format may have altered its values.
        selected: Option<String>,
    },
    /// The rows that a DELETE keeps of the scope as it is at the seal. This saves the scan before staging.
    RowsKept { marked_rows: String },
}

impl<'a> RewritePlan<'a> {
    /// `None` if no row is affected.
    pub async fn build(
        rewrite: &mut Rewrite<'a>,
        probed: Probed,
        cx: Context<'_>,
    ) -> Result<Option<Self>, Failure> {
        let (table, Probed { analysis, mut effects, mut scratch_tables }) = (rewrite.table, probed);
        if effects.counts.affected() == 0 {
            cx.note("no row is affected");
            return Ok(None);
        }
        let rows = NewRows {
            changes: &analysis.changes,
            stored_origins: analysis.volatile.then(|| effects.origins()),
        };
        if let Some(origins) = &rows.stored_origins {
            let query = rows.changes.outcomes_query(origins);
            let outcomes =
                ScratchTable::new(table, SideTable::Rows, &query, table.columns.iter().map(|it| &it.ty), cx);
            if rewrite.mode == Mode::Execute {
                effects = store_outcomes(rewrite, &outcomes, &effects, cx).await?;
            }
            scratch_tables.push(outcomes);
        }
        let (scope, baseline) = if analysis.is_repeatable && rewrite.mode == Mode::Execute {
            let scope = ScopeFiles::of(table, &effects, cx).await?;
            scope.files.check_cover(table, &scope.partitions)?;
            let marked_rows = rows.changes.marked_rows_query(&scope.partitions);
            (scope, Baseline::RowsKept { marked_rows })
        } else {
            let (scope, before) = ScopeFiles::with_tallies(table, &effects, cx).await?;
            let selected =
                analysis.may_alter_values.then(|| rows.query(&scope.partitions, &scope.partitions));
            (scope, Baseline::TalliesBefore { before, selected })
        };
        cx.note(scope.summary(table, effects.counts));
        rewrite.obey(guards::check_bytes(&rewrite.locked.engine.config().guards, scope.files.bytes()))?;
        Ok(Some(Self {
            stage: side_tables::stage(table, &stored::open(cx.id, &table.name)),
            fill_stage: rows.fills(table, &scope.partitions),
            has_dynamic_partitions: table.is_partitioned()
                && rows.only_partition(table, &scope.partitions).is_none(),
            effects,
            scope,
            scratch_tables,
            baseline,
            time_zone: analysis.time_zone,
        }))
    }

    /// For the client, before anything is changed.
    pub fn warnings(&self, method: &dyn CommitMethod) -> Vec<String> {
        let foreign = &self.scope.surroundings.foreign_staging;
        let staging = foreign.first().map(|first| {
            format!(
                "the table's folder holds {} staging folders of other Hive jobs, such as {first}. If those jobs are \
                 dead, delete the folders: they may have copies of the rows that are changed here",
                foreign.len()
            )
        });
        method.warnings().into_iter().map(String::from).chain(staging).collect()
    }

    /// The change to commit, which chooses the commit's method. Each partition comes with its tallies before and after.
    pub fn change(&self, tallies: impl IntoIterator<Item = (Partition, Tally, Tally)>) -> Change {
        let change = |(values, before, after): (Partition, Tally, Tally)| PartitionChange {
            own_location: self.scope.folders.has_own_location(&values),
            values,
            before,
            after,
        };
        Change::Overwrite {
            partitions: tallies.into_iter().map(change).collect(),
            witnesses: self.scope.surroundings.witnesses.clone(),
        }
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
    let query = Effects::query(rewrite.table, &format!("SELECT * FROM {}", outcomes.name.sql()));
    let effects = Effects::read(rewrite.table, &cx.run(&query).await?)?;
    if effects.counts != probed.counts {
        return Err(Failure::conflict(&rewrite.table.name, "gave other rows than the probe found"));
    }
    probe::check_scope(&effects)?;
    Ok(effects)
}

/// Where the stage's rows come from.
struct NewRows<'a> {
    changes: &'a Changes,
    /// The partitions whose outcomes are stored, if some values are not deterministic.
    stored_origins: Option<Vec<Partition>>,
}

impl NewRows<'_> {
    fn query(&self, scope: &[Partition], partitions: &[Partition]) -> String {
        match &self.stored_origins {
            Some(origins) => self.changes.stored_rows_query(origins, partitions),
            None => self.changes.rows_query(scope, partitions),
        }
    }

    /// The statements that fill the stage.
    fn fills(&self, table: &Table, scope: &[Partition]) -> Vec<String> {
        if let Some(partition) = self.only_partition(table, scope) {
            return vec![side_tables::fill_partition(table, partition, &self.query(scope, scope))];
        }
        let name = table.name.side_table(SideTable::Stage);
        side_tables::fill_batches(table, scope)
            .map(|batch| side_tables::fill(&name, &self.query(scope, batch)))
            .collect()
    }

    /// A row with an assigned partition value goes where that says, so that one astray is noticed.
    fn only_partition<'p>(&self, table: &Table, scope: &'p [Partition]) -> Option<&'p Partition> {
        scope.first().filter(|_| scope.len() == 1 && table.is_partitioned() && !self.changes.moves_rows())
    }
}
