//! Forgets abandoned sessions that no hang-up will end: HTTP sessions, and sessions that have outlived their
//! connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::proxy::Proxy;
use crate::proxy::session::ClientSession;
use crate::wire::{Method, calls};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub async fn run(proxy: &Proxy) {
    let patience = proxy.engine.config().limits.http_session_timeout;
    loop {
        sleep(LONGEST_PAUSE.min(patience / 2)).await;
        let has_no_connection =
            |session: &&Arc<ClientSession>| session.link.is_http() || session.link.has_failed();
        for session in proxy.sessions.all().iter().filter(has_no_connection) {
            expire(proxy, session, patience).await;
        }
    }
}

/// The session stays open in Spark. If its client comes back, the proxy adopts it again.
async fn expire(proxy: &Proxy, session: &Arc<ClientSession>, patience: Duration) {
    let is_idle = || session.idle_for() >= patience && session.tasks.is_empty();
    if !is_idle() {
        return;
    }
    let held = || proxy.relayed.all_in(session);
    for relayed in held() {
        proxy.relayed.poll(&relayed, None).await;
        // Close the operation first: Spark may still read its result from the table, which must not happen without the
        // hold.
        if let Some(operation) = relayed.ended()
            && is_idle()
        {
            let _ = relayed.link.ask(calls::on_operation(Method::CloseOperation, &operation)).await;
            proxy.relayed.release(&relayed);
        }
    }
    if is_idle() && held().is_empty() {
        tracing::debug!(user = session.user(), "forgot an idle session");
        proxy.forget_session(&session.handle);
    }
}
