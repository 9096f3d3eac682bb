//! Which rows the stage gets.

use std::mem::take;

use crate::engine::Context;
use crate::engine::probe::{self, Probed, ScratchTable};
use crate::engine::workspace::{Mode, Scratch, Target};
use crate::error::Failure;
use crate::plan::{Changes, Effects, side_tables};
use crate::spark::Session;
use crate::table::{Partition, SideTable, Table};

/// The plan of the stage's rows, for either commit method. The Stage step runs it, and EXPLAIN prints it.
pub struct Staging {
    pub effects: Effects,
    /// Except in a dry run these tables exist already, because the rest of the plan depends on their rows.
    pub scratch_tables: Vec<ScratchTable>,
    pub stage: side_tables::Definition,
    pub time_zone: String,
    /// The stage must be read back and compared with what was selected.
    pub may_alter_values: bool,
    pub changes: Changes,
    /// The partitions whose outcomes are stored, if some values are not deterministic.
    stored_origins: Option<Vec<Partition>>,
    /// Only the rows of some files are staged, and not the other rows of their partitions.
    is_of_files: bool,
}

impl Staging {
    /// Takes over the probe's effects and scratch tables. If only some files are read, `of_files` replaces the probe's
    /// changes.
    pub async fn plan(
        target: &Target,
        scratch: &mut Scratch,
        probed: &mut Probed<'_>,
        of_files: Option<Changes>,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let table = &target.table;
        let analysis = &probed.analysis;
        let mut effects = take(&mut probed.effects);
        let mut scratch_tables = take(&mut probed.scratch_tables);
        let is_of_files = of_files.is_some();
        let changes = of_files.unwrap_or_else(|| analysis.changes.clone());
        let stored_origins = analysis.volatile.then(|| effects.origins());
        if let Some(origins) = &stored_origins {
            let types = table.columns.iter().map(|column| &column.ty);
            let outcomes =
                ScratchTable::new(target, SideTable::Rows, &changes.outcomes_query(origins), types);
            if target.mode == Mode::Execute {
                effects = store_outcomes(target, scratch, &outcomes, &effects, cx).await?;
            }
            scratch_tables.push(outcomes);
        }
        Ok(Self {
            effects,
            scratch_tables,
            stage: side_tables::stage(table, &target.mark(SideTable::Stage)),
            time_zone: analysis.time_zone.clone(),
            may_alter_values: analysis.may_alter_values,
            changes,
            stored_origins,
            is_of_files,
        })
    }

    /// The stage's rows in `partitions`, some or all of the scope.
    pub fn query(&self, partitions: &[Partition]) -> String {
        let scope = self.effects.scope();
        match &self.stored_origins {
            Some(_) if self.is_of_files => self.changes.stored_rows_query(&scope, partitions),
            Some(origins) => self.changes.stored_rows_query(origins, partitions),
            None => self.changes.rows_query(&scope, partitions),
        }
    }

    pub fn all_rows_query(&self) -> String {
        self.query(&self.effects.scope())
    }

    /// Like [`Self::query`], for changes that trace each row to its place in its file.
    pub fn traced_query(&self, partitions: &[Partition]) -> String {
        self.changes.traced_rows_query(&self.effects.scope(), partitions, self.stored_origins.is_some())
    }

    /// The one partition that the INSERT can name. `None` if the statement assigns partition values: each row must then
    /// go where its values say, so that the check notices a row in an unexpected partition.
    pub fn only_partition(&self, table: &Table) -> Option<Partition> {
        let [only] = <[_; 1]>::try_from(self.effects.scope()).ok()?;
        (table.is_partitioned() && !self.changes.moves_rows()).then_some(only)
    }
}

/// Evaluates the values that are not deterministic, once for all later queries. They may send rows to other partitions
/// than they did in the probe.
async fn store_outcomes(
    target: &Target,
    scratch: &mut Scratch,
    outcomes: &ScratchTable,
    probed: &Effects,
    cx: Context<'_>,
) -> Result<Effects, Failure> {
    cx.note("computing the new values once");
    outcomes.write(target, scratch, cx).await?;
    let query = Effects::query(&target.table, &format!("SELECT * FROM {}", outcomes.name.sql()), false);
    let effects = Effects::read(&target.table, &cx.run(&query).await?)?;
    if effects.counts != probed.counts {
        return Err(Failure::other_rows(&target.table.name));
    }
    probe::check_scope(effects.scope().len())?;
    Ok(effects)
}
