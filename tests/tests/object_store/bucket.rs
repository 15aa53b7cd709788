//! A bucket in memory behind the mock server, whose requests a test can lose, hold up and count.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};

use save_hecs::cloud::{ObjectStorage, ObjectStoreProvider};
use save_tests::PATIENCE;

use crate::mock::{Request, s3_error, serve};

#[derive(Clone)]
pub struct Bucket {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By name within the folder `world`, each with its ETag.
    pub objects: BTreeMap<String, (Vec<u8>, String)>,
    /// The header that it takes no notice of.
    pub ignores: &'static str,
    /// Such as `GET blobs/1-5f0c19ab7e3d2c41 bytes=0-9`.
    pub requests: Vec<String>,
    /// Each is used up by the first request that starts with its text.
    pub faults: Vec<(&'static str, Fault)>,
    delayed: Vec<Call>,
    writes: usize,
}

pub enum Fault {
    Answers(u16, &'static str),
    /// It takes effect, and then the connection breaks.
    LosesReply,
    /// The connection breaks, and it takes effect in [`Bucket::deliver_delayed`].
    Delayed,
    /// It says that it has come, and waits to be let on.
    Held(Sender<()>, Receiver<()>),
}

/// A request that is held up until this is dropped.
pub struct Hold {
    has_come: Receiver<()>,
    _release: Sender<()>,
}

impl Hold {
    pub fn wait(&self) {
        self.has_come.recv_timeout(PATIENCE).expect("the request to hold up never came");
    }
}

struct Call {
    method: String,
    /// `?` for a listing.
    name: String,
    if_match: Option<String>,
    if_absent: bool,
    range: Option<String>,
    body: Vec<u8>,
}

impl Bucket {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { port: serve(move |request| handle(request, &shared)), state }
    }

    pub fn provider(&self) -> ObjectStoreProvider {
        ObjectStoreProvider::s3(crate::s3(self.port, "id", "secret"), "world").unwrap()
    }

    pub fn storage(&self) -> ObjectStorage {
        ObjectStorage::new(self.provider())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn blobs(&self) -> Vec<String> {
        self.state().objects.keys().filter(|name| name.starts_with("blobs/")).cloned().collect()
    }

    pub fn fail(&self, request: &'static str, fault: Fault) {
        self.state().faults.push((request, fault));
    }

    pub fn hold(&self, request: &'static str) -> Hold {
        let ((come, has_come), (_release, released)) = (channel(), channel());
        self.fail(request, Fault::Held(come, released));
        Hold { has_come, _release }
    }

    pub fn deliver_delayed(&self) {
        let mut state = self.state();
        for call in std::mem::take(&mut state.delayed) {
            state.carry_out(call);
        }
    }
}

fn handle(mut request: Request, state: &Mutex<State>) {
    let body = request.read_body();
    let mut words = request.head.split(' ');
    let (method, target) = (words.next().unwrap(), words.next().unwrap());
    let call = Call {
        method: method.to_owned(),
        name: target.strip_prefix("/saves/world/").unwrap_or("?").to_owned(),
        if_match: request.header("if-match").map(str::to_owned),
        if_absent: request.header("if-none-match").is_some(),
        range: request.header("range").map(str::to_owned),
        body,
    };
    let fault = state.lock().unwrap().note(&call);
    match &fault {
        Some(Fault::Answers(status, code)) => return request.answer(*status, "", &s3_error(code)),
        Some(Fault::Delayed) => return state.lock().unwrap().delayed.push(call),
        Some(Fault::Held(come, released)) => {
            come.send(()).unwrap();
            released.recv().unwrap_err();
        }
        Some(Fault::LosesReply) | None => {}
    }
    let (status, headers, body) = state.lock().unwrap().carry_out(call);
    if !matches!(fault, Some(Fault::LosesReply)) {
        request.send_head(status, &headers, body.len());
        request.stream.get_mut().write_all(&body).unwrap();
    }
}

impl State {
    fn note(&mut self, call: &Call) -> Option<Fault> {
        let line = format!("{} {} {}", call.method, call.name, call.range.as_deref().unwrap_or(""));
        self.requests.push(line.trim_end().to_owned());
        let at = self.faults.iter().position(|(start, _)| line.starts_with(start))?;
        Some(self.faults.remove(at).1)
    }

    /// The status, the headers and the body of the answer.
    fn carry_out(&mut self, call: Call) -> (u16, String, Vec<u8>) {
        let found = self.objects.get(&call.name);
        match (&*call.method, found) {
            ("GET", _) if call.name == "?" => (200, String::new(), self.listing().into()),
            ("GET", None) => (404, String::new(), s3_error("NoSuchKey").into()),
            ("GET", Some((bytes, tag))) => {
                let Some(range) = &call.range else {
                    return (200, format!("etag: {tag}\r\n"), bytes.clone());
                };
                let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
                let headers = format!("content-range: bytes {first}-{last}/{}\r\n", bytes.len());
                (206, headers, bytes[first.parse().unwrap()..=last.parse().unwrap()].to_vec())
            }
            ("PUT", _) => {
                let is_stale = call.if_match.is_some_and(|tag| found.is_none_or(|it| it.1 != tag));
                let is_taken = call.if_absent && found.is_some();
                if (is_stale && self.ignores != "If-Match")
                    || (is_taken && self.ignores != "If-None-Match")
                {
                    return (412, String::new(), s3_error("PreconditionFailed").into());
                }
                self.writes += 1;
                let tag = format!("\"{}\"", self.writes);
                self.objects.insert(call.name, (call.body, tag.clone()));
                (200, format!("etag: {tag}\r\n"), Vec::new())
            }
            ("DELETE", _) => {
                self.objects.remove(&call.name);
                (204, String::new(), Vec::new())
            }
            (method, _) => panic!("the storage has no use for {method}"),
        }
    }

    fn listing(&self) -> String {
        let mut text = String::from("<ListBucketResult>");
        for (name, (bytes, _)) in self.objects.iter().filter(|it| it.0.starts_with("blobs/")) {
            text += &format!(
                "<Contents><Key>world/{name}</Key><Size>{}</Size>\
                 <LastModified>2027-01-02T10:00:00Z</LastModified></Contents>",
                bytes.len()
            );
        }
        text + "</ListBucketResult>"
    }
}
