//! What the proxy logs in to Spark with, on each transport.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::HeaderValue;

use super::{Channel, Error, Principals, sasl};

#[derive(Clone)]
pub enum Credentials {
    Password { user: String, password: String },
    Kerberos(Principals),
}

impl Credentials {
    pub(super) async fn shake_hands(&self, spark: &mut Channel) -> Result<(), Error> {
        match self {
            Self::Password { user, password } => sasl::log_in_plain(spark, user, password).await,
            #[cfg(feature = "kerberos")]
            Self::Kerberos(principals) => super::kerberos::log_in(spark, principals).await,
            #[cfg(not(feature = "kerberos"))]
            Self::Kerberos(_) => Err(Error::Kerberos(crate::config::NO_KERBEROS.into())),
        }
    }

    /// The `Authorization` header for one request. Spark accepts a Kerberos token only once.
    pub(super) async fn authorization(&self) -> Result<HeaderValue, Error> {
        let text = match self {
            Self::Password { user, password } => {
                format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
            }
            #[cfg(feature = "kerberos")]
            Self::Kerberos(principals) => super::kerberos::negotiate(principals).await?,
            #[cfg(not(feature = "kerberos"))]
            Self::Kerberos(_) => return Err(Error::Kerberos(crate::config::NO_KERBEROS.into())),
        };
        text.try_into().map_err(|_| Error::Malformed("a login that HTTP cannot carry"))
    }
}
