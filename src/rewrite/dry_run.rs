//! EXPLAIN of a DELETE, UPDATE or MERGE: probes as the statement would, and writes nothing.

use super::analyse::{Analysis, analyse};
use super::route::Statement;
use super::staging::NewRows;
use super::survey::Survey;
use super::turn::{self, Turn};
use super::{Context, Engine, Failure, Step, guards, manifest, probe, retire, settings};
use crate::lock::Role;
use crate::plan::{Effects, Partition, Tallies, stage};
use crate::spark::{Borrowed, Settings};
use crate::sql::{Companion, Rejection, Table};

const PARTITIONS_SHOWN: usize = 100;

pub(super) fn refusal(reason: &impl std::fmt::Display) -> String {
    format!("Route: refuse\n{reason}\n")
}

pub(super) async fn run(engine: &Engine, statement: &Statement, cx: Context<'_>) -> Result<String, Failure> {
    let found = Settings::of(&cx).await?;
    let allowed = guards::check_statement(&engine.config().guards, &statement.table.name, &statement.dml);
    if let Err(reason) = allowed.and_then(|()| settings::check(&found, &statement.table)) {
        return Ok(refusal(&reason));
    }
    let turn = match turn::take(engine, statement, Role::Relayed, cx.at(Step::Lock)).await {
        Err(failure) if failure.sql_state == Rejection::UNSUPPORTED => return Ok(refusal(&failure)),
        turn => turn?,
    };
    let (mut borrowed, cx) = (Borrowed::default(), cx.at(Step::Probe).under(&*turn.hold));
    let report = async {
        settings::filter_exactly(&cx, &found, &turn.table, &mut borrowed).await?;
        report(engine, &turn, analyse(&statement.dml, &turn, &found, cx).await?, cx).await
    };
    let report = report.await;
    settings::restore(borrowed, cx).await;
    report
}

async fn report(
    engine: &Engine,
    turn: &Turn,
    mut analysis: Analysis,
    cx: Context<'_>,
) -> Result<String, Failure> {
    let (table, config) = (&turn.table, engine.config());
    if let Some((source, _)) = &analysis.source {
        analysis.changes.read_source_from(source.direct());
    }
    let effects = probe::effects(&analysis.changes, table, cx).await?;
    let counts = effects.counts;
    let rows = format!(
        "Rows affected: {} ({} updated, {} deleted, {} inserted)",
        counts.affected(),
        counts.updated,
        counts.deleted,
        counts.inserted
    );
    if counts.affected() == 0 {
        return Ok(format!(
            "Route: emulate\n{rows}\nPartitions rewritten: 0\nSize rewritten: 0 bytes\nStatements: none\n"
        ));
    }
    let (survey, before) = match Survey::with_tallies(table, &effects, cx).await {
        Err(failure) if failure.sql_state == Rejection::UNSUPPORTED => {
            return Ok(format!("{}{rows}\n", refusal(&failure)));
        }
        survey => survey?,
    };
    let allowed = guards::check_rows(&config.guards, counts.affected());
    let route = allowed.and_then(|()| guards::check_bytes(&config.guards, survey.files.bytes()));
    let route = route.map_or_else(|reason: Rejection| refusal(&reason), |()| "Route: emulate\n".into());
    let is_emptied = |partition: &&Partition| {
        effects.rows_after(partition, before.of(partition).rows) == Some(0)
            && !survey.folders.has_own_location(partition)
    };
    let emptied = survey.scope.iter().take(PARTITIONS_SHOWN).filter(is_emptied).cloned().collect();
    let dropped = retire::droppable(table, emptied, cx).await?;
    let statements = statements(table, analysis, &effects, &survey.scope, &dropped, cx.id).join(";\n\n");
    Ok(format!("{route}{rows}\n{}\nStatements:\n\n{statements};\n", extent(table, &survey, &before)))
}

fn extent(table: &Table, survey: &Survey<'_>, before: &Tallies) -> String {
    let count = if table.is_partitioned() { survey.scope.len().to_string() } else { "all".into() };
    let mut lines = vec![format!("Partitions rewritten: {count}")];
    let shown = survey.scope.iter().take(PARTITIONS_SHOWN);
    lines.extend(
        shown.map(|partition| {
            format!("  {} ({} rows now)", partition.label(table), before.of(partition).rows)
        }),
    );
    if survey.scope.len() > PARTITIONS_SHOWN {
        lines.push(format!("  and {} more", survey.scope.len() - PARTITIONS_SHOWN));
    }
    let bytes = survey.files.bytes();
    lines.push(format!("Size rewritten: {bytes} bytes ({})", bytesize::ByteSize(bytes)));
    lines.join("\n")
}

/// The statements that write. The queries that check come between them.
fn statements(
    table: &Table,
    mut analysis: Analysis,
    effects: &Effects,
    scope: &[Partition],
    dropped: &[Partition],
    id: &str,
) -> Vec<String> {
    let mark = manifest::open_mark(id, &table.name);
    let mut scratch = Vec::new();
    if let Some((source, columns)) = &analysis.source {
        scratch.push((table.name.companion(Companion::Source), source.stored_query(columns)));
        analysis.changes.read_source_from(source.stored(columns));
    }
    let rows =
        NewRows { changes: &analysis.changes, stored_origins: analysis.volatile.then(|| effects.origins()) };
    if let Some(origins) = &rows.stored_origins {
        scratch.push((table.name.companion(Companion::Rows), rows.changes.outcomes_query(origins)));
    }
    let name = table.name.companion(Companion::Stage);
    let mut all = Vec::new();
    for (name, query) in &scratch {
        all.extend([stage::create_scratch(name, query, &mark), stage::fill(name, query)]);
    }
    all.extend(stage::create(table, &mark).into_iter().last());
    all.extend(rows.fills(table, scope));
    all.push(format!("ALTER TABLE {} SET TBLPROPERTIES (/* the manifest */)", name.sql()));
    all.push(stage::commit(table, &scope[..scope.len().min(PARTITIONS_SHOWN)]));
    if !dropped.is_empty() {
        all.push(stage::drop_partitions(table, dropped));
    }
    all.extend([&name].into_iter().chain(scratch.iter().map(|(name, _)| name)).map(stage::drop));
    all
}
