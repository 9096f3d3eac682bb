//! An operation under a handle of the proxy's own: a rewrite, or a relayed statement that waits.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::audit::{self, Subject};
use super::session::ClientSession;
use super::{Call, Proxy, Registry, chase};
use crate::lock::Blocker;
use crate::plan::Counts;
use crate::rewrite::{Context, Failure, Kind, Observer, Step, new_id};
use crate::spark::Remote;
use crate::telemetry::METRICS;
use crate::wire::answers::Column;
use crate::wire::{Handle, Link, OperationHandle};

const MAX_LOG_LINES: usize = 1000;

#[derive(Clone, Debug)]
pub(super) enum State {
    Running,
    Finished {
        columns: Vec<Column>,
        counts: Option<Counts>,
    },
    Failed(Failure),
    /// By its client, with nothing changed.
    Cancelled,
    /// Spark runs it now, under this handle.
    HandedOver(Handle),
}

impl State {
    /// For one that ended without a result.
    pub fn into_failure(self) -> Failure {
        if let Self::Failed(failure) = self { failure } else { Failure::cancelled() }
    }
}

/// Where a running operation is.
#[derive(Clone)]
pub(super) struct Position {
    pub step: Step,
    since: Instant,
    pub waits_for: Option<String>,
}

pub(super) struct Operation {
    pub handle: OperationHandle,
    pub id: String,
    pub session: Arc<ClientSession>,
    pub link: Link,
    pub client: SocketAddr,
    /// Empty for a relayed statement.
    pub subject: OnceLock<Subject>,
    pub started: Instant,
    pub position: Mutex<Position>,
    /// Cancelled by the client's CancelOperation, CloseOperation or CloseSession.
    pub cancel: CancellationToken,
    /// Whether the result has been fetched since it was last rewound.
    pub fetched: Mutex<bool>,
    /// Also cancelled by a timeout or a lost client.
    stop: CancellationToken,
    remote: Remote,
    registry: Arc<Registry>,
    state: watch::Sender<State>,
    /// Lines that the client has not fetched yet.
    log: Mutex<VecDeque<String>>,
}

impl Operation {
    pub fn new(proxy: &Proxy, call: &Call, session: Arc<ClientSession>) -> Arc<Self> {
        let cancel = session.closing.child_token();
        let operation = Arc::new(Self {
            handle: OperationHandle::for_statement(Handle::random()),
            id: new_id(),
            remote: session.over(&call.client.link),
            session,
            link: call.client.link.clone(),
            client: call.client.address,
            subject: OnceLock::new(),
            started: Instant::now(),
            position: Mutex::new(Position { step: Step::Lock, since: Instant::now(), waits_for: None }),
            stop: cancel.child_token(),
            cancel,
            fetched: Mutex::new(false),
            registry: proxy.registry.clone(),
            state: watch::Sender::new(State::Running),
            log: Mutex::default(),
        });
        proxy.registry.add_own(&operation);
        operation
    }

    /// Runs `work` in a task of its own, so that it ends properly whatever the client does.
    pub fn spawn(
        self: &Arc<Self>,
        proxy: &Arc<Proxy>,
        call: &Call,
        work: impl Future<Output = Result<State, Failure>> + Send + 'static,
    ) {
        let work = tokio::spawn(work);
        let timeout = call.request.query_timeout().map(Duration::from_secs);
        let (proxy, supervised, gone) = (proxy.clone(), self.clone(), call.client.gone.clone());
        self.session.tasks.spawn(async move {
            let state = supervised.supervise(work, timeout, gone).await;
            if matches!(&state, State::Failed(failure) if matches!(failure.kind, Kind::Unavailable | Kind::Unfinished)) {
                proxy.engine.spark_went_away();
            }
            supervised.time_step(&supervised.position.lock());
            audit::record(&supervised, &state);
            supervised.state.send_replace(state);
        });
    }

    async fn supervise(
        &self,
        mut work: tokio::task::JoinHandle<Result<State, Failure>>,
        timeout: Option<Duration>,
        gone: CancellationToken,
    ) -> State {
        let (outcome, timed_out) = tokio::select! {
            outcome = &mut work => (Some(outcome), false),
            () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => (None, true),
            () = gone.cancelled() => (None, false),
        };
        self.stop.cancel();
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => work.await,
        };
        match outcome {
            Ok(Ok(state)) => state,
            Ok(Err(failure)) if failure.kind == Kind::Cancelled && self.cancel.is_cancelled() => {
                State::Cancelled
            }
            Ok(Err(failure)) if failure.kind == Kind::Cancelled && timed_out => {
                let seconds = timeout.unwrap_or_default().as_secs();
                let message = format!("The statement timed out after {seconds} s.");
                State::Failed(Failure::new(Kind::TimedOut, "HYT00", message).unchanged())
            }
            Ok(Err(failure)) => State::Failed(failure),
            Err(_) => State::Failed(Failure::new(
                Kind::Unfinished,
                "40003",
                "The proxy met an internal error. The statement is applied whole or not at all: read the table to see which.",
            )),
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context::new(&self.id, &self.remote, self, Step::Lock).until(&self.stop).for_user(self.session.user())
    }

    fn time_step(&self, Position { step, since, .. }: &Position) {
        if self.subject.get().is_some_and(|subject| !subject.is_refused) {
            let timings = METRICS.step_seconds.with_label_values(&[step.to_string().to_lowercase()]);
            timings.observe(since.elapsed().as_secs_f64());
        }
    }

    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub async fn ended(&self) -> State {
        let _ = self.state.subscribe().wait_for(|state| !matches!(state, State::Running)).await;
        self.state()
    }

    pub fn take_log(&self) -> Vec<String> {
        self.log.lock().drain(..).collect()
    }
}

impl Observer for Operation {
    fn note(&self, step: Step, text: &str) {
        self.works_on(step);
        tracing::info!(id = self.id, %step, "{text}");
        let mut log = self.log.lock();
        if log.len() == MAX_LOG_LINES {
            log.pop_front();
        }
        log.push_back(format!("[spark-dml-proxy {}] {step}: {text}", self.id));
    }

    fn blocked(&self, blockers: &[Blocker]) {
        self.position.lock().waits_for = blockers.first().map(ToString::to_string);
        chase::chase(&self.registry, blockers, Some(&self.link));
    }

    fn works_on(&self, step: Step) {
        let mut position = self.position.lock();
        position.waits_for = None;
        if position.step != step {
            self.time_step(&position);
            (position.step, position.since) = (step, Instant::now());
        }
    }
}
