//! DELETE, UPDATE and MERGE for plain tables, as a proxy in front of a Spark Thrift Server.
//!
//! The product is the binary. The modules are public only for its tests and benchmarks, and may
//! change in any release. Imports point down this list only.
#![doc(hidden)]

pub mod cli;

pub mod proxy;

pub mod engine;

pub mod lock;

pub mod storage;

pub mod plan;

pub mod format;

pub mod spark;

pub mod table;

pub mod sql;

pub mod wire;

pub mod telemetry;

pub mod config;
pub mod error;

/// Property tests run the same cases each time, unless `PROPTEST_RNG_SEED` gives another seed.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}
