//! Signs requests with the one source of credentials that the config names.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Request, Response};
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider, EnvCredentialProvider,
    RequestSigner,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv, ProvideCredential, SignRequest};
use ring::{digest, hmac};

use super::http::Http;
use crate::config::{Credentials, Root, read_text};

/// The longest that a signed request is good for. Temporary credentials must last as long.
pub const LONGEST_LIFE: Duration = Duration::from_secs(60);
/// Key files are read again after at most this long, since a secret store may replace them.
const KEY_FILES_LIFE: Duration = Duration::from_secs(180);

pub struct Signer {
    context: Context,
    region: String,
    /// Keeps the credentials, and fetches new ones before they expire.
    source: reqsign_core::Signer<Credential>,
}

impl Signer {
    pub fn new(root: &Root, http: Http) -> Self {
        let region = root.region.clone().unwrap_or_default();
        let context = Context::new().with_crypto(Tools).with_file_read(Tools).with_http_send(http);
        let files =
            KeyFiles([&root.access_key_file, &root.secret_key_file].map(|it| it.clone().unwrap_or_default()));
        let source = reqsign_core::Signer::new(
            context.clone().with_env(OsEnv),
            files,
            RequestSigner::new("s3", &region),
        );
        let source = match root.credentials {
            None | Some(Credentials::Files) => source,
            Some(Credentials::Environment) => source.with_credential_provider(EnvCredentialProvider::new()),
            Some(Credentials::Container) => source.with_credential_provider(ECSCredentialProvider::new()),
            Some(Credentials::WebIdentity) => source.with_credential_provider(
                AssumeRoleWithWebIdentityCredentialProvider::new()
                    .with_region(region.clone())
                    .with_role_session_name(env!("CARGO_PKG_NAME").into())
                    .with_sts_endpoint(
                        root.sts_endpoint.as_ref().map(ToString::to_string).unwrap_or_default(),
                    ),
            ),
        };
        Self { context, region, source }
    }

    /// `now` is the time by the server's clock. With a `life`, the server turns the request down after that long.
    pub async fn sign(&self, request: &mut Parts, now: SystemTime, life: Option<Duration>) -> io::Result<()> {
        let signed = async {
            let credential = self.source.credential_for(Some(LONGEST_LIFE)).await?;
            let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
            let signer =
                RequestSigner::new("s3", &self.region).with_time(Timestamp::from_second(seconds as i64)?);
            signer.sign_request(&self.context, request, Some(&credential), life).await
        };
        // The library's own message may quote an answer that holds a secret.
        let failed = |error: Error| format!("the proxy has no credentials for the bucket ({})", error.kind());
        signed.await.map_err(|error| io::Error::new(ErrorKind::NotConnected, failed(error)))
    }
}

/// The files with the access key and with the secret key.
#[derive(Debug)]
struct KeyFiles([PathBuf; 2]);

impl ProvideCredential for KeyFiles {
    type Credential = Credential;

    async fn provide_credential(&self, _: &Context) -> Result<Option<Credential>, Error> {
        let [access_key, secret_key] =
            self.0.each_ref().map(|file| read_text(file).map(|it| it.trim().to_owned()));
        let expires_in = Some(Timestamp::now() + KEY_FILES_LIFE);
        Ok(Some(Credential {
            access_key_id: access_key?,
            secret_access_key: secret_key?,
            session_token: None,
            expires_in,
        }))
    }
}

impl HttpSend for Http {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Error> {
        Ok(self.send(request).await?)
    }
}

#[derive(Debug)]
struct Tools;

impl FileRead for Tools {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>, Error> {
        Ok(std::fs::read(path)?)
    }
}

/// Version 4 of the signatures needs only SHA-256.
impl CryptoProvider for Tools {
    fn sha256(&self, input: &[u8]) -> Result<[u8; 32], Error> {
        digest::digest(&digest::SHA256, input).as_ref().try_into().map_err(|_| Error::unexpected("SHA-256"))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32], Error> {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input);
        tag.as_ref().try_into().map_err(|_| Error::unexpected("HMAC"))
    }

    fn sha1(&self, _: &[u8]) -> Result<[u8; 20], Error> {
        Err(Error::unexpected("SHA-1"))
    }

    fn hmac_sha1(&self, _: &[u8], _: &[u8]) -> Result<[u8; 20], Error> {
        Err(Error::unexpected("SHA-1"))
    }
}
