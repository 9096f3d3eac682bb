//! Messages on a byte stream, bare or in SASL frames.

use std::io;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::poll;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::scan::Scanner;
use super::{Error, Request, Unreadable};

/// An idle connection keeps a small buffer. In the middle of a long message, a connection reads more at once.
const SMALL_READ: usize = 4 << 10;
const LARGE_READ: usize = 256 << 10;
/// A peer that sends or takes no byte of a message for this long is disconnected, because a commit
/// may be waiting to use the same connection to Spark.
pub(super) const STALL: Duration = Duration::from_secs(60);
/// How long a client that is refused may go on sending.
pub(super) const LINGER: Duration = Duration::from_secs(5);
/// Enough of a call to hold its name and sequence number.
const HEADER: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Bare,
    Sasl,
}

/// Both directions of a connection. It starts bare; a SASL handshake switches it to frames.
pub struct Channel {
    pub reader: Reader,
    pub writer: Writer,
}

impl Channel {
    pub fn new(
        read: impl AsyncRead + Send + Unpin + 'static,
        write: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self {
            reader: Reader {
                io: Box::new(read),
                buffer: BytesMut::new(),
                framing: Framing::Bare,
                frame_left: 0,
                scanner: None,
            },
            writer: Writer { io: Box::new(write), framing: Framing::Bare },
        }
    }

    pub fn tcp(stream: TcpStream) -> Result<Self, Error> {
        stream.set_nodelay(true)?;
        let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(60));
        socket2::SockRef::from(&stream)
            .set_tcp_keepalive(&keepalive.with_interval(Duration::from_secs(10)))?;
        let (read, write) = stream.into_split();
        Ok(Self::new(read, write))
    }

    pub fn over(io: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (read, write) = tokio::io::split(io);
        Self::new(read, write)
    }

    /// The bare stream, from the first byte that was not taken yet.
    pub fn into_io(self) -> impl AsyncRead + AsyncWrite + Send + Unpin + 'static {
        let unread = std::io::Cursor::new(self.reader.buffer.freeze());
        tokio::io::join(AsyncReadExt::chain(unread, self.reader.io), self.writer.io)
    }

    /// Hangs up without a reset, which could destroy what the peer has not read yet.
    pub async fn linger(mut self) {
        let drained = async {
            self.writer.io.shutdown().await?;
            tokio::io::copy(&mut self.reader.io, &mut tokio::io::sink()).await
        };
        let _ = timeout(LINGER, drained).await;
    }

    pub fn set_framing(&mut self, framing: Framing) {
        self.reader.framing = framing;
        self.writer.framing = framing;
    }
}

/// A part of a message, as it arrived.
pub struct Piece {
    /// The length of the SASL frame that starts here.
    pub frame: Option<u32>,
    pub bytes: Bytes,
    pub last: bool,
}

pub struct Reader {
    io: Box<dyn AsyncRead + Send + Unpin>,
    buffer: BytesMut,
    framing: Framing,
    frame_left: usize,
    /// Present in the middle of a message.
    scanner: Option<Scanner>,
}

impl Reader {
    async fn fill(&mut self, at_least: usize) -> Result<(), Error> {
        while self.buffer.len() < at_least {
            let room = if self.scanner.is_some() { LARGE_READ } else { SMALL_READ };
            if self.buffer.capacity() - self.buffer.len() < room / 4 {
                self.buffer.reserve(room);
            }
            if self.io.read_buf(&mut self.buffer).await? == 0 {
                return Err(Error::Closed);
            }
        }
        Ok(())
    }

    pub async fn peek(&mut self) -> Result<u8, Error> {
        self.fill(1).await?;
        Ok(self.buffer[0])
    }

    /// Whether the SASL frame that comes next starts with something other than a Thrift message.
    pub async fn is_wrapped(&mut self) -> Result<bool, Error> {
        self.fill(5).await?;
        Ok(self.buffer[..4] != [0; 4] && self.buffer[4] != 0x80)
    }

    pub(super) async fn exactly(&mut self, length: usize) -> Result<Bytes, Error> {
        self.fill(length).await?;
        Ok(self.buffer.split_to(length).freeze())
    }

    /// Returns when the peer hangs up. If the peer fills the buffer first, reading stops and this
    /// never returns.
    pub async fn hangup(&mut self) {
        if self.fill(SMALL_READ).await.is_ok() {
            std::future::pending().await
        }
    }

    /// The next part of a message of at most `limit` bytes. Dropping the future loses nothing.
    pub async fn piece(&mut self, limit: usize) -> Result<Piece, Error> {
        let mut frame = None;
        while self.framing == Framing::Sasl && self.frame_left == 0 {
            self.fill(4).await?;
            let length = (&self.buffer[..]).get_u32();
            self.fill(4 + usize::from(length > 0)).await?;
            self.buffer.advance(4);
            frame = Some(length);
            self.frame_left = length as usize;
        }
        self.fill(1).await?;
        let framed = self.framing == Framing::Sasl;
        let available = if framed { self.buffer.len().min(self.frame_left) } else { self.buffer.len() };
        let end = self.scanner.get_or_insert_with(|| Scanner::new(limit)).feed(&self.buffer[..available])?;
        let was_large = self.buffer.capacity() > 4 * SMALL_READ;
        let bytes = self.buffer.split_to(end.unwrap_or(available)).freeze();
        self.frame_left = self.frame_left.saturating_sub(bytes.len());
        if end.is_some() {
            self.scanner = None;
            if was_large && self.buffer.is_empty() {
                self.buffer = BytesMut::new();
            }
        }
        Ok(Piece { frame, bytes, last: end.is_some() })
    }

    /// A whole call. Memory grows with what arrives, never with what is declared.
    pub async fn request(&mut self, limit: usize) -> Result<Request, Box<Unreadable>> {
        let mut message = BytesMut::new();
        let mut piece = self.piece(limit).await;
        let message = loop {
            match piece {
                Ok(Piece { bytes, last: true, .. }) if message.is_empty() => break bytes,
                Ok(Piece { bytes, last, .. }) => {
                    message.extend_from_slice(&bytes);
                    if last {
                        break message.freeze();
                    }
                }
                Err(error) => {
                    let start: Vec<_> = message.iter().chain(&self.buffer).take(HEADER).copied().collect();
                    return Err(Unreadable::new(error, &start));
                }
            }
            piece = Box::pin(timeout(STALL, self.piece(limit))).await.unwrap_or(Err(Error::TimedOut));
        };
        Request::read(message.clone()).map_err(|error| Unreadable::new(error, &message))
    }
}

pub struct Writer {
    io: Box<dyn AsyncWrite + Send + Unpin>,
    framing: Framing,
}

impl Writer {
    pub async fn message(&mut self, bytes: Bytes) -> Result<(), Error> {
        let length = bytes.len().try_into().map_err(|_| Error::TooLong(u32::MAX as usize))?;
        self.piece(Piece { frame: Some(length), bytes, last: true }).await
    }

    /// Passes on a piece that was read with the same framing.
    pub async fn piece(&mut self, piece: Piece) -> Result<(), Error> {
        let header = piece.frame.filter(|_| self.framing == Framing::Sasl).map(u32::to_be_bytes);
        match header {
            None => self.raw(piece.bytes).await,
            Some(header) if piece.bytes.len() <= SMALL_READ => {
                self.raw(&*[&header, &piece.bytes[..]].concat()).await
            }
            Some(header) => self.raw(Buf::chain(&header[..], piece.bytes)).await,
        }
    }

    pub(super) async fn raw(&mut self, mut bytes: impl Buf) -> Result<(), Error> {
        while bytes.has_remaining() {
            let written = match bytes.chunk() {
                // For one slice, a plain write is faster than a vectored one.
                whole if whole.len() == bytes.remaining() => {
                    unless_stalled(self.io.write(whole)).await.inspect(|&written| bytes.advance(written))
                }
                _ => unless_stalled(self.io.write_buf(&mut bytes)).await,
            };
            if written? == 0 {
                return Err(Error::Closed);
            }
        }
        unless_stalled(self.io.flush()).await
    }
}

/// Sets a timer only if it has to wait, which a write seldom does.
async fn unless_stalled<T>(write: impl Future<Output = io::Result<T>>) -> Result<T, Error> {
    let mut write = pin!(write);
    match poll!(&mut write) {
        Poll::Ready(outcome) => Ok(outcome?),
        Poll::Pending => Ok(Box::pin(timeout(STALL, write)).await??),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;

    use super::*;
    use crate::wire::samples::damaged;
    use crate::wire::{Handle, calls};

    const LIMIT: usize = 1 << 16;

    fn framed_channel(bytes: Vec<u8>, split: usize) -> Channel {
        let (first, second) = bytes.split_at(split);
        let read =
            AsyncReadExt::chain(std::io::Cursor::new(first.to_vec()), std::io::Cursor::new(second.to_vec()));
        let mut channel = Channel::new(read, tokio::io::sink());
        channel.set_framing(Framing::Sasl);
        channel
    }

    fn requests(mut channel: Channel) -> Vec<Bytes> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let _entered = runtime.enter();
        std::iter::from_fn(|| Some(channel.reader.request(LIMIT).now_or_never().unwrap().ok()?.bytes()))
            .collect()
    }

    /// Frames of the given sizes, and one for the rest.
    fn in_frames(mut rest: Bytes, sizes: Vec<usize>) -> Vec<u8> {
        let mut stream = Vec::new();
        for size in sizes.into_iter().chain([usize::MAX]) {
            let frame = rest.split_to(size.min(rest.len()));
            stream.extend((frame.len() as u32).to_be_bytes().into_iter().chain(frame));
        }
        stream
    }

    /// The simple way to read a stream: join all payloads first, then cut them into calls.
    fn requests_of_joined_frames(mut stream: &[u8]) -> Vec<Bytes> {
        let mut joined = BytesMut::new();
        while let Some((length, rest)) = stream.split_first_chunk() {
            let (payload, rest) = rest.split_at(rest.len().min(u32::from_be_bytes(*length) as usize));
            joined.extend_from_slice(payload);
            stream = rest;
        }
        let next = || {
            let end = Scanner::new(LIMIT).feed(&joined).ok()??;
            Some(Request::read(joined.split_to(end).freeze()).ok()?.bytes())
        };
        std::iter::from_fn(next).collect()
    }

    fn frame_sizes() -> impl Strategy<Value = Vec<usize>> {
        prop::collection::vec(0..90_usize, 0..9)
    }

    fn three_calls() -> impl Strategy<Value = Vec<u8>> {
        frame_sizes().prop_map(|sizes| in_frames(calls::open_session("me", "secret").repeat(3).into(), sizes))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn calls_come_out_whole_however_they_are_framed(
            texts in prop::collection::vec(".{0,40}", 1..4),
            sizes in frame_sizes(),
            split: prop::sample::Index,
        ) {
            let calls: Vec<_> = texts.iter().map(|text| calls::execute(&Handle::random(), text, None)).collect();
            let stream = in_frames(calls.concat().into(), sizes);
            let split = split.index(stream.len());
            prop_assert_eq!(requests(framed_channel(stream, split)), calls);
        }

        #[test]
        fn damaged_frames_give_exactly_the_calls_that_their_payloads_hold(
            stream in damaged(three_calls(), 0),
            split: prop::sample::Index,
        ) {
            let expected = requests_of_joined_frames(&stream);
            let split = split.index(stream.len());
            prop_assert_eq!(requests(framed_channel(stream, split)), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_stops_in_a_message_is_given_up() {
        let (near, mut far) = tokio::io::duplex(64);
        let mut channel = Channel::over(near);
        far.write_all(&calls::ping()[..20]).await.unwrap();
        assert!(matches!(channel.reader.request(1000).await.err().unwrap().error, Error::TimedOut));
        assert!(matches!(channel.writer.message(vec![0; 100].into()).await, Err(Error::TimedOut)));
    }
}
