//! Shuts the gate of an attempt that has moved files without Spark.

use std::time::Duration;

use tokio::time::Instant;

use super::listing;
use super::load_target::LoadMover;
use crate::plan::directories;
use crate::spark::Error;
use crate::storage::gate::{Caught, OPEN};
use crate::storage::{Caller, Gate, Globs, HelperTable, Move, Mover};

const LOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// On HDFS, SQL can only empty the folder `open`, and a living attempt can fill it again until its deadline. Recovery
/// therefore calls this once more after the deadline, unless the attempt's proxy is known to be dead.
pub async fn shut(gate: &Gate, helper: HelperTable, caller: &dyn Caller) -> Result<(), Error> {
    if gate.folder.is_local() {
        if listing::any_exists(Globs::of_files(&gate.folder, &[OPEN]), caller).await? {
            caller.run(&directories::make_private(&gate.folder)).await?;
        }
        return Ok(());
    }
    let mut mover = LoadMover::open(helper, &gate.folder, &gate.folder, caller).await?;
    let mut load = async |from, names, to| {
        let deadline = Box::pin(async { Ok(Instant::now() + LOAD_TIMEOUT) });
        mover.move_files(&[Move { from, names, to, is_name_taken: false }], deadline, caller).await
    };
    let shut = gate.new_shut_folder();
    if listing::any_exists(Globs::within([&gate.folder.join(OPEN)], &["*"]), caller).await? {
        load(&gate.folder, &[OPEN], &shut).await?;
    }
    let all = [(gate.folder.clone(), Vec::new())];
    let listing = listing::files(&all, caller).await?;
    let caught = gate.caught(&listing);
    for Caught { from, names, home } in &caught {
        load(from, names, home).await?;
    }
    match caught.is_empty() || gate.caught(&listing::files(&all, caller).await?).is_empty() {
        true => Ok(()),
        false => Err(Error::unexpected("a success, though files are left in a gate")),
    }
}
