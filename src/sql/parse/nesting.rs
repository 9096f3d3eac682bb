//! The limit on how deep a statement nests.

use crate::error::{Rejection, SqlState};
use crate::sql::lex::{self, Token, TokenKind};

/// Spark's parser runs out of stack before this depth.
const MAX_DEPTH: usize = 1000;
/// Spark also plans by recursion. With its default stack, it still runs a rewrite that nests this many CASE
/// expressions.
const MAX_CASES: usize = 200;

/// Words that stand between two operands.
const INFIXES: [&str; 11] =
    ["THEN", "ELSE", "AND", "OR", "IS", "IN", "BETWEEN", "LIKE", "ILIKE", "RLIKE", "DIV"];

#[derive(PartialEq)]
enum Level {
    Group,
    Case,
}

/// Parentheses, brackets and CASE expressions count towards the depth together. `case` and `end` may also name columns.
pub fn check(text: &str) -> Result<(), Rejection> {
    let mut open = Vec::new();
    let mut previous = None::<Token<'_>>;
    let mut tokens = lex::tokens(text);
    while let Some(token) = tokens.next() {
        if token.is_symbol(b'(') || token.is_symbol(b'[') {
            open.push(Level::Group);
        } else if token.is_symbol(b')') || token.is_symbol(b']') {
            while open.pop() == Some(Level::Case) {}
        } else if token.is("CASE") {
            let is_field = previous.is_some_and(|it| it.is_symbol(b'.'));
            open.extend((!is_field && tokens.peek().is_some_and(can_follow_case)).then_some(Level::Case));
        } else if token.is("END") && previous.is_some_and(can_end_operand) {
            open.pop_if(|level| *level == Level::Case);
        }
        let cases = || open.iter().filter(|level| **level == Level::Case).count();
        if open.len() > MAX_DEPTH || (token.is("CASE") && cases() > MAX_CASES) {
            let message = format!(
                "The statement nests CASE more than {MAX_CASES} deep, or parentheses more than {MAX_DEPTH}. Write a \
                 chain of conditions as one CASE with many WHEN clauses, or as IN (...)."
            );
            return Err(Rejection::new(SqlState::TooComplex, message));
        }
        previous = Some(token);
    }
    Ok(())
}

fn can_follow_case(token: Token<'_>) -> bool {
    match token.kind {
        TokenKind::Symbol(symbol) => b"(+-~".contains(&symbol),
        _ => !token.is_any(&INFIXES),
    }
}

fn can_end_operand(token: Token<'_>) -> bool {
    match token.kind {
        TokenKind::Symbol(symbol) => b")]".contains(&symbol),
        _ => !token.is_any(&INFIXES) && !token.is_any(&["CASE", "WHEN", "NOT"]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_nesting_counts_towards_a_limit() {
        for (open, close, most) in [
            ("(", ")", MAX_DEPTH),
            ("a[", "]", MAX_DEPTH),
            ("CASE WHEN a THEN ", " END", MAX_CASES),
            ("case ", " when 1 then 2 end", MAX_CASES),
            ("CASE WHEN end THEN t.end ELSE ", " END", MAX_CASES),
            ("f(CASE WHEN a THEN b[0] ELSE ", " END)", MAX_CASES),
        ] {
            let nested = |count| format!("{}1{}", open.repeat(count), close.repeat(count));
            assert_eq!(check(&nested(most)), Ok(()), "{open}");
            for count in [most + 1, 20_000] {
                assert_eq!(check(&nested(count)).unwrap_err().sql_state, SqlState::TooComplex, "{open}");
            }
        }
    }

    #[test]
    fn a_long_chain_is_no_nesting() {
        for link in ["CASE WHEN a THEN b END", "(a[0])", "case = 1", "case IS NULL", "t.case", "'(' = `case`"]
        {
            assert_eq!(check(&[link; 1000].join(" OR ")), Ok(()), "{link}");
        }
    }
}
