//! Listeners, sessions and operations. Knows that rewrites exist, and not how they work.
//!
//! Each module uses only the modules listed after it. Start at [`layers`] to follow a call.

pub mod server;

mod layers;

mod dispatch;

mod overview;
mod supervisor;

mod relay;

mod session;

mod call;

use std::sync::Arc;

pub use call::{Call, Client};
pub use layers::stack;
use parking_lot::Mutex;
pub use relay::{RecoveryObserver, RelayedStatements};
use tokio_util::sync::CancellationToken;

use self::session::Sessions;
use crate::engine::Engine;
use crate::error::{Failure, FailureKind, SqlState};
use crate::telemetry::ConnectionRefusal;
use crate::wire::{Backend, Handle, Transport, tls};

/// What all connections share.
pub struct Proxy {
    pub engine: Engine,
    pub backend: Backend,
    pub tls: Mutex<Option<tls::Acceptor>>,
    /// Cancelled to shut down. A rewrite then acts as if its client had left.
    pub stopping: CancellationToken,
    sessions: Sessions,
    relayed: Arc<RelayedStatements>,
}

impl Proxy {
    /// `relayed` must be shared with the engine's [`RecoveryObserver`].
    pub fn new(
        engine: Engine,
        backend: Backend,
        tls: Option<tls::Acceptor>,
        relayed: Arc<RelayedStatements>,
    ) -> Self {
        Self {
            engine,
            backend,
            tls: tls.into(),
            stopping: CancellationToken::new(),
            sessions: Sessions::default(),
            relayed,
        }
    }

    fn check_running(&self) -> Result<(), Failure> {
        let message = "The proxy is shutting down, and did not run the statement. Connect again.";
        if self.stopping.is_cancelled() {
            Err(Failure::new(FailureKind::Rejected, SqlState::ShuttingDown, message))
        } else {
            Ok(())
        }
    }

    /// Forgets a session with its operations, and releases their holds.
    fn forget_session(&self, handle: &Handle) {
        if let Some(session) = self.sessions.remove(handle) {
            self.relayed.release_all_in(&session);
        }
    }

    /// Why a client's first exchange with Spark failed. The text continues a sentence that starts with "the proxy".
    async fn diagnose(&self, used: Transport, error: String) -> (ConnectionRefusal, String) {
        let unreachable =
            |error| (ConnectionRefusal::Backend, format!("cannot reach Spark at {}: {error}", self.backend));
        match self.backend.transport().await {
            Ok(spoken) if spoken != used => (
                ConnectionRefusal::Transport,
                format!("got a client on the wrong transport: it uses {used}, and Spark expects {spoken}"),
            ),
            Ok(_) => unreachable(error),
            Err(error) => unreachable(error.to_string()),
        }
    }
}
