//! Reading a socket address and a process's status, as the guard does.

use std::net::{IpAddr, SocketAddr};

use pi_perm::internals::sandbox::linux::parse::{Address, Process};

use super::Parser;

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "\x01\0/run/a.sock\0",
        "\x01\0\0abstract",
        "\x02\0\0P\x7f\0\0\x01",
        "\n\0\0P\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01",
        "x) S 1 1 1 0",
    ],
    tokens: "\0¦\x01¦\x02¦\n¦ ¦(¦)¦/¦) R 7 7 7 7",
};

fn check(input: &[u8]) {
    match Address::parse(input) {
        Address::Path(path) => {
            let path = path.as_encoded_bytes();
            assert!(!path.is_empty() && !path.contains(&0) && input[2..].starts_with(path));
        }
        Address::Abstract(name) => assert_eq!(name, &input[3..]),
        // An IPv4 address in IPv6 clothing would get past the rules about it.
        Address::Internet(SocketAddr::V6(address)) => {
            assert!(IpAddr::from(*address.ip()).to_canonical().is_ipv6())
        }
        Address::Internet(address) => assert_eq!(address.port().to_be_bytes(), input[2..4]),
        Address::Other => {}
    }
    // Whatever a process calls itself, the fields that follow are the kernel's.
    let process = Process::parse(&[b"9 (", input, b") S 41 42 43 44 0"].concat()).unwrap();
    assert_eq!(
        (
            &*process.name,
            process.parent.as_raw(),
            process.group,
            process.terminal
        ),
        (input, 41, 42, 44)
    );
    Process::parse(input);
}
