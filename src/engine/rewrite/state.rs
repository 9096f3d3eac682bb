//! What the steps of one rewrite share.

use super::table_lock::TableLock;
use crate::engine::Engine;
use crate::engine::journal::{LockedTable, Placed};
use crate::engine::settings::SessionSettings;
use crate::error::Rejection;
use crate::plan::Place;
use crate::spark::query::QueryPlan;
use crate::table::{Location, SideTable, Table};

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
    /// Where its side tables go, once that has been asked.
    pub(super) place: Option<Place>,
    /// Those that exist, or may.
    side_tables: Vec<Placed>,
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
            place: None,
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
    pub fn side_tables(&self) -> Vec<Placed> {
        let mut tables = self.side_tables.clone();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        tables
    }

    /// Call it before the statement that makes the table, whose reply may be lost.
    pub(super) fn will_make(&mut self, kind: SideTable, external_folder: Option<Location>) {
        self.has_dropped(kind);
        self.side_tables.push(Placed { name: self.table.name.side_table(kind), external_folder });
    }

    pub(super) fn has_dropped(&mut self, kind: SideTable) {
        let name = self.table.name.side_table(kind);
        self.side_tables.retain(|table| table.name != name);
    }
}
