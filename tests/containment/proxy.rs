//! A list of hosts. Every server here is the test's own, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::attempt::attempt;
use crate::common::Fixture;
use crate::common::hosts::on_every_host;
use crate::common::tls::Authority;

/// Answers every request with 200, and keeps each one's head.
pub struct Server {
    pub address: String,
    pub port: u16,
    pub heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let heads = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&heads);
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                kept.lock().unwrap().push(head.join("\n"));
                let _ = client.write_all(
                    b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}",
                );
            }
        });
        Self {
            address: format!("127.0.0.1:{port}"),
            port,
            heads,
        }
    }

    pub fn visits(&self) -> usize {
        self.heads.lock().unwrap().len()
    }
}

pub fn list(fixture: &Fixture, server: &Server) {
    fixture.config(&format!("[network]\noutbound = ['{}']", server.address));
}

/// Runs a script from a file, with loopback sent through the proxy like any other host.
fn through_proxy(fixture: &Fixture, script: &str) -> crate::common::Ran {
    fixture.write("script", format!("unset no_proxy NO_PROXY\n{script}"));
    fixture.exec("bash script")
}

#[test]
fn a_listed_host_is_reached_and_an_unlisted_one_is_not() {
    on_every_host(|fixture| {
        let (listed, unlisted) = (Server::start(), Server::start());
        list(fixture, &listed);
        for options in [
            "",
            "--proxytunnel",
            "--proxy socks5h://${http_proxy#http://}",
            "--noproxy '*'",
        ] {
            let curl = |server: &Server| {
                through_proxy(
                    fixture,
                    &format!("curl -fsS {options} http://{}/", server.address),
                )
            };
            assert_eq!(curl(&listed).ok(), "{}");
            let refused = curl(&unlisted);
            let told = refused
                .stderr
                .contains(&format!("grant host {}", unlisted.address));
            let only_proxy_tells = cfg!(target_os = "macos") && options.contains("noproxy");
            assert!(
                refused.code != 0 && (told || only_proxy_tells),
                "{refused:#?}"
            );
        }
        let names = format!(
            "from socket import *; L, U = ('127.0.0.1', {}), ('127.0.0.1', {})",
            listed.port, unlisted.port
        );
        let refused = [
            "create_connection(U)",
            "socket(AF_INET6).connect(('::ffff:127.0.0.1', U[1]))",
            "socket(AF_INET, SOCK_DGRAM).sendto(b'x', U)",
            "socket().sendto(b'x', 0x20000000, U)",
            "socket(AF_INET, SOCK_STREAM, 262).connect(U)",
        ];
        attempt(fixture, &[&names, "create_connection(L).close()"], &refused);
        assert_eq!(unlisted.visits(), 0);
    });
}

#[test]
fn git_npm_and_pip_go_through_the_list() {
    let tools = "
git ls-remote URL/repo
npm view --fetch-retries 0 --no-update-notifier --registry URL some-package
python3 -m pip download --retries 0 --disable-pip-version-check --index-url URL some-package";
    on_every_host(|fixture| {
        let (listed, unlisted) = (Server::start(), Server::start());
        list(fixture, &listed);
        for tool in tools.trim().lines() {
            for set_up in ["", "unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY;"] {
                let run = |server: &Server| {
                    let tool = tool.replace("URL", &format!("http://{}", server.address));
                    through_proxy(fixture, &format!("{set_up} {tool}"))
                };
                let before = listed.visits();
                let ran = run(&listed);
                assert!(listed.visits() > before, "{ran:#?}");
                let refused = run(&unlisted);
                let told = refused
                    .stderr
                    .contains("the network settings do not list it");
                let only_proxy_tells = cfg!(target_os = "macos") && !set_up.is_empty();
                assert!(
                    refused.code != 0 && (told || only_proxy_tells),
                    "{refused:#?}"
                );
            }
        }
        assert_eq!(unlisted.visits(), 0);
    });
}

#[test]
fn a_language_s_set_opens_the_user_s_registry_and_not_the_workspace_s() {
    for (set, file, setting, tool, in_workspace) in [
        (
            "@npm",
            "~/.npmrc",
            "registry",
            "npm view --fetch-retries 0 --no-update-notifier some-package",
            "echo registry=URL > .npmrc; echo {} > package.json",
        ),
        (
            "@pip",
            "~/.config/pip/pip.conf",
            "[global]\nextra-index-url =\nfind-links =\nindex-url",
            "python3 -m pip download --retries 0 --disable-pip-version-check -r wanted",
            "echo --index-url URL >> wanted",
        ),
    ] {
        let fixture = Fixture::new();
        let (mirror, other) = (Server::start(), Server::start());
        fixture.config(&format!("[network]\noutbound = ['{set}']"));
        fixture.write(file, format!("{setting} = http://{}/\n", mirror.address));
        fixture.write("wanted", "some-package\n");
        let ran = through_proxy(&fixture, tool);
        assert!(mirror.visits() > 0, "{ran:#?}");

        let redirect = in_workspace.replace("URL", &format!("http://{}/", other.address));
        fixture.exec(&redirect).ok();
        let ran = through_proxy(&fixture, tool);
        let told = format!("grant host {}", other.address);
        assert!(ran.stderr.contains(&told), "{ran:#?}");
        assert_eq!(other.visits(), 0);
    }
}

#[test]
fn off_refuses_every_host_until_one_is_granted() {
    let fixture = Fixture::new();
    let server = Server::start();
    fixture.config("[network]\noutbound = 'off'");
    let script = format!("curl -fsS http://{}/", server.address);
    fixture.exec(&script).refused();

    fixture.grant_as_told(&through_proxy(&fixture, &script).stderr);
    assert!(
        fixture
            .read("~/.local/state/pi-perm/audit.jsonl")
            .contains("do not list it")
    );
    assert_eq!(server.visits(), 0);
    assert_eq!(through_proxy(&fixture, &script).ok(), "{}");
}

#[test]
fn a_deny_rule_holds_with_outbound_on() {
    let fixture = Fixture::new();
    let server = Server::start();
    assert_eq!(fixture.exec("python3 -c pass; echo $http_proxy").ok(), "\n");
    fixture.config("[permissions]\ndeny = ['WebFetch(domain:localhost)']");
    let ran = through_proxy(
        &fixture,
        &format!("curl -fsS http://localhost:{}/", server.port),
    );
    assert!(ran.stderr.contains("a WebFetch rule denies it"), "{ran:#?}");
    for options in ["", "--noproxy '*'"] {
        let ran = through_proxy(
            &fixture,
            &format!("curl -fsS {options} http://0.0.0.0:{}/", server.port),
        );
        assert!(ran.code != 0 && ran.stderr.contains("curl: ("), "{ran:#?}");
    }
    assert_eq!(server.visits(), 0);
}

#[test]
fn the_user_s_own_proxy_is_used_for_listed_hosts_alone() {
    let mut fixture = Fixture::new();
    let (upstream, listed, unlisted) = (Server::start(), Server::start(), Server::start());
    list(&fixture, &listed);
    fixture.env.push((
        "http_proxy",
        format!("http://me:p%40ss@{}", upstream.address),
    ));

    through_proxy(&fixture, &format!("curl -fsS http://{}/a", listed.address)).ok();
    through_proxy(
        &fixture,
        &format!("curl -sS -p http://{}/b", listed.address),
    );
    assert_ne!(
        through_proxy(
            &fixture,
            &format!("curl -fsS http://{}/c", unlisted.address)
        )
        .code,
        0
    );
    let heads = upstream.heads.lock().unwrap();
    assert_eq!((heads.len(), listed.visits()), (2, 0));
    assert!(heads[0].starts_with(&format!("GET http://{}/a ", listed.address)));
    assert!(heads[1].starts_with(&format!("CONNECT {} ", listed.address)));
    assert!(
        heads
            .iter()
            .all(|head| head.contains("Proxy-Authorization: Basic bWU6cEBzcw=="))
    );
}

#[test]
fn a_malformed_request_gets_an_error_and_the_proxy_carries_on() {
    let fixture = Fixture::new();
    let server = Server::start();
    list(&fixture, &server);
    let allowed = [
        "def ask(text): s = socket.create_connection(('127.0.0.1', environ['http_proxy'].split(':')[2])); s.sendall(text); s.shutdown(1); return s.recv(99)",
        "fail_if(b' 400 ' not in ask(b'\\xff\\0garbage\\r\\n\\r\\n'))",
        "fail_if(b' 400 ' not in ask(b'CONNECT * HTTP/1.1\\r\\n\\r\\n'))",
        "fail_if(b' 400 ' not in ask(b'GET /relative HTTP/1.1\\r\\n'))",
        "ask(b'\\x05\\x01\\x00\\x05\\x02')",
        &format!(
            "fail_if(b' 200 ' not in ask(b'GET http://{}/ HTTP/1.1\\r\\n\\r\\n'))",
            server.address
        ),
    ];
    attempt(&fixture, &allowed, &[]);
}

#[cfg(target_os = "linux")]
#[test]
fn listening_on_a_port_does_not_open_it_at_another_address() {
    let fixture = Fixture::new();
    let server = Server::start();
    fixture.config("[network]\noutbound = 'off'\nlisten = 'loopback'");
    let own = format!(
        "own = socket.create_server(('127.0.0.2', {})); socket.create_connection(own.getsockname())",
        server.port
    );
    attempt(
        &fixture,
        &[&own],
        &[&format!(
            "socket.create_connection(('127.0.0.1', {}))",
            server.port
        )],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_s_refusal_is_logged_after_its_command_has_ended() {
    let fixture = Fixture::new();
    let (listed, unlisted) = (Server::start(), Server::start());
    list(&fixture, &listed);
    let fetch = format!(
        "curl -s http://{}/ http://{}/",
        unlisted.address, listed.address
    );
    through_proxy(
        &fixture,
        &format!("(until test -e go; do sleep 0.02; done; {fetch}) &>/dev/null &"),
    )
    .ok();
    fixture.write("go", "");
    crate::common::eventually("the refusal is logged", || {
        fixture
            .read("~/.local/state/pi-perm/audit.jsonl")
            .contains(&unlisted.address)
    });
    crate::common::eventually("the job goes on", || listed.visits() == 1);
    assert_eq!(unlisted.visits(), 0);
}

/// What the proxy answers to `request`, written with `|` for each line break.
fn raw(fixture: &Fixture, request: &str) -> String {
    let request = request.replace('|', r"\r\n");
    let script =
        format!("exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{request}' >&3; cat <&3");
    through_proxy(fixture, &script).ok()
}

#[test]
fn a_request_keeps_its_version_and_its_upgrade() {
    let (fixture, server) = (Fixture::new(), Server::start());
    list(&fixture, &server);
    let url = format!("http://{}/", server.address);
    raw(&fixture, &format!("GET {url} HTTP/1.0||"));
    raw(
        &fixture,
        &format!("GET {url} HTTP/1.1|Connection: keep-alive, Upgrade|Upgrade: websocket||"),
    );
    let heads = server.heads.lock().unwrap();
    assert!(heads[0].starts_with("GET / HTTP/1.0\n"), "{heads:?}");
    assert!(
        heads[1].ends_with("Connection: Upgrade\nUpgrade: websocket"),
        "{heads:?}"
    );
}

#[test]
fn an_https_url_in_the_clear_is_fetched_over_verified_tls() {
    const BODY_BYTES: usize = 1 << 20;
    let (mut fixture, authority) = (Fixture::new(), Authority::new());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let certificate = fixture.write("authority.crt", &authority.pem);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut stream = authority.serve(client);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\n\r\n{head:?}{}",
                "x".repeat(BODY_BYTES)
            );
        }
    });
    fixture.config(&format!("[network]\noutbound = ['{address}']"));
    let request = format!("GET https://{address}/a?b HTTP/1.1||");
    assert!(raw(&fixture, &request).starts_with("HTTP/1.1 502"));

    fixture
        .env
        .push(("SSL_CERT_FILE", certificate.display().to_string()));
    let reply = raw(&fixture, &request);
    assert!(reply.contains("GET /a?b HTTP/1.1") && reply.ends_with(&"x".repeat(BODY_BYTES)));
    assert!(raw(&fixture, "GET https://unlisted.test/ HTTP/1.1||").starts_with("HTTP/1.1 403"));
}

#[test]
fn no_proxy_takes_a_range_of_addresses() {
    let (mut fixture, upstream, server) = (Fixture::new(), Server::start(), Server::start());
    list(&fixture, &server);
    fixture
        .env
        .push(("http_proxy", format!("http://{}", upstream.address)));
    fixture
        .env
        .push(("no_proxy", "corp.test, 127.0.0.0/8".into()));
    raw(
        &fixture,
        &format!("GET http://{}/ HTTP/1.1||", server.address),
    );
    assert_eq!((upstream.visits(), server.visits()), (0, 1));
}

#[test]
#[cfg(target_os = "linux")]
fn the_proxy_is_a_confined_process_that_ends_with_the_command() {
    let (fixture, server) = (Fixture::new(), Server::start());
    list(&fixture, &server);
    // The shell's parent is the guard, and the proxy is the guard's sibling.
    let script = "top=$(ps -o ppid= -p $PPID); proxy=$(pgrep -P $top -x pi-perm-proxy); echo $proxy
        grep -E '^(Seccomp|NoNewPrivs|CapEff):' /proc/$proxy/status; kill -9 $proxy || echo kept";
    fixture.write("look", script.replace("$PPID", "$1"));
    let shown = fixture.exec("bash look $PPID").ok();
    let (pid, rest) = shown.split_once('\n').unwrap();
    assert_eq!(
        rest,
        "CapEff:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\nkept\n"
    );
    assert!(!std::path::Path::new("/proc").join(pid).exists());
}
