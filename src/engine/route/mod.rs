//! Decides what becomes of a statement: Spark gets it, the proxy answers it, or it is refused. `decide.rs` has the one match.

mod decide;
mod history;
mod names;
mod resolve;
mod self_overwrite;
mod summary;
mod taken;
mod transaction;

pub use self::decide::Route;
pub use self::summary::Summary;
