//! Listeners, sessions and operations. Knows that rewrites exist, and not how they work.
//!
//! Each call passes through the layers in [`stack`], and reaches Spark unless one answers it.

pub mod admin;
mod admit;
mod arrival;
mod audit;
mod binary;
mod chase;
mod connection;
mod emulate;
mod expiry;
mod footprint;
mod http;
mod lanes;
mod layer;
mod listener;
mod operation;
mod order;
mod own_calls;
mod refresh;
mod registry;
mod relayed;
mod session;
mod short_polls;
mod shutdown;
mod statements;
mod tracking;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use chase::Background;
pub use lanes::Lanes;
pub use listener::serve;
use parking_lot::Mutex;
pub use registry::Registry;
pub use shutdown::drain;
use tokio_util::sync::CancellationToken;
use tower::ServiceBuilder;

use self::layer::{Calls, handler};
use crate::rewrite::{Engine, Failure, Kind};
use crate::spark;
use crate::wire::{self, Backend, Handle, Link, Reply, Request, Transport, answers, tls};

/// What all connections share.
pub struct Proxy {
    pub engine: Engine,
    pub backend: Backend,
    pub tls: Mutex<Option<tls::Acceptor>>,
    pub registry: Arc<Registry>,
    /// Cancelled to shut down. To a rewrite that is as if its client had left.
    pub stopping: CancellationToken,
}

impl Proxy {
    fn check_running(&self) -> Result<(), Failure> {
        let message = "The proxy is shutting down, and did not run the statement. Connect again.";
        if self.stopping.is_cancelled() {
            Err(Failure::new(Kind::Rejected, "57P01", message))
        } else {
            Ok(())
        }
    }
}

/// Whoever sent a call, and the way to Spark that carries their login.
struct Client {
    link: Link,
    transport: Transport,
    address: SocketAddr,
    /// Known if the handshake showed it.
    user: Option<String>,
    gone: CancellationToken,
    /// A session was opened on its connection with [`Request::with_short_polls`].
    has_short_polls: AtomicBool,
    /// Spark closes this one, and no other, when the connection ends.
    last_session: Mutex<Option<Handle>>,
}

impl Client {
    fn new(
        proxy: &Proxy,
        link: Link,
        transport: Transport,
        address: SocketAddr,
        user: Option<String>,
    ) -> Arc<Self> {
        let gone = proxy.stopping.child_token();
        Arc::new(Self {
            link,
            transport,
            address,
            user,
            gone,
            has_short_polls: false.into(),
            last_session: Mutex::default(),
        })
    }
}

#[derive(Clone)]
struct Call {
    request: Request,
    client: Arc<Client>,
}

type Outcome = Result<Reply, Failure>;

impl From<wire::Error> for Failure {
    fn from(error: wire::Error) -> Self {
        match error {
            wire::Error::Denied(_) => Self::new(Kind::Rejected, "28000", format!("{error}.")),
            other => spark::Error::from(other).into(),
        }
    }
}

fn stack(proxy: &Arc<Proxy>) -> Calls {
    let relay =
        Calls::new(|call: Call| async move { Ok(call.client.link.send(call.request.bytes()).await?) });
    let layers = ServiceBuilder::new()
        .layer(handler(proxy, own_calls::claim, own_calls::answer))
        .layer(handler(proxy, tracking::claim, tracking::track))
        .layer(handler(proxy, statements::claim, statements::dispatch))
        .layer(handler(proxy, short_polls::claim, short_polls::handle));
    layers.service(relay)
}

/// Sends a call through the layers. This is the one place where a failure becomes a reply.
async fn answer(proxy: &Proxy, calls: &Calls, call: Call) -> Reply {
    let request = call.request.header_only();
    layer::pass(calls, call).await.unwrap_or_else(|failure| {
        if failure.kind == Kind::Unavailable {
            proxy.engine.spark_went_away();
        }
        Reply::Whole(answers::error(&request, &failure.sql_state, &failure.message))
    })
}
