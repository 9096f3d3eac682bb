//! The SASL handshake: relayed for a client, and spoken for the proxy's own login.

use bytes::{Buf, BufMut, Bytes};

use super::{Channel, Error, Framing};

pub(super) const START: u8 = 1;
const OK: u8 = 2;
pub(super) const BAD: u8 = 3;
pub(super) const ERROR: u8 = 4;
const COMPLETE: u8 = 5;

pub(super) const NO_LAYER: u8 = 1;

/// Kerberos tickets with many groups reach tens of kilobytes.
const MAX_PAYLOAD: usize = 1 << 20;

struct HandshakeMessage {
    status: u8,
    payload: Bytes,
}

impl HandshakeMessage {
    async fn read(channel: &mut Channel) -> Result<Self, Error> {
        let mut header = channel.reader.exactly(5).await?;
        let status = header.get_u8();
        let length = header.get_u32() as usize;
        if !(START..=COMPLETE).contains(&status) {
            return Err(Error::Malformed("not a SASL handshake"));
        }
        if length > MAX_PAYLOAD {
            return Err(Error::TooLong(MAX_PAYLOAD));
        }
        Ok(Self { status, payload: channel.reader.exactly(length).await? })
    }

    /// Writes the message in one piece, because some clients read it with a single call.
    async fn write(&self, channel: &mut Channel) -> Result<(), Error> {
        let mut bytes = vec![self.status];
        bytes.put_u32(self.payload.len() as u32);
        bytes.extend_from_slice(&self.payload);
        channel.writer.raw(bytes.as_slice()).await
    }

    /// For a message from the server: whether the handshake is over. Fails if the server has refused the login.
    fn verdict(&self) -> Result<bool, Error> {
        match self.status {
            BAD | ERROR => {
                Err(Error::Denied(String::from_utf8_lossy(&self.payload).chars().take(200).collect()))
            }
            status => Ok(status == COMPLETE),
        }
    }
}

/// What the proxy learned from relaying a handshake.
#[derive(Debug, Default)]
pub struct Handshake {
    /// Only PLAIN shows the user's name, and only PLAIN is sure to leave frames readable.
    pub user: Option<String>,
    /// The client chose to sign or encrypt its frames.
    pub wrapped: bool,
}

/// Relays the handshake until Spark accepts the client, and then switches both channels to frames. Fails if the client
/// chooses to sign or encrypt its frames, unless `may_wrap`.
pub async fn relay_handshake(
    client: &mut Channel,
    spark: &mut Channel,
    may_wrap: bool,
) -> Result<Handshake, Error> {
    let by_client = |error| Error::ByClient(Box::new(error));
    let start = HandshakeMessage::read(client).await.map_err(by_client)?;
    start.write(spark).await?;
    let mut shown = Handshake::default();
    loop {
        let response = HandshakeMessage::read(client).await.map_err(by_client)?;
        match &start.payload[..] {
            b"PLAIN" => {
                // The password is last, and Spark also takes a response with only the name before it.
                let name = response.payload.rsplit(|&byte| byte == 0).nth(1);
                shown.user = name.map(|name| String::from_utf8_lossy(name).into());
            }
            b"GSSAPI" => {
                shown.wrapped |= kerberos_layer(&response.payload).is_some_and(|layer| layer != NO_LAYER)
            }
            _ => shown.wrapped |= response.payload.windows(5).any(|part| part == b"auth-"),
        }
        if shown.wrapped && !may_wrap {
            return Err(Error::Wrapped);
        }
        response.write(spark).await?;
        let challenge = HandshakeMessage::read(spark).await?;
        challenge.write(client).await?;
        if challenge.verdict()? {
            client.set_framing(Framing::Sasl);
            spark.set_framing(Framing::Sasl);
            return Ok(shown);
        }
    }
}

/// The security layer that a client's last token names (RFC 4752). The token is signed but not encrypted, and its data
/// is rotated by a count in the header (RFC 4121).
fn kerberos_layer(token: &[u8]) -> Option<u8> {
    const SEALED: u8 = 2;
    let (header, data) = token.split_first_chunk::<16>()?;
    let rotation = usize::from(u16::from_be_bytes([header[6], header[7]]));
    (header[..2] == [5, 4] && header[2] & SEALED == 0).then_some(data[rotation.checked_rem(data.len())?])
}

/// Ends a client's handshake with a message that it shows to its user.
pub(super) async fn deny(client: &mut Channel, message: &str) -> Result<(), Error> {
    HandshakeMessage { status: BAD, payload: Bytes::copy_from_slice(message.as_bytes()) }.write(client).await
}

/// A first handshake message that any SASL server refuses, without counting it as a failed login.
pub(super) fn unknown_mechanism() -> Bytes {
    Bytes::from_static(b"\x01\0\0\0\x04NONE")
}

pub(super) async fn start(spark: &mut Channel, mechanism: &'static str) -> Result<(), Error> {
    HandshakeMessage { status: START, payload: mechanism.into() }.write(spark).await
}

/// Returns Spark's next challenge, or `None` once it has accepted the login.
pub(super) async fn respond(spark: &mut Channel, response: Vec<u8>) -> Result<Option<Bytes>, Error> {
    HandshakeMessage { status: OK, payload: response.into() }.write(spark).await?;
    let challenge = HandshakeMessage::read(spark).await?;
    Ok((!challenge.verdict()?).then_some(challenge.payload))
}

pub(super) async fn log_in_plain(spark: &mut Channel, user: &str, password: &str) -> Result<(), Error> {
    start(spark, "PLAIN").await?;
    if respond(spark, format!("\0{user}\0{password}").into()).await?.is_some() {
        return Err(Error::Malformed("a challenge in a PLAIN handshake"));
    }
    spark.set_framing(Framing::Sasl);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[tokio::test]
    async fn the_password_is_never_taken_for_the_name() {
        for login in ["\0me\0secret", "me\0secret", "other\0me\0secret"] {
            let sent = format!("\x01\0\0\0\x05PLAIN\x02\0\0\0{}{login}", login.len() as u8 as char);
            let [mut client, mut spark] =
                [sent, "\x05\0\0\0\0".into()].map(|text| Channel::new(Cursor::new(text), tokio::io::sink()));
            assert_eq!(relay_handshake(&mut client, &mut spark, false).await.unwrap().user.unwrap(), "me");
        }
    }
}
