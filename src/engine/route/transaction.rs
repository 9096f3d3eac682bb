//! Takes over, of the statements that Spark would get, those that a transaction must be able to undo, and refuses
//! those that it could not.

use super::history::{self, Taken};
use super::{Work, unless_mistyped};
use crate::engine::Engine;
use crate::engine::rewrite::{RewriteRequest, Task, target_name, with_backticks};
use crate::error::{Failure, Rejection};
use crate::plan::{self, Support};
use crate::spark::{Session, catalog};
use crate::sql::{Access, Concern, Grammar, Statement, TableWrite, WriteVerb, resets_all, writes_directory};
use crate::telemetry::StatementKind;

const NATIVE: &str = "Spark changes that table by itself, so the proxy cannot undo a write to it";

fn refusal(reason: &str) -> Failure {
    Rejection::unsupported(format!(
        "The statement cannot run in a transaction: {reason}. The transaction is still open."
    ))
    .into()
}

/// `access` is what it would be relayed with.
pub(super) async fn take(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    statement: &Statement<'_>,
    access: &Access,
) -> Result<Option<Taken>, Failure> {
    let reason = match statement.concern(text) {
        _ if matches!(statement, Statement::Dml(_)) => NATIVE,
        Some(Concern::Write { .. }) if writes_directory(text) => "a write to a directory cannot be undone",
        Some(Concern::Write { .. }) => return write(session, text).await.map(Some),
        Some(Concern::Command) => match history::take(engine, session, text, statement).await? {
            Some(taken) if taken.kind != StatementKind::History => {
                let work = Err(refusal("RESTORE and VACUUM work on what has been committed"));
                return Ok(Some(Taken { work, ..taken }));
            }
            None if !access.writes.is_empty() => NATIVE,
            taken => return Ok(taken),
        },
        _ if resets_all(text) => {
            "a RESET of every setting would clear the one that marks it. Name the setting"
        }
        _ if access.is_ddl => "DDL cannot be undone",
        _ if access.writes.is_empty()
            || unless_mistyped(session, text, access.clone()).await?.writes.is_empty() =>
        {
            return Ok(None);
        }
        _ if access.grammar == Grammar::Extension => NATIVE,
        _ => {
            "the proxy cannot undo a script, or an INSERT with several targets. Send each statement by itself"
        }
    };
    Err(refusal(reason))
}

async fn write(session: &dyn Session, text: &str) -> Result<Taken, Failure> {
    let (target, write) = TableWrite::parse(&with_backticks(session, text).await?)?;
    let kind =
        if write.verb == WriteVerb::Truncate { StatementKind::Truncate } else { StatementKind::Insert };
    let name = target_name(session, target).await?;
    let support = plan::support(&name, catalog::relation_in_full(session, &name.sql()).await?);
    let work = match (support, session.version().await?.objection()) {
        (Ok(Support::Native), _) => Err(refusal(NATIVE)),
        (Err(reason), _) => Err(reason.into()),
        (_, Some(objection)) => Err(Rejection::unsupported(objection).into()),
        (Ok(Support::Rewritten(table)), _) if kind == StatementKind::Truncate && table.is_external => {
            Err(refusal("Spark does not truncate an external table. Use DELETE"))
        }
        (Ok(Support::Rewritten(table)), _) => {
            let (name, request) =
                (table.name.clone(), RewriteRequest { task: Task::Write(write), table: *table });
            return Ok(Taken { kind, table: Some(name), work: Ok(Work::Rewrite(Box::new(request))) });
        }
    };
    Ok(Taken { kind, table: None, work })
}
