//! The relay beside HAProxy, over a stub back end. benches/run runs it.

mod load;
mod servers;
mod stub;

use std::hint::black_box;
use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use load::Connection;
use servers::Server;
use spark_dml_proxy::sql::Statement;

const ROUNDS: usize = 21;

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn mean(samples: Vec<f64>) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

/// Takes turns between the baseline and the proxy, and prints both medians.
fn compare(work: &str, unit: &str, target: &str, servers: [&Server; 2], measure: impl Fn(u16) -> f64) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| servers.map(|server| measure(server.port))).collect();
    let [base, own] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side]).collect()));
    println!("| {work} | {base:.1} {unit} | {own:.1} {unit} | {:.2} | {target} |", own / base);
}

fn report(work: &str, figure: String, target: &str) {
    println!("| {work} | | {figure} | | {target} |");
}

fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let backend = stub::start();
    let (haproxy, proxy) = (Server::haproxy(backend), Server::proxy(backend));
    println!("| Work | HAProxy | Proxy | Ratio | Target |\n|---|---|---|---|---|");
    for (connections, name, summary) in
        [(1, "median", median as fn(_) -> _), (64, "median", median), (64, "mean", mean)]
    {
        let work = format!("Round trip of a small call, {connections} at a time, {name}");
        let measure = |port| summary(load::round_trips(port, connections));
        compare(&work, "µs", "at most 1.10", [&haproxy, &proxy], measure);
    }
    compare("Fetching 1 GB", "MB/s", "at least 0.9", [&haproxy, &proxy], load::throughput);
    report("Peak memory after that", format!("{:.1} MB", proxy.kilobytes("VmHWM") / 1e3), "under 64 MB");
    idle_connections(&Server::proxy(backend));
    hostile_clients(&Server::proxy(backend));
    reading_statements();
}

fn idle_connections(proxy: &Server) {
    const COUNT: usize = 5000;
    let start = proxy.kilobytes("VmRSS");
    report("Memory at start", format!("{:.1} MB", start / 1e3), "under 20 MB");
    let idle: Vec<_> = (0..COUNT).map(|_| Connection::open(proxy.port)).collect();
    let each = (proxy.kilobytes("VmRSS") - start) / idle.len() as f64;
    report("Each of 5,000 idle connections", format!("{each:.1} KB"), "under 32 KB");
}

/// Each wave has clients that send garbage, stop in a frame that declares 2 GB, send a byte at a
/// time, or ask for 100 MB and never read.
fn hostile_clients(proxy: &Server) {
    let wave = || {
        let client = |number| -> TcpStream {
            let mut stream = Connection::open(proxy.port).stream;
            match number % 4 {
                0 => drop(stream.write_all(&[0xa5; 100_000])),
                1 => stream
                    .write_all(b"\x7f\xff\xff\xff\x80\x01\0\x01\0\0\0\x01m\0\0\0\0\x0b\0\x01\x05\0\0\0")
                    .unwrap(),
                2 => stub::call(stub::SMALL).iter().for_each(|byte| stream.write_all(&[*byte]).unwrap()),
                _ => stream.write_all(&stub::call(stub::FETCH).repeat(100)).unwrap(),
            }
            stream
        };
        let clients: Vec<_> = (0..100).map(client).collect();
        std::thread::sleep(Duration::from_millis(300));
        (proxy.kilobytes("VmRSS") / 1e3, clients).0
    };
    let waves: Vec<_> = (0..20).map(|_| wave()).collect();
    let figure = format!("{:.0}, {:.0}, {:.0} MB", waves[1], waves[9], waves[19]);
    report("Memory in wave 2, 10 and 20 of 100 hostile clients", figure, "flat");
}

fn reading_statements() {
    let with_list =
        |start: &str, length: usize| format!("{start} WHERE id IN ({}0)", "1234567, ".repeat(length / 9));
    let time = |text: &str, read: &dyn Fn(&str)| {
        let once = |_| {
            let started = Instant::now();
            read(black_box(text));
            started.elapsed().as_secs_f64() * 1e6
        };
        median((0..(20_000_000 / text.len()).clamp(5, 2000)).map(once).collect())
    };
    let classify = |text: &str| drop(black_box(Statement::classify(text)));
    let parse = |text: &str| drop(black_box(Statement::classify(text).head().unwrap().parse().unwrap()));
    let sizes = |start, read: &dyn Fn(&str)| {
        let [small, medium, large] =
            [1000, 1_000_000, 10_000_000].map(|size| time(&with_list(start, size), read));
        format!("{small:.1} µs, {:.1} ms, {:.1} ms", medium / 1e3, large / 1e3)
    };
    report(
        "Classifying an INSERT of 1 KB, 1 MB, 10 MB",
        sizes("INSERT INTO t SELECT * FROM s", &classify),
        "under 20 µs; linear",
    );
    report("Parsing a DELETE with an IN list of those sizes", sizes("DELETE FROM t", &parse), "linear");
}
