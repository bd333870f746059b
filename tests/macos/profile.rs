//! What the real binary prints for `profile --os macos`, as the model reads it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;

use pi_perm::internals::classify::Class;
use pi_perm::internals::policy::Permit;
use pi_perm::internals::policy::access::{KEYCHAIN, Op};

use crate::common::{Fixture, finish};
use crate::seatbelt::{Seatbelt, Target};
use crate::world::{self, printed};

fn granted(fixture: &Fixture, op: Op, path: &str) -> Seatbelt {
    let permit = Permit::for_path(op, &fixture.path(path));
    world::seatbelt(&world::sandbox(
        world::access(fixture),
        Class::Other,
        &[permit],
    ))
}

fn connects(seatbelt: &Seatbelt, host: &str, port: u16) -> bool {
    seatbelt.allows("network-outbound", &Target::tcp("remote", host, port))
}

fn looks_up(seatbelt: &Seatbelt, service: &str) -> bool {
    seatbelt.allows(
        "mach-lookup",
        &Target::word("global-name", &format!("com.apple.{service}")),
    )
}

#[test]
fn each_class_gets_its_own_box() {
    let fixture = Fixture::new();
    for (script, writes, network) in [
        ("ls", false, false),
        ("touch a", true, false),
        ("make", true, true),
    ] {
        let seatbelt = printed(&fixture, &[], script);
        assert!(seatbelt.reads(fixture.path("README")) && !seatbelt.reads(fixture.path("~/notes")));
        assert_eq!(seatbelt.writes(fixture.path("README")), writes, "{script}");
        assert_eq!(seatbelt.writes("/tmp/absent"), writes, "{script}");
        let links = seatbelt.allows("file-link", &Target::path(fixture.path("README")));
        assert_eq!(links, writes, "{script}");
        assert_eq!(connects(&seatbelt, "example.com", 443), network, "{script}");
        assert_eq!(looks_up(&seatbelt, "trustd.agent"), network, "{script}");
        assert!(looks_up(&seatbelt, "SystemConfiguration.configd"));
        assert!(seatbelt.writes("/dev/null") && seatbelt.writes("/var/tmp/sh-thd-17"));
    }
}

#[test]
fn a_macs_folders_are_known_on_any_system() {
    let fixture = Fixture::new();
    let seatbelt = printed(&fixture, &[], "make");
    for path in [
        "/System/Library/x",
        "/opt/homebrew/bin/git",
        "/Library/Developer/x",
        "/etc/hosts",
        "/bin/absent",
    ] {
        assert!(seatbelt.reads(path) && !seatbelt.writes(path), "{path}");
    }
    let open = printed(&fixture, &["--mode", "bypass"], "make");
    assert!(open.reads(fixture.path("~/Library/Logs/a")) && open.writes(fixture.path("~/notes")));
    for path in [
        "~/Library/Cookies/c",
        "~/Library/Application Support/Firefox/p",
        "/System/Volumes/Data/Users/a",
    ] {
        assert!(!open.reads(fixture.path(path)), "{path}");
    }
    assert!(!open.writes(fixture.path("~/Library/LaunchAgents/a.plist")));
    assert!(!open.moves(fixture.path("~/Library")));
}

#[test]
fn the_per_user_temp_folder_is_scratch_less_what_is_run_from_it() {
    let fixture = Fixture::new();
    let mut command = fixture.pi_perm(&["profile", "--os", "macos", "--", "make"]);
    let temp = match cfg!(target_os = "macos") {
        true => fixture
            .bash("getconf DARWIN_USER_TEMP_DIR")
            .ok()
            .trim()
            .to_owned(),
        false => "/var/folders/ab/cd/T/".to_owned(),
    };
    let seatbelt = Seatbelt::load(&finish(command.env("TMPDIR", &temp)).ok()).unwrap();
    assert!(seatbelt.writes(format!("{temp}tmp.XYZ")));
    assert!(
        !seatbelt.writes(format!("{temp}xcrun_db")) && !seatbelt.writes(format!("{temp}jiti/a"))
    );
    assert!(!seatbelt.writes(temp.replace("/T/", "/C/clang")));
}

#[test]
fn nothing_outside_can_be_made_to_act() {
    let seatbelt = printed(&Fixture::new(), &[], "make");
    for service in [
        "coreservices.launchservicesd",
        "coreservices.appleevents",
        "pasteboard.1",
        "securityd.xpc",
        "security.agent",
    ] {
        assert!(!looks_up(&seatbelt, service), "{service}");
    }
    let allows = |operation, filter, word| seatbelt.allows(operation, &Target::word(filter, word));
    assert!(allows("signal", "target", "same-sandbox") && !allows("signal", "target", "others"));
    assert!(allows("sysctl-read", "sysctl-name", "hw.ncpu"));
    assert!(!allows("sysctl-read", "sysctl-name", "kern.procargs2"));
    let terminal = Target::path("/dev/ttys001");
    assert!(
        seatbelt.allows("file-ioctl", &terminal) && !seatbelt.allows("file-read-data", &terminal)
    );
    assert!(!seatbelt.allows("file-ioctl", &terminal.with("ioctl-command", "2147578994")));
    assert!(!seatbelt.allows("file-read-metadata", &Target::path("/var/empty")));
}

#[test]
fn a_file_name_cannot_change_a_rule() {
    let mut fixture = Fixture::new();
    let hostile = "zq\"))(allow default);\\ [é]$(x)";
    let secret = fixture.write(&format!("~/{hostile}/a\n(allow default)/.env"), "x");
    fixture.workspace = fixture.path(&format!("~/{hostile}"));
    let text = fixture
        .run(&["profile", "--os", "macos", "--", "make"])
        .ok();
    assert!(text.lines().all(|line| line.starts_with("; -D")
        || !(line.contains("zq") || line.contains("(allow default"))));
    let seatbelt = Seatbelt::load(&text).unwrap();
    assert!(seatbelt.writes(fixture.path("a")) && !seatbelt.writes(fixture.path(".PI/a")));
    assert!(!seatbelt.reads(secret) && !seatbelt.reads(fixture.path("~/notes")));
}

#[test]
fn a_secret_cannot_be_given_another_name() {
    let fixture = Fixture::new();
    let secret = fixture.write("a/b/.env", "x");
    fixture.write("a/c/plain", "x");
    fs::hard_link(&secret, fixture.path("a/c/alias")).unwrap();
    fixture.write("~/dots/ssh/id", "x");
    symlink("dots/ssh", fixture.path("~/.ssh")).unwrap();
    let seatbelt = printed(&fixture, &["--mode", "bypass"], "make");
    for path in [
        "a/b/.env",
        "a/b",
        "a",
        "a/c/alias",
        "~/elsewhere/.env",
        "~/.ssh",
        "~/dots",
        "~/src",
        ".git",
    ] {
        assert!(!seatbelt.moves(fixture.path(path)), "{path}");
    }
    assert!(
        !seatbelt.reads(fixture.path("a/c/alias"))
            && !seatbelt.reads(fixture.path("~/dots/ssh/id"))
    );
    assert!(!seatbelt.allows("file-clone", &Target::path(fixture.path("a"))));
    assert!(
        seatbelt.moves(fixture.path("a/c/plain")) && seatbelt.writes(fixture.path("later/.env"))
    );
}

#[test]
fn a_new_file_with_a_secret_s_name_is_the_command_s_own() {
    let fixture = Fixture::new();
    let old = fixture.write("api/.env", "x");
    let seatbelt = printed(&fixture, &[], "cp .env.example .env && npm start");
    let new = fixture.path(".env");
    assert!(seatbelt.writes(&new) && seatbelt.reads(&new) && seatbelt.moves(&new));
    assert!(!seatbelt.writes(&old) && !seatbelt.reads(&old) && !seatbelt.moves(&old));
}

#[test]
fn a_link_to_a_secret_cannot_be_hidden_from_the_next_survey() {
    let fixture = Fixture::new();
    fixture.write("v1/prod", "x");
    fixture
        .bash("mkdir -p a/b && ln -s ../../v1/prod a/b/.env")
        .ok();
    let seatbelt = printed(&fixture, &[], "make");
    for operation in ["file-write-mode", "file-write-acl"] {
        let changes = |path| seatbelt.allows(operation, &Target::path(fixture.path(path)));
        assert!(!changes("a") && !changes("a/b") && changes("README"));
    }
    assert!(!seatbelt.moves(fixture.path("a/b/.env")));
}

#[test]
fn a_folder_stays_where_it_is_if_a_pattern_or_a_socket_depends_on_that() {
    let fixture = Fixture::new();
    fixture.config("permissions.deny = ['Edit(**/*.lock)']");
    for file in [
        "a/b/c.lock",
        "node_modules/p/c.lock",
        "run/deep/pid",
        "free/c",
    ] {
        fixture.write(file, "x");
    }
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let deep = scratch.path().canonicalize().unwrap().join("a/b/c/d");
    fs::create_dir_all(&deep).unwrap();
    let _servers =
        [fixture.path("run/deep/s"), deep.join("s")].map(|s| UnixListener::bind(s).unwrap());

    let seatbelt = printed(&fixture, &[], "mv a b");
    for folder in ["a", "a/b", "node_modules/p", "run", "run/deep"] {
        assert!(!seatbelt.moves(fixture.path(folder)), "{folder}");
    }
    assert!(!seatbelt.moves(deep) && seatbelt.moves(fixture.path("free")));
}

#[test]
fn an_unsurveyed_folder_moves_only_once_the_command_names_it() {
    let fixture = Fixture::new();
    fixture.write("~/old/a/file", "x");
    fixture.write("~/old/b/.env", "x");
    assert!(!printed(&fixture, &["--mode", "bypass"], "make").moves(fixture.path("~/old/a")));
    let named = printed(&fixture, &["--mode", "bypass"], "rm -r ~/old");
    assert!(named.moves(fixture.path("~/old/a")) && !named.moves(fixture.path("~/old/b")));
}

#[test]
fn a_granted_file_can_be_replaced_and_its_neighbours_cannot() {
    let fixture = Fixture::new();
    fixture.write("~/docs/a", "x");
    let seatbelt = granted(&fixture, Op::Write, "~/docs/a");
    assert!(
        seatbelt.writes(fixture.path("~/docs/.!482!a"))
            && seatbelt.moves(fixture.path("~/docs/.!482!a"))
    );
    assert!(
        seatbelt.writes(fixture.path("~/docs/a")) && !seatbelt.writes(fixture.path("~/docs/ab"))
    );
    assert!(!seatbelt.allows("file-link", &Target::path(fixture.path("~/docs/a"))));

    let seatbelt = granted(&fixture, Op::Write, ".git/config");
    for path in [".git/config", ".git/config.lock"].map(|path| fixture.path(path)) {
        assert!(seatbelt.writes(&path) && seatbelt.moves(&path));
        assert!(!seatbelt.allows("file-link", &Target::path(&path)));
    }
    assert!(!seatbelt.writes(fixture.path(".git/hooks/pre-commit")));
}

#[test]
fn the_keychain_comes_with_a_grant_on_its_file_alone() {
    let fixture = Fixture::new();
    let file = fixture.write(KEYCHAIN, "x");
    for (path, opens) in [(KEYCHAIN, true), ("~/Library", false)] {
        let seatbelt = granted(&fixture, Op::Read, path);
        assert_eq!(
            (looks_up(&seatbelt, "securityd.xpc"), seatbelt.reads(&file)),
            (opens, opens)
        );
    }
}

#[test]
fn a_list_of_hosts_leaves_only_the_proxy_and_listed_ports() {
    let fixture = Fixture::new();
    let resolver = Target::path("/var/run/mDNSResponder");
    assert!(printed(&fixture, &[], "make").allows("network-outbound", &resolver));

    fixture.config("[network]\noutbound = [\"example.com\", \"localhost:5432\"]");
    let seatbelt = printed(&fixture, &[], "make");
    let open =
        Vec::from_iter((1..=u16::MAX).filter(|port| connects(&seatbelt, "localhost", *port)));
    assert!(open.len() == 2 && open.contains(&5432), "{open:?}");
    assert!(
        !connects(&seatbelt, "example.com", 443) && !seatbelt.allows("network-outbound", &resolver)
    );
}

#[test]
fn listening_and_outside_sockets_are_off_until_configured() {
    let fixture = Fixture::new();
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let socket = scratch.path().canonicalize().unwrap().join("agent");
    let _server = UnixListener::bind(&socket).unwrap();
    let target = Target::path(&socket).of_type("SOCKET");
    let listens = |seatbelt: &Seatbelt, host| {
        seatbelt.allows("network-bind", &Target::tcp("local", host, 3000))
    };

    let seatbelt = printed(&fixture, &[], "make");
    assert!(!listens(&seatbelt, "localhost") && !seatbelt.allows("network-outbound", &target));
    assert!(
        !seatbelt.allows("file-write-unlink", &target) && !seatbelt.moves(socket.parent().unwrap())
    );

    fixture.config(&format!(
        "[network]\nlisten = \"loopback\"\nsockets = [{socket:?}]"
    ));
    let seatbelt = printed(&fixture, &[], "make");
    assert!(listens(&seatbelt, "localhost") && !listens(&seatbelt, "192.0.2.1"));
    assert!(seatbelt.allows("network-outbound", &target));
    assert!(!seatbelt.allows("network-outbound", &Target::path("/var/run/docker.sock")));
}

#[test]
fn a_pattern_is_text_and_one_that_cannot_be_said_stops_the_command() {
    let fixture = Fixture::new();
    fixture.config(r#"permissions.deny = ['Read(**/a"b^*.TXT)']"#);
    let seatbelt = printed(&fixture, &[], "make");
    assert!(
        !seatbelt.reads(fixture.path("x/A\"b^1.txt")) && seatbelt.reads(fixture.path("x/ab1.txt"))
    );

    fixture.config("permissions.deny = ['Read(**/[é]*)']");
    let ran = fixture.run(&["profile", "--os", "macos", "--", "make"]);
    assert!(
        ran.code == 125 && ran.stderr.contains("cannot enforce the rule"),
        "{ran:?}"
    );
}

#[test]
fn a_program_can_check_certificates_and_use_system_v_ipc() {
    let fixture = Fixture::new();
    for (script, has) in [("make", true), ("ls", false)] {
        let seatbelt = printed(&fixture, &[], script);
        for service in ["TrustEvaluationAgent", "SecurityServer"] {
            assert_eq!(looks_up(&seatbelt, service), has, "{service}");
        }
        assert_eq!(
            seatbelt.allows("ipc-sysv-shm", &Target::word("target", "self")),
            has
        );
    }
}

#[test]
fn many_secrets_are_spread_over_rules_that_seatbelt_can_compile() {
    let fixture = Fixture::new();
    let secret = |n| fixture.write(&format!("{}{n}/.env", "package".repeat(12)), "A=b");
    let secrets = Vec::from_iter((0..700).map(secret));
    let seatbelt = printed(&fixture, &[], "make");
    assert!(secrets.iter().all(|secret| !seatbelt.reads(secret)));
    assert!(seatbelt.reads(fixture.path("README")));

    let profile = fixture
        .run(&["profile", "--os", "macos", "--", "make"])
        .ok();
    let paths = Vec::from_iter(profile.lines().filter(|line| line.starts_with("; -DP")));
    let length =
        |rest: &str| paths[rest.split('"').next().unwrap().parse::<usize>().unwrap()].len();
    let sizes = profile
        .split("\n(")
        .map(|rule| rule.split("(param \"P").skip(1).map(length).sum::<usize>());
    let sizes = Vec::from_iter(sizes);
    assert!(
        sizes.iter().sum::<usize>() > 65_535 && sizes.iter().all(|size| *size < 65_535),
        "{sizes:?}"
    );
}
