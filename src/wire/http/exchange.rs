//! The calls to Spark that one POST leads to. All carry its path and headers, and so its login.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, HeaderValue, SET_COOKIE};
use hyper::{HeaderMap, Response, StatusCode, Uri};
use parking_lot::Mutex;

use super::{THRIFT, end_to_end};
use crate::config::UnixPath;
use crate::wire::scan::Scanner;
use crate::wire::stream::Piece;
use crate::wire::{Backend, Credentials, Error};

const MAX_ERROR_PAGE: usize = 64 << 10;
const MAX_COOKIES: usize = 32;

pub struct Exchange {
    backend: Backend,
    uri: Uri,
    /// Set for a login of the proxy's own. A client's login is in the headers.
    credentials: Option<Credentials>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    headers: HeaderMap,
    /// The headers of the first reply that Spark gave with status 200.
    accepted: Option<HeaderMap>,
    refusal: Option<Response<Bytes>>,
}

impl Exchange {
    pub(super) fn new(
        backend: &Backend,
        uri: &Uri,
        headers: HeaderMap,
        credentials: Option<Credentials>,
    ) -> Arc<Self> {
        let mut headers = end_to_end(headers);
        headers.extend(HeaderValue::try_from(backend.to_string()).ok().map(|host| (HOST, host)));
        let uri = uri.path_and_query().map_or_else(Uri::default, |path| path.clone().into());
        Arc::new(Self {
            backend: backend.clone(),
            uri,
            credentials,
            state: Mutex::new(State { headers, ..State::default() }),
        })
    }

    pub(in crate::wire) fn log_in(
        backend: &Backend,
        path: &UnixPath,
        credentials: &Credentials,
    ) -> Result<Arc<Self>, Error> {
        let uri = path.to_string().parse().map_err(|_| Error::Malformed("a path that HTTP cannot carry"))?;
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(THRIFT))]);
        headers.insert("x-xsrf-header", HeaderValue::from_static("true"));
        Ok(Self::new(backend, &uri, headers, Some(credentials.clone())))
    }

    /// The user's name in a Basic login. `None` if there is a cookie too, because Spark then does not check the name.
    pub fn user(&self) -> Option<String> {
        let state = self.state.lock();
        let basic = state.headers.get(AUTHORIZATION).filter(|_| !state.headers.contains_key(COOKIE))?;
        let login = STANDARD.decode(basic.to_str().ok()?.strip_prefix("Basic ")?.trim()).ok()?;
        Some(String::from_utf8_lossy(&login).split(':').next()?.into())
    }

    pub(in crate::wire) fn is_accepted(&self) -> bool {
        self.state.lock().accepted.is_some()
    }

    /// The headers to answer the client with, or Spark's refusal if Spark accepted no call. A client sends a refused
    /// call again, so a call that has had any effect must not look refused.
    pub(super) fn outcome(&self) -> Result<HeaderMap, Box<Response<Bytes>>> {
        let mut state = self.state.lock();
        match (state.accepted.clone(), state.refusal.take()) {
            (None, Some(refusal)) => Err(refusal.into()),
            (accepted, _) => Ok(accepted.unwrap_or_default()),
        }
    }

    /// Takes a connection, and only then builds the body. If `body` returns `None`, nothing is sent.
    pub(in crate::wire) async fn post(
        self: &Arc<Self>,
        body: impl FnOnce() -> Option<Bytes>,
    ) -> Result<Option<Box<Download>>, Error> {
        let authorization = match &self.credentials {
            Some(credentials) => Some((AUTHORIZATION, credentials.authorization().await?)),
            None => None,
        };
        let mut sender = self.backend.pool().take(self.backend.connect()).await?;
        let Some(body) = body() else { return Ok(None) };
        let mut request = hyper::Request::new(Full::new(body));
        *request.method_mut() = hyper::Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.state.lock().headers.clone();
        request.headers_mut().extend(authorization);
        let response = sender.send_request(request);
        let exchange = self.clone();
        let head = async move {
            let response = response.await?;
            exchange.backend.pool().give_back(sender);
            exchange.accept(response).await
        };
        Ok(Some(Box::new(Download {
            body: Body::Awaited(Box::pin(head)),
            scanner: Scanner::new(usize::MAX),
        })))
    }

    async fn accept(&self, response: Response<Incoming>) -> Result<Incoming, Error> {
        let (mut head, body) = response.into_parts();
        head.headers = end_to_end(head.headers);
        if head.status == StatusCode::OK {
            let mut state = self.state.lock();
            keep_cookies(&mut state.headers, &head.headers);
            state.accepted.get_or_insert(head.headers);
            return Ok(body);
        }
        let page = Limited::new(body, MAX_ERROR_PAGE).collect().await.map(|page| page.to_bytes());
        let status = head.status;
        self.state.lock().refusal = Some(Response::from_parts(head, page.unwrap_or_default()));
        let retryable = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
        Err(match status.is_client_error() && !retryable {
            true => Error::Denied(format!("HTTP {status}")),
            false => Error::Malformed("an HTTP error"),
        })
    }
}

/// A Kerberos token is good for one request, so later requests depend on the cookie that Spark gave for it.
fn keep_cookies(request: &mut HeaderMap, response: &HeaderMap) {
    fn texts(headers: &HeaderMap, name: hyper::header::HeaderName) -> impl Iterator<Item = &str> {
        headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }
    let mut cookies: Vec<_> =
        texts(response, SET_COOKIE).filter_map(|cookie| cookie.split(';').next()).collect();
    if cookies.is_empty() {
        return;
    }
    for old in texts(request, COOKIE).flat_map(|all| all.split(';')).map(str::trim).take(MAX_COOKIES) {
        if !cookies.iter().any(|new| new.split('=').next() == old.split('=').next()) {
            cookies.push(old);
        }
    }
    if let Ok(value) = cookies.join("; ").try_into() {
        request.insert(COOKIE, value);
    }
}

/// The reply to one POST.
pub struct Download {
    body: Body,
    scanner: Scanner,
}

enum Body {
    Awaited(BoxFuture<'static, Result<Incoming, Error>>),
    Arriving(Incoming),
}

impl Download {
    /// Must not be called again after an error.
    pub(in crate::wire) async fn piece(&mut self) -> Result<Piece, Error> {
        loop {
            match &mut self.body {
                Body::Awaited(head) => self.body = Body::Arriving(head.await?),
                Body::Arriving(body) => {
                    let Ok(mut bytes) = body.frame().await.ok_or(Error::Closed)??.into_data() else {
                        continue;
                    };
                    let end = self.scanner.feed(&bytes)?;
                    bytes.truncate(end.unwrap_or(usize::MAX));
                    return Ok(Piece { frame: None, bytes, last: end.is_some() });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_cookie_replaces_its_namesake_and_leaves_the_others() {
        let header = |name, value| HeaderMap::from_iter([(name, HeaderValue::from_static(value))]);
        let mut request = header(COOKIE, "route=a; hive.server2.auth=old");
        keep_cookies(&mut request, &header(SET_COOKIE, "hive.server2.auth=cu=me&s=x=; Max-Age=9; HttpOnly"));
        assert_eq!(request[COOKIE], "hive.server2.auth=cu=me&s=x=; route=a");
    }
}
