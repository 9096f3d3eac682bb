//! Locks that can be lost, as when a ZooKeeper session ends while its proxy goes on.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use spark_dml_proxy::lock::{
    Blocker, Exclusion, Footprint, Hold, Holder, Local, Locks, Role, Standing, TableFault, Ticket, Version,
};
use spark_dml_proxy::table::{TableName, TablePattern};
use tokio::sync::watch;

/// Empty once the hold is lost.
type Slot = Mutex<Option<Box<dyn Hold>>>;

#[derive(Default)]
pub struct LosableLocks {
    inner: Local,
    rewrites: Mutex<Vec<Weak<Slot>>>,
}

impl LosableLocks {
    /// Does what another proxy would: frees the holds of rewrites and recoveries, and flags their tables.
    pub fn lose(&self) {
        let lost: Vec<_> =
            self.rewrites.lock().drain(..).filter_map(|slot| slot.upgrade()?.lock().take()).collect();
        let written = Vec::from_iter(lost.iter().flat_map(|hold| hold.footprint().writes));
        drop(lost);
        written.iter().filter_map(TablePattern::table).for_each(|table| self.inner.suspect(&table));
    }
}

struct LosableHold(Arc<Slot>);

impl LosableHold {
    fn with<T>(&self, call: impl FnOnce(&dyn Hold) -> T) -> Option<T> {
        self.0.lock().as_deref().map(call)
    }
}

#[async_trait]
impl Locks for LosableLocks {
    fn request(&self, role: Role, footprint: Footprint, holder: Holder) -> Box<dyn Hold> {
        let slot = Arc::new(Mutex::new(Some(self.inner.request(role, footprint, holder))));
        if matches!(role, Role::Rewrite | Role::Recovery) {
            self.rewrites.lock().push(Arc::downgrade(&slot));
        }
        Box::new(LosableHold(slot))
    }

    fn version(&self) -> Version {
        self.inner.version()
    }

    fn rewritten_since(&self, version: Version) -> (Version, Vec<TableName>) {
        self.inner.rewritten_since(version)
    }

    fn faults(&self) -> Vec<(TableName, TableFault)> {
        self.inner.faults()
    }

    fn suspect(&self, table: &TableName) {
        self.inner.suspect(table);
    }

    fn is_available(&self) -> bool {
        true
    }

    fn in_the_way(&self) -> Vec<Blocker> {
        Vec::new()
    }

    async fn leave(&self) {}
}

impl Hold for LosableHold {
    fn ticket(&self) -> Ticket {
        self.with(|hold| hold.ticket()).unwrap_or_default()
    }

    fn footprint(&self) -> Footprint {
        self.with(|hold| hold.footprint()).unwrap_or_default()
    }

    fn standing(&self) -> Standing {
        self.with(|hold| hold.standing()).unwrap_or(Standing::Unavailable)
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.with(|hold| hold.changes()).unwrap_or_else(|| watch::channel(()).1)
    }

    fn is_kept(&self) -> bool {
        self.0.lock().is_some()
    }

    fn narrow(&self, footprint: Footprint) {
        self.with(|hold| hold.narrow(footprint));
    }

    fn exclude(&self, exclusion: Exclusion) {
        self.with(|hold| hold.exclude(exclusion));
    }

    fn note_rewritten(&self, table: &TableName) {
        self.with(|hold| hold.note_rewritten(table));
    }

    fn set_fault(&self, table: &TableName, fault: Option<TableFault>) {
        self.with(|hold| hold.set_fault(table, fault));
    }
}
