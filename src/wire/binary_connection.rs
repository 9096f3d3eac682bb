//! One binary connection to Spark, which takes one call at a time.

use bytes::Bytes;
use futures_util::FutureExt;

use super::stream::Piece;
use super::{Channel, Error};

pub struct BinaryConnection {
    /// `None` once the connection has failed or was closed.
    channel: Option<Channel>,
    /// The reply to the last call has not been read to its end.
    has_unread_reply: bool,
}

impl BinaryConnection {
    pub(super) fn new(channel: Channel) -> Self {
        Self { channel: Some(channel), has_unread_reply: false }
    }

    pub(super) async fn piece(&mut self) -> Result<Piece, Error> {
        let piece = self.channel.as_mut().ok_or(Error::Closed)?.reader.piece(usize::MAX).await;
        match &piece {
            Ok(piece) => self.has_unread_reply = !piece.last,
            Err(_) => self.close(),
        }
        piece
    }

    /// Discards the rest of a reply whose caller went away, so that the next caller gets its own reply.
    pub(super) async fn discard_unread_reply(&mut self) -> Result<(), Error> {
        while self.has_unread_reply {
            self.piece().await?;
        }
        Ok(())
    }

    pub(super) async fn write(&mut self, request: Bytes) -> Result<(), Error> {
        // If the write fails or is cancelled half done, the channel is not put back, and so it closes.
        let mut channel = self.channel.take().ok_or(Error::Closed)?;
        channel.writer.message(request).await?;
        self.channel = Some(channel);
        self.has_unread_reply = true;
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.channel = None;
    }

    pub(super) fn has_failed(&mut self) -> bool {
        self.channel
            .as_mut()
            .is_none_or(|channel| matches!(channel.reader.peek().now_or_never(), Some(Err(_))))
    }
}
