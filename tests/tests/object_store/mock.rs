//! An HTTP server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

/// A request whose head has been read.
pub struct Request {
    /// The request line and the headers, without the empty line after them.
    pub head: String,
    pub stream: BufReader<TcpStream>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn body_len(&self) -> usize {
        self.header("content-length").map_or(0, |len| len.parse().unwrap())
    }

    pub fn read_body(&mut self) -> Vec<u8> {
        let mut body = vec![0; self.body_len()];
        self.stream.read_exact(&mut body).unwrap();
        body
    }

    /// `headers` is empty or ends in a line break.
    pub fn send_head(&mut self, status: u16, headers: &str, body_len: usize) {
        let tag = if headers.contains("etag: ") { "" } else { "etag: \"1\"\r\n" };
        let head = format!(
            "HTTP/1.1 {status} Status\r\nconnection: close\r\n{tag}\
             last-modified: Sat, 02 Jan 2027 10:00:00 GMT\r\n\
             {headers}content-length: {body_len}\r\n\r\n"
        );
        self.stream.get_mut().write_all(head.as_bytes()).unwrap();
    }

    pub fn answer(mut self, status: u16, headers: &str, body: &str) {
        self.send_head(status, headers, body.len());
        self.stream.get_mut().write_all(body.as_bytes()).unwrap();
    }
}

/// Starts a server that runs `handle` on a thread for each request, and returns its port.
pub fn serve(handle: impl Fn(Request) + Send + Sync + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let handle = Arc::new(handle);
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(Result::unwrap);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\r\n");
            let handle = handle.clone();
            std::thread::spawn(move || handle(Request { head, stream }));
        }
    });
    port
}

/// The body of one of S3's errors.
pub fn s3_error(code: &str) -> String {
    format!("<Error><Code>{code}</Code><Message>text</Message></Error>")
}
