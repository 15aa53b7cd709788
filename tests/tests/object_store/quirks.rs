//! What S3, its clones and a player's line do that a server in a data centre does not.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use save_hecs::ErrorKind;
use save_hecs::cloud::object_store::ClientOptions;
use save_hecs::cloud::object_store::aws::AmazonS3Builder;
use save_hecs::cloud::{ObjectStoreProvider, Provider};
use save_hecs::store::block_on;

use crate::mock::{Request, s3_error, serve};
use crate::seaweed::{KEY_ID, SECRET, Seaweed};

fn builder(port: u16) -> AmazonS3Builder {
    crate::s3(port, KEY_ID, SECRET)
}

fn provider(port: u16) -> ObjectStoreProvider {
    ObjectStoreProvider::s3(builder(port), "player").unwrap()
}

#[test]
fn the_code_of_an_error_outweighs_its_status() {
    for (status, code, kind) in [
        (400, "ExpiredToken", ErrorKind::Denied),
        (400, "TokenRefreshRequired", ErrorKind::Denied),
        (400, "RequestTimeout", ErrorKind::Unavailable),
        (400, "XMinioAdminBucketQuotaExceeded", ErrorKind::Full),
        (400, "EntityTooLarge", ErrorKind::Limit),
        (403, "QuotaExceeded", ErrorKind::Full),
        (403, "RequestTimeTooSkewed", ErrorKind::Unavailable),
    ] {
        let provider = provider(serve(move |mut request| {
            request.read_body();
            request.answer(status, "", &s3_error(code));
        }));
        for error in [
            block_on(provider.list()).unwrap_err(),
            block_on(provider.download("a")).unwrap_err(),
            block_on(provider.upload("a", "save".into())).unwrap_err(),
            block_on(provider.delete("a")).unwrap_err(),
        ] {
            assert!(error.kind() == kind && error.message().contains(code), "{error:?}");
        }
    }
}

#[test]
fn a_clone_without_bulk_deletion_deletes() {
    let port = serve(|mut request| {
        request.read_body();
        if request.head.starts_with("DELETE /saves/player/a ") {
            request.answer(204, "", "");
        } else {
            request.answer(501, "", &s3_error("NotImplemented"));
        }
    });
    block_on(provider(port).delete("a")).unwrap();
}

#[test]
fn a_refusal_inside_a_successful_bulk_deletion_is_a_denial() {
    let port = serve(|mut request| {
        request.read_body();
        let refusal = "<Key>player/a</Key><Code>AccessDenied</Code><Message>no</Message>";
        request.answer(200, "", &format!("<DeleteResult><Error>{refusal}</Error></DeleteResult>"));
    });
    let provider = ObjectStoreProvider::new(builder(port).build().unwrap(), "player").unwrap();
    assert_eq!(block_on(provider.delete("a")).unwrap_err().kind(), ErrorKind::Denied);
}

const TIMEOUT: Duration = Duration::from_secs(2);

fn with_short_timeout(port: u16) -> AmazonS3Builder {
    builder(port)
        .with_client_options(ClientOptions::new().with_allow_http(true).with_timeout(TIMEOUT))
}

#[test]
fn a_save_may_take_longer_than_the_timeout_to_travel() {
    const PIECES: usize = 30;
    const PIECE: [u8; 10_000] = [7; 10_000];
    let port = serve(|mut request| {
        let is_upload = request.head.starts_with("PUT");
        if !is_upload {
            request.send_head(200, "", PIECES * PIECE.len());
        }
        for _ in 0..PIECES {
            sleep(TIMEOUT / 20);
            if is_upload {
                request.stream.read_exact(&mut [0; PIECE.len()]).unwrap();
            } else {
                request.stream.get_mut().write_all(&PIECE).unwrap();
            }
        }
        if is_upload {
            request.answer(200, "", "");
        }
    });
    let save = PIECE.repeat(PIECES);
    let provider = ObjectStoreProvider::s3(with_short_timeout(port), "player").unwrap();
    block_on(provider.upload("a", save.clone().into())).unwrap();
    assert_eq!(block_on(provider.download("a")).unwrap().unwrap(), save);
}

#[test]
fn a_server_that_falls_silent_is_unavailable() {
    let port = serve(|mut request| {
        if request.head.starts_with("GET") {
            request.send_head(200, "", 100);
        }
        // Until the client hangs up.
        request.stream.read_to_end(&mut Vec::new()).unwrap();
    });
    let provider = ObjectStoreProvider::s3(with_short_timeout(port), "player").unwrap();
    for error in [
        block_on(provider.upload("a", "save".into())).unwrap_err(),
        block_on(provider.download("a")).unwrap_err(),
    ] {
        assert!(error.kind() == ErrorKind::Unavailable && error.message().contains("Timeout"));
    }
}

/// When a request was signed, from `x-amz-date: 20270102T103000Z`.
fn signed_at(request: &Request) -> SystemTime {
    let mut date = request.header("x-amz-date").unwrap().to_owned();
    for (at, separator) in [(13, ':'), (11, ':'), (6, '-'), (4, '-')] {
        date.insert(at, separator);
    }
    humantime::parse_rfc3339(&date).unwrap()
}

/// Refuses a request unless it was signed at about `now`, and else lets SeaweedFS check
/// its signature and answer. Tells whether it refused.
fn refuse_or_pass_on(mut request: Request, now: SystemTime, seaweed_port: u16) -> bool {
    let body = request.read_body();
    let off_by = now.duration_since(signed_at(&request)).unwrap_or_else(|ahead| ahead.duration());
    if off_by > Duration::from_secs(120) {
        let date = format!("date: {}\r\n", httpdate::fmt_http_date(now));
        request.answer(403, &date, &s3_error("RequestTimeTooSkewed"));
        return true;
    }
    let mut seaweed = TcpStream::connect(("127.0.0.1", seaweed_port)).unwrap();
    write!(seaweed, "{}\r\nconnection: close\r\n\r\n", request.head).unwrap();
    seaweed.write_all(&body).unwrap();
    std::io::copy(&mut seaweed, request.stream.get_mut()).unwrap();
    false
}

pub fn a_device_whose_clock_is_wrong_signs_by_the_servers(seaweed: &Seaweed) {
    let seaweed_port = seaweed.port();
    let (minutes_ahead, refusals) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicUsize::new(0)));
    let (server_minutes, server_refusals) = (minutes_ahead.clone(), refusals.clone());
    let port = serve(move |request| {
        let minutes = server_minutes.load(Ordering::SeqCst);
        let shift = Duration::from_secs(60 * minutes.unsigned_abs());
        let now = if minutes < 0 { SystemTime::now() - shift } else { SystemTime::now() + shift };
        if refuse_or_pass_on(request, now, seaweed_port) {
            server_refusals.fetch_add(1, Ordering::SeqCst);
        }
    });
    let provider = ObjectStoreProvider::s3(builder(port), "players/Ann Öz+1").unwrap();
    // SeaweedFS has the true time, and allows 15 minutes.
    for minutes in [10, -10, 0] {
        minutes_ahead.store(minutes, Ordering::SeqCst);
        block_on(provider.upload("a", "save".into())).unwrap();
        assert_eq!(block_on(provider.list()).unwrap()[0].name, "a");
        assert_eq!(block_on(provider.download("a")).unwrap().unwrap(), "save");
        block_on(provider.delete("a")).unwrap();
    }
    assert_eq!(refusals.load(Ordering::SeqCst), 3, "one for each change of the clock");

    minutes_ahead.store(10, Ordering::SeqCst);
    let stranger = ObjectStoreProvider::s3(crate::s3(port, KEY_ID, "wrong"), "player").unwrap();
    assert_eq!(block_on(stranger.list()).unwrap_err().kind(), ErrorKind::Denied);
}
