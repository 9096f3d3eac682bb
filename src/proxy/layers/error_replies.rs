//! The one place where a failure becomes a reply.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tower::Service;

use super::inner::Inner;
use crate::error::FailureKind;
use crate::proxy::Proxy;
use crate::proxy::call::Call;
use crate::wire::{Reply, answers};

#[derive(Clone)]
pub struct ErrorReplies<S> {
    pub proxy: Arc<Proxy>,
    pub inner: S,
}

impl<S: Inner> Service<Call> for ErrorReplies<S> {
    type Response = Reply;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Reply, Infallible>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(cx).map(|_| Ok(()))
    }

    fn call(&mut self, call: Call) -> Self::Future {
        let (proxy, client, request) = (self.proxy.clone(), call.client.clone(), call.request.header_only());
        let reply = self.inner.call(call).map(move |outcome| {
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
}
