//! The separator, the quote and the escape character of a CSV table.

use super::dialect::Dialect;

pub struct CsvSyntax {
    pub separator: String,
    pub quote: char,
    pub escape: char,
}

impl CsvSyntax {
    pub fn of(dialect: &Dialect) -> Self {
        let option = |key| dialect.options.get(key).map(String::as_str);
        // An empty option turns the character off, for which Spark uses NUL too.
        let character =
            |key, default| option(key).map_or(default, |text| text.chars().next().unwrap_or('\0'));
        let quote = character("quote", '"');
        let escape = match character("escape", '\\') {
            // Hive's serde writes with this default, and reads with a backslash.
            '"' if dialect.is_serde => '\\',
            escape => escape,
        };
        Self { separator: unescaped(option("sep").or(option("delimiter")).unwrap_or(",")), quote, escape }
    }
}

/// Spark takes `\t` and a few more escapes in the option `sep`.
fn unescaped(option: &str) -> String {
    let mut separator = String::new();
    let option = option.replace(r"\u0000", "\0");
    let mut characters = option.chars();
    while let Some(character) = characters.next() {
        separator.push(match (character == '\\').then(|| characters.next()).flatten() {
            Some('t') => '\t',
            Some('r') => '\r',
            Some('b') => '\u{8}',
            Some('f') => '\u{C}',
            Some(escaped) => escaped,
            None => character,
        });
    }
    separator
}

#[cfg(test)]
mod tests {
    use super::unescaped;

    #[test]
    fn a_separator_may_be_spelled_with_escapes() {
        assert_eq!([r"\t", r"|\\|", r"\u0000", "§", "\\"].map(unescaped), ["\t", r"|\|", "\0", "§", "\\"]);
    }
}
