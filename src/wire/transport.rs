//! The three ways to carry calls, and how to turn a client away in each.

use std::fmt;

use super::{Channel, Error, answers, http, sasl};
use crate::error::SqlState;

/// A client's first call opens a session, and is short.
const MAX_FIRST_CALL: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Sasl,
    Bare,
    Http,
}

impl Transport {
    /// From the first byte that a client sends.
    pub fn of(first: u8) -> Option<Self> {
        match first {
            sasl::START => Some(Self::Sasl),
            0x80 => Some(Self::Bare),
            b'A'..=b'Z' => Some(Self::Http),
            _ => None,
        }
    }

    /// Answers the client's first message with an error, in the form that the client shows to its user.
    pub async fn refuse(self, mut client: Channel, message: &str) -> Result<(), Error> {
        let answer = |request| answers::error(&request, &SqlState::ConnectionRejected, message);
        match self {
            Self::Sasl => sasl::deny(&mut client, message).await?,
            Self::Bare => {
                let request = client.reader.request(MAX_FIRST_CALL).await.map_err(|bad| bad.error)?;
                client.writer.message(answer(request)).await?;
            }
            Self::Http => return http::refuse(client, answer).await,
        }
        client.linger().await;
        Ok(())
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sasl => "binary with SASL (the default of JDBC)",
            Self::Bare => "binary without SASL (auth=noSasl)",
            Self::Http => "HTTP (transportMode=http)",
        })
    }
}
