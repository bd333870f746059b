//! Reading git's config, and telling whether a command may write it.

use std::path::Path;

use pi_perm::internals::policy::git::Repository;
use pi_perm::internals::policy::git::config::{Entry, parse};

use super::Parser;

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "[core]\n\tbare = false\n\tfilemode\n",
        "[remote \"a\\\"b\"]\n\turl = https://a.test/x # c\n",
        "[branch.Main] remote = \"a b\" c\\\n d\\n\r\n",
        "\u{feff}[user]\nname = x ; y\n",
        "[submodule \"s\"]\nupdate = none\nurl = ../s\n",
        "[color \"x\"]\npager = y\n",
    ],
    tokens: " ¦\t¦\n¦\n¦\r¦\r\n¦\x0c¦\0¦[¦]¦\"¦\\¦\\\n¦\\t¦=¦#¦;¦.¦-¦!¦é¦x¦1¦ext::¦[core]¦[alias]¦[include]¦\
        \npager=¦\nfsmonitor=¦\npath=¦\nuploadpack=¦\nhooksPath=",
};

/// From git's manual: settings that name a program, or further config. `*` is any subsection or name.
const RUNS: &str = "core.pager core.editor core.askpass core.sshcommand core.gitproxy core.hookspath \
    core.alternaterefscommand sequence.editor alias.* pager.* include.path includeif.*.path \
    credential.helper credential.*.helper diff.external diff.*.command diff.*.textconv \
    merge.*.driver difftool.*.cmd mergetool.*.cmd gpg.program gpg.*.program remote.*.vcs \
    remote.*.uploadpack remote.*.receivepack uploadpack.packobjectshook init.templatedir \
    interactive.difffilter trailer.*.cmd hook.*.command url.*.insteadof protocol.*.allow";

fn check(input: &[u8]) {
    let marked = [input, b"\n\n[core]\nfsmonitor = ./x\n"].concat();
    assert!(!is_inert(&marked));
    let Some(entries) = parse(input) else {
        return assert!(!is_inert(input));
    };
    if is_inert(input) {
        assert_eq!(entries.iter().find(|entry| runs_a_program(entry)), None);
    }
    if input.contains(&0) {
        return assert!(!is_inert(input));
    }
    let written: Vec<u8> = entries.iter().flat_map(write).collect();
    assert_eq!(
        parse(&written).as_ref(),
        Some(&entries),
        "{}",
        written.escape_ascii()
    );
    if !input.contains(&b'\r') {
        let lines = Vec::from_iter(input.split(|byte| *byte == b'\n'));
        assert_eq!(parse(&lines.join(&b"\r\n"[..])), Some(entries));
    }
}

fn is_inert(config: &[u8]) -> bool {
    let repository = Repository {
        git_dir: Path::new("/nowhere/.git"),
        is_root_s: true,
        has_relative_hooks: false,
    };
    repository.check_config(b"", config).is_ok()
}

fn runs_a_program(Entry { key, value }: &Entry) -> bool {
    let value = value.as_deref().unwrap_or(b"true");
    let fits = |pattern: &str| match pattern.split_once('*') {
        Some((start, end)) => key
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => key == pattern,
    };
    let is_false = ["false", "no", "off", "0", ""]
        .map(str::as_bytes)
        .contains(&&*value.to_ascii_lowercase());
    let is_idle = |key, idle: &[u8]| fits(key) && (value == idle || is_false);
    let does_nothing = is_idle("core.pager", b"cat")
        || is_idle("pager.*", b"cat")
        || is_idle("merge.*.driver", b"true");
    (RUNS.split(' ').any(fits) && !does_nothing)
        || (fits("core.fsmonitor") && !is_false)
        || (fits("submodule.*.update") && value.starts_with(b"!"))
        || (fits("filter.*") && !fits("filter.*.required") && !value.starts_with(b"git-lfs "))
        || (["remote.*.url", "remote.*.pushurl"].into_iter().any(fits)
            && value.starts_with(b"ext::"))
}

/// An entry under a header of its own, with everything quoted.
fn write(Entry { key, value }: &Entry) -> Vec<u8> {
    let quoted = |text: &[u8]| {
        let escape = |byte: &u8| match byte {
            b'\n' => b"\\n".to_vec(),
            b'"' | b'\\' => vec![b'\\', *byte],
            _ => vec![*byte],
        };
        [
            vec![b'"'],
            text.iter().flat_map(escape).collect(),
            vec![b'"'],
        ]
        .concat()
    };
    let (section, name) = key.rsplit_once('.').unwrap_or(("", key));
    let header = match section.split_once('.') {
        Some((section, sub)) => [
            b"[",
            section.as_bytes(),
            b" ",
            &quoted(sub.as_bytes()),
            b"]",
        ]
        .concat(),
        None if section.is_empty() => Vec::new(),
        None => format!("[{section}]").into(),
    };
    let value = value
        .iter()
        .flat_map(|value| [b"=".to_vec(), quoted(value)].concat());
    [header, name.into(), value.collect(), b"\n".into()].concat()
}
