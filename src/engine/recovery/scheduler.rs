//! Decides when recovery runs with the proxy's own login.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use super::search::Search;
use super::{Authority, recover};
use crate::engine::journal::LockedTable;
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
/// The longest pause while Spark is away, when a retry costs it nothing, or while a client waits.
const HURRIED_PAUSE: Duration = Duration::from_secs(2);
const MAX_USERS: usize = 10_000;
const TABLES_AT_ONCE: usize = 16;
const LOOK_AT_OTHERS: Duration = Duration::from_millis(100);

pub struct Scheduler {
    pub(super) gate: Gate,
    started: Instant,
    has_searched_with_own_login: AtomicBool,
    /// Until then each user searches once, since one may see tables that are hidden from another.
    users_who_searched: Mutex<HashSet<String>>,
    searching: tokio::sync::Mutex<()>,
    search_again: Notify,
    scheduled: Mutex<HashMap<TableName, Scheduled>>,
    slots: Semaphore,
    /// Spark is there, and the recovery login does not get through.
    needs_client_session: AtomicBool,
    /// Read by each recovery that is finishing a commit.
    pub(super) committing: RwLock<()>,
    stop: CancellationToken,
}

/// A table that is being recovered.
#[derive(Default)]
struct Scheduled {
    /// Since the last attempt began.
    is_requested: bool,
    /// Ends the pause between two attempts.
    wake: Arc<Notify>,
}

impl Default for Scheduler {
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

enum Task<'a> {
    Search,
    Table(&'a TableName, &'a Notify),
}

impl Engine {
    /// Holds back statements on tables until the search for stages is over, and starts that, and expiry.
    pub fn start_recovery(&self) {
        self.scheduler.gate.close(self.locks());
        let engine = self.clone();
        self.spawn(async move {
            loop {
                engine.keep_trying(Task::Search).await;
                engine.scheduler.search_again.notified().await;
            }
        });
        let engine = self.clone();
        self.spawn(async move { engine.keep_expiring().await });
    }

    /// Recovers what other proxies leave unfinished, and finds out whether they wait for us in vain.
    pub fn watch_other_proxies(&self) {
        let engine = self.clone();
        self.spawn(async move {
            loop {
                engine.parts.observer.blocked(&engine.locks().in_the_way());
                for (table, fault) in engine.locks().faults() {
                    if fault == TableFault::Unfinished
                        && !engine.scheduler.scheduled.lock().contains_key(&table)
                    {
                        engine.schedule_recovery(&table);
                    }
                }
                sleep(LOOK_AT_OTHERS).await;
            }
        });
    }

    /// Stops recovery once it is in the middle of no commit.
    pub async fn wind_down(&self) {
        let _idle = self.scheduler.committing.write().await;
        self.stop_recovery();
    }

    /// Abandons recovery wherever it is, as a crash would. The next start takes it up again.
    pub fn stop_recovery(&self) {
        self.scheduler.stop.cancel();
    }

    fn has_searched(&self) -> bool {
        self.scheduler.gate.is_open()
    }

    pub fn has_searched_with_own_login(&self) -> bool {
        self.scheduler.has_searched_with_own_login.load(Ordering::Relaxed)
    }

    /// Whether this user's session must search for stages before it touches a table.
    pub fn needs_search_by(&self, user: &str) -> bool {
        !self.has_searched_with_own_login()
            && (self.has_searched() || self.needs_client_session())
            && !self.scheduler.users_who_searched.lock().contains(user)
    }

    /// Where Spark refuses the recovery login, the search needs a client, so clients must be let in.
    pub fn wants_clients(&self) -> bool {
        self.scheduler.gate.is_passable() || self.needs_client_session()
    }

    /// Has the search repeated as soon as Spark answers.
    pub fn spark_went_away(&self) {
        self.scheduler.search_again.notify_one();
    }

    pub(in crate::engine) fn schedule_recovery(&self, table: &TableName) {
        let mut scheduled = self.scheduler.scheduled.lock();
        let is_new = !scheduled.contains_key(table);
        let Scheduled { is_requested, wake } = scheduled.entry(table.clone()).or_default();
        *is_requested = true;
        // An attempt that asks for the next one is not pausing yet, so it does not wake itself.
        wake.notify_waiters();
        if is_new {
            let (engine, table, wake) = (self.clone(), table.clone(), wake.clone());
            self.spawn(async move {
                while engine.take_request(&table) {
                    engine.keep_trying(Task::Table(&table, &wake)).await;
                }
            });
        }
    }

    fn take_request(&self, table: &TableName) -> bool {
        let mut scheduled = self.scheduler.scheduled.lock();
        let requested = scheduled.get_mut(table).is_some_and(|it| std::mem::take(&mut it.is_requested));
        if !requested {
            scheduled.remove(table);
        }
        requested
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.scheduler.stop.clone().run_until_cancelled_owned(work));
    }

    /// Tries through the recovery login until the task is done, or only an operator can do it.
    async fn keep_trying(&self, task: Task<'_>) {
        let (mut last_kind, mut pauses) = (None, BACKOFF.build());
        while let Some(pause) = pauses.next() {
            let Err(failure) = self.attempt(&task).await else { return };
            let subject = if let Task::Table(table, _) = task {
                table.to_string()
            } else {
                "the search for stages".into()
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
                Task::Search => failure.kind != FailureKind::Unavailable && self.has_searched(),
                Task::Table(table, _) => matches!(
                    self.locks().fault(table),
                    Some(TableFault::Fenced(Fence { retryable: false, .. }))
                ),
            };
            if is_hopeless {
                return;
            }
            let hurried = pause.min(HURRIED_PAUSE);
            // However long Spark was away, that says nothing of the failures that come after.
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
        let _slot = self.scheduler.slots.acquire().await;
        let outcome = async {
            let (session, id) = (self.parts.login.open().await?, new_id());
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
        self.scheduler.needs_client_session.store(is_refused, Ordering::Relaxed);
        outcome
    }

    pub(super) async fn search(&self, cx: Context<'_>) -> Result<(), Failure> {
        let scheduler = &self.scheduler;
        // The proxy that ran before this one may have died in the middle of a write.
        sleep_until(scheduler.started + ORPHANED_WRITE).await;
        let _alone = scheduler.searching.lock().await;
        if cx.user.is_some_and(|user| !self.needs_search_by(user)) {
            return Ok(());
        }
        let (mut search, mut owners) =
            (Search::begin(&self.config().recovery.schemas, &cx).await?, HashSet::new());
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
        let hold = self.locks().request(
            Role::Recovery,
            Footprint::writing(table.into()),
            format!("the recovery of {table}").into(),
        );
        wait::until_granted(&*hold, self.config().locks.wait_timeout, cx).await?;
        recover(LockedTable::new(self, &*hold, table), Authority::Automatic, cx).await.map(drop)
    }

    pub(super) fn needs_client_session(&self) -> bool {
        self.scheduler.needs_client_session.load(Ordering::Relaxed)
    }

    /// Ends the pause before the table's next attempt, if it is in one.
    pub(super) fn hurry_recovery(&self, table: &TableName) {
        if let Some(scheduled) = self.scheduler.scheduled.lock().get(table) {
            scheduled.wake.notify_waiters();
        }
    }
}
