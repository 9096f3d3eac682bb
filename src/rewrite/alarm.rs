//! Hands a table to recovery when a commit is left unfinished.

use super::companions::Keeper;
use crate::lock::Trouble;
use crate::sql::TableName;

/// Keeps statements off a table and calls recovery, unless it is disarmed. That covers every way
/// of leaving a commit, a panic included. It must be dropped before the hold.
pub(super) struct Alarm<'a> {
    keeper: Keeper<'a>,
    table: Option<&'a TableName>,
}

impl<'a> Alarm<'a> {
    pub fn arm(keeper: Keeper<'a>, table: &'a TableName) -> Self {
        Self { keeper, table: Some(table) }
    }

    pub fn disarm(mut self) {
        self.table = None;
    }
}

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        if let Some(table) = self.table {
            self.keeper.hold.set_trouble(table, Some(Trouble::Unfinished));
            self.keeper.engine.schedule_recovery(table);
        }
    }
}
