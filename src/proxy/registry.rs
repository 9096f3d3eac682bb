//! The open sessions and operations, by their whole handles, so a look-up needs the secret.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::operation::Operation;
use super::relayed::Relayed;
use super::session::ClientSession;
use crate::lock::Ticket;
use crate::wire::{Handle, Link};

#[derive(Default)]
pub struct Registry(Mutex<Maps>);

#[derive(Default)]
struct Maps {
    /// Each with the handles of its operations below.
    sessions: HashMap<Handle, (Arc<ClientSession>, HashSet<Handle>)>,
    own: HashMap<Handle, Arc<Operation>>,
    /// Relayed statements that have a hold.
    held: HashMap<Ticket, Arc<Relayed>>,
    /// Those of them that Spark has given a handle.
    tickets: HashMap<Handle, Ticket>,
    session_changes: u64,
}

impl Maps {
    fn forget(&mut self, session: &Handle, operation: &Handle) {
        if let Some((_, operations)) = self.sessions.get_mut(session) {
            operations.remove(operation);
        }
    }

    fn remember(&mut self, session: &Handle, operation: Handle) -> bool {
        self.sessions.get_mut(session).map(|(_, operations)| operations.insert(operation)).is_some()
    }
}

impl Registry {
    pub(super) fn open_session(&self, session: ClientSession) -> Arc<ClientSession> {
        self.0
            .lock()
            .sessions
            .entry(session.handle)
            .or_insert_with(|| (Arc::new(session), HashSet::new()))
            .0
            .clone()
    }

    pub(super) fn session(&self, handle: &Handle) -> Option<Arc<ClientSession>> {
        self.0.lock().sessions.get(handle).map(|(session, _)| session.clone())
    }

    /// The session with this handle, or that has an operation with it.
    pub(super) fn session_about(&self, handle: &Handle) -> Option<Arc<ClientSession>> {
        let own = || Some(self.own(handle)?.session.clone());
        self.session(handle).or_else(own).or_else(|| Some(self.relayed(handle)?.session.clone()))
    }

    pub(super) fn sessions(&self) -> Vec<Arc<ClientSession>> {
        self.0.lock().sessions.values().map(|(session, _)| session.clone()).collect()
    }

    /// The sessions that were opened on `link`, or have an operation of the proxy's there.
    pub(super) fn sessions_on(&self, link: &Link) -> Vec<Arc<ClientSession>> {
        let maps = self.0.lock();
        let mut sessions: Vec<_> =
            maps.sessions.values().map(|(session, _)| session).filter(|s| s.link.is(link)).cloned().collect();
        sessions.extend(
            maps.own
                .values()
                .filter(|own| own.link.is(link) && !own.session.link.is(link))
                .map(|own| own.session.clone()),
        );
        sessions
    }

    /// Forgets the session with its operations, and releases their holds.
    pub(super) fn close_session(&self, handle: &Handle) {
        let mut maps = self.0.lock();
        for operation in maps.sessions.remove(handle).map(|(_, operations)| operations).unwrap_or_default() {
            maps.own.remove(&operation);
            if let Some(relayed) =
                maps.tickets.remove(&operation).and_then(|ticket| maps.held.remove(&ticket))
            {
                relayed.drop_locks();
            }
        }
    }

    /// Forgets a closed connection's operations, and those of its sessions that no other is using.
    pub(super) fn forget(&self, link: &Link) {
        let mut maps = self.0.lock();
        let left: Vec<_> = maps.own.extract_if(|_, own| own.link.is(link)).map(|(_, own)| own).collect();
        left.iter().for_each(|own| maps.forget(&own.session.handle, &own.handle.id));
        let Maps { sessions, held, .. } = &mut *maps;
        sessions.retain(|handle, (session, operations)| {
            !session.link.is(link)
                || !operations.is_empty()
                || !session.tasks.is_empty()
                || held.values().any(|relayed| relayed.session.handle == *handle)
        });
    }

    pub(super) fn open_operations(&self, session: &Handle) -> usize {
        self.0.lock().sessions.get(session).map_or(0, |(_, operations)| operations.len())
    }

    pub(super) fn add_own(&self, operation: &Arc<Operation>) {
        let mut maps = self.0.lock();
        if maps.remember(&operation.session.handle, operation.handle.id) {
            maps.own.insert(operation.handle.id, operation.clone());
        }
    }

    pub(super) fn own(&self, handle: &Handle) -> Option<Arc<Operation>> {
        self.0.lock().own.get(handle).cloned()
    }

    pub(super) fn all_own(&self) -> Vec<Arc<Operation>> {
        self.0.lock().own.values().cloned().collect()
    }

    pub(super) fn remove_own(&self, operation: &Operation) {
        let mut maps = self.0.lock();
        maps.own.remove(&operation.handle.id);
        maps.forget(&operation.session.handle, &operation.handle.id);
    }

    pub(super) fn add_relayed(&self, relayed: &Arc<Relayed>) {
        let mut maps = self.0.lock();
        maps.session_changes += u64::from(relayed.access.changes_session);
        maps.held.insert(relayed.ticket, relayed.clone());
    }

    /// Counts the statements that have changed any session.
    pub(super) fn session_changes(&self) -> u64 {
        self.0.lock().session_changes
    }

    pub(super) fn relayed_in(&self, session: &ClientSession) -> Vec<Arc<Relayed>> {
        self.relayed_where(|relayed| relayed.session.handle == session.handle)
    }

    /// Returns false if the statement has no hold any more, or no session.
    pub(super) fn name_relayed(&self, relayed: &Relayed, operation: Handle) -> bool {
        let mut maps = self.0.lock();
        let is_open =
            maps.held.contains_key(&relayed.ticket) && maps.remember(&relayed.session.handle, operation);
        if is_open {
            maps.tickets.insert(operation, relayed.ticket);
        }
        is_open
    }

    pub(super) fn relayed(&self, operation: &Handle) -> Option<Arc<Relayed>> {
        let maps = self.0.lock();
        maps.held.get(maps.tickets.get(operation)?).cloned()
    }

    pub(super) fn holder(&self, ticket: Ticket) -> Option<Arc<Relayed>> {
        self.0.lock().held.get(&ticket).cloned()
    }

    pub(super) fn relayed_where(&self, is_wanted: impl Fn(&Relayed) -> bool) -> Vec<Arc<Relayed>> {
        self.0.lock().held.values().filter(|relayed| is_wanted(relayed)).cloned().collect()
    }

    /// Gives up the statement's hold.
    pub(super) fn release(&self, relayed: &Relayed) {
        let mut maps = self.0.lock();
        maps.held.remove(&relayed.ticket);
        if let Some(operation) = relayed.operation() {
            maps.tickets.remove(&operation.id);
            maps.forget(&relayed.session.handle, &operation.id);
        }
        relayed.drop_locks();
    }
}
