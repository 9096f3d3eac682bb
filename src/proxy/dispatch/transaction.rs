//! BEGIN, COMMIT and ROLLBACK, each alone in its session.

use super::arrival::Arrival;
use crate::error::{Failure, Rejection, SqlState};
use crate::proxy::session::Operation;
use crate::proxy::supervisor::{self, Supervisor};
use crate::telemetry::Step;

pub async fn begin(Arrival { id, proxy, call, session, .. }: &Arrival) -> Result<(), Failure> {
    if let Some(open) = session.transaction() {
        let message =
            format!("The transaction {} is open already, and stays so. Transactions do not nest.", open.id);
        return Err(Rejection::new(SqlState::ActiveTransaction, message).into());
    }
    let transaction = proxy.engine.begin(id);
    session.begin(&transaction, &call.client).await?;
    Supervisor { proxy: proxy.clone(), session: session.clone(), client: call.client.clone(), transaction }
        .spawn();
    Ok(())
}

pub async fn commit(arrival: &Arrival, operation: &Operation) -> Result<(), Failure> {
    let Arrival { proxy, call, session, .. } = arrival;
    if session.transaction().is_none() {
        session.find_lost_transaction(&proxy.engine, &call.client).await?;
    }
    let Some(transaction) = session.transaction() else {
        operation.note(Step::Commit, "no transaction is open; each statement has committed by itself");
        return Ok(());
    };
    if operation.is_stopped() {
        return Err(Failure::cancelled());
    }
    proxy.engine.commit(&transaction, operation.context(arrival)).await?;
    session.end_transaction(&call.client.link).await;
    Ok(())
}

pub async fn roll_back(arrival: &Arrival, operation: &Operation) -> Result<(), Failure> {
    let Arrival { proxy, call, session, .. } = arrival;
    let mut outcome = Ok(());
    match session.transaction() {
        Some(transaction) => {
            supervisor::stop_reads(proxy, session, &transaction, &call.client.link).await;
            outcome = proxy.engine.roll_back(&transaction, operation.context(arrival)).await;
        }
        None => operation.note(Step::Recover, "no transaction is open, so nothing was rolled back"),
    }
    session.end_transaction(&call.client.link).await;
    outcome
}
