//! `${variable}` references, which Spark replaces in the raw text before it parses.

use std::collections::BTreeMap;
use std::ops::Range;

/// The distinct references in `text`, each with its `${` and `}`.
pub fn references(text: &str) -> Vec<&str> {
    let mut references: Vec<_> = spans(text).map(|span| &text[span]).collect();
    references.sort_unstable();
    references.dedup();
    references
}

/// `text` with each reference replaced by its value. `None` if that is longer than `limit`.
pub fn substitute(text: &str, values: &BTreeMap<&str, String>, limit: usize) -> Option<String> {
    let mut result = String::new();
    let mut at = 0;
    for span in spans(text) {
        let reference = &text[span.clone()];
        result.push_str(&text[at..span.start]);
        result.push_str(values.get(reference).map_or(reference, String::as_str));
        at = span.end;
        if result.len() > limit {
            return None;
        }
    }
    Some(result + &text[at..]).filter(|it| it.len() <= limit)
}

/// A reference runs from `${` over at least one character, none of them blank, to the first `}`.
fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + text[at..].find("${")?;
            let name = start + 2;
            let blank = |byte: u8| byte.is_ascii_whitespace() || byte == 0x0b;
            let mut rest = text[name..].bytes().enumerate();
            let (length, last) = rest.find(|&(index, byte)| blank(byte) || (byte == b'}' && index > 0))?;
            at = name + length + 1;
            if last == b'}' {
                return Some(start..at);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_found_inside_literals_but_never_span_a_blank() {
        assert_eq!(references("${a} '${hivevar:b}' ${a} ${c d} ${} $e ${"), ["${a}", "${hivevar:b}"]);
    }

    #[test]
    fn substitution_is_bounded() {
        let values = BTreeMap::from([("${a}", "xy".to_owned())]);
        assert_eq!(substitute("1${a}2${a}3", &values, 9).unwrap(), "1xy2xy3");
        assert_eq!(substitute("${a}${a}${a}", &values, 5), None);
    }
}
