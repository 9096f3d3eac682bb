//! The statements that are Spark's to run unless their table has history, and those that ask about that.

use std::time::Duration;

use super::access::{eat, insert_targets, written};
use super::lex::{self, TokenKind, Tokens};
use super::{Access, Assignment, Expr, Grammar, Name, Target, Written};
use crate::error::Rejection;

/// The table property that turns history on.
pub const HISTORY_PROPERTY: &str = "spark-dml-proxy.history";

/// What a statement would mean to a table's history, from its text alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Concern {
    /// It may be a [`Command`].
    Command,
    /// One INSERT or TRUNCATE, with its table unless that is computed.
    Write(Option<Name>),
    /// A script, or an INSERT with several targets, which cannot be made a version of any of them.
    Unrecordable(Vec<Name>),
    Table(Name, Ddl),
    /// With all that it holds.
    DropSchema(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ddl {
    Drop,
    Rename(Name),
    /// It sets or unsets [`HISTORY_PROPERTY`].
    Switch,
    /// An operation that takes files from the table without keeping them.
    Unrecorded(&'static str),
}

/// DESCRIBE HISTORY, RESTORE or VACUUM.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub verb: CommandVerb,
    pub target: Target,
    pub is_explained: bool,
    /// What does not fit may be right for a table that Spark changes by itself.
    pub order: Result<Order, Rejection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandVerb {
    Describe,
    Restore,
    Vacuum,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Describe { limit: Option<u64> },
    Restore(AsOf),
    Vacuum { retain: Option<Duration>, is_dry_run: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum AsOf {
    Version(u64),
    Timestamp(Expr),
}

/// An INSERT or TRUNCATE that Spark could run by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct TableWrite {
    pub verb: WriteVerb,
    pub text: String,
    /// Those columns of its `PARTITION` clause that have a value.
    pub values: Vec<Assignment>,
    pub if_not_exists: bool,
    /// What stands before `INSERT`, and after the table's name, but for `IF NOT EXISTS`.
    pub(super) around: [String; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteVerb {
    Append,
    Overwrite,
    Truncate,
}

impl TableWrite {
    /// An INSERT of the same rows into `table`, which is SQL. A TRUNCATE has none.
    pub fn redirected(&self, table: &str) -> Option<String> {
        let [before, after] = &self.around;
        (self.verb != WriteVerb::Truncate).then(|| format!("{before}INSERT INTO {table} {after}"))
    }
}

impl Concern {
    /// `access` is that of `text`.
    pub(super) fn of(text: &str, access: &Access) -> Option<Self> {
        let mut rest = lex::tokens(text);
        let is_explained = eat(&mut rest, "EXPLAIN");
        let first = rest.next()?;
        if first.is_any(&["RESTORE", "VACUUM"])
            || (first.is_any(&["DESC", "DESCRIBE"]) && eat(&mut rest, "HISTORY"))
        {
            return Some(Self::Command);
        } else if is_explained {
            return None;
        } else if access.grammar == Grammar::Opaque {
            return Some(Self::Unrecordable(written_by_script(text)));
        }
        let is_write = first.is_any(&["INSERT", "WITH", "FROM", "TRUNCATE"]);
        match &access.writes[..] {
            [] => None,
            [only] if is_write => Some(Self::Write(name(only))),
            several if is_write => Some(Self::Unrecordable(several.iter().filter_map(name).collect())),
            [Written::Schema(schema)] => (first.is("DROP") && rest.any(|token| token.is("CASCADE")))
                .then(|| Self::DropSchema(schema.clone())),
            [Written::Table(table)] if first.is("LOAD") => rest
                .any(|token| token.is("OVERWRITE"))
                .then(|| Self::Table(table.clone(), Ddl::Unrecorded("LOAD DATA OVERWRITE"))),
            _ if !eat(&mut rest, "TABLE") => None,
            [Written::Table(table)] if first.is("DROP") => Some(Self::Table(table.clone(), Ddl::Drop)),
            [Written::Table(table)] if first.is("ALTER") => {
                Some(Self::Table(table.clone(), alteration(rest)?))
            }
            [Written::Table(old), Written::Table(new)] => {
                Some(Self::Table(old.clone(), Ddl::Rename(new.clone())))
            }
            _ => None,
        }
    }
}

fn name(written: &Written) -> Option<Name> {
    if let Written::Table(name) = written { Some(name.clone()) } else { None }
}

/// `rest` follows `ALTER TABLE`.
fn alteration(mut rest: Tokens<'_>) -> Option<Ddl> {
    written(&mut rest);
    let of_partition = eat(&mut rest, "PARTITION") && rest.next().and_then(|_| rest.close_group()).is_some();
    let (verb, object) = (rest.next()?, rest.next()?);
    if verb.is("DROP") && (object.is("PARTITION") || object.is("IF")) {
        Some(Ddl::Unrecorded("DROP PARTITION"))
    } else if verb.is("RENAME") && of_partition {
        Some(Ddl::Unrecorded("RENAME PARTITION"))
    } else if verb.is("SET") && object.is("LOCATION") {
        Some(Ddl::Unrecorded("SET LOCATION"))
    } else {
        (object.is("TBLPROPERTIES") && rest.any(|token| token.text.contains(HISTORY_PROPERTY)))
            .then_some(Ddl::Switch)
    }
}

/// The tables that it names in an INSERT or TRUNCATE, also in the literal of an `EXECUTE IMMEDIATE`.
fn written_by_script(script: &str) -> Vec<Name> {
    const MAX_TEXTS: usize = 256;
    let (mut texts, mut rest, mut names) = (vec![script], lex::tokens(script), Vec::new());
    while texts.len() < MAX_TEXTS && rest.any(|token| token.is("IMMEDIATE")) {
        let literal = rest.next().filter(|token| token.kind == TokenKind::String);
        texts
            .extend(literal.map(|token| token.text.trim_start_matches(['r', 'R']).trim_matches(['\'', '"'])));
    }
    for text in texts {
        let (mut targets, mut rest) = (insert_targets(lex::tokens(text)), lex::tokens(text));
        while targets.len() < MAX_TEXTS && rest.any(|token| token.is("TRUNCATE")) {
            targets.extend(eat(&mut rest, "TABLE").then(|| written(&mut rest)));
        }
        for target in targets.iter().filter_map(name) {
            if names.len() < MAX_TEXTS && !names.contains(&target) {
                names.push(target);
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn concern(text: &str) -> Option<Concern> {
        Concern::of(text, &Access::of(text))
    }

    fn t() -> Name {
        Name::parse("t").unwrap()
    }

    #[test]
    fn what_takes_files_or_the_name_from_a_table_concerns_its_history() {
        for (text, ddl) in [
            ("DROP TABLE IF EXISTS t PURGE", Ddl::Drop),
            ("ALTER TABLE t RENAME TO u", Ddl::Rename(Name::parse("u").unwrap())),
            ("ALTER TABLE t UNSET TBLPROPERTIES ('spark-dml-proxy.history')", Ddl::Switch),
            ("ALTER TABLE t DROP IF EXISTS PARTITION (p = 1)", Ddl::Unrecorded("DROP PARTITION")),
            (
                "ALTER TABLE t PARTITION (p = 1) RENAME TO PARTITION (p = 2)",
                Ddl::Unrecorded("RENAME PARTITION"),
            ),
            ("ALTER TABLE t PARTITION (p = 1) SET LOCATION '/x'", Ddl::Unrecorded("SET LOCATION")),
            ("LOAD DATA INPATH '/x' OVERWRITE INTO TABLE t", Ddl::Unrecorded("LOAD DATA OVERWRITE")),
        ] {
            assert_eq!(concern(text), Some(Concern::Table(t(), ddl)), "{text}");
        }
        for text in [
            "SELECT 1",
            "WITH a AS (SELECT 1) SELECT * FROM a",
            "EXPLAIN INSERT INTO t VALUES (1)",
            "DROP VIEW t",
            "DROP SCHEMA s",
            "CREATE TABLE t (a INT)",
            "ALTER TABLE t ADD PARTITION (p = 1) LOCATION '/x'",
            "ALTER TABLE t SET TBLPROPERTIES ('a' = 'b')",
            "LOAD DATA INPATH '/x' INTO TABLE t",
        ] {
            assert_eq!(concern(text), None, "{text}");
        }
    }

    #[test]
    fn only_a_write_that_stands_alone_can_be_a_version() {
        for text in ["FROM s INSERT INTO t SELECT 1", "TRUNCATE TABLE t"] {
            assert_eq!(concern(text), Some(Concern::Write(Some(t()))), "{text}");
        }
        for text in [
            "BEGIN TRUNCATE TABLE t; INSERT INTO t VALUES (1); END",
            r"EXECUTE IMMEDIATE 'INSERT INTO t VALUES (\'a\')'",
            "FROM s INSERT INTO t SELECT 1 INSERT INTO IDENTIFIER(x) SELECT 2",
        ] {
            assert_eq!(concern(text), Some(Concern::Unrecordable(vec![t()])), "{text}");
        }
    }
}
