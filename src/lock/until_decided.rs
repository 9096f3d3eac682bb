//! Tells a hold that really waits from a hold that the back end has not looked at yet.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Hold, Standing};

/// ZooKeeper decides in milliseconds, which is not worth calling a wait.
const DECIDING: Duration = Duration::from_secs(1);

/// The hold's standing, once the back end has had a moment to decide it.
pub async fn decided(hold: &dyn Hold) -> Standing {
    let mut changes = hold.changes();
    let deadline = Instant::now() + DECIDING;
    loop {
        let standing = hold.standing();
        let is_open = matches!(&standing, Standing::Waiting(blockers) if blockers.is_empty());
        if !is_open || Instant::now() >= deadline || timeout_at(deadline, changes.changed()).await.is_err() {
            return standing;
        }
    }
}
