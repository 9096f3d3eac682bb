//! Runs a rewrite as one operation, synchronous or not.

use super::arrival::{Arrival, Handled};
use super::audit::{self, Subject};
use super::operation::{Operation, State};
use crate::rewrite::{Answer, Failure, Job};
use crate::sql::Verb;
use crate::wire::answers::{Column, Values};

/// `place` keeps later statements of the session behind this one.
pub(super) async fn run(
    arrival: &Arrival,
    place: impl Send,
    text: String,
    job: Job,
) -> Result<Handled, Failure> {
    let operation = audited(arrival, text, Some(&job)).await?;
    let _alone = arrival.after_earlier(arrival.session.order.rewrites.clone().lock_owned(), place).await?;
    let answer = arrival.proxy.engine.run(&job, operation.context()).await?;
    Ok(Handled::Answered(finished(&job, answer)))
}

/// A statement that was refused becomes an operation too, so that it fails as Spark's own do.
pub(super) async fn refuse(arrival: &Arrival, text: String, failure: Failure) -> Result<Handled, Failure> {
    audited(arrival, text, None).await?;
    Err(failure)
}

async fn audited(
    arrival: &Arrival,
    text: String,
    job: Option<&Job>,
) -> Result<std::sync::Arc<Operation>, Failure> {
    arrival.session.confirm_user(&arrival.call.client.link).await;
    let (kind, table, is_refused) = match job.and_then(Job::subject) {
        Some((verb, table)) => {
            (audit::kind(verb, matches!(job, Some(Job::DryRun(_)))), Some(table.to_string()), false)
        }
        None => (audit::kind_of(&text), audit::table_of(&text), true),
    };
    let text = arrival.proxy.engine.config().log.statements.then_some(text);
    let operation = arrival.operation().await?;
    operation.subject.get_or_init(|| Subject { kind, table, is_refused, text });
    Ok(operation)
}

/// The columns have Delta's names.
fn finished(job: &Job, answer: Answer) -> State {
    let counts = match answer {
        Answer::Changed(counts) => counts,
        Answer::Plan(text) => {
            let columns = vec![Column { name: "plan", values: Values::Texts(vec![text]) }];
            return State::Finished { columns, counts: None };
        }
    };
    let column = |name, count| Column { name, values: Values::Integers(vec![count]) };
    let mut columns = vec![column("num_affected_rows", counts.affected())];
    if matches!(job.subject(), Some((Verb::Merge, _))) {
        columns.extend([
            column("num_updated_rows", counts.updated),
            column("num_deleted_rows", counts.deleted),
            column("num_inserted_rows", counts.inserted),
        ]);
    }
    State::Finished { columns, counts: Some(counts) }
}
