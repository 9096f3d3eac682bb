//! Asks Spark whether it can parse a statement, without running it.

use super::{Error, Reason, Session, Settings};
use crate::sql::{Grammar, without_terminator};

/// Extensions whose commands are all known to [`Grammar::Extension`], or touch only their own tables.
const KNOWN_EXTENSIONS: [&str; 5] = [
    "io.delta.",
    "org.apache.iceberg.",
    "org.apache.spark.sql.hudi.",
    "org.apache.paimon.",
    "org.apache.kyuubi.",
];

/// Appended to a statement, so that the parser fails at the marker unless it has failed earlier.
const MARKER: &str = "spark_dml_proxy_checks_the_syntax";

async fn extensions(session: &dyn Session) -> Result<Vec<String>, Error> {
    let names = Settings::effective(session, "spark.sql.extensions").await?;
    Ok(names.split(',').map(str::trim).filter(|name| name.contains('.')).map(String::from).collect())
}

/// Whether an extension is loaded that may have a VACUUM or RESTORE of its own.
pub async fn may_have_table_commands(session: &dyn Session) -> Result<bool, Error> {
    Ok(extensions(session).await?.iter().any(|name| !name.starts_with("org.apache.kyuubi.")))
}

/// Whether it is certain that Spark will refuse `text` before any of it runs.
pub async fn is_invalid(session: &dyn Session, text: &str, grammar: Grammar) -> Result<bool, Error> {
    // An extension's parser reads only whole statements of its own, so neither question would reach it.
    let is_known = |name: &str| KNOWN_EXTENSIONS.iter().any(|start| name.starts_with(start));
    if extensions(session).await?.iter().any(|name| grammar == Grammar::Extension || !is_known(name)) {
        return Ok(false);
    }
    let question = match grammar {
        Grammar::Explainable => format!("EXPLAIN {text}"),
        Grammar::Extension | Grammar::Opaque => format!("{}\n; {MARKER}", without_terminator(text)),
    };
    match session.run(&question).await {
        Err(error) if error.is(Reason::Syntax) => {
            // A SET inside a script can swallow the marker.
            let got_through = [MARKER, "end of input"].iter().any(|sign| error.to_string().contains(sign));
            Ok(grammar == Grammar::Explainable || !got_through)
        }
        Err(lost @ Error::Lost(_)) => Err(lost),
        _ => Ok(false),
    }
}
