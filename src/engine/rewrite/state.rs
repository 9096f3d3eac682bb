//! What the steps of one rewrite share.

use super::table_lock::TableLock;
use crate::engine::journal::LockedTable;
use crate::engine::settings::SessionSettings;
use crate::engine::{Context, Engine};
use crate::error::{Failure, Rejection};
use crate::spark::query::QueryPlan;
use crate::table::{SideTable, Table, TableName};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Execute,
    /// For EXPLAIN: the table is only read, and nothing is written.
    DryRun,
}

pub struct Rewrite<'a> {
    pub mode: Mode,
    pub locked: LockedTable<'a>,
    pub table: &'a Table,
    pub query_plan: &'a QueryPlan,
    pub settings: SessionSettings,
    /// In a dry run, the first guard that would have stopped it.
    pub refusal: Option<Rejection>,
    /// From here on a failure does not simply leave the table unchanged.
    pub has_reached_seal: bool,
    /// Those that exist, or may, in the order of their making.
    side_tables: Vec<TableName>,
}

impl<'a> Rewrite<'a> {
    pub fn new(engine: &'a Engine, lock: &'a TableLock, settings: SessionSettings, mode: Mode) -> Self {
        Self {
            mode,
            locked: LockedTable { engine, hold: &*lock.hold, name: &lock.table.name },
            table: &lock.table,
            query_plan: &lock.query_plan,
            settings,
            refusal: None,
            has_reached_seal: false,
            side_tables: Vec::new(),
        }
    }

    /// A dry run goes on past a guard, to show what the statement would do without it.
    pub fn obey(&mut self, verdict: Result<(), Rejection>) -> Result<(), Rejection> {
        if self.mode == Mode::Execute {
            return verdict;
        }
        self.refusal = self.refusal.take().or(verdict.err());
        Ok(())
    }

    /// The stage comes first.
    pub fn side_tables(&self) -> Vec<TableName> {
        self.side_tables.iter().rev().cloned().collect()
    }

    pub async fn create(&mut self, kind: SideTable, sql: &str, cx: Context<'_>) -> Result<(), Failure> {
        if cx.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let name = self.table.name.side_table(kind);
        if !self.side_tables.contains(&name) {
            self.side_tables.push(name);
        }
        self.locked.create_side_table(kind, sql, &self.table.storage.location, cx).await
    }
}
