//! One DELETE, UPDATE or MERGE from its lock to its last DROP.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::alarm::Alarm;
use super::analyse::{Analysis, analyse};
use super::commit::STRAGGLERS;
use super::companions::Keeper;
use super::hints::Hints;
use super::manifest::{self, Identity, Manifest};
use super::route::Statement;
use super::seal::Sealed;
use super::staging::{NewRows, Stager};
use super::survey::Survey;
use super::turn::{self, Turn};
use super::vet::{Baseline, vet};
use super::{Context, Engine, Failure, Kind, Step, guards, probe, recover, settings};
use crate::lock::{Exclusion, Role};
use crate::plan::{Counts, Effects, Tasks, stage};
use crate::spark::{Borrowed, Session, Settings};
use crate::sql::{Companion, Dml};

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
            // A cancelled job may write on, and would leave files behind a table that is dropped at once.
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
    /// The session's settings, as the client left them.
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

impl<'a> Rewrite<'a> {
    /// Everything before the seal. A failure here leaves the table unchanged.
    async fn prepare(&mut self, dml: &Dml, cx: Context<'_>) -> Result<Prepared, Failure> {
        let (table, probing) = (&self.turn.table, cx.at(Step::Probe));
        let (analysis, effects) = self.probe(dml, probing).await?;
        let counts = effects.counts;
        if counts.affected() == 0 {
            probing.note("no row is affected");
            return Ok(Prepared { counts, change: None });
        }
        let (rows, effects) = self.fix_values(&analysis, effects, probing).await?;
        let (survey, baseline) = self.survey(&analysis, &rows, &effects, probing).await?;
        if table.is_read_by_serde() && survey.tasks != Tasks::One {
            settings::read_files_whole(&probing, self.found, &mut self.borrowed).await?;
        }

        let started = Instant::now();
        self.stager.stage(&rows, &survey, cx.at(Step::Stage)).await?;
        let staging_time = started.elapsed();

        let partitions = vet(self.keeper, table, &survey, &effects, baseline, cx.at(Step::Seal)).await?;
        if cx.is_cancelled() {
            return Err(Failure::cancelled());
        } else if partitions.is_empty() {
            return Ok(Prepared { counts, change: None });
        }
        let hints = Hints::new(table, &survey, &partitions, settings::full_file(self.found));
        let settings = settings::record(self.found, &analysis.time_zone);
        let manifest = Manifest { id: cx.id.into(), target: Identity::of(table), settings, partitions };
        Ok(Prepared { counts, change: Some(Change { manifest, hints, staging_time }) })
    }

    async fn probe(&mut self, dml: &Dml, cx: Context<'_>) -> Result<(Analysis, Effects), Failure> {
        let table = &self.turn.table;
        settings::filter_exactly(&cx, self.found, table, &mut self.borrowed).await?;
        let mut analysis = analyse(dml, self.turn, self.found, cx).await?;
        if analysis.only_source_has_variants {
            settings::keep_variants(&cx, self.found, &mut self.borrowed).await?;
        }
        self.stager.copy_source(&mut analysis, cx).await?;
        cx.note("finding the affected rows");
        let effects = probe::effects(&analysis.changes, table, cx).await?;
        guards::check_rows(&self.keeper.engine.config().guards, effects.counts.affected())?;
        Ok((analysis, effects))
    }

    /// Values that are not deterministic are stored, and may send rows elsewhere than the probe's did.
    async fn fix_values<'c>(
        &mut self,
        analysis: &'c Analysis,
        probed: Effects,
        cx: Context<'_>,
    ) -> Result<(NewRows<'c>, Effects), Failure> {
        let changes = &analysis.changes;
        if !analysis.volatile {
            return Ok((NewRows { changes, stored_origins: None }, probed));
        }
        let origins = probed.origins();
        let effects = self.stager.store_outcomes(changes, &origins, cx).await?;
        if effects.counts != probed.counts {
            return Err(Failure::conflict(&self.turn.table.name, "gave other rows than the probe found"));
        }
        probe::check_scope(&effects)?;
        Ok((NewRows { changes, stored_origins: Some(origins) }, effects))
    }

    async fn survey(
        &self,
        analysis: &Analysis,
        rows: &NewRows<'_>,
        effects: &Effects,
        cx: Context<'_>,
    ) -> Result<(Survey<'a>, Baseline), Failure> {
        let table = &self.turn.table;
        let (survey, baseline) = if analysis.is_repeatable {
            let survey = Survey::of(table, effects, cx).await?;
            survey.files.check_cover(table, &survey.scope)?;
            let marked_rows = rows.changes.marked_rows_query(&survey.scope);
            (survey, Baseline::RowsKept { marked_rows })
        } else {
            let (survey, before) = Survey::with_tallies(table, effects, cx).await?;
            let selected = analysis.may_alter_values.then(|| rows.query(&survey.scope, &survey.scope));
            (survey, Baseline::TalliesBefore { before, selected })
        };
        cx.note(survey.summary(table, effects.counts));
        guards::check_bytes(&self.keeper.engine.config().guards, survey.files.bytes())?;
        Ok((survey, baseline))
    }

    /// From the seal on. Whatever fails here, recovery takes over.
    async fn complete(&mut self, change: Change, cx: Context<'_>) -> Result<(), Failure> {
        let (engine, table) = (self.keeper.engine, &self.turn.table);
        let term = engine.config().commit.min_deadline.max(change.staging_time * 5);
        let alarm = Alarm::arm(self.keeper, &table.name);
        let sealing = Sealed::write(engine, table, change.manifest, change.hints, term, cx.at(Step::Seal));
        let mut sealed = match sealing.await {
            Ok(sealed) => sealed,
            Err(failure) => return Err(self.withdraw(failure, alarm, cx).await),
        };
        let scope = sealed.manifest.scope();
        if let Err(failure) = sealed.commit(engine, scope, (self.found, &mut self.borrowed), cx).await {
            return Err(self.give_up(&sealed, failure, alarm, cx.firm().at(Step::Verify)).await);
        }
        if sealed.retire(self.keeper, &self.stager.made(), cx).await.is_ok() {
            alarm.disarm();
        }
        Ok(())
    }

    /// Finds out what a commit that failed has left, so that the client is told the truth.
    async fn give_up(
        &self,
        sealed: &Sealed<'_>,
        failure: Failure,
        alarm: Alarm<'_>,
        cx: Context<'_>,
    ) -> Failure {
        let name = &self.turn.table.name;
        if failure.kind == Kind::Unavailable {
            return failure.will_complete(name);
        }
        // A client that may not write to the table must not fence it, or have recovery write for it.
        if failure.kind != Kind::Cancelled && sealed.is_untouched(cx).await {
            let failure = match failure.kind {
                Kind::Fenced => Failure::conflict(&sealed.stage(), "changed"),
                _ => failure,
            };
            return self.withdraw(failure, alarm, cx).await;
        }
        match sealed.check_stage(&sealed.manifest.scope(), cx).await {
            Err(damage) if matches!(damage.kind, Kind::Fenced | Kind::Failed) => {
                alarm.disarm();
                recover::fence(self.keeper, name, damage.message, damage.kind != Kind::Fenced)
            }
            _ => failure.will_complete(name),
        }
    }

    /// While the table holds its old rows, a stage that is unsealed or dropped is as if it had never been sealed.
    async fn withdraw(&self, failure: Failure, alarm: Alarm<'_>, cx: Context<'_>) -> Failure {
        let (name, cx) = (&self.turn.table.name, cx.firm().at(Step::Drop));
        // The drop may have to wait for others, and this need not.
        let unseal = stage::set_properties(&name.companion(Companion::Stage), &manifest::unsealed_mark());
        // A seal whose reply was lost may still land.
        let is_unsealed = cx.run(&unseal).await.is_ok() && failure.kind != Kind::Unavailable;
        if !self.discard(cx).await && !is_unsealed {
            return failure.unknown(name);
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
