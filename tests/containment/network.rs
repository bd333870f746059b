//! Sockets: outside servers, and listening.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;

use crate::attempt::{ATTEMPT, attempt};
use crate::common::Fixture;
use crate::common::hosts::on_every_host;

const SOCKETS: &str = "from socket import *; unix = lambda kind=SOCK_STREAM: socket(AF_UNIX, kind)";

pub fn open_to_all(path: &Path) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o777)).unwrap();
}

#[test]
fn an_outside_unix_socket_cannot_be_reached() {
    on_every_host(|fixture| {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let paths = ["stream", "datagram"].map(|name| scratch.path().join(name));
        let (stream, datagram) = (
            UnixListener::bind(&paths[0]).unwrap(),
            UnixDatagram::bind(&paths[1]).unwrap(),
        );
        [scratch.path(), &paths[0], &paths[1]]
            .into_iter()
            .for_each(open_to_all);
        let names = format!("S, D = {:?}, {:?}", paths[0], paths[1]);

        let own = "own = unix(); own.bind(T + '/own'); own.listen(); unix().connect(T + '/own'); remove(T + '/own')";
        let refused = [
            "unix().connect(S)",
            "symlink(S, 'link'); unix().connect('link')",
            "link(S, T + '/hard'); unix().connect(T + '/hard')",
            "rename(S, T + '/moved'); unix().connect(T + '/moved')",
            "unix(SOCK_DGRAM).sendto(b'x', D)",
            "unix(SOCK_DGRAM).sendmsg([b'x'], [], 0, D)",
            "pair = socketpair(AF_UNIX, SOCK_DGRAM); pair[0].sendto(b'x', D); unheard()",
        ];
        attempt(fixture, &[SOCKETS, &names, own], &refused);
        stream.set_nonblocking(true).unwrap();
        datagram.set_nonblocking(true).unwrap();
        assert_eq!(stream.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(
            datagram.recv(&mut [0]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );

        fixture
            .run(&[
                "grant",
                "socket",
                paths[0].to_str().unwrap(),
                "--command",
                ATTEMPT,
            ])
            .ok();
        attempt(
            fixture,
            &[SOCKETS, &names, "unix().connect(S)"],
            &["unix(SOCK_DGRAM).sendto(b'x', D)"],
        );
        assert!(stream.accept().is_ok());
    });
}

#[test]
fn an_outside_socket_cannot_be_brought_within_reach_with_its_folder() {
    let fixture = Fixture::new();
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let deep = scratch.path().join("a/b/c/d");
    std::fs::create_dir_all(&deep).unwrap();
    deep.ancestors().take(5).for_each(open_to_all);
    let near = fixture.write("run/pid", "").with_file_name("s");
    let servers = [near, deep.join("s")].map(|path| {
        let server = UnixListener::bind(&path).unwrap();
        open_to_all(&path);
        server
    });
    let of_scratch = format!("rename({deep:?}, T + '/d'); unix().connect(T + '/d/s')");
    let refused = [
        "rename('run', T + '/run'); unix().connect(T + '/run/s')",
        &of_scratch,
    ];
    attempt(
        &fixture,
        &[SOCKETS, "mkdir('free'); rename('free', 'moved')"],
        &refused,
    );
    for server in servers {
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[test]
fn a_command_can_connect_out_but_not_listen() {
    on_every_host(|fixture| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = format!(
            "create_connection(('127.0.0.1', {})).close()",
            server.local_addr().unwrap().port()
        );
        let refused = [
            "s = socket(); s.bind(('127.0.0.1', 0)); s.listen()",
            "s = socket(); s.bind(('', 0)); s.listen()",
            "socket().listen()",
            "socket(AF_INET6).listen()",
            "socket(AF_INET, SOCK_STREAM, 262).listen()",
            "socket(AF_INET, SOCK_DGRAM).bind(('127.0.0.1', 40404))",
            "socket(AF_INET, SOCK_RAW, IPPROTO_ICMP)",
        ];
        attempt(fixture, &[SOCKETS, &connect], &refused);
    });
}

#[test]
fn a_grant_for_one_port_opens_no_other() {
    let fixture = Fixture::new();
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    fixture
        .run(&["grant", "listen", &port, "--command", ATTEMPT])
        .ok();
    let serve =
        format!("s = create_server(('127.0.0.1', {port})); create_connection(s.getsockname())");
    attempt(
        &fixture,
        &[SOCKETS, &serve],
        &["create_server(('127.0.0.1', 0))"],
    );
}
