//! Waits for the proxy's own disk without holding up other connections.

use std::time::Duration;

use super::Caller;
use crate::spark::Error;

/// A disk that has not answered by then is taken to hang.
const DISK_TIMEOUT: Duration = Duration::from_secs(600);

/// Runs `work` on a thread that may block. A cancel does not interrupt it, so it is over when this returns.
pub async fn blocking<T: Send + 'static>(
    caller: &dyn Caller,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    caller.check()?;
    let outcome = tokio::time::timeout(DISK_TIMEOUT, tokio::task::spawn_blocking(work)).await;
    let value =
        outcome.ok().and_then(Result::ok).ok_or_else(|| Error::Lost("the disk did not answer".into()))?;
    caller.check().map(|()| value)
}
