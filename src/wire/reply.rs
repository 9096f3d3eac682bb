//! A reply on its way from Spark to a client.

use bytes::{Bytes, BytesMut};
use futures_util::Stream;
use futures_util::stream::try_unfold;
use tokio::sync::OwnedMutexGuard;

use super::binary_connection::BinaryConnection;
use super::stream::Piece;
use super::{Error, Writer, http};

/// The longest reply that the proxy reads into memory. A reply that it only relays has no limit.
const MAX_READ_REPLY: usize = 128 << 20;

pub enum Reply {
    Whole(Bytes),
    Arriving(Arriving),
}

/// A reply that is still coming in. A binary link is busy until this is read or dropped.
pub struct Arriving {
    piece: Piece,
    source: ReplySource,
}

pub(super) enum ReplySource {
    Binary(OwnedMutexGuard<BinaryConnection>),
    Http(Box<http::Download>),
}

impl ReplySource {
    async fn piece(&mut self) -> Result<Piece, Error> {
        match self {
            Self::Binary(connection) => connection.piece().await,
            Self::Http(body) => body.piece().await,
        }
    }
}

impl Reply {
    /// Returns as soon as the reply begins.
    pub(super) async fn begin(mut source: ReplySource) -> Result<Self, Error> {
        let piece = source.piece().await?;
        Ok(if piece.last { Self::Whole(piece.bytes) } else { Self::Arriving(Arriving { piece, source }) })
    }

    pub async fn whole(self) -> Result<Bytes, Error> {
        let Arriving { mut piece, mut source } = match self {
            Self::Whole(bytes) => return Ok(bytes),
            Self::Arriving(arriving) => arriving,
        };
        let mut message = BytesMut::new();
        loop {
            message.extend_from_slice(&piece.bytes);
            if piece.last {
                return Ok(message.freeze());
            }
            if message.len() > MAX_READ_REPLY {
                return Err(Error::TooLong(MAX_READ_REPLY));
            }
            piece = source.piece().await?;
        }
    }

    /// Writes the reply as it arrives, holding one piece at a time.
    pub async fn forward(self, to: &mut Writer) -> Result<(), Error> {
        let Arriving { mut piece, mut source } = match self {
            Self::Whole(bytes) => return to.message(bytes).await,
            Self::Arriving(arriving) => arriving,
        };
        while !piece.last {
            to.piece(piece).await?;
            piece = source.piece().await?;
        }
        drop(source);
        to.piece(piece).await
    }
}

impl Arriving {
    pub(super) fn into_stream(self) -> impl Stream<Item = Result<Bytes, Error>> {
        try_unfold((Some(self.piece), Some(self.source)), |(first, source)| async {
            let Some(mut source) = source else { return Ok(None) };
            let piece = match first {
                Some(piece) => piece,
                None => source.piece().await?,
            };
            Ok(Some((piece.bytes, (None, (!piece.last).then_some(source)))))
        })
    }
}
