//! Hands a table to recovery when a commit is left unfinished.

use crate::engine::side_tables::LockedTable;
use crate::lock::TableFault;

/// When dropped without being disarmed, keeps statements off the table and schedules its recovery. This covers every
/// way of leaving a commit, a panic included. The guard must be dropped before the hold.
pub struct RecoveryGuard<'a>(Option<LockedTable<'a>>);

impl<'a> RecoveryGuard<'a> {
    pub fn arm(locked: LockedTable<'a>) -> Self {
        Self(Some(locked))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for RecoveryGuard<'_> {
    fn drop(&mut self) {
        if let Some(LockedTable { engine, hold, name, .. }) = self.0 {
            hold.set_fault(name, Some(TableFault::Unfinished));
            engine.schedule_recovery(name);
        }
    }
}
