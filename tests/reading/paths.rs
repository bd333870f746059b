//! The paths, hosts and credentials that a command plainly names.

use std::os::unix::fs::symlink;

use pi_perm::internals::classify::Class;

use crate::fixture::Fixture;

/// Asserts each script's paths, written as `PathOp path` with `~` for home.
#[track_caller]
fn assert_paths(fixture: &Fixture, cases: &[(&str, &str)]) {
    let home = fixture.host.home.to_str().unwrap();
    for (script, expected) in cases {
        let effects = fixture.read(script);
        let uses = effects.parts.iter().flat_map(|part| &part.paths);
        let shown = uses.map(|used| format!("{:?} {}", used.action, used.path.display()));
        let shown = shown.collect::<Vec<_>>().join(", ").replace(home, "~");
        assert_eq!(shown, *expected, "{script}");
    }
}

#[test]
fn every_spelling_of_a_path_is_expanded() {
    let cases = [
        ("cat ~/n", "Read ~/n"),
        ("cat \"$HOME\"/n ${HOME}/m", "Read ~/n, Read ~/m"),
        ("d=~/x; cat $d/n", "Read ~/x/n"),
        (
            "cat $PWD/a \"$(pwd)/b\" ./c",
            "Read ~/app/a, Read ~/app/b, Read ~/app/c",
        ),
        ("cat ../n", "Read ~/app/../n"),
        ("cat '~/n'", "Read ~/app/~/n"),
        ("cat ~/{a,b}", "Read ~/a, Read ~/b"),
        ("for f in a b; do cat ~/$f; done", "Read ~/a, Read ~/b"),
        ("wc -l < ~/n > ~/m", "Read ~/n, Write ~/m"),
        ("while read l; do :; done < ~/n", "Read ~/n"),
        ("HOME=/h bash -c 'cat ~/n'", "Read /h/n"),
        ("dd if=~/a of=/b", "Read ~/a, Write /b"),
        ("curl file:///n", "Read /n"),
    ];
    assert_paths(&Fixture::new(), &cases);
}

#[test]
fn cd_is_carried_through_the_script() {
    let cases = [
        ("cd ~/x && ls > out", "List ~/x, Write ~/x/out"),
        (
            "cd src; cd ../..; cat n; cd -; cat m",
            "Read ~/n, Read ~/app/src/m",
        ),
        ("cd /x || exit; cat n", "Read /x/n"),
        ("(cd /x); cd /y | cat; cat n", "Read ~/app/n"),
        ("{ cd /x; } > out; cat n", "Write ~/app/out, Read /x/n"),
        ("cd \"$dir\" && cat n /m", "Read /m"),
        ("if true; then cd /x; fi; cat n", ""),
        ("f() { cat ../n; }; cd src; f", ""),
        ("cd /x && make", "Read /x"),
        ("cd /x && tool", "Read /x"),
        ("git -C /x log; cat n", "Read /x, Read ~/app/n"),
        ("cd /x && git commit", "Read /x, Write /x"),
        ("env -C /x cat n", "Read /x/n"),
        ("cd /x && rg a", "Read /x"),
        ("cd /x && echo a | rg a", ""),
    ];
    assert_paths(&Fixture::new(), &cases);
}

#[test]
fn patterns_messages_and_guesses_are_not_paths() {
    let scripts = [
        "echo a | sed -n '/etc/p'",
        "echo a | grep -e /etc/passwd -A 3",
        "echo a | awk -F / /etc/",
        "echo a | cut -d / -f 2",
        "git commit -m 'see ~/.ssh' -m /etc",
        "git add .env",
        "tool ~/.ssh/id_rsa",
        "stat ~/n; test -f ~/n; realpath ~/n; ls -d ~/n; cd ~",
        "cat \"$file\" ~/$name ~other/n",
        "cat - /dev/stdin <(true) >/dev/null 2>/dev/fd/1",
        "touch $TMPDIR/a \"${TMPDIR:-/tmp}/b\" $(mktemp)",
        "mkdir -p src ~",
    ];
    assert_paths(&Fixture::new(), &scripts.map(|script| (script, "")));
}

#[test]
fn each_operand_gets_its_action() {
    let cases = [
        ("cp ~/a src", "Read ~/a, Write ~/app/src/a"),
        ("cp a b", "Read ~/app/a, Write ~/app/b"),
        ("mv a ~/", "Remove ~/app/a, Write ~/a"),
        ("cp -t /d a", "Write /d/a, Read ~/app/a"),
        ("cp -r /a/. src", "Read /a, Write ~/app/src"),
        ("sed -i '' /a/d /f", "Read /f, Write /f"),
        ("sed -i /a/d /f", "Read /f, Write /f"),
        ("sed -i .bak -e /a/d /f", "Read /f, Write /f"),
        ("sed 'r /a' /f", "Read /f, Read /a"),
        ("grep -f /p /f", "Read /p, Read /f"),
        ("grep -r a", "Read ~/app"),
        ("find /a /b -name /c", "List /a, List /b"),
        ("find /a -name x -delete", "Write /a"),
        (
            "bash ~/x.sh /a; python3 -u ~/x.py /a",
            "Read ~/x.sh, Read ~/x.py",
        ),
        ("~/bin/tool /a", "Read ~/bin/tool"),
        ("tar czf /a.tgz -C /d x", "Write /a.tgz, Read /d/x"),
        ("tar -C /d -xf a.tgz", "Read ~/app/a.tgz, Write /d"),
        ("curl -F f=@/a -o /b example.com", "Read /a, Write /b"),
    ];
    assert_paths(&Fixture::new(), &cases);
}

#[test]
fn a_glob_names_files_only_when_it_singles_them_out() {
    let fixture = Fixture::new();
    for file in ["app/.env", "app/.env.local", "app/server.key", ".ssh/id"] {
        fixture.create(file);
    }
    let cases = [
        ("cat .env*", "Read ~/app/.env, Read ~/app/.env.local"),
        ("cat ~/.ssh/*", "Read ~/.ssh/id"),
        ("for f in ~/.ssh/*; do cat \"$f\"; done", "Read ~/.ssh/id"),
        ("wc -l *", "Read ~/app"),
        ("cat ~/notes/*/a.md", "Read ~/notes"),
        ("cat '.env*'", "Read ~/app/.env*"),
        ("rm src/*.o", "Write ~/app/src"),
    ];
    assert_paths(&fixture, &cases);
}

#[test]
fn removing_a_link_is_not_removing_its_target() {
    let fixture = Fixture::new();
    symlink(&fixture.host.home, fixture.host.cwd.join("link")).unwrap();
    assert_paths(&fixture, &[("cat link/n", "Read ~/app/link/n")]);
    assert_eq!(fixture.read("rm link").class(), Class::Edit);
    assert_eq!(fixture.read("rm -rf link/").class(), Class::Risky);
}

#[test]
fn hosts_are_those_written_out() {
    let fixture = Fixture::new();
    for (script, hosts) in [
        (
            "curl -H 'a.b: c' https://me:pw@Example.com:8443/a?b",
            "example.com:8443",
        ),
        (
            "curl example.com/$path localhost:3000",
            "example.com localhost:3000",
        ),
        ("curl \"https://example.com$rest\"", ""),
        ("git clone git@example.com:a/b.git", "example.com"),
        ("git fetch origin main:main", ""),
        ("ssh -p 22 me@box ls other.example", "box"),
        ("echo > /dev/tcp/example.com/80", "example.com:80"),
    ] {
        let found = fixture.read(script).parts.into_iter().flat_map(|p| p.hosts);
        assert_eq!(found.collect::<Vec<_>>().join(" "), hosts, "{script}");
    }
}

#[test]
fn a_client_needs_its_login_only_to_do_something() {
    let mut fixture = Fixture::new();
    let part = fixture.read("timeout 9 gh pr view").parts.remove(0);
    let folder = fixture.host.home.join(".config/gh");
    assert_eq!(part.credential_files, [folder.join("hosts.yml")]);
    assert_eq!(part.settings_files, [folder.join("config.yml")]);
    assert!(part.credential_vars.contains(&"GH_TOKEN".to_owned()));

    for script in [
        "gh --version",
        "gh pr view --help",
        "gh help",
        "./gh pr view",
        "npm test",
    ] {
        let part = fixture.read(script).parts.remove(0);
        assert!(part.credential_files.is_empty(), "{script}");
        assert!(part.credential_vars.is_empty(), "{script}");
    }

    for (variable, file) in [
        ("XDG_CONFIG_HOME", "/x/gh/hosts.yml"),
        ("GH_CONFIG_DIR", "/x/hosts.yml"),
    ] {
        fixture.host.set_var(variable, "/x");
        let part = fixture.read("gh pr view").parts.remove(0);
        assert_eq!(part.credential_files, [std::path::Path::new(file)]);
    }
}
