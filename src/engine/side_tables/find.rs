//! Finds the tables beside a target, and reads what they say of themselves.

use crate::engine::journal::{Mark, PlacedTable, stored};
use crate::error::Failure;
use crate::plan::side_table_folder;
use crate::spark::{Session, catalog};
use crate::table::{STAGE_SUFFIX, SideTable, TableName};

/// The side tables of `table` that exist, the stage first.
pub async fn find(table: &TableName, session: &dyn Session) -> Result<Vec<(TableName, Mark)>, Failure> {
    marks(table, 1, list(table, session).await?, session).await
}

/// The tables whose names start like a side table of `table`. The list includes its history, and may include other
/// tables.
pub async fn list(table: &TableName, session: &dyn Session) -> Result<Vec<TableName>, Failure> {
    Ok(catalog::tables_like(session, &pattern(table)).await?)
}

/// Like [`find`], but among the `names` from [`list`], and without the stages numbered below `first`.
pub async fn marks(
    table: &TableName,
    first: u32,
    mut names: Vec<TableName>,
    session: &dyn Session,
) -> Result<Vec<(TableName, Mark)>, Failure> {
    names.retain(|name| name.owner().is_some_and(|owner| owner == *table));
    let mut marked = Vec::new();
    let mut last = first;
    // An authorizer may leave a table out of a listing, so the stages are asked for by name.
    while let Some(mark) = mark(&table.stage(last), session).await? {
        let has_next = matches!(&mark, Mark::Sealed(manifest, _) if manifest.outcome().is_some());
        marked.push((table.stage(last), mark));
        if !has_next {
            break;
        }
        last += 1;
    }
    names.retain(|name| name.stage_number().is_none_or(|number| number > last));
    names.sort();
    for name in names {
        marked.extend(mark(&name, session).await?.map(|mark| (name, mark)));
    }
    Ok(marked)
}

/// Matches the side tables of `table`, in whose name `*` stands for any text.
pub fn pattern(table: &TableName) -> TableName {
    TableName::new(table.schema(), &format!("{}{}*", table.table(), STAGE_SUFFIX))
}

/// `None` if there is no such table.
pub async fn mark(name: &TableName, session: &dyn Session) -> Result<Option<Mark>, Failure> {
    match catalog::properties(session, name).await {
        Ok(properties) => Ok(Some(stored::read(&properties))),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Finds the folders of side tables. Each table comes with the statement id that its mark was seen to have.
pub async fn locate<'a>(
    tables: impl IntoIterator<Item = (TableName, Option<&'a str>)>,
    session: &dyn Session,
) -> Result<Vec<PlacedTable>, Failure> {
    let mut placed = Vec::new();
    for (name, id) in Vec::from_iter(tables) {
        // A load target lies wherever it last moved files to.
        let has_no_folder = name.is_load_target() || name.is(SideTable::Claim);
        let table = if has_no_folder { None } else { catalog::table(session, &name).await? };
        let folder = table
            .filter(|table| table.is_external)
            .and_then(|table| side_table_folder(&table.storage.location));
        let external_folder = folder.filter(|folder| id.is_none_or(|id| folder.name().ends_with(id)));
        placed.push(PlacedTable { name, id: id.map(String::from), external_folder });
    }
    Ok(placed)
}

/// The names of `tables`, without any stage that somebody has dropped. The next rewrite's stage may have the same name
/// by now.
pub async fn still_own(tables: &[PlacedTable], session: &dyn Session) -> Result<Vec<TableName>, Failure> {
    let mut names = Vec::new();
    for PlacedTable { name, id, .. } in tables {
        let is_shared = name.stage_number().is_some() && id.is_some();
        if !is_shared || mark(name, session).await?.is_some_and(|mark| mark.id() == id.as_deref()) {
            names.push(name.clone());
        }
    }
    Ok(names)
}
