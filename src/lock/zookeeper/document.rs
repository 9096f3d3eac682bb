//! What the proxies share: one ZooKeeper node. A proxy replaces it only if nobody has changed it since it was read.

use std::collections::{BTreeMap, BTreeSet};

use crate::lock::queue::Queue;
use crate::lock::versions::Versions;
use crate::lock::{TableFault, Ticket};
use crate::table::TableName;

/// The most holds in the document. Further holds wait in their own process.
const MAX_PLACES: usize = 256;

/// A proxy, by the id of its ZooKeeper session.
pub(super) type Member = i64;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Document {
    /// Each member, with the number of its last applied [`LastingChange`], so that no change is applied twice.
    pub members: BTreeMap<Member, u64>,
    /// Every hold except plain reads.
    pub queue: Queue,
    pub claims: BTreeMap<Ticket, Claim>,
    pub versions: Versions<1000>,
}

/// The proxy that owns a place in the queue.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    pub owner: Member,
    /// The hold's ticket in the owner's process.
    pub local: Ticket,
    pub revision: u64,
    /// For a hold that shuts readers out: the members that may still have such a reader running, each with the reader's
    /// label once the member has reported it.
    pub awaits: BTreeMap<Member, Option<String>>,
}

/// A change that outlasts the hold that made it.
#[derive(Clone, Debug)]
pub(super) enum LastingChange {
    Rewritten(TableName),
    TableFault(TableName, Option<TableFault>),
    Suspect(TableName),
}

impl Document {
    pub fn is_crowded(&self) -> bool {
        self.claims.len() >= MAX_PLACES / 2
    }

    pub fn is_full(&self) -> bool {
        self.claims.len() >= MAX_PLACES
    }

    pub fn place(&self, owner: Member, local: Ticket) -> Option<(Ticket, &Claim)> {
        let mut claims = self.claims.iter();
        claims
            .find(|(_, claim)| (claim.owner, claim.local) == (owner, local))
            .map(|(place, claim)| (*place, claim))
    }

    pub fn places(&self, is_wanted: impl Fn(&Claim) -> bool) -> Vec<Ticket> {
        self.claims.iter().filter(|(_, claim)| is_wanted(claim)).map(|(place, _)| *place).collect()
    }

    pub fn apply(&mut self, change: &LastingChange) {
        match change {
            LastingChange::Rewritten(table) => self.versions.note(table),
            LastingChange::TableFault(table, fault) => self.queue.set_fault(table, fault.clone()),
            LastingChange::Suspect(table) => self.queue.suspect(table),
        }
    }

    /// Frees the holds of members whose sessions have ended. The same write flags the tables that they were rewriting
    /// as unfinished.
    pub fn reap(&mut self, alive: &BTreeSet<Member>) {
        self.members.retain(|member, _| alive.contains(member));
        for place in self.places(|claim| !alive.contains(&claim.owner)) {
            self.claims.remove(&place);
            if let Some(entry) = self.queue.leave(place) {
                entry.at_stake().for_each(|table| self.queue.suspect(&table));
            }
        }
        for claim in self.claims.values_mut() {
            claim.awaits.retain(|member, _| alive.contains(member));
        }
    }
}
