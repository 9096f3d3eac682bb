//! Reloading on SIGHUP.

use std::sync::Arc;

use tokio::signal::unix::Signal;
use tokio::sync::watch;

use super::setup::Outcome;
use crate::config::{Config, Sources};
use crate::proxy::Proxy;
use crate::telemetry::{Logging, METRICS};
use crate::wire::tls;

pub(super) struct Reloader {
    pub sources: Sources,
    pub config: watch::Sender<Arc<Config>>,
    pub logging: Logging,
    pub proxy: Arc<Proxy>,
}

impl Reloader {
    pub async fn run(self, mut hangups: Signal) {
        while hangups.recv().await.is_some() {
            let outcome = self.reload();
            METRICS.count_reload(outcome.is_ok());
            match outcome {
                Ok(()) => {
                    tracing::info!("reloaded the guards, the admin users, the certificates and the log level")
                }
                Err(error) => tracing::error!(%error, "kept the old settings"),
            }
        }
    }

    fn reload(&self) -> Outcome {
        let read = self.sources.load()?;
        let wanted = read.settings();
        let mut config = Config::clone(&self.config.borrow());
        let has_new_password = read.secrets() != config.secrets();
        // A file that is caught empty while it is being written must not open the port to plain text.
        if (read.tls.key.is_some(), read.backend_tls.enabled)
            != (config.tls.key.is_some(), config.backend_tls.enabled)
        {
            return Err("turning TLS on or off takes a restart".into());
        }
        config.guards = read.guards;
        config.admin_users = read.admin_users;
        config.log.level = read.log.level;
        config.tls = read.tls;
        config.backend_tls = read.backend_tls;
        let acceptor = tls::Acceptor::load(&config.tls)?;
        let connector = tls::Connector::load(&config)?;
        self.logging.set_level(config.log.level);
        for (key, _) in config.settings().into_iter().filter(|(key, value)| wanted.get(key) != Some(value)) {
            tracing::warn!("{key} has changed, which takes a restart");
        }
        if has_new_password {
            tracing::warn!("a password has changed, which takes a restart");
        }
        *self.proxy.tls.lock() = acceptor;
        self.proxy.backend.set_tls(connector);
        self.config.send_replace(Arc::new(config));
        Ok(())
    }
}
