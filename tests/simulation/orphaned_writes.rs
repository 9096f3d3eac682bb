//! A relayed write whose proxy is killed. Spark runs it on until a poll ends, and then cancels it.

use std::time::Duration;

use crate::run::{LATER_ROW, Run, context, target};
use crate::scenario::{OLD_ROWS, Row, Scenario, sorted};
use crate::server::Server;
use spark_dml_proxy::engine::Engine;
use spark_dml_proxy::lock::{Footprint, Role};
use spark_dml_proxy::wire::SHORT_POLL;
use tokio::time::sleep;

const ORPHANS_ROW: Row = (77, 77, 'a');
/// How long a cancelled job takes to abort, at most.
const ABORT_MILLIS: u64 = 900;

fn write_task(server: &Server, row: Row) {
    server.world.lock().warehouse.target().temporary.entry("0".into()).or_default().push(row);
}

/// It commits if it gets there before it is stopped. Its abort deletes `_temporary`, with other jobs' files.
async fn orphan(server: Server, left_to_run: Duration, stopped_after: Duration) {
    sleep(left_to_run.min(stopped_after)).await;
    if left_to_run <= stopped_after {
        write_task(&server, ORPHANS_ROW);
        server.world.lock().warehouse.publish("0");
    } else {
        server.world.lock().warehouse.target().temporary.clear();
    }
}

async fn insert(run: &Run, engine: &Engine, takes: Duration) {
    let hold =
        engine.locks().request(Role::Relayed, Footprint::writing((&target()).into()), Default::default());
    engine.acquire(&*hold, context("insert", &run.connect().await)).await.unwrap();
    write_task(&run.server, LATER_ROW);
    sleep(takes).await;
    run.server.world.lock().warehouse.publish("0");
}

#[tokio::test(start_paused = true)]
async fn it_neither_lands_after_the_next_proxys_statements_nor_takes_their_rows() {
    let mut landed = 0;
    for (seed, scenario) in (0..600).zip(Scenario::all().into_iter().cycle()) {
        let (mut random, run) = (fastrand::Rng::with_seed(seed), Run::new(Server::new(scenario, seed)));
        let mut up_to = |millis: u64| Duration::from_millis(random.u64(..=millis));
        let stopped_after = up_to(SHORT_POLL.as_millis() as u64) + up_to(ABORT_MILLIS);
        let job = tokio::spawn(orphan(run.server.clone(), up_to(2000), stopped_after));

        let engine = run.start_proxy();
        let first_read = run.try_read(&engine).await.unwrap();
        insert(&run, &engine, up_to(1000)).await;
        job.await.unwrap();

        landed += usize::from(first_read != sorted(OLD_ROWS.into()));
        assert_eq!(
            run.try_read(&engine).await.unwrap(),
            sorted([first_read, vec![LATER_ROW]].concat()),
            "{seed}"
        );
        engine.stop_recovery();
    }
    assert!((100..500).contains(&landed), "{landed} of 600 landed, which proves little");
}
