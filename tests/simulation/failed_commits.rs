//! Commits that Spark refuses or stops, and stages that a listing leaves out.

use std::time::Duration;

use crate::fences::{SCENARIO, after_a_crash, assert_fenced};
use crate::run::Run;
use crate::scenario::{OLD_ROWS, sorted};
use crate::server::{Fault, Harm, Moment, Server, World};
use crate::warehouse::STAGE;
use spark_dml_proxy::engine::Engine;
use spark_dml_proxy::error::{Failure, TableState};
use tokio::time::{Instant, sleep};

async fn send(prepare: impl FnOnce(&mut World)) -> (Run, Engine, Result<(), Failure>) {
    let run = Run::new(Server::new(SCENARIO, 0));
    prepare(&mut run.server.world.lock());
    let engine = run.start_proxy();
    run.send_once(&engine).await;
    let answer = run.seen.lock().answer.clone().unwrap();
    (run, engine, answer)
}

fn statements(run: &Run, text: &str) -> Vec<usize> {
    let world = run.server.world.lock();
    world.history.iter().enumerate().filter(|(_, line)| line.contains(text)).map(|(at, _)| at).collect()
}

async fn first(text: &str) -> usize {
    statements(&send(|_| ()).await.0, text)[0]
}

const REFUSED: Fault = Fault { harm: Harm::Refused, moment: Moment::Before };

#[tokio::test(start_paused = true)]
async fn a_failed_verify_writes_no_finished_partition_again() {
    let verify = first("Verify */ SELECT").await;
    let (run, _, answer) = send(|world| world.faults.extend([(verify, REFUSED)])).await;
    answer.unwrap();
    assert_eq!(statements(&run, "Commit */ FROM").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_stage_that_cannot_be_dropped_is_not_committed_for_a_user_who_was_refused() {
    let (run, engine, answer) = send(|world| world.denied = vec!["Commit */ FROM", "DROP TABLE"]).await;
    assert_eq!(answer.unwrap_err().table_state, TableState::Unchanged);
    assert_eq!(statements(&run, "Commit */ FROM").len(), 1);

    run.server.world.lock().denied.clear();
    sleep(Duration::from_secs(600)).await;
    assert_eq!(run.try_read(&engine).await.unwrap(), sorted(OLD_ROWS.into()));
    assert!(!run.server.world.lock().warehouse.tables.contains_key(STAGE));
}

#[tokio::test(start_paused = true)]
async fn a_denial_that_comes_after_the_files_have_landed_is_no_failure() {
    let (run, engine, answer) = send(|world| world.denied_late = vec!["Commit */ FROM"]).await;
    answer.unwrap();
    assert_eq!(run.try_read(&engine).await.unwrap(), SCENARIO.apply(&OLD_ROWS));
}

#[tokio::test(start_paused = true)]
async fn once_a_full_disk_has_room_nobody_waits_for_a_deadline() {
    // The metastore may be on that disk too.
    for denied in [vec![], vec!["Commit */ ALTER", "Recover */ ALTER"]] {
        let (run, engine, answer) = send(|world| {
            (world.is_disk_full, world.denied, world.min_deadline) = (true, denied, Duration::from_secs(200));
        })
        .await;
        assert_eq!(answer.unwrap_err().table_state, TableState::WillComplete);
        let failed = Instant::now();
        assert_eq!(run.try_read(&engine).await.unwrap_err().table_state, TableState::Fenced);

        run.server.world.lock().is_disk_full = false;
        run.server.world.lock().denied.clear();
        let since = Instant::now();
        assert_eq!(run.try_read(&engine).await.unwrap(), SCENARIO.apply(&OLD_ROWS));
        assert!(since.elapsed() < Duration::from_secs(4), "{:?} on the paused clock", since.elapsed());
        assert!(failed.elapsed() < Duration::from_secs(60), "{:?} on the paused clock", failed.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_does_not_lengthen_the_pause_after_a_failed_search() {
    let (run, outage) = (Run::new(Server::new(SCENARIO, 0)), Duration::from_secs(100));
    run.server.world.lock().down_until = Instant::now() + outage;
    run.server.world.lock().faults.insert(0, REFUSED);
    let engine = run.start_proxy();

    sleep(outage + Duration::from_secs(10)).await;

    assert!(run.server.world.lock().faults.is_empty() && engine.has_searched_with_own_login());
}

#[tokio::test(start_paused = true)]
async fn a_statement_that_sparks_own_timeout_stops_is_sent_again_with_fewer_partitions() {
    let (run, engine, answer) = send(|world| world.partitions_in_time = 1).await;
    answer.unwrap();
    assert_eq!(run.try_read(&engine).await.unwrap(), SCENARIO.apply(&OLD_ROWS));
}

#[tokio::test(start_paused = true)]
async fn a_waiting_client_wakes_a_recovery_that_has_backed_off() {
    let (run, engine) = after_a_crash(|_| ()).await;
    run.server.world.lock().denied = vec!["Recover */ SHOW TBLPROPERTIES"];
    sleep(Duration::from_secs(1000)).await;

    run.server.world.lock().denied.clear();
    // A search that works shows that the login does, so that no client's session is borrowed.
    engine.spark_went_away();
    let since = Instant::now();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(run.try_read(&engine).await.unwrap(), SCENARIO.apply(&OLD_ROWS));
    assert!(since.elapsed() < Duration::from_secs(5), "{:?} on the paused clock", since.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_stage_that_was_damaged_in_the_commit_is_not_promised() {
    let run = Run::new(Server::new(SCENARIO, 0));
    run.server.world.lock().is_disk_full = true;
    let (engine, server) = (run.start_proxy(), &run.server);
    let damage = async {
        while statements(&run, "Commit */ FROM").is_empty() {
            sleep(Duration::from_millis(5)).await;
        }
        server.world.lock().warehouse.table(STAGE).unwrap().rows.clear();
    };
    tokio::join!(run.send_once(&engine), damage);

    let failure = run.seen.lock().answer.clone().unwrap().unwrap_err();
    assert_eq!((failure.table_state, failure.sql_state.as_str()), (TableState::Fenced, "55000"), "{failure}");
    assert_fenced(&run, &engine, "checksum").await;
}

#[tokio::test(start_paused = true)]
async fn a_stage_that_no_listing_shows_is_still_finished_or_fenced() {
    let (run, engine) = after_a_crash(|warehouse| warehouse.hides_stages = true).await;
    assert_eq!(run.try_read(&engine).await.unwrap(), SCENARIO.apply(&OLD_ROWS));

    let (run, engine) = after_a_crash(|_| ()).await;
    run.server.world.lock().is_disk_full = true;
    assert_eq!(run.try_read(&engine).await.unwrap_err().table_state, TableState::Fenced);
    run.server.world.lock().warehouse.hides_stages = true;
    assert_eq!(run.try_read(&engine).await.unwrap_err().table_state, TableState::Fenced);
}
