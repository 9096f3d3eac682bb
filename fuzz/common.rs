//! Reads from memory, which never has to wait.

use std::io::Cursor;
use std::sync::LazyLock;

use spark_dml_proxy::wire::{Channel};
use tokio::io::{AsyncReadExt, sink};
use tokio::runtime::{Builder, Runtime};

pub const LIMIT: usize = 1 << 16;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// `bytes` arrive in two reads.
pub fn channel(bytes: &[u8], split: usize) -> Channel {
    let (first, second) = bytes.split_at(split.min(bytes.len()));
    Channel::new(Cursor::new(first.to_vec()).chain(Cursor::new(second.to_vec())), sink())
}
