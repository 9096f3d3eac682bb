//! Where a rewrite runs, who hears of it, and whether it may still be cancelled.

use std::net::SocketAddr;

use async_trait::async_trait;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Transaction;
use crate::error::Failure;
use crate::lock::{Blocker, Hold, Holder};
use crate::spark::listing::Lister;
use crate::spark::{self, Bounds, Rows, Session};
use crate::table::TableName;
use crate::telemetry::{Extent, Step};

pub trait Observer: Send + Sync {
    /// A line for people. It holds names and counts, and no value from a statement or a table.
    fn note(&self, step: Step, text: &str);

    /// Called over and over during a wait, so that holders that have ended can be found out.
    fn blocked(&self, blockers: &[Blocker]);

    /// Called before each statement.
    fn works_on(&self, _: Step) {}

    /// Called once a rewrite is planned, and again when it knows more.
    fn learns(&self, _: &Extent) {}
}

/// Names one statement in the client's log, the proxy's and Spark's.
pub fn new_id() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub id: &'a str,
    pub session: &'a dyn Session,
    pub observer: &'a dyn Observer,
    pub cancel: Option<&'a CancellationToken>,
    pub step: Step,
    /// Whose session it is, unless it is the proxy's own.
    pub user: Option<&'a str>,
    client: Option<SocketAddr>,
    /// It runs in the background, with the login of recovery.
    pub(super) is_own_login: bool,
    pub(super) transaction: Option<&'a Transaction>,
    /// No statement starts, and no result counts, unless this is still held.
    hold: Option<&'a dyn Hold>,
    /// Its listings leave their view, which is dropped once at the end.
    leaves_view: bool,
}

impl<'a> Context<'a> {
    pub fn new(id: &'a str, session: &'a dyn Session, observer: &'a dyn Observer, step: Step) -> Self {
        Self {
            id,
            session,
            observer,
            cancel: None,
            step,
            user: None,
            client: None,
            is_own_login: false,
            transaction: None,
            hold: None,
            leaves_view: false,
        }
    }

    pub fn until(self, cancel: &'a CancellationToken) -> Self {
        Self { cancel: Some(cancel), ..self }
    }

    pub fn for_user(self, user: &'a str, client: SocketAddr) -> Self {
        Self { user: Some(user), client: Some(client), ..self }
    }

    pub(super) fn with_own_login(self) -> Self {
        Self { is_own_login: true, ..self }
    }

    pub fn within(self, transaction: Option<&'a Transaction>) -> Self {
        Self { transaction, ..self }
    }

    /// For a hold of this statement, which is the `operation` of `table`.
    pub(super) fn holder(&self, operation: &str, table: &TableName) -> Holder {
        let label = format!("the {operation} {} of {table}{}", self.id, self.whose());
        Holder { label, owner: self.transaction.map(Transaction::lock_owner).unwrap_or_default() }
    }

    /// What follows the name of something that a client does.
    pub(super) fn whose(&self) -> String {
        self.user
            .zip(self.client)
            .map(|(user, client)| format!(" by {user} from {client}"))
            .unwrap_or_default()
    }

    pub(super) fn under(self, hold: &'a dyn Hold) -> Self {
        Self { hold: Some(hold), ..self }
    }

    /// For work on the session alone.
    pub(super) fn without_hold(self) -> Self {
        Self { hold: None, ..self }
    }

    pub(super) fn observed_by(self, observer: &'a dyn Observer) -> Self {
        Self { observer, ..self }
    }

    pub(super) fn at(self, step: Step) -> Self {
        Self { step, ..self }
    }

    /// For work that must run to its end.
    pub(super) fn uncancellable(self) -> Self {
        Self { cancel: None, ..self }
    }

    pub(super) fn lister(self) -> Lister<Self> {
        Lister {
            session: self,
            cleanup: (!self.leaves_view).then(|| self.uncancellable().without_hold()),
            view: format!("__sdp_files_{}", self.id),
        }
    }

    pub(super) fn leaving_view(self) -> Self {
        Self { leaves_view: true, ..self }
    }

    pub(super) fn note(&self, text: impl AsRef<str>) {
        self.observer.note(self.step, text.as_ref());
    }

    pub(super) fn warn(&self, text: impl AsRef<str>) {
        self.note(format!("warning: {}", text.as_ref()));
    }

    pub(super) async fn cancelled(&self) {
        match self.cancel {
            Some(cancel) => cancel.cancelled().await,
            None => std::future::pending().await,
        }
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_some_and(CancellationToken::is_cancelled)
    }

    /// Has Spark run `query` while `others` run their statements. If they fail, it is stopped.
    pub(super) async fn run_beside<T>(
        self,
        query: &str,
        others: impl Future<Output = Result<T, Failure>>,
    ) -> Result<(Rows, T), Failure> {
        let stop = self.cancel.map_or_else(CancellationToken::new, CancellationToken::child_token);
        let others = async { others.await.inspect_err(|_| stop.cancel()) };
        let (rows, outcome) = self.until(&stop).run_during(query, others).await;
        outcome.and_then(|value| Ok((rows?, value)))
    }

    /// The same for a `statement` that is left to end, whatever becomes of `others`.
    pub(super) async fn run_during<T>(
        self,
        statement: &str,
        others: impl Future<Output = T>,
    ) -> (Result<Rows, spark::Error>, T) {
        let others_done = CancellationToken::new();
        let others = async {
            let _done = others_done.drop_guard_ref();
            others.await
        };
        let bounds = Bounds { poll_after: Some(&others_done), ..Bounds::default() };
        tokio::join!(biased; self.run_within(statement, bounds), others)
    }
}

#[async_trait]
impl Session for Context<'_> {
    fn is_lost(&self) -> bool {
        self.session.is_lost()
    }

    async fn tables_matching(&self, pattern: &TableName) -> Result<Vec<TableName>, spark::Error> {
        self.session.tables_matching(pattern).await
    }

    async fn version(&self) -> Result<spark::Version, spark::Error> {
        self.session.version().await
    }

    /// The comment lets an operator find a statement's jobs in Spark's UI.
    async fn run_within(&self, sql: &str, bounds: Bounds<'_>) -> Result<Rows, spark::Error> {
        let tagged = format!("/* spark-dml-proxy {} {} */ {sql}", self.id, self.step);
        let started = Instant::now();
        self.observer.works_on(self.step);
        let is_held = || self.hold.is_none_or(Hold::is_kept);
        let bounds = Bounds { cancel: self.cancel, may_start: Some(&is_held), ..bounds };
        let outcome = self.session.run_within(&tagged, bounds).await;
        let verb = sql.split_whitespace().next();
        tracing::debug!(id = self.id, step = %self.step, verb, took = ?started.elapsed(), "ran a statement");
        if let (Step::Commit | Step::Verify | Step::Recover, Err(error @ spark::Error::Refused(_))) =
            (self.step, &outcome)
            && !error.is(spark::Reason::SomethingNotFound)
        {
            tracing::warn!(id = self.id, step = %self.step, verb, "{}", error.for_log());
        }
        if is_held() { outcome } else { Err(spark::Error::Barred) }
    }
}
