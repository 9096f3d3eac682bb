//! Finds the table of a statement, and parses the statement if that table needs a rewrite.

use std::borrow::Cow;

use super::self_overwrite::{self, Verdict};
use crate::engine::Engine;
use crate::error::{Failure, FailureKind, Rejection, SqlState};
use crate::plan::{self, Support};
use crate::spark::{Session, catalog, syntax};
use crate::sql::{
    AsOf, Body, Dml, DoubleQuotes, Grammar, Head, Name, Replace, Replaced, Statement, TableWrite, Target,
    Verb, WriteVerb,
};
use crate::table::{Table, TableName};

pub enum Task {
    /// The proxy works out the new rows.
    Rows(Box<Dml>),
    /// Spark could run it by itself, and a history or a transaction must record it.
    Write(TableWrite),
    Restore(AsOf),
}

impl Task {
    /// As DESCRIBE HISTORY names it.
    pub fn operation(&self) -> String {
        match self {
            Self::Rows(dml) => match &dml.body {
                Body::Replace(Replace { replaced: Replaced::Where(_), .. }) => "REPLACE WHERE".into(),
                Body::Replace(_) => "INSERT OVERWRITE".into(),
                _ => dml.verb.to_string(),
            },
            Self::Write(write) => match write.verb {
                WriteVerb::Append => "INSERT".into(),
                WriteVerb::Overwrite => "INSERT OVERWRITE".into(),
                WriteVerb::Truncate => "TRUNCATE".into(),
            },
            Self::Restore(_) => "RESTORE".into(),
        }
    }

    pub fn dml(&self) -> Option<&Dml> {
        if let Self::Rows(dml) = self { Some(dml) } else { None }
    }

    pub fn is_optimize(&self) -> bool {
        self.dml().is_some_and(|dml| dml.verb == Verb::Optimize)
    }
}

pub struct RewriteRequest {
    pub task: Task,
    /// As it was before the lock was taken, and mostly without its properties.
    pub table: Table,
}

pub enum ResolvedDml {
    Rewrite(Box<RewriteRequest>),
    /// Spark runs the statement by itself.
    Native {
        /// The table that it overwrites, if it reads that too.
        rereads: Option<TableName>,
    },
    UnfitTable(Rejection),
}

pub async fn resolve(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    head: Head<'_>,
) -> Result<ResolvedDml, Failure> {
    // An extension may have the clause for plain tables too, as Kyuubi's does.
    if head.has_zorder() && !syntax::is_invalid(session, text, Grammar::Extension).await? {
        return Ok(ResolvedDml::Native { rereads: None });
    }
    let Some(statement) = head.as_overwrite() else {
        return find(engine, session, text, head).await;
    };
    match self_overwrite::ask(session, &statement).await? {
        Verdict::Refused => find(engine, session, text, head).await,
        Verdict::Sparks(rereads) => Ok(ResolvedDml::Native { rereads }),
        Verdict::Unchecked(table) => match find(engine, session, text, head).await {
            Ok(ResolvedDml::Rewrite(request))
                if self_overwrite::is_taken_over(engine, session, &request).await? =>
            {
                Ok(ResolvedDml::Rewrite(request))
            }
            Err(failure) if failure.kind == FailureKind::Unavailable => Err(failure),
            _ => Ok(ResolvedDml::Native { rereads: Some(table) }),
        },
    }
}

async fn find(
    engine: &Engine,
    session: &dyn Session,
    text: &str,
    head: Head<'_>,
) -> Result<ResolvedDml, Failure> {
    let backticked = with_backticks(session, text).await?;
    let head = match &backticked {
        Cow::Borrowed(_) => Some(head),
        Cow::Owned(changed) => Statement::classify(changed).head(),
    };
    let head = head.ok_or_else(|| Rejection::syntax("a quoted name has no end."))?;
    let name = target_name(session, head.target()?).await?;
    // A table's properties are read under the lock. Here they only explain a refusal, lift it, or say how an INSERT overwrites.
    let mut support = plan::support(&name, catalog::relation(session, &name.sql()).await?);
    if support.is_err() || head.verb == Verb::Insert {
        support = plan::support(&name, catalog::relation_in_full(session, &name.sql()).await?);
    }
    let table = match support {
        Ok(Support::Rewritten(table)) => *table,
        Ok(Support::Native) => return Ok(ResolvedDml::Native { rereads: None }),
        Err(reason) => return Ok(ResolvedDml::UnfitTable(reason)),
    };
    if let Some(objection) = session.version().await?.objection() {
        return Ok(ResolvedDml::UnfitTable(Rejection::unsupported(objection)));
    }
    let longest = engine.config().limits.max_statement_length;
    if text.len() as u64 > longest.bytes() {
        let message = format!(
            "The statement is longer than {longest} (limits.max_statement_length). Put long lists of values in a table."
        );
        return Err(Rejection::new(SqlState::TooComplex, message).into());
    }
    Ok(ResolvedDml::Rewrite(Box::new(RewriteRequest { task: Task::Rows(Box::new(head.parse()?)), table })))
}

pub async fn target_name(session: &dyn Session, target: Target) -> Result<Name, Failure> {
    let expr = match target {
        Target::Name(name) => return Ok(name),
        Target::Computed(expr) => expr,
    };
    let value = session.value(&format!("SELECT ({})", expr.text())).await?;
    let name = Name::parse(&with_backticks(session, &value).await?);
    Ok(name.ok_or_else(|| Rejection::syntax("IDENTIFIER does not give a table's name."))?)
}

/// `text` with every quoted name in backticks. Only text with double quotes costs a question to Spark.
pub async fn with_backticks<'a>(session: &dyn Session, text: &'a str) -> Result<Cow<'a, str>, Failure> {
    if !DoubleQuotes::appear_in(text) {
        return Ok(text.into());
    }
    Ok(catalog::double_quotes(session, text).await?.to_backticks(text))
}
