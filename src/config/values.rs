//! The kinds of value that settings have. Each is checked as it is read, so that an error has a line.

use std::fmt;
use std::str::FromStr;

use bytesize::ByteSize;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Reads text through a function.
struct Text<T>(fn(&str) -> Result<T, String>);

impl<T> Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

macro_rules! as_text {
    ($($name:ty),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_str(Text(Self::from_str))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

as_text!(Address, Endpoint, Folder, UnixPath, TableGlob);

pub(super) mod duration {
    use std::time::Duration;

    use super::*;

    /// Far below what would overflow when it is added to the time of day.
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        from.deserialize_str(Text(|text| match humantime::parse_duration(text) {
            Ok(duration) if !duration.is_zero() && duration <= LONGEST => Ok(duration),
            Ok(_) => Err(format!("`{text}` must be more than zero and at most a year")),
            Err(_) => Err(format!("`{text}` is not a time with a unit, such as `30s` or `5m`")),
        }))
    }

    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_duration(*duration))
    }
}

/// A number of bytes, written with or without a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(ByteSize);

impl Size {
    pub(super) fn mib(count: u64) -> Self {
        Self(ByteSize::mib(count))
    }

    pub fn bytes(self) -> u64 {
        self.0.as_u64()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(Text(|text| {
            text.parse().map(Self).map_err(|_| format!("`{text}` is not a size, such as `100 MiB` or `2 GB`"))
        }))
    }
}

/// Writes the exact number of bytes, because `Display` rounds.
impl Serialize for Size {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.bytes())
    }
}

/// `host:port`, with an IPv6 address in brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(String);

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self(format!("127.0.0.1:{port}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_name = |host: &str| {
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let is_named =
            text.rsplit_once(':').is_some_and(|(host, port)| is_name(host) && port.parse::<u16>().is_ok());
        if is_named || text.parse::<std::net::SocketAddr>().is_ok() {
            Ok(Self(text.into()))
        } else {
            Err(format!("`{text}` is not HOST:PORT"))
        }
    }
}

/// An HTTP server, kept with no slash at its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(String);

impl FromStr for Endpoint {
    type Err = String;

    /// The text is not quoted, since a URL may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let url = text.trim_end_matches('/');
        let host = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        match host.filter(|host| !host.contains('@') && host.parse::<hyper::http::uri::Authority>().is_ok()) {
            Some(_) => Ok(Self(url.into())),
            None => {
                Err("an endpoint is a URL with no path, such as `https://s3.eu-west-1.amazonaws.com`".into())
            }
        }
    }
}

/// A folder as Spark names it, with its file system or without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder(String);

impl FromStr for Folder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let has_scheme = text.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains('/'));
        if (has_scheme || text.starts_with('/')) && !text.split('/').any(|part| part == "." || part == "..") {
            Ok(Self(text.into()))
        } else {
            Err(format!("`{text}` is not a folder such as `/work` or `hdfs://nameservice/work`"))
        }
    }
}

/// A path in a URL or in ZooKeeper, kept with one slash in front and none behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnixPath(String);

impl UnixPath {
    pub(super) fn at_root(name: &'static str) -> Self {
        Self(format!("/{name}"))
    }
}

impl FromStr for UnixPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = text.trim_matches('/');
        let is_name = |part: &str| {
            part.chars().any(|c| c != '.')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if path.split('/').all(is_name) {
            Ok(Self(format!("/{path}")))
        } else {
            Err(format!("`{text}` is not a path such as `/one/two`"))
        }
    }
}

/// `schema.table` in lower case, with `*` for any text and `?` for one character.
#[derive(Clone, Debug)]
pub struct TableGlob(wildmatch::WildMatch);

impl TableGlob {
    pub fn matches(&self, table: &str) -> bool {
        self.0.matches(table)
    }
}

impl FromStr for TableGlob {
    type Err = String;

    /// A pattern that can match no table would silently guard nothing.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let pattern = lower.strip_prefix("spark_catalog.").unwrap_or(&lower);
        let parts: Vec<_> = pattern.split('.').collect();
        let spelled =
            |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-*?".contains(c));
        if (parts.len() == 2 && parts.iter().all(spelled)) || pattern == "*" {
            Ok(Self(wildmatch::WildMatch::new(pattern)))
        } else {
            Err(format!("`{text}` is not a pattern over schema.table, such as `sales.*` or `*.orders`"))
        }
    }
}

/// A password. Printing or serializing it gives a placeholder.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub(super) String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str("..")
    }
}
