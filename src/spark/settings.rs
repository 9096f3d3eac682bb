//! A session's settings, and changing some for a while.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;

use super::{Error, Reason, Rows, Session, cell, kyuubi};
use crate::sql::quote;
use crate::table::is_redacted;

/// The settings that were given a value, at Spark's start or in the session.
#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub async fn of(session: &dyn Session) -> Result<Self, Error> {
        Ok(Self::read(&session.run("SET").await?))
    }

    pub(super) fn read(listing: &Rows) -> Self {
        Self(listing.iter().map(|row| (cell(row, 0).into(), cell(row, 1).into())).collect())
    }

    /// Whether a query may go on reading after it has finished, as its rows are fetched.
    pub async fn collect_incrementally(session: &dyn Session) -> Result<bool, Error> {
        let settings = match Self::of(session).await {
            Err(error) if error.is(Reason::UnusableResult) => return Ok(true),
            settings => settings?,
        };
        let values = kyuubi::INCREMENTAL_COLLECT.map(|key| of_kyuubi(&settings, key));
        let mut values =
            values.into_iter().chain([settings.get("spark.sql.thriftServer.incrementalCollect")]);
        Ok(values
            .any(|value| value.is_some_and(|it| it.trim().eq_ignore_ascii_case("true") || is_redacted(it))))
    }

    /// After how long Spark stops a statement of this session. A bare number counts seconds.
    pub async fn query_timeout(session: &dyn Session) -> Result<Option<Duration>, Error> {
        let text =
            Self::effective(session, "spark.sql.thriftServer.queryTimeout").await?.trim().to_lowercase();
        let timeout =
            text.parse().map(Duration::from_secs).ok().or_else(|| humantime::parse_duration(&text).ok());
        Ok(timeout.filter(|timeout| timeout.as_secs() > 0))
    }

    /// The value in force, which may be Spark's default.
    pub async fn effective(session: &dyn Session, key: &str) -> Result<String, Error> {
        let rows = session.run(&format!("SET {}", writable(key)?)).await?;
        Ok(rows.first().map(|row| cell(row, 1).into()).unwrap_or_default())
    }

    /// Gives `key` the `value`, or its default for `None`.
    pub async fn assign(session: &dyn Session, key: &str, value: Option<&str>) -> Result<(), Error> {
        session.run(&statement(key, value)?).await.map(drop)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|set| set.trim().eq_ignore_ascii_case(value))
    }

    /// The heap of the process that runs a task. Spark takes a bare number for MiB, and `g` for GiB.
    pub fn heap(&self) -> u64 {
        let is_local = self.get("spark.master").is_some_and(|master| master.starts_with("local"));
        let set = self.get(if is_local { "spark.driver.memory" } else { "spark.executor.memory" });
        let parse = |text: &str| match text.parse() {
            Ok(number) => Some(ByteSize::mib(u32::into(number))),
            Err(_) => format!("{}ib", text.trim_end_matches(['b', 'B'])).parse().ok(),
        };
        set.map(str::trim).and_then(parse).unwrap_or(ByteSize::gib(1)).as_u64()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

/// The session's value, or else the server's, which Kyuubi passes to Spark under a prefix.
fn of_kyuubi<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(key).or_else(|| settings.get(&format!("spark.{key}")))
}

/// After how many rows Kyuubi cuts a result off without a word. `listing` is the result of `SET`.
pub(super) fn row_limit(listing: &Rows) -> Option<usize> {
    let settings = Settings::read(listing);
    // The listing is sorted. If it is whole, it goes on past both spellings of the limit's key to `spark.master`.
    let is_cut = settings.iter().last().is_some_and(|(key, _)| key < "spark.l");
    match of_kyuubi(&settings, kyuubi::MAX_ROWS) {
        Some(limit) => limit.trim().parse().ok().filter(|limit| *limit > 0),
        None => is_cut.then_some(listing.len()),
    }
}

/// Settings that the proxy has changed, with the values to put back.
#[derive(Debug, Default)]
#[must_use = "the session keeps the changed settings until they are restored"]
pub struct Borrowed(Vec<(String, Option<String>)>);

impl Borrowed {
    /// Gives `key` the `value`, or its default for `None`. Sends nothing if it still has that value from `original`.
    pub async fn set(
        &mut self,
        session: &dyn Session,
        original: &Settings,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), Error> {
        if original.get(key) != value || self.0.iter().any(|(changed, _)| changed == key) {
            // Before it is changed, make sure that it can be put back.
            statement(key, original.get(key))?;
            self.0.push((key.into(), original.get(key).map(String::from)));
            Settings::assign(session, key, value).await?;
        }
        Ok(())
    }

    pub async fn restore(self, session: &dyn Session) -> Result<(), Error> {
        let mut outcome = Ok(());
        for (key, value) in self.0.iter().rev() {
            let restored = session.run(&statement(key, value.as_deref())?).await;
            outcome = outcome.and(restored.map(drop));
        }
        outcome
    }
}

fn statement(key: &str, value: Option<&str>) -> Result<String, Error> {
    Ok(match value {
        Some(value) => format!("SET {}={}", writable(key)?, writable(value)?),
        None => format!("RESET {}", writable(key)?),
    })
}

fn writable(text: &str) -> Result<String, Error> {
    quote::setting(text).ok_or_else(|| Error::unexpected("a setting that SET cannot write"))
}
