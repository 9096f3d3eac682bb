//! Keeps a session's statements in order of arrival, wherever their meaning depends on the order.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

/// Each of these locks serves its waiters first come, first served.
#[derive(Default)]
pub struct Order {
    /// Held by a statement until it is routed, and has its place in the next queue.
    pub arrivals: Arc<Mutex<()>>,
    /// Guards the session's settings, variables, current schema and temporary views.
    state: Arc<RwLock<()>>,
    /// Rewrites change settings for a while, so they run one at a time.
    pub rewrites: Arc<Mutex<()>>,
}

pub enum SessionLock {
    /// Keeps the session unchanged. A rewrite holds it to its end, and a relayed statement until it is sent to Spark.
    Shared { _guard: OwnedRwLockReadGuard<()> },
    /// A statement that changes the session has this until it is seen to have ended.
    Exclusive { _guard: OwnedRwLockWriteGuard<()> },
}

impl Order {
    pub async fn lock(&self, changes_session: bool) -> SessionLock {
        match changes_session {
            true => SessionLock::Exclusive { _guard: self.state.clone().write_owned().await },
            false => SessionLock::Shared { _guard: self.state.clone().read_owned().await },
        }
    }
}

impl SessionLock {
    pub fn is_exclusive(&self) -> bool {
        matches!(self, Self::Exclusive { .. })
    }
}
