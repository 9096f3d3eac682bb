//! Sends each statement on its way: to the rewrite engine, or to Spark under a hold.

use std::sync::Arc;

use super::arrival::{Arrival, Handled};
use super::order::SessionLock;
use super::session::ClientSession;
use super::{Call, Calls, Outcome, Proxy, admit, audit, emulate, layer};
use crate::rewrite::{self, Failure, Job, Kind, Routed};
use crate::spark::{self, Remote, syntax, variables};
use crate::sql::{Access, Grammar, depends_on_variables, is_dml};
use crate::wire::{Handle, Method, Request};

/// Reading more text than this would keep other clients' calls waiting.
const LONG_TEXT: usize = 256 << 10;

/// The text of a call's statement, or of one that takes the same hold.
pub(super) fn claim(_: &Proxy, request: &Request) -> Option<String> {
    match request.method {
        Method::ExecuteStatement => Some(String::from_utf8_lossy(request.statement()?).into_owned()),
        Method::GetTables | Method::GetColumns => Some("SHOW TABLES".into()),
        _ => None,
    }
}

pub(super) async fn dispatch(proxy: Arc<Proxy>, text: String, call: Call, next: Calls) -> Outcome {
    proxy.check_running()?;
    let session = match call.request.handle() {
        Some(handle) => session(&proxy, &call, handle).await?,
        None => None,
    };
    // Spark does not know the session either, and says so in its own words.
    let Some(session) = session else { return layer::pass(&next, call).await };
    let most = proxy.engine.config().limits.max_open_operations.get();
    if proxy.registry.open_operations(&session.handle) >= most {
        let message = format!(
            "The session has {most} open operations, the limit that limits.max_open_operations sets. Close some."
        );
        return Err(Failure::new(Kind::Rejected, "54000", message));
    }
    let arrival = Arrival::new(proxy, call, next, session);
    arrival.clone().answer(async move { handle(&arrival, text).await }).await
}

async fn handle(arrival: &Arrival, text: String) -> Result<Handled, Failure> {
    let order = &arrival.session.order;
    let judged = async {
        let place = arrival.after_earlier(order.arrivals.clone().lock_owned(), ()).await?;
        Ok((judge(arrival, &text).await?, place))
    };
    match judged.await {
        Ok(((Verdict::Relay { access, resolved }, session_lock), place)) => {
            let text = resolved.unwrap_or(text);
            admit::relay(arrival, session_lock, place, access, text).await.map(Handled::Relayed)
        }
        Ok(((Verdict::Emulate(job), _session_lock), place)) => emulate::run(arrival, place, text, job).await,
        Ok(((Verdict::Refuse(failure), _), _)) => emulate::refuse(arrival, text, failure).await,
        Err(failure) if is_dml(&text) => emulate::refuse(arrival, text, failure).await,
        Err(failure) => Err(audit::count_relayed(&arrival.call.request, "other", failure)),
    }
}

enum Verdict {
    Relay { access: Access, resolved: Option<String> },
    Emulate(Job),
    Refuse(Failure),
}

/// A statement's meaning depends on its session, so this is done under a lock that keeps that as it is.
async fn judge(arrival: &Arrival, text: &str) -> Result<(Verdict, SessionLock), Failure> {
    let classify = || (!is_dml(text) && !depends_on_variables(text)).then(|| Access::of(text));
    let plain = if text.len() > LONG_TEXT { tokio::task::block_in_place(classify) } else { classify() };
    let mut changes_session = plain.as_ref().is_some_and(|access| access.changes_session);
    loop {
        let lock = arrival.after_earlier(arrival.session.order.lock(changes_session), ()).await?;
        let verdict = match &plain {
            Some(access) => Verdict::Relay { access: access.clone(), resolved: None },
            None => ask_spark(arrival, text).await?,
        };
        let verdict = without_mistakes(arrival, verdict, text).await?;
        changes_session = matches!(&verdict, Verdict::Relay { access, .. } if access.changes_session);
        if lock.is_exclusive() || !changes_session {
            return Ok((verdict, lock));
        }
    }
}

async fn ask_spark(arrival: &Arrival, text: &str) -> Result<Verdict, Failure> {
    let (session, call) = (arrival.session.over(&arrival.call.client.link), &arrival.call);
    let resolved = match variables::resolve(&session, text).await {
        Ok(resolved) => resolved,
        Err(spark::Error::Refused(_)) if !is_dml(text) => {
            return Ok(Verdict::Relay { access: Access::of_script(), resolved: None });
        }
        Err(error) => return Err(Failure::from(error).unchanged()),
    };
    if !is_dml(&resolved) {
        return Ok(Verdict::Relay { access: Access::of(&resolved), resolved: Some(resolved.into()) });
    }
    let longest = arrival.proxy.engine.config().limits.max_statement_length;
    Ok(match rewrite::route(&session, &resolved, longest).await {
        Ok(Routed::Relay(access, resolved)) => Verdict::Relay { access, resolved: Some(resolved) },
        Ok(Routed::Emulate(_)) if call.request.statement() != Some(text.as_bytes()) => {
            Verdict::Refuse(Failure::new(Kind::Rejected, "22021", "The statement is not UTF-8.").unchanged())
        }
        Ok(Routed::Emulate(job)) => Verdict::Emulate(job),
        Err(failure) => Verdict::Refuse(failure),
    })
}

/// An unknown command takes turns with every write, so a typo must not be taken for one.
async fn without_mistakes(arrival: &Arrival, verdict: Verdict, text: &str) -> Result<Verdict, Failure> {
    let Verdict::Relay { access, resolved } = &verdict else { return Ok(verdict) };
    let (session, text) =
        (arrival.session.over(&arrival.call.client.link), resolved.as_deref().unwrap_or(text));
    if access.grammar != Grammar::Explainable && syntax::is_invalid(&session, text, access.grammar).await? {
        return Ok(Verdict::Relay { access: Access::default(), resolved: None });
    }
    Ok(verdict)
}

/// A session may have been opened on a connection that has ended, or straight at Spark.
async fn session(proxy: &Proxy, call: &Call, handle: Handle) -> Result<Option<Arc<ClientSession>>, Failure> {
    if let Some(known) = proxy.registry.session(&handle) {
        return Ok(Some(known));
    }
    call.client.link.vouch().await?;
    match Remote::new(call.client.link.clone(), handle).is_columnar().await {
        Ok(columnar) => {
            Ok(Some(proxy.registry.open_session(ClientSession::new(handle, &call.client, None, columnar, 0))))
        }
        Err(spark::Error::Refused(refusal)) if refusal.message.contains("Invalid SessionHandle") => Ok(None),
        Err(error) => Err(error.into()),
    }
}
