//! Tests against the nodes in tests/golden/, which release 0.1.0 wrote.

use std::time::Duration;

use serde_json::Value;

use super::{read, size_of_patterns, write};
use crate::lock::queue::QueueEntry;
use crate::lock::zookeeper::document::{Document, Member};
use crate::lock::zookeeper::replica::{Moment, Replica};
use crate::lock::{Blocker, Exclusion, Footprint, LockOwner, Role, Standing, TableFault};
use crate::table::{TableName, TablePattern};

const GOLDEN: [&str; 10] = [
    "idle",
    "insert",
    "queue",
    "staging",
    "unanswered",
    "draining",
    "dropping",
    "versions",
    "recovery",
    "fenced",
];

/// A new node. The first proxy replaces it at once, so it cannot be captured.
const EMPTY: &str = r#"{"format":1,"locks":{"members":{},"queue":{"last_ticket":0,"entries":{},"rewrites":[],"troubles":[]},"claims":{},"versions":{}}}"#;

fn golden(name: &str) -> String {
    let path = format!("{}/tests/golden/zookeeper-{name}.json", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn document(name: &str) -> Document {
    read(golden(name).as_bytes()).unwrap()
}

fn written(document: &Document) -> String {
    String::from_utf8(write(document)).unwrap()
}

fn table(name: &str) -> TableName {
    TableName::new("sales", name)
}

#[test]
fn each_released_node_is_written_back_with_only_what_format_2_changes() {
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    for text in GOLDEN.map(golden).iter().map(String::as_str).chain([EMPTY]) {
        let mut expected = json(text);
        expected["format"] = 2.into();
        let queue = expected["locks"]["queue"].as_object_mut().unwrap();
        queue.remove("rewrites");
        for entry in queue["entries"].as_object_mut().unwrap().values_mut() {
            entry.as_object_mut().unwrap().remove("widened");
            entry["is_transaction"] = false.into();
        }
        let document = read(text.as_bytes()).unwrap();
        assert_eq!(json(&written(&document)), expected);
        assert_eq!(read(&write(&document)), Some(document));
    }
}

#[test]
fn only_in_format_1_is_a_transaction_known_by_its_label() {
    let owners = |document: &Document| Vec::from_iter(document.queue.entries().values().map(|it| it.owner));
    let released = document("transaction");
    assert_eq!(owners(&released), [LockOwner::ForeignTransaction; 2]);
    assert_eq!(owners(&document("staging")), [LockOwner::Alone]);

    let relabelled = written(&released).replace("the transaction ", "");
    assert_eq!(owners(&read(relabelled.as_bytes()).unwrap()), [LockOwner::ForeignTransaction; 2]);
    let labelled = written(&released).replace(r#""is_transaction":true"#, r#""is_transaction":false"#);
    assert_eq!(owners(&read(labelled.as_bytes()).unwrap()), [LockOwner::Alone; 2]);
}

#[test]
fn a_transaction_at_a_proxy_with_a_lower_id_is_senior() {
    for (member, is_senior) in [(Member::MAX, true), (1, false)] {
        let mut shared = read(&write(&document("transaction"))).unwrap();
        shared.members.insert(member, 0);
        let mut replica = Replica::default();
        replica.see(shared, member, Moment::now().after(Duration::from_secs(3600)));
        let footprint = Footprint { reads: vec![TablePattern::ANY], ..Footprint::default() };
        let ticket = replica.request(QueueEntry::new(Role::Relayed, footprint, "a read".into()));
        let Standing::Waiting(blockers) = replica.advance(ticket) else { panic!() };
        assert_eq!(matches!(blockers[0], Blocker::Senior(_)), is_senior);
    }
}

/// No proxy stores such a hold, since it concerns one process only. The format has the name all the same.
#[test]
fn the_role_of_a_search_keeps_its_name() {
    let text = golden("staging").replace(r#""role":"Rewrite""#, r#""role":"Search""#);
    let document = read(text.as_bytes()).unwrap();
    assert_eq!(document.queue.get(1).unwrap().role, Role::Search);
    assert!(written(&document).contains(r#""role":"Search""#));
}

/// A round trip alone would not notice two names that are swapped in both reading and writing.
#[test]
fn released_holds_keep_their_meaning() {
    for (name, ticket, expected) in [
        ("insert", 1, (Role::Relayed, Exclusion::Nobody, true)),
        ("queue", 4, (Role::Relayed, Exclusion::Nobody, false)),
        ("dropping", 1, (Role::Rewrite, Exclusion::Listings, true)),
        ("recovery", 6, (Role::Recovery, Exclusion::Readers, true)),
    ] {
        let entry = document(name).queue.get(ticket).unwrap().clone();
        assert_eq!((entry.role, entry.excludes, entry.granted), expected, "{name}");
    }
    let footprint = document("queue").queue.get(3).unwrap().footprint.clone();
    assert_eq!((footprint.reads, footprint.writes), (vec![], vec![TablePattern::in_schema("sales")]));

    let draining = document("draining");
    let claim = &draining.claims[&1];
    assert_eq!((claim.local, claim.revision), (3, 1));
    assert_eq!(document("versions").versions.since(1), (3, vec![table("updates"), table("orders")]));
}

#[test]
fn a_released_commit_still_keeps_readers_out() {
    let mut reader = document("insert").queue.get(1).unwrap().clone();
    reader.granted = false;
    reader.footprint.writes = Vec::new();
    assert!(matches!(document("draining").queue.standing_of(&reader, 2), Standing::Waiting(_)));
    assert_eq!(document("staging").queue.standing_of(&reader, 2), Standing::Granted);
}

#[test]
fn released_troubles_keep_their_meaning() {
    let retryable = |(table, trouble): &(TableName, TableFault)| match trouble {
        TableFault::Unfinished => (table.clone(), None),
        TableFault::Fenced(fence) => (table.clone(), Some(fence.retryable)),
    };
    let troubles = |name| document(name).queue.faults().iter().map(retryable).collect::<Vec<_>>();
    assert_eq!(troubles("recovery")[0], (table("crashed"), None));
    assert_eq!(troubles("fenced"), [(table("bypassed"), Some(false)), (table("damaged"), Some(true))]);
}

#[test]
fn patterns_are_measured_as_they_are_stored() {
    assert_eq!(size_of_patterns(&[TablePattern::ANY]), r#"[{"schema":null,"table":null}]"#.len());
}

#[test]
fn a_document_of_another_format_is_not_trusted() {
    assert!(read(EMPTY.as_bytes()).is_some());
    assert!(read(EMPTY.replace(r#""format":1"#, r#""format":3"#).as_bytes()).is_none());
}
