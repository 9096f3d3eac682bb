//! The model of Spark behind a Thrift connection in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use spark_dml_proxy::spark::{Bounds, Error, Reason, Rows, Session};
use spark_dml_proxy::wire::answers::{self, Column, Progress};
use spark_dml_proxy::wire::{
    Channel, Handle, Link, Method, OperationHandle, OperationState, Request, SHORT_POLL,
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::server::{ModelSession, Server};

/// Ends every statement of a client's that the proxy relays.
pub const BY_CLIENT: &str = " -- client";

type Job = Shared<BoxFuture<'static, Result<Rows, String>>>;

#[derive(Clone)]
pub struct Spark {
    pub model: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    sessions: HashMap<Handle, Arc<ModelSession>>,
    /// Each with whether its rows have been fetched.
    jobs: HashMap<Handle, (Job, bool)>,
    gates: Vec<Gate>,
    relayed: Vec<String>,
    longest_call: Duration,
}

/// Stops the statements that contain its text, until it is opened.
#[derive(Clone)]
pub struct Gate {
    text: &'static str,
    reached: CancellationToken,
    opened: CancellationToken,
}

impl Gate {
    pub async fn reached(&self) {
        timeout(Duration::from_secs(60), self.reached.cancelled()).await.expect(self.text);
    }

    pub fn open(&self) {
        self.opened.cancel();
    }
}

impl Spark {
    pub fn new(model: Server) -> Self {
        Self { model, state: Arc::default() }
    }

    pub fn gate(&self, text: &'static str) -> Gate {
        let gate = Gate { text, reached: CancellationToken::new(), opened: CancellationToken::new() };
        self.state.lock().gates.push(gate.clone());
        gate
    }

    /// The clients' own statements that have reached Spark, in order.
    pub fn relayed(&self) -> Vec<String> {
        self.state.lock().relayed.clone()
    }

    /// For this long Spark would not have noticed that a connection had closed.
    pub fn longest_call(&self) -> Duration {
        self.state.lock().longest_call
    }

    pub fn connect(&self) -> Link {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (spark, mut channel) = (self.clone(), Channel::over(far));
        tokio::spawn(async move {
            while let Ok(request) = channel.reader.request(1 << 20).await {
                let started = Instant::now();
                let reply = spark.answer(&request).await;
                let longest = spark.longest_call().max(started.elapsed());
                spark.state.lock().longest_call = longest;
                channel.writer.message(reply).await.unwrap();
            }
        });
        Link::binary(Channel::over(near))
    }

    async fn answer(&self, request: &Request) -> Bytes {
        let job = request.operation().and_then(|id| self.state.lock().jobs.get(&id).cloned());
        match (request.method, job) {
            (Method::ExecuteStatement, _) => {
                let (id, job) = (Handle::random(), self.start(request));
                self.state.lock().jobs.insert(id, (job.clone(), false));
                if !request.is_async() {
                    job.await.unwrap();
                }
                answers::started(request, &OperationHandle::for_statement(id), None)
            }
            (Method::GetOperationStatus, Some((job, _))) => {
                let outcome = timeout(SHORT_POLL, job).await;
                let (state, error) = match &outcome {
                    Err(_) => (OperationState::Running, None),
                    Ok(Ok(_)) => (OperationState::Finished, None),
                    Ok(Err(message)) => (OperationState::Error, Some(("42000", message.as_str()))),
                };
                answers::progress(request, Progress { state, error, modified_rows: None })
            }
            (Method::FetchResults, Some((job, is_fetched))) => {
                let has_rows = !is_fetched && !request.fetches_log();
                let rows = if has_rows { job.await.unwrap() } else { Rows::new() };
                self.state.lock().jobs.get_mut(&request.operation().unwrap()).unwrap().1 |= has_rows;
                answers::batch(request, 0, &columns(&rows), true)
            }
            (Method::CloseOperation | Method::CancelOperation, Some(_)) => answers::success(request),
            (method, _) => panic!("the model does not answer {method:?}"),
        }
    }

    fn start(&self, request: &Request) -> Job {
        let sql = String::from_utf8(request.statement().unwrap().into()).unwrap();
        let mut state = self.state.lock();
        let open = || Arc::new(self.model.connect().unwrap());
        let session = state.sessions.entry(request.handle().unwrap()).or_insert_with(open).clone();
        let relayed = sql.strip_suffix(BY_CLIENT).filter(|_| !sql.starts_with("EXPLAIN"));
        let (is_relayed, gates) = (relayed.is_some(), state.gates.clone());
        state.relayed.extend(relayed.map(String::from));
        let deadline = request.query_timeout().map(|seconds| Instant::now() + Duration::from_secs(seconds));
        let job = tokio::spawn(async move {
            for gate in gates.iter().filter(|gate| sql.contains(gate.text) && !sql.starts_with("EXPLAIN")) {
                gate.reached.cancel();
                gate.opened.cancelled().await;
            }
            if is_relayed {
                sleep(Duration::from_millis(50)).await;
                return Ok(Rows::new());
            }
            session.run_within(&sql, Bounds { deadline, ..Bounds::default() }).await
        });
        job.map(|outcome| outcome.unwrap().map_err(|error: Error| in_sparks_words(&error))).boxed().shared()
    }
}

fn in_sparks_words(error: &Error) -> String {
    let class =
        [("TABLE_OR_VIEW_NOT_FOUND", Reason::TableNotFound), ("PATH_NOT_FOUND", Reason::PathNotFound)]
            .into_iter()
            .find_map(|(class, reason)| error.is(reason).then_some(class));
    format!("[{}] {error}", class.unwrap_or("INTERNAL_ERROR"))
}

fn columns(rows: &Rows) -> Vec<Column> {
    let cells = |index: usize| rows.iter().map(|row| row[index].clone().unwrap()).collect::<Vec<_>>();
    let width = rows.first().map_or(1, Vec::len);
    (0..width).map(|index| Column::texts("c", cells(index))).collect()
}
