//! The task that keeps a replica and the shared document in step.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, sleep_until, timeout};
use zookeeper_client::{Client, CreateMode, Error, OneshotWatcher};

use super::document::{Document, Member};
use super::replica::{Moment, Replica};
use super::shared::Shared;
use super::{ensemble, proposal, stored};
use crate::config;

const RETRY: Duration = Duration::from_millis(200);
const HEARTBEATS_PER_TIMEOUT: u32 = 10;

pub(super) async fn keep_in_step(shared: Arc<Shared>, config: config::ZooKeeper) {
    let mut reported = None;
    while !shared.leaving.is_cancelled() {
        let outcome = async {
            let session = timeout(config.session_timeout, Session::open(&shared, &config)).await;
            let mut session = match session.unwrap_or(Err(Error::Timeout)) {
                Ok(session) => session,
                Err(error) => return Err(ensemble::diagnose(&config, error).await),
            };
            tracing::info!(timeout = ?session.client.session_timeout(), "connected to ZooKeeper");
            session.run(&mut reported).await
        };
        let outcome = outcome.await;
        shared.change(None, Replica::end_session);
        if let Err(error) = outcome {
            if reported.replace(error.to_string()) != reported {
                tracing::error!(%error, "no ZooKeeper session; statements on tables fail until there is one");
            }
            sleep(RETRY).await;
        }
    }
}

struct Session<'a> {
    shared: &'a Shared,
    client: Client,
    member: Member,
    document: String,
    members: String,
    own_node: String,
    /// When the last accepted heartbeat was sent.
    last_heartbeat: Moment,
    /// The ensemble's leader has seen this session alive at about this time, or later.
    heard: Moment,
}

impl<'a> Session<'a> {
    async fn open(shared: &'a Shared, config: &config::ZooKeeper) -> Result<Self, Error> {
        let began = Moment::now();
        let client = ensemble::connect(config).await?;
        let rights = ensemble::rights(config);
        let document = format!("{}/locks", config.path);
        let members = format!("{}/members", config.path);
        let lasting = CreateMode::Persistent.with_acls(rights);
        client.mkdir(&members, &lasting).await?;
        match client.create(&document, &stored::write(&Document::default()), &lasting).await {
            Ok(_) | Err(Error::NodeExists) => {}
            Err(error) => return Err(error),
        }
        let member = client.session_id().0;
        let own_node = format!("{members}/{member}");
        client.create(&own_node, b"", &CreateMode::Ephemeral.with_acls(rights)).await?;
        Ok(Self { shared, client, member, document, members, own_node, last_heartbeat: began, heard: began })
    }

    /// Returns `Ok` after leaving.
    async fn run(&mut self, reported: &mut Option<String>) -> Result<(), Error> {
        loop {
            let is_leaving = self.shared.leaving.is_cancelled();
            match timeout(self.client.session_timeout(), self.round()).await.unwrap_or(Err(Error::Timeout)) {
                Ok(_) if is_leaving => {
                    return self.client.delete(&self.own_node, None).await;
                }
                Ok([document, members]) => {
                    *reported = None;
                    tokio::select! {
                        _ = document.changed() => {}
                        _ = members.changed() => {}
                        () = self.shared.wake.notified() => {}
                        () = self.shared.leaving.cancelled() => {}
                        () = sleep_until(self.next_heartbeat().0) => {}
                    }
                }
                Err(Error::BadVersion) => {}
                // A broken connection is a custom error. The client moves to another server by itself.
                Err(Error::ConnectionLoss | Error::Timeout | Error::Throttled | Error::Custom(_))
                    if !self.client.state().is_terminated() =>
                {
                    sleep(RETRY).await
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn next_heartbeat(&self) -> Moment {
        self.last_heartbeat.after(self.client.session_timeout() / HEARTBEATS_PER_TIMEOUT)
    }

    /// A heartbeat is a write, because only a write needs a quorum: a leader that is cut off still answers reads and
    /// `sync`. Nobody watches this node's data, so the write wakes no other proxy.
    async fn heartbeat(&mut self) -> Result<(), Error> {
        let sent = Moment::now();
        // A follower tells the leader of live sessions only with its next ping. Until then the session's timeout still
        // runs from the previous heartbeat, so after a gap it takes two heartbeats to renew the lease.
        let is_steady = self.last_heartbeat.after(self.client.session_timeout() / 4).is_ahead();
        self.client.set_data(&self.own_node, b"", None).await?;
        self.heard = if is_steady { sent } else { self.last_heartbeat };
        self.last_heartbeat = sent;
        Ok(())
    }

    /// Reads the document, and writes it if this proxy has anything to add.
    async fn round(&mut self) -> Result<[OneshotWatcher; 2], Error> {
        if !self.next_heartbeat().is_ahead() {
            self.heartbeat().await?;
        }
        // Read the document before the members: a member's node is made before the document names it, so no live member
        // is taken for dead.
        let read = self.client.get_and_watch_data(&self.document);
        let listed = self.client.list_and_watch_children(&self.members);
        let (bytes, stat, document) = read.await?;
        let (names, members) = listed.await?;
        let alive: BTreeSet<Member> = names.iter().filter_map(|name| name.parse().ok()).collect();
        if !alive.contains(&self.member) {
            return Err(Error::SessionExpired);
        }
        let unknown = || {
            Error::UnexpectedError(format!("{} has a format that this version does not know", self.document))
        };
        self.see(stored::read(&bytes).ok_or_else(unknown)?)?;
        let proposed = proposal::make(&self.shared.replica.lock(), self.member, &alive);
        if let Some(next) = proposed {
            self.client.set_data(&self.document, &stored::write(&next), Some(stat.version)).await?;
            self.see(next)?;
        }
        Ok([document, members])
    }

    /// The lease lasts half of the session's timeout. The other half is the margin for a statement that is just being
    /// sent.
    fn see(&self, document: Document) -> Result<(), Error> {
        let sure_until = self.heard.after(self.client.session_timeout() / 2);
        let is_member = self.shared.replica.lock().see(document, self.member, sure_until);
        self.shared.changes.send_replace(());
        if is_member { Ok(()) } else { Err(Error::SessionExpired) }
    }
}
