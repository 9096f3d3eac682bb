//! The log, on standard error.

use std::io::IsTerminal;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt, reload};

use super::audit;
use crate::config::{Format, Level, Log};

pub struct Logging(reload::Handle<Targets, Registry>);

impl Logging {
    pub fn start(config: &Log) -> Self {
        let (filter, handle) = reload::Layer::new(filter(config.level));
        let output = fmt::layer().with_target(false).with_writer(std::io::stderr).log_internal_errors(false);
        let output = match config.format {
            Format::Text => output.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => output.json().flatten_event(true).boxed(),
        };
        Registry::default().with(filter).with(output).init();
        Self(handle)
    }

    pub fn set_level(&self, level: Level) {
        let _ = self.0.reload(filter(level));
    }
}

/// Other crates' logs are left out, because they may hold a header or a password.
fn filter(level: Level) -> Targets {
    let level = match level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_target(audit::TARGET, LevelFilter::INFO)
}
