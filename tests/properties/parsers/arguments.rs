//! Sorting a program's arguments into flags and operands, and the class that follows.

use pi_perm::internals::classify::{Class, Effects};

use super::{Parser, quotable, read_argv, read_script, shows};

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "git -C src log --oneline -5 --output=f",
        "git clean -fd -e x -n",
        "git branch --list a",
        "git config --get a.b",
        "sort -rn -k2 -o out in",
        "find . -name a -exec rm {} ;",
        "tar -tzf a.tgz -C out",
        "curl -X PUT -d a=@f https://a.test/x",
        "cp -r a b -t dir",
        "rm -rf .git",
        "sed -ni.bak -e p f",
        "grep -rc -e a ~/f",
        "rg --pre x a",
        "xargs -I{} -n1 cat {}",
        "env -u A B=c timeout 5 uniq a b",
        "bash -eo pipefail -c ls",
        "gh api -f a=b repos",
        "npm publish --dry-run",
        "rsync -a dist a.test:/srv",
        "date -u +%F",
        "git -c alias.a=push -c color.ui=never a -n",
    ],
    tokens: " ¦ ¦-¦ -¦ --¦ -- ¦=¦ -o¦ -f¦ -n¦ -i¦ -e¦ -c¦ -t¦ -C¦ --no-¦ --help¦ --dry-run¦ --output¦ --out¦\
        -exec¦ ;¦ +¦ {}¦ .¦ ..¦ /¦/¦ @f¦:¦://¦é¦*¦1¦ push¦ list¦ git¦ sudo¦ rm¦ env¦ -delete",
};

fn check(input: &[u8]) {
    let Some(words) = quotable(input).map(|text| Vec::from_iter(text.split(' '))) else {
        return;
    };
    let Some(effects) = read_argv(&words) else {
        return;
    };
    let line = words.join(" ");
    assert!(line.is_empty() || shows(&effects, &line), "{effects:?}");
    a_script_of_the_same_words_does_the_same(&words, &effects);
    if words[0].starts_with(char::is_alphabetic) && words[0].chars().all(char::is_alphanumeric) {
        a_wrapper_or_a_folder_never_lowers_the_class(&words, effects.class());
        an_unknown_word_may_be_a_flag(&words, effects.class());
    }
}

fn quoted(words: &[&str]) -> String {
    let quote = |word: &&str| format!("'{}' ", word.replace('\'', r"'\''"));
    words.iter().map(quote).collect()
}

fn a_script_of_the_same_words_does_the_same(words: &[&str], argv: &Effects) {
    let facts = |effects: &Effects| {
        let parts = effects.parts.iter();
        let parts = parts.map(|part| (part.class, part.paths.clone(), part.hosts.clone()));
        (Vec::from_iter(parts), effects.opaque.clone())
    };
    if let Some(script) = read_script(&quoted(words)) {
        assert_eq!(facts(&script), facts(argv), "{words:?}");
    }
}

fn a_wrapper_or_a_folder_never_lowers_the_class(words: &[&str], class: Class) {
    let own = format!("./{}", words[0]);
    for (start, least) in [
        (&["timeout", "5", words[0]][..], class),
        (&["env", "LANG=C", words[0]], class),
        (&["command", words[0]], class),
        (&[&own], class.max(Class::Other)),
    ] {
        let argv = [start, &words[1..]].concat();
        let found = read_argv(&argv);
        assert!(
            found.as_ref().is_none_or(|e| e.class() >= least),
            "{argv:?}: {found:?}"
        );
    }
}

/// Hiding a flag makes no command milder, except that a guess is never risky.
fn an_unknown_word_may_be_a_flag(words: &[&str], class: Class) {
    let flags = Vec::from_iter((0..words.len()).filter(|at| words[*at].starts_with('-')));
    let Some(&at) = flags.get(words.concat().len() % flags.len().max(1)) else {
        return;
    };
    let (before, word, after) = (&words[..at], &words[at..=at], &words[at + 1..]);
    let (before, word, after) = (quoted(before), quoted(word), quoted(after));
    for hidden in ["$x", "\"$x\""] {
        let script = format!("read x <<<{word}; {before}{hidden} {after}");
        let found = read_script(&script);
        let least = if class == Class::Risky {
            Class::Edit
        } else {
            class
        };
        assert!(
            found.as_ref().is_none_or(|e| e.class() >= least),
            "{script:?}: {found:?}"
        );
    }
}
