//! A session in a Thrift server, reached over a link that others may share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio::time::{Duration, Instant, sleep_until};

use super::{Bounds, Error, Rows, Session, Version, cell, kyuubi, settings};
use crate::error::SqlState;
use crate::table::TableName;
use crate::wire::{self, Handle, Link, Method, OperationHandle, OperationState, Response, Status, calls};

/// Results hold a row for each partition or folder, never for each row of a table.
const MAX_ROWS: usize = 250_000;
const MAX_BYTES: usize = 256 << 20;
/// Spark holds a poll for seconds unless it is set up not to.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A statement gets this long before it is cancelled, so that a short one is not interrupted in the metastore.
const SHORT_STATEMENT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Remote {
    link: Link,
    session: Handle,
    version: Arc<OnceCell<Version>>,
    /// Kyuubi's limit on the rows of a result. The client can change it, so each `Remote` asks for it once.
    row_limit: OnceCell<Option<usize>>,
    /// The session's settings have last been seen whole, with none of Kyuubi's among them. A rewrite looks again.
    is_plain_spark: Arc<AtomicBool>,
}

impl From<wire::Error> for Error {
    fn from(error: wire::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

impl Remote {
    pub fn new(link: Link, session: Handle) -> Self {
        Self {
            link,
            session,
            version: Arc::default(),
            row_limit: OnceCell::new(),
            is_plain_spark: Arc::default(),
        }
    }

    /// The same session over `link`, for its next statement.
    pub fn over(&self, link: &Link) -> Self {
        Self {
            version: self.version.clone(),
            is_plain_spark: self.is_plain_spark.clone(),
            ..Self::new(link.clone(), self.session)
        }
    }

    /// For a session of the proxy's own: has Kyuubi send every result whole, and in Thrift.
    pub(super) async fn ask_for_plain_results(&self) -> Result<(), Error> {
        let listing = self.run_unchecked("SET", Bounds::default()).await;
        if listing.map_or(true, |listing| settings::row_limit(&listing).is_some()) {
            for (key, value) in [(kyuubi::RESULT_FORMAT, "thrift"), (kyuubi::MAX_ROWS, "0")] {
                self.run_unchecked(&format!("SET {key}={value}"), Bounds::default()).await?;
            }
        }
        Ok(())
    }

    /// Always asynchronous: a synchronous statement that timed out reports success.
    async fn run_unchecked(&self, sql: &str, bounds: Bounds<'_>) -> Result<Rows, Error> {
        let operation = self.start(sql, bounds).await?;
        let rows = async {
            self.finish(&operation, bounds).await?;
            self.fetch(&operation, bounds.is_sample).await
        };
        self.closing(&operation, rows).await
    }

    /// Fails if Kyuubi may have cut off `rows`, the result of `sql`.
    async fn check_is_whole(&self, sql: &str, rows: &Rows) -> Result<(), Error> {
        let is_listing = sql == "SET" || sql.ends_with("*/ SET");
        if !is_listing && !self.row_limit.initialized() && self.is_plain_spark.load(Ordering::Relaxed) {
            return Ok(());
        }
        let ask = || async {
            let listing =
                if is_listing { rows } else { &self.run_unchecked("SET", Bounds::default()).await? };
            let limit = settings::row_limit(listing);
            let has_kyuubi = listing.iter().any(|row| cell(row, 0).contains("kyuubi."));
            self.is_plain_spark.store(limit.is_none() && !has_kyuubi, Ordering::Relaxed);
            Ok::<_, Error>(limit)
        };
        match *self.row_limit.get_or_try_init(ask).await? {
            Some(limit) if limit == rows.len() => Err(kyuubi::cut_off(limit)),
            _ => Ok(()),
        }
    }

    /// Whether results come in columns, for a session whose opening was not seen.
    pub async fn is_columnar(&self) -> Result<bool, Error> {
        let operation = self.start("SET spark.app.name", Bounds::default()).await?;
        let layout = async {
            self.finish(&operation, Bounds::default()).await?;
            Ok(checked(self.link.ask(calls::fetch(&operation)).await?)?.has_columns())
        };
        self.closing(&operation, layout).await
    }

    /// Does `work`, and closes `operation`, whose result would stay in the driver's memory. A failure to close is
    /// ignored, since the next call fails too.
    async fn closing<T>(&self, operation: &OperationHandle, work: impl Future<Output = T>) -> T {
        let outcome = work.await;
        let _ = self.link.ask(calls::on_operation(Method::CloseOperation, operation)).await;
        outcome
    }

    async fn start(&self, sql: &str, bounds: Bounds<'_>) -> Result<OperationHandle, Error> {
        let mut why_not = Error::Stopped;
        // The timeout counts from when the statement is sent, which may be after a wait for the link.
        let request = || {
            if bounds.may_start.is_some_and(|may_start| !may_start()) {
                why_not = Error::Barred;
                return None;
            }
            match bounds.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).as_secs())
            {
                Some(0) => None,
                seconds => Some(calls::execute(&self.session, sql, seconds)),
            }
        };
        let response = self.link.ask_when_free(request).await?.ok_or(why_not)?;
        checked(response)?.operation().ok_or_else(|| Error::Lost("a reply had no operation".into()))
    }

    async fn finish(&self, operation: &OperationHandle, bounds: Bounds<'_>) -> Result<(), Error> {
        let last = self.last_status(operation, bounds).await?;
        match (last.operation_state(), last.operation_error()) {
            (OperationState::Finished, _) => Ok(()),
            (OperationState::Error, (state, message)) => Err(Error::refused(state, message.unwrap_or(""))),
            _ => Err(Error::Stopped),
        }
    }

    /// Polls until the operation has ended.
    pub async fn last_status(
        &self,
        operation: &OperationHandle,
        bounds: Bounds<'_>,
    ) -> Result<Response, Error> {
        let started = Instant::now();
        let is_due_to_stop = || bounds.must_stop() && started.elapsed() >= SHORT_STATEMENT;
        if let Some(others_done) = bounds.poll_after {
            others_done.cancelled().await;
            if is_due_to_stop() {
                return self.cancel(operation).await;
            }
        }
        let mut silent_errors = 0;
        loop {
            let polled = Instant::now();
            let response = self.link.ask(calls::on_operation(Method::GetOperationStatus, operation)).await?;
            let progress =
                checked(response).map_err(|_| Error::Lost("Spark no longer knows the statement".into()))?;
            match (progress.operation_state(), progress.operation_error()) {
                (OperationState::Running, _) if is_due_to_stop() => return self.cancel(operation).await,
                (OperationState::Running, _) => {}
                // The state can be seen just before the message is set.
                (OperationState::Error, (_, None)) if silent_errors < 20 => silent_errors += 1,
                _ => return Ok(progress),
            }
            sleep_until(polled + MIN_POLL_INTERVAL).await;
        }
    }

    async fn cancel(&self, operation: &OperationHandle) -> Result<Response, Error> {
        self.link.ask(calls::on_operation(Method::CancelOperation, operation)).await?;
        Err(Error::Stopped)
    }

    async fn fetch(&self, operation: &OperationHandle, is_sample: bool) -> Result<Rows, Error> {
        let mut rows = Rows::new();
        let mut bytes = 0;
        loop {
            let response = checked(self.link.ask(calls::fetch(operation)).await?)?;
            let batch = response.rows();
            if batch.is_empty() {
                return Ok(rows);
            } else if response.has_binary_column() {
                return Err(kyuubi::not_thrift());
            } else if is_sample {
                return Ok(batch);
            }
            bytes += batch.iter().flatten().flatten().map(String::len).sum::<usize>();
            rows.extend(batch);
            if rows.len() > MAX_ROWS || bytes > MAX_BYTES {
                return Err(Error::refused(
                    Some(SqlState::LimitExceeded.as_str()),
                    "The statement reaches more partitions than the proxy handles",
                ));
            }
        }
    }
}

pub(super) fn checked(response: Response) -> Result<Response, Error> {
    match response.status() {
        Status::Success => Ok(response),
        Status::Error { sql_state, message } => Err(Error::refused(sql_state, message)),
    }
}

#[async_trait]
impl Session for Remote {
    fn is_lost(&self) -> bool {
        self.link.has_failed()
    }

    async fn tables_matching(&self, pattern: &TableName) -> Result<Vec<TableName>, Error> {
        let [schema, table] = [pattern.schema(), pattern.table()].map(|part| part.replace('*', "%"));
        let response = checked(self.link.ask(calls::get_tables(&self.session, &schema, &table)).await?)?;
        let operation = response.operation().ok_or_else(|| Error::unexpected("no operation"))?;
        let rows = self.closing(&operation, self.fetch(&operation, false)).await?;
        Ok(rows.iter().map(|row| TableName::new(cell(row, 1), cell(row, 2))).collect())
    }

    /// Over HTTP, closing the connection would not end the session.
    async fn close(&self) {
        let _ = self.link.ask(calls::close_session(&self.session)).await;
    }

    async fn version(&self) -> Result<Version, Error> {
        self.version.get_or_try_init(|| Version::ask(self)).await.copied()
    }

    async fn run_within(&self, sql: &str, bounds: Bounds<'_>) -> Result<Rows, Error> {
        if bounds.is_cancelled() {
            return Err(Error::Stopped);
        }
        let rows = self.run_unchecked(sql, bounds).await?;
        if !rows.is_empty() && !bounds.is_sample {
            self.check_is_whole(sql, &rows).await?;
        }
        Ok(rows)
    }
}
