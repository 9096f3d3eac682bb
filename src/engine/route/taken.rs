//! What the proxy does for a statement that it does not relay.

use crate::engine::Job;
use crate::engine::operations::ddl::{DdlRequest, Effect};
use crate::error::{Failure, Rejection};
use crate::spark::{Error, Session, syntax};
use crate::sql::{Grammar, Statement};
use crate::table::TableName;
use crate::telemetry::StatementKind;

/// A statement that the proxy takes over, to answer it or to refuse it.
pub(super) struct Taken {
    pub kind: StatementKind,
    pub table: Option<TableName>,
    pub job: Result<Box<dyn Job>, Failure>,
}

impl Taken {
    pub fn new(kind: StatementKind, table: TableName, job: Result<Box<dyn Job>, Rejection>) -> Self {
        Self { kind, table: Some(table), job: job.map_err(Into::into) }
    }

    pub fn ddl(text: &str, table: TableName, effect: Effect) -> Self {
        let request = DdlRequest { text: text.into(), table: table.clone(), effect };
        Self::new(StatementKind::Ddl, table, Ok(boxed(request)))
    }
}

pub(super) fn boxed(job: impl Job + 'static) -> Box<dyn Job> {
    Box::new(job)
}

/// An unknown command is locked against every write, so a typo must not be taken for an unknown command.
pub(super) async fn is_mistyped(session: &dyn Session, statement: &Statement<'_>) -> Result<bool, Error> {
    let grammar = statement.access.grammar;
    Ok(grammar != Grammar::Explainable && syntax::is_invalid(session, statement.text, grammar).await?)
}
