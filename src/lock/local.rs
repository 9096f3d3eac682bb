//! The locks of one process.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::queue::{Queue, QueueEntry};
use super::versions::Versions;
use super::{
    Blocker, Exclusion, Footprint, Hold, Holder, Locks, Role, Standing, TableFault, Ticket, Version,
};
use crate::table::TableName;

#[derive(Clone, Default)]
pub struct Local(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    versions: Mutex<Versions>,
    changes: watch::Sender<()>,
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut Queue)) {
        change(&mut self.queue.lock());
        self.changes.send_replace(());
    }
}

#[async_trait]
impl Locks for Local {
    fn request(&self, role: Role, footprint: Footprint, holder: Holder) -> Box<dyn Hold> {
        let mut queue = self.0.queue.lock();
        let redefines = !footprint.redefines.is_empty();
        let entry = QueueEntry { came: queue.last_ticket(), ..QueueEntry::new(role, footprint, holder) };
        Box::new(LocalHold { shared: self.0.clone(), ticket: queue.join(entry), redefines })
    }

    fn version(&self) -> Version {
        self.0.versions.lock().current()
    }

    fn rewritten_since(&self, version: Version) -> (Version, Vec<TableName>) {
        self.0.versions.lock().since(version)
    }

    fn faults(&self) -> Vec<(TableName, TableFault)> {
        self.0.queue.lock().faults().into()
    }

    fn suspect(&self, table: &TableName) {
        self.0.change(|queue| queue.suspect(table));
    }

    fn is_available(&self) -> bool {
        true
    }

    fn in_the_way(&self) -> Vec<Blocker> {
        Vec::new()
    }

    async fn leave(&self) {}
}

struct LocalHold {
    shared: Arc<Shared>,
    ticket: Ticket,
    redefines: bool,
}

impl Hold for LocalHold {
    fn ticket(&self) -> Ticket {
        self.ticket
    }

    fn footprint(&self) -> Footprint {
        self.shared.queue.lock().get(self.ticket).map(|entry| entry.footprint.clone()).unwrap_or_default()
    }

    fn standing(&self) -> Standing {
        let mut queue = self.shared.queue.lock();
        let standing = queue.advance(self.ticket);
        if self.redefines {
            queue.distrust_outdated_plans();
        }
        standing
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    fn is_kept(&self) -> bool {
        true
    }

    fn narrow(&self, footprint: Footprint) {
        self.shared.change(|queue| {
            let redefinitions = queue.redefinitions();
            queue.change(self.ticket, |entry| {
                entry.narrow(footprint);
                entry.distrust_plan_after(&redefinitions);
            });
        });
    }

    fn exclude(&self, exclusion: Exclusion) {
        self.shared.change(|queue| queue.change(self.ticket, |entry| entry.exclude(exclusion)));
    }

    fn note_rewritten(&self, table: &TableName) {
        self.shared.versions.lock().note(table);
    }

    fn set_fault(&self, table: &TableName, fault: Option<TableFault>) {
        self.shared.change(|queue| queue.set_fault(table, fault));
    }
}

impl Drop for LocalHold {
    fn drop(&mut self) {
        self.shared.change(|queue| drop(queue.leave(self.ticket)));
    }
}
