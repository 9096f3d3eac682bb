//! Changes, RESTORE, OPTIMIZE and VACUUM on a table with history. Whatever strikes them, the history stays true.

use fastrand::Rng;
use spark_dml_proxy::engine::{Answer, Decision, Engine};
use spark_dml_proxy::wire::answers::Values;

use crate::fences::{SCENARIO, assert_fenced, decide, killed_before};
use crate::moves::{self, add_a_file};
use crate::run::{LATER_ROW, Run};
use crate::scenario::{Layout, OLD_ROWS, Row, Scenario, Statement, sorted};
use crate::server::{Server, World};
use crate::warehouse::{STAGE, Warehouse};
use crate::{assert_many_endings, check, run_schedules};

pub const TABLE: &str = "t__sequel_delete_emulate_history";
pub const PROPERTY: &str = "spark-dml-proxy.history";

fn server(scenario: Scenario, seed: u64) -> Server {
    let server = moves::server(scenario, seed);
    server.world.lock().warehouse.target().properties.insert(PROPERTY.into(), "7d".into());
    server
}

/// A run without faults, over a copy of the warehouse, whose proxy has no recovery to do.
pub fn calm(warehouse: &Warehouse) -> (Run, Engine) {
    let run = Run::new(Server::new(warehouse.scenario, 0));
    run.server.world.lock().warehouse = warehouse.clone();
    let engine = run.engine(Default::default());
    engine.stop_recovery();
    (run, engine)
}

pub async fn prelude(run: &Run) {
    let warehouse = run.server.world.lock().warehouse.clone();
    if let Some(first) = warehouse.scenario.prelude() {
        let (calm, engine) = calm(&warehouse);
        calm.send(&engine, first.sql()).await.unwrap();
        run.server.world.lock().warehouse = calm.server.world.lock().warehouse.clone();
    }
}

pub async fn epilogue(run: &Run) {
    let warehouse = run.server.world.lock().warehouse.clone();
    if warehouse.tables["t"].properties.contains_key(PROPERTY) {
        let (calm, engine) = calm(&warehouse);
        let outcome = visit_and_erase(&calm, &engine).await;
        run.seen.lock().epilogue = Some(outcome);
    }
}

#[derive(Debug)]
pub struct Listed {
    number: u64,
    is_restorable: bool,
}

/// Reads the answer to DESCRIBE HISTORY.
pub fn versions(answer: Answer) -> Vec<Listed> {
    let column = |name| &answer.columns.iter().find(|column| column.name == name).unwrap().values;
    let (Values::Integers(numbers), Values::Flags(flags)) = (column("version"), column("restorable")) else {
        panic!()
    };
    numbers
        .iter()
        .zip(flags)
        .map(|(number, &is_restorable)| Listed { number: number.unwrap(), is_restorable })
        .collect()
}

/// Each version that is listed as restorable holds its rows, and the last is the table. A VACUUM then leaves no others.
async fn visit_and_erase(run: &Run, engine: &Engine) -> Result<(), String> {
    let send = async |sql: &str| run.send(engine, sql).await.map_err(|failure| format!("{sql}: {failure}"));
    let rows = || sorted(run.server.world.lock().warehouse.target().rows.clone());
    let (scenario, theirs) = {
        let warehouse = &run.server.world.lock().warehouse;
        (warehouse.scenario, [&warehouse.others_rows[..], &[LATER_ROW]].concat())
    };
    let versions = versions(send("DESCRIBE HISTORY t").await?);
    let with_theirs = |rows: &[Row]| sorted([rows, &theirs].concat());
    let expected = [with_theirs(&OLD_ROWS), with_theirs(&scenario.apply(&OLD_ROWS)), with_theirs(&OLD_ROWS)];
    let most = if scenario.statement == Statement::Restore { 3 } else { 2 };
    if versions.len() > most || rows() != expected[versions.len() - 1] {
        return Err(format!("the table has {:?}, and its history {versions:?}", rows()));
    }
    for listed in versions.iter().rev() {
        let number = listed.number as usize;
        if listed.is_restorable {
            send(&format!("RESTORE t VERSION AS OF {number}")).await?;
        }
        if if listed.is_restorable {
            rows() != expected[number]
        } else {
            scenario.statement != Statement::Vacuum
        } {
            return Err(format!("{listed:?} gave {:?}", rows()));
        }
    }
    send("VACUUM t RETAIN 0 HOURS").await?;
    let (count, warehouse) = (rows().len(), &mut run.server.world.lock().warehouse);
    match warehouse.files().all.values().map(|file| file.rows.len()).sum::<usize>() == count {
        true => Ok(()),
        false => Err(format!("a VACUUM left rows that the table does not read: {:?}", warehouse.files().all)),
    }
}

fn vary(world: &mut World, random: &mut Rng) {
    let near = (world.faults.keys().next().unwrap() + random.usize(..40)).saturating_sub(25);
    world.meddling.extend(random.bool().then_some((near, add_a_file as fn(&mut Warehouse))));
    (world.has_many_sparks, world.refuses_new_files) = (random.u8(..3) == 0, random.u8(..4) == 0);
    world.ignored_failures = random.usize(..8).saturating_sub(5);
}

fn check_history(run: &Run) -> Result<&'static str, String> {
    let ending = check(run)?;
    let (mut world, seen) = (run.server.world.lock(), run.seen.lock());
    let is_erased = world.warehouse.files().all.keys().all(|path| path.starts_with("t/"));
    if world.warehouse.scenario.statement == Statement::Vacuum && ending == "applied" && !is_erased {
        return Err("a VACUUM succeeded, and files are kept".into());
    }
    seen.epilogue.clone().unwrap().map(|()| ending)
}

fn scenarios() -> Vec<Scenario> {
    let scenarios = [
        (Layout::PartitionedParquet, Statement::Merge),
        (Layout::PartitionedParquet, Statement::Overwrite),
        (Layout::PartitionedParquet, Statement::Optimize),
        (Layout::PartitionedParquet, Statement::Restore),
        (Layout::PartitionedHiveText, Statement::Restore),
        (Layout::Parquet, Statement::Restore),
        (Layout::PartitionedParquet, Statement::Vacuum),
    ];
    scenarios.map(|(layout, statement)| Scenario { layout, statement }).into()
}

#[test]
fn every_schedule_leaves_a_history_whose_versions_hold_their_rows() {
    assert_many_endings(run_schedules(scenarios(), (14_000, 13), server, vary, check_history));
}

#[test]
fn a_history_stays_true_with_a_back_end_that_sends_no_sql() {
    let start = |scenario, seed| server(scenario, seed).in_memory(seed);
    assert_many_endings(run_schedules(scenarios(), (12_000, 41), start, vary, check_history));
}

#[tokio::test(start_paused = true)]
async fn a_version_that_an_operator_undoes_or_discards_cannot_be_restored() {
    for (decision, rows) in
        [(Decision::Undo, sorted(OLD_ROWS.into())), (Decision::Discard, SCENARIO.apply(&OLD_ROWS))]
    {
        let (run, engine) = killed_before("Drop */ REFRESH", || server(SCENARIO, 0), |_| ()).await;
        engine.stop_recovery();
        tokio::time::sleep(std::time::Duration::from_secs(60)).await;
        assert!(decide(&run, decision).await);

        let (calm, engine) = calm(&run.server.world.lock().warehouse);
        let versions = versions(calm.send(&engine, "DESCRIBE HISTORY t").await.unwrap());
        let restorable = versions.iter().filter(|it| it.is_restorable).count();
        assert_eq!(
            (calm.try_read(&engine).await.unwrap(), restorable),
            (rows, usize::from(decision == Decision::Undo))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_only_copy_of_a_half_moved_tables_rows_never_expires() {
    let damage = |warehouse: &mut Warehouse| {
        drop(warehouse.table(STAGE).unwrap().properties.remove("spark-dml-proxy.chunks"))
    };
    let (run, engine) = killed_before("Verify */", || server(SCENARIO, 0), damage).await;
    assert_fenced(&run, &engine, "damaged").await;
    assert!(decide(&run, Decision::Discard).await);

    let paths = || Vec::from_iter(run.server.world.lock().warehouse.files().all.keys().cloned());
    let before = paths();
    run.send(&engine, "RESTORE t VERSION AS OF 0").await.unwrap();
    run.send(&engine, "VACUUM t RETAIN 0 HOURS").await.unwrap();
    assert!(before.iter().any(|path| path.contains(TABLE)) && paths() == before, "{before:?}");
}

/// A RESTORE was killed, and has left an empty copy of a file that it was bringing back.
async fn with_a_cut_off_copy() -> (Run, Engine) {
    let scenario = Scenario { layout: Layout::PartitionedHiveText, statement: Statement::Restore };
    let changed = Run::new(server(scenario, 0));
    prelude(&changed).await;
    let start = || {
        let server = server(scenario, 0);
        server.world.lock().warehouse = changed.server.world.lock().warehouse.clone();
        server
    };
    killed_before("Commit */ LOAD DATA", start, begin_copy).await
}

fn begin_copy(warehouse: &mut Warehouse) {
    warehouse.files().write("t/p=b/old-0".into(), Vec::new());
}

#[tokio::test(start_paused = true)]
async fn a_restore_can_be_repeated_after_an_operators_undo_that_a_recovery_had_to_finish() {
    let (run, engine) = with_a_cut_off_copy().await;
    assert!(run.try_read(&engine).await.unwrap_err().message.contains("an empty file has the name"));
    engine.stop_recovery();
    tokio::time::sleep(std::time::Duration::from_secs(60)).await;

    run.server.world.lock().denied = vec!["Commit */ LOAD DATA INPATH 'file:/w/_t__"];
    assert!(!decide(&run, Decision::Undo).await);
    run.server.world.lock().denied.clear();
    let engine = run.start_proxy();
    assert_ne!(run.try_read(&engine).await.unwrap(), sorted(OLD_ROWS.into()));

    run.send(&engine, "RESTORE t VERSION AS OF 0").await.unwrap();
    assert_eq!(run.try_read(&engine).await.unwrap(), sorted(OLD_ROWS.into()));
}

#[tokio::test(start_paused = true)]
async fn a_restore_names_the_empty_file_in_its_way() {
    let run =
        Run::new(server(Scenario { layout: Layout::PartitionedHiveText, statement: Statement::Restore }, 0));
    prelude(&run).await;
    begin_copy(&mut run.server.world.lock().warehouse);

    let failure = run.send(&run.start_proxy(), "RESTORE t VERSION AS OF 0").await.err().unwrap();
    assert!(failure.message.contains("Delete file:/w/t/p=b/old-0 once"), "{failure}");
}
