//! The statements that are Spark's to run unless their table has history, and those that ask about that.

use std::time::Duration;

use super::access::{eat, insert_targets, written};
use super::lex::{self, Token, TokenKind, Tokens};
use super::{Access, Assignment, Expr, Grammar, Name, Target, Written};
use crate::error::Rejection;

/// The table property that turns history on.
pub const HISTORY_PROPERTY: &str = "spark-dml-proxy.history";

pub const DROP_PARTITION: &str = "DROP PARTITION";

/// What a statement would mean to a table's history, from its text alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Concern {
    /// It may be a [`Command`].
    Command,
    /// One INSERT or TRUNCATE, with its table unless that is computed.
    Write {
        table: Option<Name>,
        may_delete: bool,
    },
    /// A script, or an INSERT with several targets, which cannot be made a version of any of them.
    Unrecordable(Vec<Name>),
    Table(Target, Ddl),
    /// With all that it holds.
    DropSchema(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ddl {
    Drop,
    Rename(Target),
    /// It sets or unsets [`HISTORY_PROPERTY`], to this value if that is plain to see.
    Switch(Option<String>),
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
            [only] if is_write => Some(Self::Write {
                table: name(only),
                may_delete: first.is("TRUNCATE") || rest.any(|token| token.is("OVERWRITE")),
            }),
            several if is_write => Some(Self::Unrecordable(several.iter().filter_map(name).collect())),
            [Written::Schema(schema)] => (first.is("DROP") && rest.any(|token| token.is("CASCADE")))
                .then(|| Self::DropSchema(schema.clone())),
            _ => table_ddl(text, &first, rest).map(|(target, ddl)| Self::Table(target, ddl)),
        }
    }
}

fn name(written: &Written) -> Option<Name> {
    if let Written::Table(name) = written { Some(name.clone()) } else { None }
}

/// The table named next in `text`, after any `IF EXISTS`.
fn target(text: &str, rest: &mut Tokens<'_>) -> Option<Target> {
    let mut ahead = rest.clone();
    if let Written::Table(name) = written(rest) {
        return Some(Target::Name(name));
    }
    ahead.by_ref().take(3).find(|token| token.is("IDENTIFIER"))?;
    let (start, end) =
        (ahead.next().filter(|token| token.is_symbol(b'('))?.end(), ahead.close_group()?.start);
    *rest = ahead;
    Some(Target::Computed(Expr::new(&text[start..end])))
}

/// `rest` follows the `verb` in `text`.
fn table_ddl(text: &str, verb: &Token<'_>, mut rest: Tokens<'_>) -> Option<(Target, Ddl)> {
    let overwrites = verb.is("LOAD")
        && rest.by_ref().take(8).find(|token| token.is_any(&["OVERWRITE", "INTO"]))?.is("OVERWRITE")
        && eat(&mut rest, "INTO");
    ((overwrites || verb.is_any(&["DROP", "ALTER"])) && eat(&mut rest, "TABLE")).then_some(())?;
    let table = target(text, &mut rest)?;
    let ddl = match () {
        () if overwrites => Ddl::Unrecorded("LOAD DATA OVERWRITE"),
        () if verb.is("DROP") => Ddl::Drop,
        () => alteration(text, rest)?,
    };
    Some((table, ddl))
}

/// `rest` follows the table's name.
fn alteration(text: &str, mut rest: Tokens<'_>) -> Option<Ddl> {
    let of_partition = eat(&mut rest, "PARTITION") && rest.next().and_then(|_| rest.close_group()).is_some();
    let (verb, object) = (rest.next()?, rest.next()?);
    if verb.is("DROP") && (object.is("PARTITION") || object.is("IF")) {
        Some(Ddl::Unrecorded(DROP_PARTITION))
    } else if verb.is("RENAME") && of_partition {
        Some(Ddl::Unrecorded("RENAME PARTITION"))
    } else if verb.is("RENAME") && object.is("TO") {
        target(text, &mut rest).map(Ddl::Rename)
    } else if verb.is("SET") && object.is("LOCATION") {
        Some(Ddl::Unrecorded("SET LOCATION"))
    } else if object.is("TBLPROPERTIES") {
        let mut list = rest.take_while(|token| !token.is_symbol(b';')).filter(|token| !token.is_symbol(b'='));
        list.find(|token| token.text.trim_matches(['\'', '"', '`']) == HISTORY_PROPERTY)?;
        Some(Ddl::Switch(list.next().and_then(|token| token.plain_string()).map(String::from)))
    } else {
        None
    }
}

/// The tables that it names in a write, a RENAME or DDL that takes files, also in the literal of an `EXECUTE IMMEDIATE`.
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
        while let Some(verb) = rest.next().filter(|_| targets.len() < MAX_TEXTS) {
            if verb.is("TRUNCATE") && eat(&mut rest, "TABLE") {
                targets.push(written(&mut rest));
            } else if let Some((Target::Name(name), Ddl::Rename(_) | Ddl::Unrecorded(_))) =
                table_ddl(text, &verb, rest.clone())
            {
                targets.push(Written::Table(name));
            }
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
            ("ALTER TABLE t RENAME TO u", Ddl::Rename(Target::Name(Name::parse("u").unwrap()))),
            ("ALTER TABLE t UNSET TBLPROPERTIES ('spark-dml-proxy.history')", Ddl::Switch(None)),
            (
                "ALTER TABLE t SET TBLPROPERTIES ('a' 'b', `spark-dml-proxy.history` = '7')",
                Ddl::Switch(Some("7".into())),
            ),
            ("ALTER TABLE t DROP IF EXISTS PARTITION (p = 1)", Ddl::Unrecorded("DROP PARTITION")),
            (
                "ALTER TABLE t PARTITION (p = 1) RENAME TO PARTITION (p = 2)",
                Ddl::Unrecorded("RENAME PARTITION"),
            ),
            ("ALTER TABLE t PARTITION (p = 1) SET LOCATION '/x'", Ddl::Unrecorded("SET LOCATION")),
            ("LOAD DATA INPATH '/x' OVERWRITE INTO TABLE t", Ddl::Unrecorded("LOAD DATA OVERWRITE")),
        ] {
            assert_eq!(concern(text), Some(Concern::Table(Target::Name(t()), ddl)), "{text}");
        }
        let computed =
            Concern::Table(Target::Computed(Expr::new("'t' || x")), Ddl::Unrecorded(DROP_PARTITION));
        assert_eq!(concern("ALTER TABLE IDENTIFIER('t' || x) DROP PARTITION (p = 1)"), Some(computed));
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
        for text in ["FROM s INSERT OVERWRITE t SELECT 1", "TRUNCATE TABLE t"] {
            assert_eq!(concern(text), Some(Concern::Write { table: Some(t()), may_delete: true }), "{text}");
        }
        for text in [
            "BEGIN TRUNCATE TABLE t; INSERT INTO t VALUES (1); END",
            "BEGIN DROP TABLE u; ALTER TABLE t DROP PARTITION (p = 1); END",
            r"EXECUTE IMMEDIATE 'INSERT INTO t VALUES (\'a\')'",
            "FROM s INSERT INTO t SELECT 1 INSERT INTO IDENTIFIER(x) SELECT 2",
        ] {
            assert_eq!(concern(text), Some(Concern::Unrecordable(vec![t()])), "{text}");
        }
    }
}
