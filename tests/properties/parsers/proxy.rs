//! Reading a request to the proxy.

use std::io;
use std::net::IpAddr;

use pi_perm::internals::policy::access::hosts::Endpoint;
use pi_perm::internals::sandbox::proxy::request::{Kind, Plain, Request};

use super::Parser;

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "CONNECT a.test:443 HTTP/1.1\r\nHost: b.test\r\n\r\n",
        "CONNECT [::1]:22 HTTP/1.0\n\n",
        "POST http://me@a.test/x?y HTTP/1.1\r\nHost: b.test\r\nContent-Length: 2\r\n\r\nhi",
        "GET http://A.test.:8080 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "\x05\x01\x00\x05\x01\x00\x03\x06a.test\x01\x50",
        "\x05\x01\x00\x05\x01\x00\x01\x7f\x00\x00\x01\x00\x50",
    ],
    tokens: " ¦\t¦\r¦\n¦\r\n¦\0¦@¦:¦/¦\\¦?¦#¦[¦]¦*¦.¦+¦%2e¦0¦é¦b.test¦\r\nHost: c.test¦\r\nContent-Length: +1",
};

fn read(mut bytes: &[u8]) -> Option<Request> {
    Request::read(&mut bytes, io::sink()).ok()?
}

fn check(input: &[u8]) {
    let Some(Request { target, port, kind }) = read(input) else {
        return;
    };
    // The target is checked, looked up, logged and named to another proxy: all must mean one host.
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
    let is_address = target.host.parse::<IpAddr>().is_ok();
    assert!(
        is_address || target.host.chars().all(is_plain),
        "{target:?}"
    );
    assert_eq!(target.port, Some(port));
    assert_eq!(Endpoint::parse(&target.to_string()).as_ref(), Some(&target));
    let asked = String::from_utf8_lossy(input).to_ascii_lowercase();
    assert!(is_address || asked.contains(&target.host), "{target:?}");
    if let Kind::Plain(plain) = kind {
        what_is_passed_on_is_one_request_for_the_target(&plain, &target);
    }
}

fn what_is_passed_on_is_one_request_for_the_target(plain: &Plain, target: &Endpoint) {
    for (head, start) in [(plain.head(None), "/"), (plain.head(Some("")), "http://")] {
        let shown = head.escape_ascii();
        let mut headers = [httparse::EMPTY_HEADER; 256];
        let mut passed = httparse::Request::new(&mut headers);
        assert_eq!(
            passed.parse(&head),
            Ok(httparse::Status::Complete(head.len())),
            "{shown}"
        );
        let values = |name: &str| {
            let named = passed
                .headers
                .iter()
                .filter(|h| h.name.eq_ignore_ascii_case(name));
            Vec::from_iter(named.map(|header| String::from_utf8_lossy(header.value)))
        };
        let [host] = &values("host")[..] else {
            panic!("{shown}");
        };
        let named = Endpoint::parse(host).unwrap();
        assert_eq!(
            (&named.host, named.port.or(Some(80))),
            (&target.host, target.port)
        );

        let url = passed.path.unwrap().strip_prefix(start);
        let path = url.and_then(|url| {
            if start == "/" {
                Some("/")
            } else {
                url.strip_prefix(&**host)
            }
        });
        assert!(path.is_some_and(|path| path.starts_with('/')), "{shown}");

        // Where the body ends, the next server would look for another request.
        let length = match (
            &values("content-length")[..],
            values("transfer-encoding").len(),
        ) {
            ([], 0) => Some(0),
            ([], 1) => None,
            ([digits], 0) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                digits.parse().ok()
            }
            _ => panic!("{shown}"),
        };
        assert_eq!(length, plain.length, "{shown}");
    }
}
