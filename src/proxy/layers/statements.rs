//! Hands each statement, and each call that lists tables, to [`crate::proxy::dispatch`].

use std::sync::Arc;

use futures_util::future::Either;
use futures_util::{FutureExt, TryFutureExt};

use super::inner::Inner;
use crate::error::{Failure, FailureKind, SqlState};
use crate::proxy::Proxy;
use crate::proxy::call::{Call, Outcome};
use crate::proxy::dispatch::dispatch;
use crate::proxy::session::ClientSession;
use crate::spark::{Reason, Remote};
use crate::telemetry::StatementKind;
use crate::wire::{Handle, Method, Reply};

pub struct Dispatched {
    pub outcome: Outcome,
    /// The kind of a statement that is Spark's to answer.
    pub relayed_as: Option<StatementKind>,
}

impl Dispatched {
    fn no_statement(reply: Reply) -> Self {
        Self { outcome: Ok(reply), relayed_as: None }
    }
}

pub fn call<S: Inner>(
    proxy: &Arc<Proxy>,
    call: Call,
    inner: &mut S,
) -> impl Future<Output = Result<Dispatched, Failure>> + Send + use<S> {
    let text = match (call.request.method, call.request.statement()) {
        (_, Some(statement)) => String::from_utf8_lossy(statement).into_owned(),
        // These calls list tables, so they take the same hold as SHOW TABLES.
        (Method::GetTables | Method::GetColumns, _) => "SHOW TABLES".into(),
        _ => return Either::Right(inner.call(call).map_ok(Dispatched::no_statement)),
    };
    Either::Left(handle(proxy.clone(), text, call, inner.clone()).boxed())
}

async fn handle(
    proxy: Arc<Proxy>,
    text: String,
    call: Call,
    mut inner: impl Inner,
) -> Result<Dispatched, Failure> {
    proxy.check_running()?;
    let session = match call.request.handle() {
        Some(handle) => session(&proxy, &call, handle).await?,
        None => None,
    };
    // Spark does not know the session either, and says so in its own words.
    let Some(session) = session else { return inner.call(call).await.map(Dispatched::no_statement) };
    let most = proxy.engine.config().limits.max_open_operations.get();
    if proxy.sessions.count_operations(&session) + proxy.relayed.count_in(&session) >= most {
        let message = format!(
            "The session has {most} open operations, the limit that limits.max_open_operations sets. Close some."
        );
        return Err(Failure::new(FailureKind::Rejected, SqlState::LimitExceeded, message));
    }
    let is_statement = call.request.method == Method::ExecuteStatement;
    let (outcome, relayed_as) = dispatch(proxy, call, session, text).await;
    Ok(Dispatched { outcome, relayed_as: relayed_as.filter(|_| is_statement) })
}

/// Finds the session, or adopts it: it may have been opened on a connection that has ended, or directly at Spark.
/// `None` if Spark does not know it either.
async fn session(proxy: &Proxy, call: &Call, handle: Handle) -> Result<Option<Arc<ClientSession>>, Failure> {
    if let Some(known) = proxy.sessions.get(&handle) {
        return Ok(Some(known));
    }
    call.client.link.check_login().await?;
    match Remote::new(call.client.link.clone(), handle).is_columnar().await {
        Ok(columnar) => {
            let session = ClientSession::new(handle, &call.client, None, columnar, 0);
            session.find_lost_transaction(&proxy.engine, &call.client).await?;
            Ok(Some(proxy.sessions.add(session)))
        }
        Err(error) if error.is(Reason::UnknownSession) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
