//! A client whose calls go through the proxy's whole stack of layers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use spark_dml_proxy::proxy::{self, Call, Proxy};
use spark_dml_proxy::wire::{
    Handle, Method, OperationHandle, OperationState, Request, Response, Status, Transport, calls,
};
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use super::spark::{BY_CLIENT, Spark};

const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Client {
    proxy: Arc<Proxy>,
    connection: Arc<proxy::Client>,
    session: Handle,
}

pub struct Operation {
    client: Client,
    handle: OperationHandle,
}

impl Client {
    pub fn connect(proxy: &Arc<Proxy>, spark: &Spark, user: &str) -> Self {
        let (link, address) = (spark.connect(), ([127, 0, 0, 1], 1).into());
        let connection =
            proxy::Client::new(&proxy.stopping, link, Transport::Sasl, address, Some(user.into()));
        connection.has_short_polls.store(true, Ordering::Relaxed);
        Self { proxy: proxy.clone(), connection, session: Handle::random() }
    }

    pub fn another_session(&self) -> Self {
        Self { session: Handle::random(), ..self.clone() }
    }

    async fn call(&self, request: impl Into<Bytes>) -> Response {
        let call = Call { request: Request::read(request.into()).unwrap(), client: self.connection.clone() };
        let Ok(reply) = timeout(PATIENCE, proxy::stack(&self.proxy).oneshot(call)).await.unwrap();
        Response::read(&reply.whole().await.unwrap()).unwrap()
    }

    fn execute(&self, sql: &str) -> Bytes {
        let is_dml = sql.starts_with("DELETE") || sql.starts_with("UPDATE");
        calls::execute(&self.session, &[sql, if is_dml { "" } else { BY_CLIENT }].concat(), None)
    }

    pub async fn start(&self, sql: &str) -> Operation {
        let response = self.call(self.execute(sql)).await;
        assert_eq!(response.status(), Status::Success, "{sql}");
        Operation { client: self.clone(), handle: response.operation().unwrap() }
    }

    /// In one call, as PyHive does by default.
    pub async fn run_synchronously(&self, sql: &str) {
        let mut request = self.execute(sql).to_vec();
        let run_async = request.windows(4).rposition(|field| field == [2, 0, 4, 1]).unwrap();
        request[run_async + 3] = 0;
        assert_eq!(self.call(request).await.status(), Status::Success, "{sql}");
    }
}

impl Operation {
    pub async fn call(&self, method: Method) -> Response {
        self.client.call(calls::on_operation(method, &self.handle)).await
    }

    pub async fn end(&self) -> Response {
        let polls = async {
            loop {
                let response = self.call(Method::GetOperationStatus).await;
                if response.operation_state() != OperationState::Running {
                    return response;
                }
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(PATIENCE, polls).await.unwrap()
    }

    pub async fn succeeds(&self) {
        let end = self.end().await;
        assert_eq!(end.operation_state(), OperationState::Finished, "{:?}", end.operation_error());
    }

    /// As `[SQLSTATE] message`.
    pub async fn error(&self) -> String {
        let end = self.end().await;
        let (sql_state, message) = end.operation_error();
        format!("[{}] {}", sql_state.unwrap(), message.unwrap())
    }

    /// Returns the first line of the log that contains `text`.
    pub async fn logs(&self, text: &str) -> String {
        let fetch = calls::fetch(&self.handle);
        let of_the_log = [&fetch[..fetch.len() - 2], &[6, 0, 4, 0, 1, 0, 0]].concat();
        let fetches = async {
            loop {
                let lines = self.client.call(of_the_log.clone()).await.rows().into_iter().flatten().flatten();
                if let Some(line) = { lines }.find(|line| line.contains(text)) {
                    return line;
                }
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(Duration::from_secs(60), fetches).await.expect(text)
    }
}
