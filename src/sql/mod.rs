//! Text to statement: names, types, table descriptions and quoting. Nothing here does I/O.

mod access;
mod dml;
mod double_quotes;
mod expr;
mod lex;
mod location;
mod name;
mod parse;
pub mod quote;
mod table;
mod types;
pub mod variables;

pub use access::{Access, Grammar, Reads, Written, depends_on_variables, is_dml, without_terminator};
pub use dml::{Action, Assignment, Body, Clause, Dml, Merge, Source, Verb, When};
pub use double_quotes::DoubleQuotes;
pub use expr::{Clock, Expr};
pub use location::{Contents, Location};
pub use name::{Companion, Name, TableName, TablePattern};
pub use parse::{Head, Target};
pub use table::{Column, REDACTED, Relation, Storage, Table, is_redacted};
pub use types::{Field, Type};

/// Why a statement will not be run, in words for its author.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub sql_state: &'static str,
    pub message: String,
}

impl Rejection {
    pub const UNSUPPORTED: &'static str = "0A000";

    pub fn new(sql_state: &'static str, message: impl Into<String>) -> Self {
        Self { sql_state, message: message.into() }
    }

    /// The text is not a statement.
    pub fn syntax(message: impl std::fmt::Display) -> Self {
        Self::new("42601", format!("Syntax error: {message}"))
    }

    /// The statement is valid, but cannot be emulated safely.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(Self::UNSUPPORTED, message)
    }

    pub fn unsafe_table(table: &TableName, reason: &str) -> Self {
        Self::unsupported(format!("{table} cannot be rewritten safely: {reason}."))
    }
}
