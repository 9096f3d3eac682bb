//! What the proxy does for a statement that it does not relay.

use std::time::Duration;

use crate::engine::commands::ddl::{DdlRequest, Effect};
use crate::engine::rewrite::RewriteRequest;
use crate::error::{Failure, Rejection};
use crate::spark::{Error, Session, syntax};
use crate::sql::{Grammar, Statement};
use crate::table::TableName;
use crate::telemetry::StatementKind;

pub(super) enum Work {
    Rewrite(Box<RewriteRequest>),
    Explain(Result<Box<RewriteRequest>, Rejection>),
    DescribeHistory(TableName, Option<u64>),
    Vacuum { table: TableName, retain: Option<Duration>, is_dry_run: bool },
    Ddl(DdlRequest),
}

/// A statement that the proxy takes over, to answer it or to refuse it.
pub(super) struct Taken {
    pub kind: StatementKind,
    pub table: Option<TableName>,
    pub work: Result<Work, Failure>,
}

impl Taken {
    pub fn new(kind: StatementKind, table: TableName, work: Result<Work, Rejection>) -> Self {
        Self { kind, table: Some(table), work: work.map_err(Into::into) }
    }

    pub fn rewrite(kind: StatementKind, request: Box<RewriteRequest>) -> Self {
        Self::new(kind, request.table.name.clone(), Ok(Work::Rewrite(request)))
    }

    pub fn ddl(text: &str, table: TableName, effect: Effect) -> Self {
        let request = DdlRequest { text: text.into(), table: table.clone(), effect };
        Self::new(StatementKind::Ddl, table, Ok(Work::Ddl(request)))
    }
}

/// An unknown command takes turns with every write, so a typo must not be taken for one.
pub(super) async fn is_mistyped(session: &dyn Session, statement: &Statement<'_>) -> Result<bool, Error> {
    let grammar = statement.access.grammar;
    Ok(grammar != Grammar::Explainable && syntax::is_invalid(session, statement.text, grammar).await?)
}
