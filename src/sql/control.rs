//! The statements that begin and end a transaction, and those that show and stop operations.

use super::lex::{self, Token};
use crate::error::Rejection;

/// No control statement has more tokens.
const MAX_TOKENS: usize = 16;
const OPENINGS: [&[&str]; 4] =
    [&["BEGIN", "TRANSACTION"], &["BEGIN", "WORK"], &["START", "TRANSACTION"], &["BEGIN"]];
/// The modes that are accepted, because every transaction has them anyway.
const MODES: [&[&str]; 3] = [&["ISOLATION", "LEVEL", "READ", "COMMITTED"], &["READ", "WRITE"], &[","]];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    Begin,
    Commit,
    Rollback,
    ShowOperations,
    Kill(String),
}

impl Control {
    /// `None` for any other statement, and for a script, which is Spark's.
    pub(super) fn parse(text: &str) -> Option<Result<Self, Rejection>> {
        let first = lex::tokens(text).next()?;
        first.is_any(&["BEGIN", "START", "COMMIT", "ROLLBACK", "SHOW", "KILL"]).then_some(())?;
        let tokens = Vec::from_iter(lex::tokens(lex::without_terminator(text)).take(MAX_TOKENS));
        if let Some(rest) = after(&tokens, &["SHOW", "OPERATIONS"]) {
            let surplus = || Rejection::syntax("SHOW OPERATIONS takes nothing more.");
            Some(rest.is_empty().then_some(Self::ShowOperations).ok_or_else(surplus))
        } else if let Some(rest) = after(&tokens, &["KILL", "OPERATION"]) {
            let id = rest.first().filter(|_| rest.len() == 1).and_then(Token::plain_string);
            let wrong =
                || Rejection::syntax("expected KILL OPERATION 'id', with an id from SHOW OPERATIONS.");
            Some(id.map(|id| Self::Kill(id.trim().to_lowercase())).ok_or_else(wrong))
        } else if first.is_any(&["COMMIT", "ROLLBACK"]) {
            Some(ending(&first, tokens.get(1..)?))
        } else if lex::tokens(text).any(|token| token.is("END")) {
            None
        } else {
            let (words, rest) = OPENINGS.iter().find_map(|words| Some((words, after(&tokens, words)?)))?;
            let is_script =
                words.len() == 1 && rest.first().is_some_and(|it| !it.is_any(&["ISOLATION", "READ"]));
            (!is_script).then(|| opening(rest))
        }
    }

    /// Whether the statement runs even if the session's transaction has failed.
    pub fn is_outside_transaction(&self) -> bool {
        matches!(self, Self::Rollback | Self::ShowOperations | Self::Kill(_))
    }

    pub fn changes_session(&self) -> bool {
        matches!(self, Self::Begin | Self::Commit | Self::Rollback)
    }
}

fn after<'a, 't>(tokens: &'a [Token<'t>], words: &[&str]) -> Option<&'a [Token<'t>]> {
    let (start, rest) = tokens.split_at_checked(words.len())?;
    start.iter().zip(words).all(|(token, word)| token.text.eq_ignore_ascii_case(word)).then_some(rest)
}

fn opening(mut rest: &[Token<'_>]) -> Result<Control, Rejection> {
    while let Some(more) = MODES.iter().find_map(|words| after(rest, words)) {
        rest = more;
    }
    let message = "A transaction is READ COMMITTED and READ WRITE, and its BEGIN is a statement by itself.";
    rest.is_empty().then_some(Control::Begin).ok_or_else(|| Rejection::unsupported(message))
}

fn ending(verb: &Token<'_>, rest: &[Token<'_>]) -> Result<Control, Rejection> {
    match after(rest, &["WORK"]).or_else(|| after(rest, &["TRANSACTION"])).unwrap_or(rest) {
        [] if verb.is("COMMIT") => Ok(Control::Commit),
        [] => Ok(Control::Rollback),
        _ => Err(Rejection::unsupported(
            "COMMIT and ROLLBACK end a whole transaction, and take no savepoint and no option.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read() {
        for (text, control) in [
            ("begin", Control::Begin),
            ("/* dbt */ BEGIN TRANSACTION; -- now", Control::Begin),
            ("START TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE", Control::Begin),
            ("COMMIT WORK;", Control::Commit),
            ("rollback transaction", Control::Rollback),
            ("show operations", Control::ShowOperations),
            ("KILL OPERATION '0A1B2C3D';", Control::Kill("0a1b2c3d".into())),
        ] {
            assert_eq!(Control::parse(text), Some(Ok(control)), "{text}");
        }
    }

    #[test]
    fn what_asks_for_more_is_refused_and_never_taken_for_less() {
        for text in [
            "BEGIN ISOLATION LEVEL SERIALIZABLE",
            "START TRANSACTION READ ONLY",
            "BEGIN TRANSACTION; DELETE FROM t",
            "ROLLBACK TO SAVEPOINT a",
            "COMMIT AND CHAIN",
            "COMMIT; DELETE FROM t",
            "KILL OPERATION 1",
        ] {
            assert!(matches!(Control::parse(text), Some(Err(_))), "{text}");
        }
    }

    #[test]
    fn a_script_stays_sparks() {
        for text in
            ["BEGIN END", "BEGIN work: LOOP LEAVE work; END LOOP; END", "BEGIN SELECT 1", "SHOW TABLES"]
        {
            assert_eq!(Control::parse(text), None, "{text}");
        }
    }
}
