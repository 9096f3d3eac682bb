//! Finds where an expression ends, without understanding it.
//!
//! Spark reserves almost no words, so `limit` or `end` may be columns. A word ends an expression
//! only where an operator could stand. A wrong guess cannot widen a match: what is cut out goes
//! to Spark in parentheses, and what is left over must fit the skeleton.

use sqlparser::keywords::Keyword as K;
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use crate::error::Rejection;
use crate::sql::Expr;

const ENDS: [K; 9] =
    [K::WHERE, K::FROM, K::WHEN, K::THEN, K::LIMIT, K::ORDER, K::RETURNING, K::USING, K::JOIN];
const OPERATORS: [K; 15] = [
    K::AND,
    K::OR,
    K::IS,
    K::IN,
    K::LIKE,
    K::ILIKE,
    K::RLIKE,
    K::REGEXP,
    K::BETWEEN,
    K::DIV,
    K::ESCAPE,
    K::COLLATE,
    K::WHEN,
    K::THEN,
    K::ELSE,
];

pub fn expression(cursor: &mut Cursor<'_>) -> Result<Expr, Rejection> {
    expression_until(cursor, |_| false)
}

/// Like [`expression`], but also ends where `follows` is true and an operator could stand.
pub fn expression_until(
    cursor: &mut Cursor<'_>,
    follows: fn(&Cursor<'_>) -> bool,
) -> Result<Expr, Rejection> {
    // In parentheses a bare query would become a subquery, which Spark would not have accepted.
    if cursor.keyword_at(0) == K::SELECT || cursor.peek(0) == &Token::Char('*') {
        return Err(cursor.expected("an expression"));
    }
    let start = cursor.offset();
    let mut wants_operand = true;
    let mut open_cases = 0_usize;
    let mut after_dot = false;
    while !cursor.at_end() && cursor.peek(0) != &Token::Char(',') {
        let keyword = if after_dot { K::NoKeyword } else { cursor.keyword_at(0) };
        after_dot = cursor.peek(0) == &Token::Period;
        match (cursor.peek(0), keyword) {
            (Token::Char(':'), _) => {
                skip_cast(cursor);
                wants_operand = false;
            }
            (Token::Period, _) => wants_operand = true,
            (Token::Char(symbol), _) => wants_operand = *symbol != ']',
            (_, K::NOT) => {}
            (_, K::DISTINCT) if cursor.keyword_at(1) == K::FROM => {
                cursor.advance();
                wants_operand = true;
            }
            (_, K::CASE) if wants_operand && opens_case(cursor) => {
                open_cases += 1;
                wants_operand = cursor.keyword_at(1) != K::WHEN;
            }
            _ if wants_operand => wants_operand = false,
            (_, K::END) if open_cases > 0 => open_cases -= 1,
            _ if open_cases == 0 && (ENDS.contains(&keyword) || follows(cursor)) => break,
            _ => wants_operand = OPERATORS.contains(&keyword),
        }
        cursor.advance();
    }
    if wants_operand {
        return Err(cursor.expected("an expression"));
    }
    Ok(Expr::new(cursor.since(start)))
}

fn opens_case(cursor: &Cursor<'_>) -> bool {
    match cursor.peek(1) {
        Token::Period => false,
        Token::Char(symbol) => "+-~".contains(*symbol),
        _ => cursor.keyword_at(1) == K::WHEN || !OPERATORS.contains(&cursor.keyword_at(1)),
    }
}

/// Moves to the last token of `::type` or `:field`. A type's angle brackets may hold commas.
fn skip_cast(cursor: &mut Cursor<'_>) {
    while cursor.peek(0) == &Token::Char(':') && cursor.peek(1) != &Token::EOF {
        cursor.advance();
    }
    if ![K::ARRAY, K::MAP, K::STRUCT].contains(&cursor.keyword_at(0)) || cursor.peek(1) != &Token::Char('<') {
        return;
    }
    let mut depth = 0_usize;
    while !matches!(cursor.peek(1), Token::EOF | Token::Char(';')) {
        cursor.advance();
        match cursor.peek(0) {
            Token::Char('<') => depth += 1,
            Token::Char('>') if depth == 1 => return,
            Token::Char('>') => depth -= 1,
            _ => {}
        }
    }
}
