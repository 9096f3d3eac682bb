//! Makes a tower layer of an async function.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tower::layer::layer_fn;
use tower::{Layer, Service};

use super::{Call, Outcome, Proxy};
use crate::rewrite::Failure;
use crate::wire::{Reply, Request};

/// A layer with all those below it. Unlike tower's boxed services, a clone copies none of them.
#[derive(Clone)]
pub(super) struct Calls(Arc<dyn Fn(Call) -> BoxFuture<'static, Outcome> + Send + Sync>);

impl Calls {
    pub fn new<F: Future<Output = Outcome> + Send + 'static>(
        answer: impl Fn(Call) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |call| answer(call).boxed()))
    }
}

impl Service<Call> for &Calls {
    type Response = Reply;
    type Error = Failure;
    type Future = BoxFuture<'static, Outcome>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Self::Future {
        self.0(call)
    }
}

/// `claim` finds what a call means to this layer. A call that means nothing goes straight on.
/// `handle` gets any other with the layers below, and may answer by itself or [`pass`] it on.
pub(super) fn handler<T: 'static, F: Future<Output = Outcome> + Send + 'static>(
    proxy: &Arc<Proxy>,
    claim: fn(&Proxy, &Request) -> Option<T>,
    handle: fn(Arc<Proxy>, T, Call, Calls) -> F,
) -> impl Layer<Calls, Service = Calls> + use<T, F> {
    let proxy = proxy.clone();
    layer_fn(move |next: Calls| {
        let proxy = proxy.clone();
        Calls(Arc::new(move |call| match claim(&proxy, &call.request) {
            Some(subject) => handle(proxy.clone(), subject, call, next.clone()).boxed(),
            None => pass(&next, call),
        }))
    })
}

pub(super) fn pass(mut next: &Calls, call: Call) -> BoxFuture<'static, Outcome> {
    next.call(call)
}
