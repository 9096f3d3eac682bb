//! What a layer asks of the layers below it.

use futures_util::future::BoxFuture;
use tower::Service;

use crate::error::Failure;
use crate::proxy::call::{Call, Outcome};
use crate::wire::Reply;

pub(super) type Pending = BoxFuture<'static, Outcome>;

pub(super) trait Inner:
    Service<Call, Response = Reply, Error = Failure, Future: Send> + Clone + Send + 'static
{
}

impl<S: Service<Call, Response = Reply, Error = Failure, Future: Send> + Clone + Send + 'static> Inner for S {}
