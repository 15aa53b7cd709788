//! An HTTP client for a player's device, where `object_store`'s own is made for a data centre.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{Certificate, ClientConfigKey, ClientOptions};

use super::clock::ServerClock;

/// An upload gets as long as it would take at 64 kbit/s.
const SLOWEST_BYTES_PER_SECOND: u32 = 8000;

#[derive(Debug, Default)]
pub(super) struct Connector {
    /// Only S3 signs requests with the time.
    pub clock: Option<Arc<ServerClock>>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // The configured timeout would cover a whole transfer, so that a large save on a
        // slow link never arrived. Here it is how long the server may keep silent.
        let timeout = options.get_config_value(&ClientConfigKey::Timeout);
        let patience = timeout.and_then(|text| humantime::parse_duration(&text).ok());
        let mut options = options.clone().with_timeout_disabled();
        if cfg!(target_os = "android") {
            options = with_bundled_roots(options)?;
        }
        let client = ReqwestConnector::default().connect(&options)?;
        let patience = patience.unwrap_or(Duration::MAX);
        Ok(HttpClient::new(Connection { client, patience, clock: self.clock.clone() }))
    }
}

/// Android's own certificate check goes through Java, and panics unless the app has set
/// that up. Mozilla's list of roots needs nothing.
fn with_bundled_roots(mut options: ClientOptions) -> object_store::Result<ClientOptions> {
    let only_own_roots = options.get_config_value(&ClientConfigKey::NoSystemCertificates);
    if only_own_roots.as_deref() == Some("true") {
        return Ok(options);
    }
    for root in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        options = options.with_root_certificate(Certificate::from_der(root)?);
    }
    Ok(options.with_no_system_certificates(true))
}

#[derive(Debug)]
struct Connection {
    client: HttpClient,
    patience: Duration,
    clock: Option<Arc<ServerClock>>,
}

#[async_trait::async_trait]
impl HttpService for Connection {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Some(clock) = &self.clock else { return self.send(request).await };
        let response = self.send(clock.sign(request.clone()).await?).await?;
        if clock.learn_from(&response) {
            return self.send(clock.sign(request).await?).await;
        }
        Ok(response)
    }
}

impl Connection {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // The system's buffers hide how far an upload has come, so it gets a deadline.
        let len = request.body().content_length() as u64;
        let for_upload = Duration::from_secs(len) / SLOWEST_BYTES_PER_SECOND;
        let deadline = self.patience.saturating_add(for_upload);
        let (head, body) = within(deadline, self.client.execute(request)).await??.into_parts();

        let mut pieces = body.bytes_stream();
        let mut whole = Vec::new();
        while let Some(piece) = within(self.patience, pieces.next()).await? {
            whole.extend_from_slice(&piece?);
        }
        Ok(HttpResponse::from_parts(head, whole.into()))
    }
}

async fn within<T>(time: Duration, work: impl Future<Output = T>) -> Result<T, HttpError> {
    let outcome = tokio::time::timeout(time, work).await;
    outcome.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))
}
