//! What the commands share: loading the settings, and putting the engine together.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use clap::Args;
use tokio::sync::watch;

use crate::config::{Config, Override, Sources};
use crate::engine::{Engine, Observer, Parts, Process};
use crate::lock::{Local, Locks, ZooKeeper};
use crate::spark::Account;
use crate::storage::SparkStorage;
use crate::wire::{Backend, tls};

pub(super) type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Args)]
pub(super) struct ConfigFile {
    /// A YAML file of settings. SPARK_DML_PROXY_<KEY> sets any one of them
    #[arg(long, value_name = "FILE", env = "SPARK_DML_PROXY_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    /// `flags` pairs each setting's key with the value of its flag. A flag is named after the key's first part.
    pub(super) fn with<const N: usize>(self, flags: [(&str, Option<String>); N]) -> Sources {
        let mut overrides = Override::from_environment(|name| std::env::var(name).ok());
        overrides.extend(flags.into_iter().filter_map(|(key, value)| {
            Some(Override { origin: format!("--{}", key.split('.').next()?), key: key.into(), value: value? })
        }));
        Sources { file: self.config, overrides }
    }
}

/// The settings, with the certificates that they name.
pub(super) struct Loaded {
    pub config: Config,
    pub acceptor: Option<tls::Acceptor>,
    pub connector: Option<tls::Connector>,
}

pub(super) fn load(sources: &Sources) -> Outcome<Loaded> {
    let config = sources.load()?;
    for server in config.zookeeper.servers.iter().filter(|_| config.zookeeper.tls.enabled) {
        tls::Connector::for_zookeeper(&config.zookeeper.tls, server)?;
    }
    Ok(Loaded {
        acceptor: tls::Acceptor::load(&config.tls)?,
        connector: tls::Connector::load(&config)?,
        config,
    })
}

pub(super) async fn engine(
    config: watch::Receiver<Arc<Config>>,
    backend: &Backend,
    observer: Arc<dyn Observer>,
) -> Engine {
    let settings = config.borrow().clone();
    let locks: Arc<dyn Locks> = match settings.zookeeper.servers.is_empty() {
        true => Arc::new(Local::default()),
        false => Arc::new(ZooKeeper::join(&settings.zookeeper).await),
    };
    let login = Arc::new(Account::new(backend, &settings));
    Engine::new(Parts {
        config,
        locks,
        storage: Arc::new(SparkStorage),
        login,
        process: Process::current(),
        observer,
        now: Arc::new(SystemTime::now),
    })
}
