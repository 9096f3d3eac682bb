//! One schedule: a statement, a reader and a later writer, against proxies that may be killed.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::locks::LosableLocks;
use crate::scenario::{OLD_ROWS, Row, sorted};
use crate::server::{ModelSession, Server, World};
use crate::warehouse::Warehouse;
use parking_lot::Mutex;
use spark_dml_proxy::config::{CommitMethod, Config};
use spark_dml_proxy::engine::{
    Answer, Context, Decision, Engine, Observer, Parts, Process, Route, Transaction, new_id,
};
use spark_dml_proxy::error::Failure;
use spark_dml_proxy::lock::{Blocker, Footprint, Role};
use spark_dml_proxy::spark::{ORPHANED_WRITE, Session};
use spark_dml_proxy::sql::Statement;
use spark_dml_proxy::table::TableName;
use spark_dml_proxy::telemetry::Step;
use tokio::time::{Instant, sleep};

pub const LATER_ROW: Row = (99, 99, 'a');

struct Quiet;

impl Observer for Quiet {
    fn note(&self, _: Step, _: &str) {}
    fn blocked(&self, _: &[Blocker]) {}
}

pub fn target() -> TableName {
    TableName::new("db", "t")
}

pub fn context<'a>(id: &'a str, session: &'a dyn Session) -> Context<'a> {
    Context::new(id, session, &Quiet, Step::Lock)
}

/// What clients learned.
#[derive(Debug, Default)]
pub struct Seen {
    /// `None` if the proxy died first.
    pub answer: Option<Result<(), Failure>>,
    /// Each with whether the later write had been acknowledged.
    pub reads: Vec<(Vec<Row>, bool)>,
    pub has_written: bool,
    /// How the checks of the table's history ended, which are made on a copy of the warehouse.
    pub epilogue: Option<Result<(), String>>,
    pub was_sent: bool,
}

pub struct Run {
    pub server: Server,
    pub seen: Mutex<Seen>,
    started: Instant,
}

impl Run {
    pub fn new(server: Server) -> Self {
        Self { server, seen: Mutex::default(), started: Instant::now() }
    }

    pub fn start_proxy(&self) -> Engine {
        let locks = Arc::<LosableLocks>::default();
        self.server.world.lock().locks = locks.clone();
        let engine = self.engine(locks);
        engine.start_recovery();
        engine.watch_other_proxies();
        engine
    }

    pub fn engine(&self, locks: Arc<LosableLocks>) -> Engine {
        self.engine_on("first", locks)
    }

    pub fn engine_on(&self, host: &str, locks: Arc<LosableLocks>) -> Engine {
        let mut config = Config::default();
        // The model's files are on no disk.
        config.storage.direct = spark_dml_proxy::config::Direct::Off;
        config.commit.min_deadline = self.server.world.lock().min_deadline;
        let has_files = self.server.world.lock().warehouse.files.is_some();
        config.commit.method = if has_files { CommitMethod::Auto } else { CommitMethod::Overwrite };
        let started = self.started;
        Engine::new(Parts {
            config: tokio::sync::watch::channel(Arc::new(config)).1,
            locks,
            storage: self.server.next_storage(),
            login: Arc::new(self.server.clone()),
            process: Process { host: host.into(), id: 1 },
            observer: Arc::new(Quiet),
            now: Arc::new(move || SystemTime::UNIX_EPOCH + started.elapsed()),
        })
    }

    pub async fn to_the_end(&self) {
        let write = async |engine: &Engine| {
            self.send_once(engine).await;
            self.write_once(engine).await;
        };
        self.with_restarts(write, async |engine| self.read(engine).await).await;
    }

    /// Starts a proxy again whenever one is killed, until all is done and every job has ended.
    pub async fn with_restarts(&self, write: impl AsyncFn(&Engine), read: impl AsyncFn(&Engine)) {
        loop {
            let engine = self.start_proxy();
            let keep_reading = async {
                loop {
                    read(&engine).await;
                    sleep(Duration::from_millis(20)).await;
                }
            };
            let work = async {
                tokio::select! {
                    biased;
                    () = write(&engine) => {}
                    () = keep_reading => {}
                }
                sleep(Duration::from_secs(100)).await;
                read(&engine).await;
            };
            let was_killed = tokio::select! {
                biased;
                () = self.server.proxy_killed.notified() => true,
                () = work => false,
            };
            engine.stop_recovery();
            if !was_killed {
                return;
            }
        }
    }

    pub async fn send_once(&self, engine: &Engine) {
        if std::mem::replace(&mut self.seen.lock().was_sent, true) {
            return;
        }
        sleep(ORPHANED_WRITE).await;
        let sql = self.server.world.lock().warehouse.scenario.sql();
        let answer = self.send(engine, sql).await;
        self.seen.lock().answer = Some(answer.map(drop));
    }

    pub async fn send(&self, engine: &Engine, sql: &str) -> Result<Answer, Failure> {
        let session = self.connect().await;
        // The session has listed the table before somebody else's insert.
        session.state.lock().listing = Some(OLD_ROWS[..6].into());
        self.send_in(engine, &session, None, sql).await
    }

    pub async fn send_in(
        &self,
        engine: &Engine,
        session: &ModelSession,
        transaction: Option<&Transaction>,
        sql: &str,
    ) -> Result<Answer, Failure> {
        let (id, cancel) = (new_id(), self.server.world.lock().cancel.clone());
        match engine.route(session, transaction, &Statement::classify(sql)).await.0 {
            Route::Answer(job) => {
                engine.run(&*job, context(&id, session).until(&cancel).within(transaction)).await
            }
            Route::Relay { .. } | Route::Control(_) => panic!("the statement is not the engine's"),
            Route::Refuse(failure) => Err(failure),
        }
    }

    pub async fn connect(&self) -> ModelSession {
        loop {
            match self.server.connect() {
                Ok(session) => return session,
                Err(_) => sleep(Duration::from_secs(1)).await,
            }
        }
    }

    /// Does `work` under a relayed statement's hold.
    pub async fn relayed<T>(
        &self,
        engine: &Engine,
        footprint: Footprint,
        work: impl FnOnce(&mut Warehouse) -> T,
    ) -> Result<T, Failure> {
        self.under_hold(engine, footprint, |world| work(&mut world.warehouse)).await
    }

    pub async fn under_hold<T>(
        &self,
        engine: &Engine,
        footprint: Footprint,
        work: impl FnOnce(&mut World) -> T,
    ) -> Result<T, Failure> {
        let (session, id) = (self.connect().await, new_id());
        let hold = engine.locks().request(Role::Relayed, footprint, "a client".into());
        engine.acquire(&*hold, context(&id, &session)).await?;
        sleep(Duration::from_millis(25)).await;
        Ok(work(&mut self.server.world.lock()))
    }

    pub async fn try_read(&self, engine: &Engine) -> Result<Vec<Row>, Failure> {
        let footprint = Footprint { reads: vec![(&target()).into()], ..Footprint::default() };
        self.relayed(engine, footprint, |warehouse| sorted(warehouse.target().rows.clone())).await
    }

    async fn read(&self, engine: &Engine) {
        if let Ok(rows) = self.try_read(engine).await {
            let mut seen = self.seen.lock();
            let has_written = seen.has_written;
            seen.reads.push((rows, has_written));
        }
    }

    async fn write_once(&self, engine: &Engine) {
        for _ in 0..20 {
            let insert = |warehouse: &mut Warehouse| {
                if !std::mem::replace(&mut self.seen.lock().has_written, true) {
                    warehouse.target().temporary.entry("0".into()).or_default().push(LATER_ROW);
                    warehouse.publish("0");
                }
            };
            match self.relayed(engine, Footprint::writing((&target()).into()), insert).await {
                Ok(()) => return,
                Err(failure) => self.undo_if_asked(&target(), &failure).await,
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Only a person can tell a copy that was cut off at once from a file that another writer has begun.
    pub async fn undo_if_asked(&self, table: &TableName, fence: &Failure) {
        if fence.message.contains("an empty file has the name") {
            let operator = self.engine(Arc::default());
            operator.stop_recovery();
            let session = self.connect().await;
            operator.decide(table, Decision::Undo, context(&new_id(), &session)).await.ok();
        }
    }
}
