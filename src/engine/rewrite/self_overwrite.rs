//! Tells an `INSERT OVERWRITE` that Spark can run from one that would delete the files that it reads.

use super::{RewriteRequest, guards};
use crate::engine::Engine;
use crate::plan::{OVERWRITE_MODE, overwrites_dynamically};
use crate::spark::query::QueryPlan;
use crate::spark::{Error, Reason, Session, Settings};
use crate::sql::Body;
use crate::table::TableName;

pub enum Verdict {
    /// Spark refuses it for reading its own table.
    Refused,
    /// It reads this table, its own, and has a subquery. Spark's check does not look into those.
    Unchecked(TableName),
    /// With its table, if it reads that.
    Sparks(Option<TableName>),
}

pub async fn ask(session: &dyn Session, statement: &str) -> Result<Verdict, Error> {
    match QueryPlan::of(session, statement).await {
        Ok(plan) => Ok(match plan.reread_target() {
            Some(table) if plan.has_subquery() => Verdict::Unchecked(table),
            reread => Verdict::Sparks(reread),
        }),
        Err(error) if error.is(Reason::SelfOverwrite) => Ok(Verdict::Refused),
        Err(error) if error.is_refusal() => Ok(Verdict::Sparks(None)),
        Err(error) => Err(error),
    }
}

/// For one that is [`Verdict::Unchecked`]: whether Spark would delete before it reads. It may be reading other
/// partitions, so what a guard rules out is left to it.
pub async fn is_taken_over(
    engine: &Engine,
    session: &dyn Session,
    request: &RewriteRequest,
) -> Result<bool, Error> {
    let (Some(dml), table) = (request.task.dml(), &request.table) else { return Ok(false) };
    let settings = Settings::of(session).await?;
    Ok(guards::check_statement(&engine.config().guards, &table.name, &request.task).is_ok()
        && matches!(&dml.body, Body::Replace(it) if !overwrites_dynamically(it, table, settings.get(OVERWRITE_MODE))))
}
