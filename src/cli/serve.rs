//! `spark-dml-proxy serve`.

use std::sync::Arc;

use clap::Args;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::timeout;

use super::keytab;
use super::reload::Reloader;
use super::setup::{ConfigFile, Loaded, Outcome, engine, load};
use crate::config::DEFAULT_ADMIN;
use crate::proxy::{self, Proxy, RecoveryObserver, RelayedStatements};
use crate::telemetry::Logging;
use crate::wire::Backend;

const BACKLOG: u32 = 4096;

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// Where clients connect [default: 127.0.0.1:10010]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The Spark Thrift Server [default: 127.0.0.1:10000]
    #[arg(long, value_name = "HOST:PORT")]
    backend: Option<String>,
    /// Where the admin port listens [default: 127.0.0.1:9410]
    #[arg(long, value_name = "HOST:PORT")]
    admin: Option<String>,
    /// Share locks with other proxies through these ZooKeeper servers
    #[arg(long, value_name = "HOST:PORT,...")]
    zookeeper: Option<String>,
}

pub(super) async fn run(Options { file, listen, backend, admin, zookeeper }: Options) -> Outcome {
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let hangups = signal(SignalKind::hangup())?;
    let sources = file.with([
        ("listen", listen),
        ("backend", backend),
        ("admin", admin),
        ("zookeeper.servers", zookeeper),
    ]);
    let Loaded { config, acceptor, connector } = load(&sources)?;
    keytab::adopt(&config.kerberos)?;
    let logging = Logging::start(&config.log);
    let config = Arc::new(config);
    // Each client takes two descriptors, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(
        (config.limits.max_connections.get() as u64).saturating_mul(2).saturating_add(1024),
    );
    let admin = match &config.admin {
        Some(address) => Some(bind(address.as_str()).await?),
        None => bind(DEFAULT_ADMIN).await.inspect_err(|error| tracing::warn!("no admin port: {error}")).ok(),
    };
    let listener = bind(config.listen.as_str()).await?;
    let workers = proxy::server::Workers::start()?;

    let settings = watch::Sender::new(config.clone());
    let relayed = Arc::new(RelayedStatements::default());
    let backend = Backend::new(config.backend.clone(), connector);
    let engine = engine(settings.subscribe(), &backend, Arc::new(RecoveryObserver(relayed.clone()))).await;
    let proxy = Arc::new(Proxy::new(engine, backend, acceptor, relayed));
    tracing::info!(address = %listener.local_addr()?, backend = %proxy.backend, "listening");
    proxy.engine.start_recovery();
    if !config.zookeeper.servers.is_empty() {
        proxy.engine.watch_other_proxies();
    }
    if let Some(admin) = admin {
        tokio::spawn(proxy::server::admin::serve(proxy.clone(), admin));
    }
    tokio::spawn(Reloader { sources, config: settings, logging, proxy: proxy.clone() }.run(hangups));
    let until_stopped = async {
        either(&mut signals).await;
        stop(&proxy, &mut signals).await
    };
    tokio::join!(proxy::server::serve(&proxy, listener, &workers), until_stopped).1
}

async fn stop(proxy: &Proxy, signals: &mut [Signal; 2]) -> Outcome {
    tracing::info!("stopping once every commit has ended; a second signal stops at once");
    proxy.stopping.cancel();
    let cause = tokio::select! {
        drained = timeout(proxy.engine.config().shutdown_timeout, proxy::server::drain(proxy)) => match drained {
            Ok(()) => {
                proxy.engine.locks().leave().await;
                return Ok(());
            }
            Err(_) => "shutdown_timeout ran out",
        },
        () = either(signals) => "stopped at once",
    };
    Err(format!("{cause}. Recovery completes any commit that was under way").into())
}

async fn bind(address: &str) -> Result<TcpListener, String> {
    let bound = async {
        let address = lookup_host(address).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bound.await.map_err(|error| format!("cannot listen on {address}: {error}"))
}

async fn either([first, second]: &mut [Signal; 2]) {
    tokio::select! {
        _ = first.recv() => {}
        _ = second.recv() => {}
    }
}
