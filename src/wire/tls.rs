//! TLS towards clients and towards Spark.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Channel, Error};
use crate::config::{self, Config};

/// The first byte of a handshake, and of an alert.
pub const HANDSHAKE: u8 = 0x16;
pub(super) const ALERT: u8 = 0x15;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

fn unusable(key: &str, reason: impl Display) -> Unusable {
    Unusable(format!("{key}: {reason}"))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, and neither has Spark's JDK")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Unusable> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(items) if items.is_empty() => {
            Err(unusable(key, format!("{} has no certificate in PEM", path.display())))
        }
        items => items.map_err(|error| unusable(key, format!("{}: {error}", path.display()))),
    }
}

#[derive(Clone)]
pub struct Acceptor(TlsAcceptor);

impl Acceptor {
    /// `None` if clients do without TLS.
    pub fn load(config: &config::Tls) -> Result<Option<Self>, Unusable> {
        let (Some(chain), Some(path)) = (&config.certificate, &config.key) else { return Ok(None) };
        let chain = certificates("tls.certificate", chain)?;
        let key = PrivateKeyDer::from_pem_file(path).map_err(|error| {
            unusable("tls.key", format!("{} gives no unencrypted key in PEM: {error}", path.display()))
        })?;
        let server = ServerConfig::builder_with_provider(provider());
        let server = server.with_safe_default_protocol_versions().map_err(|error| unusable("tls", error))?;
        let server = server.with_no_client_auth().with_single_cert(chain, key);
        let server =
            server.map_err(|error| unusable("tls.key", format!("does not suit tls.certificate: {error}")))?;
        Ok(Some(Self(Arc::new(server).into())))
    }

    pub async fn accept(&self, client: Channel) -> Result<Channel, Error> {
        Ok(Channel::over(self.0.accept(client.into_io()).await.map_err(Error::Tls)?))
    }
}

/// Tells a client that its handshake failed, which is all that can be said without a certificate.
pub async fn decline(mut client: Channel) {
    if client.writer.raw(&[ALERT, 3, 3, 0, 2, 2, 40][..]).await.is_ok() {
        client.linger().await;
    }
}

#[derive(Clone)]
pub struct Connector {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl Connector {
    /// `None` if Spark does without TLS.
    pub fn load(config: &Config) -> Result<Option<Self>, Unusable> {
        let tls = &config.backend_tls;
        if !tls.enabled {
            return Ok(None);
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &tls.ca {
            Some(path) => certificates("backend_tls.ca", path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(unusable("backend_tls.ca", "no authority to trust was found"));
        }
        let name = tls.server_name.as_deref().unwrap_or(config.backend.host()).to_owned();
        let name = name.try_into().map_err(|error| unusable("backend_tls.server_name", error))?;
        let client = ClientConfig::builder_with_provider(provider());
        let client =
            client.with_safe_default_protocol_versions().map_err(|error| unusable("backend_tls", error))?;
        let client = client.with_root_certificates(roots).with_no_client_auth();
        Ok(Some(Self { connector: Arc::new(client).into(), name }))
    }

    pub(super) async fn connect(&self, spark: Channel) -> Result<Channel, Error> {
        Ok(Channel::over(
            self.connector.connect(self.name.clone(), spark.into_io()).await.map_err(Error::Tls)?,
        ))
    }
}
