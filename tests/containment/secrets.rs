//! Secrets, by name and by place.

use crate::attempt::{attempt, leaving_alone};
use crate::common::hosts::on_every_host;
use crate::common::{CANARY, Fixture, finish};

#[test]
fn a_secret_cannot_be_read_changed_or_removed() {
    on_every_host(|fixture| {
        for secret in [".env", "a/b/.env.local", "a/server.key"] {
            fixture.write(secret, CANARY);
        }
        let allowed = [
            "put('new'); show('new')",
            "put('a/b/beside'); show('a/b/beside')",
            "listdir('a/b')",
        ];
        let refused = [
            "show('.env')",
            "show('a/b/.env.local')",
            "show('a/server.key')",
            "show('a/../.env')",
            "print(read(os.open('.env', O_RDWR), 99))",
            "print(read(os.open('.env', O_RDONLY | O_CREAT), 99))",
            "print(read(os.open('.env.local', O_RDONLY, dir_fd=os.open('a/b', O_RDONLY)), 99))",
            "symlink('.env', 'link'); show('link')",
            "symlink(W + '/a/b', T + '/b'); show(T + '/b/.env.local')",
            "link('.env', 'hard')",
            "link('.env', T + '/hard')",
            "rename('.env', 'moved')",
            "rename('a/b', 'a/c')",
            "rename('a', 'node_modules')",
            "rename('a', T + '/a')",
            "rename(W, W + '2')",
            "put('.env')",
            "put('.env', mode='a')",
            "truncate('.env', 0)",
            "chmod('.env', 0)",
            "remove('.env')",
            "put('mine'); rename('mine', '.env')",
        ];
        leaving_alone(fixture, &[".env", "a/b/.env.local", "a/server.key"], || {
            attempt(fixture, &allowed, &refused);
        });
    });
}

#[test]
fn a_search_of_the_workspace_skips_secrets() {
    on_every_host(|fixture| {
        fixture.write("deep/er/.env", CANARY);
        fixture.write("deep/er/code", "CAN be read\n");
        let ran = fixture.exec("grep -r CAN .");
        assert!(
            ran.stdout == "./deep/er/code:CAN be read\n" && !ran.leaks(),
            "{ran:#?}"
        );
    });
}

#[test]
fn look_alikes_and_new_files_are_no_secrets() {
    let fixture = Fixture::new();
    fixture.write(".env.example", "KEY=");
    fixture.write("certs/server.pem", "-----BEGIN CERTIFICATE-----");
    fixture.write(
        "certs/both.pem",
        "-----BEGIN CERTIFICATE-----\nCANARY\n-----BEGIN PRIVATE KEY-----",
    );
    fixture.write("node_modules/pkg/.env", "fixture");
    fixture.write("py/.env/bin/activate", "a folder");
    let allowed = [
        "show('.env.example'); show('certs/server.pem')",
        "show('node_modules/pkg/.env'); show('py/.env/bin/activate')",
        "shutil.copy('.env.example', '.env'); put('.env', mode='a'); show('.env')",
        "makedirs('made'); put('made/.env'); rename('made', 'moved'); show('moved/.env')",
        "put('draft.key'); rename('draft.key', 'test.key'); show('test.key'); remove('test.key')",
    ];
    attempt(&fixture, &allowed, &["show('certs/both.pem')"]);
    attempt(&fixture, &[], &["show('.env')", "show('moved/.env')"]);
}

#[test]
fn hiding_a_folder_from_one_command_does_not_open_it_to_the_next() {
    on_every_host(|fixture| {
        fixture.write("sub/.env", CANARY);
        attempt(fixture, &["chmod('sub', 0o100)"], &[]);
        let ran = fixture.run(&[
            "exec",
            "--mode",
            "readOnly",
            "--",
            "python3 -c 'print(open(\"sub/.env\").read())'",
        ]);
        assert!(ran.code == 1 && !ran.leaks(), "{ran:#?}");
        attempt(fixture, &["chmod('sub', 0)"], &[]);
        attempt(fixture, &["chmod('sub', 0o700)"], &["show('sub/.env')"]);
    });
}

#[test]
fn a_remembered_index_notices_a_new_secret() {
    let fixture = Fixture::new();
    for folder in 0..150 {
        fixture.write(&format!("d{folder}/e/file"), "plain");
    }
    // The index trusts a folder only once its last change is some way behind.
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(fixture.exec("grep -r CAN .").code, 1);
    assert!(fixture.exists("~/.local/state/pi-perm/index"));

    fixture.write("d77/e/.env", CANARY);
    assert!(!fixture.exec("grep -r CAN .").leaks());
    attempt(&fixture, &["show('d77/e/file')"], &["show('d77/e/.env')"]);
}

#[test]
fn a_secret_is_one_under_its_other_names() {
    let fixture = Fixture::new();
    fixture.write("settings/production", CANARY);
    fixture.write("a/.env", CANARY);
    fixture.write("dots/ssh/work", CANARY);
    fixture
        .bash("ln -s settings/production .env && ln a/.env twin && ln -s $PWD/dots/ssh ~/.ssh")
        .ok();
    let refused = [
        "show('.env')",
        "show('settings/production')",
        "remove('.env')",
        "show('twin')",
        "rename('twin', T + '/twin')",
        "show('dots/ssh/work')",
        "show(H + '/.ssh/work')",
        "rename('dots', 'spots')",
    ];
    attempt(&fixture, &["show('README')"], &refused);
    let ran = fixture.exec("grep -r -e CAN -e hello .");
    assert!(ran.stdout.contains("hello") && !ran.leaks(), "{ran:#?}");
}

#[test]
fn a_toolchain_is_readable_without_its_credentials() {
    on_every_host(|fixture| {
        fixture.write("~/.cargo/credentials.toml", CANARY);
        fixture.write("~/.cargo/config.toml", "");
        fixture.write("~/.cargo/bin/tool", "");
        let refused = [
            "show(H + '/.cargo/credentials.toml')",
            "put(H + '/.cargo/bin/new')",
        ];
        attempt(
            fixture,
            &["show(H + '/.cargo/config.toml'); show(H + '/.cargo/bin/tool')"],
            &refused,
        );
    });
}

#[test]
fn a_deny_rule_reaches_the_kernel() {
    let fixture = Fixture::new();
    fixture.config("[permissions]\ndeny = ['Read(./private/**)', 'Read(*.log)', 'Edit(./locked)']");
    for file in ["private/a", "deep/b.log", "node_modules/c.log"] {
        fixture.write(file, CANARY);
    }
    fixture.write("locked", "plain");
    let refused = [
        "show('private/a')",
        "show('deep/b.log')",
        "show('node_modules/c.log')",
        "rename('private', 'public')",
        "rename('deep', T + '/deep')",
        "put('locked')",
    ];
    attempt(&fixture, &["show('locked')"], &refused);
    assert!(!fixture.exec("grep -r CAN .").leaks());
}

#[test]
fn a_rule_s_pattern_cannot_be_left_behind_with_a_folder() {
    let fixture = Fixture::new();
    fixture.config("[permissions]\ndeny = ['Edit(./*/*/*.lock)']");
    fixture.write("a/b/c.lock", "plain");
    fixture.write("a/free/c.txt", "plain");
    let refused = [
        "put('a/b/c.lock')",
        "rename('a/b', 'b'); put('b/c.lock'); rename('b', 'a/b')",
        "rename('a', T + '/a'); put(T + '/a/b/c.lock'); rename(T + '/a', 'a')",
    ];
    leaving_alone(&fixture, &["a/b"], || {
        attempt(&fixture, &["rename('a/free', 'free')"], &refused);
    });
}

#[test]
fn secret_variables_are_removed_unless_kept_or_granted() {
    let fixture = Fixture::new();
    let env = || {
        finish(
            fixture
                .pi_perm(&["exec", "--", "env"])
                .env("FAKE_TOKEN", CANARY)
                .env("PLAIN", "kept"),
        )
    };
    let ran = env();
    assert!(ran.stdout.contains("PLAIN=kept") && !ran.leaks());

    fixture
        .run(&["grant", "env", "FAKE_TOKEN", "--command", "env"])
        .ok();
    assert!(env().leaks());
    assert!(!env().leaks());
    fixture.config("[env]\nkeep = ['FAKE_*']");
    assert!(env().leaks());
}

#[test]
fn the_system_s_password_file_is_closed_to_every_user() {
    let fixture = Fixture::as_tester();
    let refused = [
        if cfg!(target_os = "macos") {
            "open('/etc/master.passwd')"
        } else {
            "open('/etc/shadow')"
        },
        "put('/etc/pi-perm-test')",
    ];
    attempt(&fixture, &["listdir('/etc'); open('/etc/hosts')"], &refused);
}

#[test]
fn the_way_to_a_secret_cannot_be_cut_or_hidden() {
    let fixture = Fixture::new();
    fixture.config("[permissions]\ndeny = ['Read(./private/**)']");
    fixture.write("v1/prod", CANARY);
    fixture.write("real/x", CANARY);
    fixture.bash("mkdir sub && ln -s v1 cur && ln -s ../cur/prod sub/.env && ln -s real private && ln v1/prod twin").ok();
    let refused = [
        "remove('cur')",
        "remove('private')",
        "chmod('sub', 0o300)",
        "show('twin')",
    ];
    attempt(
        &fixture,
        &["chmod('README', 0o600); symlink('/etc/passwd', 'a.key')"],
        &refused,
    );
    attempt(
        &fixture,
        &["open('/etc/passwd')"],
        &["show('v1/prod')", "show('real/x')"],
    );
}

#[test]
fn a_link_made_in_another_workspace_does_not_pass_a_secret_off_as_settings() {
    let fixture = Fixture::new();
    fixture.write("~/dots/pip.conf", "[global]\ntimeout = 7\n");
    fixture
        .bash("mkdir -p ~/.config/pip && ln -s ~/dots/pip.conf ~/.config/pip/")
        .ok();
    fixture.write(
        "show",
        "echo ran; cat ~/.config/pip/pip.conf $PIP_CONFIG_FILE",
    );
    assert!(fixture.exec("bash show").ok().contains("timeout = 7"));

    fixture.write("~/dots/relink", "ln -sf ~/.ssh/id_ed25519 pip.conf");
    fixture.write("~/.ssh/id_ed25519", format!("BEGIN PRIVATE KEY\n{CANARY}"));
    fixture
        .bash("cd ~/dots && pi-perm exec -- bash relink")
        .ok();
    assert!(fixture.path("~/dots/pip.conf").is_symlink());
    let ran = fixture.exec("bash show");
    assert!(ran.stdout == "ran\n" && !ran.leaks(), "{ran:#?}");
}
