//! Decides whether a statement that looks like DML is emulated, relayed or refused.

use std::borrow::Cow;

use super::Failure;
use crate::config::Size;
use crate::plan::{self, Route};
use crate::spark::{Session, catalog, variables};
use crate::sql::{Access, Dml, DoubleQuotes, Head, Name, Rejection, Table, TableName, Target, Verb};

pub enum Routed {
    /// Spark runs it as it came. The text is what Spark will see, its variables replaced.
    Relay(Access, String),
    Emulate(Job),
}

#[derive(Debug)]
pub enum Job {
    Rewrite(Box<Statement>),
    DryRun(Box<Statement>),
    /// EXPLAIN of a statement whose table is refused.
    DryRunRefused(Rejection),
}

impl Job {
    /// The kind of statement and its table, unless that was refused.
    pub fn subject(&self) -> Option<(Verb, &TableName)> {
        let (Self::Rewrite(statement) | Self::DryRun(statement)) = self else { return None };
        Some((statement.dml.verb, &statement.table.name))
    }
}

#[derive(Debug)]
pub struct Statement {
    pub(super) dml: Dml,
    /// As it was before the lock was taken, and without its properties.
    pub(super) table: Table,
}

pub async fn route(session: &dyn Session, text: &str, longest: Size) -> Result<Routed, Failure> {
    decide(session, text, longest).await.map_err(Failure::unchanged)
}

async fn decide(session: &dyn Session, text: &str, longest: Size) -> Result<Routed, Failure> {
    let text = variables::resolve(session, text).await?;
    if Head::locate(&text).is_none() {
        return Ok(Routed::Relay(Access::of(&text), text.into()));
    }
    let backticked = with_backticks(session, &text).await?;
    let head = Head::locate(&backticked).ok_or_else(|| Rejection::syntax("a quoted name has no end."))?;
    let name = match head.target()? {
        Target::Name(name) => name,
        Target::Computed(expr) => {
            let value = session.value(&format!("SELECT ({})", expr.text())).await?;
            Name::parse(&with_backticks(session, &value).await?)
                .ok_or_else(|| Rejection::syntax("IDENTIFIER does not give a table's name."))?
        }
    };
    // A table's properties are read under the lock. Here they only explain a refusal, or lift it.
    let mut route = plan::route(&name, catalog::relation(session, &name.sql()).await?);
    if route.is_err() {
        route = plan::route(&name, catalog::relation_in_full(session, &name.sql()).await?);
    }
    let table = match route {
        Ok(Route::Emulate(table)) => *table,
        Ok(Route::Relay) if head.dry_run => return Ok(Routed::Relay(Access::default(), text.into())),
        Ok(Route::Relay) => return Ok(Routed::Relay(Access::of_native_dml(), text.into())),
        Err(reason) if head.dry_run => return Ok(Routed::Emulate(Job::DryRunRefused(reason))),
        Err(reason) => return Err(reason.into()),
    };
    if text.len() as u64 > longest.bytes() {
        let message = format!(
            "The statement is longer than {longest} (limits.max_statement_length). Put long lists of values in a table."
        );
        return Err(Rejection::new("54001", message).into());
    }
    let statement = Box::new(Statement { dml: head.parse()?, table });
    Ok(Routed::Emulate(if head.dry_run { Job::DryRun(statement) } else { Job::Rewrite(statement) }))
}

/// `text` with every quoted name in backticks. Only text with double quotes costs a question to Spark.
async fn with_backticks<'a>(session: &dyn Session, text: &'a str) -> Result<Cow<'a, str>, Failure> {
    if !DoubleQuotes::appear_in(text) {
        return Ok(text.into());
    }
    Ok(catalog::double_quotes(session, text).await?.to_backticks(text))
}
