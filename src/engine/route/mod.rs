//! The one match on a statement: relay it, answer it, or refuse it.

mod history;
mod summary;
mod transaction;
mod work;

pub use self::summary::Summary;
use self::work::{Taken, Work};
use super::commands::describe_history::{self, HistoryRow};
use super::commands::vacuum::{self, Vacuumed};
use super::commands::{ddl, explain, optimize};
use super::rewrite::{self, ResolvedDml, Restored, Task, resolve};
use super::{Context, Engine, Transaction, own_names};
use crate::error::{Failure, FailureKind};
use crate::plan::Counts;
use crate::spark::{self, Session, variables};
use crate::sql::{Access, Control, Head, Kind, Statement, Write};
use crate::telemetry::{StatementKind, Volume};

pub enum Route {
    /// Spark runs it as it came.
    Relay {
        access: Access,
        /// The text with its variables replaced, if `access` depends on them.
        resolved: Option<String>,
    },
    /// The proxy answers it, through [`Engine::run`].
    Answer(Job),
    /// It is about sessions and their operations, which the engine does not know.
    Control(Control),
    Refuse(Failure),
}

pub struct Job(Work);

/// What the proxy answers a statement with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Changed(Counts),
    /// The files before and after an OPTIMIZE.
    Compacted([Volume; 2]),
    /// The report of a dry run.
    Plan(String),
    /// To a statement that Spark answers without rows.
    Done(Option<Counts>),
    History(Vec<HistoryRow>),
    Restored(Restored),
    Vacuumed(Vacuumed),
}

impl Engine {
    /// Most statements are routed without a call to Spark.
    pub async fn route(
        &self,
        session: &dyn Session,
        transaction: Option<&Transaction>,
        statement: &Statement<'_>,
    ) -> (Route, Summary) {
        if !statement.depends_on_variables {
            return self.route_resolved(session, transaction, statement).await;
        }
        let route = match variables::resolve(session, statement.text).await {
            Ok(resolved) => {
                let (mut route, summary) =
                    self.route_resolved(session, transaction, &Statement::classify(&resolved)).await;
                if let Route::Relay { resolved: slot, .. } = &mut route {
                    *slot = Some(resolved.into());
                }
                return (route, summary);
            }
            Err(spark::Error::Refused(_))
                if transaction.is_none() && Summary::of(statement).kind == StatementKind::Other =>
            {
                Route::Relay { access: Access::of_script(), resolved: None }
            }
            Err(error) => Route::Refuse(Failure::from(error).unchanged()),
        };
        (route, Summary::of(statement))
    }

    async fn route_resolved(
        &self,
        session: &dyn Session,
        transaction: Option<&Transaction>,
        statement: &Statement<'_>,
    ) -> (Route, Summary) {
        if let Some(Err(failure)) = transaction.map(Transaction::check) {
            return (Route::Refuse(failure), Summary::of(statement));
        }
        let routed = self.route_by_kind(session, transaction.is_some(), statement).await;
        routed.unwrap_or_else(|failure| (Route::Refuse(failure.unchanged()), Summary::of_own(statement)))
    }

    /// An arm that takes nothing over leaves the statement to Spark. The rare arms are boxed, or the future of every
    /// statement would carry room for them.
    async fn route_by_kind(
        &self,
        session: &dyn Session,
        in_transaction: bool,
        statement: &Statement<'_>,
    ) -> Result<(Route, Summary), Failure> {
        if !statement.own_names.is_empty() {
            own_names::check_statement(&self.config().history, statement)?;
        }
        let text = statement.text;
        let mut access = statement.access.clone();
        let taken = match &statement.kind {
            Kind::Control(control) => {
                let route = control.clone().map_or_else(|it| Route::Refuse(it.into()), Route::Control);
                return Ok((route, Summary { is_accepted: control.is_ok(), ..Summary::of(statement) }));
            }
            Kind::Dml(head) => match self.take_rewrite(session, text, *head, &mut access).await? {
                None if in_transaction => return Err(transaction::refusal(transaction::NATIVE)),
                taken => taken,
            },
            Kind::Replace(head, write) => match self.take_rewrite(session, text, *head, &mut access).await? {
                None => Box::pin(self.take_write(session, in_transaction, statement, write)).await?,
                taken => taken,
            },
            Kind::Optimize(head) => match self.take_rewrite(session, text, *head, &mut access).await? {
                None if in_transaction => Box::pin(transaction::take_other(session, statement)).await?,
                taken => taken,
            },
            Kind::Explain(head) => match resolve(self, session, text, *head).await? {
                ResolvedDml::Rewrite(request) => {
                    let table = request.table.name.clone();
                    Some(Taken::new(StatementKind::Explain, table, Ok(Work::Explain(Ok(request)))))
                }
                ResolvedDml::Native { .. } => None,
                ResolvedDml::UnfitTable(reason) => {
                    return Ok((Route::Answer(Job(Work::Explain(Err(reason)))), Summary::of_own(statement)));
                }
            },
            Kind::Write(write) => {
                Box::pin(self.take_write(session, in_transaction, statement, write)).await?
            }
            Kind::HistoryCommand => match Box::pin(history::command::take(self, session, text)).await? {
                taken if in_transaction => transaction::restrict_command(taken, &access)?,
                taken => taken,
            },
            Kind::TableDdl(..) | Kind::DropSchema(_) | Kind::ResetAll | Kind::Other if in_transaction => {
                Box::pin(transaction::take_other(session, statement)).await?
            }
            Kind::TableDdl(target, change) => {
                Box::pin(history::ddl::take(self, session, text, target, change)).await?
            }
            Kind::DropSchema(schema) => {
                Box::pin(history::ddl::take_drop_schema(session, text, schema)).await?
            }
            Kind::ResetAll | Kind::Other => None,
        };
        let Some(Taken { kind, table, work }) = taken else {
            if work::is_mistyped(session, statement).await? {
                access = Access::default();
            }
            return Ok((Route::Relay { access, resolved: None }, Summary::of(statement)));
        };
        let summary = Summary { kind, table: table.map(|name| name.to_string()), is_accepted: work.is_ok() };
        let route =
            work.map_or_else(|failure| Route::Refuse(failure.unchanged()), |work| Route::Answer(Job(work)));
        Ok((route, summary))
    }

    /// If Spark runs the statement by itself, `access` learns whether it overwrites a table that it reads.
    async fn take_rewrite(
        &self,
        session: &dyn Session,
        text: &str,
        head: Head<'_>,
        access: &mut Access,
    ) -> Result<Option<Taken>, Failure> {
        match resolve(self, session, text, head).await? {
            ResolvedDml::Rewrite(request) => Ok(Some(Taken::rewrite(summary::kind_of(head.verb), request))),
            ResolvedDml::Native { rereads } => {
                access.rereads = rereads.as_ref().map(Into::into);
                Ok(None)
            }
            ResolvedDml::UnfitTable(reason) => Err(reason.into()),
        }
    }

    /// For a table without history, and outside a transaction, it costs a question or two to the catalog.
    async fn take_write(
        &self,
        session: &dyn Session,
        in_transaction: bool,
        statement: &Statement<'_>,
        write: &Write,
    ) -> Result<Option<Taken>, Failure> {
        match write {
            _ if in_transaction => transaction::take_write(session, statement, write).await,
            Write::Single { table, may_delete, .. } => {
                history::write::take(self, session, statement.text, table.clone(), *may_delete).await
            }
            Write::Unrecordable(names) => history::write::unrecordable(self, session, names).await,
        }
    }

    pub async fn run(&self, Job(work): &Job, cx: Context<'_>) -> Result<Answer, Failure> {
        cx.transaction.map_or(Ok(()), Transaction::check)?;
        self.work(work, cx).await.map_err(|failure| match (cx.transaction, failure.kind) {
            (Some(it), FailureKind::Unavailable) if it.check().is_ok() => it.abort_after(failure),
            _ => failure,
        })
    }

    async fn work(&self, work: &Work, cx: Context<'_>) -> Result<Answer, Failure> {
        match work {
            Work::Rewrite(request) if request.task.is_optimize() => {
                Box::pin(optimize::run(self, request, cx)).await.map(Answer::Compacted)
            }
            Work::Rewrite(request) => {
                let done = rewrite::run(self, request, cx).await?;
                Ok(match request.task {
                    Task::Rows(_) => Answer::Changed(done.counts.unwrap_or_default()),
                    Task::Write(_) => Answer::Done(done.counts),
                    Task::Restore(_) => Answer::Restored(done.restored),
                })
            }
            Work::Explain(Ok(request)) => explain::run(self, request, cx).await.map(Answer::Plan),
            Work::Explain(Err(reason)) => Ok(Answer::Plan(explain::refusal(reason))),
            Work::DescribeHistory(table, limit) => {
                Box::pin(describe_history::run(self, table, *limit, cx)).await.map(Answer::History)
            }
            Work::Vacuum { table, retain, is_dry_run } => {
                let vacuumed = Box::pin(vacuum::run(self, table, *retain, *is_dry_run, cx)).await;
                vacuumed.map(Answer::Vacuumed).map_err(Failure::unchanged)
            }
            Work::Ddl(request) => Box::pin(ddl::run(self, request, cx)).await.map(|()| Answer::Done(None)),
        }
    }
}
