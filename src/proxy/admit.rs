//! Lets a relayed statement through to Spark, at once or when its turn has come.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::arrival::Arrival;
use super::footprint::{self, Mistakes};
use super::order::SessionLock;
use super::relayed::{Certainty, Relayed};
use super::tracking::pass_and_read;
use super::{Call, audit, chase, refresh};
use crate::lock::{Hold, Standing, decided};
use crate::rewrite::{Failure, Kind};
use crate::spark::Bounds;
use crate::sql::{Access, Reads};
use crate::wire::{Method, OperationState, Response, answers, calls};

const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Returns Spark's reply. `place` keeps later statements of the session behind this one.
pub(super) async fn relay(
    arrival: &Arrival,
    session_lock: SessionLock,
    place: impl Send,
    access: Access,
    text: String,
) -> Result<Bytes, Failure> {
    let (request, kind) = (&arrival.call.request, audit::kind_of(&text));
    let sent = if access == Access::default() {
        drop((session_lock, place));
        pass_and_read(&arrival.next, arrival.call.clone()).await
    } else {
        let admission = Admission::enter(arrival, session_lock, access, text).await;
        drop(place);
        admission.send_in_turn().await
    };
    let (reply, response) = sent.map_err(|failure| audit::count_relayed(request, kind, failure))?;
    audit::count_reply(request, kind, &response);
    Ok(reply)
}

/// A relayed statement on its way to Spark. Dropped before it gets there, it leaves the queue.
struct Admission<'a> {
    arrival: &'a Arrival,
    relayed: Arc<Relayed>,
    hold: Arc<dyn Hold>,
}

impl<'a> Admission<'a> {
    async fn enter(arrival: &'a Arrival, session_lock: SessionLock, access: Access, text: String) -> Self {
        let Arrival { proxy, session, call, .. } = arrival;
        let (registry, link) = (&proxy.registry, call.client.link.clone());
        if access.changes_session {
            chase::before_session_change(registry, &registry.relayed_in(session), &link).await;
        }
        let session = (session.clone(), session_lock);
        let (relayed, hold) = Relayed::enter(registry, proxy.engine.locks(), session, link, access, text);
        Self { arrival, relayed, hold }
    }

    async fn send_in_turn(self) -> Result<(Bytes, Response), Failure> {
        let not_sent = |failure: Failure| if self.relayed.writes() { failure.unchanged() } else { failure };
        self.wait().await.map_err(not_sent)?;
        self.prepare().await.map_err(not_sent)?;
        // A shutdown waits for every operation, and a synchronous read could last for hours.
        let may_be_left = self.arrival.own_operation().is_some() && !self.relayed.writes();
        tokio::select! {
            biased;
            sent = self.send() => sent,
            () = self.arrival.proxy.stopping.cancelled(), if may_be_left => Err(Failure::cancelled()),
        }
    }

    fn touches_tables(&self) -> bool {
        self.relayed.access.reads != Reads::Nothing || self.relayed.writes()
    }

    async fn wait(&self) -> Result<(), Failure> {
        let (Arrival { proxy, session, .. }, link) = (self.arrival, &self.relayed.link);
        if self.touches_tables() && !proxy.engine.has_searched_with_own_login() {
            session.confirm_user(link).await;
        }
        let needs_search = || self.touches_tables() && proxy.engine.needs_search_by(session.user());
        if needs_search() || !self.is_clear().await {
            let operation = self.arrival.operation().await?;
            proxy.engine.acquire(&*self.hold, operation.context()).await?;
        }
        Ok(())
    }

    async fn is_clear(&self) -> bool {
        let (registry, relayed) = (&self.arrival.proxy.registry, &self.relayed);
        let is_granted = async || decided(&*self.hold).await == Standing::Granted;
        for mistakes in [Mistakes::ReadNothing, Mistakes::ReadAnything] {
            if is_granted().await {
                return true;
            }
            Box::pin(footprint::narrow(registry, relayed, &relayed.link, Certainty::Planned, mistakes)).await;
        }
        false
    }

    async fn prepare(&self) -> Result<(), Failure> {
        let proxy = &self.arrival.proxy;
        if self.arrival.own_operation().is_some_and(|operation| operation.is_stopped()) {
            return Err(Failure::cancelled());
        }
        if self.touches_tables() {
            refresh::before(&self.relayed, proxy.engine.locks()).await?;
        }
        proxy.check_running()?;
        if self.hold.is_kept() { Ok(()) } else { Err(Failure::unlocked()) }
    }

    async fn send(&self) -> Result<(Bytes, Response), Failure> {
        let (Arrival { proxy, call, next, .. }, relayed) = (self.arrival, &self.relayed);
        relayed.sending();
        if relayed.access.writes_files && !call.request.is_async() && !relayed.link.is_http() {
            return Box::pin(self.send_and_poll()).await.map_err(|failure| self.lost(failure));
        }
        let (reply, response) =
            pass_and_read(next, call.clone()).await.map_err(|failure| self.lost(failure))?;
        if !call.request.is_async() {
            relayed.check_hold()?;
        }
        relayed.started(&proxy.registry, &response);
        if !call.request.is_async() {
            relayed.saw(&proxy.registry, OperationState::Finished);
        }
        Ok((reply, response))
    }

    /// Runs a synchronous write asynchronously, so that it does not outlive the proxy: see [`super::short_polls`].
    async fn send_and_poll(&self) -> Result<(Bytes, Response), Failure> {
        let (Arrival { proxy, call, next, .. }, relayed) = (self.arrival, &self.relayed);
        let started =
            pass_and_read(next, Call { request: call.request.asynchronous()?, ..call.clone() }).await?;
        relayed.started(&proxy.registry, &started.1);
        let Some(operation) = started.1.operation() else { return Ok(started) };
        let last = relayed.session.over(&relayed.link).last_status(&operation, Bounds::default()).await;
        let last = last.inspect_err(|_| proxy.registry.release(relayed))?;
        let (state, kept) = (last.operation_state(), relayed.check_hold());
        relayed.saw(&proxy.registry, state);
        if state == OperationState::Finished && kept.is_ok() {
            return Ok(started);
        }
        // Its client gets no handle to close.
        proxy.registry.release(relayed);
        relayed.link.ask(calls::on_operation(Method::CloseOperation, &operation)).await?;
        if state == OperationState::Error {
            let (sql_state, trace) = last.operation_error();
            let reply = answers::failed_statement(&call.request, sql_state, trace.unwrap_or_default());
            return Ok((reply.clone(), Response::read(&reply)?));
        }
        // Spark itself would report success.
        let message = "Spark stopped the statement, as it does after a timeout. Read the table before you send it again.";
        kept.and(Err(Failure::new(Kind::TimedOut, "HYT00", message)))
    }

    /// For a call that failed on its way. Over HTTP Spark may be running a write under a handle that nobody
    /// knows, so that keeps its hold until Spark is seen to be down or a timeout has passed.
    fn lost(&self, cause: Failure) -> Failure {
        if cause.sql_state != "08S01" || !self.relayed.writes() {
            return cause;
        }
        let message = format!(
            "{cause} The statement may have run, or may still: read the table before you send it again."
        );
        if !self.relayed.link.is_http() {
            return Failure { message, ..cause };
        }
        let (proxy, hold) = (self.arrival.proxy.clone(), self.hold.clone());
        let (longest, query_timeout) =
            (proxy.engine.config().locks.wait_timeout, self.arrival.call.request.query_timeout());
        let term =
            query_timeout.map_or(longest, |seconds| longest.min(Duration::from_secs(seconds)) + LOOK_AGAIN);
        tokio::spawn(timeout(term, async move {
            while !proxy.backend.is_down().await {
                sleep(LOOK_AGAIN).await;
            }
            drop(hold);
        }));
        Failure::new(Kind::Unavailable, "40003", message)
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        if self.relayed.operation().is_none() {
            self.arrival.proxy.registry.release(&self.relayed);
        }
    }
}
