//! The open sessions and the proxy's own operations. The key is the whole handle, so a look-up needs its secret.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::{ClientSession, Operation};
use crate::wire::{Handle, Link};

#[derive(Default)]
pub struct Sessions(Mutex<Maps>);

#[derive(Default)]
struct Maps {
    /// Each session, with the handles of its operations.
    sessions: HashMap<Handle, (Arc<ClientSession>, HashSet<Handle>)>,
    operations: HashMap<Handle, Arc<Operation>>,
}

impl Maps {
    fn remove_operation(&mut self, operation: &Operation) {
        self.operations.remove(&operation.handle.id);
        if let Some((_, handles)) = self.sessions.get_mut(&operation.session.handle) {
            handles.remove(&operation.handle.id);
        }
    }
}

impl Sessions {
    /// If a session with this handle is known already, returns that session instead.
    pub fn add(&self, session: ClientSession) -> Arc<ClientSession> {
        let mut maps = self.0.lock();
        maps.sessions.entry(session.handle).or_insert_with(|| (Arc::new(session), HashSet::new())).0.clone()
    }

    pub fn get(&self, handle: &Handle) -> Option<Arc<ClientSession>> {
        self.0.lock().sessions.get(handle).map(|(session, _)| session.clone())
    }

    pub fn all(&self) -> Vec<Arc<ClientSession>> {
        self.0.lock().sessions.values().map(|(session, _)| session.clone()).collect()
    }

    /// The sessions that were opened on `link`, or that have an operation of the proxy's on it.
    pub fn on(&self, link: &Link) -> Vec<Arc<ClientSession>> {
        let maps = self.0.lock();
        let opened =
            maps.sessions.values().map(|(session, _)| session).filter(|session| session.link.is(link));
        let guests = maps.operations.values().filter(|it| it.link.is(link) && !it.session.link.is(link));
        opened.chain(guests.map(|operation| &operation.session)).cloned().collect()
    }

    /// Removes the session and its operations.
    pub fn remove(&self, handle: &Handle) -> Option<Arc<ClientSession>> {
        let mut maps = self.0.lock();
        let (session, operations) = maps.sessions.remove(handle)?;
        operations.iter().for_each(|operation| drop(maps.operations.remove(operation)));
        session.is_forgotten.store(true, Ordering::Relaxed);
        Some(session)
    }

    /// Forgets a closed connection's operations, and those of its sessions that nobody else is using.
    pub fn forget_connection(&self, link: &Link, has_relayed: impl Fn(&ClientSession) -> bool) {
        let mut maps = self.0.lock();
        let left: Vec<_> =
            maps.operations.values().filter(|operation| operation.link.is(link)).cloned().collect();
        left.iter().for_each(|operation| maps.remove_operation(operation));
        maps.sessions.retain(|_, (session, operations)| {
            let stays = !session.link.is(link)
                || !operations.is_empty()
                || !session.tasks.is_empty()
                || has_relayed(session);
            session.is_forgotten.store(!stays, Ordering::Relaxed);
            stays
        });
    }

    pub fn count_operations(&self, session: &ClientSession) -> usize {
        self.0.lock().sessions.get(&session.handle).map_or(0, |(_, operations)| operations.len())
    }

    pub fn add_operation(&self, operation: &Arc<Operation>) {
        let mut maps = self.0.lock();
        if let Some((_, handles)) = maps.sessions.get_mut(&operation.session.handle) {
            handles.insert(operation.handle.id);
            maps.operations.insert(operation.handle.id, operation.clone());
        }
    }

    pub fn operation(&self, handle: &Handle) -> Option<Arc<Operation>> {
        self.0.lock().operations.get(handle).cloned()
    }

    pub fn operations(&self) -> Vec<Arc<Operation>> {
        self.0.lock().operations.values().cloned().collect()
    }

    pub fn running_in(&self, session: &ClientSession) -> Vec<Arc<Operation>> {
        let maps = self.0.lock();
        let handles = maps.sessions.get(&session.handle).into_iter().flat_map(|(_, handles)| handles);
        handles
            .filter_map(|handle| maps.operations.get(handle))
            .filter(|it| it.is_running())
            .cloned()
            .collect()
    }

    pub fn remove_operation(&self, operation: &Operation) {
        self.0.lock().remove_operation(operation);
    }
}
