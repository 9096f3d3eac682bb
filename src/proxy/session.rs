//! What the proxy keeps for one of Spark's sessions.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::{BoxFuture, maybe_done};
use futures_util::{FutureExt, poll};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Client;
use crate::lock::{Locks, Version};
use crate::spark::{self, Remote, catalog};
use crate::wire::{Handle, Link};

pub(super) struct ClientSession {
    pub handle: Handle,
    /// The connection that it was opened, or first seen, on.
    pub link: Link,
    /// Whether results come in columns, as from protocol version 6.
    pub columnar: bool,
    pub closing: CancellationToken,
    /// The work that the proxy does in this session's name.
    pub tasks: TaskTracker,
    /// The version up to which the session's cached listings are good.
    /// Locked while a statement of the proxy's could cache one.
    pub seen: Mutex<Version>,
    turn: Arc<Mutex<()>>,
    changes: AtomicU64,
    claimed_user: String,
    /// As Spark has authenticated it.
    user: OnceLock<String>,
    last_used: parking_lot::Mutex<Instant>,
}

/// While it is held, no other statement changes the session's settings or names.
pub(super) type SessionTurn = OwnedMutexGuard<()>;

impl ClientSession {
    pub fn new(
        handle: Handle,
        client: &Client,
        claimed_user: Option<&str>,
        columnar: bool,
        seen: Version,
    ) -> Self {
        let tasks = TaskTracker::new();
        // A closed tracker still takes tasks, and says whenever it has none.
        tasks.close();
        Self {
            handle,
            link: client.link.clone(),
            columnar,
            closing: CancellationToken::new(),
            tasks,
            seen: Mutex::new(seen),
            turn: Arc::default(),
            changes: AtomicU64::new(0),
            claimed_user: printable(claimed_user.unwrap_or("another client")),
            user: client.user.as_deref().map(printable).map_or_else(OnceLock::new, OnceLock::from),
            last_used: Instant::now().into(),
        }
    }

    pub fn user(&self) -> &str {
        self.user.get().unwrap_or(&self.claimed_user)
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
        Remote::new(link.clone(), self.handle)
    }

    pub async fn tasks_ended(&self) {
        self.tasks.wait().await;
    }

    pub fn try_turn(&self) -> Option<SessionTurn> {
        self.turn.clone().try_lock_owned().ok()
    }

    /// Joins the queue now, so that statements keep the order in which the client sent them.
    pub async fn queue_for_turn(&self) -> BoxFuture<'static, Option<SessionTurn>> {
        let mut turn = Box::pin(maybe_done(tokio::task::unconstrained(self.turn.clone().lock_owned())));
        let _ = poll!(turn.as_mut());
        async move {
            turn.as_mut().await;
            turn.as_mut().take_output()
        }
        .boxed()
    }

    /// Counts the statements that may have changed what a name stands for.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Makes Spark forget this session's listings of tables that were rewritten since.
    pub async fn catch_up(&self, locks: &dyn Locks, link: &Link) -> Result<(), spark::Error> {
        let mut seen = self.seen.lock().await;
        let (version, tables) = locks.rewritten_since(*seen);
        for table in &tables {
            // A table that this user may not refresh is one that they have not read either.
            if let Err(lost @ spark::Error::Lost(_)) = catalog::refresh(&self.over(link), table).await {
                return Err(lost);
            }
        }
        *seen = version;
        Ok(())
    }
}

fn printable(user: &str) -> String {
    user.chars().filter(|c| !c.is_control()).take(128).collect()
}
