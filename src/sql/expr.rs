//! A piece of the user's statement, cut out by span and never printed from a tree.

use std::collections::BTreeSet;

use super::lex::{self, Token, TokenKind, Tokens};
use super::quote;

pub(super) const QUERY_STARTS: [&str; 5] = ["SELECT", "WITH", "FROM", "VALUES", "TABLE"];

/// Names that Spark takes for a call only if no column has the name, each with the function that it then calls.
const BARE_CALLS: [(&str, &str); 7] = [
    ("current_date", "current_date"),
    ("current_time", "current_time"),
    ("current_timestamp", "current_timestamp"),
    ("current_user", "current_user"),
    ("localtime", "current_time"),
    ("session_user", "session_user"),
    ("user", "user"),
];

/// Text with balanced parentheses that neither starts nor ends in a comment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expr(String);

/// The one instant that `current_timestamp` and the other clock functions stand for in a statement.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    pub micros: i64,
    /// Names such as `current_date` that are columns here. Spark prefers the column.
    pub shadowed: Vec<&'static str>,
}

impl Clock {
    /// The functions that may be written without parentheses.
    pub const BARE: [&'static str; 3] = ["current_timestamp", "current_date", "current_time"];

    fn value(&self, function: &Token<'_>) -> Option<String> {
        let now = || format!("timestamp_micros({}L)", self.micros);
        Some(if function.is_any(&["current_timestamp", "now"]) {
            now()
        } else if function.is_any(&["current_date", "curdate"]) {
            format!("CAST({} AS DATE)", now())
        } else if function.is("localtimestamp") {
            format!("CAST({} AS TIMESTAMP_NTZ)", now())
        } else if function.is("unix_timestamp") {
            format!("unix_seconds({})", now())
        } else if function.is("current_time") {
            format!("CAST(date_format({}, 'HH:mm:ss.SSSSSS') AS TIME(6))", now())
        } else {
            return None;
        })
    }
}

impl Expr {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// To Spark `DEFAULT` is a name, so it may be quoted or in parentheses.
    pub fn is_default(&self) -> bool {
        let mut rest = lex::tokens(&self.0).skip_while(|token| token.is_symbol(b'('));
        rest.next().is_some_and(|token| spells(&token, "DEFAULT")) && rest.all(|token| token.is_symbol(b')'))
    }

    /// A column's DEFAULT, in a form that no column can capture. Spark resolves it with no column
    /// in scope, but a rewrite evaluates it beside the columns of the target and the source.
    pub fn of_column_default(sql: &str) -> Self {
        let mut open_types = 0_usize;
        Self::new(sql).replace(|previous, token, rest| {
            let follows = |test: fn(&Token<'_>) -> bool| previous.is_some_and(test);
            if token.is_symbol(b'<') && (open_types > 0 || follows(|previous| previous.is("STRUCT"))) {
                open_types += 1;
            } else if token.is_symbol(b'>') {
                open_types = open_types.saturating_sub(1);
            } else if token.is_double_quoted() {
                // Spark's versions disagree on `"a""b"`, so that stays as it is.
                let (written, end) = rest.join_double_quoted(token);
                let is_one = end == token.end();
                return Some((
                    end,
                    if is_one { quote::single_quoted(written) } else { sql[token.start..end].into() },
                ));
            }
            let (_, function) = BARE_CALLS.iter().find(|(name, _)| spells(token, name))?;
            let is_field =
                open_types > 0 || follows(|previous| previous.is_symbol(b'.') || previous.is("AS"));
            let is_call = rest.peek().is_some_and(|next| next.is_symbol(b'('));
            (!is_field && !is_call).then(|| (token.end(), format!("{function}()")))
        })
    }

    /// The names in the text, in lower case. Function names are left out, and so is a name right after `other_table.`.
    pub fn names(&self, other_table: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let mut tokens = lex::tokens(&self.0);
        while let Some(token) = tokens.next() {
            if spells(&token, other_table) && tokens.take_if(|next| next.is_symbol(b'.')).is_some() {
                tokens.next();
            } else if !tokens.peek().is_some_and(|next| next.is_symbol(b'(')) {
                names.extend(token.name().map(|name| name.to_lowercase()));
            }
        }
        names
    }

    pub fn has_subquery(&self) -> bool {
        let mut tokens = lex::tokens(&self.0);
        while let Some(token) = tokens.next() {
            if opens_query(&token, &tokens) {
                return true;
            }
        }
        false
    }

    /// Whether the expression certainly has no call and no subquery, and so is deterministic.
    pub fn is_plain(&self) -> bool {
        let mut previous = None::<Token<'_>>;
        let mut may_be_function = false;
        for token in lex::tokens(&self.0) {
            if (may_be_function && token.is_symbol(b'(')) || token.is_any(&QUERY_STARTS) {
                return false;
            }
            let is_operator =
                token.is_any(&["IN", "AND", "OR", "NOT"]) && !previous.is_some_and(|it| it.is_symbol(b'.'));
            may_be_function = !is_operator && !matches!(token.kind, TokenKind::Symbol(_));
            previous = Some(token);
        }
        true
    }

    /// Whether the expression may use all columns of a table, as `t.*` and `hash(*)` do.
    pub fn has_star(&self) -> bool {
        let mut tokens = lex::tokens(&self.0);
        while let Some(token) = tokens.next() {
            if token.is("count") {
                tokens.take_if(|next| next.is_symbol(b'('));
            } else if b".(,".iter().any(|&symbol| token.is_symbol(symbol))
                && tokens.peek().is_some_and(|next| next.is_symbol(b'*'))
            {
                return true;
            }
        }
        false
    }

    /// Whether a window function stands outside every subquery.
    pub fn has_window(&self) -> bool {
        let mut tokens = lex::tokens(&self.0);
        while let Some(token) = tokens.next() {
            if opens_query(&token, &tokens) {
                tokens.close_group();
            } else if (token.is_symbol(b')') || token.is("NULLS"))
                && tokens.peek().is_some_and(|next| next.is("OVER"))
            {
                return true;
            }
        }
        false
    }

    /// Replaces calls of clock functions with a fixed time, because a rewrite evaluates this text in several
    /// statements.
    pub fn at(&self, clock: &Clock) -> Self {
        self.replace(|previous, token, rest| {
            let value = clock.value(token)?;
            if previous.is_some_and(|previous| previous.is_symbol(b'.') || previous.is("AS")) {
                return None;
            }
            if rest.take_if(|next| next.is_symbol(b'(')).is_some() {
                return Some((rest.take_if(|next| next.is_symbol(b')'))?.end(), value));
            }
            let bare = token.is_any(&Clock::BARE) && !token.is_any(&clock.shadowed);
            bare.then(|| (token.end(), value))
        })
    }

    /// Turns `[catalog.]schema.table.column` into `table.column`, for when a subquery with the
    /// alias `table` stands in for that table.
    pub fn without_schema(&self, schema: &str, table: &str) -> Self {
        self.replace(|previous, token, rest| {
            if previous.is_some_and(|previous| previous.is_symbol(b'.')) {
                return None;
            }
            token.name()?;
            let mut next_part = || {
                rest.take_if(|next| next.is_symbol(b'.'))?;
                rest.take_if(|next| next.name().is_some())
            };
            let second = next_part()?;
            let third = next_part()?;
            let kept = if spells(token, schema) && spells(&second, table) {
                second
            } else if spells(&second, schema) && spells(&third, table) && next_part().is_some() {
                third
            } else {
                return None;
            };
            Some((kept.start, String::new()))
        })
    }

    /// Calls `edit` with each token, the token before it and the tokens after it. If `edit` returns an offset and a
    /// text, that text replaces everything from the token's start to the offset.
    fn replace(
        &self,
        mut edit: impl FnMut(Option<&Token<'_>>, &Token<'_>, &mut Tokens<'_>) -> Option<(usize, String)>,
    ) -> Self {
        let mut result = String::new();
        let mut copied = 0;
        let mut previous = None;
        let mut tokens = lex::tokens(&self.0);
        while let Some(token) = tokens.next() {
            if token.start >= copied
                && let Some((end, text)) = edit(previous.as_ref(), &token, &mut tokens.clone())
            {
                result.push_str(&self.0[copied..token.start]);
                result.push_str(&text);
                copied = end;
            }
            previous = Some(token);
        }
        Self(result + &self.0[copied..])
    }
}

fn spells(token: &Token<'_>, name: &str) -> bool {
    token.name().is_some_and(|spelled| spelled.eq_ignore_ascii_case(name))
}

/// Words such as `values` can also name a column, and then an operator follows them.
fn opens_query(token: &Token<'_>, rest: &Tokens<'_>) -> bool {
    let mut rest = rest.clone();
    token.is_symbol(b'(')
        && rest.next().is_some_and(|first| {
            let operator = |t: Token<'_>| matches!(t.kind, TokenKind::Symbol(symbol) if symbol != b'(');
            first.is("SELECT") || (first.is_any(&QUERY_STARTS) && !rest.next().is_some_and(operator))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_is_pinned_only_where_it_is_called() {
        let clock = Clock { micros: 7, shadowed: vec!["current_date"] };
        let text = "now( ) > now AND t.current_timestamp < CURRENT_TIMESTAMP OR 'now()' = current_date \
                    OR unix_timestamp(s) = unix_timestamp()";
        assert_eq!(
            Expr::new(text).at(&clock).text(),
            "timestamp_micros(7L) > now AND t.current_timestamp < timestamp_micros(7L) OR 'now()' = current_date \
             OR unix_timestamp(s) = unix_seconds(timestamp_micros(7L))"
        );
    }

    #[test]
    fn a_default_has_no_name_left_that_a_column_could_capture() {
        for (default, safe) in [
            ("concat(USER, `current_date`, user ())", "concat(user(), current_date(), user ())"),
            (
                "CAST(x() AS STRUCT<a: ARRAY<INT>, user INT>).user > user",
                "CAST(x() AS STRUCT<a: ARRAY<INT>, user INT>).user > user()",
            ),
            (r#""it's \'\\'" || 'user' || "a""b""#, r#"'it\'s \'\\\'' || 'user' || "a""b""#),
        ] {
            assert_eq!(Expr::of_column_default(default).text(), safe);
        }
    }

    #[test]
    fn only_columns_of_the_named_table_lose_their_schema() {
        let expr = Expr::new("db.s.a = c.DB.`s`.b AND x.s.a IN (SELECT db.t.a FROM db.s, c.db.s)");
        assert_eq!(
            expr.without_schema("db", "s").text(),
            "s.a = `s`.b AND x.s.a IN (SELECT db.t.a FROM db.s, c.db.s)"
        );
    }

    #[test]
    fn a_star_counts_where_it_may_take_in_the_targets_columns() {
        assert!(
            ["hash(*) = 1", "struct(1, *) IS NULL", "f(t . *)"].iter().all(|text| Expr::new(text).has_star())
        );
        assert!(!Expr::new("a * (b) * 2 > (SELECT count(*) FROM (SELECT * FROM u))").has_star());
    }

    #[test]
    fn whatever_may_be_a_call_or_a_subquery_is_not_plain() {
        assert!(Expr::new("(a + (1) = 2 OR NOT (s = 'rand()')) AND b IN (1, 2)").is_plain());
        for text in ["rand /* */ () < 1", "`rand`() < 1", "db.not(a)", "a IN (TABLE v)", "a IN ((SELECT 1))"]
        {
            assert!(!Expr::new(text).is_plain(), "{text}");
        }
    }

    #[test]
    fn windows_count_only_outside_subqueries() {
        assert!(Expr::new("1 + rank() OVER (ORDER BY a)").has_window());
        assert!(!Expr::new("(SELECT max(a) OVER () FROM u) + over").has_window());
        assert!(!Expr::new("size(values) > 0").has_subquery());
    }
}
