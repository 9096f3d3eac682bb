//! TLS towards clients, Spark, ZooKeeper and buckets.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_rustls::rustls::client::WantsClientCert;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Channel, Error};
use crate::config::{self, Address, Config};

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

/// For the ZooKeeper client, which uses the process's provider and panics if none was chosen.
pub fn install_provider() {
    let _ = Arc::unwrap_or_clone(provider()).install_default();
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Unusable> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(items) if items.is_empty() => {
            Err(unusable(key, format!("{} has no certificate in PEM", path.display())))
        }
        items => items.map_err(|error| unusable(key, format!("{}: {error}", path.display()))),
    }
}

fn private_key(key: &str, path: &Path) -> Result<PrivateKeyDer<'static>, Unusable> {
    PrivateKeyDer::from_pem_file(path).map_err(|error| {
        unusable(key, format!("{} gives no unencrypted key in PEM: {error}", path.display()))
    })
}

/// The authorities in the file `ca`, or else the system's.
fn authorities(key: &str, ca: Option<&Path>) -> Result<RootCertStore, Unusable> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca {
        Some(path) => certificates(key, path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(roots)
}

fn client(key: &str, roots: RootCertStore) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Unusable> {
    let client = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    Ok(client.map_err(|error| unusable(key, error))?.with_root_certificates(roots))
}

fn trusting(key: &str, ca: Option<&Path>) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Unusable> {
    match authorities(key, ca)? {
        roots if roots.is_empty() => Err(unusable(key, "no authority to trust was found")),
        roots => client(key, roots),
    }
}

/// For a client that may need no TLS at all, and so no authority.
pub fn for_https(key: &str, ca: Option<&Path>) -> Result<ClientConfig, Unusable> {
    Ok(client(key, authorities(key, ca)?)?.with_no_client_auth())
}

#[derive(Clone)]
pub struct Acceptor(TlsAcceptor);

impl Acceptor {
    /// `None` if clients do without TLS.
    pub fn load(config: &config::Tls) -> Result<Option<Self>, Unusable> {
        let (Some(chain), Some(path)) = (&config.certificate, &config.key) else { return Ok(None) };
        let chain = certificates("tls.certificate", chain)?;
        let key = private_key("tls.key", path)?;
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
        let client = trusting("backend_tls.ca", tls.ca.as_deref())?.with_no_client_auth();
        let name = tls.server_name.as_deref().unwrap_or(config.backend.host()).to_owned();
        let name = name.try_into().map_err(|error| unusable("backend_tls.server_name", error))?;
        Ok(Some(Self { connector: Arc::new(client).into(), name }))
    }

    /// The ZooKeeper client makes its own connections. This connector only checks the settings and explains failures.
    pub fn for_zookeeper(tls: &config::ZooKeeperTls, server: &Address) -> Result<Self, Unusable> {
        const KEY: &str = "zookeeper.tls.key";
        let client = trusting("zookeeper.tls.ca", tls.ca.as_deref())?;
        let client = match (&tls.certificate, &tls.key) {
            (Some(chain), Some(key)) => client
                .with_client_auth_cert(
                    certificates("zookeeper.tls.certificate", chain)?,
                    private_key(KEY, key)?,
                )
                .map_err(|error| {
                    unusable(KEY, format!("does not suit zookeeper.tls.certificate: {error}"))
                })?,
            _ => client.with_no_client_auth(),
        };
        let name =
            server.host().to_owned().try_into().map_err(|error| unusable("zookeeper.servers", error))?;
        Ok(Self { connector: Arc::new(client).into(), name })
    }

    /// Why `server` refuses TLS with this connector. If the server accepts, this waits until the server hangs up.
    pub async fn refusal_by(&self, server: &Address) -> Option<io::Error> {
        let socket = TcpStream::connect(server.as_str()).await.ok()?;
        match self.connector.connect(self.name.clone(), socket).await {
            // In TLS 1.3 a server refuses the client's certificate only after the handshake.
            Ok(mut stream) => {
                stream.read_u8().await.err().filter(|error| error.kind() == io::ErrorKind::InvalidData)
            }
            Err(error) => Some(error),
        }
    }

    pub(super) async fn connect(&self, spark: Channel) -> Result<Channel, Error> {
        Ok(Channel::over(
            self.connector.connect(self.name.clone(), spark.into_io()).await.map_err(Error::Tls)?,
        ))
    }
}
