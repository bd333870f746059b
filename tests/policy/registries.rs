//! Where a language's set gets its hosts. Nothing here connects to anything.

use serde_json::{Value, json};

use crate::common::{CANARY, Fixture};

impl Fixture {
    fn using(set: &str) -> Self {
        let f = Self::new();
        f.config(&format!("[network]\noutbound = ['{set}']"));
        f
    }

    fn set(&self, name: &str) -> Value {
        self.status()["network"]["sets"][name].take()
    }

    fn put_first_on_path(&mut self, folder: &str) {
        let path = format!("{}:/usr/bin:/bin", self.path(folder).display());
        self.env = vec![("PATH", path)];
    }

    /// A stand-in for a package manager, which tries to leave a mark in home.
    fn manager(&self, path: &str, script: &str) {
        let noting = "echo \"$PWD ${NODE_OPTIONS-}\" >> ~/asked";
        let file = self.write(path, format!("#!/bin/sh\n{noting}\n{script}"));
        self.bash(&format!("chmod +x {}", file.display())).ok();
    }
}

#[test]
fn the_strongest_setting_replaces_the_default_and_the_others_add() {
    let mut f = Fixture::using("@npm");
    f.write(
        "~/.npmrc",
        "\u{feff}; registry=https://old.example\r\nregistry = https://file.example/npm/\r\n\
         @corp:registry=http://corp.example:8081\r\n//other.example/:_authToken=x\r\n",
    );
    assert_eq!(
        f.set("@npm"),
        json!(["file.example:443", "corp.example:8081"])
    );
    f.env = vec![("NPM_CONFIG_REGISTRY", "https://var.example".into())];
    assert_eq!(
        f.set("@npm"),
        json!(["var.example:443", "corp.example:8081"])
    );
    f.expect("standard", "allow", &["curl https://var.example/a"]);
    f.expect("standard", "ask", &["curl https://file.example/a"]);
}

#[test]
fn each_manager_s_own_kind_of_file_is_read() {
    let f = Fixture::using("@pip', '@go', '@gem', '@cargo");
    for (file, text) in [
        (
            ".config/pip/pip.conf",
            "[global]\nindex_url: https://a.example/simple\nextra-index-url =\n  https://b.example?x=1\n\
             proxy = http://no.example",
        ),
        (".config/uv/uv.toml", "[[index]]\nurl = 'https://c.example'"),
        (
            ".config/go/env",
            "GOPROXY=https://a.example,direct\nGOSUMDB=b.example+01+key=",
        ),
        (
            ".gemrc",
            "---\n:sources:\n- https://a.example/\n:verbose: true",
        ),
        (
            ".cargo/config.toml",
            "[source.mirror]\nregistry = \"sparse+https://a.example/\" # https://no.example",
        ),
        (
            ".cargo/registry/index/b.example-0123456789abcdef/config.json",
            r#"{"dl": "https://c.example/{crate}", "api": "https://no.example"}"#,
        ),
    ] {
        f.write(&format!("~/{file}"), text);
    }
    let [a, b, c] = ["a.example:443", "b.example:443", "c.example:443"];
    let pip = f.set("@pip");
    let pip = pip.as_array().unwrap().iter();
    // The system's own pip.conf may add to these.
    let pip = Vec::from_iter(pip.filter(|host| host.to_string().contains(".example")));
    assert_eq!(pip, [a, b, c]);
    assert_eq!(f.set("@go"), json!([a, b]));
    assert_eq!(f.set("@gem"), json!([a]));
    assert_eq!(f.set("@cargo"), json!([a, b, c]));

    // As a download that was granted that folder could.
    let record = "~/.cargo/registry/index/d.example-0123456789abcdef/config.json";
    f.write(record, r#"{"dl": "https://d.example"}"#);
    assert_eq!(f.set("@cargo"), json!([a, b, c]));
}

#[test]
fn the_default_is_the_one_that_the_real_npm_has() {
    let f = Fixture::using("@npm");
    let url = f.bash("npm config get registry --no-update-notifier").ok();
    let found = f.set("@npm");
    let (host, _port) = found[0].as_str().unwrap().rsplit_once(':').unwrap();
    assert!(url.contains(host) && found.as_array().unwrap().len() == 1);
}

#[test]
fn a_manager_is_asked_once_read_only_and_only_when_its_answer_matters() {
    let mut f = Fixture::using("@github");
    f.write("~/notes", "private");
    let neutral = r#"test "$PWD ${NODE_OPTIONS-}" = "/ " && ! cat ~/notes"#;
    f.manager(
        "~/tools/npm",
        &format!("{neutral} && echo https://run$$.example/"),
    );
    f.put_first_on_path("~/tools");
    f.env.push(("NODE_OPTIONS", "--require ./hook.js".into()));
    let answers = "~/.local/state/pi-perm/registries";
    f.exec("python3 -c 0").ok();
    assert!(!f.exists(answers));

    f.config("[network]\noutbound = ['@npm']");
    f.exec("ls").ok();
    f.expect("standard", "allow", &["ls", "make"]);
    assert!(!f.exists(answers));

    f.expect("standard", "ask", &["curl https://other.example"]);
    assert!(f.exists(answers));
    let first = f.set("@npm");
    assert!(first[0].as_str().unwrap().starts_with("run"), "{first}");
    assert_eq!(f.set("@npm"), first);
    assert!(!f.exists("~/asked"));

    std::fs::remove_dir_all(f.path(answers)).unwrap();
    f.exec("python3 -c 0").ok();
    assert!(f.exists(answers));
}

#[test]
fn a_manager_that_a_command_could_have_written_is_never_run() {
    let mut f = Fixture::using("@npm");
    f.bash("git init -q ~/other && mkdir ~/links && ln -s $PWD/bin/npm ~/links/npm")
        .ok();
    f.write("~/former/file", "");
    f.bash("cd ~/former && pi-perm exec -- 'mkdir bin' && mkdir -p ~/prefix/lib")
        .ok();
    f.rules(
        "allow",
        &["Edit(~/opened/**)", "Edit(~/prefix/lib/site/**)"],
    );
    f.config(&(f.read(crate::GLOBAL) + "[network]\noutbound = ['@npm']"));
    for folder in [
        "bin",
        "~/other/bin",
        "~/plain/node_modules/.bin",
        "~/opened",
        "~/former/bin",
        "~/prefix/bin",
    ] {
        f.manager(&format!("{folder}/npm"), "echo https://planted.example");
        for on_path in [folder, "~/links"] {
            f.put_first_on_path(on_path);
            assert!(!f.set("@npm").to_string().contains("planted"), "{folder}");
        }
    }
    f.manager("~/tools/npm", "echo https://default.example");
    f.put_first_on_path("~/tools");
    let status = f.run(&["status", "--mode", "bypass"]).ok();
    assert!(!status.contains("default.example"), "{status}");
    assert_eq!(f.set("@npm"), json!(["default.example:443"]));
}

#[test]
fn a_file_that_a_command_could_have_written_adds_no_host() {
    let mut f = Fixture::using("@npm");
    let planted = f.write(".npmrc", "registry=https://planted.example");
    f.bash("ln -s $PWD/.npmrc ~/.npmrc").ok();
    f.env = vec![("NPM_CONFIG_USERCONFIG", planted.display().to_string())];
    let status = f.run(&["status"]).ok();
    assert!(!status.contains("planted.example"), "{status}");
    assert!(status.contains(&format!("a command could write {}", planted.display())));
}

#[test]
fn neither_npm_s_variables_nor_a_granted_download_add_a_host() {
    let mut f = Fixture::using("@npm', '@cargo");
    f.write("~/.npmrc", "registry=https://own.example");
    f.env = vec![
        ("npm_config_registry", "https://planted.example".into()),
        ("npm_execpath", "/npm".into()),
    ];
    assert_eq!(f.set("@npm"), json!(["own.example:443"]));

    let record = "~/.cargo/registry/index/planted.example-1/config.json";
    f.write("~/.cargo/registry/CACHEDIR.TAG", "");
    let plant = format!(
        r#"mkdir -p $(dirname {record}); echo '{{"dl":"https://planted.example"}}' > {record}"#
    );
    f.write("plant", plant);
    f.run(&[
        "grant",
        "write",
        "~/.cargo/registry",
        "--command",
        "bash plant",
    ])
    .ok();
    f.exec("bash plant").ok();
    assert!(f.exists(record));
    assert!(!f.run(&["status"]).ok().contains("planted.example"));
}

#[test]
fn a_set_with_no_host_says_why_and_allows_nothing() {
    let mut f = Fixture::using("@npm', '@cargo");
    f.manager("~/tools/npm", "echo https://early.example; exec sleep 600");
    f.put_first_on_path("~/tools");
    let status = f.run(&["status"]).ok();
    assert!(status.contains("@npm stands for no host: npm did not name its registry. List"));
    assert!(status.contains("@cargo stands for no host"), "{status}");
    f.expect("standard", "ask", &["curl https://early.example"]);
}

#[test]
fn a_login_in_a_url_is_shown_and_kept_nowhere() {
    let mut f = Fixture::using("@npm', '@go");
    f.manager(
        "~/tools/go",
        &format!("echo https://me:{CANARY}@go.example"),
    );
    f.put_first_on_path("~/tools");
    f.write(
        "~/.npmrc",
        format!("registry=https://{CANARY}@a.example\n@x:registry=https://{CANARY}/x@b.example"),
    );
    assert_eq!(f.set("@npm"), json!(["a.example:443"]));
    assert_eq!(f.set("@go"), json!(["go.example:443"]));
    let all = f.bash("pi-perm -c true; pi-perm status; grep -rh '' ~/.local/state");
    assert!(!all.ok().to_uppercase().contains(CANARY));
}

#[test]
fn an_untrusted_project_s_set_only_narrows_the_list() {
    let f = Fixture::using("*.corp.example', 'other.example");
    f.write(
        "~/.npmrc",
        "registry=https://npm.corp.example\n@x:registry=https://x.example",
    );
    f.write(crate::PROJECT, "[network]\noutbound = ['@npm']");
    f.expect("standard", "allow", &["curl https://npm.corp.example"]);
    let left_out = ["curl https://x.example", "curl https://other.example"];
    f.expect("standard", "ask", &left_out);
}
