//! The lock document as ZooKeeper stores it: JSON, format 2.
//!
//! The node outlives the proxies, with its fences and unfinished commits, so every field and variant name in this
//! file is part of the format. A change needs a new [`FORMAT`], and the earlier ones must still be read.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::document;
use crate::lock::{self, queue, versions};
use crate::table;

const FORMAT: u32 = 2;
/// Format 1 has no `is_transaction`. There, the label of a transaction's hold starts with this text.
const TRANSACTION_LABEL_IN_FORMAT_1: &str = "the transaction ";

/// `None` if this version cannot understand the bytes.
pub(super) fn read(bytes: &[u8]) -> Option<document::Document> {
    let Node { format, mut locks } = serde_json::from_slice(bytes).ok()?;
    if format == 1 {
        for entry in locks.queue.entries.values_mut() {
            entry.is_transaction = entry.label.starts_with(TRANSACTION_LABEL_IN_FORMAT_1);
        }
    }
    (1..=FORMAT).contains(&format).then(|| locks.into())
}

pub(super) fn write(document: &document::Document) -> Vec<u8> {
    serde_json::to_vec(&Node { format: FORMAT, locks: document.into() }).unwrap_or_default()
}

/// How many bytes a list of patterns takes in the node.
pub(super) fn size_of_patterns(patterns: &[table::TablePattern]) -> usize {
    serde_json::to_vec(&convert_all::<_, TablePattern>(patterns)).map_or(usize::MAX, |bytes| bytes.len())
}

#[derive(Deserialize, Serialize)]
struct Node {
    format: u32,
    locks: Locks,
}

#[derive(Deserialize, Serialize)]
struct Locks {
    members: BTreeMap<i64, u64>,
    queue: Queue,
    claims: BTreeMap<u64, Claim>,
    versions: BTreeMap<u64, TableName>,
}

#[derive(Deserialize, Serialize)]
struct Queue {
    last_ticket: u64,
    entries: BTreeMap<u64, QueueEntry>,
    #[serde(rename = "troubles")]
    faults: Vec<(TableName, TableFault)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    redefinitions: Vec<(u64, TablePattern)>,
}

#[derive(Deserialize, Serialize)]
struct QueueEntry {
    role: Role,
    footprint: Footprint,
    label: String,
    granted: bool,
    excludes: Exclusion,
    /// A transaction keeps the hold until the transaction ends.
    #[serde(default)]
    is_transaction: bool,
}

#[derive(Deserialize, Serialize)]
enum Role {
    Relayed,
    Rewrite,
    Recovery,
    Search,
}

#[derive(Deserialize, Serialize)]
struct Footprint {
    reads: Vec<TablePattern>,
    writes: Vec<TablePattern>,
    lists_tables: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    redefines: Vec<TablePattern>,
}

#[derive(Deserialize, Serialize)]
enum Exclusion {
    Nobody,
    Readers,
    Listings,
}

#[derive(Deserialize, Serialize)]
enum TableFault {
    Unfinished,
    Fenced {
        reason: String,
        #[serde(rename = "may_pass")]
        retryable: bool,
    },
}

#[derive(Deserialize, Serialize)]
struct Claim {
    owner: i64,
    local: u64,
    revision: u64,
    awaits: BTreeMap<i64, Option<String>>,
}

#[derive(Deserialize, Serialize)]
struct TableName {
    schema: String,
    table: String,
}

#[derive(Deserialize, Serialize)]
struct TablePattern {
    schema: Option<String>,
    table: Option<String>,
}

fn convert_all<A: Into<B>, B>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn convert_values<A: Into<B>, B>(map: BTreeMap<u64, A>) -> BTreeMap<u64, B> {
    map.into_iter().map(|(key, value)| (key, value.into())).collect()
}

fn convert_borrowed_values<'a, A, B: From<&'a A>>(map: &'a BTreeMap<u64, A>) -> BTreeMap<u64, B> {
    map.iter().map(|(key, value)| (*key, value.into())).collect()
}

impl From<&document::Document> for Locks {
    fn from(document: &document::Document) -> Self {
        Self {
            members: document.members.clone(),
            queue: (&document.queue).into(),
            claims: convert_borrowed_values(&document.claims),
            versions: convert_borrowed_values(document.versions.tables()),
        }
    }
}

impl From<Locks> for document::Document {
    fn from(locks: Locks) -> Self {
        Self {
            members: locks.members,
            queue: locks.queue.into(),
            claims: convert_values(locks.claims),
            versions: versions::Versions::from_tables(convert_values(locks.versions)),
        }
    }
}

impl From<&queue::Queue> for Queue {
    fn from(queue: &queue::Queue) -> Self {
        Self {
            last_ticket: queue.last_ticket(),
            entries: convert_borrowed_values(queue.entries()),
            faults: queue.faults().iter().map(|(table, fault)| (table.into(), fault.into())).collect(),
            redefinitions: queue.past_redefinitions().map(|(ended, name)| (*ended, name.into())).collect(),
        }
    }
}

impl From<Queue> for queue::Queue {
    fn from(queue: Queue) -> Self {
        let faults = queue.faults.into_iter().map(|(table, fault)| (table.into(), fault.into()));
        let redefinitions = queue.redefinitions.into_iter().map(|(ended, name)| (ended, name.into()));
        Self::from_parts(
            queue.last_ticket,
            convert_values(queue.entries),
            faults.collect(),
            redefinitions.collect(),
        )
    }
}

impl From<&queue::QueueEntry> for QueueEntry {
    fn from(entry: &queue::QueueEntry) -> Self {
        Self {
            role: match entry.role {
                lock::Role::Relayed => Role::Relayed,
                lock::Role::Rewrite => Role::Rewrite,
                lock::Role::Recovery => Role::Recovery,
                lock::Role::Search => Role::Search,
            },
            footprint: Footprint {
                reads: convert_all(&entry.footprint.reads),
                writes: convert_all(&entry.footprint.writes),
                redefines: convert_all(&entry.footprint.redefines),
                lists_tables: entry.footprint.lists_tables,
            },
            label: entry.label.clone(),
            granted: entry.granted,
            excludes: match entry.excludes {
                lock::Exclusion::Nobody => Exclusion::Nobody,
                lock::Exclusion::Readers => Exclusion::Readers,
                lock::Exclusion::Listings => Exclusion::Listings,
            },
            is_transaction: entry.owner.is_transaction(),
        }
    }
}

impl From<QueueEntry> for queue::QueueEntry {
    fn from(entry: QueueEntry) -> Self {
        Self {
            role: match entry.role {
                Role::Relayed => lock::Role::Relayed,
                Role::Rewrite => lock::Role::Rewrite,
                Role::Recovery => lock::Role::Recovery,
                Role::Search => lock::Role::Search,
            },
            footprint: lock::Footprint {
                reads: convert_all(entry.footprint.reads),
                writes: convert_all(entry.footprint.writes),
                redefines: convert_all(entry.footprint.redefines),
                lists_tables: entry.footprint.lists_tables,
            },
            label: entry.label,
            owner: if entry.is_transaction {
                lock::LockOwner::ForeignTransaction
            } else {
                lock::LockOwner::Alone
            },
            granted: entry.granted,
            excludes: match entry.excludes {
                Exclusion::Nobody => lock::Exclusion::Nobody,
                Exclusion::Readers => lock::Exclusion::Readers,
                Exclusion::Listings => lock::Exclusion::Listings,
            },
            came: 0,
            is_planned: false,
        }
    }
}

impl From<&lock::TableFault> for TableFault {
    fn from(fault: &lock::TableFault) -> Self {
        match fault {
            lock::TableFault::Unfinished => Self::Unfinished,
            lock::TableFault::Fenced(fence) => {
                Self::Fenced { reason: fence.reason.clone(), retryable: fence.retryable }
            }
        }
    }
}

impl From<TableFault> for lock::TableFault {
    fn from(fault: TableFault) -> Self {
        match fault {
            TableFault::Unfinished => Self::Unfinished,
            TableFault::Fenced { reason, retryable } => Self::Fenced(lock::Fence { reason, retryable }),
        }
    }
}

impl From<&document::Claim> for Claim {
    fn from(claim: &document::Claim) -> Self {
        Self {
            owner: claim.owner,
            local: claim.local,
            revision: claim.revision,
            awaits: claim.awaits.clone(),
        }
    }
}

impl From<Claim> for document::Claim {
    fn from(claim: Claim) -> Self {
        Self { owner: claim.owner, local: claim.local, revision: claim.revision, awaits: claim.awaits }
    }
}

impl From<&table::TableName> for TableName {
    fn from(name: &table::TableName) -> Self {
        Self { schema: name.schema().into(), table: name.table().into() }
    }
}

impl From<TableName> for table::TableName {
    fn from(name: TableName) -> Self {
        Self::new(&name.schema, &name.table)
    }
}

impl From<&table::TablePattern> for TablePattern {
    fn from(pattern: &table::TablePattern) -> Self {
        let (schema, table) = pattern.parts();
        Self { schema: schema.map(Into::into), table: table.map(Into::into) }
    }
}

impl From<TablePattern> for table::TablePattern {
    fn from(pattern: TablePattern) -> Self {
        Self::from_parts(pattern.schema, pattern.table)
    }
}
