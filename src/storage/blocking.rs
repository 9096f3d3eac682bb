//! Waits for a file system without holding up other connections.

use std::time::Duration;

use tokio::runtime::Handle;

use super::Caller;
use crate::spark::Error;

/// A file system that has not answered by then is taken to hang.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Runs `work` on a thread that may block. A cancel does not interrupt it, so it is over when this returns.
pub async fn blocking<T: Send + 'static>(
    caller: &dyn Caller,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    caller.check()?;
    let outcome = tokio::time::timeout(TIMEOUT, tokio::task::spawn_blocking(work)).await;
    let value = outcome.ok().and_then(Result::ok);
    let value = value.ok_or_else(|| Error::Unanswered("a call on files did not end in time".into()))?;
    caller.check().map(|()| value)
}

/// [`blocking`] for calls of a [`super::FileSystem`], which may block or wait.
pub async fn run_to_end<T: Send + 'static>(
    caller: &dyn Caller,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T, Error> {
    let runtime = Handle::current();
    blocking(caller, move || runtime.block_on(work)).await
}
