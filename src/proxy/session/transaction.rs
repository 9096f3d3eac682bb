//! A session's transaction, and the setting by which a proxy that takes the session over learns of it.

use std::sync::Arc;

use tokio::time::Instant;

use super::client_session::{ClientSession, SessionTransaction};
use crate::engine::{Engine, Transaction};
use crate::proxy::call::Client;
use crate::spark::{Error, Settings};
use crate::table::is_id;
use crate::wire::Link;

impl ClientSession {
    /// The key of the setting. It names the session, because with `singleSession` all sessions share one set of
    /// settings.
    fn marker(&self) -> String {
        format!("spark_dml_proxy.transaction.{}", self.handle.fingerprint())
    }

    pub async fn begin(&self, transaction: &Arc<Transaction>, client: &Client) -> Result<(), Error> {
        Settings::assign(&self.over(&client.link), &self.marker(), Some(&transaction.id)).await?;
        self.remember(transaction.clone(), client);
        Ok(())
    }

    /// A failure to clear the setting is harmless: a proxy that takes the session over only asks for a needless
    /// ROLLBACK.
    pub async fn end_transaction(&self, link: &Link) {
        *self.begun.lock() = None;
        Settings::assign(&self.over(link), &self.marker(), None).await.ok();
    }

    /// Looks for a transaction that another proxy began. Over HTTP a session outlives its proxy, and the transaction's
    /// remaining statements must not run as if there were no transaction.
    pub async fn find_lost_transaction(&self, engine: &Engine, client: &Client) -> Result<(), Error> {
        match Settings::effective(&self.over(&client.link), &self.marker()).await {
            Ok(id) if is_id(&id) => self.remember(engine.lost_transaction(&id), client),
            Err(error) if !error.is_refusal() => return Err(error),
            _ => {}
        }
        Ok(())
    }

    fn remember(&self, transaction: Arc<Transaction>, client: &Client) {
        *self.begun.lock() =
            Some(SessionTransaction { transaction, client: client.address, started: Instant::now() });
    }
}
