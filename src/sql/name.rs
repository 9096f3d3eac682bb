//! A name as a statement spells it.

use std::fmt;

use super::lex::{self, Tokens};
use super::quote;

/// A dotted name as a statement spells it, without the quotes. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(Vec<String>);

impl Name {
    /// The most parts that a name may have: a qualifier and a path into nested structs.
    pub(super) const MAX_PARTS: usize = 64;

    pub fn new(parts: Vec<String>) -> Option<Self> {
        (1..=Self::MAX_PARTS).contains(&parts.len()).then_some(Self(parts))
    }

    pub fn qualified(schema: &str, table: &str) -> Self {
        Self(vec![schema.into(), table.into()])
    }

    /// Reads `text`, which must be one name and nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        let mut tokens = lex::tokens(text);
        Self::read(&mut tokens).filter(|_| tokens.next().is_none())
    }

    pub(super) fn read(tokens: &mut Tokens<'_>) -> Option<Self> {
        let mut parts = vec![tokens.next()?.name()?.into_owned()];
        while parts.len() <= Self::MAX_PARTS && tokens.take_if(|t| t.is_symbol(b'.')).is_some() {
            parts.push(tokens.next()?.name()?.into_owned());
        }
        Self::new(parts)
    }

    /// Gives this name the schema of `other`, unless it has a schema already.
    pub(super) fn beside(self, other: &Self) -> Self {
        match (self.0.len(), other.0.split_last()) {
            (1, Some((_, schema))) => Self([schema, &self.0].concat()),
            _ => self,
        }
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn sql(&self) -> String {
        self.0.iter().map(|part| quote::name(part)).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}
