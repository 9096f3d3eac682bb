//! The tower stack that each call passes through. A layer that has no part in a call adds no work to it.

mod error_replies;
mod inner;
mod own_operations;
mod short_polls;
mod statement_metrics;
mod statements;
mod tracking;

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use tower::{Service, ServiceBuilder, service_fn};

use super::Proxy;
use super::call::Call;
use crate::wire::Reply;

/// A service that hands each call to the function `call`, with the service below it.
#[derive(Clone)]
struct Layer<S, F> {
    proxy: Arc<Proxy>,
    inner: S,
    call: F,
}

impl<S, F, Answer, T, E> Service<Call> for Layer<S, F>
where
    F: Fn(&Arc<Proxy>, Call, &mut S) -> Answer,
    Answer: Future<Output = Result<T, E>>,
{
    type Response = T;
    type Error = E;
    type Future = Answer;

    /// Every layer is always ready, because a connection has one call at a time.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Answer {
        (self.call)(&self.proxy, call, &mut self.inner)
    }
}

pub fn stack(
    proxy: &Arc<Proxy>,
) -> impl Service<Call, Response = Reply, Error = Infallible, Future: Send> + Clone + Send + Sync + use<> {
    ServiceBuilder::new()
        .layer_fn(|inner| Layer { proxy: proxy.clone(), inner, call: error_replies::call })
        .layer_fn(|inner| Layer { proxy: proxy.clone(), inner, call: own_operations::call })
        .layer_fn(|inner| Layer { proxy: proxy.clone(), inner, call: tracking::call })
        .layer_fn(|inner| Layer { proxy: proxy.clone(), inner, call: short_polls::call })
        .layer_fn(|inner| Layer { proxy: proxy.clone(), inner, call: statement_metrics::call })
        .layer_fn(|inner| Layer { proxy: proxy.clone(), inner, call: statements::call })
        .service(service_fn(|call: Call| async move { call.forward().await }.boxed()))
}
