//! The two relays, each in a process of its own on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct Server {
    process: Child,
    pub port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    pub fn proxy(backend: u16) -> Self {
        let program = std::env::var_os("PROXY_BIN").unwrap_or(env!("CARGO_BIN_EXE_spark-dml-proxy").into());
        let (mut command, port) = (Command::new(program), free_port());
        command.args(["serve", "--admin", "127.0.0.1:0", "--listen", &format!("127.0.0.1:{port}")]);
        Self::start(command.args(["--backend", &format!("127.0.0.1:{backend}")]), port)
    }

    pub fn haproxy(backend: u16) -> Self {
        let (path, port) = (concat!(env!("CARGO_TARGET_TMPDIR"), "/haproxy.cfg"), free_port());
        let timeouts = ["connect", "client", "server"].map(|side| format!("  timeout {side} 1m\n")).concat();
        let relay = format!("  bind 127.0.0.1:{port}\n  server stub 127.0.0.1:{backend}\n");
        std::fs::write(path, format!("global\n  maxconn 200\nlisten relay\n  mode tcp\n{timeouts}{relay}"))
            .unwrap();
        Self::start(Command::new("haproxy").args(["-db", "-f", path]), port)
    }

    fn start(command: &mut Command, port: u16) -> Self {
        let (server, started) =
            (Self { process: command.stderr(Stdio::null()).spawn().unwrap(), port }, Instant::now());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(started.elapsed() < Duration::from_secs(30), "{command:?} did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }

    /// A field of the process's status in /proc.
    pub fn kilobytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1.024
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
