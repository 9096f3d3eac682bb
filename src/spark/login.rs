//! Sessions of the proxy's own, for recovery. They never run a client's SQL.

use async_trait::async_trait;

use super::remote::checked;
use super::{Error, Remote, Session};
use crate::config::{Recovery, Secret};
use crate::wire::{self, Backend, calls};

#[async_trait]
pub trait Login: Send + Sync {
    /// [`Error::Lost`] if Spark cannot be reached, [`Error::Refused`] if it turns the login down.
    async fn open(&self) -> Result<Box<dyn Session>, Error>;
}

/// A user name and password for a Thrift server.
pub struct Account {
    pub backend: Backend,
    pub config: Recovery,
}

#[async_trait]
impl Login for Account {
    async fn open(&self) -> Result<Box<dyn Session>, Error> {
        let Recovery { user, password, http_path, .. } = &self.config;
        // Spark refuses an empty password even where it checks none.
        let password = password.as_ref().map_or("anonymous", Secret::reveal);
        let opened = async {
            let link = self.backend.log_in(user, password, http_path).await?;
            Ok((link.ask(calls::open_session(user, password)).await?, link))
        };
        let (response, link) = opened.await.map_err(|error| match error {
            wire::Error::Denied(_) => Error::refused(Some("28000"), &error.to_string()),
            other => other.into(),
        })?;
        let session = checked(response)?.session().ok_or_else(|| Error::unexpected("no session"))?;
        let remote = Remote::new(link, session);
        remote.ask_for_plain_results().await?;
        Ok(Box::new(remote))
    }
}
