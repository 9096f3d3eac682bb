//! What is recorded of a statement that the proxy answers itself.

use super::operation::{Operation, State};
use crate::rewrite::{Failure, Kind, TableState};
use crate::sql::{Head, Target, Verb};
use crate::telemetry::{Audit, METRICS};
use crate::wire::{Method, Request, Response, Status};

pub(super) struct Subject {
    pub kind: &'static str,
    pub table: Option<String>,
    /// The statement never reached its sequence.
    pub is_refused: bool,
    /// Only with `log.statements`.
    pub text: Option<String>,
}

/// The longest table name that is recorded.
const MAX_NAME: usize = 300;

pub(super) fn kind(verb: Verb, dry_run: bool) -> &'static str {
    match verb {
        _ if dry_run => "explain",
        Verb::Delete => "delete",
        Verb::Update => "update",
        Verb::Merge => "merge",
    }
}

/// As far as the text shows it.
pub(super) fn kind_of(text: &str) -> &'static str {
    Head::locate(text).map_or("other", |head| kind(head.verb, head.dry_run))
}

/// As it is written, for a statement that was refused before the name was resolved.
pub(super) fn table_of(text: &str) -> Option<String> {
    let Target::Name(name) = Head::locate(text)?.target().ok()? else { return None };
    Some(name.to_string().chars().take(MAX_NAME).collect())
}

pub(super) fn count_reply(request: &Request, kind: &'static str, response: &Response) {
    count(request, kind, if response.status() == Status::Success { "ok" } else { Kind::Failed.label() });
}

pub(super) fn count_relayed(request: &Request, kind: &'static str, failure: Failure) -> Failure {
    count(request, kind, failure.kind.label());
    failure
}

fn count(request: &Request, kind: &'static str, outcome: &'static str) {
    if request.method == Method::ExecuteStatement {
        METRICS.count_statement(kind, "relay", outcome);
    }
}

pub(super) fn record(operation: &Operation, state: &State) {
    let Some(subject) = operation.subject.get() else { return };
    let (outcome, sql_state, table_state, counts) = match state {
        State::Finished { counts, .. } => ("ok", None, None, *counts),
        State::Failed(it) => (it.kind.label(), Some(it.sql_state.as_str()), Some(it.table_state), None),
        _ => (Kind::Cancelled.label(), None, Some(TableState::Unchanged), None),
    };
    let audit = Audit {
        id: &operation.id,
        user: operation.session.user(),
        client: operation.client,
        table: subject.table.as_deref(),
        kind: subject.kind,
        route: if subject.is_refused { "refuse" } else { "emulate" },
        outcome,
        sql_state,
        table_state: table_state.map(TableState::label),
        rows: counts.map(|counts| [counts.updated, counts.deleted, counts.inserted]),
        took: operation.started.elapsed(),
        statement: subject.text.as_deref(),
    };
    audit.record();
}
