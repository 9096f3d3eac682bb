//! Connects and logs in to the ZooKeeper servers, and chooses who may access the nodes.

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use zookeeper_client::{Acls, Client, Connector, Error, SaslOptions, TlsOptions};

use crate::config::{Secret, ZooKeeper, ZooKeeperSasl, ZooKeeperTls};
use crate::wire::tls;

const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(1);

/// A proxy that has an identity makes nodes that only this identity can read or change.
pub(super) fn rights(ZooKeeper { user, sasl, tls, .. }: &ZooKeeper) -> Acls<'static> {
    let has_login = user.is_some() || sasl.user.is_some() || sasl.kerberos_service.is_some();
    if has_login || tls.certificate.is_some() { Acls::creator_all() } else { Acls::anyone_all() }
}

pub(super) async fn connect(config: &ZooKeeper) -> Result<Client, Error> {
    let ZooKeeper { servers, session_timeout, user, password, sasl, tls, .. } = config;
    let mut connector = Client::connector().with_session_timeout(*session_timeout);
    if let Some(user) = user {
        connector = connector.with_auth("digest", format!("{user}:{}", reveal(password)).as_bytes());
    }
    if let Some(user) = &sasl.user {
        connector = connector.with_sasl(SaslOptions::digest_md5(user.clone(), reveal(&sasl.password)));
    }
    if let Some(service) = &sasl.kerberos_service {
        connector = with_kerberos(connector, sasl, service).await?;
    }
    let servers = servers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    match tls.enabled {
        true => connector.with_tls(tls_options(tls)?).secure_connect(&servers).await,
        false => connector.connect(&servers).await,
    }
}

/// The client reports a failed TLS handshake as a timeout. This repeats the handshake to learn why.
pub(super) async fn diagnose(config: &ZooKeeper, error: Error) -> Error {
    if !config.tls.enabled || error != Error::Timeout {
        return error;
    }
    let refusals = config.servers.iter().map(async |server| {
        let connector = tls::Connector::for_zookeeper(&config.tls, server).ok()?;
        let refusal = timeout(DIAGNOSIS_TIMEOUT, connector.refusal_by(server)).await.ok()??;
        Some(failed(format!("TLS with {server} failed: {refusal}")))
    });
    join_all(refusals).await.into_iter().flatten().next().unwrap_or(error)
}

/// The files are read for each session, so a renewed certificate needs no restart.
fn tls_options(config: &ZooKeeperTls) -> Result<TlsOptions, Error> {
    let read = |path: &Path| {
        std::fs::read_to_string(path).map_err(|error| failed(format!("{}: {error}", path.display())))
    };
    tls::install_provider();
    let mut options = TlsOptions::new();
    if let Some(ca) = &config.ca {
        options = options.with_pem_ca(&read(ca)?)?;
    }
    match (&config.certificate, &config.key) {
        (Some(chain), Some(key)) => options.with_pem_identity(&read(chain)?, &read(key)?),
        _ => Ok(options),
    }
}

#[cfg(feature = "kerberos")]
async fn with_kerberos(
    connector: Connector,
    sasl: &ZooKeeperSasl,
    service: &str,
) -> Result<Connector, Error> {
    // The client uses whichever ticket the process has, or else the keytab's first principal. So get the right ticket
    // first.
    crate::wire::kerberos::get_ticket(sasl.principal.clone().unwrap_or_default()).await.map_err(failed)?;
    Ok(connector.with_sasl(SaslOptions::gssapi().with_username(service.to_owned())))
}

#[cfg(not(feature = "kerberos"))]
async fn with_kerberos(_: Connector, _: &ZooKeeperSasl, _: &str) -> Result<Connector, Error> {
    Err(failed(crate::config::NO_KERBEROS))
}

fn reveal(password: &Option<Secret>) -> String {
    password.as_ref().map_or("", Secret::reveal).into()
}

fn failed(reason: impl ToString) -> Error {
    Error::UnexpectedError(reason.to_string())
}
