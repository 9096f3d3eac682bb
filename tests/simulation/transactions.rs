//! Three writes to two tables, and a COMMIT or a ROLLBACK. Whatever strikes them, both tables change or neither.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use spark_dml_proxy::engine::{Engine, new_id};
use spark_dml_proxy::error::Failure;
use spark_dml_proxy::lock::Footprint;
use spark_dml_proxy::spark::ORPHANED_WRITE;
use spark_dml_proxy::table::TableName;
use tokio::time::sleep;

use crate::history::{self, PROPERTY, calm};
use crate::run::{Run, context, target};
use crate::scenario::{Layout, OLD_ROWS, Row, Scenario, Statement, sorted};
use crate::server::{Server, World};
use crate::two_schemas::OTHER;
use crate::warehouse::Warehouse;
use crate::{assert_many_endings, moves, run_schedules};

/// The last replaces files that the first made, and one that it left. So the first moves its files before COMMIT.
const COMING_BACK: [(bool, Statement); 3] =
    [(false, Statement::Move), (true, Statement::Delete), (false, Statement::Update)];
/// The INSERT fills the partition that the DELETE empties. No file moves before COMMIT.
const ALL_STAGED: [(bool, Statement); 3] =
    [(false, Statement::Delete), (true, Statement::Update), (false, Statement::Insert)];

type Both = [Vec<Row>; 2];

fn server(writes: &'static [(bool, Statement)], scenario: Scenario, seed: u64) -> Server {
    let other = moves::server(Scenario { layout: Layout::PartitionedHiveText, ..scenario }, seed);
    let server = moves::server(scenario, seed);
    server.world.lock().other = Some(other.world.lock().warehouse.clone());
    server.world.lock().writes = writes;
    server
}

fn vary(world: &mut World, random: &mut Rng) {
    (world.has_many_sparks, world.refuses_new_files) = (random.u8(..3) == 0, random.u8(..16) == 0);
    world.ignored_failures = random.usize(..8).saturating_sub(5);
    if random.bool() {
        world.warehouse.target().properties.insert(PROPERTY.into(), "7d".into());
    }
}

fn tables() -> [TableName; 2] {
    [target(), TableName::new(OTHER, "t")]
}

fn after(writes: &[(bool, Statement)]) -> Both {
    let mut both = [sorted(OLD_ROWS.into()), sorted(OLD_ROWS.into())];
    for &(is_other, statement) in writes {
        let rows = &mut both[usize::from(is_other)];
        *rows = Scenario { layout: Layout::Parquet, statement }.apply(rows);
    }
    both
}

fn both(world: &mut World) -> Both {
    [false, true].map(|is_other| sorted(world.schema(is_other).target().rows.clone()))
}

/// After the write at `index`. A statement whose plan Spark refuses may read any table, so it needs all earlier writes.
fn assert_only_needed_writes_have_moved(world: &mut World, index: usize) {
    let lacked_plan = world
        .history
        .iter()
        .any(|line| line.contains("Refused") && line.contains("Lock */ EXPLAIN EXTENDED"));
    let least = usize::from(world.writes == COMING_BACK && index == 2);
    let (most, rows) = (if lacked_plan { index } else { least }, both(world));
    let is_expected = (least..=most).any(|moved| rows == after(&world.writes[..moved]));
    assert!(is_expected, "after write {index}: {rows:?}\n{}", world.history.join("\n"));
}

/// As a client would, it says ROLLBACK after any failure.
async fn transact(run: &Run, engine: &Engine, ending: Statement) -> Result<(), Failure> {
    let (session, transaction, id) = (run.connect().await, engine.begin(&new_id()), new_id());
    let writes = run.server.world.lock().writes;
    let attempt = async {
        for (index, &(is_other, statement)) in writes.iter().enumerate() {
            let scenario = {
                let mut world = run.server.world.lock();
                world.schema(is_other).scenario.statement = statement;
                world.schema(is_other).scenario
            };
            let sql = scenario.sql().replace(" t ", &format!(" {} ", tables()[usize::from(is_other)]));
            run.send_in(engine, &session, Some(&transaction), &sql).await?;
            if transaction.has_its_holds() {
                assert_only_needed_writes_have_moved(&mut run.server.world.lock(), index);
            }
        }
        match ending {
            Statement::Commit => engine.commit(&transaction, context(&id, &session)).await,
            _ => Ok(()),
        }
    };
    let outcome = attempt.await;
    engine.roll_back(&transaction, context(&id, &session)).await.ok();
    outcome
}

/// Until both tables are in service again.
async fn await_service(run: &Run, engine: &Engine) {
    for table in tables() {
        for _ in 0..20 {
            let Err(failure) = run.relayed(engine, Footprint::writing((&table).into()), |_| ()).await else {
                break;
            };
            run.undo_if_asked(&table, &failure).await;
            sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Runs the schedule, and leaves in `run` how its checks ended.
pub async fn run(run: &Run) {
    let (ending, reads) = (run.server.world.lock().warehouse.scenario.statement, Mutex::new(Vec::new()));
    let write = async |engine: &Engine| {
        if !std::mem::replace(&mut run.seen.lock().was_sent, true) {
            sleep(ORPHANED_WRITE).await;
            let answer = transact(run, engine, ending).await;
            run.seen.lock().answer = Some(answer);
        }
        await_service(run, engine).await;
    };
    let read = async |engine: &Engine| {
        let footprint =
            Footprint { reads: tables().iter().map(Into::into).collect(), ..Footprint::default() };
        let was_answered = run.seen.lock().answer.is_some();
        let rows = run.under_hold(engine, footprint, both).await.ok();
        reads.lock().push((rows, was_answered));
    };
    run.with_restarts(write, read).await;
    let checked = check_rows(run, ending, &reads.into_inner());
    let warehouse = run.server.world.lock().warehouse.clone();
    let writes = run.server.world.lock().writes;
    let checked = match checked {
        Ok(()) if warehouse.tables["t"].properties.contains_key(PROPERTY) => {
            check_history(&warehouse, writes).await
        }
        checked => checked,
    };
    run.seen.lock().epilogue = Some(checked);
}

fn check_rows(run: &Run, ending: Statement, reads: &[(Option<Both>, bool)]) -> Result<(), String> {
    let (mut world, answer) = (run.server.world.lock(), run.seen.lock().answer.clone());
    let require =
        |holds: bool, promise: &str| holds.then_some(()).ok_or_else(|| format!("{promise}; {answer:?}"));
    let (old, new, last) = (after(&[]), after(world.writes), both(&mut world));
    require(last == old || last == new, &format!("neither the old nor the new rows: {last:?}"))?;
    let must_stand = match &answer {
        _ if ending == Statement::Rollback => Some(false),
        Some(Ok(())) => Some(true),
        Some(Err(failure)) if failure.sql_state.as_str() != "40003" => Some(false),
        _ => None,
    };
    require(must_stand.is_none_or(|stands| stands == (last == new)), "an answer that is not true")?;
    require(reads.last().is_some_and(|(rows, _)| rows.as_ref() == Some(&last)), "the last read failed")?;
    let mut is_decided = false;
    for (rows, was_answered) in
        reads.iter().filter_map(|(rows, was_answered)| Some((rows.as_ref()?, was_answered)))
    {
        is_decided |= *was_answered || *rows == new;
        require(*rows == *if is_decided { &last } else { &old }, &format!("a reader saw {rows:?}"))?;
    }

    // A CREATE can land after the search that follows a crash. The next rewrite clears its empty table.
    let created_late =
        world.history.iter().any(|line| line.contains("During") && line.contains("*/ CREATE "));
    // An empty partition then stays registered.
    let drop_was_refused =
        world.history.iter().any(|line| line.contains("Refused") && line.contains(" Drop */ "));
    for is_other in [false, true] {
        let warehouse = world.schema(is_other);
        let left = warehouse.tables.iter().find(|(name, table)| {
            *name != "t" && *name != history::TABLE && !(created_late && table.rows.is_empty())
        });
        require(left.is_none(), &format!("{:?} was left behind", left.map(|(name, _)| name)))?;
        let (needed, listed) =
            (BTreeSet::from(OLD_ROWS.map(|row| row.2)), warehouse.target().partitions.clone());
        let is_as_before = !warehouse.is_partitioned() || last == new || listed == needed || drop_was_refused;
        require(is_as_before, "the partitions are not those from before")?;
        let is_kept = |path: &str| last == new && path.contains(history::TABLE);
        let in_files =
            warehouse.files().all.iter().filter(|(path, _)| !is_kept(path)).map(|(_, file)| file.rows.len());
        let has_no_others = in_files.sum::<usize>() == warehouse.target().rows.len();
        require(has_no_others, &format!("rows are left in files: {:?}", warehouse.files().all))?;
    }
    Ok(())
}

/// A committed write is a version, and no other is.
async fn check_history(warehouse: &Warehouse, writes: &[(bool, Statement)]) -> Result<(), String> {
    let (run, engine) = calm(warehouse);
    let send = async |sql: &str| run.send(&engine, sql).await.map_err(|failure| format!("{sql}: {failure}"));
    let rows = || sorted(run.server.world.lock().warehouse.target().rows.clone());
    let expected = [0, 1, 3].map(|count| after(&writes[..count])[0].clone());
    let versions = crate::history::versions(send("DESCRIBE HISTORY t").await?);
    if versions.len() != if rows() == expected[0] { 1 } else { 3 } {
        return Err(format!("the table has {:?}, and its history {versions:?}", rows()));
    }
    for (number, expected) in expected.iter().enumerate().take(versions.len() - 1).rev() {
        send(&format!("RESTORE t VERSION AS OF {number}")).await?;
        if rows() != *expected {
            return Err(format!("version {number} has {:?}", rows()));
        }
    }
    Ok(())
}

fn check(run: &Run) -> Result<&'static str, String> {
    let writes = run.server.world.lock().writes;
    let (stands, seen) = (both(&mut run.server.world.lock()) == after(writes), run.seen.lock());
    seen.epilogue.clone().unwrap()?;
    Ok(match (&seen.answer, stands) {
        (Some(Ok(())), _) => "applied",
        (Some(Err(failure)), true) if failure.sql_state.as_str() == "40003" => "unknown, then committed",
        (Some(Err(failure)), false) if failure.sql_state.as_str() == "40003" => "unknown, then rolled back",
        (Some(Err(_)), _) => "failed",
        (None, true) => "killed, then committed",
        (None, false) => "killed, then rolled back",
    })
}

#[test]
fn no_schedule_of_a_transaction_changes_one_table_without_the_other() {
    let scenarios = [
        (Layout::PartitionedParquet, Statement::Commit),
        (Layout::PartitionedParquet, Statement::Rollback),
        (Layout::Parquet, Statement::Commit),
    ];
    let scenarios = scenarios.map(|(layout, statement)| Scenario { layout, statement });
    let start = |scenario, seed| server(&COMING_BACK, scenario, seed);
    assert_many_endings(run_schedules(scenarios.into(), (30_000, 67), start, vary, check));
}

#[test]
fn no_schedule_of_staged_writes_loses_a_partition_that_is_emptied_and_filled() {
    let scenarios =
        [(Layout::PartitionedParquet, Statement::Commit), (Layout::PartitionedParquet, Statement::Rollback)];
    let scenarios = scenarios.map(|(layout, statement)| Scenario { layout, statement });
    let start = |scenario, seed| server(&ALL_STAGED, scenario, seed);
    assert_many_endings(run_schedules(scenarios.into(), (20_000, 67), start, vary, check));
}
