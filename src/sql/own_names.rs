//! Finds the settings and table properties that a statement gives a value, and that seem to be meant for the proxy.

use super::lex::{self, Token, Tokens};

const PREFIX: &str = "sparkdmlproxy";
/// A prefix with up to this many wrong letters is still taken for the proxy's.
const MAX_TYPOS: usize = 2;
const LISTS: [&str; 5] = ["TBLPROPERTIES", "OPTIONS", "SERDEPROPERTIES", "DBPROPERTIES", "PROPERTIES"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Session,
    Table,
    /// An option, or a property of a serde or a schema. The proxy never reads these.
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Assigned {
    pub holder: Holder,
    pub key: String,
    /// `None` unless the value is written out as a plain literal.
    pub value: Option<String>,
}

/// What follows the proxy's prefix in `key`, even if the prefix is misspelt.
pub fn after_prefix(key: &str) -> Option<&str> {
    let key = key.rsplit_once(':').map_or(key, |(_, key)| key);
    let ends =
        key.match_indices(['.', '_', '-']).take(4).map(|(at, _)| at).filter(|at| *at < 2 * PREFIX.len());
    let typos = |at: &usize| {
        let letters: String = key[..*at].chars().filter(char::is_ascii_alphanumeric).collect();
        strsim::osa_distance(&letters.to_lowercase(), PREFIX)
    };
    // Spark's own settings, such as `spark.sql.proxy.x`, must not pass for misspelt settings of the proxy.
    let most = if key.starts_with("spark.") { 0 } else { MAX_TYPOS };
    ends.filter(|at| typos(at) <= most).min_by_key(typos).map(|at| &key[at + 1..])
}

pub(super) fn assigned(text: &str) -> Vec<Assigned> {
    let mut rest = lex::tokens(text);
    match rest.next() {
        Some(first) if first.is("SET") => setting(&text[first.end()..]).into_iter().collect(),
        Some(first) if first.is_any(&["CREATE", "ALTER", "REPLACE"]) => properties(rest),
        _ => Vec::new(),
    }
}

fn setting(text: &str) -> Option<Assigned> {
    let (key, value) = text.split_once('=')?;
    let key = key[lex::tokens(key).next()?.start..].trim().trim_matches('`');
    after_prefix(key)?;
    let value = value.trim().trim_end_matches([';', ' ', '\n']).trim_matches('`');
    Some(Assigned {
        holder: Holder::Session,
        key: key.into(),
        value: (!value.contains("${")).then(|| value.into()),
    })
}

fn properties(mut rest: Tokens<'_>) -> Vec<Assigned> {
    let mut all = Vec::new();
    while let Some(word) = rest.next().filter(|token| !token.is_any(&["UNSET", "SELECT"])) {
        if word.is_any(&LISTS) && rest.take_if(|token| token.is_symbol(b'(')).is_some() {
            let holder = if word.is("TBLPROPERTIES") { Holder::Table } else { Holder::Other };
            let list = Vec::from_iter(rest.by_ref().take_while(|token| !token.is_symbol(b')')));
            all.extend(list.split(|token| token.is_symbol(b',')).filter_map(|pair| property(holder, pair)));
        }
    }
    all
}

/// A key is a string, or names with dots between them.
fn property(holder: Holder, pair: &[Token<'_>]) -> Option<Assigned> {
    let (value, key) = pair.split_last()?;
    let part = |token: &Token<'_>| token.text.trim_matches(['\'', '"', '`']).to_owned();
    let key: String = key.iter().filter(|token| !token.is_symbol(b'=')).map(part).collect();
    after_prefix(&key)?;
    let is_bare = value.text.chars().all(|c| c.is_ascii_alphanumeric());
    Some(Assigned {
        holder,
        key,
        value: value.plain_string().or(is_bare.then_some(value.text)).map(String::from),
    })
}
