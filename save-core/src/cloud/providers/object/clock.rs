//! Signs S3's requests by the server's clock when the device's is wrong.
//!
//! S3 refuses a request that was signed more than 15 minutes from its own time, and a PC
//! with two operating systems is often hours off. `object_store` signs by the device's
//! clock only, so such a request is signed a second time.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse};

use crate::parallel::lock;

/// A refusal with less of a difference than this had another reason.
const TOLERANCE: Duration = Duration::from_secs(5 * 60);

type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Default)]
pub(super) struct ServerClock {
    /// Set once the store is built, which needs this clock first.
    pub credentials: OnceLock<AwsCredentialProvider>,
    /// `None` until the server has refused the device's time.
    reading: Mutex<Option<Reading>>,
}

/// What the two clocks showed at one moment.
#[derive(Clone, Copy)]
struct Reading {
    server: SystemTime,
    device: SystemTime,
}

impl ServerClock {
    /// The server's time, if it is known to differ from the device's.
    fn corrected_now(&self) -> Option<SystemTime> {
        let Reading { server, device } = (*lock(&self.reading))?;
        match SystemTime::now().duration_since(device) {
            Ok(since) => server.checked_add(since),
            // The device's clock has been set back, perhaps to the right time.
            Err(_) => None,
        }
    }

    /// Whether `response` is a refusal that shows the time in use to be wrong. If so, the
    /// server's is used from now on.
    pub fn learn_from(&self, response: &HttpResponse) -> bool {
        if !response.status().is_client_error() {
            return false;
        }
        let date = response.headers().get("date").and_then(|date| date.to_str().ok());
        let Some(server) = date.and_then(|date| httpdate::parse_http_date(date).ok()) else {
            return false;
        };
        let device = SystemTime::now();
        let in_use = self.corrected_now().unwrap_or(device);
        let difference = server.duration_since(in_use).unwrap_or_else(|behind| behind.duration());
        if difference < TOLERANCE {
            return false;
        }
        *lock(&self.reading) = Some(Reading { server, device });
        true
    }

    /// `request`, signed anew if the device's clock is known to be wrong.
    pub async fn sign(&self, mut request: HttpRequest) -> Result<HttpRequest, HttpError> {
        let (Some(now), Some(region), Some(credentials)) =
            (self.corrected_now(), signed_region(&request), self.credentials.get())
        else {
            return Ok(request);
        };
        let credential = credentials.get_credential().await;
        let credential =
            credential.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        sign_at(now, &region, &credential, &mut request)
            .map_err(|error| HttpError::new_boxed(HttpErrorKind::InvalidRequest, error))?;
        Ok(request)
    }
}

/// The region in `... Credential=KEY/DATE/REGION/s3/aws4_request, ...`. A request that
/// fetches credentials comes through the same client, and has none.
fn signed_region(request: &HttpRequest) -> Option<String> {
    let authorization = request.headers().get("authorization")?.to_str().ok()?;
    let (scope, _) = authorization.split_once("/s3/aws4_request")?;
    Some(scope.rsplit_once('/')?.1.to_owned())
}

fn sign_at(
    time: SystemTime,
    region: &str,
    credential: &AwsCredential,
    request: &mut HttpRequest,
) -> Result<(), AnyError> {
    for stale in ["authorization", "x-amz-date", "x-amz-security-token"] {
        request.headers_mut().remove(stale);
    }
    let AwsCredential { key_id, secret_key, token } = credential;
    let identity = Credentials::new(key_id, secret_key, token.clone(), None, "game").into();
    // S3, unlike Amazon's other services, signs the path just as it is sent.
    let mut settings = SigningSettings::default();
    settings.percent_encoding_mode = PercentEncodingMode::Single;
    settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    let params = SigningParams::builder().identity(&identity).region(region).name("s3");
    let params = params.time(time).settings(settings).build()?.into();

    let mut headers = Vec::new();
    for (name, value) in request.headers() {
        headers.push((name.as_str(), value.to_str()?));
    }
    let body_hash = request.headers().get("x-amz-content-sha256").ok_or("no hash of the body")?;
    let body = SignableBody::Precomputed(body_hash.to_str()?.to_owned());
    let method = request.method().as_str();
    let uri = request.uri().to_string();
    let signable = SignableRequest::new(method, uri, headers.into_iter(), body)?;
    let (instructions, _) = aws_sigv4::http_request::sign(signable, &params)?.into_parts();
    instructions.apply_to_request_http1x(request);
    Ok(())
}

/// A game's own source of credentials may show them in its `Debug`.
impl std::fmt::Debug for ServerClock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ServerClock").finish_non_exhaustive()
    }
}
