//! Decides when recovery runs with the proxy's own login.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until, timeout};

use super::recover;
use super::search::Search;
use crate::engine::commit::Authority;
use crate::engine::side_tables::LockedTable;
use crate::engine::state::Scheduled;
use crate::engine::{Context, Engine, new_id, wait};
use crate::error::{Failure, FailureKind};
use crate::lock::{Fence, Footprint, Role, TableFault};
use crate::spark::ORPHANED_WRITE;
use crate::table::TableName;
use crate::telemetry::Step;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(300))
    .without_max_times();
/// The longest pause while a client waits, or while Spark is away and a retry costs it nothing.
const HURRIED_PAUSE: Duration = Duration::from_secs(2);
const MAX_USERS: usize = 10_000;

const LOOK_AT_OTHERS: Duration = Duration::from_millis(100);

enum Task<'a> {
    Search,
    Table(&'a TableName, &'a Notify),
}

impl Engine {
    /// Starts the search for stages, and expiry. Statements on tables are held back until the search is over.
    pub fn start_recovery(&self) {
        self.recovery.gate.close(self.locks());
        let engine = self.clone();
        self.spawn(async move {
            loop {
                engine.keep_trying(Task::Search).await;
                engine.recovery.search_again.notified().await;
            }
        });
        let engine = self.clone();
        self.spawn(async move { engine.keep_expiring().await });
    }

    /// Recovers what other proxies leave unfinished, and finds out whether they wait for a holder here that has ended.
    pub fn watch_other_proxies(&self) {
        let engine = self.clone();
        self.spawn(async move {
            loop {
                engine.parts.observer.blocked(&engine.locks().in_the_way());
                for (table, fault) in engine.locks().faults() {
                    if fault == TableFault::Unfinished
                        && !engine.recovery.scheduled.lock().contains_key(&table)
                    {
                        engine.schedule_recovery(&table);
                    }
                }
                sleep(LOOK_AT_OTHERS).await;
            }
        });
    }

    /// Stops recovery as soon as it is not in the middle of a commit.
    pub async fn wind_down(&self) {
        let _idle = self.recovery.committing.write().await;
        self.stop_recovery();
    }

    /// Abandons recovery wherever it is, as a crash would. The next start takes it up again.
    pub fn stop_recovery(&self) {
        self.recovery.stop.cancel();
    }

    pub fn has_searched_with_own_login(&self) -> bool {
        self.recovery.has_searched_with_own_login.load(Ordering::Relaxed)
    }

    /// Whether this user's session must search for stages before it touches a table.
    pub fn needs_search_by(&self, user: &str) -> bool {
        !self.has_searched_with_own_login()
            && (self.recovery.gate.is_open() || self.needs_client_session())
            && !self.recovery.users_who_searched.lock().contains(user)
    }

    /// Where Spark refuses the recovery login, the search needs a client, so clients must be let in.
    pub fn wants_clients(&self) -> bool {
        self.recovery.gate.is_passable() || self.needs_client_session()
    }

    /// Has the search repeated as soon as Spark answers.
    pub fn spark_went_away(&self) {
        self.recovery.search_again.notify_one();
    }

    pub(in crate::engine) fn schedule_recovery(&self, table: &TableName) {
        let mut scheduled = self.recovery.scheduled.lock();
        let is_new = !scheduled.contains_key(table);
        let Scheduled { is_requested, wake } = scheduled.entry(table.clone()).or_default();
        *is_requested = true;
        // An attempt that requests the next attempt is not pausing yet, so it does not wake itself.
        wake.notify_waiters();
        if is_new {
            let engine = self.clone();
            let table = table.clone();
            let wake = wake.clone();
            self.spawn(async move {
                while engine.take_request(&table) {
                    engine.keep_trying(Task::Table(&table, &wake)).await;
                }
            });
        }
    }

    fn take_request(&self, table: &TableName) -> bool {
        let mut scheduled = self.recovery.scheduled.lock();
        let requested = scheduled.get_mut(table).is_some_and(|it| std::mem::take(&mut it.is_requested));
        if !requested {
            scheduled.remove(table);
        }
        requested
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.recovery.stop.clone().run_until_cancelled_owned(work));
    }

    /// Tries through the recovery login until the task is done, or only an operator can do it.
    async fn keep_trying(&self, task: Task<'_>) {
        let mut last_kind = None;
        let mut pauses = BACKOFF.build();
        while let Some(pause) = pauses.next() {
            let Err(failure) = self.attempt(&task).await else { return };
            let subject = match task {
                Task::Table(table, _) => table.to_string(),
                Task::Search => "the search for stages".into(),
            };
            if last_kind.replace(failure.kind) != Some(failure.kind) {
                // Only a lost connection's message is sure to hold nothing from a table.
                let cause = if failure.kind == FailureKind::Unavailable {
                    &failure.message
                } else {
                    failure.sql_state.as_str()
                };
                tracing::warn!(subject, kind = failure.kind.label(), cause, "recovery did not finish");
            }
            let is_hopeless = match task {
                Task::Search => failure.kind != FailureKind::Unavailable && self.recovery.gate.is_open(),
                Task::Table(table, _) => matches!(
                    self.locks().fault(table),
                    Some(TableFault::Fenced(Fence { retryable: false, .. }))
                ),
            };
            if is_hopeless {
                return;
            }
            let hurried = pause.min(HURRIED_PAUSE);
            // The backoff starts over, because the length of Spark's absence says nothing of the failures that come
            // after.
            if failure.kind == FailureKind::Unavailable && pause > hurried {
                pauses = BACKOFF.with_min_delay(HURRIED_PAUSE).build();
            }
            match task {
                _ if failure.kind == FailureKind::Unavailable => sleep(hurried).await,
                Task::Table(_, wake) => drop(tokio::join!(sleep(hurried), timeout(pause, wake.notified()))),
                Task::Search => sleep(pause).await,
            }
        }
    }

    async fn attempt(&self, task: &Task<'_>) -> Result<(), Failure> {
        let _slot = self.recovery.slots.acquire().await;
        let outcome = async {
            let session = self.parts.login.open().await?;
            let id = new_id();
            let cx = Context::new(&id, &*session, &*self.parts.observer, Step::Recover).with_own_login();
            let outcome = match task {
                Task::Search => self.search(cx).await,
                Task::Table(table, _) => self.lock_and_recover(table, cx).await,
            };
            session.close().await;
            outcome
        };
        let outcome = outcome.await;
        let is_refused = outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Failed);
        self.recovery.needs_client_session.store(is_refused, Ordering::Relaxed);
        outcome
    }

    pub(super) async fn search(&self, cx: Context<'_>) -> Result<(), Failure> {
        let scheduler = &self.recovery;
        // The previous proxy may have died in the middle of a write, which goes on for a moment.
        sleep_until(scheduler.started + ORPHANED_WRITE).await;
        let _alone = scheduler.searching.lock().await;
        if cx.user.is_some_and(|user| !self.needs_search_by(user)) {
            return Ok(());
        }
        let mut search = Search::begin(&self.config().recovery.schemas, &cx).await?;
        let mut owners = HashSet::new();
        loop {
            search.remaining().inspect(|schemas| scheduler.gate.narrow_to(schemas));
            let Some(names) = search.step(&scheduler.gate.wanted(), &cx).await? else { break };
            for table in names.iter().filter_map(TableName::history_owner) {
                self.schedule_expiry(&table, Duration::ZERO);
            }
            for table in
                names.iter().filter_map(TableName::owner).filter(|table| owners.insert(table.clone()))
            {
                // After a search with the proxy's own login, the locks know of every commit that is cut short.
                if !self.has_searched_with_own_login() {
                    self.locks().suspect(&table);
                }
                self.schedule_recovery(&table);
            }
        }
        let mut users = scheduler.users_who_searched.lock();
        if users.len() == MAX_USERS {
            users.clear();
        }
        users.extend(cx.user.map(String::from));
        scheduler.has_searched_with_own_login.fetch_or(cx.user.is_none(), Ordering::Relaxed);
        scheduler.gate.open();
        cx.note(format!("searched for stages and found {}", owners.len()));
        Ok(())
    }

    pub(super) async fn lock_and_recover(&self, table: &TableName, cx: Context<'_>) -> Result<(), Failure> {
        let holder = format!("the recovery of {table}").into();
        let hold = self.locks().request(Role::Recovery, Footprint::writing(table.into()), holder);
        wait::until_granted(&*hold, self.config().locks.wait_timeout, cx).await?;
        recover(LockedTable::new(self, &*hold, table), Authority::Automatic, cx).await.map(drop)
    }

    pub(super) fn needs_client_session(&self) -> bool {
        self.recovery.needs_client_session.load(Ordering::Relaxed)
    }

    /// Ends the pause before the table's next attempt, if recovery is pausing.
    pub(super) fn hurry_recovery(&self, table: &TableName) {
        if let Some(scheduled) = self.recovery.scheduled.lock().get(table) {
            scheduled.wake.notify_waiters();
        }
    }
}
