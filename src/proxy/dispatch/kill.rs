//! KILL OPERATION: stops somebody's statement as its own client could, or rolls back their transaction.

use std::time::Duration;

use tokio::time::timeout;

use super::arrival::Arrival;
use crate::engine::TransactionState;
use crate::error::{Failure, FailureKind, Rejection, SqlState};
use crate::proxy::relay::Stop;
use crate::proxy::session::{ClientSession, OperationStatus};

/// Long enough for most statements to stop, so that the reply can say how the statement ended.
const PATIENCE: Duration = Duration::from_secs(10);

/// Returns what has become of the operation.
pub async fn run(arrival: &Arrival, id: &str) -> Result<&'static str, Failure> {
    let Arrival { proxy, session, call, .. } = arrival;
    let mut sessions = arrival.proxy.sessions.all().into_iter();
    let killer = format!("{} from {}", session.user(), call.client.address);
    let of_session = sessions.find_map(|owner| Some((owner.transaction().filter(|it| it.id == id)?, owner)));
    if let Some((transaction, owner)) = of_session {
        check_right(arrival, &owner).await?;
        transaction.abort(&format!("{killer} killed it"));
        if !matches!(transaction.state(), TransactionState::Failed(_)) {
            return Err(Rejection::new(
                SqlState::WrongState,
                format!("The transaction {id} is ending at its client's word."),
            )
            .into());
        }
        return Ok(timeout(PATIENCE, transaction.released())
            .await
            .map_or("rolling back", |()| "rolled back"));
    }
    let running = proxy.sessions.operations().into_iter().find(|it| it.id == id && it.is_running());
    let is_with_spark = !proxy.relayed.all_where(|it| it.id == id && !it.is_waiting()).is_empty();
    if let Some(operation) = running.filter(|_| !is_with_spark) {
        check_right(arrival, &operation.session).await?;
        let message = format!("The statement was cancelled: {killer} killed it.");
        operation.kill(Failure::new(FailureKind::Cancelled, SqlState::Cancelled, message).unchanged());
        match timeout(PATIENCE, operation.ended()).await {
            Err(_) => return Ok("still running; a commit that has begun is not stopped"),
            Ok(OperationStatus::Finished { .. }) => return Ok("finished before it could be stopped"),
            Ok(OperationStatus::HandedOver(_)) => {}
            Ok(_) => return Ok("cancelled"),
        }
    }
    let unknown = format!("No operation '{id}' is running at this proxy: see SHOW OPERATIONS.");
    let relayed = proxy
        .relayed
        .all_where(|it| it.id == id)
        .pop()
        .ok_or_else(|| Rejection::new(SqlState::UndefinedObject, unknown))?;
    check_right(arrival, &relayed.session).await?;
    let synchronous =
        format!("The statement {id} is synchronous, and has no handle by which anybody could cancel it.");
    match proxy.relayed.stop(&relayed, &call.client.link).await? {
        Stop::Cancelled => Ok("cancelled"),
        Stop::TooLate => Ok("ended; it may have taken effect"),
        Stop::NoHandle => Err(Rejection::new(SqlState::WrongState, synchronous).into()),
    }
}

/// Only the owner or an admin may kill. A user's name counts only if Spark has confirmed it.
async fn check_right(
    Arrival { proxy, session, call, .. }: &Arrival,
    owner: &ClientSession,
) -> Result<(), Rejection> {
    owner.confirm_user(&call.client.link).await;
    let is_admin = |user| proxy.engine.config().admin_users.iter().any(|admin| admin == user);
    if session.confirmed_user().is_some_and(|user| is_admin(user) || Some(user) == owner.confirmed_user()) {
        return Ok(());
    }
    let message = format!("Only {} and those in admin_users may kill that operation.", owner.user());
    Err(Rejection::new(SqlState::InsufficientPrivilege, message))
}
