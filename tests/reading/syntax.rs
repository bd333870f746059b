//! Which scripts are understood, and which are opaque.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use pi_perm::internals::classify::{Class, Command};

use crate::fixture::{Fixture, assert_class, shows};

#[test]
fn ordinary_scripts_are_understood() {
    let fixture = Fixture::new();
    for script in [
        "git commit -m \"$(cat <<'E'\n## it's fine (really\n`x` $(y)\nE\n)\"",
        "python3 - <<EOF 2>&1 | tail -5\nprint('$HOME')\n    EOF = 1\nEOF",
        "cat <<'A' >a; cat <<-B >>b &\none\nA\n\ttwo\n\tB\nwait",
        "cd \"$(git rev-parse --show-toplevel)\" && make 2>&1 | tee log",
        "for f in src/*.rs; do\n  # count\n  echo \"${f%.rs}: $(wc -l < \"$f\")\"\ndone | sort",
        "if [ -f a ]; then ls; elif [[ $x == a* && -n $y ]]; then pwd; else exit 1; fi >out",
        "n=0; while read -r l; do n=$((n + 1)); (( n > 3 )) && break; done < f",
        "for ((i = 0; i < 3; i++)); do echo $i; done; for i in {1..500}; do echo $((i * 2)); done",
        "case $1 in\n  a|b) ls ;;\n  (c) ;&\n  *) echo $(case x in x) pwd;; esac)\nesac",
        "say() { local m=$1; echo \"$m\" >&2; }\nfunction die { exit 1; }\nsay hi || die",
        "files=(a \"b c\"\n  d); cat \"${files[@]}\" ${files[0]}; echo ${#files[@]} ${x:0:7}",
        "time make \\\n  -j4 |& tail\n! grep -q a f &&\n  echo none",
        "until make; do sleep 1; done; [[ ${PIPESTATUS[0]} -eq 0 ]]",
        "[[ $v =~ ^(a|b)[0-9]+$ ]] && echo `date` $'a\\tb' {a,b}.rs @{u} {}",
        "diff <(ls a) <(ls b) >/dev/null; jq . <<< \"$json\"; bash \"$dir/x.sh\"",
        "",
        "# only a comment",
    ] {
        assert_eq!(fixture.read(script).opaque, None, "{script}");
    }
}

#[test]
fn commands_that_a_grammar_alone_would_hide_are_seen() {
    let fixture = Fixture::new();
    for script in [
        "ls | cat | wc\nmark >out",
        "ls\n\\mark",
        "ma\\\nrk",
        "echo \"$\\\n(mark)\"",
        "echo x\\\n#y; mark",
        "echo \\ #y; mark",
        "echo x\r#; mark",
        "echo x \\\r\nmark",
        "cat <<END\n`mark`\nEND",
        "cat <<-END\n\t$(mark)\nEND",
        "cat <<END\n END\necho '$(mark)'\nEND",
        "cat <<EN\"D\"\nx\nEND\nmark",
        "cat <<END\nEN\\\nD\nmark\nEND",
        "cat <<END;mark\nEND",
        "echo ${v:-`mark`}",
        "echo ${v%%$(mark)}",
        "echo ${v:-<(mark)}",
        "echo `ls` `mark`",
        "echo `echo \\`mark\\``",
        "echo $'x\\\\'; mark #'",
        "$'\\x6d\\141rk'",
        "[ x ] || mark",
        "[[ x =~ `mark` ]]",
        "time { mark; }",
        "! ! mark",
        "{mark,}",
        "v=mark; $v",
        "list=(a $(mark))",
        "case $(mark) in x) ;; esac",
        "trap mark EXIT",
        "eval 'ma''rk'",
        "ls >&-; mark",
    ] {
        let effects = fixture.read(script);
        assert!(shows(&effects, "mark"), "{script}");
        assert_eq!(effects.opaque, None, "{script}");
    }
}

#[test]
fn text_that_bash_may_evaluate_is_opaque() {
    let fixture = Fixture::new();
    for script in [
        "[[ 'z[$(mark)]' -lt 1 ]]",
        "[[ -v 'z[$(mark)]' ]]",
        "test -v 'z[$(mark)]'",
        "printf -v 'z[$(mark)]' 1",
        "read 'z[$(mark)]'",
        "unset 'z[$(mark)]'",
        "let 'z[$(mark)]'",
        "declare -a z='($(mark))'",
        "declare -i z; z=$1",
        "z['$(mark)']=1",
        "z=(['$(mark)']=1)",
        "v=$(cat f); echo $((v))",
        "v=1; while :; do echo ${z[v]}; read v; done",
        "echo 'z[$(mark)]'; echo $((_))",
        "env v='z[$(mark)]' bash -c 'echo ${PWD:v}'",
        "v1='z[$(mark)]'; n=1; echo $((v$n))",
        "true && wc() { cat f; }; echo $(($(wc)))",
        "OPTIND='z[$(mark)]'",
        "echo ${!v}",
        "echo ${v@P}",
        "echo \"${v:-'$(mark)'}\"",
        "echo {$,}{v@P}",
        "echo >&'$(mark)'",
        "PS4='$(mark)'; set -x",
        "coproc ls",
        "alias ls=mark",
        "$program",
        "/bin/r? x",
        "eval \"$code\"",
        "sh -c \"echo \\$'a\\\\'; mark #'\"",
        "echo $(cat <<E\nx\nE)",
        "ls\0mark",
    ] {
        assert!(fixture.read(script).opaque.is_some(), "{script}");
    }
}

#[test]
fn a_broken_script_is_opaque_and_still_shows_its_commands() {
    let fixture = Fixture::new();
    for script in [
        "git push &&",
        "git push |",
        "ls;; git push",
        "git push; }",
        "if ls; git push; fi",
        "ls ); git push",
        "git push\necho 'open",
        "echo $(git push",
        "for x in $(git push); done",
        "bash -c \"git push; $more\"",
    ] {
        let effects = fixture.read(script);
        assert!(effects.opaque.is_some(), "{script}");
        assert!(shows(&effects, "git push"), "{script}");
    }
}

#[test]
fn arguments_are_what_bash_passes() {
    assert_class(
        Class::Edit,
        &[
            "find src -name x -de\\\nlete",
            "sort in 2>/dev/null -o out",
            "sort <<E -o out\nE",
            "sort in >&--oout",
            "sort \\-o out in",
            "sort {-o,out} in",
            "sort $'\\x2do' out in",
            "flags='-o out'; sort $flags in",
            "echo a >&out",
            "[ a > out ]",
            "cat <>out",
        ],
    );
}

#[test]
fn invalid_utf8_is_opaque() {
    let text = OsString::from_vec(b"git push; cat \xff".to_vec());
    let fixture = Fixture::new();
    let script = fixture.classify(&Command::Script(text.clone())).unwrap();
    assert!(script.opaque.is_some() && shows(&script, "git push"));
    let argv = fixture.classify(&Command::Argv(vec!["cat".into(), text]));
    assert!(argv.unwrap().opaque.is_some());
}

#[test]
fn an_argv_is_not_expanded() {
    let fixture = Fixture::new();
    let class = |words: &[&str]| {
        let argv = Command::Argv(words.iter().map(OsString::from).collect());
        fixture.classify(&argv).unwrap().class()
    };
    assert_eq!(class(&["echo", "$(rm x)", ">", "f"]), Class::ReadOnly);
    assert_eq!(class(&["LANG=C", "ls"]), Class::Other);
    assert_eq!(class(&["bash", "-c", "git push"]), Class::Risky);
}

#[test]
fn background_jobs_are_noticed() {
    let fixture = Fixture::new();
    assert!(fixture.read("(sleep 1 && ls &) | cat").background);
    assert!(!fixture.read("ls && ls &>/dev/null 2>&1").background);
}
