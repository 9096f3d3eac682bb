//! Finds out whether Spark can run an `INSERT OVERWRITE`, or would delete the files that the statement reads.

use crate::engine::Engine;
use crate::engine::operations::dml::RowChange;
use crate::engine::workspace::guards;
use crate::plan::{OVERWRITE_MODE, overwrites_dynamically};
use crate::spark::query::QueryPlan;
use crate::spark::{Error, Reason, Session, Settings};
use crate::sql::Body;
use crate::table::TableName;

pub enum Verdict {
    /// Spark refuses the statement for reading the table that it overwrites.
    Refused,
    /// The statement reads the table that it overwrites, and has a subquery, which Spark's check does not look into.
    Unchecked(TableName),
    /// Holds the overwritten table, if the statement also reads it.
    LeftToSpark(Option<TableName>),
}

pub async fn ask(session: &dyn Session, statement: &str) -> Result<Verdict, Error> {
    match QueryPlan::of(session, statement).await {
        Ok(plan) => Ok(match plan.reread_target() {
            Some(table) if plan.has_subquery() => Verdict::Unchecked(table),
            reread => Verdict::LeftToSpark(reread),
        }),
        Err(error) if error.is(Reason::SelfOverwrite) => Ok(Verdict::Refused),
        Err(error) if error.is_refusal() => Ok(Verdict::LeftToSpark(None)),
        Err(error) => Err(error),
    }
}

/// Whether Spark would delete before it reads, for a [`Verdict::Unchecked`] statement. The statement may be reading
/// other partitions, so it is left to Spark if a guard rules out the rewrite.
pub async fn is_taken_over(
    engine: &Engine,
    session: &dyn Session,
    RowChange { table, dml }: &RowChange,
) -> Result<bool, Error> {
    let settings = Settings::of(session).await?;
    Ok(guards::check_statement(&engine.config().guards, &table.name, Some(dml)).is_ok()
        && matches!(&dml.body, Body::Replace(it) if !overwrites_dynamically(it, table, settings.get(OVERWRITE_MODE))))
}
