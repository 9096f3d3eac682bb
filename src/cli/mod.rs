//! The commands. This module puts the parts together.

mod check;
mod health;
mod keytab;
mod recover;
mod reload;
mod serve;
mod setup;
mod spark_options;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::setup::load;
use crate::config::Sources;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Relay clients to a Spark Thrift Server, and carry out the statements that it lacks for plain tables
    Serve(serve::Options),
    /// Say which tables can be changed, straight from Spark. Exits with 3 if any is refused
    Check(check::Options),
    /// Check a configuration file, and say what is wrong with it
    CheckConfig { file: PathBuf },
    /// List the stages that rewrites have left, or finish or discard one
    Recover(recover::Options),
    /// Ask a running proxy whether it is alive, for a container's health check
    Health(health::Options),
}

/// Clients are served on threads of their own, in [`crate::proxy::server::Workers`].
#[tokio::main(worker_threads = 2)]
pub async fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    let outcome = match Cli::parse().command {
        Command::Serve(options) => serve::run(options).await,
        Command::Check(options) => check::run(options).await.map(|verdict| status = verdict),
        Command::CheckConfig { file } => {
            let sources = Sources { file: Some(file.clone()), overrides: Vec::new() };
            load(&sources).map(|_| println!("{} is valid", file.display()))
        }
        Command::Recover(options) => recover::run(options).await,
        Command::Health(options) => health::run(options).await,
    };
    match outcome {
        Ok(()) => status,
        Err(error) => {
            eprintln!("spark-dml-proxy: {error}");
            ExitCode::FAILURE
        }
    }
}
