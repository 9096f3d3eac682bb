//! The one place where a failure becomes a reply.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::inner::Inner;
use crate::error::FailureKind;
use crate::proxy::Proxy;
use crate::proxy::call::Call;
use crate::wire::{Reply, answers};

pub fn call<S: Inner>(
    proxy: &Arc<Proxy>,
    call: Call,
    inner: &mut S,
) -> BoxFuture<'static, Result<Reply, Infallible>> {
    let proxy = proxy.clone();
    let client = call.client.clone();
    let request = call.request.header_only();
    let reply = inner.call(call).map(move |outcome| {
        outcome.or_else(|failure| {
            if failure.kind == FailureKind::Unavailable {
                proxy.engine.spark_went_away();
                client.has_lost_spark.store(client.link.has_failed(), Ordering::Relaxed);
            }
            Ok(Reply::Whole(answers::error(&request, &failure.sql_state, &failure.message)))
        })
    });
    reply.boxed()
}
