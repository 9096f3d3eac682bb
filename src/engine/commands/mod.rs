//! The statements that the proxy answers itself and that are no rewrites. Each has an arm in [`super::route`].

pub mod explain;
pub mod optimize;
