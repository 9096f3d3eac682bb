//! Lets a relayed statement through to Spark, at once or when its turn has come.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::operation::{Operation, State};
use super::relayed::{Phase, Relayed};
use super::session::{ClientSession, SessionTurn};
use super::tracking::pass_and_read;
use super::{Call, Calls, Outcome, Proxy, chase, layer};
use crate::lock::{Hold, Standing, decided};
use crate::rewrite::{Engine, Failure, Kind, Observer, Step};
use crate::sql::{Access, Reads};
use crate::wire::{Link, Reply, Response, Status, answers};

const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub(super) async fn relay(
    proxy: Arc<Proxy>,
    call: Call,
    next: Calls,
    session: Arc<ClientSession>,
    access: Access,
    text: String,
) -> Outcome {
    if access == Access::default() {
        return layer::pass(&next, call).await;
    }
    let turn = match access.changes_session.then(|| session.try_turn()) {
        None => None,
        Some(Some(turn)) => Some(turn),
        Some(None) => {
            let turn = session.queue_for_turn().await;
            let (owner, link) = (proxy.clone(), call.client.link.clone());
            let enter = move |operation: Arc<Operation>| async move {
                let turn = await_turn(turn, &operation, &owner.engine).await?;
                Ok(Pass::new(&owner, operation.session.clone(), link, access, text, turn))
            };
            return defer(proxy, call, next, session, |operation| enter(operation).boxed()).await;
        }
    };
    let pass = Pass::new(&proxy, session.clone(), call.client.link.clone(), access, text, turn);
    if pass.is_clear().await {
        return Ok(pass.send(call, next).await?.0);
    }
    defer(proxy, call, next, session, |_| async { Ok(pass) }.boxed()).await
}

/// A rewrite depends on its session's settings and names, so nothing may change those meanwhile.
pub(super) async fn await_turn(
    mut turn: BoxFuture<'static, Option<SessionTurn>>,
    operation: &Operation,
    engine: &Engine,
) -> Result<Option<SessionTurn>, Failure> {
    if let Some(turn) = (&mut turn).now_or_never() {
        return Ok(turn);
    }
    operation.note(Step::Lock, "waiting for an earlier statement of this session");
    let message = "Timed out waiting for an earlier statement of this session. Nothing was changed.";
    tokio::select! {
        turn = timeout(engine.config().locks.wait_timeout, turn) => turn.map_err(|_| Failure::new(Kind::TimedOut, "55P03", message)),
        () = operation.stopped() => Err(Failure::cancelled()),
    }
}

/// Waits under a handle of the proxy's own, so that the client can read the log and cancel.
async fn defer(
    proxy: Arc<Proxy>,
    call: Call,
    next: Calls,
    session: Arc<ClientSession>,
    enter: impl FnOnce(Arc<Operation>) -> BoxFuture<'static, Result<Pass, Failure>>,
) -> Outcome {
    call.client.link.vouch().await?;
    let (reply_to, reply) = oneshot::channel();
    let (engine, sent) = (proxy.engine.clone(), call.clone());
    let operation = Operation::spawn(&proxy, &call, session, None, |operation| {
        let entered = enter(operation.clone());
        async move {
            let pass = entered.await?;
            if !pass.is_clear().await {
                engine.acquire(&*pass.hold, operation.context()).await?;
            }
            if operation.is_stopped() {
                return Err(Failure::cancelled());
            }
            // A shutdown waits for every operation, and a synchronous read could last for hours.
            let (stopping, only_reads) = (pass.proxy.stopping.clone(), pass.relayed.access.writes.is_empty());
            let (reply, response) = tokio::select! {
                biased;
                sent = pass.send(sent, next) => sent?,
                () = stopping.cancelled(), if only_reads => return Err(Failure::cancelled()),
            };
            let _ = reply_to.send(reply);
            handed_over(&response)
        }
    });
    if call.request.is_async() {
        return Ok(Reply::Whole(answers::started(&call.request, &operation.handle, None)));
    }
    let state = operation.ended().await;
    proxy.registry.remove_own(&operation);
    reply.await.map_err(|_| state.into_failure())
}

fn handed_over(response: &Response) -> Result<State, Failure> {
    match (response.status(), response.operation()) {
        (Status::Success, Some(operation)) => Ok(State::HandedOver(operation.id)),
        (Status::Error { sql_state, message }, _) => {
            Err(Failure::new(Kind::Failed, sql_state.unwrap_or("HY000"), message))
        }
        _ => Err(Failure::new(Kind::Failed, "HY000", "Spark started no operation.")),
    }
}

/// A relayed statement on its way to Spark. Dropped before it gets there, it leaves the queue.
struct Pass {
    proxy: Arc<Proxy>,
    relayed: Arc<Relayed>,
    hold: Arc<dyn Hold>,
    _turn: Option<SessionTurn>,
}

impl Pass {
    fn new(
        proxy: &Arc<Proxy>,
        session: Arc<ClientSession>,
        link: Link,
        access: Access,
        text: String,
        turn: Option<SessionTurn>,
    ) -> Self {
        if access.changes_session {
            session.note_change();
        }
        let (relayed, hold) = Relayed::enter(proxy.engine.locks(), session, link, access, text);
        proxy.registry.add_relayed(&relayed);
        Self { proxy: proxy.clone(), relayed, hold, _turn: turn }
    }

    async fn is_clear(&self) -> bool {
        if decided(&*self.hold).await == Standing::Granted {
            return true;
        }
        Box::pin(chase::narrow(&self.relayed, &self.relayed.link)).await;
        decided(&*self.hold).await == Standing::Granted
    }

    async fn send(self, call: Call, next: Calls) -> Result<(Reply, Response), Failure> {
        let Relayed { session, link, access, .. } = &*self.relayed;
        if access.reads != Reads::Nothing || !access.writes.is_empty() {
            session.catch_up(self.proxy.engine.locks(), link).await?;
        }
        self.proxy.check_running()?;
        if !self.hold.is_kept() {
            return Err(Failure::unlocked());
        }
        self.relayed.set_phase(Phase::Sent);
        let (is_async, query_timeout) = (call.request.is_async(), call.request.query_timeout());
        let (reply, response) = match pass_and_read(next, call).await {
            Err(failure)
                if failure.kind == Kind::Unavailable && link.is_http() && !access.writes.is_empty() =>
            {
                return Err(self.abandon(&failure, query_timeout));
            }
            sent => sent?,
        };
        if !is_async {
            self.relayed.check_hold()?;
        }
        self.relayed.started(&self.proxy.registry, &response, is_async);
        Ok((reply, response))
    }

    /// For a write whose HTTP call failed. Spark may be running it, under a handle that nobody
    /// knows, so it keeps its hold until Spark is seen to be down or a timeout has passed.
    fn abandon(&self, cause: &Failure, query_timeout: Option<u64>) -> Failure {
        let (proxy, hold) = (self.proxy.clone(), self.hold.clone());
        let longest = proxy.engine.config().locks.wait_timeout;
        let term =
            query_timeout.map_or(longest, |seconds| longest.min(Duration::from_secs(seconds)) + LOOK_AGAIN);
        tokio::spawn(timeout(term, async move {
            while !proxy.backend.is_down().await {
                sleep(LOOK_AGAIN).await;
            }
            drop(hold);
        }));
        let message = format!(
            "{cause} The statement may have run, or may still: read the table before you send it again."
        );
        Failure::new(Kind::Unavailable, "40003", message)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if self.relayed.operation().is_none() {
            self.proxy.registry.release(&self.relayed);
        }
    }
}
