//! The statements that Spark runs as they came: their holds, and learning what they touch and when they end.

pub mod blockers;
pub mod footprint;
pub mod refresh;
mod registry;
mod relayed;

pub use blockers::RecoveryObserver;
pub use registry::{POLL_PAUSE, RelayedStatements, Stop};
pub use relayed::{Certainty, Origin, Relayed};
