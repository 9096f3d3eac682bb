//! Random schedules of three replicas over a model of the node, with stale mirrors, lost replies
//! and sessions that end. tests/locks/ uses a real ZooKeeper.

use std::collections::BTreeSet;

use super::document::{Document, Member};
use super::replica::Moment;
use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Queued,
    Running,
    Draining,
    Committing,
}

struct Proxy {
    replica: Replica,
    member: Member,
    /// A write on its way, with the version that it replaces.
    sent: Option<(Document, u64)>,
    statements: Vec<(Ticket, Role, bool, Phase)>,
}

#[derive(Default)]
struct World {
    node: (Document, u64),
    alive: BTreeSet<Member>,
    half_written: bool,
    commits: u64,
    reads: u64,
}

fn table() -> TableName {
    TableName::new("db", "t")
}

impl Proxy {
    fn talk(&mut self, world: &mut World, loses_reply: bool) {
        let until = Moment::now().after(Duration::from_secs(3600));
        match self.sent.take() {
            Some((next, version)) if version == world.node.1 => {
                world.node = (stored::read(&stored::write(&next)).unwrap(), version + 1);
                assert!(loses_reply || self.replica.see(next, self.member, until));
            }
            Some(_) => {}
            None => {
                assert!(self.replica.see(world.node.0.clone(), self.member, until));
                self.sent =
                    proposal::make(&self.replica, self.member, &world.alive).map(|next| (next, world.node.1));
            }
        }
    }

    fn request(&mut self, role: Role, writes: bool) {
        let table = vec![(&table()).into()];
        let footprint = if writes {
            Footprint { writes: table, ..Footprint::default() }
        } else {
            Footprint { reads: table, ..Footprint::default() }
        };
        let ticket = self.replica.request(QueueEntry::new(role, footprint, Default::default()));
        self.statements.push((ticket, role, writes, Phase::Queued));
    }

    fn step(&mut self, index: usize, world: &mut World) {
        let (ticket, role, writes, phase) = self.statements[index];
        let standing = self.replica.advance(ticket);
        let is_lost = !self.replica.is_kept(ticket) && phase != Phase::Queued;
        let next = match (role, phase) {
            _ if is_lost => None,
            _ if standing != Standing::Granted => return,
            (Role::Relayed, Phase::Queued) => {
                assert!(!world.half_written);
                assert!(self.replica.versions.current() > 0 || world.commits == 0, "a stale version");
                world.reads += u64::from(!writes);
                Some(Phase::Running)
            }
            (_, Phase::Queued) => Some(Phase::Running),
            (Role::Relayed, _) => None,
            (_, Phase::Running) => {
                self.replica.change(ticket, |entry| entry.exclude(Exclusion::Readers));
                Some(Phase::Draining)
            }
            (_, Phase::Draining) => {
                assert!(!world.half_written || role == Role::Recovery);
                world.half_written = true;
                Some(Phase::Committing)
            }
            (_, Phase::Committing) => {
                world.half_written = false;
                world.commits += 1;
                self.replica.add_change(Some(ticket), LastingChange::Rewritten(table()));
                self.replica.add_change(Some(ticket), LastingChange::TableFault(table(), None));
                None
            }
        };
        match next {
            Some(phase) => self.statements[index].3 = phase,
            None => drop(self.replica.own.remove(&self.statements.remove(index).0)),
        }
    }
}

#[test]
fn no_schedule_shows_a_half_written_table_or_gets_stuck() {
    let mut commits = 0;
    let mut reads = 0;
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World { alive: [0, 1, 2].into(), ..World::default() };
        let mut proxies = [0, 1, 2].map(|member| Proxy {
            replica: Replica::default(),
            member,
            sent: None,
            statements: Vec::new(),
        });
        for tick in 0.. {
            let is_busy = tick < 600;
            if !is_busy && !world.half_written && proxies.iter().all(|proxy| proxy.statements.is_empty()) {
                break;
            }
            assert!(tick < 50_000, "seed {seed} is stuck");
            let proxy = &mut proxies[random.usize(..3)];
            let recovers = proxy.statements.iter().any(|statement| statement.1 == Role::Recovery);
            match random.u8(..100) {
                0 if is_busy => {
                    proxy.replica.end_session();
                    world.alive.remove(&proxy.member);
                    proxy.member += 3;
                    proxy.sent = None;
                    world.alive.insert(proxy.member);
                }
                1..3 if is_busy => proxy.request(Role::Rewrite, true),
                3..8 if is_busy => proxy.request(Role::Relayed, random.u8(..4) == 0),
                8..12 if !recovers && !proxy.replica.faults().is_empty() => {
                    proxy.request(Role::Recovery, true)
                }
                12..60 => proxy.talk(&mut world, random.u8(..5) == 0),
                _ if proxy.statements.is_empty() => {}
                _ => proxy.step(random.usize(..proxy.statements.len()), &mut world),
            }
            let inside = proxies.iter().flat_map(|proxy| {
                proxy
                    .statements
                    .iter()
                    .filter(|(ticket, .., phase)| *phase != Phase::Queued && proxy.replica.is_kept(*ticket))
            });
            let (writers, readers): (Vec<&(_, _, bool, Phase)>, Vec<_>) =
                inside.partition(|statement| statement.2);
            assert!(writers.len() <= 1 && (readers.is_empty() || !world.half_written), "seed {seed}");
        }
        commits += world.commits;
        reads += world.reads;
    }
    assert!(commits > 300 && reads > 300, "{commits} commits and {reads} reads prove little");
}

fn lone_proxy() -> (Proxy, World) {
    let proxy = Proxy { replica: Replica::default(), member: 0, sent: None, statements: Vec::new() };
    (proxy, World { alive: [0].into(), ..World::default() })
}

/// Asks for a relayed write, and returns whether it may run.
fn write(proxy: &mut Proxy, world: &mut World, tables: &[String]) -> bool {
    let writes = tables.iter().map(|name| (&TableName::new("db", name)).into()).collect();
    let ticket = proxy.replica.request(QueueEntry::new(
        Role::Relayed,
        Footprint { writes, ..Footprint::default() },
        Default::default(),
    ));
    (0..4).for_each(|_| proxy.talk(world, false));
    proxy.replica.advance(ticket) == Standing::Granted
}

#[test]
fn a_write_to_more_tables_than_are_listed_still_takes_turns() {
    let (mut proxy, mut world) = lone_proxy();
    let tables = (0..99).map(|n| format!("t{n}")).collect::<Vec<_>>();
    assert!(write(&mut proxy, &mut world, &tables));
    assert!(!write(&mut proxy, &mut world, &tables[..1]));
}

#[test]
fn a_write_that_runs_on_from_a_lost_session_is_still_waited_for() {
    let (mut proxy, mut world) = lone_proxy();
    assert!(write(&mut proxy, &mut world, &["t".into()]));
    proxy.replica.end_session();
    proxy.member = 1;
    world.alive = [1].into();
    assert!(!write(&mut proxy, &mut world, &["t".into()]));
    assert!(write(&mut proxy, &mut world, &["other".into()]));
}

#[test]
fn a_long_queue_for_one_table_leaves_room_for_another() {
    let (mut proxy, mut world) = lone_proxy();
    (0..300).for_each(|_| proxy.request(Role::Relayed, true));
    assert!(write(&mut proxy, &mut world, &["other".into()]));
    assert!(matches!(proxy.replica.advance(300), Standing::Waiting(blockers) if !blockers.is_empty()));
}
