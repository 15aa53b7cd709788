//! Errors from a server that quotes each request, credentials included, back in its answer.

use std::error::Error as _;
use std::sync::{Arc, Mutex};

use save_hecs::ErrorKind;
use save_hecs::cloud::object_store::azure::MicrosoftAzureBuilder;
use save_hecs::cloud::object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use save_hecs::cloud::object_store::{ClientOptions, StaticCredentialProvider};
use save_hecs::cloud::{Cloud, ObjectStorage, ObjectStoreProvider, Provider};
use save_hecs::store::{Storage, block_on};

use crate::mock::serve;
use crate::s3;

const SECRET: &str = "hunter2";

/// Answers with `status`, or hangs up. Returns its port and the last request's head.
fn echo_server(status: Option<u16>) -> (u16, Arc<Mutex<String>>) {
    let last = Arc::<Mutex<String>>::default();
    let heard = last.clone();
    let port = serve(move |mut request| {
        request.read_body();
        let head = request.head.clone();
        *heard.lock().unwrap() = head.clone();
        if let Some(status) = status {
            request.answer(status, "", &head);
        }
    });
    (port, last)
}

fn providers(port: u16) -> [ObjectStoreProvider; 3] {
    let endpoint = format!("http://127.0.0.1:{port}");
    let s3 = s3(port, SECRET, SECRET).with_token(SECRET);
    let azure = MicrosoftAzureBuilder::new()
        .with_endpoint(endpoint.clone())
        .with_allow_http(true)
        .with_account("studio")
        .with_container_name("saves")
        .with_sas_authorization([("sig".to_owned(), SECRET.to_owned())]);
    let token = StaticCredentialProvider::new(GcpCredential { bearer: SECRET.into() });
    let gcs = GoogleCloudStorageBuilder::new()
        .with_base_url(&endpoint)
        .with_client_options(ClientOptions::new().with_allow_http(true))
        .with_bucket_name("saves")
        .with_credentials(Arc::new(token));
    [
        ObjectStoreProvider::s3(s3, "player").unwrap(),
        ObjectStoreProvider::azure(azure, "player").unwrap(),
        ObjectStoreProvider::google(gcs, "player").unwrap(),
    ]
}

#[test]
fn errors_have_the_right_kind_and_no_credentials() {
    for (status, kind) in [
        (Some(400), ErrorKind::Io),
        (Some(403), ErrorKind::Denied),
        (Some(503), ErrorKind::Unavailable),
        (Some(507), ErrorKind::Full),
        (None, ErrorKind::Unavailable),
    ] {
        let (port, last_request) = echo_server(status);
        for provider in providers(port) {
            let errors = [
                block_on(provider.list()).unwrap_err(),
                block_on(provider.download("name")).unwrap_err(),
                block_on(provider.delete("name")).unwrap_err(),
                block_on(provider.upload("name", "save".into())).unwrap_err(),
            ];
            assert!(last_request.lock().unwrap().contains(SECRET));
            for error in errors {
                assert_eq!(error.kind(), kind, "{error}");
                assert!(!format!("{error} {error:?}").contains(SECRET) && error.source().is_none());
            }
            let shown = format!("{provider:?}") + &format!("{:?}", Cloud::new(provider));
            assert!(!shown.contains(SECRET));
        }
    }
}

#[test]
fn the_storage_shows_no_credentials_either() {
    for (status, kind) in [(400, ErrorKind::Io), (403, ErrorKind::Denied), (404, ErrorKind::Io)] {
        for open in [ObjectStorage::new, ObjectStorage::standby] {
            for storage in providers(echo_server(Some(status)).0).map(open) {
                let error = block_on(storage.read("world.save")).unwrap_err();
                assert_eq!(error.kind(), kind, "{error}");
                assert!(!format!("{error} {error:?} {storage:?}").contains(SECRET));
            }
        }
    }
}

#[test]
fn a_missing_bucket_or_a_login_page_is_not_an_empty_cloud() {
    for status in [404, 200] {
        for provider in providers(echo_server(Some(status)).0) {
            assert_eq!(block_on(provider.list()).unwrap_err().kind(), ErrorKind::Io);
        }
    }
}

#[test]
fn a_folder_cannot_climb_into_another_players() {
    let store = s3(echo_server(None).0, SECRET, SECRET).build().unwrap();
    let error = ObjectStoreProvider::new(store, "players/../admin").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidName);
}
