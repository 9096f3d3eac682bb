//! Finds the hidden files that an overwrite would delete. Spark lists none of them, so only a glob can.

use std::collections::BTreeSet;

/// The hidden names that jobs leave behind and that hold no data. A `*` matches any suffix.
const AFTER_UNDERSCORE: [&str; 11] = [
    "SUCCESS",
    "metadata",
    "common_metadata",
    "temporary*",
    "tmp.*",
    "task_tmp.*",
    "scratchdir*",
    "impala_*",
    "_magic*",
    "committed_*",
    "started_*",
];
const AFTER_DOT: [&str; 3] = ["hive-staging*", "spark-*", "DS_Store"];
/// Matches any suffix but `crc`.
const NO_CHECKSUM: &str = "{[^c],[^r]c,[^c]rc}";

/// A glob for the hidden names in one folder, except the names that jobs leave behind.
pub fn glob() -> String {
    let [underscored, dotted] = [("_", &AFTER_UNDERSCORE[..]), (".", &AFTER_DOT)]
        .map(|(start, words)| none_of(start, words).join(","));
    format!("{{{underscored},{{{dotted}}}{NO_CHECKSUM}}}")
}

/// Globs for the names that begin with `start` and whose rest matches none of `words`. Hadoop's globs can negate only a
/// single character.
fn none_of(start: &str, words: &[&str]) -> Vec<String> {
    if words.contains(&"*") {
        return Vec::new();
    }
    let letters: BTreeSet<_> = words.iter().filter_map(|word| word.chars().next()).collect();
    let other = if letters.is_empty() { "?".into() } else { format!("[^{}]", String::from_iter(&letters)) };
    let mut globs = vec![format!("{start}{other}*")];
    for letter in letters {
        let rests: Vec<_> = words.iter().filter_map(|word| word.strip_prefix(letter)).collect();
        globs.extend(none_of(&format!("{start}{letter}"), &rests));
    }
    if start.starts_with('_') && !words.contains(&"") {
        globs.push(start.into());
    }
    globs
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_glob_branches_off_at_each_letter() {
        assert_eq!(super::none_of("_", &["ab", "d*"]), ["_[^ad]*", "_a[^b]*", "_ab?*", "_a", "_"]);
    }
}
