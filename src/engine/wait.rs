//! Waiting for a hold, with a timeout and a word on what is waited for.

use std::time::Duration;

use humantime::format_duration;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Context, Engine};
use crate::error::{Failure, FailureKind};
use crate::lock::{Blocker, Exclusion, Hold, Standing, decided};
use crate::spark::{self, Session};
use crate::telemetry::METRICS;

/// A holder whose client does not poll ends without a signal, so waiters ask this often.
const ASK_AGAIN: Duration = Duration::from_millis(250);

impl Engine {
    /// Waits until the hold is granted. Returns whether there was a wait.
    ///
    /// Where recovery cannot act through its own login, it borrows the waiting session.
    pub async fn acquire(&self, hold: &dyn Hold, cx: Context<'_>) -> Result<bool, Failure> {
        let mut wait = Wait::new(self.config().locks.wait_timeout);
        let mut fences_tried = Vec::new();
        loop {
            self.search_if_needed(cx).await?;
            let changes = hold.changes();
            match decided(hold).await {
                Standing::Granted => return Ok(wait.has_waited() || !fences_tried.is_empty()),
                Standing::Fenced(table, fence) if fences_tried.contains(&table) => {
                    return Err(Failure::fenced(&table, &fence));
                }
                Standing::Fenced(table, fence) => {
                    self.recheck_fence(&table, &fence, cx).await?;
                    fences_tried.push(table);
                }
                Standing::Unavailable => return Err(Failure::unlocked()),
                Standing::Waiting(blockers) => {
                    self.recover_in_session(hold, &blockers, cx).await?;
                    wait.pause(&blockers, changes, cx).await?;
                }
            }
        }
    }
}

/// Shuts others out, and waits for those who are inside to leave.
pub(super) async fn exclude(
    hold: &dyn Hold,
    exclusion: Exclusion,
    timeout: Duration,
    cx: Context<'_>,
) -> Result<(), Failure> {
    hold.exclude(exclusion);
    until_granted(hold, timeout, cx).await.inspect_err(|_| hold.exclude(Exclusion::Nobody))
}

/// For a hold that no fence applies to.
pub(super) async fn until_granted(
    hold: &dyn Hold,
    timeout: Duration,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut wait = Wait::new(timeout);
    loop {
        let changes = hold.changes();
        match decided(hold).await {
            Standing::Granted => return Ok(()),
            Standing::Fenced(table, fence) => return Err(Failure::fenced(&table, &fence)),
            Standing::Unavailable => return Err(Failure::unlocked()),
            Standing::Waiting(blockers) => wait.pause(&blockers, changes, cx).await?,
        }
    }
}

struct Wait {
    timeout: Duration,
    started: Instant,
    announced: Option<String>,
}

impl Wait {
    fn new(timeout: Duration) -> Self {
        Self { timeout, started: Instant::now(), announced: None }
    }

    fn has_waited(&self) -> bool {
        self.announced.is_some()
    }

    async fn pause(
        &mut self,
        blockers: &[Blocker],
        mut changes: tokio::sync::watch::Receiver<()>,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        if cx.is_lost() {
            return Err(spark::Error::Lost("the connection was closed".into()).into());
        }
        let what = match blockers.first() {
            Some(blocker) => blocker.to_string(),
            None => "an answer from ZooKeeper or from another proxy".into(),
        };
        if self.announced.as_ref() != Some(&what) {
            cx.note(format!("waiting for {what}"));
        }
        cx.observer.blocked(blockers);
        let timed_out =
            format!("Timed out after {} waiting for {what}. Try again later.", format_duration(self.timeout));
        if self.announced.replace(what).is_none() {
            METRICS.lock_waiters.inc();
        }
        tokio::select! {
            biased;
            () = cx.cancelled() => Err(Failure::cancelled()),
            () = sleep_until(self.started + self.timeout) => Err(Failure::new(FailureKind::TimedOut, "55P03", timed_out)),
            _ = changes.changed() => Ok(()),
            () = sleep(ASK_AGAIN) => Ok(()),
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if self.has_waited() {
            METRICS.lock_waiters.dec();
            METRICS.lock_wait_seconds.observe(self.started.elapsed().as_secs_f64());
        }
    }
}
