//! Runs a rewrite as one operation, synchronous or not.

use std::sync::Arc;

use super::audit::{self, Subject};
use super::operation::{Operation, State};
use super::session::ClientSession;
use super::{Call, Outcome, Proxy, admit};
use crate::rewrite::{Answer, Failure, Job};
use crate::sql::Verb;
use crate::wire::Reply;
use crate::wire::answers::{self, Column, Values};

/// A statement that was refused becomes an operation too, so that it fails as Spark's own do.
pub(super) async fn start(
    proxy: Arc<Proxy>,
    call: Call,
    session: Arc<ClientSession>,
    text: String,
    job: Result<Job, Failure>,
) -> Outcome {
    call.client.link.vouch().await?;
    session.confirm_user(&call.client.link).await;
    let subject = subject(job.as_ref().ok(), text, proxy.engine.config().log.statements);
    let (turn, engine) = (session.queue_for_turn().await, proxy.engine.clone());
    let operation = Operation::spawn(&proxy, &call, session, Some(subject), |operation| async move {
        let job = job?;
        let _turn = admit::await_turn(turn, &operation, &engine).await?;
        Ok(finished(&job, engine.run(&job, operation.context()).await?))
    });
    if call.request.is_async() {
        return Ok(Reply::Whole(answers::started(&call.request, &operation.handle, None)));
    }
    match operation.ended().await {
        State::Finished { counts, .. } => {
            let rows = counts.map(|counts| counts.affected());
            Ok(Reply::Whole(answers::started(&call.request, &operation.handle, rows)))
        }
        state => {
            proxy.registry.remove_own(&operation);
            Err(state.into_failure())
        }
    }
}

fn subject(job: Option<&Job>, text: String, with_text: bool) -> Subject {
    let (kind, table, is_refused) = match job.and_then(Job::subject) {
        Some((verb, table)) => {
            (audit::kind(verb, matches!(job, Some(Job::DryRun(_)))), Some(table.to_string()), false)
        }
        None => (audit::kind_of(&text), audit::table_of(&text), true),
    };
    Subject { kind, table, is_refused, text: with_text.then_some(text) }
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
