//! One DELETE, UPDATE or MERGE from its lock to its last DROP.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::alarm::Alarm;
use super::analyse::analyse;
use super::commit::STRAGGLERS;
use super::companions::Keeper;
use super::hints::Hints;
use super::manifest::{Identity, Manifest};
use super::route::Statement;
use super::seal::Sealed;
use super::staging::{Rows, Stager};
use super::survey::Survey;
use super::turn::{self, Turn};
use super::vet::{Standard, vet};
use super::{Context, Engine, Failure, Kind, Step, guards, probe, settings};
use crate::lock::{Exclusion, Role};
use crate::plan::Counts;
use crate::spark::{Borrowed, Settings};
use crate::sql::Dml;

pub(super) async fn run(engine: &Engine, statement: &Statement, cx: Context<'_>) -> Result<Counts, Failure> {
    let (turn, found) = lock(engine, statement, cx.at(Step::Lock)).await.map_err(Failure::unchanged)?;
    let (keeper, cx) = (Keeper { engine, hold: &*turn.hold }, cx.under(&*turn.hold));
    let stager = Stager::new(keeper, &turn.table, &found);
    let mut rewrite = Rewrite { keeper, turn: &turn, found: &found, stager, borrowed: Borrowed::default() };
    let outcome = match rewrite.prepare(&statement.dml, cx).await {
        Ok(Prepared { counts, change: Some(change) }) => rewrite.complete(change, cx).await.map(|()| counts),
        Ok(Prepared { counts, change: None }) => {
            rewrite.discard(cx).await;
            Ok(counts)
        }
        Err(failure) => {
            if failure.kind == Kind::Cancelled && !rewrite.stager.made().is_empty() {
                turn.hold.exclude(Exclusion::Nobody);
                sleep(STRAGGLERS).await;
            }
            rewrite.discard(cx).await;
            Err(failure.unchanged())
        }
    };
    settings::restore(rewrite.borrowed, cx.at(Step::Drop)).await;
    outcome
}

async fn lock(engine: &Engine, statement: &Statement, cx: Context<'_>) -> Result<(Turn, Settings), Failure> {
    guards::check_statement(&engine.config().guards, &statement.table.name, &statement.dml)?;
    let found = Settings::of(&cx).await?;
    settings::check(&found, &statement.table)?;
    Ok((turn::take(engine, statement, Role::Rewrite, cx).await?, found))
}

struct Rewrite<'a> {
    keeper: Keeper<'a>,
    turn: &'a Turn,
    found: &'a Settings,
    stager: Stager<'a>,
    borrowed: Borrowed,
}

struct Prepared {
    counts: Counts,
    /// `None` if every partition already holds the right rows.
    change: Option<Change>,
}

struct Change {
    manifest: Manifest,
    hints: Hints,
    staging_time: Duration,
}

impl Rewrite<'_> {
    /// Everything before the seal. A failure here leaves the table unchanged.
    async fn prepare(&mut self, dml: &Dml, cx: Context<'_>) -> Result<Prepared, Failure> {
        let (table, config, probing) = (&self.turn.table, self.keeper.engine.config(), cx.at(Step::Probe));
        settings::filter_exactly(&probing, self.found, table, &mut self.borrowed).await?;
        let mut analysis = analyse(dml, self.turn, self.found, probing).await?;
        self.stager.copy_source(&mut analysis, probing).await?;
        probing.note("finding the affected rows");
        let mut effects = probe::effects(&analysis.changes, table, probing).await?;
        let counts = effects.counts;
        if counts.affected() == 0 {
            probing.note("no row is affected");
            return Ok(Prepared { counts, change: None });
        }
        guards::check_rows(&config.guards, counts.affected())?;
        let rows =
            Rows { changes: &analysis.changes, stored_origins: analysis.volatile.then(|| effects.origins()) };
        if let Some(origins) = &rows.stored_origins {
            effects = self.stager.store_outcomes(rows.changes, origins, probing).await?;
            if effects.counts != counts {
                return Err(Failure::conflict(&table.name, "gave other rows than the probe found"));
            }
            probe::check_scope(&effects)?;
        }
        let (survey, standard) = if analysis.is_repeatable {
            let marked_rows = rows.changes.marked_rows_query(&effects.scope());
            let survey = Survey::of(table, &effects, probing).await?;
            survey.files.check_cover(table, &survey.scope)?;
            (survey, Standard::Kept { marked_rows })
        } else {
            let (survey, before) = Survey::with_tallies(table, &effects, probing).await?;
            let selected = analysis.may_alter_values.then(|| rows.query(&survey.scope, &survey.scope));
            (survey, Standard::Unchanged { before, selected })
        };
        probing.note(survey.summary(table, counts));
        guards::check_bytes(&config.guards, survey.files.bytes())?;

        let started = Instant::now();
        self.stager.stage(&rows, &survey, cx.at(Step::Stage)).await?;
        let staging_time = started.elapsed();

        let partitions = vet(self.keeper, table, &survey, &effects, standard, cx.at(Step::Seal)).await?;
        if cx.is_cancelled() {
            return Err(Failure::cancelled());
        }
        let settings = settings::record(self.found, &analysis.time_zone);
        let manifest = Manifest { id: cx.id.into(), target: Identity::of(table), settings, partitions };
        let change = Change {
            hints: Hints::new(table, &survey, &manifest.partitions, settings::full_file(self.found)),
            manifest,
            staging_time,
        };
        Ok(Prepared { counts, change: Some(change).filter(|change| !change.manifest.partitions.is_empty()) })
    }

    /// From the seal on. Whatever fails here, recovery takes over.
    async fn complete(&self, change: Change, cx: Context<'_>) -> Result<(), Failure> {
        let (engine, table) = (self.keeper.engine, &self.turn.table);
        let term = engine.config().commit.min_deadline.max(change.staging_time * 5);
        let alarm = Alarm::arm(self.keeper, &table.name);
        let sealing = Sealed::write(engine, table, change.manifest, change.hints, term, cx.at(Step::Seal));
        let mut sealed = match sealing.await {
            Ok(sealed) => sealed,
            Err(failure) => return Err(self.withdraw(failure, alarm, cx).await),
        };
        if let Err(failure) = sealed.commit(engine, sealed.manifest.scope(), cx).await {
            // A client that may not write to the table must not fence it, or have recovery write for it.
            if failure.kind == Kind::Failed && sealed.is_untouched(cx.firm().at(Step::Verify)).await {
                return Err(self.withdraw(failure, alarm, cx).await);
            }
            return Err(failure.unfinished(&table.name));
        }
        if sealed.retire(self.keeper, &self.stager.made(), cx).await.is_ok() {
            alarm.disarm();
        }
        Ok(())
    }

    /// While the table holds its old rows, dropping the stage is as if it had never been sealed.
    async fn withdraw(&self, failure: Failure, alarm: Alarm<'_>, cx: Context<'_>) -> Failure {
        if !self.discard(cx).await {
            return failure.undecided(&self.turn.table.name);
        }
        alarm.disarm();
        failure.unchanged()
    }

    /// Drops what this rewrite has made, or leaves that to recovery. Returns whether it is gone.
    async fn discard(&self, cx: Context<'_>) -> bool {
        let (name, cx) = (&self.turn.table.name, cx.at(Step::Drop));
        self.turn.hold.exclude(Exclusion::Nobody);
        let gone = self.stager.made().is_empty() || self.keeper.drop_own(name, cx.id, cx).await.is_ok();
        if !gone {
            self.keeper.engine.schedule_recovery(name);
        }
        gone
    }
}
