//! Commits that move files: moves that are partial, late or a copy and a delete, beside other writers.

use std::time::Duration;

use fastrand::Rng;
use spark_dml_proxy::engine::{Decision, Engine};
use tokio::time::sleep;

use crate::fences::{SCENARIO, assert_fenced, decide, killed_before};
use crate::files::Disk;
use crate::run::Run;
use crate::scenario::{Layout, OLD_ROWS, Row, Scenario, sorted};
use crate::server::{Server, World};
use crate::warehouse::{STAGE, Warehouse};
use crate::{assert_many_endings, check, run_schedules};

/// One is added in a file of its own, to the partition that most statements empty. One is appended to a touched file.
pub const OTHERS_ROWS: [Row; 2] = [(50, 50, 'b'), (51, 51, 'a')];

pub fn server(scenario: Scenario, seed: u64) -> Server {
    let server = Server::new(scenario, seed);
    let disk = [Disk::Renames, Disk::Copies, Disk::Streams][Rng::with_seed(seed).usize(..3)];
    server.world.lock().warehouse.keep_files(disk, seed % 5 > 2);
    server
}

pub fn add_a_file(warehouse: &mut Warehouse) {
    warehouse.add_file("theirs", OTHERS_ROWS[0]);
    warehouse.others_rows.push(OTHERS_ROWS[0]);
}

fn append_to_a_touched_file(warehouse: &mut Warehouse) {
    let mut in_table =
        warehouse.files().all.iter().filter(|(path, _)| path.starts_with("t/") && path.contains("/old-"));
    if let Some((path, file)) = in_table.find(|(_, file)| file.rows[0] == OLD_ROWS[0]) {
        let (path, rows) = (path.clone(), [&file.rows[..], &OTHERS_ROWS[1..]].concat());
        warehouse.files().write(path, rows);
        warehouse.others_rows.push(OTHERS_ROWS[1]);
        warehouse.rescan();
    }
}

fn vary(world: &mut World, random: &mut Rng) {
    let first_fault = *world.faults.keys().next().unwrap();
    let mut near = || (first_fault + random.usize(..40)).saturating_sub(25);
    let (adds, appends) = (near(), near());
    world.meddling.extend(random.bool().then_some((adds, add_a_file as fn(&mut Warehouse))));
    // Nothing is appended to an object.
    if world.warehouse.files().disk == Disk::Renames && random.bool() {
        world.meddling.insert(appends, append_to_a_touched_file);
    }
    (world.has_many_sparks, world.refuses_new_files) = (random.u8(..3) == 0, random.u8(..4) == 0);
    world.ignored_failures = random.usize(..8).saturating_sub(5);
}

pub fn check_files(run: &Run) -> Result<&'static str, String> {
    let ending = check(run)?;
    let warehouse = &mut run.server.world.lock().warehouse;
    let theirs: Vec<_> =
        warehouse.target().rows.iter().copied().filter(|row| OTHERS_ROWS.contains(row)).collect();
    if sorted(theirs.clone()) != sorted(warehouse.others_rows.clone()) {
        return Err(format!("other writers added {:?}, and the table has {theirs:?}", warehouse.others_rows));
    }
    let in_files: usize = warehouse.files().all.values().map(|file| file.rows.len()).sum();
    match in_files == warehouse.target().rows.len() {
        true => Ok(ending),
        false => {
            Err(format!("rows are left in files that the table does not read: {:?}", warehouse.files().all))
        }
    }
}

#[test]
fn no_schedule_of_moves_loses_doubles_or_resurrects_a_row() {
    assert_many_endings(run_schedules(Scenario::all(), (30_000, 13), server, vary, check_files));
}

#[test]
fn no_schedule_of_moves_loses_a_row_with_a_back_end_that_sends_no_sql() {
    let start = |scenario, seed| server(scenario, seed).in_memory(seed);
    assert_many_endings(run_schedules(Scenario::all(), (24_000, 41), start, vary, check_files));
}

#[test]
fn the_engine_touches_no_file_but_through_its_storage() {
    for scenario in Scenario::all() {
        let run = crate::simulate(|| server(scenario, 0).in_memory(0));
        let world = run.server.world.lock();
        let file_work = [
            "USING binaryFile",
            "INTO TABLE spark_catalog.`db`.`t__",
            "DIRECTORY",
            "CREATE EXTERNAL TABLE",
            "_wipe_",
        ];
        let is_for_rows =
            |line: &str| line.contains("_door_") && scenario.layout == Layout::PartitionedHiveText;
        let sent = world
            .history
            .iter()
            .find(|line| file_work.iter().any(|it| line.contains(it)) && !is_for_rows(line));
        assert_eq!(sent, None, "{scenario:?}");
    }
}

#[test]
fn new_files_that_cannot_come_in_leave_the_table_unchanged() {
    for (seed, scenario) in (0..).zip(Scenario::all()) {
        let run = crate::simulate(|| {
            let server = server(scenario, seed);
            server.world.lock().refuses_new_files = true;
            server
        });
        assert_eq!(check_files(&run), Ok("unchanged"), "{scenario:?}");
    }
}

/// Kills a proxy once the old files of its last group are out, lets `meddle` at the warehouse, and starts another.
async fn half_moved(meddle: impl FnOnce(&mut Warehouse)) -> (Run, Engine) {
    killed_before("Verify */", || server(SCENARIO, 0), meddle).await
}

fn delete(warehouse: &mut Warehouse, end: &str) {
    warehouse.files().all.retain(|path, _| !path.ends_with(end));
}

#[tokio::test(start_paused = true)]
async fn a_lost_new_file_fences_the_table_and_only_an_undo_lifts_that() {
    let (run, engine) = half_moved(|warehouse| delete(warehouse, "p=c/new-0")).await;
    assert_fenced(&run, &engine, "neither in the table nor in the stage").await;
    sleep(Duration::from_secs(60)).await;
    assert!(!decide(&run, Decision::Discard).await && !decide(&run, Decision::Finish).await);
    assert!(decide(&run, Decision::Undo).await);
    assert_eq!(run.try_read(&engine).await.unwrap(), sorted(OLD_ROWS.into()));
}

#[tokio::test(start_paused = true)]
async fn a_lost_old_file_fences_the_table_until_an_operator_finishes() {
    let (run, engine) = half_moved(|warehouse| delete(warehouse, "_old/2/old-0")).await;
    assert_fenced(&run, &engine, "old files is neither").await;
    assert!(decide(&run, Decision::Finish).await);
    assert_eq!(run.try_read(&engine).await.unwrap(), SCENARIO.apply(&OLD_ROWS));
}

#[tokio::test(start_paused = true)]
async fn another_file_under_an_old_name_stays_whichever_way_the_commit_ends() {
    for (disk, is_undone) in
        [Disk::Renames, Disk::Copies, Disk::Streams].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let on_disk = || {
            let server = server(SCENARIO, 0);
            server.world.lock().warehouse.files().disk = disk;
            server
        };
        let take_name = |warehouse: &mut Warehouse| warehouse.add_file("old-0", (50, 50, 'c'));
        let (run, engine) = killed_before("Verify */", on_disk, take_name).await;
        run.server.world.lock().refuses_new_files = is_undone;

        let rows = if is_undone { OLD_ROWS.into() } else { SCENARIO.apply(&OLD_ROWS) };
        assert_eq!(
            run.try_read(&engine).await.unwrap(),
            sorted([rows, vec![(50, 50, 'c')]].concat()),
            "{disk:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_file_that_has_grown_on_one_side_is_never_taken_for_another() {
    let grow = |warehouse: &mut Warehouse| {
        warehouse.files().write("t/p=c/old-0".into(), [&OLD_ROWS[4..6], &[(50, 50, 'c')]].concat());
        warehouse.rescan();
    };
    let (run, engine) = half_moved(grow).await;
    assert_fenced(&run, &engine, "taken by another file").await;
}

#[test]
fn a_reader_beside_the_proxy_misses_the_rows_of_one_group_at_most() {
    let run = crate::simulate(|| server(SCENARIO, 0));
    assert_eq!(run.server.world.lock().warehouse.files().fewest_rows, OLD_ROWS.len() - 2);
}

#[tokio::test(start_paused = true)]
async fn an_empty_file_that_was_there_before_the_undo_is_another_writers() {
    let (run, engine) = killed_before("Verify */", refusing_streams, begin_file).await;
    assert_eq!(run.try_read(&engine).await.unwrap(), sorted(OLD_ROWS.into()));
    let all = &run.server.world.lock().warehouse.files.clone().unwrap().all;
    assert_eq!((all["t/p=a/old-0"].rows.len(), all["t/p=a/old-0_copy_1"].rows.len()), (0, 2));
}

fn refusing_streams() -> Server {
    let server = server(SCENARIO, 0);
    server.world.lock().refuses_new_files = true;
    server.world.lock().warehouse.files().disk = Disk::Streams;
    server
}

fn begin_file(warehouse: &mut Warehouse) {
    warehouse.files().write("t/p=a/old-0".into(), Vec::new());
}

#[tokio::test(start_paused = true)]
async fn an_old_file_goes_back_over_an_empty_one_only_at_an_operators_word() {
    let undoing = |warehouse: &mut Warehouse| {
        begin_file(warehouse);
        let properties = &mut warehouse.table(STAGE).unwrap().properties;
        properties.insert("spark-dml-proxy.undoing".into(), properties["spark-dml-proxy.id"].clone());
    };
    let (run, engine) = killed_before("Verify */", refusing_streams, undoing).await;
    assert!(run.try_read(&engine).await.unwrap_err().message.contains("an empty file has the name"));
    sleep(Duration::from_secs(60)).await;
    assert!(decide(&run, Decision::Undo).await);
    assert_eq!(run.try_read(&engine).await.unwrap(), sorted(OLD_ROWS.into()));
    assert!(run.server.world.lock().warehouse.files().all.keys().all(|path| !path.contains("_copy_")));
}
