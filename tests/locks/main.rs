//! One contract for both back ends of the locks. ZooKeeper is a real one, from Spark's jars.

mod zookeeper;

use std::time::Duration;

use spark_dml_proxy::lock::{
    Blocker, Exclusion, Fence, Footprint, Hold, Holder, Local, LockOwner, Locks, Role, Standing, TableFault,
    ZooKeeper,
};
use spark_dml_proxy::table::{TableName, TablePattern};

const PATIENCE: Duration = Duration::from_secs(60);

fn table(name: &str) -> TableName {
    TableName::new("db", name)
}

fn request(locks: &dyn Locks, role: Role, reads: &[&str], writes: &[&str]) -> Box<dyn Hold> {
    let pattern = |name: &&str| if *name == "*" { TablePattern::ANY } else { (&table(name)).into() };
    let [reads, writes] = [reads, writes].map(|names| names.iter().map(pattern).collect());
    locks.request(role, Footprint { reads, writes, ..Footprint::default() }, Default::default())
}

/// The first standing of `hold` that `is_wanted`.
async fn until(hold: &dyn Hold, is_wanted: impl Fn(&Standing) -> bool) -> Standing {
    let mut changes = hold.changes();
    let found = async {
        loop {
            match hold.standing() {
                standing if is_wanted(&standing) => return standing,
                _ => changes.changed().await.unwrap(),
            }
        }
    };
    tokio::time::timeout(PATIENCE, found).await.unwrap_or_else(|_| panic!("it stays {:?}", hold.standing()))
}

async fn runs(hold: Box<dyn Hold>) -> Box<dyn Hold> {
    goes_on(&*hold).await;
    hold
}

async fn goes_on(hold: &dyn Hold) {
    until(hold, |standing| *standing == Standing::Granted).await;
}

async fn waits(hold: Box<dyn Hold>) -> Box<dyn Hold> {
    is_held_up(&*hold).await;
    hold
}

async fn is_held_up(hold: &dyn Hold) {
    let decided = until(hold, |standing| *standing != Standing::Waiting(Vec::new())).await;
    assert!(matches!(decided, Standing::Waiting(_)), "{decided:?}");
}

/// Each clause gets the locks as two processes see them.
macro_rules! contract {
    ($($clause:ident,)*) => {
        mod in_process {
            $(#[tokio::test]
            async fn $clause() {
                let locks = super::Local::default();
                super::$clause(&locks, &locks).await;
            })*
        }

        #[tokio::test]
        async fn zookeeper_keeps_the_contract() {
            let server = zookeeper::Server::start();
            $(
                println!("{}", stringify!($clause));
                let config = server.config(stringify!($clause));
                $clause(&*join(&config).await, &*join(&config).await).await;
            )*
        }
    };
}

contract! {
    writes_to_a_table_take_turns_in_the_order_they_came,
    readers_run_beside_staging_and_never_beside_a_commit,
    a_reader_in_doubt_is_in_the_way_until_it_is_narrowed,
    a_plan_is_not_trusted_across_a_redefinition_of_one_of_its_names,
    a_write_of_unknown_target_takes_turns_with_every_write,
    a_source_stays_as_it_is_until_the_seal,
    recovery_goes_before_those_who_wait_for_it,
    a_stage_is_suspect_only_if_nobody_is_rewriting_its_table,
    a_drop_and_a_listing_never_overlap,
    a_reader_that_is_let_in_learns_each_rewritten_table_once,
    a_transaction_passes_its_own_hold_and_those_who_wait_for_it,
}

async fn join(config: &spark_dml_proxy::config::ZooKeeper) -> Box<ZooKeeper> {
    let locks = ZooKeeper::join(config).await;
    // A server that has only just started may take longer than `join` waits.
    runs(request(&locks, Role::Relayed, &[], &["warm-up"])).await;
    locks.into()
}

async fn a_transaction_passes_its_own_hold_and_those_who_wait_for_it(a: &dyn Locks, b: &dyn Locks) {
    let write = |locks: &dyn Locks, name, owner| {
        let holder = Holder { owner, ..Holder::default() };
        locks.request(Role::Rewrite, Footprint::writing((&table(name)).into()), holder)
    };
    let next = LockOwner::Statement { transaction: 1, goes_first: true };
    let first = runs(write(a, "t", LockOwner::Statement { transaction: 1, goes_first: false })).await;
    let both = waits(request(b, Role::Relayed, &[], &["t", "u"])).await;
    let kept = runs(write(a, "t", LockOwner::Transaction(1))).await;
    kept.exclude(Exclusion::Readers);
    drop(first);
    goes_on(&*kept).await;

    let reader = waits(request(b, Role::Relayed, &["t"], &[])).await;
    waits(write(a, "t", LockOwner::Statement { transaction: 2, goes_first: true })).await;
    runs(write(a, "t", next)).await;
    runs(write(a, "u", next)).await;
    is_held_up(&*both).await;

    drop(kept);
    goes_on(&*reader).await;
    goes_on(&*both).await;
}

async fn writes_to_a_table_take_turns_in_the_order_they_came(a: &dyn Locks, b: &dyn Locks) {
    let mut queue = vec![runs(request(a, Role::Relayed, &[], &["t"])).await];
    for (locks, role) in [(b, Role::Rewrite), (a, Role::Relayed), (b, Role::Relayed), (a, Role::Rewrite)] {
        queue.push(waits(request(locks, role, &[], &["t"])).await);
    }
    runs(request(b, Role::Rewrite, &[], &["other"])).await;
    while !queue.is_empty() {
        goes_on(&*queue[0]).await;
        for later in &queue[1..] {
            is_held_up(&**later).await;
        }
        queue.remove(0);
    }
}

async fn readers_run_beside_staging_and_never_beside_a_commit(a: &dyn Locks, b: &dyn Locks) {
    let rewrite = runs(request(a, Role::Rewrite, &[], &["t"])).await;
    let early = runs(request(b, Role::Relayed, &["t"], &[])).await;
    rewrite.exclude(Exclusion::Readers);
    is_held_up(&*rewrite).await;
    let late = waits(request(b, Role::Relayed, &["t"], &[])).await;
    drop(early);
    goes_on(&*rewrite).await;
    is_held_up(&*late).await;
    assert!(rewrite.is_kept());
    rewrite.exclude(Exclusion::Nobody);
    goes_on(&*late).await;
}

async fn a_reader_in_doubt_is_in_the_way_until_it_is_narrowed(a: &dyn Locks, b: &dyn Locks) {
    for writes in [&[][..], &["other"]] {
        let rewrite = runs(request(a, Role::Rewrite, &[], &["t"])).await;
        let reader = runs(request(b, Role::Relayed, &["*"], writes)).await;
        rewrite.exclude(Exclusion::Readers);
        is_held_up(&*rewrite).await;
        reader.narrow(Footprint { reads: vec![(&table("u")).into()], ..Footprint::default() });
        goes_on(&*rewrite).await;
    }
}

async fn a_plan_is_not_trusted_across_a_redefinition_of_one_of_its_names(a: &dyn Locks, b: &dyn Locks) {
    let names =
        |names: &[&str]| names.iter().map(|name| (&table(name)).into()).collect::<Vec<TablePattern>>();
    let redefine = || {
        let footprint = Footprint { writes: names(&["v"]), redefines: names(&["v"]), ..Footprint::default() };
        runs(a.request(Role::Relayed, footprint, Default::default()))
    };
    let read = || runs(request(b, Role::Relayed, &["*"], &[]));
    let narrow = |reader: &dyn Hold, view| {
        reader.narrow(Footprint { reads: names(&[view, "u"]), ..Footprint::default() })
    };

    let (planned_before, planned_after, elsewhere) = (read().await, read().await, read().await);
    narrow(&*planned_before, "v");
    let redefinition = redefine().await;
    let came_meanwhile = read().await;
    drop(redefinition);
    // Once this has its turn, `b` knows that the redefinition is over.
    drop(runs(request(b, Role::Relayed, &[], &["v"])).await);
    let came_later = read().await;
    narrow(&*elsewhere, "w");
    [&planned_after, &came_meanwhile, &came_later].iter().for_each(|reader| narrow(&***reader, "v"));

    let rewrite = runs(request(b, Role::Rewrite, &[], &["t"])).await;
    rewrite.exclude(Exclusion::Readers);
    let outdated = [planned_before, planned_after, came_meanwhile];
    let blockers =
        outdated.iter().map(|it| Blocker::Holder { ticket: Some(it.ticket()), label: Default::default() });
    let expected = Standing::Waiting(blockers.collect());
    until(&*rewrite, |standing| *standing == expected).await;
    drop(outdated);
    goes_on(&*rewrite).await;
}

async fn a_write_of_unknown_target_takes_turns_with_every_write(a: &dyn Locks, b: &dyn Locks) {
    for (first, second) in [("*", "t"), ("t", "*"), ("*", "*")] {
        let running = runs(request(a, Role::Relayed, &[], &[first])).await;
        let waiting = waits(request(b, Role::Relayed, &[], &[second])).await;
        drop(running);
        goes_on(&*waiting).await;
    }
}

async fn a_source_stays_as_it_is_until_the_seal(a: &dyn Locks, b: &dyn Locks) {
    let rewrite = runs(request(a, Role::Rewrite, &["source"], &["t"])).await;
    let insert = waits(request(b, Role::Relayed, &[], &["source"])).await;
    rewrite.exclude(Exclusion::Readers);
    goes_on(&*rewrite).await;
    goes_on(&*insert).await;
}

async fn recovery_goes_before_those_who_wait_for_it(a: &dyn Locks, b: &dyn Locks) {
    let failed = runs(request(a, Role::Rewrite, &[], &["t"])).await;
    let writer = waits(request(b, Role::Rewrite, &[], &["t"])).await;
    failed.set_fault(&table("t"), Some(TableFault::Unfinished));
    drop(failed);
    until(&*writer, |standing| *standing == Standing::Waiting(vec![Blocker::Unfinished(table("t"))])).await;

    let recovery = runs(request(a, Role::Recovery, &[], &["t"])).await;
    let fence = Fence { reason: "why".into(), retryable: false };
    recovery.set_fault(&table("t"), Some(TableFault::Fenced(fence.clone())));
    assert_eq!(a.fault(&table("t")), Some(TableFault::Fenced(fence.clone())));
    until(&*writer, |standing| *standing == Standing::Fenced(table("t"), fence.clone())).await;
    recovery.set_fault(&table("t"), None);
    drop(recovery);
    goes_on(&*writer).await;
}

async fn a_stage_is_suspect_only_if_nobody_is_rewriting_its_table(a: &dyn Locks, b: &dyn Locks) {
    let _rewrite = runs(request(a, Role::Rewrite, &[], &["busy"])).await;
    let search = b.request(Role::Search, Footprint::writing(TablePattern::ANY), Default::default());
    search.standing();
    search.exclude(Exclusion::Readers);
    let busy = waits(request(b, Role::Relayed, &["busy"], &[])).await;
    let left = waits(request(b, Role::Relayed, &["left"], &[])).await;
    b.suspect(&table("busy"));
    b.suspect(&table("left"));
    drop(search);
    is_held_up(&*left).await;
    goes_on(&*busy).await;
    assert_eq!(b.faults(), [(table("left"), TableFault::Unfinished)]);
}

async fn a_drop_and_a_listing_never_overlap(a: &dyn Locks, b: &dyn Locks) {
    let listing = || {
        b.request(Role::Relayed, Footprint { lists_tables: true, ..Footprint::default() }, Default::default())
    };
    let (early, rewrite) = (runs(listing()).await, runs(request(a, Role::Rewrite, &[], &["t"])).await);
    rewrite.exclude(Exclusion::Listings);
    is_held_up(&*rewrite).await;
    waits(listing()).await;
    drop(early);
    goes_on(&*rewrite).await;
}

async fn a_reader_that_is_let_in_learns_each_rewritten_table_once(a: &dyn Locks, b: &dyn Locks) {
    let rewrite_and_read = async |name| {
        let rewrite = runs(request(a, Role::Rewrite, &[], &[name])).await;
        rewrite.exclude(Exclusion::Readers);
        goes_on(&*rewrite).await;
        let reader = waits(request(b, Role::Relayed, &[name], &[])).await;
        rewrite.note_rewritten(&table(name));
        drop(rewrite);
        goes_on(&*reader).await;
    };
    rewrite_and_read("old").await;
    let seen = b.version();
    for name in ["x", "y", "x"] {
        rewrite_and_read(name).await;
    }
    assert_eq!(b.rewritten_since(seen), (seen + 3, vec![table("y"), table("x")]));
}

#[tokio::test]
async fn what_a_lost_member_held_is_flagged_and_what_it_does_next_counts_for_nothing() {
    let server = zookeeper::Server::start();
    let config = server.config("members");
    let (lost, other) = (join(&config).await, join(&config).await);
    let rewrite = runs(request(&*lost, Role::Rewrite, &[], &["t"])).await;
    let writer = waits(request(&*other, Role::Relayed, &[], &["t"])).await;

    drop(lost);
    rewrite.set_fault(&table("t"), None);

    assert!(!rewrite.is_kept() && rewrite.standing() == Standing::Unavailable);
    until(&*writer, |standing| *standing == Standing::Waiting(vec![Blocker::Unfinished(table("t"))])).await;

    let stranger = ZooKeeper::join(&spark_dml_proxy::config::ZooKeeper { user: None, ..config }).await;
    assert_eq!(request(&stranger, Role::Relayed, &["t"], &[]).standing(), Standing::Unavailable);
}

/// Random statements, each moved on whenever it can be. All must end, and no two may ever collide.
#[test]
fn no_order_of_statements_deadlocks_or_collides() {
    const TABLES: [&str; 3] = ["a", "b", "c"];
    struct Statement {
        hold: Box<dyn Hold>,
        role: Role,
        reads: &'static str,
        writes: Option<&'static str>,
        /// 0 queued, 1 running, 2 draining, 3 committing.
        phase: u8,
    }
    for seed in 0..2000 {
        let (mut random, locks) = (fastrand::Rng::with_seed(seed), Local::default());
        let (mut live, mut to_come) = (Vec::<Statement>::new(), 12);
        while to_come > 0 || !live.is_empty() {
            if to_come > 0 && (live.is_empty() || random.bool()) {
                let role = [Role::Relayed, Role::Rewrite][random.usize(..2)];
                let reads = TABLES[random.usize(..3)];
                let writes = (role == Role::Rewrite || random.bool()).then(|| TABLES[random.usize(..3)]);
                let hold = request(&locks, role, &[reads], writes.as_slice());
                live.push(Statement { hold, role, reads, writes, phase: 0 });
                to_come -= 1;
                continue;
            }
            random.shuffle(&mut live);
            let index = live
                .iter()
                .position(|statement| statement.hold.standing() == Standing::Granted)
                .expect("a deadlock");
            let mut moved = live.swap_remove(index);
            moved.phase += 1;
            for other in live.iter().filter(|other| other.phase > 0) {
                assert!(moved.writes.is_none() || moved.writes != other.writes, "seed {seed}");
                let reads_a_commit =
                    |a: &Statement, b: &Statement| a.phase == 1 && b.phase == 3 && b.writes == Some(a.reads);
                assert!(!reads_a_commit(&moved, other) && !reads_a_commit(other, &moved), "seed {seed}");
            }
            match (moved.role, moved.phase) {
                (Role::Relayed, 2) | (_, 4) => continue,
                (_, 2) => moved.hold.exclude(Exclusion::Readers),
                _ => {}
            }
            live.push(moved);
        }
    }
}
