//! The Probe step: what the statement would change, and where.

use super::analyse::{Analysis, analyse};
use super::moving::{Found, Survey, compaction};
use super::scratch_table::ScratchTable;
use super::{Mode, Rewrite, scan};
use crate::engine::Context;
use crate::engine::settings::selects_by_old_dates;
use crate::error::{Failure, Obstacle, Rejection, SqlState};
use crate::plan::{Changes, Effects, SourceCopy, Tasks};
use crate::spark::query::QueryPlan;
use crate::spark::{self, Reason, Session, query};
use crate::sql::{Body, Dml, Replace, Replaced, Verb};
use crate::table::{Field, SideTable};
use crate::telemetry::Method;

/// Each partition takes a line of the manifest and a job of the commit.
const MAX_SCOPE: usize = 20_000;

pub struct Probed {
    pub(super) analysis: Analysis,
    /// As the probe ran them. In a dry run they read the source itself.
    pub(super) changes: Changes,
    pub(super) tasks: Tasks,
    pub effects: Effects,
    pub(super) scratch_tables: Vec<ScratchTable>,
    /// The files that an OPTIMIZE joins.
    pub(super) joined: Option<Found>,
    pub(super) survey: Survey,
}

impl Probed {
    /// Whether some assigned value is not deterministic. The analysis asks that only where it knows it to matter.
    pub(super) async fn has_volatile_values(&self, cx: Context<'_>) -> Result<bool, spark::Error> {
        for values in self.changes.value_queries() {
            if !query::is_deterministic(&cx, &values).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub async fn probe(rewrite: &mut Rewrite<'_>, dml: &Dml, cx: Context<'_>) -> Result<Probed, Failure> {
    let (table, mut scratch_tables) = (rewrite.table, Vec::new());
    rewrite.settings.filter_exactly(table, cx).await?;
    rewrite.settings.write_safely(table, cx).await?;
    rewrite.settings.list_in_few_tasks(table, cx).await?;
    scan::check(rewrite, cx).await?;
    let mut analysis = analyse(rewrite, dml, cx).await?;
    if analysis.only_source_has_variants {
        rewrite.settings.keep_variants(cx).await?;
    }
    // An unmarked file may have either calendar, and in the wrong one a condition would miss rows. Spark 3 fails.
    let may_guess_calendar = !selects_by_old_dates(table, dml);
    // Spark's objection to an old date in another table stands, so the setting waits until those have been read.
    if may_guess_calendar && rewrite.query_plan.tables().is_some_and(|tables| tables.iter().eq([&table.name]))
    {
        rewrite.settings.read_old_dates(table, cx).await?;
    }
    let (mut probed_changes, mut exposed) = (None, None);
    if let Some((source, columns)) = &analysis.source {
        let types = columns.iter().map(|column| &column.ty);
        let copy = ScratchTable::new(rewrite, SideTable::Source, &source.stored_query(columns), types);
        if rewrite.mode == Mode::Execute {
            cx.note("reading the source");
            exposed = count_exposed_rows(rewrite, dml, &analysis.changes, source, cx).await?;
            copy.write(rewrite, cx).await?;
        } else {
            probed_changes.insert(analysis.changes.clone()).read_source_from(source.direct());
        }
        analysis.changes.read_source_from(source.stored(columns));
        if rewrite.mode == Mode::Execute {
            narrow(&mut analysis.changes, columns, cx).await?;
        }
        scratch_tables.push(copy);
    }
    if dml.verb == Verb::Optimize {
        compaction::check_condition(table, &analysis.changes, cx).await?;
    }
    if may_guess_calendar && !rewrite.query_plan.has_subquery() {
        rewrite.settings.read_old_dates(table, cx).await?;
    }
    rewrite.settings.find_nan(table, dml, cx).await?;
    cx.note("finding the affected rows");
    let changes = probed_changes.unwrap_or_else(|| analysis.changes.clone());
    let tasks = Tasks::for_probe(table, rewrite.settings.enough_tasks());
    let effects = match rewrite.choice.method {
        Method::Move if !table.is_hive() && !changes.replaces_partitions => Effects::read(
            table,
            &cx.run(&changes.naming_files().probe_query(tasks)).await.map_err(failed_on_files)?,
        )?,
        _ => Effects::read(table, &cx.run(&changes.probe_query(tasks)).await?)?,
    };
    if let Some((query, before)) = exposed
        && cx.value(&query).await? != before
    {
        return Err(Failure::conflict(&table.name, "changed"));
    }
    rewrite.settings.read_old_dates(table, cx).await?;
    check_cardinality(&changes, &effects, cx).await?;
    if let Body::Replace(Replace { replaced: Replaced::Where(_), .. }) = dml.body {
        check_strays(&changes, cx).await?;
    }
    let mut probed =
        Probed { analysis, changes, tasks, effects, scratch_tables, joined: None, survey: Survey::default() };
    if dml.verb == Verb::Optimize {
        Box::pin(compaction::choose(rewrite, &mut probed, cx)).await?;
    } else if probed.effects.is_empty() {
        cx.note("no row is affected");
    }
    check_scope(probed.effects.scope().len())?;
    rewrite.obey(rewrite.limits.check_rows(probed.effects.counts.affected()))?;
    Ok(probed)
}

/// Once the source is stored, its keys tell which parts of the target can match.
async fn narrow(changes: &mut Changes, source: &[Field], cx: Context<'_>) -> Result<(), Failure> {
    let keys = changes.keys(source);
    let row = match changes.keys_query(&keys) {
        Some(query) => cx.run(&query).await?.pop().unwrap_or_default(),
        None => Vec::new(),
    };
    changes.narrow(&keys, &row);
    Ok(())
}

/// If the source reads the target, a file that another program adds after that would lose its rows for not being in
/// the source. Returns a query that would show it, and that query's value now.
async fn count_exposed_rows(
    rewrite: &Rewrite<'_>,
    dml: &Dml,
    changes: &Changes,
    source: &SourceCopy,
    cx: Context<'_>,
) -> Result<Option<(String, String)>, Failure> {
    let Some(query) = changes.exposed_rows_query() else { return Ok(None) };
    let tables = QueryPlan::of(&cx, &source.query()).await?.tables();
    let name = &rewrite.table.name;
    if tables.is_none_or(|tables| tables.contains(name)) {
        let count = cx.value(&query).await?;
        Ok(Some((query, count)))
    } else if matches!(dml.body, Body::Replace(Replace { replaced: Replaced::Partitions(_), .. })) {
        let message = format!(
            "The query reads the folder of {name} under another name, whose listing may be old. Read {name}."
        );
        Err(Rejection::unsupported(message).into())
    } else {
        Ok(None)
    }
}

async fn check_strays(changes: &Changes, cx: Context<'_>) -> Result<(), Failure> {
    let Some(query) = changes.strays_query() else { return Ok(()) };
    match cx.value(&query).await?.as_str() {
        "0" => Ok(()),
        count => {
            let message =
                format!("The condition of REPLACE WHERE must hold for every new row, and fails for {count}.");
            Err(Rejection::new(SqlState::CheckViolation, message).into())
        }
    }
}

/// For a query that differs from one that has passed analysis only by naming files.
pub(super) fn failed_on_files(error: spark::Error) -> Failure {
    match error.is(Reason::Query) {
        true => Failure::from(error)
            .hindered(Obstacle::new("the files that change cannot be found", Obstacle::OVERWRITE)),
        false => error.into(),
    }
}

async fn check_cardinality(changes: &Changes, effects: &Effects, cx: Context<'_>) -> Result<(), Failure> {
    let (partitions, outcomes) = effects.seen();
    let Some(query) = changes.cardinality_query().filter(|_| outcomes > 1) else { return Ok(()) };
    if cx.value(&changes.seen_rows_query(&partitions)).await? == outcomes.to_string()
        || cx.value(&query).await? == "0"
    {
        return Ok(());
    }
    // The violation stands even if its example cannot be had. The key is data: it goes to the client alone.
    let row = cx.run(&changes.repeated_key_query()).await.ok().and_then(|mut rows| rows.pop());
    let which =
        row.map(|row| format!(" One such row has {}.", changes.describe_key(&row))).unwrap_or_default();
    let message = format!(
        "[MERGE_CARDINALITY_VIOLATION] A row of the target matches several rows of the source.{which} \
         Leave one source row for each key."
    );
    Err(Rejection::new(SqlState::MergeCardinalityViolation, message).into())
}

pub(super) fn check_scope(partitions: usize) -> Result<(), Rejection> {
    match partitions {
        ..=MAX_SCOPE => Ok(()),
        count => {
            let message =
                format!("The statement changes {count} partitions, and the limit is {MAX_SCOPE}. Split it.");
            Err(Rejection::new(SqlState::LimitExceeded, message))
        }
    }
}
