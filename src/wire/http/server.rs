//! Reads a client's POSTs as calls, and writes the replies.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::TryStreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::time::timeout;

use super::{Exchange, THRIFT};
use crate::wire::scan::Scanner;
use crate::wire::stream::{LINGER, STALL};
use crate::wire::{Backend, Channel, Error, Link, Reply, Request, Unreadable};

/// Kerberos tokens reach tens of kilobytes.
const MAX_HEADERS: usize = 256 << 10;
/// The most bytes of a call that are buffered before Spark has accepted its login.
const MAX_WITHOUT_LOGIN: usize = 1 << 20;

type Body = UnsyncBoxBody<Bytes, Error>;

pub struct Server<'a> {
    pub backend: &'a Backend,
    pub max_message: usize,
    pub header_timeout: Duration,
}

impl Server<'_> {
    /// `answer` gets each call, with the [`Exchange`] that reaches Spark under that call's login.
    pub async fn serve<F>(
        &self,
        client: Channel,
        answer: impl Fn(Request, Arc<Exchange>) -> F + Sync,
    ) -> Result<(), Error>
    where
        F: Future<Output = Reply> + Send,
    {
        let answer = &answer;
        let handle = |head: Parts, mut body: Incoming| async move {
            let exchange = Exchange::new(self.backend, &head.uri, head.headers, None);
            let response = match read(&mut body, self.max_message, Some(&exchange)).await {
                Ok(request) => thrift(answer(request, exchange.clone()).await),
                Err(unreadable) => reject(&unreadable, body).await,
            };
            with_outcome(response, &exchange)
        };
        run(client, self.header_timeout, true, handle).await
    }
}

/// Answers one short call with `answer`, without contacting Spark.
pub(in crate::wire) async fn refuse(
    client: Channel,
    answer: impl Fn(Request) -> Bytes + Sync,
) -> Result<(), Error> {
    let answer = &answer;
    let handle = |_, mut body| async move {
        match read(&mut body, MAX_WITHOUT_LOGIN, None).await {
            Ok(request) => thrift(Reply::Whole(answer(request))),
            Err(unreadable) => reject(&unreadable, body).await,
        }
    };
    run(client, STALL, false, handle).await
}

async fn run<F: Future<Output = Response<Body>> + Send>(
    client: Channel,
    header_timeout: Duration,
    keep_alive: bool,
    handle: impl Fn(Parts, Incoming) -> F + Sync,
) -> Result<(), Error> {
    let handle = &handle;
    let service = service_fn(|request: hyper::Request<Incoming>| async move {
        Ok::<_, Infallible>(match request.into_parts() {
            (head, body) if head.method == hyper::Method::POST => handle(head, body).await,
            _ => page(StatusCode::METHOD_NOT_ALLOWED, "This is a HiveServer2 port. POST a Thrift call."),
        })
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(header_timeout);
    builder.keep_alive(keep_alive).max_buf_size(MAX_HEADERS);
    let mut io = tokio_io_timeout::TimeoutWriter::new(client.into_io());
    io.set_timeout(Some(STALL));
    Ok(builder.serve_connection(TokioIo::new(Box::pin(io)), service).await?)
}

/// Memory grows with what arrives, never with what is declared.
async fn read(
    body: &mut Incoming,
    limit: usize,
    login: Option<&Arc<Exchange>>,
) -> Result<Request, Box<Unreadable>> {
    let mut message = BytesMut::new();
    let mut scanner = Scanner::new(limit);
    let filled = async {
        let mut is_whole = false;
        while let Some(frame) = timeout(STALL, body.frame()).await? {
            let bytes = frame?.into_data().unwrap_or_default();
            message.extend_from_slice(&bytes);
            match if is_whole { Some(0) } else { scanner.feed(&bytes)? } {
                Some(end) if end < bytes.len() => return Err(Error::Malformed("bytes after the call")),
                end => is_whole = end.is_some(),
            }
            if let Some(login) = login.filter(|_| message.len() > MAX_WITHOUT_LOGIN) {
                Link::Http(login.clone()).check_login().await?;
            }
        }
        if is_whole { Ok(()) } else { Err(Error::Malformed("a call that is cut short")) }
    };
    let filled = filled.await;
    let message = message.freeze();
    filled.and_then(|()| Request::read(message.clone())).map_err(|error| Unreadable::new(error, &message))
}

async fn reject(unreadable: &Unreadable, mut rest: Incoming) -> Response<Body> {
    // A client reads no reply until it has sent its whole request.
    let _ = timeout(LINGER, async { while let Some(Ok(_)) = rest.frame().await {} }).await;
    match unreadable.answer() {
        Some(reply) => thrift(Reply::Whole(reply)),
        None => page(StatusCode::BAD_REQUEST, &unreadable.error.to_string()),
    }
}

fn with_outcome(mut response: Response<Body>, exchange: &Exchange) -> Response<Body> {
    match exchange.outcome() {
        Ok(headers) => response.headers_mut().extend(headers),
        Err(refusal) => response = refusal.map(whole),
    }
    response
}

fn thrift(reply: Reply) -> Response<Body> {
    let mut response = Response::new(match reply {
        Reply::Whole(bytes) => whole(bytes),
        Reply::Arriving(arriving) => {
            StreamBody::new(arriving.into_stream().map_ok(Frame::data)).boxed_unsync()
        }
    });
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(THRIFT));
    response
}

fn page(status: StatusCode, text: &str) -> Response<Body> {
    let mut response = Response::new(whole(format!("spark-dml-proxy: {text}\n").into()));
    *response.status_mut() = status;
    response
}

fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}
