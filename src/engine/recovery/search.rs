//! Searches the catalog for side tables and histories.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::engine::side_tables;
use crate::error::Failure;
use crate::spark::{self, Session, catalog};
use crate::table::TableName;

/// One call for a pattern also finds the schemas that an authorizer hides, but it is slow over more schemas than this.
const SCHEMAS_PER_CALL: usize = 200;

/// A search that is under way. It asks for the patterns first, and then for one schema at a time.
#[derive(Default)]
pub(super) struct Search {
    /// Each with the schemas that are known to match it.
    patterns: Vec<(String, Vec<String>)>,
    schemas: BTreeSet<String>,
}

impl Search {
    /// Searches the schemas in `configured`, which is the setting `recovery.schemas`. If it is empty, searches all
    /// schemas.
    pub async fn begin(configured: &[String], session: &dyn Session) -> Result<Self, Failure> {
        let mut search = Self::default();
        let version = session.version().await?;
        tracing::info!(%version, "connected to Spark");
        if let Some(objection) = version.objection() {
            tracing::warn!("{objection}");
            return Ok(search);
        }
        let mut patterns: Vec<_> = configured.iter().map(|entry| schema_pattern(entry)).collect();
        if patterns.is_empty() {
            patterns.push("*".into());
        }
        let schemas = catalog::schemas(session).await?;
        for pattern in patterns {
            let matcher = WildMatch::new_case_insensitive(&pattern);
            let listed: Vec<_> = schemas.iter().filter(|schema| matcher.matches(schema)).cloned().collect();
            if listed.is_empty() {
                tracing::warn!(
                    "the search for stages sees no schema that matches `{pattern}` (recovery.schemas)"
                );
            }
            if listed.len() <= SCHEMAS_PER_CALL {
                search.patterns.push((pattern, listed));
            } else {
                search.schemas.extend(listed.iter().map(|schema| schema.to_lowercase()));
            }
        }
        Ok(search)
    }

    /// The schemas that are left to search. `None` while a pattern is left, which may match any schema.
    pub fn remaining(&self) -> Option<&BTreeSet<String>> {
        self.patterns.is_empty().then_some(&self.schemas)
    }

    /// Makes one call, and returns the side tables and histories that it found. The `urgent` schemas come before other
    /// schemas. `None` when the search is over.
    pub async fn step(
        &mut self,
        urgent: &BTreeSet<String>,
        session: &dyn Session,
    ) -> Result<Option<Vec<TableName>>, Failure> {
        let next_schema = |schemas: &mut BTreeSet<String>| {
            let schema =
                urgent.iter().find_map(|schema| schemas.take(schema)).or_else(|| schemas.pop_first())?;
            Some((schema.clone(), vec![schema]))
        };
        let Some((pattern, listed)) = self.patterns.pop().or_else(|| next_schema(&mut self.schemas)) else {
            return Ok(None);
        };
        let names = side_tables_in(&pattern, &listed, session).await?;
        let matcher = WildMatch::new_case_insensitive(&pattern);
        Ok(Some(names.into_iter().filter(|name| matcher.matches(name.schema())).collect()))
    }
}

/// Runs a [`Search`] to its end.
pub async fn all(configured: &[String], session: &dyn Session) -> Result<BTreeSet<TableName>, Failure> {
    let mut search = Search::begin(configured, session).await?;
    let mut names = BTreeSet::new();
    while let Some(more) = search.step(&BTreeSet::new(), session).await? {
        names.extend(more);
    }
    Ok(names)
}

async fn side_tables_in(
    pattern: &str,
    listed: &[String],
    session: &dyn Session,
) -> Result<Vec<TableName>, spark::Error> {
    let within = |schema: &str| side_tables::pattern(&TableName::new(schema, "*"));
    match session.tables_matching(&within(&pattern.replace('?', "*"))).await {
        Err(refusal @ spark::Error::Refused(_)) => {
            let cause = refusal.for_log();
            tracing::warn!(cause, "searching for stages with SHOW TABLES, which an authorizer may filter");
        }
        names => return names,
    }
    let mut names = Vec::new();
    for schema in listed {
        names.extend(catalog::tables_like(session, &within(schema)).await?);
    }
    Ok(names)
}

/// Takes a schema in any of the ways in which the guards or SQL would spell it.
fn schema_pattern(entry: &str) -> String {
    let name = entry.trim().replace('`', "").to_lowercase();
    let name = name.strip_prefix("spark_catalog.").unwrap_or(&name);
    name.split('.').next().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_may_have_a_catalog_quotes_or_a_table_pattern() {
        for entry in ["sales", "Sales.*", "spark_catalog.sales", "spark_catalog.`sales`.*", "sales.orders"] {
            assert_eq!(schema_pattern(entry), "sales", "{entry}");
        }
    }
}
