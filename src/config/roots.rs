//! The places on HDFS and S3 that the proxy may reach itself, each with its own login.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_yaml::Value;

use super::values::{Endpoint, Folder};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Root {
    pub url: Folder,

    pub config_dir: Option<PathBuf>,
    pub user: Option<String>,
    #[serde(default, deserialize_with = "flag")]
    pub impersonate: Option<bool>,
    pub principal: Option<String>,
    pub keytab: Option<PathBuf>,

    pub endpoint: Option<Endpoint>,
    pub region: Option<String>,
    #[serde(default, deserialize_with = "flag")]
    pub path_style: Option<bool>,
    pub ca: Option<PathBuf>,
    pub credentials: Option<Credentials>,
    pub access_key_file: Option<PathBuf>,
    pub secret_key_file: Option<PathBuf>,
    pub sts_endpoint: Option<Endpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Credentials {
    Files,
    Environment,
    Container,
    WebIdentity,
}

/// Like any other boolean of the config, it may be in quotes.
fn flag<'de, D: Deserializer<'de>>(from: D) -> Result<Option<bool>, D::Error> {
    let flag = match Value::deserialize(from)? {
        Value::String(text) => serde_yaml::from_str(&text),
        other => serde_yaml::from_value(other),
    };
    flag.map_err(|_| de::Error::custom("expected true or false"))
}

impl Root {
    pub fn is_hdfs(&self) -> bool {
        self.url.to_string().starts_with("hdfs://")
    }

    pub fn impersonates(&self) -> bool {
        self.impersonate == Some(true)
    }

    /// Fails on a key that is missing or has no effect, and on a file that cannot be read.
    pub(super) fn check(&self) -> Result<(), String> {
        let url = self.url.to_string();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (needed, optional): (&[&str], &[&str]) = match (scheme, self.credentials) {
            _ if rest.is_empty() || rest.starts_with('/') => (&[], &[]),
            ("hdfs", _) if self.keytab.is_some() || self.principal.is_some() => {
                (&["principal", "keytab"], &["config_dir", "impersonate", "user"])
            }
            ("hdfs", _) if self.impersonates() => (&["impersonate"], &["config_dir"]),
            ("hdfs", _) => (&["user"], &["config_dir", "impersonate"]),
            ("s3" | "s3a" | "s3n", None | Some(Credentials::Files)) => (
                &["endpoint", "region", "access_key_file", "secret_key_file"],
                &["path_style", "ca", "credentials"],
            ),
            ("s3" | "s3a" | "s3n", Some(Credentials::WebIdentity)) => {
                (&["endpoint", "region", "credentials", "sts_endpoint"], &["path_style", "ca"])
            }
            ("s3" | "s3a" | "s3n", _) => (&["endpoint", "region", "credentials"], &["path_style", "ca"]),
            _ => (&[], &[]),
        };
        if needed.is_empty() {
            return Err(
                "is not a place such as `hdfs://nameservice/warehouse` or `s3a://bucket/tables`".into()
            );
        }
        let all = serde_json::to_value(self).unwrap_or_default();
        if let Some(key) = needed.iter().find(|&key| all[key].is_null()) {
            return Err(format!("needs {key}"));
        }
        let mut set = all.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        if let Some((key, _)) =
            set.find(|(key, _)| ![needed, optional, &["url"]].concat().contains(&key.as_str()))
        {
            return Err(format!("has no use for {key}"));
        }
        let files = [&self.config_dir, &self.keytab, &self.ca, &self.access_key_file, &self.secret_key_file];
        let open = |file: &PathBuf| {
            std::fs::File::open(file).map(drop).map_err(|it| format!("needs {}: {it}", file.display()))
        };
        files.into_iter().flatten().try_for_each(open)
    }
}
