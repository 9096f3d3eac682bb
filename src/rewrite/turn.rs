//! The Lock step: take the holds, and only then trust what is known about the table.

use std::collections::BTreeSet;

use super::route::Statement;
use super::{Context, Engine, Failure, recover};
use crate::lock::{Footprint, Hold, Role};
use crate::plan::{self, Changes, Environment, Route, SourceCopy};
use crate::spark::query::Plan;
use crate::spark::{self, Session, catalog};
use crate::sql::{Clock, Name, Rejection, Table, TableName, TablePattern};

/// The right to work on a table, with its description as of now.
pub(super) struct Turn {
    pub hold: Box<dyn Hold>,
    pub table: Table,
    /// Spark's plan for the user's expressions.
    pub plan: Plan,
}

/// As [`Role::Relayed`] the target is only read, for a dry run.
pub(super) async fn take(
    engine: &Engine,
    statement: &Statement,
    role: Role,
    cx: Context<'_>,
) -> Result<Turn, Failure> {
    let name = &statement.table.name;
    let query = analysis_query(statement)?;
    let early_plan = explain(&query, cx).await?;
    let sources = early_plan.as_ref().and_then(Plan::tables);
    let footprint = Footprint {
        reads: sources
            .as_ref()
            .map_or(vec![TablePattern::ANY], |tables| tables.iter().map(Into::into).collect()),
        writes: if role == Role::Rewrite { vec![name.into()] } else { Vec::new() },
        ..Footprint::default()
    };
    let label = format!("the {} {} of {name}", statement.dml.verb, cx.id);
    let mut waited = false;
    let hold = loop {
        let hold = engine.locks().request(role, footprint.clone(), label.clone());
        waited |= engine.acquire(&*hold, cx).await?;
        if role != Role::Rewrite || is_at_rest(engine, &*hold, name, cx).await? {
            break hold;
        }
        waited = true;
    };
    let plan = match early_plan {
        Some(plan) if !waited => plan,
        _ => Plan::of(&cx, &query).await?,
    };
    refresh(name, sources, &plan, cx).await?;
    Ok(Turn { hold, table: describe(name, &plan, cx).await?, plan })
}

/// Deals with a leftover stage. Returns false if that took a commit, after which the hold is spent.
async fn is_at_rest(
    engine: &Engine,
    hold: &dyn Hold,
    name: &TableName,
    cx: Context<'_>,
) -> Result<bool, Failure> {
    cx.note(format!("locked {name}"));
    let settled = recover::settle(engine, hold, name, cx).await?;
    match settled.foreign.first() {
        None => Ok(!settled.finished),
        Some(foreign) => Err(Rejection::unsupported(format!(
            "{name} cannot be rewritten while {foreign} exists. The proxy did not make that table, and it may \
             hold the only copy of some rows. Look at it, then drop or rename it."
        ))
        .into()),
    }
}

fn analysis_query(Statement { dml, table }: &Statement) -> Result<String, Rejection> {
    let clock = Clock { micros: 0, shadowed: Clock::BARE.into() };
    let source = SourceCopy::of(dml, &table.name, &clock);
    // Case-blind, this could take two columns for one. Then the stricter reading is the right one.
    let plan = |case_sensitive| {
        Changes::new(
            dml,
            table,
            &Environment { clock: clock.clone(), case_sensitive, ..Environment::default() },
        )
    };
    let mut changes = plan(false).or_else(|error| plan(true).map_err(|_| error))?;
    if let Some(source) = source {
        changes.read_source_from(source.direct());
    }
    Ok(changes.analysis_query())
}

/// `None` if the query is sound and Spark cannot plan it now, as during someone's commit.
async fn explain(query: &str, cx: Context<'_>) -> Result<Option<Plan>, Failure> {
    match Plan::of(&cx, query).await {
        Ok(plan) => Ok(Some(plan)),
        // Unlike EXPLAIN, this fails with a SQLSTATE.
        Err(spark::Error::Refused(_)) => {
            Ok(cx.run(&format!("DESCRIBE QUERY {query}")).await.map(|_| None)?)
        }
        Err(error) => Err(error.into()),
    }
}

/// A session caches file listings, and a copy from a stale one would drop other sessions' rows.
async fn refresh(
    target: &TableName,
    held: Option<BTreeSet<TableName>>,
    plan: &Plan,
    cx: Context<'_>,
) -> Result<(), Failure> {
    let mut tables = plan.tables().ok_or_else(|| {
        Rejection::unsupported("Spark's plan does not show which tables the statement reads. Raise spark.sql.maxPlanStringLength, or see that spark.sql.redaction.string.regex hides no table's name.")
    })?;
    if held.is_some_and(|held| !tables.is_subset(&held)) {
        return Err(Failure::conflict(target, "has a source that was redefined"));
    }
    tables.insert(target.clone());
    for table in &tables {
        catalog::refresh(&cx, table).await?;
    }
    Ok(())
}

async fn describe(name: &TableName, plan: &Plan, cx: Context<'_>) -> Result<Table, Failure> {
    let relation = catalog::relation_in_full(&cx, &name.sql()).await?;
    let Route::Emulate(table) = plan::route(&Name::from(name), relation)? else {
        let message = format!("{name} is now a table that Spark changes by itself, so it is not rewritten.");
        return Err(Rejection::unsupported(message).into());
    };
    if plan.reads_stream_log(name) {
        let reason =
            "a streaming query lists its files in _spark_metadata, which an overwrite would not update";
        return Err(Rejection::unsafe_table(name, reason).into());
    }
    Ok(*table)
}
