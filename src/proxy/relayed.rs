//! A statement that Spark runs as it came, and the locks that it has meanwhile.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use super::Registry;
use super::order::SessionLock;
use super::session::ClientSession;
use crate::lock::{Footprint, Hold, Locks, Role, Ticket};
use crate::rewrite::{Failure, Kind};
use crate::spark::{self, CANCELLED_WRITE, Settings};
use crate::sql::{Access, Reads, TablePattern, Written};
use crate::wire::{self, Link, Method, OperationHandle, OperationState, Response, Status, calls};

/// Between two polls of the proxy's own, which a Spark may answer at once.
pub(super) const POLL_PAUSE: Duration = Duration::from_millis(100);
/// Clients poll far more often than this.
const SILENCE: Duration = Duration::from_secs(60);

enum State {
    /// For its hold.
    Waiting(Arc<dyn Hold>, SessionLock),
    /// Spark has not replied yet. To a synchronous statement it replies when that has ended.
    Sent(Arc<dyn Hold>, Option<SessionLock>),
    /// It still has the session's lock if it changes the session.
    Running(Arc<dyn Hold>, OperationHandle, #[expect(dead_code, reason = "only held")] Option<SessionLock>),
    /// A read, which may go on while the client fetches: see [`Relayed::reads_on`].
    Finished(Arc<dyn Hold>, OperationHandle),
    /// It ended while its hold was not certain, so its client must not get the result.
    Withheld(OperationHandle),
    Released,
}

/// How well the hold's footprint is known, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// From the text alone.
    Guessed,
    Planned,
    /// Spark has analysed the statement itself by now, so a change to the session leaves it alone.
    PlannedSinceSent,
}

pub(super) struct Relayed {
    pub ticket: Ticket,
    pub session: Arc<ClientSession>,
    pub link: Link,
    pub access: Access,
    /// As Spark's parser will see it, as far as [`Self::access`] depends on its variables.
    pub text: String,
    /// [`Registry::session_changes`] when it came.
    pub session_changes: u64,
    /// Locked while Spark is asked about it for a waiter.
    pub chased: Arc<tokio::sync::Mutex<()>>,
    certainty: Mutex<Certainty>,
    collects_incrementally: OnceLock<bool>,
    state: Mutex<State>,
}

impl Relayed {
    /// Joins the queue with all that the text may touch, which costs no call to Spark.
    pub fn enter(
        registry: &Registry,
        locks: &dyn Locks,
        (session, session_lock): (Arc<ClientSession>, SessionLock),
        link: Link,
        access: Access,
        text: String,
    ) -> (Arc<Self>, Arc<dyn Hold>) {
        let reads = if access.reads == Reads::Nothing { Vec::new() } else { vec![TablePattern::ANY] };
        let writes: Vec<_> = access.writes.iter().map(Written::pattern).collect();
        let kind = match (writes.is_empty(), reads.is_empty()) {
            (false, _) => "write",
            (true, false) => "read",
            (true, true) => "listing of tables",
        };
        let footprint = Footprint {
            reads,
            writes,
            redefines: access.redefines.clone(),
            lists_tables: access.lists_tables,
        };
        let hold: Arc<dyn Hold> =
            locks.request(Role::Relayed, footprint, format!("a {kind} by {}", session.user())).into();
        let relayed = Arc::new(Self {
            ticket: hold.ticket(),
            session_changes: registry.session_changes(),
            session,
            link,
            access,
            text,
            chased: Arc::default(),
            certainty: Mutex::new(Certainty::Guessed),
            collects_incrementally: OnceLock::new(),
            state: Mutex::new(State::Waiting(hold.clone(), session_lock)),
        });
        registry.add_relayed(&relayed);
        (relayed, hold)
    }

    fn change_state(&self, change: impl FnOnce(State) -> State) {
        let mut state = self.state.lock();
        *state = change(std::mem::replace(&mut *state, State::Released));
    }

    fn hold(&self) -> Option<Arc<dyn Hold>> {
        match &*self.state.lock() {
            State::Waiting(hold, _)
            | State::Sent(hold, _)
            | State::Running(hold, ..)
            | State::Finished(hold, _) => Some(hold.clone()),
            State::Withheld(_) | State::Released => None,
        }
    }

    pub fn writes(&self) -> bool {
        !self.access.writes.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        matches!(*self.state.lock(), State::Waiting(..))
    }

    /// Spark's handle, while the statement is not known to have ended.
    pub fn running(&self) -> Option<OperationHandle> {
        if let State::Running(_, operation, _) = *self.state.lock() { Some(operation) } else { None }
    }

    /// Spark's handle, once the statement has ended.
    pub fn ended(&self) -> Option<OperationHandle> {
        match *self.state.lock() {
            State::Finished(_, operation) | State::Withheld(operation) => Some(operation),
            _ => None,
        }
    }

    pub fn operation(&self) -> Option<OperationHandle> {
        self.running().or_else(|| self.ended())
    }

    pub fn certainty(&self) -> Certainty {
        *self.certainty.lock()
    }

    /// Without a `footprint`, the guess stays for good.
    pub fn narrow_to(&self, footprint: Option<Footprint>, certainty: Certainty) {
        *self.certainty.lock() = certainty;
        if let (Some(hold), Some(footprint)) = (self.hold(), footprint) {
            hold.narrow(footprint);
        }
    }

    /// Whether Spark reads its rows only as the client fetches them. `None` if the question got no answer.
    pub async fn reads_on(&self, link: &Link) -> Option<bool> {
        if self.collects_incrementally.get().is_none() {
            let key = "spark.sql.thriftServer.incrementalCollect";
            let is_on = match Settings::effective(&self.session.over(link), key).await {
                Err(spark::Error::Lost(_)) if !link.is(&self.link) => return None,
                value => value.is_ok_and(|value| value.eq_ignore_ascii_case("true")),
            };
            let _ = self.collects_incrementally.set(is_on);
        }
        self.collects_incrementally.get().copied()
    }

    /// Gives up the hold of a finished read, unless it reads on. Returns whether the hold is gone.
    pub async fn settle_unless_reading(&self, registry: &Registry, link: &Link) -> bool {
        let is_finished = matches!(*self.state.lock(), State::Finished(..));
        if is_finished && self.reads_on(link).await == Some(false) {
            self.settle(registry);
        }
        self.hold().is_none()
    }

    /// A statement that ran without its hold may have met a commit, so its result is withheld.
    pub fn check_hold(&self) -> Result<(), Failure> {
        let is_withheld = matches!(*self.state.lock(), State::Withheld(_));
        if !is_withheld && self.hold().is_none_or(|hold| hold.is_kept()) {
            return Ok(());
        }
        let (sql_state, advice) = match self.writes() {
            false => ("58000", "Send it again."),
            true => ("40003", "It may have taken effect or not: read the table before you send it again."),
        };
        let message = format!("The proxy lost touch with ZooKeeper while the statement ran. {advice}");
        Err(Failure::new(Kind::Unavailable, sql_state, message))
    }

    /// For a statement that has finished. One whose result must be withheld gives up only its
    /// hold, so that the client's calls are still watched.
    fn settle(&self, registry: &Registry) {
        match self.operation().filter(|_| self.check_hold().is_err()) {
            Some(operation) => self.change_state(|_| State::Withheld(operation)),
            None => registry.release(self),
        }
    }

    /// A write that nobody saw end was cancelled, and keeps its hold a little longer.
    pub fn drop_locks(&self) {
        self.change_state(|state| {
            if let (State::Running(hold, ..), true) = (state, self.writes()) {
                tokio::spawn(async move {
                    sleep(CANCELLED_WRITE).await;
                    drop(hold);
                });
            }
            State::Released
        });
    }

    /// Call this just before the statement goes to Spark.
    pub fn sending(&self) {
        self.change_state(|state| match state {
            State::Waiting(hold, lock) => State::Sent(hold, Some(lock).filter(SessionLock::is_exclusive)),
            other => other,
        });
    }

    /// Takes note of the reply to the call that started it.
    pub fn started(&self, registry: &Registry, response: &Response) {
        let Some(operation) = response.operation().filter(|_| response.status() == Status::Success) else {
            return registry.release(self);
        };
        self.change_state(|state| match state {
            State::Sent(hold, lock) => State::Running(hold, operation, lock),
            other => other,
        });
        if !registry.name_relayed(self, operation.id) {
            registry.release(self);
        }
    }

    /// Takes note of the operation's state, whoever asked for it.
    pub fn saw(&self, registry: &Registry, seen: OperationState) {
        let only_reads =
            !self.writes() && self.access.redefines.is_empty() && self.access.reads != Reads::Nothing;
        if matches!(seen, OperationState::Finished | OperationState::Error) {
            self.change_state(|state| match state {
                State::Running(hold, operation, _) => State::Finished(hold, operation),
                other => other,
            });
        }
        match seen {
            OperationState::Running => {}
            OperationState::Finished if only_reads => {}
            OperationState::Finished => self.settle(registry),
            OperationState::Error | OperationState::Canceled => registry.release(self),
        }
    }

    /// Asks Spark how it stands, since its client may never do so. Over HTTP the question goes
    /// with the login of `waiter`, if there is one, since the statement's own may have expired.
    pub async fn poll(&self, registry: &Registry, waiter: Option<&Link>) {
        let Some(operation) = self.running() else { return };
        let link = waiter.filter(|link| link.is_http()).unwrap_or(&self.link);
        let response = link.ask(calls::on_operation(Method::GetOperationStatus, &operation)).await;
        match &response {
            // A restart of Spark voids its cookies, and then its clients fall silent.
            Err(wire::Error::Denied(_)) if link.is(&self.link) && self.session.idle_for() > SILENCE => {}
            // Over HTTP a statement outlives a failed call.
            Err(_) if link.is_http() => return,
            _ => {}
        }
        let known = response.ok().filter(|response| response.status() == Status::Success);
        self.saw(registry, known.map_or(OperationState::Canceled, |response| response.operation_state()));
    }

    /// For a statement whose client has left: keeps a write's hold until it has ended.
    pub async fn outlast(&self, registry: &Registry) {
        while self.writes() && self.running().is_some() {
            self.poll(registry, None).await;
            sleep(POLL_PAUSE).await;
        }
        registry.release(self);
    }
}
