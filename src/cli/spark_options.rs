//! The options of a command that talks straight to Spark.

use clap::Args;

use super::keytab;
use super::setup::{ConfigFile, Loaded, Outcome, load};
use crate::config::Config;
use crate::wire::Backend;

#[derive(Args)]
pub(super) struct SparkOptions {
    #[command(flatten)]
    file: ConfigFile,
    /// The Spark Thrift Server [default: 127.0.0.1:10000]
    #[arg(long, value_name = "HOST:PORT")]
    backend: Option<String>,
}

impl SparkOptions {
    pub(super) fn load(self) -> Outcome<(Config, Backend)> {
        let Loaded { config, connector, .. } = load(&self.file.with([("backend", self.backend)]))?;
        keytab::adopt(&config.kerberos)?;
        let backend = Backend::new(config.backend.clone(), connector);
        Ok((config, backend))
    }
}
