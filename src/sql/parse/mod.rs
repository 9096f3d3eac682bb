//! Takes the skeleton from a statement that becomes a rewrite. Text that does not fit it is an error.

mod cursor;
mod expression;
mod history;
mod insert;
mod merge;
mod nesting;
mod rows;
#[cfg(test)]
mod tests;

use sqlparser::keywords::Keyword as K;

use self::cursor::{Cursor, GROUP};
use self::expression::expression;
use super::lex::{self, Token};
use super::{Assignment, Body, Dml, DoubleQuotes, Expr, Name, Source, Verb};
use crate::error::{Rejection, SqlState};

/// Words that may follow a table, and so are not its alias.
const AFTER_TABLE: [K; 16] = [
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

/// The start of a DML statement: enough to learn whether Spark runs it itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head<'a> {
    pub verb: Verb,
    with: Option<&'a str>,
    /// From the verb on.
    text: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Name(Name),
    /// `IDENTIFIER(...)` around this expression, which Spark must evaluate.
    Computed(Expr),
}

impl<'a> Head<'a> {
    /// `None` if `tokens`, the rest of `text`, are some other statement.
    pub(super) fn read(text: &'a str, mut tokens: lex::Tokens<'a>) -> Option<Self> {
        let (mut first, mut with) = (tokens.next()?, None);
        if first.is("WITH") {
            let continues =
                |t: &Token<'_>| t.is_any(&["AS", "MAX"]) || t.is_symbol(b',') || t.is_symbol(b'(');
            while with.is_none() {
                tokens.find(|token| token.is_symbol(b'('))?;
                let end = tokens.close_group()?.end();
                with = (!continues(&tokens.peek()?)).then(|| &text[first.start..end]);
            }
            first = tokens.next()?;
        }
        let verbs = [("DELETE", Verb::Delete), ("UPDATE", Verb::Update), ("MERGE", Verb::Merge)];
        let verb = match verbs.into_iter().find(|(keyword, _)| first.is(keyword)) {
            Some((_, verb)) => verb,
            None if first.is("INSERT") && insert::may_replace(tokens.clone()) => Verb::Insert,
            // A path is for an extension.
            None if first.is("OPTIMIZE") && tokens.peek()?.kind != lex::TokenKind::String => {
                with.is_none().then_some(Verb::Optimize)?
            }
            None => return None,
        };
        Some(Self { verb, with, text: &text[first.start..] })
    }

    /// The whole statement, if it is an `INSERT OVERWRITE`.
    pub fn as_overwrite(&self) -> Option<String> {
        let is_overwrite = self.verb == Verb::Insert && lex::tokens(self.text).nth(1)?.is("OVERWRITE");
        is_overwrite.then(|| format!("{}\n{}", self.with.unwrap_or_default(), self.text))
    }

    /// Whether it is an `OPTIMIZE ... ZORDER BY`.
    pub fn has_zorder(&self) -> bool {
        let mut pairs = lex::tokens(self.text).zip(lex::tokens(self.text).skip(1));
        self.verb == Verb::Optimize && pairs.any(|(first, second)| first.is("ZORDER") && second.is("BY"))
    }

    pub fn target(&self) -> Result<Target, Rejection> {
        Ok(self.open()?.1)
    }

    pub fn parse(&self) -> Result<Dml, Rejection> {
        let (mut cursor, target, evolves) = self.open()?;
        if evolves {
            return Err(Rejection::unsupported(
                "MERGE WITH SCHEMA EVOLUTION is not emulated. Add the columns with ALTER TABLE first.",
            ));
        }
        if self.has_zorder() {
            return Err(Rejection::unsupported(
                "ZORDER BY is not emulated: OPTIMIZE joins the small files of a plain table, and keeps the order of \
                 their rows. Remove the clause, or sort the rows with an INSERT OVERWRITE whose query has ORDER BY.",
            ));
        }
        nesting::check(self.with.unwrap_or_default())?;
        nesting::check(self.text)?;
        if self.verb != Verb::Insert {
            self.check_not_shadowed(&target)?;
        }
        let explicit_alias = cursor.keyword_at(0) == K::AS;
        let alias = if self.verb.changes_rows_in_place() { cursor.alias(&AFTER_TABLE)? } else { None };
        if options(&mut cursor) {
            return Err(Rejection::unsupported(
                "The target takes no WITH (options) here, because an option can hide rows that a rewrite \
                 would then destroy. Remove them.",
            ));
        }
        let body = match self.verb {
            Verb::Delete => rows::delete(&mut cursor)?,
            Verb::Update => rows::update(&mut cursor)?,
            Verb::Merge => merge::merge(&mut cursor)?,
            Verb::Insert => insert::replace(&mut cursor)?,
            Verb::Optimize => Body::Compact { condition: rows::condition(&mut cursor)? },
        };
        finish(&mut cursor, self.verb)?;
        let dml = Dml { verb: self.verb, with: self.with.map(Expr::new), alias, body };
        if let (Verb::Delete, Some(alias), false, true) =
            (dml.verb, &dml.alias, explicit_alias, dml.lacks_condition())
        {
            return Err(Rejection::syntax(format!(
                "'{alias}' would be an alias, and every row would be deleted. \
                 Write WHERE and a condition, or remove it."
            )));
        }
        if dml.expressions().iter().any(|expr| expr.has_window()) {
            let message = "A window function cannot be used here. Compute it in the source of a MERGE.";
            return Err(Rejection::new(SqlState::MisplacedWindowFunction, message));
        }
        Ok(dml)
    }

    fn open(&self) -> Result<(Cursor<'a>, Target, bool), Rejection> {
        let mut cursor = Cursor::new(self.text)?;
        cursor.advance();
        let evolves = self.verb == Verb::Merge && cursor.keywords(&[K::WITH, K::SCHEMA]);
        if evolves {
            cursor.advance();
        }
        match self.verb {
            Verb::Delete => cursor.expect(K::FROM)?,
            Verb::Merge => cursor.expect(K::INTO)?,
            Verb::Insert => {
                cursor.advance();
                cursor.keywords(&[K::TABLE]);
            }
            Verb::Update | Verb::Optimize => {}
        }
        let target = table(&mut cursor)?;
        Ok((cursor, target, evolves))
    }

    fn check_not_shadowed(&self, target: &Target) -> Result<(), Rejection> {
        let (Some(with), Target::Name(name)) = (self.with, target) else { return Ok(()) };
        let mut tokens = lex::tokens(with);
        while let Some(token) = tokens.next() {
            if token.is_symbol(b'(') {
                tokens.close_group();
            } else if matches!((name.parts(), token.name()), ([only], Some(cte)) if cte.eq_ignore_ascii_case(only))
            {
                return Err(Rejection::unsupported(format!(
                    "{name} names a query of the WITH clause here, and only a table can be changed."
                )));
            }
        }
        Ok(())
    }
}

fn table(cursor: &mut Cursor<'_>) -> Result<Target, Rejection> {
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
fn options(cursor: &mut Cursor<'_>) -> bool {
    cursor.peek(1) == &GROUP && cursor.keywords(&[K::WITH]) && cursor.group().is_some()
}

/// The name in `IDENTIFIER('name')`. If the session takes no double quotes there, Spark refuses the source.
fn spelled_name(argument: &Expr) -> Option<Name> {
    let mut tokens = lex::tokens(argument.text());
    let spelled = tokens.next()?.plain_string().filter(|_| tokens.next().is_none())?;
    Name::parse(&DoubleQuotes::NamesWithEscapes.to_backticks(spelled))
}

fn source(cursor: &mut Cursor<'_>) -> Result<Source, Rejection> {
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

fn assignments(cursor: &mut Cursor<'_>) -> Result<Vec<Assignment>, Rejection> {
    cursor.list(|cursor| {
        let column = cursor.name("a column")?;
        if !cursor.symbol('=') {
            return Err(cursor.expected("="));
        }
        // To Spark's lexer `==` is the same token.
        cursor.symbol('=');
        Ok(Assignment { column, value: expression(cursor)? })
    })
}

fn group_of<'a, T>(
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

fn finish(cursor: &mut Cursor<'_>, verb: Verb) -> Result<(), Rejection> {
    if verb.changes_rows_in_place() {
        rows::reject_habits(cursor, verb)?;
    }
    end_of_statement(cursor)
}

fn end_of_statement(cursor: &mut Cursor<'_>) -> Result<(), Rejection> {
    if !cursor.at_end() {
        return Err(cursor.expected("the end of the statement"));
    }
    while cursor.symbol(';') {}
    if cursor.at_end() { Ok(()) } else { Err(Rejection::syntax("send one statement at a time.")) }
}
