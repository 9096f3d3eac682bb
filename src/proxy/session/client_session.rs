//! What the proxy keeps for one of Spark's sessions.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::order::Order;
use crate::engine::Transaction;
use crate::lock::Version;
use crate::proxy::call::Client;
use crate::spark::{Remote, catalog};
use crate::table::TableName;
use crate::wire::{Handle, Link};

pub struct ClientSession {
    pub handle: Handle,
    /// The connection on which the session was opened, or first seen.
    pub link: Link,
    /// Whether results come in columns, as from protocol version 6.
    pub columnar: bool,
    pub closing: CancellationToken,
    /// The proxy no longer tracks the session, so no call about its statements will be watched.
    pub is_forgotten: AtomicBool,
    /// The work that the proxy does in this session's name.
    pub tasks: TaskTracker,
    /// Locked while a statement of the proxy's could cache a listing.
    pub listings: Mutex<CachedListings>,
    pub order: Order,
    /// The session's transaction. An open transaction is set or removed only under the exclusive lock of `order`.
    pub begun: parking_lot::Mutex<Option<SessionTransaction>>,
    remote: Remote,
    claimed_user: String,
    /// The user's name, as Spark has authenticated it.
    user: OnceLock<String>,
    last_used: parking_lot::Mutex<Instant>,
}

#[derive(Clone)]
pub struct SessionTransaction {
    pub transaction: Arc<Transaction>,
    pub client: SocketAddr,
    pub started: Instant,
}

/// Which of the file listings that Spark has cached for a session are out of date.
pub struct CachedListings {
    pub version: Version,
    /// The tables that were written up to `version`, and that the session has not refreshed.
    pub stale: BTreeSet<TableName>,
    /// The stale tables that Spark has not been asked to refresh yet.
    pub untried: BTreeSet<TableName>,
    /// Set after a write to unknown tables, which makes every table suspect: the tables refreshed since that write.
    pub fresh: Option<BTreeSet<TableName>>,
}

impl ClientSession {
    pub fn new(
        handle: Handle,
        client: &Client,
        claimed_user: Option<&str>,
        columnar: bool,
        version: Version,
    ) -> Self {
        let tasks = TaskTracker::new();
        // A closed tracker still takes tasks, and only a closed tracker's `wait` returns when it has none.
        tasks.close();
        Self {
            handle,
            link: client.link.clone(),
            columnar,
            closing: CancellationToken::new(),
            is_forgotten: false.into(),
            tasks,
            listings: Mutex::new(CachedListings {
                version,
                stale: BTreeSet::new(),
                untried: BTreeSet::new(),
                fresh: None,
            }),
            order: Order::default(),
            begun: None.into(),
            remote: Remote::new(client.link.clone(), handle),
            claimed_user: printable(claimed_user.unwrap_or("another client")),
            user: client.user.as_deref().map(printable).map_or_else(OnceLock::new, OnceLock::from),
            last_used: Instant::now().into(),
        }
    }

    pub fn user(&self) -> &str {
        self.user.get().unwrap_or(&self.claimed_user)
    }

    /// `None` while the name is only the client's claim.
    pub fn confirmed_user(&self) -> Option<&str> {
        self.user.get().map(String::as_str)
    }

    pub fn transaction(&self) -> Option<Arc<Transaction>> {
        self.begun.lock().as_ref().map(|begun| begun.transaction.clone())
    }

    /// Asks Spark who the user is, unless the handshake showed that.
    pub async fn confirm_user(&self, link: &Link) {
        if self.user.get().is_none()
            && let Ok(user) = catalog::current_user(&self.over(link)).await
        {
            let _ = self.user.set(printable(&user));
        }
    }

    pub fn touch(&self) {
        *self.last_used.lock() = Instant::now();
    }

    pub fn idle_for(&self) -> Duration {
        self.last_used.lock().elapsed()
    }

    pub fn over(&self, link: &Link) -> Remote {
        self.remote.over(link)
    }

    pub async fn tasks_ended(&self) {
        self.tasks.wait().await;
    }
}

fn printable(user: &str) -> String {
    user.chars().filter(|c| !c.is_control()).take(128).collect()
}
