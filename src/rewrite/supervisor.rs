//! Decides when recovery runs, and in whose session.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, RwLockReadGuard, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::commit::STRAGGLERS;
use super::manifest::{Lease, Mark};
use super::{Context, Engine, Failure, Kind, Step, companions, new_id, recover, search, wait};
use crate::lock::{Blocker, Exclusion, Fence, Footprint, Hold, Role, Trouble};
use crate::spark::{ORPHANED_WRITE, Session};
use crate::sql::{Companion, TableName, TablePattern};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// While Spark is away, a retry costs it nothing and clients wait for it.
const SLOWEST_RECONNECT: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(300);
const MAX_USERS: usize = 10_000;
const TABLES_AT_ONCE: usize = 16;
const LOOK_AT_OTHERS: Duration = Duration::from_millis(100);

pub(super) struct Supervisor {
    /// Held from the start until the first search is over. Statements on tables wait for it.
    gate: Mutex<Option<Box<dyn Hold>>>,
    started: Instant,
    has_searched_with_own_login: AtomicBool,
    /// Until then each user searches once, since one may see tables that are hidden from another.
    users_who_searched: Mutex<HashSet<String>>,
    /// For each table, the lease of a failed commit whose jobs were all seen to end.
    ended_leases: Mutex<HashMap<TableName, Lease>>,
    searching: tokio::sync::Mutex<()>,
    search_again: Notify,
    scheduled: Mutex<HashMap<TableName, Scheduled>>,
    slots: Semaphore,
    /// Spark is there, and the recovery login does not get through.
    needs_session: AtomicBool,
    /// Read by each recovery that is finishing a commit.
    finishing: RwLock<()>,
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

impl Default for Supervisor {
    fn default() -> Self {
        Self {
            gate: Mutex::default(),
            started: Instant::now(),
            has_searched_with_own_login: AtomicBool::new(false),
            users_who_searched: Mutex::default(),
            ended_leases: Mutex::default(),
            searching: tokio::sync::Mutex::default(),
            search_again: Notify::new(),
            scheduled: Mutex::default(),
            slots: Semaphore::new(TABLES_AT_ONCE),
            needs_session: AtomicBool::new(false),
            finishing: RwLock::default(),
            stop: CancellationToken::new(),
        }
    }
}

enum Task<'a> {
    Search,
    Table(&'a TableName, &'a Notify),
}

impl Engine {
    /// Holds back statements on tables until the search for stages is over, and starts that.
    pub fn start_recovery(&self) {
        let label = "the search for unfinished commits that the proxy makes when it starts";
        let gate = self.locks().request(Role::Search, Footprint::writing(TablePattern::ANY), label.into());
        gate.standing();
        gate.exclude(Exclusion::Readers);
        *self.supervisor.gate.lock() = Some(gate);
        let engine = self.clone();
        self.spawn(async move {
            loop {
                engine.persist(Task::Search).await;
                engine.supervisor.search_again.notified().await;
            }
        });
    }

    /// Recovers what other proxies leave unfinished, and finds out whether they wait for us in vain.
    pub fn attend_to_other_proxies(&self) {
        let engine = self.clone();
        self.spawn(async move {
            loop {
                engine.parts.observer.blocked(&engine.locks().in_the_way());
                for (table, trouble) in engine.locks().troubles() {
                    if trouble == Trouble::Unfinished
                        && !engine.supervisor.scheduled.lock().contains_key(&table)
                    {
                        engine.schedule_recovery(&table);
                    }
                }
                sleep(LOOK_AT_OTHERS).await;
            }
        });
    }

    pub(super) async fn finishing(&self) -> RwLockReadGuard<'_, ()> {
        self.supervisor.finishing.read().await
    }

    /// Stops recovery once it is in the middle of no commit.
    pub async fn wind_down(&self) {
        let _idle = self.supervisor.finishing.write().await;
        self.stop_recovery();
    }

    /// Abandons recovery wherever it is, as a crash would. The next start takes it up again.
    pub fn stop_recovery(&self) {
        self.supervisor.stop.cancel();
    }

    fn has_searched(&self) -> bool {
        self.supervisor.gate.lock().is_none()
    }

    pub fn has_searched_with_own_login(&self) -> bool {
        self.supervisor.has_searched_with_own_login.load(Ordering::Relaxed)
    }

    /// Whether this user's session must search for stages before it touches a table.
    pub fn needs_search_by(&self, user: &str) -> bool {
        !self.has_searched_with_own_login()
            && (self.has_searched() || self.supervisor.needs_session.load(Ordering::Relaxed))
            && !self.supervisor.users_who_searched.lock().contains(user)
    }

    pub(super) fn note_ended(&self, table: &TableName, lease: Option<Lease>) {
        let mut ended = self.supervisor.ended_leases.lock();
        match lease {
            Some(lease) => ended.insert(table.clone(), lease),
            None => ended.remove(table),
        };
    }

    /// From when no job that was started under `lease` can write to `table`.
    pub(super) fn end_of(&self, table: &TableName, lease: &Lease) -> SystemTime {
        let has_ended = self.supervisor.ended_leases.lock().get(table) == Some(lease);
        if has_ended { SystemTime::UNIX_EPOCH } else { lease.deadline + STRAGGLERS }
    }

    /// Where Spark refuses the recovery login, the search needs a client, so clients must be let in.
    pub fn wants_clients(&self) -> bool {
        self.has_searched() || self.supervisor.needs_session.load(Ordering::Relaxed)
    }

    /// Has the search repeated as soon as Spark answers.
    pub fn spark_went_away(&self) {
        self.supervisor.search_again.notify_one();
    }

    pub(super) fn schedule_recovery(&self, table: &TableName) {
        let mut scheduled = self.supervisor.scheduled.lock();
        let is_new = !scheduled.contains_key(table);
        let Scheduled { is_requested, wake } = scheduled.entry(table.clone()).or_default();
        *is_requested = true;
        // An attempt that asks for the next one is not pausing yet, so it does not wake itself.
        wake.notify_waiters();
        if is_new {
            let (engine, table, wake) = (self.clone(), table.clone(), wake.clone());
            self.spawn(async move {
                while engine.take_request(&table) {
                    engine.persist(Task::Table(&table, &wake)).await;
                }
            });
        }
    }

    fn take_request(&self, table: &TableName) -> bool {
        let mut scheduled = self.supervisor.scheduled.lock();
        let requested = scheduled.get_mut(table).is_some_and(|it| std::mem::take(&mut it.is_requested));
        if !requested {
            scheduled.remove(table);
        }
        requested
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.supervisor.stop.clone().run_until_cancelled_owned(work));
    }

    /// Tries through the recovery login until the task is done, or only an operator can do it.
    async fn persist(&self, task: Task<'_>) {
        let (mut pause, mut last_kind) = (FIRST_RETRY, None);
        while let Err(failure) = self.attempt(&task).await {
            let subject = if let Task::Table(table, _) = task {
                table.to_string()
            } else {
                "the search for stages".into()
            };
            if last_kind.replace(failure.kind) != Some(failure.kind) {
                // Only a lost connection's message is sure to hold nothing from a table.
                let cause =
                    if failure.kind == Kind::Unavailable { &failure.message } else { &failure.sql_state };
                tracing::warn!(subject, kind = ?failure.kind, cause, "recovery did not finish");
            }
            let is_settled = match task {
                Task::Search => failure.kind != Kind::Unavailable && self.has_searched(),
                Task::Table(table, _) => matches!(
                    self.locks().trouble(table),
                    Some(Trouble::Fenced(Fence { may_pass: false, .. }))
                ),
            };
            if is_settled {
                return;
            }
            let soonest = pause.min(SLOWEST_RECONNECT);
            match task {
                Task::Table(_, wake) => drop(tokio::join!(sleep(soonest), timeout(pause, wake.notified()))),
                Task::Search => sleep(pause).await,
            }
            pause = (pause * 2).min(if failure.kind == Kind::Unavailable {
                SLOWEST_RECONNECT
            } else {
                SLOWEST_RETRY
            });
        }
    }

    async fn attempt(&self, task: &Task<'_>) -> Result<(), Failure> {
        let _slot = self.supervisor.slots.acquire().await;
        let outcome = async {
            let (session, id) = (self.parts.login.open().await?, new_id());
            let cx = Context::new(&id, &*session, &*self.parts.observer, Step::Recover);
            let outcome = match task {
                Task::Search => self.search(cx).await,
                Task::Table(table, _) => self.recover(table, cx).await,
            };
            session.close().await;
            outcome
        };
        let outcome = outcome.await;
        let is_refused = outcome.as_ref().is_err_and(|failure| failure.kind == Kind::Failed);
        self.supervisor.needs_session.store(is_refused, Ordering::Relaxed);
        outcome
    }

    async fn search(&self, cx: Context<'_>) -> Result<(), Failure> {
        let supervisor = &self.supervisor;
        // The proxy that ran before this one may have died in the middle of a write.
        sleep_until(supervisor.started + ORPHANED_WRITE).await;
        let _alone = supervisor.searching.lock().await;
        if cx.user.is_some_and(|user| !self.needs_search_by(user)) {
            return Ok(());
        }
        let owners = search::tables_with_companions(&self.config().recovery.schemas, &cx).await?;
        for table in &owners {
            // After a search with the proxy's own login, the locks know of every commit that is cut short.
            if !self.has_searched_with_own_login() {
                self.locks().suspect(table);
            }
            self.schedule_recovery(table);
        }
        let mut users = supervisor.users_who_searched.lock();
        if users.len() == MAX_USERS {
            users.clear();
        }
        users.extend(cx.user.map(String::from));
        supervisor.has_searched_with_own_login.fetch_or(cx.user.is_none(), Ordering::Relaxed);
        supervisor.gate.lock().take();
        cx.note(format!("searched for stages and found {}", owners.len()));
        Ok(())
    }

    async fn recover(&self, table: &TableName, cx: Context<'_>) -> Result<(), Failure> {
        let hold = self.locks().request(
            Role::Recovery,
            Footprint::writing(table.into()),
            format!("the recovery of {table}"),
        );
        wait::until_granted(&*hold, self.config().locks.wait_timeout, cx).await?;
        recover::settle(self, &*hold, table, cx).await.map(drop)
    }

    pub(super) async fn search_if_needed(&self, cx: Context<'_>) -> Result<(), Failure> {
        match cx.user {
            Some(user) if self.needs_search_by(user) => self.search(cx.at(Step::Recover)).await,
            _ => Ok(()),
        }
    }

    /// Hurries the recovery that a client waits for, and does it in the client's session if the login cannot.
    pub(super) async fn lend(&self, blockers: &[Blocker], cx: Context<'_>) -> Result<(), Failure> {
        for blocker in blockers {
            let Blocker::Unfinished(table) = blocker else { continue };
            if self.supervisor.needs_session.load(Ordering::Relaxed) {
                self.recover(table, cx).await?;
            } else if let Some(scheduled) = self.supervisor.scheduled.lock().get(table) {
                scheduled.wake.notify_waiters();
            }
        }
        Ok(())
    }

    /// An operator may have dealt with the stage since, or this session may have the rights to.
    pub(super) async fn look_behind_fence(
        &self,
        table: &TableName,
        fence: &Fence,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        let mark = companions::mark(&table.companion(Companion::Stage), &cx as &dyn Session).await;
        let still_stands = match mark {
            Err(failure) if failure.kind != Kind::Failed => return Err(failure),
            mark => matches!(mark, Err(_) | Ok(Some(Mark::Sealed(..) | Mark::Unreadable(_)))),
        };
        if fence.may_pass || !still_stands {
            self.recover(table, cx).await?;
        }
        Ok(())
    }
}
