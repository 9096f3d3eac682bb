//! The questions to the catalog that find out whether a statement concerns a history.

use crate::engine::route::names::target_name;
use crate::error::{Failure, FailureKind};
use crate::spark::{Error, Reason, Session, catalog};
use crate::sql::{Name, Target};
use crate::table::{HISTORY_SUFFIX, Relation, Table};

/// `None` if Spark refuses to answer. The statement is then relayed, and fails with Spark's own error.
pub(super) fn unless_refused<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.precedes_execution() || error.is(Reason::Denied) => Ok(None),
        answer => answer.map(Some),
    }
}

pub(super) async fn computed_name(
    session: &dyn Session,
    target: Option<Target>,
) -> Result<Option<Name>, Failure> {
    let Some(target) = target else { return Ok(None) };
    match target_name(session, target).await {
        Err(failure) if failure.kind == FailureKind::Unavailable => Err(failure),
        name => Ok(name.ok()),
    }
}

pub(super) async fn plain_table(session: &dyn Session, name: &Name) -> Result<Option<Box<Table>>, Error> {
    let relation = unless_refused(catalog::relation(session, &name.sql()).await)?;
    Ok(if let Some(Relation::Table(table)) = relation { Some(table) } else { None })
}

/// The table, if a history table exists for it, whether history is on or off.
pub(super) async fn with_history_table(
    session: &dyn Session,
    name: &Name,
) -> Result<Option<Box<Table>>, Error> {
    match unless_refused(catalog::has_table_beside(session, name, HISTORY_SUFFIX).await)? {
        Some(true) => plain_table(session, name).await,
        _ => Ok(None),
    }
}
