//! Decides whether the proxy may reach a table's files itself. A location is a user's input, so the proxy must never
//! be a way around Spark: it goes direct only where Spark has been seen to write, on the same disk and as the same user.

use std::sync::Arc;

use super::side_tables::LockedTable;
use super::state::{ProofKey, Verdict};
use super::{Context, Engine, rights};
use crate::config::Direct;
use crate::error::{Failure, Obstacle, Rejection};
use crate::plan::{Place, directories, own_folder_prefixes};
use crate::spark::{Error, Reason, Settings};
use crate::storage::local::{Area, LocalStorage, proof};
use crate::storage::{Storage, blocking};
use crate::table::{Location, Table, is_redacted};
use crate::telemetry::Reach;

#[derive(Clone)]
pub struct ChosenStorage {
    pub storage: Arc<dyn Storage>,
    pub reach: Reach,
}

impl ChosenStorage {
    pub fn spark(engine: &Engine, reason: impl Into<String>) -> Self {
        Self { storage: engine.parts.storage.clone(), reach: Reach::through_spark(reason) }
    }

    /// Call [`Self::if_user_may_write`] or `rights::check_write` before the back end changes any file of the table or
    /// of its history.
    pub async fn of(
        locked: LockedTable<'_>,
        table: &Table,
        settings: &Settings,
        cx: Context<'_>,
    ) -> Result<Self, Failure> {
        let engine = locked.engine;
        if engine.config().storage.direct == Direct::Off {
            return Ok(Self::spark(engine, "storage.direct is off"));
        }
        let place = Place::for_moves(table, engine.work_root().as_ref());
        let Some(work_root) = place.as_ref().and_then(Place::parent) else {
            return Ok(Self::spark(engine, "there is no folder beside the table"));
        };
        let folders = [work_root.clone(), table.storage.location.clone()];
        if let Err(reason) = prove_all(locked, folders.clone(), settings, cx).await? {
            return Ok(Self::spark(engine, reason));
        }
        let [work_root, location] = folders;
        let area = Area { table: location, work_root, own_prefixes: own_folder_prefixes(table) };
        let storage = Arc::new(LocalStorage::new(area, engine.parts.storage.clone()));
        Ok(Self {
            storage,
            reach: Reach { is_direct: true, reason: "the proxy shares Spark's disk and user".into() },
        })
    }

    /// Asks Spark's authorizer about the table, and about the `others`, which are folders that only a stored record
    /// names. If it objects, Spark does the work, and refuses what it must.
    pub async fn if_user_may_write(
        self,
        engine: &Engine,
        table: &Table,
        others: &[Location],
        cx: Context<'_>,
    ) -> Result<Self, Error> {
        if !self.reach.is_direct {
            return Ok(self);
        }
        let checked = async {
            rights::check_write(table, None, cx).await?;
            for folder in others {
                rights::check_take_from(table, folder, cx).await?;
            }
            Ok::<_, Error>(())
        };
        match checked.await {
            Err(error) if error.is_refusal() => {
                Ok(Self::spark(engine, "Spark does not let the user write the table"))
            }
            checked => checked.map(|()| self),
        }
    }

    /// The back end that moves files into and out of `folders`.
    pub async fn for_moves(
        &self,
        engine: &Engine,
        folders: Vec<Location>,
        cx: Context<'_>,
    ) -> Result<Self, Error> {
        let objection = self.storage.objection_to_moves(folders, &cx).await?;
        Ok(objection.map_or_else(|| self.clone(), |reason| Self::spark(engine, reason)))
    }

    /// For a client's statement. A recovery goes on through Spark, whatever the setting.
    pub fn check_is_allowed(self, engine: &Engine) -> Result<Self, Rejection> {
        if self.reach.is_direct || engine.config().storage.direct != Direct::Require {
            return Ok(self);
        }
        let reason = self.reach.reason;
        Err(Rejection::unsupported(format!(
            "storage.direct is require, and the files cannot be reached directly: {reason}."
        )))
    }
}

/// The first of `folders` is the work root.
async fn prove_all(
    locked: LockedTable<'_>,
    folders: [Location; 2],
    settings: &Settings,
    cx: Context<'_>,
) -> Result<Verdict, Failure> {
    let work_root = folders[0].clone();
    let look =
        move || folders.into_iter().map(|it| Ok((proof::look_at(&it)?, it))).collect::<Result<Vec<_>, _>>();
    let seen = match blocking(&cx, look).await? {
        Ok(seen) => seen,
        Err(reason) => return Ok(Err(reason)),
    };
    let proofs = &locked.engine.proofs;
    let server = settings.get("spark.app.id").filter(|id| !is_redacted(id));
    for (path, folder) in seen {
        let key =
            server.map(|id| ProofKey { server: id.into(), user: cx.user.map(Into::into), folder: path });
        let verdict = match key.as_ref().and_then(|key| proofs.get(key)) {
            Some(known) => known,
            None => {
                let verdict = prove(locked, &folder, &work_root, cx).await?;
                key.into_iter().for_each(|key| proofs.note(key, verdict.clone()));
                verdict
            }
        };
        if verdict.is_err() {
            return Ok(verdict);
        }
    }
    Ok(Ok(()))
}

/// Has Spark write an empty file under a random, hidden name in `folder`. It runs to its end, so that the file goes.
async fn prove(
    locked: LockedTable<'_>,
    folder: &Location,
    work_root: &Location,
    cx: Context<'_>,
) -> Result<Verdict, Failure> {
    let cx = cx.uncancellable().with_storage(&*locked.engine.parts.storage);
    let test_folder = directories::test_folder(folder, &uuid::Uuid::new_v4().simple().to_string());
    match cx.storage.make_private(&test_folder, &cx).await {
        Err(error) if error.is_refusal() => return Ok(Err(format!("Spark may not write in {folder}"))),
        written => written?,
    }
    let (written, work_root) = (test_folder.clone(), work_root.clone());
    let verdict = blocking(&cx, move || proof::check_and_delete(&written, &work_root)).await?;
    if verdict.is_err() {
        delete_test_folder(locked, test_folder, cx).await;
    }
    Ok(verdict)
}

/// For moves through Spark. On a local disk, a LOAD from a folder that Spark cannot write in copies the file again and
/// again, and never ends. `work_folder` is Spark's own.
pub async fn check_spark_can_empty(
    locked: LockedTable<'_>,
    mut folders: Vec<Location>,
    work_folder: &Location,
    cx: Context<'_>,
) -> Result<(), Failure> {
    folders.retain(|folder| !folder.is_remote());
    if folders.is_empty() {
        return Ok(());
    }
    let (cx, sparks) = (cx.uncancellable().with_storage(&*locked.engine.parts.storage), work_folder.clone());
    for folder in blocking(&cx, move || proof::doubtful_for_spark(folders, &sparks)).await? {
        let test_folder = directories::test_folder(&folder, cx.id);
        match cx.storage.make_private(&test_folder, &cx).await {
            Err(error) if error.is(Reason::DeniedByAuthorizer) => {}
            Err(error) => {
                let obstacle =
                    Obstacle::new(format!("Spark cannot write in {folder}"), "Let Spark's user write there");
                return Err(Failure::from(error).hindered(obstacle));
            }
            Ok(()) => delete_test_folder(locked, test_folder, cx).await,
        }
    }
    Ok(())
}

async fn delete_test_folder(locked: LockedTable<'_>, folder: Location, cx: Context<'_>) {
    if locked.delete_or_empty(std::slice::from_ref(&folder), cx).await.is_err() {
        cx.note(format!("{folder}, which has no rows, could not be deleted"));
        locked.engine.schedule_recovery(locked.name);
    }
}
