//! Tells an `INSERT OVERWRITE` that Spark can run from one that would delete the files that it reads.

use crate::error::Failure;
use crate::plan::{OVERWRITE_MODE, overwrites_dynamically};
use crate::spark::query::QueryPlan;
use crate::spark::{Session, Settings, catalog};
use crate::sql::{Body, Head, Target};
use crate::table::Relation;

/// `statement` is that of `head`. For one that is Spark's this mostly costs one EXPLAIN.
pub async fn needs_rewrite(session: &dyn Session, head: &Head<'_>, statement: &str) -> Result<bool, Failure> {
    let plan = match QueryPlan::of(session, statement).await {
        Err(error) if error.is_refusal() => return Ok(error.is_self_overwrite()),
        plan => plan?,
    };
    // Spark's own check does not look into subqueries. It deletes the files, and then fails to read them.
    let Ok(Target::Name(name)) = head.target() else { return Ok(false) };
    if !plan.writes_files_and_scans(name.last()) {
        return Ok(false);
    }
    let Relation::Table(table) = catalog::relation_in_full(session, &name.sql()).await? else {
        return Ok(false);
    };
    let (settings, body) = (Settings::of(session).await?, head.parse().map(|dml| dml.body));
    let is_dynamic = matches!(&body, Ok(Body::Replace(it)) if overwrites_dynamically(it, &table, settings.get(OVERWRITE_MODE)));
    Ok(plan.converts(&table.name) && !is_dynamic)
}
