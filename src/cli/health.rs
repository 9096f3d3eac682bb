//! `spark-dml-proxy health`.

use std::time::Duration;

use bytes::Bytes;
use clap::Args;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1::handshake;
use hyper::header::HOST;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::setup::{ConfigFile, Outcome};
use crate::config::{Address, DEFAULT_ADMIN};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_REPLY: usize = 4096;

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    file: ConfigFile,
    /// The proxy's admin port [default: 127.0.0.1:9410]
    #[arg(long, value_name = "HOST:PORT")]
    admin: Option<String>,
    /// Ask whether it is ready for clients
    #[arg(long)]
    ready: bool,
}

pub(super) async fn run(options: Options) -> Outcome {
    let config = options.file.with([("admin", options.admin)]).load()?;
    let address = config.admin.as_ref().map_or(DEFAULT_ADMIN, Address::as_str);
    let address = address.replace("[::]:", "[::1]:");
    let address =
        address.strip_prefix("0.0.0.0:").map_or(address.clone(), |port| format!("127.0.0.1:{port}"));
    let path = if options.ready { "/readyz" } else { "/livez" };
    let reply = timeout(PATIENCE, get(&address, path)).await;
    let reply = reply.unwrap_or_else(|elapsed| Err(std::io::Error::from(elapsed).into()));
    let (status, body) = reply.map_err(|error| format!("no answer from {address}: {error}"))?;
    let text = body.lines().last().unwrap_or_default();
    if status != StatusCode::OK {
        return Err(text.into());
    }
    println!("{text}");
    Ok(())
}

async fn get(address: &str, path: &str) -> Outcome<(StatusCode, String)> {
    let (mut sender, connection) = handshake(TokioIo::new(TcpStream::connect(address).await?)).await?;
    tokio::spawn(connection);
    let request = Request::get(path).header(HOST, address).body(Empty::<Bytes>::new())?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_REPLY).collect().await?.to_bytes();
    Ok((head.status, String::from_utf8_lossy(&body).into()))
}
