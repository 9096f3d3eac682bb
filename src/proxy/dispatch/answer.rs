//! Runs a statement that the proxy answers itself, as one operation.

use std::sync::Arc;

use super::arrival::{Arrival, Handled};
use crate::engine::{Answer, Job, Summary};
use crate::error::Failure;
use crate::plan::Counts;
use crate::proxy::session::{AuditSubject, Operation, OperationStatus};
use crate::telemetry::StatementKind;
use crate::wire::answers::{Column, Values};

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
    Ok(Handled::Answered(finished(kind, answer)))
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

/// The counts of rows have Delta's names.
fn finished(kind: StatementKind, answer: Answer) -> OperationStatus {
    let column = |name, count| Column { name, values: Values::Integers(vec![count]) };
    let counts = match answer {
        Answer::Changed(counts) => counts,
        Answer::Compacted([before, after]) => {
            let columns = vec![
                column("files_before", before.files),
                column("bytes_before", before.bytes),
                column("files_after", after.files),
                column("bytes_after", after.bytes),
            ];
            return OperationStatus::Finished { columns, counts: Some(Counts::default()) };
        }
        Answer::Plan(text) => {
            let columns = vec![Column { name: "plan", values: Values::Texts(vec![text]) }];
            return OperationStatus::Finished { columns, counts: None };
        }
    };
    let mut columns = vec![column("num_affected_rows", counts.affected())];
    columns.extend((kind == StatementKind::Merge).then(|| column("num_updated_rows", counts.updated)));
    if matches!(kind, StatementKind::Merge | StatementKind::Insert) {
        columns.extend([
            column("num_deleted_rows", counts.deleted),
            column("num_inserted_rows", counts.inserted),
        ]);
    }
    OperationStatus::Finished { columns, counts: Some(counts) }
}
