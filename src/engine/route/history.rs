//! Takes over, of the statements that Spark would get, those that a table's history must know of.

use super::Work;
use crate::engine::commands::ddl::{DdlRequest, Effect};
use crate::engine::journal::stored::history as stored;
use crate::engine::rewrite::{RewriteRequest, Task, target_name, with_backticks};
use crate::engine::{Engine, history};
use crate::error::{Failure, FailureKind, Rejection};
use crate::plan::{self, Support, is_history_folder, side_tables};
use crate::spark::{Error, Session, catalog, query, syntax};
use crate::sql::{
    Command, CommandVerb, Concern, Ddl, HISTORY_PROPERTY, Name, Order, Statement, TableWrite, Target,
    WriteVerb,
};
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

/// For a table without history it costs one question to the catalog.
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
        Concern::Command => command(engine, session, &with_backticks(session, text).await?).await,
        Concern::Write { table, may_delete } => write(engine, session, text, table, may_delete).await,
        Concern::Unrecordable(names) => unrecordable(engine, session, &names).await,
        Concern::Table(target, ddl) => table_ddl(engine, session, text, target, ddl).await,
        Concern::DropSchema(schema) => {
            let all = TableName::new(&schema, "*");
            let has_any = unless_refused(catalog::tables_like(session, &all.history()).await)?
                .is_some_and(|it| !it.is_empty());
            Ok(has_any.then(|| ddl(text, all, Effect::DropSchema)))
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

async fn command(engine: &Engine, session: &dyn Session, text: &str) -> Result<Option<Taken>, Failure> {
    let Some(Command { verb, target, is_explained, order }) = Command::parse(text) else { return Ok(None) };
    let kind = match verb {
        _ if is_explained => StatementKind::Explain,
        CommandVerb::Describe => StatementKind::History,
        CommandVerb::Restore => StatementKind::Restore,
        CommandVerb::Vacuum => StatementKind::Vacuum,
    };
    let name = target_name(session, target).await?;
    let refuse = |failure| Ok(Some(Taken { kind, table: None, work: Err(failure) }));
    let support = catalog::relation_in_full(session, &name.sql()).await.map(|it| plan::support(&name, it));
    let is_on = matches!(&support, Ok(Ok(Support::Rewritten(table))) if history::retention(engine, table) != Ok(None));
    if kind == StatementKind::History && !is_on && is_column_of_table_called_history(session, &name).await? {
        return Ok(None);
    }
    let table = match support {
        Ok(Ok(Support::Rewritten(table))) => *table,
        Ok(Ok(Support::Native)) => return Ok(None),
        Ok(Err(reason)) => return refuse(reason.into()),
        Err(error) if error.is_refusal() && syntax::may_have_table_commands(session).await? => {
            return Ok(None);
        }
        Err(error) => return refuse(error.into()),
    };
    let name = table.name.clone();
    let work = |order| match order {
        Order::Describe { limit } => Work::DescribeHistory(table.name, limit),
        Order::Vacuum { retain, is_dry_run } => {
            Work::Vacuum { table: table.name, retain, is_dry_run: is_dry_run || is_explained }
        }
        Order::Restore(as_of) => {
            let request = Box::new(RewriteRequest { task: Task::Restore(as_of), table });
            if is_explained { Work::Explain(Ok(request)) } else { Work::Rewrite(request) }
        }
    };
    Ok(Taken::new(kind, &name, order.map(work)))
}

/// That is how Spark reads `DESCRIBE history name`, or `DESCRIBE history PARTITION (...)`.
async fn is_column_of_table_called_history(session: &dyn Session, name: &Name) -> Result<bool, Error> {
    let columns = unless_refused(query::columns(session, "TABLE history").await)?.unwrap_or_default();
    let mut words = columns.iter().map(|column| column.name.as_str()).chain(["PARTITION", "AS"]);
    Ok(!columns.is_empty() && words.any(|word| word.eq_ignore_ascii_case(&name.parts()[0])))
}

/// A table that a pattern names, and that cannot be rewritten, has no history. One that asks for it is refused.
async fn with_history(engine: &Engine, session: &dyn Session, name: &Name) -> Result<Option<Table>, Failure> {
    let relation = if !engine.config().history.tables.is_empty() {
        unless_refused(catalog::relation_in_full(session, &name.sql()).await)?
    } else if unless_refused(catalog::has_property(session, name, HISTORY_PROPERTY).await)? == Some(true) {
        Some(catalog::relation_in_full(session, &name.sql()).await?)
    } else {
        None
    };
    let Some(Relation::Table(table)) = relation else { return Ok(None) };
    if session.version().await?.objection().is_some() {
        return Ok(None);
    }
    let (retention, is_asked_for) =
        (history::retention(engine, &table), table.properties.contains_key(HISTORY_PROPERTY));
    match plan::support(name, Relation::Table(table)) {
        Ok(Support::Rewritten(table)) => Ok(retention?.map(|_| *table)),
        Err(reason) if is_asked_for && retention != Ok(None) => Err(Rejection::unsupported(format!(
            "{reason} So it can have no history: unset {HISTORY_PROPERTY}."
        ))
        .into()),
        _ => Ok(None),
    }
}

async fn write(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    name: Option<Name>,
    may_delete: bool,
) -> Result<Option<Taken>, Failure> {
    let parse = async || Ok::<_, Failure>(TableWrite::parse(&with_backticks(session, text).await?));
    let name = match name {
        None => computed_name(session, parse().await?.ok().map(|(target, _)| target)).await?,
        named => named,
    };
    let Some(name) = name else { return Ok(None) };
    let Some(table) = with_history(engine, session, &name).await? else {
        if may_delete && let Some(table) = with_history_table(session, &name).await? {
            // History is off, and what is left of it must not seem whole if it is turned on again.
            let interrupted = stored::interrupted_by(Some(history::UNRECORDED));
            unless_refused(
                session.run(&side_tables::set_properties(&table.name.history(), &interrupted)).await,
            )?;
        }
        return Ok(None);
    };
    let (name, write) = (table.name.clone(), parse().await?.map(|(_, write)| write));
    let is_truncate = write.as_ref().is_ok_and(|write| write.verb == WriteVerb::Truncate);
    if is_truncate && table.is_external {
        // Spark refuses that, unless it deletes the files by a rule of its own.
        return Ok(Some(ddl(text, name, Effect::Unrecorded("TRUNCATE"))));
    }
    let work = write.map(|write| Work::Rewrite(Box::new(RewriteRequest { task: Task::Write(write), table })));
    Ok(Taken::new(if is_truncate { StatementKind::Truncate } else { StatementKind::Insert }, &name, work))
}

async fn computed_name(session: &dyn Session, target: Option<Target>) -> Result<Option<Name>, Failure> {
    let Some(target) = target else { return Ok(None) };
    match target_name(session, target).await {
        Err(failure) if failure.kind == FailureKind::Unavailable => Err(failure),
        name => Ok(name.ok()),
    }
}

async fn unrecordable(
    engine: &Engine,
    session: &dyn Session,
    names: &[Name],
) -> Result<Option<Taken>, Failure> {
    for name in names {
        if let Some(Table { name, .. }) = with_history(engine, session, name).await? {
            let message = format!(
                "{name} has history, which cannot record a script or an INSERT with several targets. Send each statement by itself."
            );
            return Ok(Taken::new(StatementKind::Insert, &name, Err(Rejection::unsupported(message))));
        }
    }
    Ok(None)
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

async fn table_ddl(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    target: Target,
    change: Ddl,
) -> Result<Option<Taken>, Failure> {
    let Some(name) = computed_name(session, Some(target)).await? else { return Ok(None) };
    let table = match matches!(change, Ddl::Switch(_)) || name.last().to_lowercase().ends_with(HISTORY_SUFFIX)
    {
        true => plain_table(session, &name).await?,
        false => with_history_table(session, &name).await?,
    };
    let Some(table) = table else { return Ok(None) };
    let own = table.name.clone();
    let effect = match (change, own.history_owner()) {
        (Ddl::Drop, Some(owner)) if is_history_folder(&table.storage.location) => {
            return Ok(Some(ddl(text, owner, Effect::DropHistory)));
        }
        (_, Some(_)) => return Ok(None),
        (Ddl::Switch(value), _) => {
            let Ok(Support::Rewritten(_)) = plan::support(&name, Relation::Table(table)) else {
                return Ok(None);
            };
            if let Some(Err(mistake)) =
                value.map(|value| plan::history::read_retention(&engine.config().history, &value))
            {
                return Ok(Taken::new(StatementKind::Ddl, &own, Err(mistake)));
            }
            Effect::Switch
        }
        (Ddl::Drop, _) => Effect::Drop,
        (Ddl::Rename(new), _) => {
            Effect::Rename(TableName::new(own.schema(), target_name(session, new).await?.last()))
        }
        (Ddl::Unrecorded(operation), _) => Effect::Unrecorded(operation),
    };
    Ok(Some(ddl(text, own, effect)))
}

fn ddl(text: &str, table: TableName, effect: Effect) -> Taken {
    let request = DdlRequest { text: text.into(), table: table.clone(), effect };
    Taken { kind: StatementKind::Ddl, table: Some(table), work: Ok(Work::Ddl(request)) }
}
