//! The clients.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Instant;

use crate::stub;

pub struct Connection {
    pub stream: TcpStream,
    reply: Vec<u8>,
}

impl Connection {
    /// Logs in, and makes one call.
    pub fn open(port: u16) -> Self {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
            .write_all(&[&[1][..], &stub::sized(b"PLAIN"), &[2], &stub::sized(b"\0user\0password")].concat())
            .unwrap();
        stream.read_exact(&mut [0; 5]).unwrap();
        let mut connection = Self { stream, reply: Vec::new() };
        connection.ask(&stub::call(stub::SMALL));
        connection
    }

    /// Returns the reply's length.
    fn ask(&mut self, call: &[u8]) -> usize {
        self.stream.write_all(call).unwrap();
        stub::read_frame(&mut self.stream, &mut self.reply).unwrap();
        assert_eq!(self.reply[..4], [0x80, 1, 0, 2]);
        self.reply.len()
    }
}

/// Each one's time, in microseconds.
pub fn round_trips(port: u16, connections: usize) -> Vec<f64> {
    let (call, opened) =
        (stub::call(stub::SMALL), (0..connections).map(|_| Connection::open(port)).collect::<Vec<_>>());
    let run = |mut connection: Connection| {
        let once = |_| {
            let started = Instant::now();
            connection.ask(&call);
            started.elapsed().as_secs_f64() * 1e6
        };
        (0..(10_000 / connections).max(500)).map(once).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            opened.into_iter().map(|connection| scope.spawn(move || run(connection))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// In megabytes a second.
pub fn throughput(port: u16) -> f64 {
    let (mut connection, call) = (Connection::open(port), stub::call(stub::FETCH));
    let (started, mut bytes) = (Instant::now(), 0);
    while bytes < 1_000_000_000 {
        bytes += connection.ask(&call);
    }
    bytes as f64 / 1e6 / started.elapsed().as_secs_f64()
}
