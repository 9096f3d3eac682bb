//! One proxy's holds, and what it knows of the others'. Nothing here does I/O.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::document::{Document, LastingChange, Member};
use crate::lock::queue::QueueEntry;
use crate::lock::versions::Versions;
use crate::lock::{Blocker, Footprint, Role, Standing, TableFault, Ticket};
use crate::table::TableName;

const DECIDING: Standing = Standing::Waiting(Vec::new());

/// A time by both the monotonic clock and the wall clock, because the monotonic clock stops while a machine is
/// suspended.
#[derive(Clone, Copy)]
pub(super) struct Moment(pub Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn after(self, wait: Duration) -> Self {
        Self(self.0 + wait, self.1 + wait)
    }

    pub fn is_ahead(self) -> bool {
        Instant::now() < self.0 && SystemTime::now() < self.1
    }
}

pub(super) struct Own {
    pub entry: QueueEntry,
    /// Whether the hold goes into the document. A read does not, so it costs no call to ZooKeeper.
    pub is_shared: bool,
    /// Increases with every change of the entry.
    pub revision: u64,
    /// The hold was granted in a ZooKeeper session that has ended.
    pub is_lost: bool,
}

#[derive(Default)]
pub(super) struct Replica {
    last_ticket: Ticket,
    pub own: BTreeMap<Ticket, Own>,
    /// The hold with [`Role::Search`].
    gate: Option<Ticket>,
    last_change: u64,
    /// The lasting changes that the document does not show yet, each with its number.
    pub changes: VecDeque<(u64, LastingChange)>,
    /// The document as it was last read or written.
    pub mirror: Document,
    /// The document's versions, renumbered by this process so that they never go back.
    pub versions: Versions,
    /// This proxy's member id, and the time before which ZooKeeper cannot have ended its session.
    lease: Option<(Member, Moment)>,
}

impl Replica {
    pub fn request(&mut self, entry: QueueEntry) -> Ticket {
        self.last_ticket += 1;
        if entry.role == Role::Search {
            self.gate = Some(self.last_ticket);
        }
        let entry = QueueEntry { came: self.mirror.queue.last_ticket(), ..entry };
        let is_shared = !entry.only_reads() && entry.role != Role::Search;
        self.own.insert(self.last_ticket, Own { entry, is_shared, revision: 0, is_lost: false });
        self.last_ticket
    }

    pub fn change(&mut self, ticket: Ticket, change: impl FnOnce(&mut QueueEntry)) {
        if let Some(own) = self.own.get_mut(&ticket) {
            change(&mut own.entry);
            own.revision += 1;
        }
    }

    pub fn distrust_outdated_plans(&mut self) {
        let redefinitions = self.mirror.queue.redefinitions();
        for own in self.own.values_mut() {
            own.revision += u64::from(own.entry.distrust_plan_after(&redefinitions));
        }
    }

    /// Ignores the change if `hold` is lost, because it would undo what other proxies have done since.
    pub fn add_change(&mut self, hold: Option<Ticket>, change: LastingChange) {
        if hold.is_none_or(|ticket| self.own.get(&ticket).is_some_and(|own| !own.is_lost)) {
            self.last_change += 1;
            self.changes.push_back((self.last_change, change));
        }
    }

    /// This proxy's name in the document, while its lease runs.
    pub fn member(&self) -> Option<Member> {
        self.lease.filter(|(_, until)| until.is_ahead()).map(|(member, _)| member)
    }

    pub fn is_kept(&self, ticket: Ticket) -> bool {
        let is_kept = |own: &Own| {
            own.entry.footprint == Footprint::default() || (!own.is_lost && self.member().is_some())
        };
        self.own.get(&ticket).is_some_and(is_kept)
    }

    /// Whether a change to this hold may require a write to the document.
    pub fn concerns_others(&self, ticket: Ticket) -> bool {
        self.own.get(&ticket).is_some_and(|own| own.is_shared || own.entry.role == Role::Search)
            || self.mirror.claims.values().any(|claim| !claim.awaits.is_empty())
    }

    pub fn gate_before(&self, entry: &QueueEntry) -> Option<Blocker> {
        let (ticket, Own { entry: gate, .. }) = self.own.get_key_value(&self.gate?)?;
        (!entry.granted && entry.waits_for(gate, true)).then(|| gate.as_blocker(*ticket))
    }

    pub fn advance(&mut self, ticket: Ticket) -> Standing {
        let standing = self.standing(ticket);
        if let (Standing::Granted, Some(own)) = (&standing, self.own.get_mut(&ticket)) {
            own.entry.granted = true;
        }
        standing
    }

    fn standing(&self, ticket: Ticket) -> Standing {
        let Some(own @ Own { entry, .. }) = self.own.get(&ticket) else { return Standing::Unavailable };
        if entry.role == Role::Search || entry.footprint == Footprint::default() {
            return Standing::Granted;
        }
        let Some(member) = self.member().filter(|_| !own.is_lost) else { return Standing::Unavailable };
        if let Some(gate) = self.gate_before(entry) {
            return Standing::Waiting(vec![gate]);
        }
        if !entry.granted && !self.changes.is_empty() {
            return DECIDING;
        }
        if !own.is_shared {
            return self.localised(member, self.mirror.queue.standing_of(entry, Ticket::MAX));
        }
        let confirmed = self.mirror.place(member, ticket).filter(|(_, claim)| claim.revision == own.revision);
        let Some((place, claim)) = confirmed else {
            let unplaced =
                (self.mirror.is_crowded() && !entry.granted && self.mirror.place(member, ticket).is_none())
                    .then(|| self.localised(member, self.mirror.queue.standing_of(entry, Ticket::MAX)));
            return unplaced.filter(|standing| *standing != Standing::Granted).unwrap_or(DECIDING);
        };
        let mut blockers = match self.localised(member, self.mirror.queue.standing(place)) {
            Standing::Waiting(blockers) => blockers,
            Standing::Granted => Vec::new(),
            other => return other,
        };
        blockers.extend(self.readers_inside(entry));
        let elsewhere =
            claim.awaits.iter().filter(|(other, _)| **other != member).filter_map(|(_, label)| label.clone());
        blockers.extend(elsewhere.map(foreign));
        let is_granted = self.mirror.queue.get(place).is_some_and(|shared| shared.granted);
        if is_granted && blockers.is_empty() && claim.awaits.is_empty() {
            Standing::Granted
        } else {
            Standing::Waiting(blockers)
        }
    }

    /// Replaces places in the document with this process's tickets.
    fn localised(&self, member: Member, standing: Standing) -> Standing {
        let Standing::Waiting(blockers) = standing else { return standing };
        let is_transaction =
            |place| self.mirror.queue.get(place).is_some_and(|entry| entry.owner.is_transaction());
        let localise = |blocker| match blocker {
            Blocker::Holder { ticket, label } => {
                match ticket.and_then(|place| self.mirror.claims.get(&place)) {
                    Some(claim) if claim.owner == member => {
                        Blocker::Holder { ticket: Some(claim.local), label }
                    }
                    Some(claim) if claim.owner < member && ticket.is_some_and(is_transaction) => {
                        Blocker::Senior(foreign(label).to_string())
                    }
                    _ => foreign(label),
                }
            }
            other => other,
        };
        Standing::Waiting(blockers.into_iter().map(localise).collect())
    }

    /// The running reads of this process that `holder` shuts out.
    pub fn readers_inside(&self, holder: &QueueEntry) -> impl Iterator<Item = Blocker> {
        let is_inside =
            |own: &Own| own.entry.granted && !own.is_shared && !own.is_lost && own.entry.only_reads();
        let inside = self.own.iter().filter(move |(_, own)| is_inside(own) && holder.shuts_out(&own.entry));
        inside.map(|(ticket, own)| own.entry.as_blocker(*ticket))
    }

    pub fn in_the_way(&self) -> Vec<Blocker> {
        let Some(member) = self.member() else { return Vec::new() };
        // Writes that have ended unnoticed must not keep the last places.
        let crowding =
            self.own.iter().filter(|(_, own)| self.mirror.is_full() && own.is_shared && own.entry.granted);
        let mut blockers: Vec<_> = crowding.map(|(ticket, own)| own.entry.as_blocker(*ticket)).collect();
        for place in self.mirror.places(|claim| claim.owner != member) {
            if let Standing::Waiting(ahead) = self.localised(member, self.mirror.queue.standing(place)) {
                blockers.extend(
                    ahead
                        .into_iter()
                        .filter(|blocker| matches!(blocker, Blocker::Holder { ticket: Some(_), .. })),
                );
            }
            blockers.extend(
                self.mirror.queue.get(place).into_iter().flat_map(|entry| self.readers_inside(entry)),
            );
        }
        blockers
    }

    /// The faults as they will be once this process's changes have reached the document.
    pub fn faults(&self) -> Vec<(TableName, TableFault)> {
        if self.changes.is_empty() {
            return self.mirror.queue.faults().into();
        }
        let mut document = Document { queue: self.mirror.queue.clone(), ..Document::default() };
        self.changes.iter().for_each(|(_, change)| document.apply(change));
        document.queue.faults().into()
    }

    /// Updates the mirror to the document as ZooKeeper has it. Returns false if other proxies have removed `member`.
    pub fn see(&mut self, document: Document, member: Member, sure_until: Moment) -> bool {
        let seen = Some(self.mirror.versions.current()).filter(|seen| *seen <= document.versions.current());
        for table in document.versions.since(seen.unwrap_or(0)).1 {
            self.versions.note(&table);
        }
        self.mirror = document;
        for (place, claim) in self.mirror.claims.iter().filter(|(_, claim)| claim.owner == member) {
            if let Some(own) = self.own.get(&claim.local) {
                self.mirror.queue.change(*place, |entry| entry.owner = own.entry.owner);
            }
        }
        self.distrust_outdated_plans();
        let Some(&applied) = self.mirror.members.get(&member) else {
            let was_member = self.lease.is_some();
            if was_member {
                self.end_session();
            }
            return !was_member;
        };
        self.changes.retain(|(number, _)| *number > applied);
        self.lease = Some((member, sure_until));
        true
    }

    pub fn end_session(&mut self) {
        self.lease = None;
        self.changes.retain(|(_, change)| matches!(change, LastingChange::Suspect(_)));
        for own in self.own.values_mut() {
            own.is_lost |= own.entry.granted;
        }
    }
}

fn foreign(label: String) -> Blocker {
    Blocker::Holder { ticket: None, label: format!("{label} at another proxy") }
}
