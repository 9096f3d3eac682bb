//! Decides what becomes of a statement, runs rewrites, and recovers them. Written against a trait that runs SQL.
//!
//! Start at [`route`] to follow a statement, at [`rewrite`] for its steps, and at [`recovery`] for what happens
//! if it dies. The folders use each other in the order of this list.

mod route;

mod commands;

mod rewrite;

mod recovery;

mod commit;

mod journal;

mod checksums;
mod context;
mod failures;
mod scope_files;
mod settings;
mod wait;

use std::sync::Arc;
use std::time::SystemTime;

pub use context::{Context, Observer, new_id};
pub use recovery::{Decision, StageReport};
pub use route::{Answer, Job, Route, Summary};
use tokio::sync::watch;

use self::commit::EndedLeases;
use self::recovery::Scheduler;
use crate::config::Config;
use crate::lock::Locks;
use crate::spark::Login;

/// The outside world, as far as rewrites depend on it.
pub struct Parts {
    pub config: watch::Receiver<Arc<Config>>,
    pub locks: Arc<dyn Locks>,
    pub login: Arc<dyn Login>,
    /// Hears what recovery does in the background.
    pub observer: Arc<dyn Observer>,
    /// Deadlines are stored as times of day, since they must outlive the process.
    pub now: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

/// Runs rewrites, and recovers those that were cut short.
#[derive(Clone)]
pub struct Engine {
    parts: Arc<Parts>,
    scheduler: Arc<Scheduler>,
    ended_leases: Arc<EndedLeases>,
}

impl Engine {
    /// Does nothing in the background until [`Self::start_recovery`].
    pub fn new(parts: Parts) -> Self {
        Self { parts: Arc::new(parts), scheduler: Arc::default(), ended_leases: Arc::default() }
    }

    pub fn locks(&self) -> &dyn Locks {
        &*self.parts.locks
    }

    pub fn config(&self) -> Arc<Config> {
        self.parts.config.borrow().clone()
    }

    fn now(&self) -> SystemTime {
        (self.parts.now)()
    }
}
