//! Takes over, of the statements that Spark would get, those that a table's history must know of.

mod command;
mod ddl;
mod write;

use super::Work;
use crate::engine::Engine;
use crate::engine::commands::ddl::Effect;
use crate::engine::rewrite::{target_name, with_backticks};
use crate::error::{Failure, FailureKind, Rejection};
use crate::spark::{Error, Session, catalog};
use crate::sql::{Concern, Name, Statement, Target};
use crate::table::{HISTORY_SUFFIX, Relation, Table, TableName};
use crate::telemetry::StatementKind;

/// A statement that is not relayed after all.
pub(super) struct Taken {
    pub kind: StatementKind,
    pub table: Option<TableName>,
    pub work: Result<Work, Failure>,
}

impl Taken {
    fn new(kind: StatementKind, table: &TableName, work: Result<Work, Rejection>) -> Option<Self> {
        Some(Self { kind, table: Some(table.clone()), work: work.map_err(Into::into) })
    }
}

/// For a table without history it costs a question or two to the catalog.
pub(super) async fn take(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    statement: &Statement<'_>,
) -> Result<Option<Taken>, Failure> {
    match statement.concern(text) {
        // Boxed, since most statements have none, and each would carry room for it.
        Some(concern) => Box::pin(look_into(engine, session, text, concern)).await,
        None => Ok(None),
    }
}

async fn look_into(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    concern: Concern,
) -> Result<Option<Taken>, Failure> {
    match concern {
        Concern::Command => command::take(engine, session, &with_backticks(session, text).await?).await,
        Concern::Write { table, may_delete } => write::take(engine, session, text, table, may_delete).await,
        Concern::Unrecordable(names) => write::unrecordable(engine, session, &names).await,
        Concern::Table(target, ddl) => ddl::take(engine, session, text, target, ddl).await,
        Concern::DropSchema(schema) => {
            let all = TableName::new(&schema, "*");
            let has_any = unless_refused(catalog::tables_like(session, &all.history()).await)?
                .is_some_and(|it| !it.is_empty());
            Ok(has_any.then(|| ddl::taken(text, all, Effect::DropSchema)))
        }
    }
}

/// If Spark will not say, the statement goes to it, and gets its own error.
fn unless_refused<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.precedes_execution() || error.is_denied() => Ok(None),
        answer => answer.map(Some),
    }
}

async fn computed_name(session: &dyn Session, target: Option<Target>) -> Result<Option<Name>, Failure> {
    let Some(target) = target else { return Ok(None) };
    match target_name(session, target).await {
        Err(failure) if failure.kind == FailureKind::Unavailable => Err(failure),
        name => Ok(name.ok()),
    }
}

async fn plain_table(session: &dyn Session, name: &Name) -> Result<Option<Box<Table>>, Error> {
    let relation = unless_refused(catalog::relation(session, &name.sql()).await)?;
    Ok(if let Some(Relation::Table(table)) = relation { Some(table) } else { None })
}

/// The table, if there is a history under its name, on or not.
async fn with_history_table(session: &dyn Session, name: &Name) -> Result<Option<Box<Table>>, Error> {
    match unless_refused(catalog::has_table_beside(session, name, HISTORY_SUFFIX).await)? {
        Some(true) => plain_table(session, name).await,
        _ => Ok(None),
    }
}
