//! What is left to do in the background: recovery, and the expiry of histories.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use crate::table::TableName;

const TABLES_AT_ONCE: usize = 16;

pub struct RecoveryQueue {
    pub gate: Gate,
    pub started: Instant,
    pub has_searched_with_own_login: AtomicBool,
    /// Until the proxy's own login has searched, each user searches once, since a user may see tables that are hidden
    /// from others.
    pub users_who_searched: Mutex<HashSet<String>>,
    pub searching: tokio::sync::Mutex<()>,
    pub search_again: Notify,
    pub scheduled: Mutex<HashMap<TableName, Scheduled>>,
    pub slots: Semaphore,
    /// Spark answers, but refuses the recovery login.
    pub needs_client_session: AtomicBool,
    /// Each recovery that is finishing a commit holds a read lock, so that a shutdown can wait for it.
    pub committing: RwLock<()>,
    pub stop: CancellationToken,
}

/// A table that is being recovered.
#[derive(Default)]
pub struct Scheduled {
    /// Recovery was requested since the last attempt began.
    pub is_requested: bool,
    /// Ends the pause between two attempts.
    pub wake: Arc<Notify>,
}

impl Default for RecoveryQueue {
    fn default() -> Self {
        Self {
            gate: Gate::default(),
            started: Instant::now(),
            has_searched_with_own_login: AtomicBool::new(false),
            users_who_searched: Mutex::default(),
            searching: tokio::sync::Mutex::default(),
            search_again: Notify::new(),
            scheduled: Mutex::default(),
            slots: Semaphore::new(TABLES_AT_ONCE),
            needs_client_session: AtomicBool::new(false),
            committing: RwLock::default(),
            stop: CancellationToken::new(),
        }
    }
}

#[derive(Default)]
pub struct ExpiryQueue {
    /// For each table: when it is due, and whether the last attempt failed.
    pub tables: Mutex<HashMap<TableName, (Instant, bool)>>,
    pub wake: Notify,
}
