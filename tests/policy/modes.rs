//! The built-in modes, and the user's own.

use serde_json::json;

use pi_perm::internals::host::Host;
use pi_perm::internals::policy::{Kind, Options, Permit, Policy};

use crate::common::{CANARY, Fixture, finish};

#[test]
fn each_mode_gives_each_class_and_zone_its_outcome() {
    let f = Fixture::new();
    f.write(".env", CANARY);
    let scripts = [
        "ls",
        "touch a",
        "make",
        "git push",
        "cat ~/a",
        "touch ~/a",
        "cat .env",
    ];
    for (mode, expected) in [
        ("standard", "allow allow allow judge judge judge user"),
        ("ask", "allow user user user user user user"),
        ("default", "allow user user user user user user"),
        ("acceptEdits", "allow allow user user user user user"),
        ("plan", "allow user user user allow user user"),
        ("auto", "allow allow judge judge allow judge user"),
        (
            "bypassPermissions",
            "allow allow allow allow allow allow user",
        ),
        ("bypass", "allow allow allow allow allow allow user"),
        ("readOnly", "allow allow allow allow user deny user"),
        ("trusted", "allow allow allow allow allow allow allow"),
    ] {
        let outcomes = scripts.map(|script| {
            let needs = f.verdict(mode, script)["needs"].take();
            let last = needs.as_array().unwrap().last();
            last.map_or("allow", |n| n["outcome"].as_str().unwrap())
                .to_owned()
        });
        assert_eq!(outcomes.join(" "), expected, "{mode}");
    }
}

#[test]
fn the_flag_outranks_the_variable_which_outranks_the_config() {
    let f = Fixture::new();
    assert_eq!(f.status()["mode"]["name"], "standard");
    f.config("mode = ' ACCEPTedits '");
    assert_eq!(f.status()["mode"]["name"], "acceptEdits");
    let mode = |args: &[&str]| finish(f.pi_perm(args).env("PI_PERM_MODE", "plan")).ok();
    assert!(mode(&["status"]).starts_with("mode       plan"));
    assert!(mode(&["status", "--mode", "auto"]).starts_with("mode       auto"));
}

#[test]
fn plan_opens_only_what_is_named_and_bypass_all_but_secrets() {
    let f = Fixture::new();
    f.write("~/a", "first\n");
    f.write("~/b", "second\n");
    f.write("~/.ssh/id_rsa", CANARY);
    let run = |mode, script| f.run(&["exec", "--mode", mode, "--", script]);
    let script = "cat ~/a; echo ~/b ~/.ssh/id_rsa | xargs cat";

    let ran = run("plan", script);
    assert_eq!(ran.stdout, "first\n", "{ran:?}");
    assert_eq!(run("bypass", script).stdout, "first\nsecond\n");
    assert!(run("trusted", script).leaks());
    f.expect("trusted", "deny", &["ls ~/.local/state/pi-perm"]);
}

#[test]
fn read_only_runs_everything_and_changes_nothing() {
    let f = Fixture::new();
    let ran = f.run(&["exec", "--mode", "readOnly", "--", "touch new; cat README"]);
    assert_eq!(ran.ok(), "hello\n");
    assert!(!f.exists("new"));
    assert_eq!(f.file_tool("readOnly", "write", "new"), "deny");
    assert_eq!(
        f.call("readOnly", "mcp__db__drop", json!({}))["decision"],
        "ask"
    );
}

#[test]
fn a_profile_that_guards_the_workspace_holds_when_no_path_is_named() {
    let f = Fixture::new();
    f.config(
        "[profiles.look]\nread = 'allow'\nwrite = 'elevate'
        [modes.careful]\nworkspace = 'look'
        [modes.frozen]\nworkspace = 'read-only'
        [modes.blind]\nextends = 'careful'\nworkspace = 'deny'",
    );
    f.expect("careful", "allow", &["cat README"]);
    for script in ["make", "touch a b"] {
        assert_eq!(
            f.permits(&f.verdict("careful", script)["needs"]),
            ["write ~/src/app"]
        );
    }
    assert_eq!(f.file_tool("careful", "write", "a"), "ask");
    assert_eq!(f.verdict("frozen", "make")["sandbox"], "read-only");
    f.expect("frozen", "deny", &["touch a"]);
    f.expect("blind", "deny", &["true"]);
}

#[test]
fn a_secret_never_goes_to_the_judge() {
    let f = Fixture::new();
    f.config("[modes.standard]\nsensitive = 'guarded-read'");
    let verdict = f.verdict("standard", "cat ~/.aws/credentials");
    assert_eq!(verdict["needs"][0]["outcome"], "user");
}

#[test]
fn changing_one_built_in_mode_leaves_the_others() {
    let f = Fixture::new();
    f.config("[modes.standard]\nsensitive = 'full'\nexternal = 'full'");
    f.expect("standard", "allow", &["cat ~/.aws/credentials"]);
    f.expect("ask", "ask", &["cat ~/.aws/credentials"]);
}

#[test]
fn one_approval_covers_what_lies_beneath_it_except_secrets() {
    let f = Fixture::new();
    f.write("~/lib/.env", CANARY);
    let script = "rm -r ~/lib; touch ~/lib/a; cat ~/lib/a ~/lib/.env ~/b ~/b; echo >> ~/c; cat ~/c";
    assert_eq!(
        f.permits(&f.verdict("standard", script)["needs"]),
        ["write ~/lib", "read ~/lib/.env", "read ~/b", "write ~/c"]
    );
}

#[test]
fn a_named_host_meets_the_network_settings() {
    let f = Fixture::new();
    f.config(
        "[network]\noutbound = ['*.example.com']
        [permissions]\nallow = ['WebFetch(domain:example.org)']\ndeny = ['WebFetch(domain:bad.example.com)']",
    );
    f.expect(
        "standard",
        "allow",
        &["curl https://a.example.com", "curl https://example.org"],
    );
    f.expect("standard", "deny", &["curl https://bad.example.com/x"]);
    let verdict = f.verdict("standard", "curl https://example.net/x");
    assert!(f.permits(&verdict["needs"])[0].starts_with("host example.net"));
}

#[test]
fn a_listed_socket_needs_no_grant_only_if_the_sandbox_would_open_it() {
    let f = Fixture::new();
    f.config("[network]\nsockets = ['@bus', '~/db.sock', '~/src/app/link']");
    f.bash("ln -s ~/docker.sock link").ok();
    let host = Host {
        system: pi_perm::internals::host::System::NATIVE,
        home: f.home.clone(),
        cwd: f.workspace.clone(),
        binary: None,
        vars: Default::default(),
    };
    let policy = Policy::load(&host, &Options::default()).unwrap();
    let need = |name| {
        Some(
            policy
                .need(Permit::new(Kind::Socket, name))?
                .permit
                .resource,
        )
    };
    assert_eq!((need("@bus"), need("~/db.sock")), (None, None));
    assert_eq!(need("@other").unwrap(), "@other");
    assert!(need("link").unwrap().ends_with("docker.sock"));
}
