//! Finds the hidden files that an overwrite would delete. Spark lists none of them, so only a glob can.

/// How the hidden files and folders start that jobs leave, and that nobody misses.
const AFTER_UNDERSCORE: [&str; 11] =
    ["SUCC", "tem", "tmp", "task", "scr", "imp", "_m", "metad", "commi", "commo", "star"];
const AFTER_DOT: [&str; 3] = ["hive-", "spark-", "DS_"];

/// For one name in a folder. A name that starts with `.` and ends in `c` is taken for a `.crc` file.
pub fn glob() -> String {
    let dotted = none_of(".", &AFTER_DOT).into_iter().map(|glob| glob + "[^c]");
    format!("{{{}}}", Vec::from_iter(none_of("_", &AFTER_UNDERSCORE).into_iter().chain(dotted)).join(","))
}

/// Globs for the names that begin with `start`, and then leave the spelling of each of `words`.
fn none_of(start: &str, words: &[&str]) -> Vec<String> {
    if words.contains(&"") {
        return Vec::new();
    }
    let letters: std::collections::BTreeSet<_> =
        words.iter().filter_map(|word| word.chars().next()).collect();
    let mut globs = vec![format!("{start}[^{}]*", String::from_iter(&letters))];
    for letter in letters {
        let rests: Vec<_> = words.iter().filter_map(|word| word.strip_prefix(letter)).collect();
        globs.extend(none_of(&format!("{start}{letter}"), &rests));
    }
    globs
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_glob_branches_off_at_each_letter() {
        assert_eq!(super::none_of("_", &["ab", "ac", "d"]), ["_[^ad]*", "_a[^bc]*"]);
    }
}
