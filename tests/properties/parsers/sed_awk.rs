//! Inspecting the scripts of sed and awk.

use pi_perm::internals::classify::{Class, Effects, PathOp};

use super::{Parser, read_argv};

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "1,20p;$!d",
        "/a[/]/I,+2{s/b\\/[[:alpha:]]/c/g;y,a,b,}",
        ":top\nN;b top\n$a\\\ntext",
        "\\,x,r in\ns|a|b|w out",
        "$3 > 5 || /a|b/ { print $1 / 2, ($2 > 1) }",
        "BEGIN { if (x) /[^\"]/; printf \"a > \\\"b\" } # c",
        "{ n[$1]++ }\nEND { for (k in n) print k,\n n[k] }",
    ],
    tokens: " ¦\n¦\\¦\\\n¦;¦{¦}¦/¦[¦]¦[:¦:]¦^¦,¦!¦#¦\"¦(¦)¦|¦>¦<¦@¦++¦.¦1¦é¦s¦y¦a¦b¦e¦w¦r¦\
        print¦system¦getline¦length¦if",
};

fn check(input: &[u8]) {
    // Beyond this, a script may be past a limit.
    if let Some(text) = str::from_utf8(input)
        .ok()
        .filter(|text| text.len() < 100_000)
    {
        sed_sees_a_command_that_follows(text);
        awk_sees_a_rule_that_follows(text);
        awk_code_without_strings_hides_nothing(text);
        escaped_text_is_only_text(text);
    }
}

fn sed(script: &str) -> Effects {
    read_argv(&["sed", "-n", "-e", script]).unwrap()
}

fn awk(program: &str) -> Class {
    read_argv(&["awk", "--", program]).unwrap().class()
}

fn sed_sees_a_command_that_follows(script: &str) {
    assert_eq!(
        sed(&format!("{script}\n\ne x")).class(),
        Class::Other,
        "{script:?}"
    );
    if sed(script).class() < Class::Other {
        let effects = sed(&format!("{script}\n\nw /marker"));
        let last = effects.parts[0]
            .paths
            .iter()
            .find(|used| used.path == *"/marker" && used.action == PathOp::Write);
        assert!(
            last.is_some() && effects.class() == Class::Edit,
            "{script:?}: {effects:?}"
        );
    }
}

fn awk_sees_a_rule_that_follows(program: &str) {
    for action in ["system(\"x\")", "print 1 > \"f\"", "\"x\" | getline"] {
        let longer = format!("{program}\n\nEND {{ {action} }}");
        assert_eq!(awk(&longer), Class::Other, "{longer:?}");
    }
}

fn awk_code_without_strings_hides_nothing(program: &str) {
    let code = program.replace(['"', '/', '#'], " ");
    let mut names = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    if names.any(|name| name == "system") || code.replace("||", "").contains(['|', '@']) {
        assert_eq!(awk(&code), Class::Other, "{code:?}");
    }
}

/// Or else an everyday script would prompt because of the words that it prints.
fn escaped_text_is_only_text(text: &str) {
    let escaped = |special: &str| -> String {
        let escape = |c| special.contains(c).then_some('\\').into_iter().chain([c]);
        text.chars().flat_map(escape).collect()
    };
    let script = format!("s/{0}/{0}/g", escaped("\\/[\n"));
    assert_eq!(sed(&script).class(), Class::ReadOnly, "{script:?}");
    let program = format!("{{ print \"{}\" }}", escaped("\\\"\n"));
    assert!(
        text.contains("/inet") || awk(&program) == Class::ReadOnly,
        "{program:?}"
    );
}
