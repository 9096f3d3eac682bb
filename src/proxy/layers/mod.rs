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

use futures_util::FutureExt;
use tower::{Service, ServiceBuilder, service_fn};

use self::error_replies::ErrorReplies;
use self::own_operations::OwnOperations;
use self::short_polls::ShortPolls;
use self::statement_metrics::StatementMetrics;
use self::statements::Statements;
use self::tracking::Tracking;
use super::Proxy;
use super::call::Call;
use crate::wire::Reply;

/// Every layer is always ready, since a connection has one call at a time.
pub fn stack(
    proxy: &Arc<Proxy>,
) -> impl Service<Call, Response = Reply, Error = Infallible, Future: Send> + Clone + Send + Sync + use<> {
    ServiceBuilder::new()
        .layer_fn(|inner| ErrorReplies { proxy: proxy.clone(), inner })
        .layer_fn(|inner| OwnOperations { proxy: proxy.clone(), inner })
        .layer_fn(|inner| Tracking { proxy: proxy.clone(), inner })
        .layer_fn(|inner| ShortPolls { inner })
        .layer_fn(|inner| StatementMetrics { inner })
        .layer_fn(|inner| Statements { proxy: proxy.clone(), inner })
        .service(service_fn(|call: Call| async move { call.forward().await }.boxed()))
}
