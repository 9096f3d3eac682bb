//! Sends each statement on its way: to the rewrite engine, or to Spark under a hold.

use std::sync::Arc;

use super::session::ClientSession;
use super::{Call, Calls, Outcome, Proxy, admit, audit, emulate, layer};
use crate::rewrite::{self, Failure, Kind, Routed};
use crate::spark::{self, Remote};
use crate::sql::{Access, may_be_dml};
use crate::telemetry::METRICS;
use crate::wire::{Handle, Method, Reply, Request, Response, Status};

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
    let classify = || (!may_be_dml(&text)).then(|| Access::of(&text));
    let plain = if text.len() > LONG_TEXT { tokio::task::block_in_place(classify) } else { classify() };
    let longest = proxy.engine.config().limits.max_statement_length;
    let (kind, access, text) = match plain {
        Some(access) => ("other", access, text),
        None => match rewrite::route(&session.over(&call.client.link), &text, longest).await {
            Ok(Routed::Relay(access, text)) => (audit::kind_of(&text), access, text),
            Ok(Routed::Emulate(_)) if call.request.statement() != Some(text.as_bytes()) => {
                let message = "The statement is not UTF-8. The table is unchanged.";
                let failure = Failure::new(Kind::Rejected, "22021", message);
                return emulate::start(proxy, call, session, text, Err(failure)).await;
            }
            Ok(Routed::Emulate(job)) => return emulate::start(proxy, call, session, text, Ok(job)).await,
            Err(failure) => return emulate::start(proxy, call, session, text, Err(failure)).await,
        },
    };
    count(kind, call.request.method, admit::relay(proxy, call, next, session, access, text).await)
}

fn count(kind: &'static str, method: Method, outcome: Outcome) -> Outcome {
    let is_accepted =
        |bytes| Response::read(bytes).is_ok_and(|response| response.status() == Status::Success);
    let label = match &outcome {
        _ if method != Method::ExecuteStatement => return outcome,
        Ok(Reply::Whole(bytes)) if is_accepted(bytes) => "ok",
        Ok(_) => Kind::Failed.label(),
        Err(failure) => failure.kind.label(),
    };
    METRICS.count_statement(kind, "relay", label);
    outcome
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
