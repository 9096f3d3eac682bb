//! The admin port: read-only HTTP, for probes and for operators.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::accept;
use crate::lock::{Fence, TableFault};
use crate::proxy::Proxy;
use crate::proxy::overview::{self, Entry, Role};
use crate::telemetry::METRICS;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIME: Duration = Duration::from_secs(15);
const PROBE_TIME: Duration = Duration::from_secs(2);

pub async fn serve(proxy: Arc<Proxy>, port: TcpListener) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (stream, _) = accept::next(&port).await;
        let proxy = proxy.clone();
        tokio::spawn(async move {
            let service = service_fn(|request: hyper::Request<_>| {
                let proxy = &proxy;
                let (head, _) = request.into_parts();
                async move { Ok::<_, Infallible>(respond(proxy, &head.method, head.uri.path()).await) }
            });
            let connection =
                http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            let _ = timeout(CONNECTION_TIME, connection).await;
            drop(slot);
        });
    }
}

async fn respond(proxy: &Proxy, method: &Method, path: &str) -> Response<String> {
    let line = |status, text: &str| (status, "text/plain", format!("{text}\n"));
    let (status, kind, body) = match path {
        _ if method != Method::GET && method != Method::HEAD => {
            line(StatusCode::METHOD_NOT_ALLOWED, "read-only")
        }
        "/livez" => line(StatusCode::OK, "alive"),
        "/readyz" => match why_not_ready(proxy).await {
            Some(why) => line(StatusCode::SERVICE_UNAVAILABLE, why),
            None => line(StatusCode::OK, "ready"),
        },
        "/metrics" => (StatusCode::OK, prometheus::TEXT_FORMAT, metrics(proxy).await),
        "/operations" => (StatusCode::OK, "application/json", format!("{:#}\n", operations(proxy))),
        _ => line(StatusCode::NOT_FOUND, "not found; try /livez, /readyz, /metrics or /operations"),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

async fn why_not_ready(proxy: &Proxy) -> Option<&'static str> {
    if proxy.stopping.is_cancelled() {
        Some("stopping")
    } else if !proxy.engine.locks().is_available() {
        Some("ZooKeeper cannot be reached")
    } else if !matches!(timeout(PROBE_TIME, proxy.backend.connect()).await, Ok(Ok(_))) {
        Some("Spark cannot be reached")
    } else {
        (!proxy.engine.wants_clients()).then_some("the search for stages is not over")
    }
}

async fn metrics(proxy: &Proxy) -> String {
    METRICS.ready.set(why_not_ready(proxy).await.is_none().into());
    let faults = proxy.engine.locks().faults();
    let unfinished = faults.iter().filter(|(_, fault)| *fault == TableFault::Unfinished).count();
    METRICS.unfinished_tables.set(unfinished as i64);
    METRICS.fenced_tables.set((faults.len() - unfinished) as i64);
    METRICS.render()
}

/// The JSON has no handle, and nothing from a statement but its kind and its table.
fn operations(proxy: &Proxy) -> Value {
    let entries = overview::entries(proxy);
    let mut fences = Vec::new();
    let mut unfinished = Vec::new();
    let all = |role| Vec::from_iter(entries.iter().filter(|entry| entry.role == role).map(entry));
    for (table, fault) in proxy.engine.locks().faults() {
        match fault {
            TableFault::Unfinished => unfinished.push(table.to_string()),
            TableFault::Fenced(Fence { reason, retryable }) => {
                // Spark's own words may quote a row.
                let reason = if retryable { "Spark refused a step of the recovery.".into() } else { reason };
                fences.push(json!({"table": table.to_string(), "reason": reason, "retried": retryable}));
            }
        }
    }
    json!({
        "rewrites": all(Role::Rewrite),
        "transactions": all(Role::Transaction),
        "waiters": all(Role::Waiter),
        "readers": all(Role::Reader),
        "writers": all(Role::Writer),
        "fences": fences,
        "unfinished": unfinished,
    })
}

fn entry(entry: &Entry) -> Value {
    let extent = entry.extent.as_ref();
    let written = extent.and_then(|extent| extent.written);
    json!({
        "id": entry.id,
        "user": entry.user,
        "client": entry.client.to_string(),
        "kind": entry.kind,
        "table": entry.table,
        "step": entry.step,
        "progress": entry.progress,
        "waits_for": entry.waits_for.first().map(ToString::to_string),
        "transaction": entry.transaction,
        "method": extent.map(|extent| extent.method.label()),
        "files_replaced": extent.map(|extent| extent.replaced.files),
        "bytes_replaced": extent.map(|extent| extent.replaced.bytes),
        "files_written": written.map(|written| written.files),
        "bytes_written": written.map(|written| written.bytes),
        "seconds": entry.age.as_secs(),
    })
}
