//! Folders on a file system.

use std::fmt;

/// The files that lie directly in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    pub files: u64,
    pub bytes: u64,
    pub largest: u64,
}

/// A folder or file as Hadoop prints it: `scheme://authority/path`, not percent-encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    root: String,
    path: String,
}

impl Location {
    pub fn parse(text: &str) -> Self {
        let after_scheme = text.find(":/").map_or(0, |at| at + 1);
        let path_at = match text[after_scheme..].strip_prefix("//") {
            Some(rest) => after_scheme + 2 + rest.find('/').unwrap_or(rest.len()),
            None => after_scheme,
        };
        let (root, path) = text.split_at(path_at);
        Self { root: root.trim_end_matches('/').into(), path: path.trim_end_matches('/').into() }
    }

    /// The scheme and authority.
    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn join(&self, relative: &str) -> Self {
        Self { root: self.root.clone(), path: format!("{}/{relative}", self.path) }
    }

    /// Whether `other` may be this folder or lie below it.
    ///
    /// One file system has several spellings, so only two different hosts or buckets tell apart.
    pub fn contains(&self, other: &Self) -> bool {
        let elsewhere = matches!((self.host(), other.host()), (Some(a), Some(b)) if a != b);
        let below = other.path.strip_prefix(&self.path);
        !elsewhere && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.contains(other)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    fn host(&self) -> Option<&str> {
        self.root.split_once("//")?.1.split(':').next()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contains(outer: &str, inner: &str) -> bool {
        Location::parse(outer).contains(&Location::parse(inner))
    }

    #[test]
    fn containment_goes_by_whole_segments_and_ignores_spelling() {
        assert!(contains("file:/w/db", "file:///w/db/t"));
        assert!(contains("s3://b/", "s3a://b/t"));
        assert!(contains("hdfs://nn:8020/w", "hdfs:///w/"));
        assert!(!contains("file:/w/t", "file:/w/t__sequel_delete_emulate"));
        assert!(!contains("s3a://one", "s3a://two/t"));
    }
}
