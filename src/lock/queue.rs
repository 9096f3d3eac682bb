//! The rules of who waits for whom, which both back ends follow.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Blocker, Exclusion, Footprint, Holder, LockOwner, Role, Standing, TableFault, Ticket};
use crate::table::{TableName, TablePattern};

const MAX_BLOCKERS: usize = 64;
const MAX_REDEFINITIONS: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct QueueEntry {
    pub role: Role,
    pub footprint: Footprint,
    pub label: String,
    pub owner: LockOwner,
    pub granted: bool,
    pub excludes: Exclusion,
    /// The value of [`Queue::last_ticket`] when the hold was requested.
    pub came: Ticket,
    /// The footprint's reads come from Spark's plan, and are no longer a guess.
    pub is_planned: bool,
}

fn meet(a: &[TablePattern], b: &[TablePattern]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.overlaps(b)))
}

impl QueueEntry {
    pub fn new(role: Role, footprint: Footprint, Holder { label, owner }: Holder) -> Self {
        Self {
            role,
            footprint,
            label,
            owner,
            granted: false,
            excludes: Exclusion::Nobody,
            came: 0,
            is_planned: false,
        }
    }

    pub fn narrow(&mut self, footprint: Footprint) {
        self.is_planned |= !self.footprint.reads.is_empty();
        self.footprint = footprint;
    }

    /// Widens the reads to every table if the plan uses a name in `redefinitions` that changed after the request.
    /// Returns whether it widened them.
    pub fn distrust_plan_after(&mut self, redefinitions: &[(Ticket, TablePattern)]) -> bool {
        let is_in_plan = |name: &TablePattern| {
            *name == TablePattern::ANY || self.footprint.reads.iter().any(|it| it.overlaps(name))
        };
        let is_outdated = self.is_planned
            && redefinitions.iter().any(|(ended, name)| *ended > self.came && is_in_plan(name));
        if is_outdated {
            self.footprint.reads = vec![TablePattern::ANY];
            self.is_planned = false;
        }
        is_outdated
    }

    pub fn exclude(&mut self, exclusion: Exclusion) {
        self.excludes = exclusion;
        if exclusion == Exclusion::Readers {
            self.footprint.reads.clear();
        }
    }

    /// A plain read never takes turns with other entries. It waits, or is waited for, only around a commit.
    pub fn only_reads(&self) -> bool {
        self.role == Role::Relayed && self.footprint.writes.is_empty() && self.footprint.redefines.is_empty()
    }

    /// The tables that may be half written if the holder dies now.
    pub fn at_stake(&self) -> impl Iterator<Item = TableName> {
        let is_at_work = self.granted && matches!(self.role, Role::Rewrite | Role::Recovery);
        self.footprint.writes.iter().filter(move |_| is_at_work).filter_map(TablePattern::table)
    }

    pub fn as_blocker(&self, ticket: Ticket) -> Blocker {
        Blocker::Holder { ticket: Some(ticket), label: self.label.clone() }
    }

    /// Whether the two must not run at once. Even two INSERTs into one table must not: they share `_temporary`, and
    /// would lose or publish each other's files.
    fn takes_turns_with(&self, other: &Self) -> bool {
        let own = &self.footprint;
        let theirs = &other.footprint;
        meet(&own.writes, &theirs.writes)
            || (self.role != Role::Relayed && meet(&own.reads, &theirs.writes))
            || (other.role != Role::Relayed && meet(&theirs.reads, &own.writes))
    }

    pub fn shuts_out(&self, other: &Self) -> bool {
        match self.excludes {
            Exclusion::Nobody => false,
            Exclusion::Readers => meet(&self.footprint.writes, &other.footprint.reads),
            Exclusion::Listings => other.footprint.lists_tables,
        }
    }

    fn touches(&self, table: &TableName) -> bool {
        let table = [table.into()];
        meet(&self.footprint.reads, &table) || meet(&self.footprint.writes, &table)
    }

    pub fn waits_for(&self, other: &Self, other_is_earlier: bool) -> bool {
        if self.granted {
            return other.granted && self.shuts_out(other);
        } else if self.owner.passes(other.owner, other.granted) {
            return false;
        }
        let other_goes_first = match (self.role, other.role) {
            _ if other.granted => true,
            (Role::Recovery, Role::Recovery) => other_is_earlier,
            (Role::Recovery, _) => false,
            (_, role) => other_is_earlier || role == Role::Recovery,
        };
        other.shuts_out(self) || (other_goes_first && self.takes_turns_with(other))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Queue {
    last_ticket: Ticket,
    entries: BTreeMap<Ticket, QueueEntry>,
    /// The entries that are not relayed. Only these can block a plain read.
    rewrites: BTreeSet<Ticket>,
    faults: Vec<(TableName, TableFault)>,
    /// The most recently redefined names, each with a ticket drawn when its redefinition ended.
    redefinitions: VecDeque<(Ticket, TablePattern)>,
}

impl Queue {
    pub fn from_parts(
        last_ticket: Ticket,
        entries: BTreeMap<Ticket, QueueEntry>,
        faults: Vec<(TableName, TableFault)>,
        redefinitions: VecDeque<(Ticket, TablePattern)>,
    ) -> Self {
        let rewrites = entries.iter().filter(|(_, entry)| entry.role != Role::Relayed);
        Self {
            last_ticket,
            rewrites: rewrites.map(|(ticket, _)| *ticket).collect(),
            entries,
            faults,
            redefinitions,
        }
    }

    pub fn past_redefinitions(&self) -> impl Iterator<Item = &(Ticket, TablePattern)> {
        self.redefinitions.iter()
    }

    pub fn entries(&self) -> &BTreeMap<Ticket, QueueEntry> {
        &self.entries
    }

    pub fn join(&mut self, entry: QueueEntry) -> Ticket {
        self.last_ticket += 1;
        if entry.role != Role::Relayed {
            self.rewrites.insert(self.last_ticket);
        }
        self.entries.insert(self.last_ticket, entry);
        self.last_ticket
    }

    pub fn leave(&mut self, ticket: Ticket) -> Option<QueueEntry> {
        self.rewrites.remove(&ticket);
        let entry = self.entries.remove(&ticket)?;
        entry.footprint.redefines.iter().filter(|_| entry.granted).for_each(|name| self.note_redefined(name));
        Some(entry)
    }

    fn note_redefined(&mut self, name: &TablePattern) {
        self.last_ticket += 1;
        self.redefinitions.retain(|(_, earlier)| earlier != name);
        self.redefinitions.push_back((self.last_ticket, name.clone()));
        if self.redefinitions.len() > MAX_REDEFINITIONS {
            // The oldest record now stands for every name, so that it covers the forgotten records.
            self.redefinitions.pop_front();
            self.redefinitions[0].1 = TablePattern::ANY;
        }
    }

    pub fn last_ticket(&self) -> Ticket {
        self.last_ticket
    }

    /// Each redefined name, with the ticket at which its redefinition ended, or `Ticket::MAX` while that still runs.
    pub fn redefinitions(&self) -> Vec<(Ticket, TablePattern)> {
        let running = self.entries.values().filter(|entry| entry.granted);
        let running =
            running.flat_map(|entry| &entry.footprint.redefines).map(|name| (Ticket::MAX, name.clone()));
        self.redefinitions.iter().cloned().chain(running).collect()
    }

    pub fn distrust_outdated_plans(&mut self) {
        let redefinitions = self.redefinitions();
        for entry in self.entries.values_mut() {
            entry.distrust_plan_after(&redefinitions);
        }
    }

    pub fn get(&self, ticket: Ticket) -> Option<&QueueEntry> {
        self.entries.get(&ticket)
    }

    pub fn change(&mut self, ticket: Ticket, change: impl FnOnce(&mut QueueEntry)) {
        if let Some(entry) = self.entries.get_mut(&ticket) {
            change(entry);
        }
    }

    /// Grants the ticket if nothing is in its way.
    pub fn advance(&mut self, ticket: Ticket) -> Standing {
        let standing = self.standing(ticket);
        self.change(ticket, |entry| entry.granted |= standing == Standing::Granted);
        standing
    }

    pub fn standing(&self, ticket: Ticket) -> Standing {
        self.get(ticket).map_or(Standing::Waiting(Vec::new()), |entry| self.standing_of(entry, ticket))
    }

    /// The standing that `own` has, or would have, at the place `ticket`.
    pub fn standing_of(&self, own: &QueueEntry, ticket: Ticket) -> Standing {
        let mut blockers = Vec::new();
        if !own.granted && matches!(own.role, Role::Relayed | Role::Rewrite) {
            for (table, fault) in self.faults.iter().filter(|(table, _)| own.touches(table)) {
                match fault {
                    TableFault::Fenced(fence) => return Standing::Fenced(table.clone(), fence.clone()),
                    TableFault::Unfinished => blockers.push(Blocker::Unfinished(table.clone())),
                }
            }
        }
        let blocks = |&other: &Ticket| {
            let entry =
                self.get(other).filter(|entry| other != ticket && own.waits_for(entry, other < ticket))?;
            Some(entry.as_blocker(other))
        };
        if own.only_reads() {
            blockers.extend(self.rewrites.iter().filter_map(blocks).take(MAX_BLOCKERS));
        } else {
            blockers.extend(self.entries.keys().filter_map(blocks).take(MAX_BLOCKERS));
        }
        if blockers.is_empty() { Standing::Granted } else { Standing::Waiting(blockers) }
    }

    pub fn faults(&self) -> &[(TableName, TableFault)] {
        &self.faults
    }

    pub fn set_fault(&mut self, table: &TableName, fault: Option<TableFault>) {
        self.faults.retain(|(faulty, _)| faulty != table);
        self.faults.extend(fault.map(|fault| (table.clone(), fault)));
    }

    pub fn suspect(&mut self, table: &TableName) {
        let is_known = self.faults.iter().any(|(faulty, _)| faulty == table)
            || self.entries.values().flat_map(QueueEntry::at_stake).any(|other| other == *table);
        if !is_known {
            self.set_fault(table, Some(TableFault::Unfinished));
        }
    }
}
