//! Sends one HTTP request, and reads its answer, within bounds of time and size.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::config::Root;
use crate::wire::tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(60);
/// Well before S3 closes an idle connection. A change that met such a close would count as unanswered.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BODY: usize = 257 << 20;

/// Follows no redirect, and uses no HTTP proxy.
#[derive(Clone, Debug)]
pub struct Http(Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

impl Http {
    pub fn new(root: &Root) -> io::Result<Self> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = tls::for_https("storage.roots", root.ca.as_deref()).map_err(io::Error::other)?;
        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
        Ok(Self(client.build(https.wrap_connector(connector))))
    }

    /// No error quotes the URL, which may hold a signature and a token.
    pub async fn send(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let unanswered = || io::Error::new(ErrorKind::TimedOut, format!("{host} did not answer"));
        let exchange = async {
            let answer =
                self.0.request(request.map(Full::new)).await.map_err(
                    |error| match std::error::Error::source(&error).filter(|_| error.is_connect()) {
                        Some(cause) => io::Error::new(
                            ErrorKind::NotConnected,
                            format!("{host} cannot be reached: {cause}"),
                        ),
                        None => unanswered(),
                    },
                )?;
            let (head, body) = answer.into_parts();
            let body = Limited::new(body, MAX_BODY).collect().await.map_err(|_| unanswered())?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        tokio::time::timeout(TIMEOUT, exchange).await.map_err(|_| unanswered())?
    }
}
