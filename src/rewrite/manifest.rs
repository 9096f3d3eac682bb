//! What a companion's table properties say: whose it is, and for a sealed stage how to finish.
//!
//! This is a stored format. `docs/guarantees.md` gives it, and a change needs a new [`FORMAT`].

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::plan::{Partition, Tally, stage};
use crate::sql::{Companion, Table, TableName};

const FORMAT: &str = "1";
/// Some metastores keep at most 4,000 characters in a property.
const CHUNK: usize = 3800;

type Properties = Vec<(String, String)>;

fn key(name: &str) -> String {
    format!("spark-dml-proxy.{name}")
}

fn property(name: &str, value: impl ToString) -> (String, String) {
    (key(name), value.to_string())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub id: String,
    pub target: Identity,
    pub settings: BTreeMap<String, String>,
    /// The partitions whose rows change.
    pub partitions: Vec<Entry>,
}

/// Tells a table from another that has taken its name, or from itself after an ALTER.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub created: String,
    pub location: String,
    pub columns: Vec<(String, String)>,
    pub partition_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub values: Partition,
    pub before: Tally,
    pub after: Tally,
    /// It stays registered even if it ends up empty, or its location would be forgotten.
    pub own_location: bool,
}

/// Until when a commit may be running, and who started it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub deadline: SystemTime,
    pub committer: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The proxy did not make this table.
    Foreign,
    /// Not sealed, or committed and verified. Nothing depends on it.
    Spare {
        id: String,
    },
    Sealed(Box<Manifest>, Lease),
    Unreadable(String),
}

impl Identity {
    pub fn of(table: &Table) -> Self {
        Self {
            created: table.created.clone(),
            location: table.storage.location.to_string(),
            columns: table.columns.iter().map(|column| (column.name.clone(), column.ty.sql())).collect(),
            partition_by: table.partition_columns().map(|column| column.name.clone()).collect(),
        }
    }
}

pub fn open_mark(id: &str, target: &TableName) -> Properties {
    vec![
        property("format", FORMAT),
        property("id", id),
        property("state", "open"),
        property("target", target),
    ]
}

pub fn done_mark() -> Properties {
    let comment = "A finished rewrite by spark-dml-proxy left this table. It is safe to drop.";
    vec![property("state", "done"), ("comment".into(), comment.into())]
}

/// Makes a sealed stage one that recovery drops, and never commits.
pub fn unsealed_mark() -> Properties {
    let comment = "A rewrite by spark-dml-proxy that was given up left this table. It is safe to drop.";
    vec![property("state", "open"), ("comment".into(), comment.into())]
}

impl Lease {
    /// The deadline is cut to what is stored of it.
    pub fn new(deadline: SystemTime, committer: &str) -> Self {
        let surplus =
            deadline.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().subsec_nanos() % 1_000_000;
        Self { deadline: deadline - Duration::from_nanos(surplus.into()), committer: committer.into() }
    }

    pub fn properties(&self) -> Properties {
        let millis = self.deadline.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
        vec![property("deadline", millis), property("committer", &self.committer)]
    }
}

impl Manifest {
    pub fn scope(&self) -> Vec<Partition> {
        self.partitions.iter().map(|entry| entry.values.clone()).collect()
    }

    /// Everything that seals a stage. Hex keeps Spark from redacting a value that says "url".
    pub fn seal(&self, table: &Table, lease: &Lease) -> Properties {
        let encoded = hex::encode(serde_json::to_vec(self).unwrap_or_default());
        let chunks = encoded.as_bytes().chunks(CHUNK);
        let mut all = vec![
            property("state", "sealed"),
            property("chunks", chunks.len()),
            ("comment".into(), self.comment(table)),
        ];
        all.extend(lease.properties());
        all.extend(
            chunks
                .enumerate()
                .map(|(index, chunk)| property(&format!("manifest.{index}"), String::from_utf8_lossy(chunk))),
        );
        all
    }

    /// For a person who finds the stage, and might overwrite the whole table from it.
    fn comment(&self, table: &Table) -> String {
        let (name, scope) = (&table.name, self.scope());
        let covers = match table.is_partitioned() {
            true => format!(
                "{} partitions of {name} and no others: never overwrite the whole table from it",
                scope.len()
            ),
            false => format!("the whole of {name}"),
        };
        let start = format!(
            "spark-dml-proxy: do not drop {}. It holds the new rows of {covers}. Finish with \
             `spark-dml-proxy recover {name} --finish`, or by hand, and then drop it: ",
            name.companion(Companion::Stage)
        );
        let by_hand = start.clone() + &stage::commit(table, &scope).replace('\n', " ");
        if by_hand.len() <= CHUNK {
            return by_hand;
        }
        let mut comment = start
            + "INSERT OVERWRITE each partition by name with its rows here, even if it has none. They are";
        for label in scope.iter().map(|partition| partition.label(table)) {
            if comment.len() + label.len() + 100 > CHUNK {
                return comment + " and more, which `spark-dml-proxy recover` lists.";
            }
            comment += &format!(" {label},");
        }
        comment
    }
}

impl Mark {
    pub fn read(properties: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| properties.get(&key(name)).map(String::as_str);
        let sealed = |id: &str| {
            let chunks = 0..get("chunks")?.parse::<usize>().ok()?;
            let encoded: String =
                chunks.map(|index| get(&format!("manifest.{index}"))).collect::<Option<_>>()?;
            let manifest: Manifest = serde_json::from_slice(&hex::decode(encoded).ok()?).ok()?;
            let deadline =
                SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(get("deadline")?.parse().ok()?))?;
            let levels = manifest.target.partition_by.len();
            let whole = manifest.id == id
                && manifest.partitions.iter().all(|entry| entry.values.values().len() == levels);
            let lease = Lease { deadline, committer: get("committer")?.into() };
            whole.then(|| Self::Sealed(manifest.into(), lease))
        };
        let damaged = || Self::Unreadable("its manifest is damaged.".into());
        match (get("format"), get("id"), get("state")) {
            (None, ..) => Self::Foreign,
            (Some(FORMAT), Some(id), Some("open" | "done")) => Self::Spare { id: id.into() },
            (Some(FORMAT), Some(id), Some("sealed")) => sealed(id).unwrap_or_else(damaged),
            (Some(FORMAT), ..) => damaged(),
            (Some(other), ..) => {
                Self::Unreadable(format!("its manifest has format {other}, which needs a newer proxy."))
            }
        }
    }

    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Spare { id } => Some(id),
            Self::Sealed(manifest, _) => Some(&manifest.id),
            Self::Foreign | Self::Unreadable(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1 as it is stored. Every later version must still read this.
    const STORED: &str = r#"{"id":"1a2b3c4d","target":{"created":"Fri Dec 25 10:11:07 UTC 2026","location":"file:/w/t","columns":[["id","int"],["p","string"]],"partition_by":["p"]},"settings":{"spark.sql.session.timeZone":"UTC"},"partitions":[{"values":[null],"before":{"rows":2,"sum":-18446744073709551617},"after":{"rows":0,"sum":0},"own_location":false}]}"#;

    fn stored(change: &[(&str, &str)]) -> Mark {
        let encoded = hex::encode(STORED);
        let (first, second) = encoded.split_at(100);
        let all = [
            ("format", "1"),
            ("id", "1a2b3c4d"),
            ("state", "sealed"),
            ("deadline", "5000"),
            ("committer", "c"),
            ("chunks", "2"),
            ("manifest.0", first),
            ("manifest.1", second),
        ];
        Mark::read(&all.iter().chain(change).map(|(name, value)| property(name, value)).collect())
    }

    #[test]
    fn format_1_reads_whole_and_is_what_is_written() {
        let Mark::Sealed(manifest, lease) = stored(&[]) else { panic!() };
        assert_eq!(manifest.partitions[0].before, Tally { rows: 2, sum: -18446744073709551617 });
        assert_eq!(lease.deadline, SystemTime::UNIX_EPOCH + Duration::from_secs(5));
        assert_eq!(serde_json::to_string(&manifest).unwrap(), STORED);
    }

    #[test]
    fn what_cannot_be_read_is_never_taken_for_spare() {
        for change in [
            ("format", "2"),
            ("chunks", "3"),
            ("chunks", "1"),
            ("id", "other"),
            ("state", "?"),
            ("deadline", ""),
        ] {
            assert!(matches!(stored(&[change]), Mark::Unreadable(_)), "{change:?}");
        }
        assert_eq!(Mark::read(&BTreeMap::new()), Mark::Foreign);
    }
}
