//! Waits for a hold, with a timeout, and tells the client what it waits for.

use std::time::Duration;

use humantime::format_duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Context;
use crate::config;
use crate::error::{Failure, FailureKind, SqlState};
use crate::lock::{Blocker, Exclusion, Hold, Standing, Ticket, decided};
use crate::spark::{self, Session};
use crate::telemetry::METRICS;

/// A holder whose client does not poll ends without a signal, so waiters ask this often.
const ASK_AGAIN: Duration = Duration::from_millis(250);
/// A rewrite that has given way to readers checks this often whether the slow readers have left.
const GIVE_WAY: Duration = Duration::from_secs(1);

/// Shuts new holders out, and waits for the current holders to leave.
pub(super) async fn exclude(
    hold: &dyn Hold,
    exclusion: Exclusion,
    timeout: Duration,
    cx: Context<'_>,
) -> Result<(), Failure> {
    hold.exclude(exclusion);
    until_granted(hold, timeout, cx).await.inspect_err(|_| hold.exclude(Exclusion::Nobody))
}

/// [`exclude`]s readers. If some readers stay for `drain_timeout`, it lets new readers in until the slow readers have
/// left, and tries again.
pub(super) async fn drain_readers(
    hold: &dyn Hold,
    config: &config::Locks,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut wait = Wait::new(hold, config.wait_timeout.max(config.drain_timeout), cx);
    let mut slow = Vec::new();
    let drained = async {
        loop {
            hold.exclude(Exclusion::Readers);
            let limit = Instant::now() + config.drain_timeout;
            loop {
                let changes = hold.changes();
                let Some(inside) = blockers(hold).await? else { return Ok(()) };
                if inside.iter().any(|reader| slow.contains(reader)) {
                    break slow.retain(|reader| inside.contains(reader));
                } else if Instant::now() >= limit {
                    cx.note("letting other readers in until the slow ones have left");
                    break slow = inside;
                }
                wait.pause(&inside, changes).await?;
            }
            hold.exclude(Exclusion::Nobody);
            let limit = Instant::now() + GIVE_WAY;
            while Instant::now() < limit {
                wait.pause(&slow, hold.changes()).await?;
            }
        }
    };
    drained.await.inspect_err(|_| hold.exclude(Exclusion::Nobody))
}

/// For a hold that no fence applies to.
pub(super) async fn until_granted(
    hold: &dyn Hold,
    timeout: Duration,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut wait = Wait::new(hold, timeout, cx);
    loop {
        let changes = hold.changes();
        let Some(blockers) = blockers(hold).await? else { return Ok(()) };
        wait.pause(&blockers, changes).await?;
    }
}

/// `None` once the hold is granted.
async fn blockers(hold: &dyn Hold) -> Result<Option<Vec<Blocker>>, Failure> {
    match decided(hold).await {
        Standing::Granted => Ok(None),
        Standing::Fenced(table, fence) => Err(Failure::fenced(&table, &fence)),
        Standing::Unavailable => Err(Failure::unlocked()),
        Standing::Waiting(blockers) => Ok(Some(blockers)),
    }
}

pub(super) struct Wait<'a> {
    ticket: Ticket,
    cx: Context<'a>,
    timeout: Duration,
    started: Instant,
    announced: Option<String>,
    /// The senior transaction at another proxy that this wait is for, and since when.
    senior: Option<(Blocker, Instant)>,
}

impl<'a> Wait<'a> {
    pub fn new(hold: &dyn Hold, timeout: Duration, cx: Context<'a>) -> Self {
        Self { ticket: hold.ticket(), cx, timeout, started: Instant::now(), announced: None, senior: None }
    }

    pub fn has_waited(&self) -> bool {
        self.announced.is_some()
    }

    /// No proxy can see a circle of waits that passes through other proxies. But every such circle has a wait for a
    /// senior transaction, and this wait gives up after `patience`.
    pub fn check_for_deadlock(&mut self, blockers: &[Blocker], patience: Duration) -> Result<(), Failure> {
        let Some(transaction) = self.cx.transaction.filter(|it| it.keeps_tables()) else { return Ok(()) };
        // While the back end is deciding, it names no blocker.
        self.senior.take_if(|(senior, _)| !blockers.is_empty() && !blockers.contains(senior));
        if self.senior.is_none()
            && let Some(senior) = blockers.iter().find(|it| matches!(it, Blocker::Senior(_)))
        {
            self.senior = Some((senior.clone(), Instant::now()));
        }
        let is_circle = transaction.waits(self.ticket, blockers.iter().filter_map(Blocker::ticket).collect());
        let message = match (&self.senior, blockers.first()) {
            (_, Some(first)) if is_circle => {
                format!(
                    "Deadlock: the statement would wait for {first}, and this transaction is waited for in turn."
                )
            }
            (Some((senior, since)), _) if since.elapsed() >= patience => format!(
                "Deadlock, most likely: the statement has waited {} (transactions.deadlock_timeout) for {senior}.",
                format_duration(patience)
            ),
            _ => return Ok(()),
        };
        transaction.abort("of a deadlock");
        Err(transaction.abort_after(Failure::new(FailureKind::Conflict, SqlState::Conflict, message)))
    }

    pub async fn pause(
        &mut self,
        blockers: &[Blocker],
        mut changes: watch::Receiver<()>,
    ) -> Result<(), Failure> {
        let cx = self.cx;
        if cx.is_lost() {
            return Err(spark::Error::Lost("the connection was closed".into()).into());
        }
        let what = match blockers.first() {
            Some(blocker) => blocker.to_string(),
            None => "an answer from ZooKeeper or from another proxy".into(),
        };
        if self.announced.as_ref() != Some(&what) {
            cx.note_wait(format!("for {what}"));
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
            () = sleep_until(self.started + self.timeout) => Err(Failure::new(FailureKind::TimedOut, SqlState::LockTimeout, timed_out)),
            _ = changes.changed() => Ok(()),
            () = sleep(ASK_AGAIN) => Ok(()),
        }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        if let Some(transaction) = self.cx.transaction {
            transaction.waits(self.ticket, Vec::new());
        }
        if self.has_waited() {
            METRICS.lock_waiters.dec();
            METRICS.lock_wait_seconds.observe(self.started.elapsed().as_secs_f64());
        }
    }
}
