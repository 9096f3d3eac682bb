//! COMMIT and ROLLBACK.

use crate::engine::journal::stored::signatures::Signed;
use crate::engine::journal::{LockedTable, Outcome, outcome};
use crate::engine::recovery;
use crate::engine::recovery::transaction::{drop_records, record_versions};
use crate::engine::transaction::{HeldTable, State};
use crate::engine::{Context, Engine, Transaction};
use crate::error::{Failure, FailureKind, SqlState};
use crate::lock::{Exclusion, TableFault};
use crate::spark;
use crate::spark::Reason;
use crate::table::TableName;
use crate::telemetry::{METRICS, Step};

/// How an attempt to make the view that says committed has ended.
enum Verdict {
    Committed,
    Aborted(Failure),
    /// Recovery will find out.
    Unknown(Failure),
}

impl Engine {
    /// After a failure, the transaction is left for [`Self::undo`].
    pub async fn commit(&self, transaction: &Transaction, cx: Context<'_>) -> Result<(), Failure> {
        if !transaction.change(&State::Open, State::Committing) {
            return transaction.check();
        }
        let (mut tables, cx) = (transaction.tables(), cx.within(None).uncancellable().at(Step::Commit));
        tables.extract_if(.., |table| table.records.is_empty()).for_each(|table| transaction.release(table));
        if let Some(first) = tables.first() {
            let (view, cx) = (first.name.outcome(&transaction.id), cx.under(&*first.hold));
            match decide(self, transaction, &view, cx).await {
                Verdict::Committed => {
                    cx.note("committed; from here on a crash does not stop the transaction")
                }
                Verdict::Aborted(cause) => {
                    let reason = format!("was rolled back, because its COMMIT failed ({})", cause.sql_state);
                    transaction.change(&State::Committing, State::Failed(reason));
                    return Err(transaction.abort_after(cause));
                }
                Verdict::Unknown(cause) => return Err(self.leave_undecided(transaction, tables, cause)),
            }
            self.clean_up(&tables, &view, cx.at(Step::Drop)).await;
        }
        tables.into_iter().for_each(|table| transaction.release(table));
        transaction.change(&State::Committing, State::Ended);
        METRICS.count_transaction("committed");
        Ok(())
    }

    /// At its client's word, which also ends one that has failed.
    pub async fn roll_back(&self, transaction: &Transaction, cx: Context<'_>) -> Result<(), Failure> {
        if transaction.change(&State::Open, State::Ended) {
            METRICS.count_transaction("rolled_back");
        }
        self.undo(transaction, cx).await
    }

    /// For a transaction that will never commit, and runs no statement. It fails only if a table is fenced: what
    /// this session cannot take back, recovery does, and statements on the table wait for that.
    pub async fn undo(&self, transaction: &Transaction, cx: Context<'_>) -> Result<(), Failure> {
        let (tables, cx, mut outcome) = (transaction.tables(), cx.within(None).uncancellable(), Ok(()));
        tables.iter().for_each(flag);
        for table in tables.into_iter().rev() {
            match Box::pin(recovery::roll_back(self.locked(&table), &transaction.id, cx)).await {
                Ok(_) => {}
                Err(failure) if failure.kind == FailureKind::Fenced => outcome = Err(failure),
                Err(failure) => {
                    cx.warn(format!(
                        "recovery will take back the writes to {} ({})",
                        table.name, failure.sql_state
                    ));
                    self.schedule_recovery(&table.name);
                }
            }
            transaction.release(table);
        }
        outcome
    }

    fn locked<'a>(&'a self, table: &'a HeldTable) -> LockedTable<'a> {
        LockedTable::new(self, &*table.hold, &table.name)
    }

    fn leave_undecided(&self, transaction: &Transaction, tables: Vec<HeldTable>, cause: Failure) -> Failure {
        for table in tables {
            flag(&table);
            self.schedule_recovery(&table.name);
            transaction.release(table);
        }
        transaction.change(&State::Committing, State::Undecided);
        let message = format!(
            "It is not known whether the transaction {} stands. It does in all of its tables or in none. Say ROLLBACK, \
             which changes nothing now, and read one of them to see which. The cause: {cause}",
            transaction.id
        );
        Failure::new(FailureKind::Unfinished, SqlState::CompletionUnknown, message)
    }

    /// Lets readers in, deletes the replaced files, and drops the `view` last. What fails is left to recovery.
    async fn clean_up(&self, tables: &[HeldTable], view: &TableName, cx: Context<'_>) {
        let mut recorded = Vec::new();
        for table in tables {
            match record_versions(&table.name, &table.records, cx).await {
                Ok(()) => recorded.push(table),
                Err(_) => flag(table),
            }
            table.hold.exclude(Exclusion::Nobody);
        }
        let mut is_clean = recorded.len() == tables.len();
        for table in recorded {
            is_clean &= drop_records(self.locked(table), &table.records, cx).await.is_ok();
        }
        if let Some(first) = tables.first().filter(|_| is_clean) {
            is_clean = self.locked(first).drop_tables(std::slice::from_ref(view), cx).await.is_ok();
        }
        if !is_clean {
            cx.note("the replaced files will be deleted later");
            tables.iter().for_each(|table| self.schedule_recovery(&table.name));
        }
    }
}

/// Keeps statements off the table until it is recovered, whatever becomes of the hold.
fn flag(table: &HeldTable) {
    table.hold.set_fault(&table.name, Some(TableFault::Unfinished));
}

async fn decide(engine: &Engine, transaction: &Transaction, view: &TableName, cx: Context<'_>) -> Verdict {
    if !transaction.has_its_holds() {
        return Verdict::Aborted(Failure::unlocked());
    }
    let tables = transaction.table_names();
    let taken_back = || {
        let message = "A recovery that does not share this proxy's locks has taken the transaction back.";
        Verdict::Aborted(Failure::new(FailureKind::Conflict, SqlState::Conflict, message))
    };
    let signature = Signed::Committed(view, &tables).sign(&engine.config().recovery.keys);
    match outcome::create(
        view,
        &Outcome::Committed { tables: tables.clone(), is_confirmed: false },
        signature,
        cx,
    )
    .await
    {
        Ok(()) => {}
        // The metastore may have made it all the same.
        Err(refusal @ spark::Error::Refused(_)) => match outcome::decide(view, cx).await {
            Ok(true) => return Verdict::Committed,
            Ok(false) if refusal.is(Reason::TableExists) => return taken_back(),
            Ok(false) => return Verdict::Aborted(refusal.into()),
            Err(_) if refusal.is(Reason::DeniedByAuthorizer) => return Verdict::Aborted(refusal.into()),
            Err(_) => return Verdict::Unknown(refusal.into()),
        },
        Err(error) => return Verdict::Unknown(error.into()),
    }
    match outcome::confirm(view, &tables, cx).await {
        Ok(Some(true)) => Verdict::Committed,
        Ok(Some(false)) => taken_back(),
        Ok(None) => Verdict::Unknown(Failure::overtaken("it has settled the transaction")),
        Err(failure) => Verdict::Unknown(failure),
    }
}
