//! The pieces that several statements have.

use sqlparser::keywords::Keyword as K;

use super::cursor::{Cursor, GROUP};
use super::expression::expression;
use crate::error::Rejection;
use crate::sql::{Assignment, DoubleQuotes, Expr, Name, Source, Target, lex};

/// Words that may follow a table, and so are not its alias.
pub const AFTER_TABLE: [K; 16] = [
    K::WHERE,
    K::SET,
    K::USING,
    K::ON,
    K::WHEN,
    K::WITH,
    K::FROM,
    K::LIMIT,
    K::ORDER,
    K::RETURNING,
    K::JOIN,
    K::INNER,
    K::LEFT,
    K::RIGHT,
    K::FULL,
    K::CROSS,
];

pub fn table(cursor: &mut Cursor<'_>) -> Result<Target, Rejection> {
    let name = cursor.name("a table's name")?;
    if matches!(name.parts(), [only] if only.eq_ignore_ascii_case("IDENTIFIER"))
        && let Some(inside) = cursor.group()
    {
        let mut inside = Cursor::new(inside)?;
        let computed = expression(&mut inside)?;
        end_of_group(&inside)?;
        return Ok(Target::Computed(computed));
    }
    Ok(Target::Name(name))
}

/// Consumes `WITH (key = value, ...)` if it comes next.
pub fn options(cursor: &mut Cursor<'_>) -> bool {
    cursor.peek(1) == &GROUP && cursor.keywords(&[K::WITH]) && cursor.group().is_some()
}

/// The name in `IDENTIFIER('name')`. Double quotes in it are read as names: in a session that does not allow them,
/// Spark refuses the source anyway.
fn spelled_name(argument: &Expr) -> Option<Name> {
    let mut tokens = lex::tokens(argument.text());
    let spelled = tokens.next()?.plain_string().filter(|_| tokens.next().is_none())?;
    Name::parse(&DoubleQuotes::NamesWithEscapes.to_backticks(spelled))
}

pub fn source(cursor: &mut Cursor<'_>) -> Result<Source, Rejection> {
    let start = cursor.offset();
    let table = match cursor.group() {
        Some(_) => None,
        None => {
            let table = table(cursor)?;
            options(cursor);
            match table {
                Target::Name(name) => Some(name),
                Target::Computed(expr) => spelled_name(&expr),
            }
        }
    };
    let alias = cursor.alias(&AFTER_TABLE)?;
    if alias.is_some() && cursor.peek(0) == &GROUP {
        cursor.advance();
    }
    Ok(Source { text: Expr::new(cursor.since(start)), table: table.filter(|_| alias.is_none()), alias })
}

pub fn assignments(cursor: &mut Cursor<'_>) -> Result<Vec<Assignment>, Rejection> {
    cursor.list(|cursor| {
        let column = cursor.name("a column")?;
        if !cursor.symbol('=') {
            return Err(cursor.expected("="));
        }
        // Spark's lexer takes `==` for `=`.
        cursor.symbol('=');
        Ok(Assignment { column, value: expression(cursor)? })
    })
}

pub fn group_of<'a, T>(
    cursor: &mut Cursor<'a>,
    what: &str,
    item: impl FnMut(&mut Cursor<'a>) -> Result<T, Rejection>,
) -> Result<Vec<T>, Rejection> {
    let mut inside = Cursor::new(cursor.group().ok_or_else(|| cursor.expected(what))?)?;
    let items = inside.list(item)?;
    end_of_group(&inside)?;
    Ok(items)
}

fn end_of_group(inside: &Cursor<'_>) -> Result<(), Rejection> {
    if inside.peek(0) == &sqlparser::tokenizer::Token::EOF { Ok(()) } else { Err(inside.expected(")")) }
}

pub fn end_of_statement(cursor: &mut Cursor<'_>) -> Result<(), Rejection> {
    if !cursor.at_end() {
        return Err(cursor.expected("the end of the statement"));
    }
    while cursor.symbol(';') {}
    if cursor.at_end() { Ok(()) } else { Err(Rejection::syntax("send one statement at a time.")) }
}
