//! The little of HTTP/1.1 that one page needs: one `GET` on each connection.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
/// The time-out for reading a request, and for each write.
pub(super) const TIMEOUT: Duration = Duration::from_secs(2);

/// The page may load and reach nothing but its own server, and may turn no text into markup.
const SECURITY_HEADERS: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: no-store\r\n\
    Connection: close\r\n";

/// An HTTP status with its reason, such as `404 Not Found`, and a message for the user.
#[derive(Debug)]
pub(super) struct HttpError(pub(super) &'static str, pub(super) &'static str);

const MALFORMED: HttpError = HttpError("400 Bad Request", "this is not an HTTP request");
const TOO_LONG: HttpError = HttpError(
    "431 Request Header Fields Too Large",
    "a request can have at most 16 KiB, in 64 headers",
);

impl HttpError {
    pub(super) fn status(&self) -> u16 {
        self.0[..3].parse().unwrap_or_default()
    }

    pub(super) fn send(&self, stream: &mut TcpStream) -> io::Result<()> {
        let headers = match self.status() {
            401 => "WWW-Authenticate: Bearer\r\n",
            405 => "Allow: GET\r\n",
            _ => "",
        };
        let words = format!("{}\n", self.1);
        respond(stream, self.0, headers, "text/plain", &words)
    }
}

pub(super) struct RequestHead {
    pub(super) path: String,
    pub(super) query: String,
    headers: Vec<(String, String)>,
}

impl RequestHead {
    pub(super) fn read(stream: &mut TcpStream) -> Result<Self, HttpError> {
        let late = HttpError("408 Request Timeout", "the request did not arrive in time");
        let (began, mut bytes, mut buffer) = (Instant::now(), Vec::new(), [0; 2048]);
        while !bytes.windows(3).any(|end| end == b"\n\r\n") && bytes.len() <= MAX_HEAD_BYTES {
            let left = TIMEOUT.saturating_sub(began.elapsed());
            let read = stream.set_read_timeout(Some(left));
            match read.and_then(|()| stream.read(&mut buffer)) {
                Ok(0) => break,
                Ok(length) => bytes.extend(&buffer[..length]),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(_) => return Err(late),
            }
        }
        Self::parse(&bytes)
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, HttpError> {
        if bytes.len() > MAX_HEAD_BYTES {
            return Err(TOO_LONG);
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(bytes) {
            Ok(httparse::Status::Complete(_)) => {}
            Err(httparse::Error::TooManyHeaders) => return Err(TOO_LONG),
            _ => return Err(MALFORMED),
        }
        if request.method != Some("GET") {
            return Err(HttpError("405 Method Not Allowed", "only GET is served"));
        }
        let target = request.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = request.headers.iter().map(|header| {
            let value = String::from_utf8_lossy(header.value);
            (header.name.to_ascii_lowercase(), value.trim().to_owned())
        });
        Ok(Self {
            path: path.to_owned(),
            query: query.to_owned(),
            headers: headers.collect(),
        })
    }

    /// The value of each header of this name, which is in lower case.
    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.headers.iter().filter(move |(key, _)| key == name);
        named.map(|(_, value)| value.as_str())
    }

    /// The value of a header that is there exactly once.
    pub(super) fn only<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let mut values = self.all(name);
        values.next().filter(|_| values.next().is_none())
    }
}

/// `headers` are whole lines.
pub(super) fn respond(
    stream: &mut TcpStream,
    status: &str,
    headers: &str,
    kind: &str,
    body: &str,
) -> io::Result<()> {
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status}\r\n{SECURITY_HEADERS}{headers}Content-Type: {kind}; charset=utf-8\r\n\
         Content-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(response.as_bytes())
}
