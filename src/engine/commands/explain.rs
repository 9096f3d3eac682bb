//! EXPLAIN of a DELETE, UPDATE or MERGE: builds the rewrite's plan without writing, and prints it.

use bytesize::ByteSize;

use crate::engine::commit::{self, CommitMethod};
use crate::engine::journal::Change;
use crate::engine::rewrite::{Baseline, Mode, Rewrite, RewritePlan, RewriteRequest, lock_table, probe};
use crate::engine::{Context, Engine};
use crate::error::{Failure, FailureKind, Rejection};
use crate::plan::{Counts, Tallies, Tally, side_tables};
use crate::sql::Dml;
use crate::table::{Partition, Table};
use crate::telemetry::Step;

const PARTITIONS_SHOWN: usize = 100;
const EMULATED: &str = "Route: emulate\n";

pub fn refusal(reason: &impl std::fmt::Display) -> String {
    format!("Route: refuse\n{reason}\n")
}

/// Whether the table, the session or a guard rules the statement out, rather than a mistake in it.
fn is_refusal(failure: &Failure) -> bool {
    failure.sql_state == Rejection::UNSUPPORTED
        || (failure.sql_state == Rejection::GUARDED && failure.kind == FailureKind::Rejected)
}

pub async fn run(engine: &Engine, request: &RewriteRequest, cx: Context<'_>) -> Result<String, Failure> {
    let (lock, settings) = match lock_table(engine, request, Mode::DryRun, cx.at(Step::Lock)).await {
        Err(failure) if is_refusal(&failure) => return Ok(refusal(&failure)),
        locked => locked?,
    };
    let (mut rewrite, cx) =
        (Rewrite::new(engine, &lock, settings, Mode::DryRun), cx.at(Step::Probe).under(&*lock.hold));
    let report = report(&mut rewrite, &request.dml, cx).await;
    rewrite.settings.restore(cx).await;
    report
}

async fn report(rewrite: &mut Rewrite<'_>, dml: &Dml, cx: Context<'_>) -> Result<String, Failure> {
    let probed = probe(rewrite, dml, cx).await?;
    let counts @ Counts { updated, deleted, inserted } = probed.effects.counts;
    let rows = format!(
        "Rows affected: {} ({updated} updated, {deleted} deleted, {inserted} inserted)",
        counts.affected()
    );
    let plan = match RewritePlan::build(rewrite, probed, cx).await {
        Err(failure) if is_refusal(&failure) => return Ok(format!("{}{rows}\n", refusal(&failure))),
        plan => plan?,
    };
    let Some(plan @ RewritePlan { baseline: Baseline::TalliesBefore { before, .. }, .. }) = &plan else {
        return Ok(format!(
            "{EMULATED}{rows}\nPartitions rewritten: 0\nSize rewritten: 0 bytes\nStatements: none\n"
        ));
    };
    let route = rewrite.refusal.as_ref().map_or(EMULATED.into(), refusal);
    let method = commit::method(rewrite.table, &predicted_change(plan, before), None);
    let warnings: String = plan.warnings(&*method).iter().map(|text| format!("Warning: {text}.\n")).collect();
    let (extent, statements) =
        (extent(rewrite.table, plan, before), statements(rewrite, plan, &*method, cx).await?);
    Ok(format!("{route}{rows}\n{extent}\n{warnings}Statements:\n\n{};\n", statements.join(";\n\n")))
}

fn extent(table: &Table, plan: &RewritePlan<'_>, before: &Tallies) -> String {
    let (partitions, bytes) = (&plan.scope.partitions, plan.scope.files.bytes());
    let count = if table.is_partitioned() { partitions.len().to_string() } else { "all".into() };
    let mut lines = vec![format!("Partitions rewritten: {count}")];
    let line = |partition: &Partition| {
        format!("  {} ({} rows now)", partition.label(table), before.of(partition).rows)
    };
    lines.extend(partitions.iter().take(PARTITIONS_SHOWN).map(line));
    if partitions.len() > PARTITIONS_SHOWN {
        lines.push(format!("  and {} more", partitions.len() - PARTITIONS_SHOWN));
    }
    lines.push(format!("Size rewritten: {bytes} bytes ({})", ByteSize(bytes)));
    lines.join("\n")
}

fn predicted_change(plan: &RewritePlan<'_>, before: &Tallies) -> Change {
    let predicted = |partition: &Partition| {
        let before = before.of(partition);
        let rows = plan.effects.rows_after(partition, before.rows).unwrap_or(before.rows);
        (partition.clone(), before, Tally { rows, ..Tally::default() })
    };
    plan.change(plan.scope.partitions.iter().take(PARTITIONS_SHOWN).map(predicted))
}

/// The statements that write rows. Those that check, and those that look after folders, come between them.
async fn statements(
    rewrite: &mut Rewrite<'_>,
    plan: &RewritePlan<'_>,
    method: &dyn CommitMethod,
    cx: Context<'_>,
) -> Result<Vec<String>, Failure> {
    let (stage, place) = (rewrite.locked.stage(), rewrite.place(cx).await?);
    let create = |definition: &side_tables::Definition| {
        definition.spellings(place.folder(rewrite.table, definition.kind, cx.id).as_ref()).pop()
    };
    let scratch = plan.scratch_tables.iter();
    let mut all: Vec<_> =
        scratch.flat_map(|it| create(&it.definition).into_iter().chain([it.fill.clone()])).collect();
    all.extend(create(&plan.stage));
    all.extend(plan.fill_stage.clone());
    all.push(format!("ALTER TABLE {} SET TBLPROPERTIES (/* the manifest */)", stage.sql()));
    all.extend(method.statements(cx).await?);
    all.extend(
        [&stage].into_iter().chain(plan.scratch_tables.iter().map(|it| &it.name)).map(side_tables::drop),
    );
    Ok(all)
}
