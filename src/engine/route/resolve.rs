//! Finds the table of a statement, and parses the statement if that table needs a rewrite.

use std::borrow::Cow;

use super::names::{target_name, with_backticks};
use super::self_overwrite::{self, Verdict};
use crate::engine::Engine;
use crate::engine::operations::dml::RowChange;
use crate::error::{Failure, FailureKind, Rejection, SqlState};
use crate::plan::{self, Support};
use crate::spark::{Session, catalog, syntax};
use crate::sql::{Grammar, Head, Statement, Verb};
use crate::table::TableName;

pub enum ResolvedDml {
    Rewrite(Box<RowChange>),
    /// Spark runs the statement by itself.
    Native {
        /// The table that the statement overwrites, if the statement also reads that table.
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
    // An extension may support ZORDER BY on plain tables, as Kyuubi's does.
    if head.has_zorder() && !syntax::is_invalid(session, text, Grammar::Extension).await? {
        return Ok(ResolvedDml::Native { rereads: None });
    }
    let Some(statement) = head.as_overwrite() else {
        return find(engine, session, text, head).await;
    };
    match self_overwrite::ask(session, &statement).await? {
        Verdict::Refused => find(engine, session, text, head).await,
        Verdict::LeftToSpark(rereads) => Ok(ResolvedDml::Native { rereads }),
        Verdict::Unchecked(table) => match find(engine, session, text, head).await {
            Ok(ResolvedDml::Rewrite(change))
                if self_overwrite::is_taken_over(engine, session, &change).await? =>
            {
                Ok(ResolvedDml::Rewrite(change))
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
    // The rewrite reads the table's properties under the lock. Here they are needed only to explain or lift a refusal,
    // and to tell how an INSERT overwrites.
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
    Ok(ResolvedDml::Rewrite(Box::new(RowChange { dml: head.parse()?, table })))
}
