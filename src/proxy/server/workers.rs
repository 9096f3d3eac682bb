//! A scheduler for each core. A connection stays on one scheduler, so a call never waits for a thread to wake another.

use std::num::NonZero;
use std::{io, thread};

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

/// A single worker already relays more calls than a Thrift server can answer.
const MAX_WORKERS: usize = 16;

/// Dropping this ends every connection, and the rewrites that they have started.
pub struct Workers(Vec<Runtime>);

impl Workers {
    pub fn start() -> io::Result<Self> {
        let mut workers = Self(Vec::new());
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS) {
            // Unlike a current-thread runtime, this runtime can hand its tasks to another thread in `block_in_place`.
            workers.0.push(Builder::new_multi_thread().worker_threads(1).enable_all().build()?);
        }
        Ok(workers)
    }

    /// Moves `stream` to the worker with the fewest tasks, and runs `serve` there.
    pub fn assign<F: Future<Output = ()> + Send + 'static>(
        &self,
        stream: TcpStream,
        serve: impl FnOnce(TcpStream) -> F,
    ) -> io::Result<()> {
        let worker = self.0.iter().min_by_key(|worker| worker.metrics().num_alive_tasks());
        let stream = stream.into_std()?;
        let _inside = worker.map(Runtime::enter);
        tokio::spawn(serve(TcpStream::from_std(stream)?));
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Runtime::shutdown_background);
    }
}
