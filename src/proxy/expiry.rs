//! Forgets abandoned sessions that no hang-up will end: those over HTTP, and those that have
//! outlived their connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Proxy;
use super::session::ClientSession;
use crate::wire::{Method, calls};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn run(proxy: &Proxy) {
    let patience = proxy.engine.config().limits.http_session_timeout;
    loop {
        sleep(LONGEST_PAUSE.min(patience / 2)).await;
        let has_no_connection =
            |session: &&Arc<ClientSession>| session.link.is_http() || session.link.has_failed();
        for session in proxy.registry.sessions().iter().filter(has_no_connection) {
            expire(proxy, session, patience).await;
        }
    }
}

/// Spark's session stays. If its client comes back, the proxy takes it up again.
async fn expire(proxy: &Proxy, session: &Arc<ClientSession>, patience: Duration) {
    let is_idle = || session.idle_for() >= patience && session.tasks.is_empty();
    if !is_idle() {
        return;
    }
    let held = || proxy.registry.relayed_in(session);
    for relayed in held() {
        relayed.poll(&proxy.registry, None).await;
        // Its result may still be read from the table, which must not happen without the hold.
        if let Some(operation) = relayed.ended()
            && is_idle()
        {
            let _ = relayed.link.ask(calls::on_operation(Method::CloseOperation, &operation)).await;
            proxy.registry.release(&relayed);
        }
    }
    if is_idle() && held().is_empty() {
        tracing::debug!(user = session.user(), "forgot an idle session");
        proxy.registry.close_session(&session.handle);
    }
}
