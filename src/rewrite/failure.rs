//! What a client is told: what happened, what state the table is in, and what to do next.

use crate::lock::Fence;
use crate::plan::explain_conversion;
use crate::spark;
use crate::sql::{Companion, Rejection, TableName};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The proxy will not run the statement.
    Rejected,
    /// Spark refused a step.
    Failed,
    /// A step was stopped, by the client or inside Spark.
    Cancelled,
    /// A wait for a lock, or the client's timeout, ran out.
    TimedOut,
    /// Something that bypasses the proxy changed the table.
    Conflict,
    /// The connection to Spark or to ZooKeeper failed.
    Unavailable,
    /// The stage is sealed, or may be, and recovery takes over.
    Unfinished,
    Fenced,
}

impl Kind {
    /// For metrics and audit records.
    pub fn label(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Conflict => "conflict",
            Self::Unavailable => "unavailable",
            Self::Unfinished => "unfinished",
            Self::Fenced => "fenced",
        }
    }
}

/// What a failed statement has done to its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableState {
    Unchanged,
    /// The change stands, and recovery completes it.
    WillComplete,
    /// It may have taken effect or not.
    Unknown,
    /// Statements on the table fail until its cause is removed, or an operator decides.
    Fenced,
}

impl TableState {
    /// For audit records.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::WillComplete => "will_complete",
            Self::Unknown => "unknown",
            Self::Fenced => "fenced",
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: Kind,
    pub sql_state: String,
    /// Unknown until whoever knows better says so, which also puts it into the message.
    pub table_state: TableState,
    /// May quote the statement or the data, so it is for the client and not for the log.
    pub message: String,
}

impl Failure {
    pub fn new(kind: Kind, sql_state: &str, message: impl Into<String>) -> Self {
        Self { kind, sql_state: sql_state.into(), table_state: TableState::Unknown, message: message.into() }
    }

    pub fn cancelled() -> Self {
        Self::new(Kind::Cancelled, "HY008", "The statement was cancelled.")
    }

    pub fn unlocked() -> Self {
        Self::new(
            Kind::Unavailable,
            "58000",
            "The proxy cannot reach ZooKeeper, or has lost its locks there.",
        )
    }

    pub(super) fn conflict(table: &TableName, what: &str) -> Self {
        let message = format!(
            "Conflict: {table} {what} while the statement ran, through a write that bypassed the proxy \
             or a subquery whose answer changes. Send the statement again."
        );
        Self::new(Kind::Conflict, "40001", message)
    }

    /// Recovery cannot tell what is safe. `reason` becomes that of a fence.
    pub(super) fn undecidable(reason: &str) -> Self {
        Self::new(Kind::Fenced, "55000", reason)
    }

    pub(super) fn fenced(table: &TableName, fence: &Fence) -> Self {
        let stage = table.companion(Companion::Stage);
        let message = format!(
            "{table} is fenced, because a rewrite of it could not be finished: {} It may be half changed. \
             An operator must look at it and at {stage} with `spark-dml-proxy recover {table}`, and add --finish or --discard.",
            fence.reason
        );
        Self { table_state: TableState::Fenced, ..Self::new(Kind::Fenced, "55000", message) }
    }

    /// For a failure after the seal, while nothing is known against the stage.
    pub(super) fn will_complete(self, table: &TableName) -> Self {
        let stage = table.companion(Companion::Stage);
        let message = format!(
            "The commit was interrupted, and the change will be completed from {stage}. Statements on {table} \
             wait until then, or fail if that meets an error. Do not send the statement again. The cause: {self}"
        );
        Self { table_state: TableState::WillComplete, ..Self::new(Kind::Unfinished, "40003", message) }
    }

    /// For a table that has its old rows, beside a stage that may be sealed or not, and there or not.
    pub(super) fn unknown(self, table: &TableName) -> Self {
        let stage = table.companion(Companion::Stage);
        let message = format!(
            "It is not known whether the change stands. If it does, it will be completed from {stage}; if not, it \
             is dropped whole. Read {table} to see whether to send the statement again. The cause: {self}"
        );
        Self::new(Kind::Unfinished, "40003", message)
    }

    /// For a failure before the seal.
    pub fn unchanged(mut self) -> Self {
        if self.table_state == TableState::Unknown {
            self.table_state = TableState::Unchanged;
            self.message.push_str(" The table is unchanged.");
        }
        self
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::new(Kind::Rejected, rejection.sql_state, rejection.message)
    }
}

impl From<spark::Error> for Failure {
    fn from(error: spark::Error) -> Self {
        match error {
            spark::Error::Refused(refusal) => match explain_conversion(&refusal.message) {
                Some(rejection) => rejection.into(),
                None => {
                    Self::new(Kind::Failed, refusal.sql_state.as_deref().unwrap_or("HY000"), refusal.message)
                }
            },
            spark::Error::Stopped => Self::new(Kind::Cancelled, "HY008", error.to_string()),
            spark::Error::Barred => Self::unlocked(),
            spark::Error::Lost(_) => Self::new(Kind::Unavailable, "08S01", error.to_string()),
        }
    }
}
