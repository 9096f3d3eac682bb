//! The leases that this proxy has seen end before their deadline.

use std::collections::HashMap;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::engine::journal::Lease;
use crate::table::TableName;

/// For each table: a lease, and the time when all its jobs were seen to end. It is kept here when the stage could not
/// store it.
#[derive(Default)]
pub struct EndedLeases(Mutex<HashMap<TableName, (Lease, SystemTime)>>);

impl EndedLeases {
    /// From when no job that was started under `lease` can write to `table`.
    pub fn end_of(&self, table: &TableName, lease: &Lease) -> SystemTime {
        let ended = self.0.lock().get(table).filter(|(ended, _)| ended == lease).map(|(_, when)| *when);
        ended.unwrap_or(lease.deadline) + Lease::STRAGGLERS
    }

    pub fn note(&self, table: &TableName, lease: Lease, ended: SystemTime) {
        self.0.lock().insert(table.clone(), (lease, ended));
    }

    pub fn forget(&self, table: &TableName) {
        self.0.lock().remove(table);
    }
}
