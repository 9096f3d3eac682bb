//! A commit's job can outlive its proxy. The lease in the stage's properties gives the job a deadline, which Spark
//! enforces.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::engine::Context;
use crate::engine::journal::{Lease, Mark, stored};
use crate::engine::side_tables::{self, LockedTable};
use crate::error::Failure;
use crate::spark::Error;
use crate::table::TableName;

/// Spark takes a timeout in whole seconds, so it stops a job a little before its deadline.
const EARLY_STOP: Duration = Duration::from_millis(1500);

pub struct CommitLease<'a> {
    pub(super) locked: LockedTable<'a>,
    pub current: Lease,
    /// How long the lease runs from each renewal.
    pub term: Duration,
    /// What this attempt stores as [`Lease::server`].
    server: Option<String>,
}

impl<'a> CommitLease<'a> {
    /// The first lease of a commit. The seal stores it.
    pub fn begin(locked: LockedTable<'a>, term: Duration, committer: &str, server: Option<String>) -> Self {
        let process = locked.engine.process().to_string();
        let current = Lease::new(locked.engine.now() + term, committer, server.clone(), process);
        Self { locked, current, term, server }
    }

    pub fn resume(locked: LockedTable<'a>, term: Duration, current: Lease, server: Option<String>) -> Self {
        Self { locked, current, term, server }
    }

    /// The load target of the current committer, if the commit moves files. It is created only after the stage names
    /// the committer.
    pub fn mover_table(&self) -> Option<TableName> {
        self.current.server.as_ref().map(|_| self.locked.name.load_target(&self.current.committer))
    }

    /// Whether the current committer moves files through the Spark application `server`. A running LOAD locks Spark's
    /// catalog, so a DROP of the load target there returns only after the LOAD has ended.
    pub fn moves_through(&self, server: &str) -> bool {
        !server.is_empty() && self.current.server.as_deref() == Some(server)
    }

    fn time_left(&self) -> Duration {
        self.current.deadline.duration_since(self.locked.engine.now()).unwrap_or_default()
    }

    pub fn has_run_out(&self) -> bool {
        self.time_left() < EARLY_STOP
    }

    /// Whether the stage is seen to name another committer, or to be gone.
    pub async fn is_taken(&self, cx: Context<'_>) -> bool {
        match side_tables::mark(&self.locked.stage(), &cx).await {
            Ok(Some(Mark::Sealed(_, lease))) => lease.committer != self.current.committer,
            Ok(Some(Mark::Spare { .. }) | None) => true,
            _ => false,
        }
    }

    /// The deadline for a statement that starts now, which gets most of a term.
    pub async fn next_deadline(&mut self, cx: Context<'_>) -> Result<Instant, Error> {
        if self.has_run_out() && self.is_taken(cx).await {
            return Err(Error::Overtaken);
        } else if self.time_left() < self.term * 3 / 4 {
            self.renew(&self.current.committer.clone(), cx).await?;
        }
        Ok(Instant::now() + self.time_left())
    }

    /// Stores a later deadline. Call it before starting a job that needs the extra time.
    pub async fn renew(&mut self, committer: &str, cx: Context<'_>) -> Result<(), Error> {
        self.store(self.until(self.locked.engine.now() + self.term, committer), Vec::new(), cx).await?;
        self.locked.engine.ended_leases.forget(self.locked.name);
        Ok(())
    }

    /// Ends the lease once every job is known to be over, so that nobody waits for the deadline.
    pub async fn end(&mut self, cause: &Failure, cx: Context<'_>) {
        let LockedTable { engine, name, .. } = self.locked;
        // What stopped the commit, such as a full disk, may stop this write too. Then only this proxy knows of the end.
        let ended = self.until(engine.now(), &self.current.committer);
        if self.store(ended, stored::failure(&cause.message), cx).await.is_err() {
            engine.ended_leases.note(name, self.current.clone(), engine.now());
        }
    }

    fn until(&self, deadline: SystemTime, committer: &str) -> Lease {
        Lease::new(deadline, committer, self.server.clone(), self.locked.engine.process().to_string())
    }

    async fn store(&mut self, lease: Lease, also: stored::Properties, cx: Context<'_>) -> Result<(), Error> {
        self.locked.mark_stage(&[stored::lease(&lease), also].concat(), cx).await?;
        self.current = lease;
        Ok(())
    }
}
