//! The one place where names, values and paths become SQL text.

use std::fmt::Write;

/// A name in backticks.
///
/// Spark substitutes `${...}` even here and offers no escape, so callers refuse such names.
pub fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A string literal that Spark reads back as exactly `value`.
pub fn string(value: &str) -> String {
    let mut literal = String::with_capacity(value.len() + 2);
    literal.push('\'');
    for c in value.chars() {
        match c {
            '\\' | '\'' => literal.extend(['\\', c]),
            // Variables are substituted inside literals too.
            _ if c == '$' || c.is_ascii_control() => {
                let _ = write!(literal, "\\u{:04X}", u32::from(c));
            }
            _ => literal.push(c),
        }
    }
    literal.push('\'');
    literal
}

/// A string literal with the value of `"<written>"`, which some sessions would read as a name.
pub fn single_quoted(written: &str) -> String {
    let mut literal = String::from('\'');
    let mut escaped = false;
    for c in written.chars() {
        if c == '\'' && !escaped {
            literal.push('\\');
        }
        literal.push(c);
        escaped = c == '\\' && !escaped;
    }
    literal + "'"
}

/// A path as a Hadoop glob that matches only itself.
pub fn glob(path: &str) -> String {
    let mut pattern = String::with_capacity(path.len());
    for c in path.chars() {
        if "\\*?[]{},".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

/// A path as one choice in a glob's braces, where some choice contains a `/`. Hadoop takes one level of escapes off
/// such choices, so the path is escaped twice.
pub fn glob_choice(path: &str) -> String {
    glob(&glob(path))
}

/// A setting's key or value for `SET`, which has no escapes. `None` if it cannot be written.
pub fn setting(text: &str) -> Option<String> {
    let writable = !text.is_empty() && !text.contains(|c: char| c == '`' || c == '$' || c.is_control());
    writable.then(|| format!("`{text}`"))
}

/// The items with commas between them.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::lex::{TokenKind, tokens};
    use super::*;

    #[test]
    fn literals_hide_quotes_variables_and_line_breaks() {
        assert_eq!(string("it's ${x}\\\n"), r"'it\'s \u0024{x}\\\u000A'");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_is_one_string_token(value in r#"[\\'"`$a{}/*\-\n;é]{0,12}"#) {
            let literal = string(&value);
            let kinds: Vec<_> = tokens(&literal).map(|token| token.kind).collect();
            prop_assert_eq!(kinds, [TokenKind::String]);
            prop_assert!(!literal.contains('$'));
        }

        #[test]
        fn any_name_reads_back_as_itself(value in r#"[\\'"`a./*\-\n;é ]{1,12}"#) {
            let quoted = name(&value);
            let names: Vec<_> = tokens(&quoted).map(|token| token.name()).collect();
            prop_assert_eq!(names, [Some(value.into())]);
        }
    }
}
