//! What follows the target of an `INSERT OVERWRITE` or an `INSERT INTO ... REPLACE WHERE`.

use sqlparser::keywords::Keyword as K;

use super::clauses::group_of;
use super::cursor::{Cursor, GROUP};
use super::expression::{expression, expression_until};
use crate::error::{Rejection, SqlState};
use crate::sql::lex::Tokens;
use crate::sql::{Assignment, Body, Columns, Expr, Replace, Replaced, Source};

const SOURCE: &str = "__sdp_rows";

/// Whether the `rest` of an INSERT has a `REPLACE WHERE`, or overwrites a table with rows that may be its own.
pub fn may_replace(mut rest: Tokens<'_>) -> bool {
    let mut eat = |words: &[&str]| rest.take_if(|token| token.is_any(words)).is_some();
    let is_overwrite = eat(&["OVERWRITE"]);
    if (!is_overwrite && !eat(&["INTO"])) || (is_overwrite && eat(&["DIRECTORY", "LOCAL"])) {
        return false;
    }
    eat(&["TABLE"]);
    if is_overwrite {
        return rest.any(|token| token.is_any(&["FROM", "TABLE"]));
    }
    while rest.next().is_some() && rest.take_if(|token| token.is_symbol(b'.')).is_some() {}
    if rest.take_if(|token| token.is_symbol(b'(')).is_some() {
        rest.close_group();
    }
    let mut words = rest.skip_while(|token| token.is_any(&["BY", "NAME"]));
    ["REPLACE", "WHERE"].iter().all(|word| words.next().is_some_and(|token| token.is(word)))
}

pub fn replace(cursor: &mut Cursor<'_>) -> Result<Body, Rejection> {
    let values = partition_values(cursor)?;
    if cursor.keywords(&[K::IF, K::NOT, K::EXISTS]) {
        return Err(Rejection::unsupported("An INSERT that reads its own table takes no IF NOT EXISTS."));
    }
    let columns = if cursor.keywords(&[K::BY, K::NAME]) {
        Columns::ByName
    } else if cursor.peek(0) == &GROUP && !cursor.at_query() {
        Columns::Listed(group_of(cursor, "a list of columns", |inside| inside.name("a column"))?)
    } else {
        Columns::InOrder
    };
    let replaced = match cursor.keywords(&[K::REPLACE, K::WHERE]) {
        true => Replaced::Where(condition(cursor)?),
        false => Replaced::Partitions(values),
    };
    Ok(Body::Replace(Replace { replaced, columns, source: query(cursor)? }))
}

/// Consumes a `PARTITION` clause if one comes next, and returns those of its columns that have a value.
pub fn partition_values(cursor: &mut Cursor<'_>) -> Result<Vec<Assignment>, Rejection> {
    if !cursor.keywords(&[K::PARTITION]) {
        return Ok(Vec::new());
    }
    Ok(group_of(cursor, "a list of partition columns", partition_value)?.into_iter().flatten().collect())
}

fn partition_value(cursor: &mut Cursor<'_>) -> Result<Option<Assignment>, Rejection> {
    let column = cursor.name("a partition column")?;
    if !cursor.symbol('=') {
        return Ok(None);
    }
    cursor.symbol('=');
    Ok(Some(Assignment { column, value: expression(cursor)? }))
}

fn condition(cursor: &mut Cursor<'_>) -> Result<Expr, Rejection> {
    let condition = expression_until(cursor, |cursor| cursor.at_query())?;
    if condition.has_subquery() {
        return Err(Rejection::new(
            SqlState::InvalidExpression,
            "REPLACE WHERE takes no subquery. Use a MERGE.",
        ));
    }
    Ok(condition)
}

fn query(cursor: &mut Cursor<'_>) -> Result<Source, Rejection> {
    if !cursor.at_query() {
        return Err(cursor.expected("a query"));
    }
    let start = cursor.offset();
    while !cursor.at_end() {
        cursor.advance();
    }
    let text = Expr::new(&format!("({}) AS {SOURCE}", cursor.since(start)));
    Ok(Source { text, table: None, alias: Some(SOURCE.into()) })
}
