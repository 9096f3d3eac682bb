//! Kerberos logins of the proxy's own, through the system's GSSAPI library.
//!
//! That library finds the keytab through the environment, which `cli` sets.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::credential::{Cred, CredUsage};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_MECH_SPNEGO, GSS_NT_KRB5_PRINCIPAL, Oid, OidSet};
use tokio::time::timeout;

use super::sasl::{self, NO_LAYER};
use super::{Channel, Error, Framing, Principals};

/// Shorter than the wait for a whole login, so that the error names the KDC.
const KDC_TIMEOUT: Duration = Duration::from_secs(30);

impl From<libgssapi::error::Error> for Error {
    fn from(error: libgssapi::error::Error) -> Self {
        Self::Kerberos(error.to_string())
    }
}

/// The library blocks while it asks the KDC.
async fn ask_kdc<T: Send + 'static>(
    ask: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let answer = timeout(KDC_TIMEOUT, tokio::task::spawn_blocking(ask)).await;
    answer.map_err(|_| Error::Kerberos("the KDC did not answer".into()))?.map_err(std::io::Error::other)?
}

fn name(principal: &str) -> Result<Name, Error> {
    Ok(Name::new(principal.as_bytes(), Some(&GSS_NT_KRB5_PRINCIPAL))?)
}

fn credential(principal: &str, mechanism: &Oid) -> Result<Cred, Error> {
    let mut mechanisms = OidSet::new()?;
    mechanisms.add(mechanism)?;
    Ok(Cred::acquire(Some(&name(principal)?), None, CredUsage::Initiate, Some(&mechanisms))?)
}

/// Leaves the process with a ticket of this principal's, which the library renews from the keytab.
pub async fn get_ticket(principal: String) -> Result<(), Error> {
    ask_kdc(move || credential(&principal, &GSS_MECH_KRB5).map(drop)).await
}

/// A new context, and its first token.
async fn begin(principals: &Principals, mechanism: &'static Oid) -> Result<(ClientCtx, Vec<u8>), Error> {
    let Principals { own, spark } = principals.clone();
    ask_kdc(move || {
        let flags = CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
        let mut context =
            ClientCtx::new(Some(credential(&own, mechanism)?), name(&spark)?, flags, Some(mechanism));
        let token = context.step(None, None)?.map(|token| token.to_vec());
        Ok((context, token.unwrap_or_default()))
    })
    .await
}

/// The value of `Authorization` for one request (RFC 4559).
pub(super) async fn negotiate(principals: &Principals) -> Result<String, Error> {
    Ok(format!("Negotiate {}", STANDARD.encode(begin(principals, &GSS_MECH_SPNEGO).await?.1)))
}

/// SASL's GSSAPI mechanism, without a security layer (RFC 4752).
pub(super) async fn log_in(spark: &mut Channel, principals: &Principals) -> Result<(), Error> {
    let (mut context, token) = begin(principals, &GSS_MECH_KRB5).await?;
    let early = || Error::Malformed("a GSSAPI handshake that ends early");
    sasl::start(spark, "GSSAPI").await?;
    let proof = sasl::respond(spark, token).await?.ok_or_else(early)?;
    context.step(Some(&proof), None)?;
    let offer = sasl::respond(spark, Vec::new()).await?.ok_or_else(early)?;
    if context.unwrap(&offer)?.first().is_none_or(|layers| layers & NO_LAYER == 0) {
        return Err(Error::Kerberos("Spark does not offer qop=auth".into()));
    }
    let choice = context.wrap(false, &[NO_LAYER, 0, 0, 0])?.to_vec();
    if sasl::respond(spark, choice).await?.is_some() {
        return Err(Error::Malformed("a challenge after a GSSAPI handshake"));
    }
    spark.set_framing(Framing::Sasl);
    Ok(())
}
