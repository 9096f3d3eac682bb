//! Sessions of the proxy's own, for recovery. They never run a client's SQL.

use async_trait::async_trait;

use super::remote::checked;
use super::{Error, Remote, Session};
use crate::config::{Config, Secret, UnixPath};
use crate::error::SqlState;
use crate::wire::{self, Backend, Credentials, Principals, calls};

#[async_trait]
pub trait Login: Send + Sync {
    /// [`Error::Lost`] if Spark cannot be reached, [`Error::Refused`] if it turns the login down.
    async fn open(&self) -> Result<Box<dyn Session>, Error>;
}

/// A password or a keytab for a Thrift server.
pub struct Account {
    backend: Backend,
    credentials: Credentials,
    http_path: UnixPath,
}

impl Account {
    pub fn new(backend: &Backend, Config { kerberos, recovery, .. }: &Config) -> Self {
        let credentials = match kerberos.principal.clone().zip(recovery.spark_principal.clone()) {
            Some((own, spark)) => Credentials::Kerberos(Principals { own, spark }),
            None => Credentials::Password {
                user: recovery.user.clone(),
                // Spark refuses an empty password even where it checks none.
                password: recovery.password.as_ref().map_or("anonymous", Secret::reveal).into(),
            },
        };
        Self { backend: backend.clone(), credentials, http_path: recovery.http_path.clone() }
    }
}

#[async_trait]
impl Login for Account {
    async fn open(&self) -> Result<Box<dyn Session>, Error> {
        let request = match &self.credentials {
            Credentials::Password { user, password } => calls::open_session(user, password),
            Credentials::Kerberos(principals) => calls::open_session(&principals.own, ""),
        };
        let opened = async {
            let link = self.backend.log_in(&self.credentials, &self.http_path).await?;
            Ok((link.ask(request).await?, link))
        };
        let (response, link) = opened.await.map_err(|error| {
            if matches!(error, wire::Error::Kerberos(_)) {
                // Recovery logs only the SQLSTATE of a refusal, which would hide the cause.
                tracing::warn!("{error}");
            }
            match error {
                wire::Error::Denied(_) | wire::Error::Kerberos(_) => {
                    Error::refused(Some(SqlState::LoginRefused.as_str()), &error.to_string())
                }
                other => other.into(),
            }
        })?;
        let session = checked(response)?.session().ok_or_else(|| Error::unexpected("no session"))?;
        let remote = Remote::new(link, session);
        remote.ask_for_plain_results().await?;
        Ok(Box::new(remote))
    }
}
