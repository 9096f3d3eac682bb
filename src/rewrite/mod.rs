//! The sequence and its recovery, written against a trait that runs SQL.
//!
//! Start at [`sequence`] to follow a statement, and at [`recover`] for what happens if it dies.

mod alarm;
mod analyse;
mod commit;
mod companions;
mod context;
mod dry_run;
mod failure;
mod guards;
mod hints;
mod manifest;
mod measure;
mod operator;
mod probe;
mod recover;
mod retire;
mod route;
mod seal;
mod search;
mod sequence;
mod settings;
mod staging;
mod supervisor;
mod survey;
mod turn;
mod vet;
mod wait;

use std::sync::Arc;
use std::time::SystemTime;

pub use context::{Context, Observer, Step, new_id};
pub use failure::{Failure, Kind, TableState};
pub use operator::{Decision, StageReport};
pub use route::{Job, Routed, route};
use supervisor::Supervisor;
use tokio::sync::watch;

use crate::config::Config;
use crate::lock::Locks;
use crate::plan::Counts;
use crate::spark::Login;

/// What an emulated statement answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Changed(Counts),
    /// The report of a dry run.
    Plan(String),
}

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
    supervisor: Arc<Supervisor>,
}

impl Engine {
    /// Does nothing in the background until [`Self::start_recovery`].
    pub fn new(parts: Parts) -> Self {
        Self { parts: Arc::new(parts), supervisor: Arc::default() }
    }

    pub async fn run(&self, job: &Job, cx: Context<'_>) -> Result<Answer, Failure> {
        match job {
            Job::Rewrite(statement) => sequence::run(self, statement, cx).await.map(Answer::Changed),
            Job::DryRun(statement) => {
                dry_run::run(self, statement, cx).await.map(Answer::Plan).map_err(Failure::unchanged)
            }
            Job::DryRunRefused(reason) => Ok(Answer::Plan(dry_run::refusal(reason))),
        }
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
