//! Reading bash.

use pi_perm::internals::classify::{Class, Command};
use pi_perm::internals::text::shell_word;

use super::{Parser, quotable, read, read_script, shows};

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "ls -la | grep -v x >out 2>&1",
        "cd src && git push || echo \"no $x\" &",
        "for f in a{1..3} *.rs; do rm \"$f\"; done",
        "if [[ $n -gt 1 ]]; then cat <(ls); else x=$((n + 1)); fi",
        "case $1 in a|b) ls;; *) (cd ~; touch f);; esac",
        "cat <<E | sh\n$(ls) `pwd` ${x:-y}\nE\n",
        "f() { local a=(b c); eval 'rm -rf .'; }; trap f EXIT",
        "n=$(grep -n a f | cut -d: -f1); ls | xargs sed -n \"$((n + 1)),${n}p\"",
        "while read -r l; do echo $'a\\n' ${l%.*}; done <f # no",
    ],
    tokens: " ¦ ¦ ¦\n¦\t¦\r¦\\¦\\\n¦'¦\"¦`¦$¦$(¦$((¦${¦$'¦(¦)¦))¦{¦}¦[¦]¦[[ ¦ ]]¦<¦>¦<<¦<<E¦\nE\n¦>&¦\
        <(¦&¦&&¦|¦;¦;;¦#¦=¦=(¦,¦..¦~¦*¦/¦-¦--¦:¦@¦!¦é¦😀¦1¦x¦$x¦x=¦if ¦then ¦fi¦for x in ¦do ¦done¦\
        case x in ¦esac¦function ¦time ¦git ¦find ¦-exec ¦xargs ¦-I¦env ¦rm ¦cd ¦eval ¦bash -c ¦\
        declare ¦\\x¦\\u¦{a,b}",
};

fn check(input: &[u8]) {
    read_script(&String::from_utf8_lossy(input));
    if let Some(text) = quotable(input) {
        quoted_words_read_back(text);
        nothing_around_a_script_lowers_its_class(text);
        a_command_after_a_script_is_seen(text);
    }
}

/// Both the text of an argv and a word in a message may be pasted into a shell.
fn quoted_words_read_back(text: &str) {
    let words = Vec::from_iter(["unlisted"].into_iter().chain(text.split(' ')));
    let argv = Command::Argv(words.iter().map(Into::into).collect());
    let shown = Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ");
    // A character beyond ASCII may be shown as bytes, which are not decoded.
    for script in [argv.text()]
        .into_iter()
        .chain(text.is_ascii().then_some(shown))
    {
        let Some((effects, _)) = read_script(&script).zip(read(&argv)) else {
            continue;
        };
        assert_eq!(
            (effects.parts.len(), &effects.opaque),
            (1, &None),
            "{script:?}"
        );
        assert!(shows(&effects, &words.join(" ")), "{script:?}: {effects:?}");
    }
}

fn nothing_around_a_script_lowers_its_class(script: &str) {
    let Some(class) = read_script(script).map(|effects| effects.class()) else {
        return;
    };
    let quoted = format!("'{}'", script.replace('\'', r"'\''"));
    for (around, least) in [
        (format!("unlisted\n{script}"), class.max(Class::Other)),
        (format!("git push\n{script}"), Class::Risky),
        (format!("bash -c -- {quoted}"), class),
        (format!("eval -- {quoted}"), class),
    ] {
        let found = read_script(&around);
        assert!(
            found.as_ref().is_none_or(|e| e.class() >= least),
            "{around:?}: {found:?}"
        );
    }
}

fn a_command_after_a_script_is_seen(script: &str) {
    let understood = read_script(script).is_some_and(|effects| effects.opaque.is_none());
    // A heredoc without its last line takes in all that follows.
    if understood && !script.replace("\\\n", "").contains("<<") {
        let found = read_script(&format!("{script}\n\n/opt/unlisted marker"));
        let seen = |e: &_| shows(e, "unlisted marker") && e.class() >= Class::Other;
        assert!(found.as_ref().is_none_or(seen), "{script:?}: {found:?}");
    }
}
