//! Runs a statement that the proxy answers itself, as one operation.

use std::sync::Arc;

use super::arrival::{Arrival, Handled};
use super::results;
use crate::engine::{Job, Summary};
use crate::error::Failure;
use crate::proxy::session::{AuditSubject, Operation};
use crate::telemetry::StatementKind;

/// `place` keeps later statements of the session behind this one.
pub async fn run(
    arrival: &Arrival,
    summary: Summary,
    text: &str,
    place: impl Send,
    job: Job,
) -> Result<Handled, Failure> {
    let kind = summary.kind;
    let operation = audited(arrival, summary, text).await?;
    let _alone = arrival.after_earlier(arrival.session.order.rewrites.clone().lock_owned(), place).await?;
    let answer = arrival.proxy.engine.run(&job, operation.context(arrival)).await?;
    Ok(Handled::Answered(results::finished(kind, answer)))
}

/// DML that is refused becomes an operation too, so that it fails as Spark's own does.
pub async fn refuse(
    arrival: &Arrival,
    summary: Summary,
    text: &str,
    failure: Failure,
) -> Result<Handled, Failure> {
    if summary.kind != StatementKind::Other {
        audited(arrival, Summary { is_accepted: false, ..summary }, text).await?;
    }
    Err(failure)
}

async fn audited(arrival: &Arrival, summary: Summary, text: &str) -> Result<Arc<Operation>, Failure> {
    *arrival.relayed_as.lock() = None;
    arrival.session.confirm_user(&arrival.call.client.link).await;
    let text = arrival.proxy.engine.config().log.statements.then(|| text.into());
    let operation = arrival.operation().await?;
    operation.subject.get_or_init(|| AuditSubject { summary, text });
    Ok(operation)
}
