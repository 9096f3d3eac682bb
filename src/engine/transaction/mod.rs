//! What the proxy remembers of a transaction: how it stands, and the tables that it keeps. Nothing here does I/O.

mod deadlock;

use std::sync::Arc;

pub use deadlock::WaitGraph;
use tokio::sync::watch;

use super::Engine;
use super::journal::Record;
use crate::error::{Failure, FailureKind, Rejection, SqlState, TableState};
use crate::lock::{Hold, Holder, LockOwner, Ticket};
use crate::table::TableName;

/// Each keeps a table in the catalog, and a rollback takes them back one by one.
const MAX_WRITES: usize = 1000;

pub struct Transaction {
    pub id: String,
    number: u64,
    graph: Arc<WaitGraph>,
    inner: watch::Sender<Inner>,
}

struct Inner {
    state: State,
    /// In the order of their first records. Those that have none come last.
    tables: Vec<HeldTable>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    /// Nothing but its COMMIT decides it any more.
    Committing,
    /// For this reason, which is the rest of a sentence about it. It stays so until its client says ROLLBACK.
    Failed(String),
    /// Its COMMIT was interrupted, and recovery finds out whether it stands. To its client it has failed.
    Undecided,
    Ended,
}

#[derive(Clone)]
pub(super) struct HeldTable {
    pub name: TableName,
    pub hold: Arc<dyn Hold>,
    /// Oldest first.
    pub records: Vec<Record>,
}

impl Engine {
    pub fn begin(&self, id: &str) -> Arc<Transaction> {
        let (graph, inner) = (self.waits.clone(), Inner { state: State::Open, tables: Vec::new() });
        Arc::new(Transaction {
            id: id.into(),
            number: graph.next_number(),
            graph,
            inner: watch::Sender::new(inner),
        })
    }

    /// Stands for one that another proxy ran, or this one before it was started again.
    pub fn lost_transaction(&self, id: &str) -> Arc<Transaction> {
        let transaction = self.begin(id);
        let reason = "has lost its proxy. It is rolled back, unless a COMMIT had been sent for it";
        transaction.change(&State::Open, State::Failed(reason.into()));
        transaction
    }
}

impl Transaction {
    pub fn state(&self) -> State {
        self.inner.borrow().state.clone()
    }

    pub fn table_names(&self) -> Vec<TableName> {
        self.inner.borrow().tables.iter().map(|table| table.name.clone()).collect()
    }

    pub fn writes(&self) -> usize {
        self.inner.borrow().tables.iter().map(|table| table.records.len()).sum()
    }

    pub fn keeps_tables(&self) -> bool {
        !self.inner.borrow().tables.is_empty()
    }

    pub fn has_its_holds(&self) -> bool {
        self.inner.borrow().tables.iter().all(|table| table.hold.is_kept())
    }

    /// For the hold of one of its statements.
    pub fn lock_owner(&self) -> LockOwner {
        LockOwner::Statement { transaction: self.number, goes_first: self.keeps_tables() }
    }

    /// Decides that it will be rolled back, `because` of something. Returns false if it is not open.
    pub fn abort(&self, because: &str) -> bool {
        self.change(&State::Open, State::Failed(format!("was rolled back, because {because}")))
    }

    /// Fails once it has, with what each of its later statements is told.
    pub fn check(&self) -> Result<(), Failure> {
        // Recovery may have undone its earlier writes already.
        if !self.has_its_holds() {
            self.abort("the proxy lost its locks in ZooKeeper");
        }
        let reason = match self.state() {
            State::Failed(reason) => reason,
            State::Undecided => {
                "stands in all of its tables or in none, because its COMMIT was interrupted".into()
            }
            _ => return Ok(()),
        };
        let message = format!(
            "The transaction {} {reason}. Statements fail until this session says ROLLBACK.",
            self.id
        );
        Err(Failure {
            table_state: TableState::Unchanged,
            ..Failure::new(FailureKind::Rejected, SqlState::FailedTransaction, message)
        })
    }

    /// Returns once it has failed or ended.
    pub async fn decided(&self) {
        self.wait_for(|inner| !matches!(inner.state, State::Open | State::Committing)).await;
    }

    /// Returns once it keeps no table.
    pub async fn released(&self) {
        self.wait_for(|inner| inner.tables.is_empty()).await;
    }

    async fn wait_for(&self, is_so: impl Fn(&Inner) -> bool) {
        let _ = self.inner.subscribe().wait_for(is_so).await;
    }

    /// Returns false unless it was in the state `from`.
    pub(super) fn change(&self, from: &State, to: State) -> bool {
        self.inner.send_if_modified(|inner| (inner.state == *from).then(|| inner.state = to).is_some())
    }

    /// For one of its statements, whose `failure` takes the whole transaction with it.
    pub(super) fn abort_after(&self, failure: Failure) -> Failure {
        self.abort(&format!("one of its statements failed ({})", failure.sql_state));
        if failure.table_state == TableState::Fenced {
            return failure;
        }
        let message =
            format!("{failure} The transaction {} is rolled back: say ROLLBACK, and start again.", self.id);
        Failure { message, table_state: TableState::Unchanged, ..failure }
    }

    pub(super) fn tables(&self) -> Vec<HeldTable> {
        self.inner.borrow().tables.clone()
    }

    /// Those of its writes to `table`.
    pub(super) fn records(&self, table: &TableName) -> Vec<Record> {
        let inner = self.inner.borrow();
        inner
            .tables
            .iter()
            .find(|held| held.name == *table)
            .map(|held| held.records.clone())
            .unwrap_or_default()
    }

    /// The number of the stage for its next write to `table`.
    pub(super) fn next_stage(&self, table: &TableName) -> Result<u32, Rejection> {
        if self.writes() >= MAX_WRITES {
            return Err(Rejection::new(
                SqlState::LimitExceeded,
                format!("A transaction takes at most {MAX_WRITES} writes."),
            ));
        }
        Ok(self.records(table).len() as u32 + 1)
    }

    /// The view that will decide it, if its next write is to `table`.
    pub(super) fn outcome(&self, table: &TableName) -> TableName {
        let inner = self.inner.borrow();
        let first = inner.tables.first().filter(|first| !first.records.is_empty());
        first.map_or(table, |first| &first.name).outcome(&self.id)
    }

    /// For a hold that it will keep. `whose` follows its id.
    pub(super) fn holder(&self, whose: &str) -> Holder {
        Holder::transaction(self.number, &format!("{}{whose}", self.id))
    }

    pub(super) fn keep(&self, name: &TableName, hold: Box<dyn Hold>) -> Arc<dyn Hold> {
        self.graph.keeps(self.number, hold.ticket());
        let table = HeldTable { name: name.clone(), hold: hold.into(), records: Vec::new() };
        self.inner.send_modify(|inner| inner.tables.push(table.clone()));
        table.hold
    }

    pub(super) fn record(&self, table: &TableName, record: Record) {
        self.inner.send_modify(|inner| {
            if let Some(held) = inner.tables.iter_mut().find(|held| held.name == *table) {
                held.records.push(record);
            }
            inner.tables.sort_by_key(|held| held.records.is_empty());
        });
    }

    pub(super) fn release(&self, table: HeldTable) {
        self.graph.releases(table.hold.ticket());
        self.inner.send_modify(|inner| inner.tables.retain(|held| held.name != table.name));
    }

    /// Notes that its hold `waiter` waits for `others`. Returns whether that closes a circle.
    pub(super) fn waits(&self, waiter: Ticket, others: Vec<Ticket>) -> bool {
        self.graph.waits(self.number, waiter, others)
    }
}
