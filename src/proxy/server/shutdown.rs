//! What must end before the process does.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::proxy::Proxy;
use crate::proxy::relay::{POLL_PAUSE, Relayed};
use crate::proxy::session::OperationStatus;

/// How long clients get to learn their statements' outcomes, because a client that misses an outcome may send the
/// statement again. The slowest client polls every five seconds.
const PICKING_UP: Duration = Duration::from_secs(6);
/// Time for the replies that are still being written.
const LAST_REPLIES: Duration = Duration::from_millis(500);

/// For a proxy that is stopping. Returns when hanging up on Spark would cut no write short.
pub async fn drain(proxy: &Proxy) {
    for session in proxy.sessions.all() {
        session.tasks_ended().await;
    }
    let is_writing = |relayed: &Relayed| relayed.writes() && relayed.ended().is_none();
    let mut pause = LAST_REPLIES;
    loop {
        let writes = proxy.relayed.all_where(is_writing);
        if writes.is_empty()
            || (writes.iter().any(|write| write.link.is_http()) && proxy.backend.is_down().await)
        {
            break;
        }
        join_all(writes.iter().map(|relayed| proxy.relayed.poll(relayed, None))).await;
        sleep(POLL_PAUSE).await;
        pause = PICKING_UP;
    }
    proxy.engine.wind_down().await;
    let picked_up = async {
        while proxy
            .sessions
            .operations()
            .iter()
            .any(|own| matches!(own.status(), OperationStatus::Finished { .. }) && !*own.fetched.lock())
        {
            sleep(POLL_PAUSE).await;
        }
        sleep(LAST_REPLIES).await;
    };
    let _ = tokio::join!(timeout(PICKING_UP, picked_up), sleep(pause));
}
