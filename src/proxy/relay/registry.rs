//! The relayed statements that have a hold, and the events that release it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use super::{Origin, Relayed};
use crate::lock::{Hold, Locks, Ticket};
use crate::proxy::session::{ClientSession, SessionLock};
use crate::sql::Access;
use crate::wire::{self, Handle, Link, Method, OperationState, Response, Status, calls};

/// The pause between two polls of the proxy's own, because Spark may answer a poll at once.
pub const POLL_PAUSE: Duration = Duration::from_millis(100);
/// A client that is silent for this long counts as gone. Clients poll far more often.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct RelayedStatements(Mutex<Maps>);

#[derive(Default)]
struct Maps {
    by_ticket: HashMap<Ticket, Arc<Relayed>>,
    /// The statements to which Spark has given a handle.
    by_operation: HashMap<Handle, Ticket>,
    by_session: HashMap<Handle, HashSet<Ticket>>,
    session_changes: u64,
}

pub enum Stop {
    Cancelled,
    /// The statement has ended, and perhaps only its own client knows how.
    TooLate,
    /// Spark gives a running synchronous statement no handle to cancel it by.
    NoHandle,
}

impl RelayedStatements {
    /// Puts a statement into the queue for its hold.
    pub(in crate::proxy) fn enter(
        &self,
        locks: &dyn Locks,
        origin: Origin,
        session_lock: SessionLock,
        access: Access,
        text: String,
    ) -> (Arc<Relayed>, Arc<dyn Hold>) {
        let mut maps = self.0.lock();
        maps.session_changes += u64::from(access.changes_session);
        let (relayed, hold) = Relayed::new(maps.session_changes, locks, origin, session_lock, access, text);
        maps.by_session.entry(relayed.session.handle).or_default().insert(relayed.ticket);
        maps.by_ticket.insert(relayed.ticket, relayed.clone());
        (relayed, hold)
    }

    /// Counts the statements that have changed any session.
    pub fn session_changes(&self) -> u64 {
        self.0.lock().session_changes
    }

    pub fn by_ticket(&self, ticket: Ticket) -> Option<Arc<Relayed>> {
        self.0.lock().by_ticket.get(&ticket).cloned()
    }

    pub fn by_operation(&self, operation: &Handle) -> Option<Arc<Relayed>> {
        let maps = self.0.lock();
        maps.by_ticket.get(maps.by_operation.get(operation)?).cloned()
    }

    pub fn count_in(&self, session: &ClientSession) -> usize {
        self.0.lock().by_session.get(&session.handle).map_or(0, HashSet::len)
    }

    pub fn all_in(&self, session: &ClientSession) -> Vec<Arc<Relayed>> {
        let maps = self.0.lock();
        let tickets = maps.by_session.get(&session.handle).into_iter().flatten();
        tickets.filter_map(|ticket| maps.by_ticket.get(ticket)).cloned().collect()
    }

    pub fn all_where(&self, is_wanted: impl Fn(&Relayed) -> bool) -> Vec<Arc<Relayed>> {
        self.0.lock().by_ticket.values().filter(|relayed| is_wanted(relayed)).cloned().collect()
    }

    /// Gives up the statement's locks, and forgets it.
    pub fn release(&self, relayed: &Relayed) {
        let mut maps = self.0.lock();
        let session = &relayed.session.handle;
        maps.by_ticket.remove(&relayed.ticket);
        if let Some(operation) = relayed.operation() {
            maps.by_operation.remove(&operation.id);
        }
        if maps.by_session.get_mut(session).is_some_and(|all| all.remove(&relayed.ticket) && all.is_empty()) {
            maps.by_session.remove(session);
        }
        relayed.drop_locks();
    }

    /// Releases the statements of a forgotten session. A statement that Spark has not accepted yet is released later,
    /// by [`Self::started`].
    pub fn release_all_in(&self, session: &ClientSession) {
        self.all_in(session).iter().filter(|it| it.operation().is_some()).for_each(|it| self.release(it));
    }

    /// Records Spark's reply to the call that started the statement.
    pub fn started(&self, relayed: &Relayed, response: &Response) {
        if let Some(operation) = response.operation().filter(|_| response.status() == Status::Success) {
            let mut maps = self.0.lock();
            relayed.accepted(operation);
            if relayed.running().is_some() && !relayed.session.is_forgotten.load(Ordering::Relaxed) {
                maps.by_operation.insert(operation.id, relayed.ticket);
                return;
            }
        }
        self.release(relayed);
    }

    /// Records the operation's state, whether the client or the proxy polled for it.
    pub fn saw(&self, relayed: &Relayed, seen: OperationState) {
        if matches!(seen, OperationState::Finished | OperationState::Error) {
            relayed.finished();
        }
        match seen {
            OperationState::Running => {}
            OperationState::Finished if relayed.returns_rows() => {}
            OperationState::Finished => self.release_or_withhold(relayed),
            OperationState::Error | OperationState::Canceled => self.release(relayed),
        }
    }

    fn release_or_withhold(&self, finished: &Relayed) {
        if finished.check_hold().is_ok() { self.release(finished) } else { finished.withhold() }
    }

    /// Releases a finished query, unless Spark still reads its rows as the client fetches. Returns whether the hold is
    /// gone.
    pub async fn release_unless_reading(&self, relayed: &Relayed, link: &Link) -> bool {
        if relayed.is_finished() && relayed.reads_on(link).await == Some(false) {
            self.release_or_withhold(relayed);
        }
        relayed.hold().is_none()
    }

    /// Asks Spark for the statement's state, because its client may never ask. Over HTTP the poll uses the login of
    /// `waiter`, if there is one, because the statement's own login may have expired.
    pub async fn poll(&self, relayed: &Relayed, waiter: Option<&Link>) {
        let Some(operation) = relayed.running() else { return };
        let link = waiter.filter(|link| link.is_http()).unwrap_or(&relayed.link);
        let response = link.ask(calls::on_operation(Method::GetOperationStatus, &operation)).await;
        match &response {
            // A restart of Spark voids its cookies, and then its clients fall silent.
            Err(wire::Error::Denied(_)) if link.is(&relayed.link) && relayed.session.idle_for() > SILENCE => {
            }
            // Over HTTP a statement outlives a failed call.
            Err(_) if link.is_http() => return,
            _ => {}
        }
        let known = response.ok().filter(|response| response.status() == Status::Success);
        self.saw(relayed, known.map_or(OperationState::Canceled, |response| response.operation_state()));
    }

    /// Cancels the statement over `link`, or closes its result if Spark is still reading that from the table.
    pub async fn stop(&self, relayed: &Relayed, link: &Link) -> Result<Stop, wire::Error> {
        let Some(operation) = relayed.operation() else {
            return Ok(if relayed.hold().is_some() { Stop::NoHandle } else { Stop::TooLate });
        };
        let mut stop = Stop::TooLate;
        if relayed.running().is_some() {
            link.ask(calls::on_operation(Method::CancelOperation, &operation)).await?;
            let status = link.ask(calls::on_operation(Method::GetOperationStatus, &operation)).await?;
            if status.status() == Status::Success && status.operation_state() == OperationState::Canceled {
                stop = Stop::Cancelled;
            }
            self.poll(relayed, Some(link)).await;
        }
        if relayed.is_finished() && !self.release_unless_reading(relayed, link).await {
            link.ask(calls::on_operation(Method::CloseOperation, &operation)).await?;
            self.release(relayed);
            stop = Stop::Cancelled;
        }
        Ok(stop)
    }

    /// For a statement whose client has left: keeps a write's hold until it has ended.
    pub async fn outlast(&self, relayed: &Relayed) {
        while relayed.writes() && relayed.running().is_some() {
            self.poll(relayed, None).await;
            sleep(POLL_PAUSE).await;
        }
        self.release(relayed);
    }
}
