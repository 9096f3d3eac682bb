//! Reads the file, lays the environment and the flags over it, and checks the whole.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use figment::Figment;
use figment::error::Kind;
use figment::providers::Serialized;
use figment::value::{Dict, Value};
use ring::hmac;
use serde::de::DeserializeOwned;

use super::CommitMethod;
use super::{Config, NO_KERBEROS, Secret, lenient};

const VARIABLE_PREFIX: &str = "SPARK_DML_PROXY_";
const MIN_KEY: usize = 32;

/// Keys that are set both or not at all. In these lists, a password's file counts as the password.
const TOGETHER: [(&str, &str); 6] = [
    ("tls.certificate", "tls.key"),
    ("kerberos.keytab", "kerberos.principal"),
    ("zookeeper.user", "zookeeper.password"),
    ("zookeeper.sasl.user", "zookeeper.sasl.password"),
    ("zookeeper.tls.enabled", "zookeeper.tls.ca"),
    ("zookeeper.tls.certificate", "zookeeper.tls.key"),
];
/// The first key of each pair has no effect without the second.
const NEEDS: [(&str, &str); 5] = [
    ("backend_tls.ca", "backend_tls.enabled"),
    ("backend_tls.server_name", "backend_tls.enabled"),
    ("recovery.spark_principal", "kerberos.keytab"),
    ("zookeeper.sasl.kerberos_service", "kerberos.keytab"),
    ("zookeeper.tls.certificate", "zookeeper.tls.enabled"),
];
const EITHER: [(&str, &str); 2] = [
    ("recovery.spark_principal", "recovery.password"),
    ("zookeeper.sasl.kerberos_service", "zookeeper.sasl.user"),
];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(place: impl Display, reason: impl Display) -> Error {
    Error(format!("{place}: {reason}"))
}

/// One setting from a flag or an environment variable.
#[derive(Clone)]
pub struct Override {
    /// The name of the flag or the variable.
    pub origin: String,
    pub key: String,
    pub value: String,
}

impl Override {
    /// Other variables with the prefix are ignored: Kubernetes makes some for a service of this name.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Vec<Self> {
        let read = |key: String| {
            let origin = format!("{VARIABLE_PREFIX}{}", key.replace('.', "_").to_uppercase());
            Some(Self { value: variable(&origin).filter(|value| !value.is_empty())?, origin, key })
        };
        Config::default().settings().into_keys().filter_map(read).collect()
    }

    /// Lays this setting over `layers`, and returns the settings that result.
    fn apply(&self, layers: &mut Figment) -> Result<Config, Error> {
        let with = |value: Value| {
            let layers = layers.clone().merge((&self.key, value));
            layers.extract().map(|config| (layers, config)).map_err(|cause| cause.kind)
        };
        let is_list = layers.find_value(&self.key).is_ok_and(|value| value.as_array().is_some());
        let outcome = if is_list {
            let entries = self.as_yaml::<Vec<Dict>>().filter(|entries| !entries.is_empty());
            with(entries.map_or_else(|| self.items().into(), Value::from))
        } else {
            // Text comes first, so that a password such as `007` stays as it is.
            with(self.value.as_str().into()).or_else(|as_text| match self.as_yaml() {
                Some(value) if matches!(as_text, Kind::InvalidType(..)) => with(unquoted(value)),
                Some(value) => with(value).or(Err(as_text)),
                None => Err(as_text),
            })
        };
        let config;
        (*layers, config) = outcome.map_err(|cause| error(&self.origin, cause))?;
        Ok(config)
    }

    /// Reads a number, a boolean, a list in brackets, or text in quotes. YAML's null gives `None`.
    fn as_yaml<T: DeserializeOwned>(&self) -> Option<T> {
        serde_yaml::from_str::<Option<T>>(&self.value).ok()?
    }

    /// Either a YAML list such as `[a, b]`, or `a, b`.
    fn items(&self) -> Vec<String> {
        let listed = self.as_yaml().filter(|_| self.value.trim_start().starts_with(['[', '-']));
        listed.unwrap_or_else(|| self.value.split(',').map(|item| item.trim().into()).collect())
    }
}

/// An environment file may keep the quotes around a number or a boolean.
fn unquoted(value: Value) -> Value {
    let inner = value.as_str().and_then(|text| serde_yaml::from_str(text).ok());
    inner.filter(|inner| matches!(inner, Value::Bool(..) | Value::Num(..))).unwrap_or(value)
}

/// Where the settings come from. Loading again reads the files again.
#[derive(Clone, Default)]
pub struct Sources {
    pub file: Option<PathBuf>,
    /// If a key is overridden twice, the last override wins.
    pub overrides: Vec<Override>,
}

impl Sources {
    pub fn load(&self) -> Result<Config, Error> {
        let mut config = self.file.as_deref().map_or_else(|| Ok(Config::default()), read_file)?;
        let mut layers = config.as_layer();
        for setting in &self.overrides {
            config = setting.apply(&mut layers)?;
        }
        config.check()?;
        read_secret("recovery", &mut config.recovery.password, config.recovery.password_file.as_deref())?;
        read_secret("zookeeper", &mut config.zookeeper.password, config.zookeeper.password_file.as_deref())?;
        let sasl = &mut config.zookeeper.sasl;
        read_secret("zookeeper.sasl", &mut sasl.password, sasl.password_file.as_deref())?;
        sasl.principal.clone_from(&config.kerberos.principal);
        config.recovery.keys =
            config.recovery.key_files.iter().map(|file| read_key(file)).collect::<Result<_, _>>()?;
        config.kerberos.keytab.as_deref().map(check_keytab).transpose()?;
        Ok(config)
    }
}

fn check_keytab(path: &Path) -> Result<(), Error> {
    match std::fs::File::open(path) {
        _ if cfg!(not(feature = "kerberos")) => Err(error("kerberos.keytab", NO_KERBEROS)),
        Err(cause) => Err(error("kerberos.keytab", format!("{}: {cause}", path.display()))),
        Ok(_) => Ok(()),
    }
}

pub fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').into())
}

fn read_file(path: &Path) -> Result<Config, Error> {
    let text = read_text(path).map_err(|cause| error(path.display(), cause))?;
    lenient::from_yaml(&text).map_err(|cause| {
        // The parser's message gives no position for an error at the very start of the file.
        let is_placed = cause.location().is_none() || cause.to_string().contains(" at line ");
        error(path.display(), format!("{cause}{}", if is_placed { "" } else { " at line 1" }))
    })
}

/// Trims the file's content: editors and secret stores add and remove a final newline, which must not change the key.
fn read_key(file: &Path) -> Result<hmac::Key, Error> {
    let refuse = |reason: &dyn Display| error("recovery.key_files", format!("{}: {reason}", file.display()));
    let bytes = std::fs::read(file).map_err(|cause| refuse(&cause))?;
    let key = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    match key.len() {
        MIN_KEY.. => Ok(hmac::Key::new(hmac::HMAC_SHA256, key)),
        _ => {
            Err(refuse(&format!("a key has at least {MIN_KEY} bytes. Make one with `openssl rand -hex 32`")))
        }
    }
}

fn read_secret(section: &str, secret: &mut Option<Secret>, file: Option<&Path>) -> Result<(), Error> {
    let Some(file) = file else { return Ok(()) };
    let key = format!("{section}.password_file");
    if secret.is_some() {
        return Err(error(key, format!("{section}.password is set as well. Keep one")));
    }
    let text = read_text(file).map_err(|cause| error(key, format!("{}: {cause}", file.display())))?;
    *secret = Some(Secret(text.trim_end_matches(['\r', '\n']).into()));
    Ok(())
}

impl Config {
    /// Every key with its value, and without any secret.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let mut settings = BTreeMap::new();
        let mut open = vec![(String::new(), serde_json::to_value(self).unwrap_or_default())];
        while let Some((key, value)) = open.pop() {
            match value {
                serde_json::Value::Object(keys) => {
                    open.extend(keys.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
                }
                value => drop(settings.insert(key.trim_start_matches('.').into(), value.to_string())),
            }
        }
        settings
    }

    /// The passwords, each with its key. They do not serialize, so [`Self::settings`] does not show them.
    pub fn secrets(&self) -> [(&'static str, Option<&Secret>); 3] {
        [
            ("recovery.password", self.recovery.password.as_ref()),
            ("zookeeper.password", self.zookeeper.password.as_ref()),
            ("zookeeper.sasl.password", self.zookeeper.sasl.password.as_ref()),
        ]
    }

    fn as_layer(&self) -> Figment {
        let add =
            |layer: Figment, (key, secret): (_, Option<_>)| layer.merge((key, secret.map(Secret::reveal)));
        self.secrets().into_iter().fold(Figment::from(Serialized::defaults(self)), add)
    }

    fn check(&self) -> Result<(), Error> {
        if self.commit.method == CommitMethod::Overwrite && !self.history.tables.is_empty() {
            return Err(error(
                "history.tables",
                "a table with history only moves files, and commit.method says overwrite",
            ));
        }
        for root in &self.storage.roots {
            root.check().map_err(|reason| error("storage.roots", format!("{} {reason}", root.url)))?;
        }
        let settings = self.settings();
        let has = |key: &str| settings.get(key).is_some_and(|value| value != "null" && value != "false");
        let is_set = |key: &str| has(key) || has(&format!("{key}_file"));
        let both_ways = TOGETHER.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
        if let Some((key, other)) = both_ways.chain(NEEDS).find(|(key, other)| is_set(key) && !is_set(other))
        {
            return Err(error(key, format!("needs {other} as well")));
        }
        match EITHER.into_iter().find(|(key, other)| is_set(key) && is_set(other)) {
            Some((key, other)) => Err(error(key, format!("{other} is set as well. Keep one"))),
            None => Ok(()),
        }
    }
}
