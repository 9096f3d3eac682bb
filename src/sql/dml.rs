//! The skeleton of a DELETE, UPDATE or MERGE. Expressions stay the text that the user wrote.

use std::fmt;

use super::{Expr, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Delete,
    Update,
    Merge,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Delete => "DELETE",
            Self::Update => "UPDATE",
            Self::Merge => "MERGE",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dml {
    pub verb: Verb,
    /// The leading `WITH ...`, whole.
    pub with: Option<Expr>,
    pub alias: Option<String>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// A DELETE or UPDATE of the rows for which the condition is true.
    Rows { condition: Option<Expr>, action: Action },
    /// A MERGE, or the `UPDATE ... FROM` or `DELETE ... USING` that means one.
    Merge(Merge),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub source: Source,
    /// `None` where `UPDATE ... FROM` or `DELETE ... USING` has no WHERE.
    pub on: Option<Expr>,
    pub clauses: Vec<Clause>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The table or subquery with its alias, fit to follow FROM.
    pub text: Expr,
    /// The table's name, if the source is one and has no alias.
    pub table: Option<Name>,
    pub alias: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    pub when: When,
    pub condition: Option<Expr>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

/// In `Update` and `Insert`, `None` stands for `*`.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Delete,
    Update(Option<Vec<Assignment>>),
    Insert(Option<Vec<Assignment>>),
    /// `INSERT VALUES (...)`, as in Hive: a value for each column, in the table's order.
    InsertInOrder(Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub column: Name,
    pub value: Expr,
}

impl Dml {
    /// Whether a WHERE or ON limits the rows.
    pub fn has_condition(&self) -> bool {
        match &self.body {
            Body::Rows { condition, .. } => condition.is_some(),
            Body::Merge(merge) => merge.on.is_some(),
        }
    }

    pub fn source(&self) -> Option<&Source> {
        match &self.body {
            Body::Rows { .. } => None,
            Body::Merge(merge) => Some(&merge.source),
        }
    }

    /// Every piece of the user's text that is evaluated on the target's rows.
    pub fn expressions(&self) -> Vec<&Expr> {
        match &self.body {
            Body::Rows { condition, action } => condition.iter().chain(action.values()).collect(),
            Body::Merge(merge) => {
                let clauses = merge.clauses.iter();
                let parts = clauses.flat_map(|c| c.condition.iter().chain(c.action.values()));
                merge.on.iter().chain(parts).collect()
            }
        }
    }
}

impl Action {
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        let (assignments, in_order): (&[Assignment], &[Expr]) = match self {
            Self::Update(Some(list)) | Self::Insert(Some(list)) => (list, &[]),
            Self::InsertInOrder(values) => (&[], values),
            _ => (&[], &[]),
        };
        assignments.iter().map(|assignment| &assignment.value).chain(in_order)
    }
}
