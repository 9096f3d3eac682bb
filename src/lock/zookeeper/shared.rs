//! What a proxy's holds share with the task that talks to ZooKeeper.

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::replica::Replica;
use crate::lock::Ticket;

#[derive(Default)]
pub(super) struct Shared {
    pub replica: Mutex<Replica>,
    pub changes: watch::Sender<()>,
    pub wake: Notify,
    pub leaving: CancellationToken,
}

impl Shared {
    /// Pass `hold` if only that hold changes. The ZooKeeper task is then woken only if other proxies need to know.
    pub fn change(&self, hold: Option<Ticket>, change: impl FnOnce(&mut Replica)) {
        let mut replica = self.replica.lock();
        let concerns_others = hold.is_none_or(|ticket| replica.concerns_others(ticket));
        change(&mut replica);
        drop(replica);
        if concerns_others {
            self.wake.notify_one();
        }
        self.changes.send_replace(());
    }
}
