//! The locks of several processes.
//!
//! The queue is one [`document`] in ZooKeeper, and each proxy has an ephemeral node beside it. Reads are not recorded
//! in the document. Instead, a holder that shuts readers out waits until every proxy has answered that it has no such
//! reader running, and a proxy admits reads only while it is sure that its session is alive.

mod document;
mod ensemble;
mod proposal;
mod replica;
mod session;
mod shared;
mod stored;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::document::LastingChange;
use self::replica::Replica;
use self::shared::Shared;
use super::queue::QueueEntry;
use super::{
    Blocker, Exclusion, Footprint, Hold, Holder, Locks, Role, Standing, TableFault, Ticket, Version,
};
use crate::config;
use crate::table::TableName;

/// How long starting and leaving wait for ZooKeeper.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct ZooKeeper {
    shared: Arc<Shared>,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl ZooKeeper {
    /// Returns once this proxy has joined, or after [`PATIENCE`]. A background task keeps trying to connect either way.
    pub async fn join(config: &config::ZooKeeper) -> Self {
        let shared = Arc::new(Shared::default());
        let mut changes = shared.changes.subscribe();
        let task = tokio::spawn(session::keep_in_step(shared.clone(), config.clone()));
        let locks = Self { shared, task: Mutex::new(Some(task)) };
        let _ =
            timeout(PATIENCE, async { while !locks.is_available() && changes.changed().await.is_ok() {} })
                .await;
        locks
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        self.task.lock().iter().for_each(JoinHandle::abort);
        self.shared.change(None, Replica::end_session);
    }
}

#[async_trait]
impl Locks for ZooKeeper {
    fn request(&self, role: Role, footprint: Footprint, holder: Holder) -> Box<dyn Hold> {
        let entry = QueueEntry::new(role, footprint, holder);
        let only_reads = entry.only_reads();
        let ticket = self.shared.replica.lock().request(entry);
        if !only_reads {
            self.shared.wake.notify_one();
        }
        Box::new(SharedHold { shared: self.shared.clone(), ticket })
    }

    fn version(&self) -> Version {
        self.shared.replica.lock().versions.current()
    }

    fn rewritten_since(&self, version: Version) -> (Version, Vec<TableName>) {
        self.shared.replica.lock().versions.since(version)
    }

    fn faults(&self) -> Vec<(TableName, TableFault)> {
        self.shared.replica.lock().faults()
    }

    fn suspect(&self, table: &TableName) {
        self.shared.change(None, |replica| replica.add_change(None, LastingChange::Suspect(table.clone())));
    }

    fn is_available(&self) -> bool {
        self.shared.replica.lock().member().is_some()
    }

    fn in_the_way(&self) -> Vec<Blocker> {
        self.shared.replica.lock().in_the_way()
    }

    async fn leave(&self) {
        self.shared.leaving.cancel();
        let task = self.task.lock().take();
        if let Some(task) = task {
            let _ = timeout(PATIENCE, task).await;
        }
    }
}

struct SharedHold {
    shared: Arc<Shared>,
    ticket: Ticket,
}

impl SharedHold {
    fn add_change(&self, change: LastingChange) {
        self.shared.change(None, |replica| replica.add_change(Some(self.ticket), change));
    }
}

impl Hold for SharedHold {
    fn ticket(&self) -> Ticket {
        self.ticket
    }

    fn footprint(&self) -> Footprint {
        let replica = self.shared.replica.lock();
        replica.own.get(&self.ticket).map(|own| own.entry.footprint.clone()).unwrap_or_default()
    }

    fn standing(&self) -> Standing {
        self.shared.replica.lock().advance(self.ticket)
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    fn is_kept(&self) -> bool {
        self.shared.replica.lock().is_kept(self.ticket)
    }

    fn narrow(&self, footprint: Footprint) {
        self.shared.change(Some(self.ticket), |replica| {
            replica.change(self.ticket, |entry| entry.narrow(footprint));
            replica.distrust_outdated_plans();
        });
    }

    fn exclude(&self, exclusion: Exclusion) {
        self.shared.change(Some(self.ticket), |replica| {
            replica.change(self.ticket, |entry| entry.exclude(exclusion))
        });
    }

    fn note_rewritten(&self, table: &TableName) {
        self.add_change(LastingChange::Rewritten(table.clone()));
    }

    fn set_fault(&self, table: &TableName, fault: Option<TableFault>) {
        self.add_change(LastingChange::TableFault(table.clone(), fault));
    }
}

impl Drop for SharedHold {
    fn drop(&mut self) {
        self.shared.change(Some(self.ticket), |replica| drop(replica.own.remove(&self.ticket)));
    }
}
