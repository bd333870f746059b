//! Reading what a client asks of the proxy, and wording the answer.

use std::io::{self, BufRead, Read, Write};
use std::net::IpAddr;

use ureq::http::Uri;

use crate::policy::access::hosts::Endpoint;

const MOST_HEAD_BYTES: u64 = 64 << 10;
const MOST_HEADERS: usize = 128;
const SOCKS: u8 = 5;

#[derive(Debug)]
pub struct Request {
    pub target: Endpoint,
    pub port: u16,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Socks,
    Connect,
    Plain(Plain),
}

/// A request that names its URL, which is the proxy's to send on.
#[derive(Debug)]
pub struct Plain {
    method: String,
    authority: String,
    path: String,
    /// The digit after `HTTP/1.`. A server would answer 1.1 in chunks that a 1.0 client cannot read.
    version: u8,
    pub is_https: bool,
    /// Whether it asks to switch protocols, as a WebSocket does.
    upgrades: bool,
    /// The header lines that are passed on.
    headers: Vec<u8>,
    /// Of the body. `None` if it comes in chunks.
    pub length: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("pi-perm refused {0}")]
    Refused(String),
    #[error("pi-perm could not connect: {0}")]
    Unreachable(#[from] io::Error),
}

impl Request {
    /// `None` if the request was malformed, in which case the client has been told so.
    pub fn read(input: &mut impl BufRead, mut output: impl Write) -> io::Result<Option<Self>> {
        let (request, complaint) = match input.fill_buf()?.first() {
            Some(&SOCKS) => (read_socks(input, &mut output)?, socks_reply(7)),
            _ => (
                parse_http(&read_head(input)?),
                http_reply("400 Bad Request", "not a proxy request"),
            ),
        };
        if request.is_none() {
            output.write_all(&complaint)?;
        }
        Ok(request)
    }

    pub fn answer(&self, outcome: Result<(), &Failure>) -> Vec<u8> {
        match (&self.kind, outcome) {
            (Kind::Socks, Ok(())) => socks_reply(0),
            (Kind::Socks, Err(Failure::Refused(_))) => socks_reply(2),
            (Kind::Socks, Err(Failure::Unreachable(_))) => socks_reply(4),
            (Kind::Connect, Ok(())) => b"HTTP/1.1 200 Connection established\r\n\r\n".into(),
            (Kind::Plain(_), Ok(())) => Vec::new(),
            (_, Err(why @ Failure::Refused(_))) => http_reply("403 Forbidden", &why.to_string()),
            (_, Err(why)) => http_reply("502 Bad Gateway", &why.to_string()),
        }
    }

    fn new(target: Endpoint, kind: Kind) -> Option<Self> {
        let port = target.port.filter(|_| !target.host.contains('*'))?;
        Some(Self { target, port, kind })
    }
}

impl Plain {
    /// Whether it is known where the client's bytes end, so that another proxy can be given them.
    pub fn is_one_message(&self) -> bool {
        self.length.is_some() && !self.is_https && !self.upgrades
    }

    /// The head for the host itself, or for another proxy with these extra header lines.
    pub fn head(&self, for_proxy: Option<&str>) -> Vec<u8> {
        let Self {
            method,
            authority,
            path,
            version,
            ..
        } = self;
        let origin = for_proxy
            .map(|_| format!("http://{authority}"))
            .unwrap_or_default();
        let extra = for_proxy.unwrap_or_default();
        let connection = if self.upgrades { "Upgrade" } else { "close" };
        let start = format!(
            "{method} {origin}{path} HTTP/1.{version}\r\nHost: {authority}\r\nConnection: {connection}\r\n{extra}"
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

/// The lines up to the first empty one, and not a byte more.
pub fn read_head(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut input, mut head) = (input.take(MOST_HEAD_BYTES), Vec::new());
    while !(head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n"))
        && input.read_until(b'\n', &mut head)? > 0
    {}
    Ok(head)
}

fn parse_http(head: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed
        .parse(head)
        .ok()
        .filter(httparse::Status::is_complete)?;
    let (method, url) = (parsed.method?, parsed.path?);
    if method == "CONNECT" {
        return Request::new(Endpoint::parse(url)?, Kind::Connect);
    }
    let url = url.parse::<Uri>().ok()?;
    let (is_https, usual_port) = match url.scheme_str()? {
        "http" | "ws" => (false, 80),
        "https" | "wss" => (true, 443),
        _ => return None,
    };
    let authority = url.authority()?.as_str().rsplit('@').next()?;
    let mut target = Endpoint::parse(authority)?;
    target.port = target.port.or(Some(usual_port));

    let (mut kept, mut lengths) = (Vec::new(), Vec::new());
    for header in parsed.headers.iter() {
        match header.name.to_ascii_lowercase().as_str() {
            "host" | "connection" | "keep-alive" | "proxy-connection" | "proxy-authorization" => {
                continue;
            }
            "content-length" => {
                // Rust would take `+1` for a number, and the next server might not.
                let digits = str::from_utf8(header.value).ok();
                lengths.push(Some(digits.filter(|d| !d.starts_with('+'))?.parse().ok()?));
            }
            "transfer-encoding" => lengths.push(None),
            _ => {}
        }
        kept.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    let values = |name: &str| {
        let named = parsed
            .headers
            .iter()
            .filter(|it| it.name.eq_ignore_ascii_case(name));
        String::from_iter(named.map(|it| String::from_utf8_lossy(it.value))).to_ascii_lowercase()
    };
    let plain = Plain {
        version: parsed.version?,
        is_https,
        upgrades: values("connection").contains("upgrade") && !values("upgrade").is_empty(),
        method: method.to_owned(),
        authority: authority.to_owned(),
        path: match url.query() {
            Some(query) => format!("{}?{query}", url.path()),
            None => url.path().to_owned(),
        },
        headers: kept,
        length: match lengths[..] {
            [] => Some(0),
            [length] => length,
            // The next server might believe the other one.
            _ => return None,
        },
    };
    Request::new(target, Kind::Plain(plain))
}

fn read_socks(input: &mut impl Read, output: &mut impl Write) -> io::Result<Option<Request>> {
    const NO_LOGIN: u8 = 0;
    const CONNECT: u8 = 1;
    let [_version] = take(input)?;
    if !take_counted(input)?.contains(&NO_LOGIN) {
        output.write_all(&[SOCKS, 0xff])?;
        return Ok(None);
    }
    output.write_all(&[SOCKS, NO_LOGIN])?;
    let [SOCKS, CONNECT, _, form] = take(input)? else {
        return Ok(None);
    };
    let host = match form {
        1 => IpAddr::from(take::<4>(input)?).to_string(),
        3 => String::from_utf8_lossy(&take_counted(input)?).into_owned(),
        4 => IpAddr::from(take::<16>(input)?).to_string(),
        _ => return Ok(None),
    };
    let port = Some(u16::from_be_bytes(take(input)?));
    let target = Endpoint::parse(&host).filter(|target| target.port.is_none());
    Ok(target.and_then(|target| Request::new(Endpoint { port, ..target }, Kind::Socks)))
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn take_counted(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let [count] = take(input)?;
    let mut bytes = vec![0; count.into()];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn socks_reply(code: u8) -> Vec<u8> {
    vec![SOCKS, code, 0, 1, 0, 0, 0, 0, 0, 0]
}

fn http_reply(status: &str, text: &str) -> Vec<u8> {
    let length = text.len() + 1;
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{text}\n")
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALID: [&[u8]; 3] = [
        b"CONNECT a.test:443 HTTP/1.1\r\nHost: b.test\r\n\r\n",
        b"POST http://me@a.test/x?y HTTP/1.1\r\nHost: b.test\r\nContent-Length: 2\r\n\r\nhi",
        b"\x05\x01\x00\x05\x01\x00\x03\x06a.test\x01\xbb",
    ];

    fn read(mut bytes: &[u8]) -> Option<Request> {
        Request::read(&mut bytes, io::sink()).ok()?
    }

    #[test]
    fn the_target_is_the_one_in_the_request_line() {
        let targets = VALID.map(|bytes| read(bytes).unwrap().target.to_string());
        assert_eq!(targets, ["a.test:443", "a.test:80", "a.test:443"]);
        let Kind::Plain(plain) = read(VALID[1]).unwrap().kind else {
            panic!()
        };
        let head =
            "POST /x?y HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nContent-Length: 2\r\n\r\n";
        assert_eq!(String::from_utf8(plain.head(None)).unwrap(), head);
    }

    #[test]
    fn a_query_without_a_path_gets_one() {
        let request = read(b"GET http://a.test?@b.test HTTP/1.1\r\n\r\n").unwrap();
        let Kind::Plain(plain) = request.kind else {
            panic!()
        };
        assert!(
            plain
                .head(Some(""))
                .starts_with(b"GET http://a.test/?@b.test ")
        );
    }

    #[test]
    fn a_length_with_a_sign_is_refused() {
        assert!(read(b"PUT http://a.test/ HTTP/1.1\r\nContent-Length: +1\r\n\r\nx").is_none());
    }
}
