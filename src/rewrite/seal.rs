//! The seal: the one statement after which the change must be completed.

use std::time::Duration;

use super::hints::Hints;
use super::manifest::{Lease, Manifest};
use super::{Context, Engine, Failure};
use crate::plan::stage;
use crate::spark::Session;
use crate::sql::{Companion, Table, TableName};

/// A stage that holds what may be the only copy of some rows. Only this can be committed.
pub(super) struct Sealed<'a> {
    pub table: &'a Table,
    pub manifest: Manifest,
    pub lease: Lease,
    /// How long the next lease runs.
    pub term: Duration,
    pub hints: Hints,
}

impl<'a> Sealed<'a> {
    /// On a failure nobody knows whether the stage is sealed.
    pub async fn write(
        engine: &Engine,
        table: &'a Table,
        manifest: Manifest,
        hints: Hints,
        term: Duration,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let lease = Lease::new(engine.now() + term, cx.id);
        let stage = table.name.companion(Companion::Stage);
        cx.firm().run(&stage::set_properties(&stage, &manifest.seal(table, &lease))).await?;
        cx.note("sealed; from here on a cancel or a crash does not stop the change");
        Ok(Self { table, manifest, lease, term, hints })
    }

    pub fn stage(&self) -> TableName {
        self.table.name.companion(Companion::Stage)
    }
}
