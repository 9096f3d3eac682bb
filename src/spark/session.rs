//! The trait through which SQL is run.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Error, Reason, Version};
use crate::table::TableName;

/// A cancel does not wait for a write's job, whose clean-up goes on for a moment.
pub const CANCELLED_WRITE: Duration = Duration::from_secs(1);
/// How long the write of a proxy that has died goes on: Spark notices when a poll ends, and then cancels it.
pub const ORPHANED_WRITE: Duration = crate::wire::SHORT_POLL.saturating_add(CANCELLED_WRITE);

/// The rows of a result, each value as text.
pub type Rows = Vec<Vec<Option<String>>>;

/// What may end a statement early, or hold it back.
#[derive(Clone, Copy, Default)]
pub struct Bounds<'a> {
    pub cancel: Option<&'a CancellationToken>,
    /// Spark enforces this itself, so it holds even if the proxy dies.
    pub deadline: Option<Instant>,
    /// Asked at the last moment before the statement is sent.
    pub may_start: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// No poll is sent until this token is cancelled, since Spark would hold the poll, and with it the link, for
    /// seconds.
    pub poll_after: Option<&'a CancellationToken>,
    /// Some of the first rows will do.
    pub is_sample: bool,
}

impl Bounds<'_> {
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_some_and(CancellationToken::is_cancelled)
    }

    /// A statement also stops if it may no longer run and has no deadline. A commit's statement is left to its
    /// deadline.
    pub(super) fn must_stop(&self) -> bool {
        self.is_cancelled()
            || (self.deadline.is_none() && self.may_start.is_some_and(|may_start| !may_start()))
    }
}

/// Somewhere to run SQL: one session, with its settings, temporary views and rights.
#[async_trait]
pub trait Session: Send + Sync {
    /// Returns `Ok` only if the statement finished.
    async fn run_within(&self, sql: &str, bounds: Bounds<'_>) -> Result<Rows, Error>;

    /// The tables that may match `pattern`, in whose parts `*` stands for any text. This is JDBC's
    /// `getTables`, which asks the metastore itself. An authorizer in Spark filters only `SHOW TABLES`.
    async fn tables_matching(&self, pattern: &TableName) -> Result<Vec<TableName>, Error>;

    async fn version(&self) -> Result<Version, Error>;

    /// Whether it is known, without asking, that nothing can run here any more.
    fn is_lost(&self) -> bool;

    /// Ends a session of the proxy's own.
    async fn close(&self) {}

    async fn run(&self, sql: &str) -> Result<Rows, Error> {
        self.run_within(sql, Bounds::default()).await
    }

    /// The first value of the first row.
    async fn value(&self, sql: &str) -> Result<String, Error> {
        let mut cells = self.run(sql).await?.into_iter().flatten();
        cells.next().flatten().ok_or_else(|| Error::unexpected("no value"))
    }
}

/// Empty for a NULL.
pub fn cell(row: &[Option<String>], index: usize) -> &str {
    row.get(index).and_then(Option::as_deref).unwrap_or_default()
}

/// Has Spark run `statement` while `others` run statements of their own in the same session.
pub async fn run_during<T>(
    session: &dyn Session,
    statement: &str,
    others: impl Future<Output = T>,
) -> (Result<Rows, Error>, T) {
    let others_done = CancellationToken::new();
    let others = async {
        let _done = others_done.drop_guard_ref();
        others.await
    };
    let bounds = Bounds { poll_after: Some(&others_done), ..Bounds::default() };
    tokio::join!(biased; session.run_within(statement, bounds), others)
}

impl Version {
    /// [`Session::version`] remembers the answer.
    pub async fn ask(session: &dyn Session) -> Result<Self, Error> {
        match session.value("SELECT version() FROM VALUES (0)").await {
            Err(error) if error.is(Reason::UnresolvedRoutine) => Ok(Self::TWO),
            text => Self::parse(&text?).ok_or_else(|| Error::unexpected("a version that is no number")),
        }
    }
}
