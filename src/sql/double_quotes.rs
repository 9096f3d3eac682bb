//! Text in double quotes, which is a string or a name as the session's settings say.

use std::borrow::Cow;

use super::{lex, quote};

/// How a session reads `"a"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubleQuotes {
    Strings,
    /// `"a""b"` is two names, as in Spark 3.5.
    Names,
    /// `"a""b"` is the one name `a"b`, as in Spark 4.
    NamesWithEscapes,
}

impl DoubleQuotes {
    pub fn appear_in(text: &str) -> bool {
        text.contains('"') && lex::tokens(text).any(|token| token.is_double_quoted())
    }

    /// `text` with its double-quoted names in backticks, which mean the same in every session.
    pub fn to_backticks(self, text: &str) -> Cow<'_, str> {
        if self == Self::Strings {
            return text.into();
        }
        let mut result = String::new();
        let mut copied = 0;
        let mut tokens = lex::tokens(text);
        while let Some(token) = tokens.find(|token| token.is_double_quoted()) {
            // A backslash keeps a quote from ending the name, and stays a part of the name.
            let (name, end) = if self == Self::NamesWithEscapes {
                let (written, end) = tokens.join_double_quoted(&token);
                (written.replace("\"\"", "\""), end)
            } else {
                (text[token.start + 1..token.end() - 1].into(), token.end())
            };
            result.push_str(&text[copied..token.start]);
            // Two backticks that touch would be an escape, and join two names.
            if result.ends_with('`') {
                result.push(' ');
            }
            result.push_str(&quote::name(&name));
            if text[end..].starts_with('`') {
                result.push(' ');
            }
            copied = end;
        }
        (result + &text[copied..]).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_change_their_quotes() {
        let text = r#""d"."a`b" = '"s"' || r"raw" /* "c" */ || `x`"y"`z` || "e\"f""#;
        assert_eq!(
            DoubleQuotes::Names.to_backticks(text),
            r#"`d`.`a``b` = '"s"' || r"raw" /* "c" */ || `x` `y` `z` || `e\"f`"#
        );
        assert_eq!(DoubleQuotes::Strings.to_backticks(text), text);
        assert!(!DoubleQuotes::appear_in(r#"/* {"app": "dbt"} */ '"' r"raw""#));
    }

    #[test]
    fn two_quotes_are_an_escape_only_where_the_session_says_so() {
        assert_eq!(DoubleQuotes::NamesWithEscapes.to_backticks(r#""a""b" "c""#), r#"`a"b` `c`"#);
        assert_eq!(DoubleQuotes::Names.to_backticks(r#""a""b" "c""#), "`a` `b` `c`");
    }
}
