//! A side table for rows that several statements read, and that must be the same for each.

use crate::engine::Context;
use crate::engine::workspace::{Scratch, Target};
use crate::error::Failure;
use crate::plan::side_tables::{self, Definition};
use crate::spark::Session;
use crate::table::{SideTable, TableName, Type};

pub struct ScratchTable {
    pub name: TableName,
    pub definition: Definition,
    pub fill: String,
    has_times: bool,
}

impl ScratchTable {
    /// For the rows of `query`, whose columns have `types`.
    pub fn new<'t>(
        target: &Target,
        kind: SideTable,
        query: &str,
        mut types: impl Iterator<Item = &'t Type>,
    ) -> Self {
        let name = target.table.side_table(kind);
        Self {
            definition: side_tables::scratch(&target.table, kind, query, &target.mark(kind)),
            fill: side_tables::fill(&name, query),
            has_times: types.any(|ty| ty.has_atom(&Type::is_temporal)),
            name,
        }
    }

    pub async fn write(
        &self,
        target: &Target,
        scratch: &mut Scratch,
        cx: Context<'_>,
    ) -> Result<(), Failure> {
        scratch.create(target, &self.definition, cx).await?;
        let changes = if self.has_times { target.settings.for_exact_times() } else { Vec::new() };
        target.settings.while_changed(&changes, cx.run(&self.fill), cx).await?;
        Ok(())
    }
}
