//! Adds a proxy's own lock requests and changes to the shared document. Doing that twice changes
//! nothing more, so a write whose reply was lost needs no special care.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{Claim, Document, Member};
use super::replica::{Own, Replica};
use super::stored;
use crate::lock::queue::QueueEntry;
use crate::lock::{Blocker, Exclusion, Footprint, Role, Standing, Ticket};
use crate::table::TablePattern;

/// Together with the limit on places, this keeps the node under ZooKeeper's limit of a megabyte.
const MAX_PATTERN_BYTES: usize = 1024;

/// The document to write next, or `None` if it would equal the replica's mirror.
pub(super) fn make(replica: &Replica, member: Member, alive: &BTreeSet<Member>) -> Option<Document> {
    let mut next = replica.mirror.clone();
    next.reap(alive);
    replica.changes.iter().for_each(|(_, change)| next.apply(change));
    let applied = next.members.entry(member).or_default();
    *applied = replica.changes.back().map_or(*applied, |(number, _)| *number);
    for place in next.places(|claim| claim.owner == member && !replica.own.contains_key(&claim.local)) {
        next.claims.remove(&place);
        next.queue.leave(place);
    }
    // A rewrite stops when its hold is lost. A relayed write keeps running in Spark, so it takes a place again.
    let is_due = |own: &Own| {
        own.is_shared
            && (!own.is_lost || own.entry.role == Role::Relayed)
            && replica.gate_before(&own.entry).is_none()
    };
    for (ticket, own) in replica.own.iter().filter(|(_, own)| is_due(own)) {
        publish(&mut next, member, *ticket, own);
    }
    for place in next.places(|claim| claim.owner == member) {
        next.queue.advance(place);
    }
    answer_exclusions(&mut next, member, replica);
    (next != replica.mirror).then_some(next)
}

fn publish(next: &mut Document, owner: Member, local: Ticket, own: &Own) {
    let place = match next.place(owner, local) {
        Some((_, claim)) if claim.revision == own.revision => return,
        Some((place, _)) => {
            next.queue.change(place, |shared| {
                *shared = QueueEntry { granted: shared.granted, ..bounded(&own.entry) }
            });
            place
        }
        None if !own.is_lost && !has_room(next, &own.entry) => return,
        None => next.queue.join(QueueEntry { granted: own.is_lost, ..bounded(&own.entry) }),
    };
    let awaits = match own.entry.excludes {
        Exclusion::Nobody => BTreeMap::new(),
        _ => next.members.keys().map(|member| (*member, None)).collect(),
    };
    next.claims.insert(place, Claim { owner, local, revision: own.revision, awaits });
}

/// A long list of tables becomes "any table".
fn bounded(entry: &QueueEntry) -> QueueEntry {
    let widen = |patterns: &mut Vec<TablePattern>| {
        patterns.dedup();
        if stored::size_of_patterns(patterns) > MAX_PATTERN_BYTES {
            *patterns = vec![TablePattern::ANY];
        }
    };
    let mut entry = QueueEntry { came: 0, is_planned: false, ..entry.clone() };
    let Footprint { reads, writes, redefines, .. } = &mut entry.footprint;
    [reads, writes, redefines].into_iter().for_each(widen);
    entry
}

/// Half of the places are kept for holds that need not wait, so that one busy table leaves room for other tables. A
/// recovery always gets a place, because every hold in the queue may be waiting for it.
fn has_room(document: &Document, entry: &QueueEntry) -> bool {
    let waits = || matches!(document.queue.standing_of(entry, Ticket::MAX), Standing::Waiting(_));
    entry.role == Role::Recovery || !(document.is_full() || (document.is_crowded() && waits()))
}

/// Reports whether this proxy still runs a reader that an exclusion shuts out. It answers only exclusions that are in
/// the mirror, because until then the proxy could admit a new reader.
fn answer_exclusions(next: &mut Document, member: Member, replica: &Replica) {
    for (place, claim) in next.claims.iter_mut().filter(|(_, claim)| claim.awaits.contains_key(&member)) {
        let is_seen = replica.mirror.claims.get(place).is_some_and(|seen| seen.revision == claim.revision);
        let Some(holder) = replica.mirror.queue.get(*place).filter(|_| is_seen) else { continue };
        match replica.readers_inside(holder).next() {
            Some(Blocker::Holder { label, .. }) => claim.awaits.insert(member, Some(label)),
            _ => claim.awaits.remove(&member),
        };
    }
}
