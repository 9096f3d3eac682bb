//! Who waits for whom and for how long, from a client's calls down to the model, on a paused clock.

mod client;
mod spark;

use std::sync::Arc;
use std::time::Duration;

use spark_dml_proxy::config::Config;
use spark_dml_proxy::proxy::Proxy;
use spark_dml_proxy::wire::{Backend, Method, OperationState, SHORT_POLL};
use tokio::time::{Instant, sleep};

use self::client::Client;
use self::spark::Spark;
use crate::run::Run;
use crate::scenario::{Layout, OLD_ROWS, Row, Scenario, Statement, sorted};
use crate::server::Server;

const SCENARIO: Scenario = Scenario { layout: Layout::Parquet, statement: Statement::Update };
const INSERT: &str = "INSERT INTO t VALUES (0, 0, 'a')";
const SLOW_READ: &str = "SELECT slow() FROM t";
const BEHIND_THE_UPDATE: &str = "waiting for the UPDATE";

struct Rig {
    proxy: Arc<Proxy>,
    spark: Spark,
}

impl Rig {
    async fn start() -> Self {
        let run = Run::new(Server::new(SCENARIO, 0));
        let backend = Backend::new(Config::default().backend, None);
        let proxy = Arc::new(Proxy::new(run.start_proxy(), backend, None, Arc::default()));
        sleep(Duration::from_secs(10)).await;
        Self { proxy, spark: Spark::new(run.server) }
    }

    fn client(&self) -> Client {
        Client::connect(&self.proxy, &self.spark, "alice")
    }

    fn rows(&self) -> Vec<Row> {
        sorted(self.spark.model.world.lock().warehouse.target().rows.clone())
    }
}

fn assert_took(started: Instant, expected: Duration) {
    let elapsed = started.elapsed();
    assert!(elapsed.abs_diff(expected) < Duration::from_secs(1), "{elapsed:?}, and not {expected:?}");
}

#[tokio::test(start_paused = true)]
async fn writes_of_every_form_wait_in_order_and_can_be_cancelled() {
    let rig = Rig::start().await;
    let staging = rig.spark.gate("Stage */");
    let update = rig.client().start(SCENARIO.sql()).await;
    staging.reached().await;
    let writes = [
        "TRUNCATE TABLE t",
        "WITH s AS (SELECT 1) INSERT INTO t SELECT * FROM s",
        INSERT,
        "DELETE FROM t",
        "FROM (SELECT 2 AS id) s INSERT INTO t SELECT id",
        "INSERT INTO IDENTIFIER('t') VALUES (3)",
        "ALTER TABLE t ADD COLUMNS (added INT)",
    ];
    let mut queue = Vec::new();
    for sql in writes {
        queue.push(rig.client().start(sql).await);
        queue.last().unwrap().logs(BEHIND_THE_UPDATE).await;
    }
    for cancelled in queue.drain(2..4) {
        cancelled.call(Method::CancelOperation).await;
        assert_eq!(cancelled.end().await.operation_state(), OperationState::Canceled);
    }
    assert!(rig.spark.relayed().is_empty());

    staging.open();

    // Last first, so that the queue must move without its clients' polls.
    for write in queue.iter().rev().chain([&update]) {
        write.succeeds().await;
    }
    assert_eq!(rig.spark.relayed(), [&writes[..2], &writes[4..]].concat());
    assert_eq!(rig.rows(), SCENARIO.apply(&OLD_ROWS));
}

#[tokio::test(start_paused = true)]
async fn a_lock_wait_times_out_and_says_what_it_waited_for() {
    let rig = Rig::start().await;
    let staging = rig.spark.gate("Stage */");
    let update = rig.client().start(SCENARIO.sql()).await;
    staging.reached().await;

    for sql in ["DELETE FROM t", INSERT] {
        let (started, waiter) = (Instant::now(), rig.client().start(sql).await);
        let line = waiter.logs(BEHIND_THE_UPDATE).await;
        let error = waiter.error().await;
        assert!(
            error.starts_with("[55P03]") && error.contains(line.split("Lock: ").nth(1).unwrap()),
            "{error}"
        );
        assert_took(started, Config::default().locks.wait_timeout);
    }

    staging.open();
    update.succeeds().await;
    assert!(rig.spark.relayed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_outlasts_the_drain_leaves_the_table_unchanged() {
    let rig = Rig::start().await;
    let reading = rig.spark.gate(SLOW_READ);
    let reader = rig.client().start(SLOW_READ).await;
    let update = rig.client().start(SCENARIO.sql()).await;
    update.logs("Seal: waiting for a read by alice").await;
    let started = Instant::now();

    let error = update.error().await;

    assert_took(started, Config::default().locks.wait_timeout);
    assert!(error.starts_with("[55P03]") && error.contains("unchanged"), "{error}");
    assert_eq!(rig.rows(), sorted(OLD_ROWS.into()));
    assert_eq!(rig.spark.model.world.lock().warehouse.tables.len(), 1);
    reading.open();
    reader.succeeds().await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_waits_for_a_reader_but_not_for_its_client_and_later_readers_wait_for_it() {
    let rig = Rig::start().await;
    let (reading, commit) = (rig.spark.gate(SLOW_READ), rig.spark.gate("Commit */ FROM"));
    let _never_polled = rig.client().start(SLOW_READ).await;
    let update = rig.client().start(SCENARIO.sql()).await;
    update.logs("Seal: waiting for a read by alice").await;
    let later = rig.client().start("TABLE t").await;
    later.logs(BEHIND_THE_UPDATE).await;

    reading.open();
    commit.reached().await;

    assert_eq!(rig.spark.relayed(), [SLOW_READ]);
    commit.open();
    update.succeeds().await;
    later.succeeds().await;
    assert_eq!(rig.rows(), SCENARIO.apply(&OLD_ROWS));
}

#[tokio::test(start_paused = true)]
async fn a_synchronous_write_waits_for_a_rewrite_on_its_own_connection() {
    let rig = Rig::start().await;
    let first = rig.client();
    let update = first.start(SCENARIO.sql()).await;
    update.logs("locked").await;

    first.another_session().run_synchronously(INSERT).await;

    assert_eq!(rig.rows(), SCENARIO.apply(&OLD_ROWS));
    assert_eq!(rig.spark.relayed(), [INSERT]);
    update.succeeds().await;
}

#[tokio::test(start_paused = true)]
async fn no_call_is_long_while_its_connection_has_a_running_write() {
    for (earlier, synchronous) in [(None, INSERT), (Some(INSERT), SLOW_READ)] {
        let rig = Rig::start().await;
        let (client, gates) = (rig.client(), [INSERT, SLOW_READ].map(|text| rig.spark.gate(text)));
        if let Some(write) = earlier {
            client.another_session().start(write).await;
        }
        let (started, minute) = (Instant::now(), Duration::from_secs(60));
        let open_later = async {
            sleep(minute).await;
            gates.iter().for_each(spark::Gate::open);
        };

        tokio::join!(client.run_synchronously(synchronous), open_later);

        assert_took(started, minute);
        assert_eq!(rig.spark.longest_call(), SHORT_POLL, "{synchronous}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_clients_poll_lasts_as_long_as_at_spark() {
    let rig = Rig::start().await;
    let _closed = rig.spark.gate(SLOW_READ);
    let (reader, started) = (rig.client().start(SLOW_READ).await, Instant::now());

    assert_eq!(reader.call(Method::GetOperationStatus).await.operation_state(), OperationState::Running);

    assert_took(started, Duration::from_secs(5));
    assert_eq!(rig.spark.longest_call(), SHORT_POLL);
}
