//! Asks Spark what a relayed statement really touches, and narrows its hold to that.

use super::Registry;
use super::relayed::{Certainty, Relayed};
use crate::lock::Footprint;
use crate::spark::query::Plan;
use crate::spark::{Error, Session, Settings, catalog, syntax};
use crate::sql::{Grammar, Reads, Relation, TableName, TablePattern, Written};
use crate::wire::Link;

/// Errors that a statement would end in by itself, before it reads anything.
const MISTAKES: [&str; 4] =
    ["TABLE_OR_VIEW_NOT_FOUND", "UNRESOLVED_COLUMN", "UNRESOLVED_ROUTINE", "DATATYPE_MISMATCH"];

pub(super) fn is_mistake(error: &Error) -> bool {
    MISTAKES.iter().any(|class| error.is(class))
}

/// Whether a plan that fails on a mistake may be taken to mean that the statement reads nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mistakes {
    /// If it is sent at once, it fails in the same way. Otherwise it must be narrowed again.
    ReadNothing,
    /// What it lacks may have been there when it started, or be there when it starts.
    ReadAnything,
}

/// Replaces the guess from the text, unless what is known is as certain as `wanted` already.
pub(super) async fn narrow(
    registry: &Registry,
    relayed: &Relayed,
    link: &Link,
    wanted: Certainty,
    mistakes: Mistakes,
) {
    // Planning caches listings, which must not happen in the middle of a refresh.
    let _listings = relayed.session.listings.lock().await;
    if relayed.certainty() >= wanted {
        return;
    }
    let session = relayed.session.over(link);
    let certainty = if relayed.is_waiting() { Certainty::Planned } else { Certainty::PlannedSinceSent };
    let (reads, certainty) = match tables_read(relayed, &session).await {
        Err(error) if mistakes == Mistakes::ReadNothing && is_mistake(&error) => {
            (Ok(Vec::new()), Certainty::Guessed)
        }
        reads => (reads, certainty),
    };
    let footprint = ask(relayed, &session, reads).await;
    let is_trusted = registry.session_changes() == relayed.session_changes || has_own_state(&session).await;
    relayed.narrow_to(is_trusted.then_some(footprint), certainty);
}

/// Whether other clients' USE and SET leave this session alone.
async fn has_own_state(session: &dyn Session) -> bool {
    let shared = Settings::effective(session, "spark.sql.hive.thriftServer.singleSession").await;
    shared.is_ok_and(|value| !value.eq_ignore_ascii_case("true"))
}

async fn ask(relayed: &Relayed, session: &dyn Session, reads: Result<Vec<TablePattern>, Error>) -> Footprint {
    let access = &relayed.access;
    let may_not_parse = match &reads {
        Err(error) => error.is_syntax(),
        Ok(_) => access.reads == Reads::Nothing && !access.writes.is_empty(),
    };
    if may_not_parse
        && access.grammar == Grammar::Explainable
        && syntax::is_invalid(session, &relayed.text, access.grammar).await.unwrap_or(false)
    {
        return Footprint::default();
    }
    let reads = reads.unwrap_or(vec![TablePattern::ANY]);
    let mut writes = Vec::new();
    for written in &access.writes {
        writes.extend(table_written(written, session).await);
    }
    Footprint { reads, writes, redefines: access.redefines.clone(), lists_tables: access.lists_tables }
}

pub(super) async fn tables_read(
    relayed: &Relayed,
    session: &dyn Session,
) -> Result<Vec<TablePattern>, Error> {
    let plan = match &relayed.access.reads {
        Reads::Nothing => return Ok(Vec::new()),
        Reads::Anything => return Ok(vec![TablePattern::ANY]),
        Reads::Planned => Plan::of(session, &relayed.text).await?,
        Reads::Relation(name) => Plan::of_reading(session, name).await?,
    };
    Ok(plan.tables().map_or(vec![TablePattern::ANY], |tables| tables.iter().map(Into::into).collect()))
}

/// `None` for a table that looks after concurrent writes by itself.
async fn table_written(written: &Written, session: &dyn Session) -> Option<TablePattern> {
    let Written::Table(name) = written else { return Some(written.pattern()) };
    match catalog::relation(session, &name.sql()).await {
        Ok(Relation::Native) => None,
        Ok(Relation::Table(table)) => Some((&table.name).into()),
        Err(error) if error.is_not_found() && name.parts().len() == 1 => {
            let schema = catalog::current_schema(session).await;
            Some(schema.map_or(written.pattern(), |schema| (&TableName::new(&schema, name.last())).into()))
        }
        _ => Some(written.pattern()),
    }
}
