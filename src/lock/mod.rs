//! Per table: who may run, a version, and whether a commit is unfinished. Knows no SQL.
//!
//! A statement asks for all of its tables at once and gets a ticket. It waits only for earlier tickets, or for a holder
//! that is shutting readers out. Such a holder waits only for statements that already run and wait for nothing. So only
//! transactions can deadlock, because they keep some tables while they ask for others.

mod holder;
mod local;
mod queue;
mod until_decided;
mod versions;
mod zookeeper;

use std::fmt;

use async_trait::async_trait;
pub use holder::{Holder, LockOwner};
pub use local::Local;
use tokio::sync::watch;
pub use until_decided::decided;
pub use zookeeper::ZooKeeper;

use crate::table::{TableName, TablePattern};

pub type Ticket = u64;

/// Counts the rewrites of all tables.
pub type Version = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Spark runs the statement as it came.
    Relayed,
    /// The proxy runs the statement. No other write may touch the tables that it reads or writes.
    Rewrite,
    /// Like a rewrite, but it overtakes all waiting holds, because they may be waiting for this recovery.
    Recovery,
    /// The search for leftover stages. Like recovery, but only holds of this process wait for it.
    Search,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub reads: Vec<TablePattern>,
    pub writes: Vec<TablePattern>,
    /// Views and other names whose meaning the statement changes. A query plan that uses such a name no longer shows
    /// what its query reads.
    pub redefines: Vec<TablePattern>,
    /// The statement lists tables, and would fail if a table were dropped while it runs.
    pub lists_tables: bool,
}

impl Footprint {
    pub fn writing(tables: TablePattern) -> Self {
        Self { writes: vec![tables], ..Self::default() }
    }
}

/// Whom a holder shuts out, beyond other writers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    Nobody,
    /// Readers of the tables that the holder writes. The holder also gives up the tables that it reads.
    Readers,
    Listings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableFault {
    /// A commit may be half done. Statements on the table wait for recovery.
    Unfinished,
    /// Recovery gave up. Statements on the table fail.
    Fenced(Fence),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fence {
    pub reason: String,
    /// Spark refused a step, which may work later or with other rights.
    pub retryable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// Only a holder in this process has a ticket.
    Holder {
        ticket: Option<Ticket>,
        label: String,
    },
    /// A transaction at another proxy, whose transactions win a deadlock against this proxy's.
    Senior(String),
    Unfinished(TableName),
}

impl Blocker {
    pub fn ticket(&self) -> Option<Ticket> {
        if let Self::Holder { ticket, .. } = self { *ticket } else { None }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Holder { label, .. } | Self::Senior(label) => f.write_str(label),
            Self::Unfinished(table) => write!(f, "the recovery of an unfinished commit to {table}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Granted,
    /// Some of the blockers, the earliest first. Empty while the back end is deciding.
    Waiting(Vec<Blocker>),
    Fenced(TableName, Fence),
    /// The back end cannot be reached, or has taken the hold away.
    Unavailable,
}

/// A lock back end.
#[async_trait]
pub trait Locks: Send + Sync {
    /// Joins the queue.
    fn request(&self, role: Role, footprint: Footprint, holder: Holder) -> Box<dyn Hold>;

    fn version(&self) -> Version;

    /// The current version, and the tables rewritten after `version`.
    fn rewritten_since(&self, version: Version) -> (Version, Vec<TableName>);

    fn faults(&self) -> Vec<(TableName, TableFault)>;

    fn fault(&self, table: &TableName) -> Option<TableFault> {
        self.faults().into_iter().find(|(faulty, _)| faulty == table).map(|(_, fault)| fault)
    }

    /// Flags the table as unfinished, unless it has a fault already or somebody is rewriting it.
    fn suspect(&self, table: &TableName);

    fn is_available(&self) -> bool;

    /// The holders in this process that other processes wait for.
    fn in_the_way(&self) -> Vec<Blocker>;

    /// Call this before the process ends, so that other proxies need not wait for a timeout to learn that it is gone.
    async fn leave(&self);
}

/// A place in the queue, and then the right to run. Dropping it gives up either.
pub trait Hold: Send + Sync {
    fn ticket(&self) -> Ticket;

    fn footprint(&self) -> Footprint;

    /// Takes the hold if nothing blocks it. After [`Self::exclude`], says whether the excluded statements have ended.
    fn standing(&self) -> Standing;

    /// Signals whenever the standing may have changed, except by becoming unavailable.
    fn changes(&self) -> watch::Receiver<()>;

    /// Whether a granted hold has certainly been in force all along, so that no conflicting hold was granted.
    fn is_kept(&self) -> bool;

    /// Replaces the guessed footprint with a smaller footprint from Spark's plan. The hold goes back to reading every
    /// table if a name in the plan is being redefined, or has been redefined since the request.
    fn narrow(&self, footprint: Footprint);

    /// For a granted hold. Replaces any earlier exclusion.
    fn exclude(&self, exclusion: Exclusion);

    /// Advances the table's version. Call it before readers are let back in.
    fn note_rewritten(&self, table: &TableName);

    fn set_fault(&self, table: &TableName, fault: Option<TableFault>);
}
