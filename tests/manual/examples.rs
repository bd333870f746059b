//! Every example in the manual and the help is run or loaded.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::common::{CANARY, Fixture};
use crate::{commands, in_repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(in_repository("docs")).unwrap();
    let docs = docs.map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "CONTRIBUTING.md"].map(in_repository));
    let pages = all.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let with_text = |page: PathBuf| (page.clone(), fs::read_to_string(page).unwrap());
    pages.map(with_text).collect()
}

/// The fenced blocks in one language, from every page.
fn blocks(language: &str) -> Vec<String> {
    let (fence, mut found) = (format!("```{language}\n"), Vec::new());
    for (_, text) in pages() {
        let rests = text.split(&fence).skip(1);
        found.extend(rests.map(|rest| rest.split_once("```").unwrap().0.to_owned()));
    }
    assert!(!found.is_empty(), "no {language} block");
    found
}

/// The files that the examples speak of.
fn project() -> Fixture {
    let f = Fixture::new();
    f.write("~/notes.txt", "buy milk\n");
    f.write(".env", format!("API_KEY={CANARY}"));
    f.write("src/main.c", "// TODO: a b\n");
    f.write("hello.c", "int main(void) { return 0; }\n");
    f.write("Makefile", "test build:\n\t@echo made $@\n");
    f
}

/// Runs an example. It may end in a refusal or a verdict, but not in pi-perm's or bash's failure,
/// unless it is about a grant or snapshot whose number is made up.
fn run_example(f: &Fixture, script: &str) {
    let ran = f.bash(&format!("set -o pipefail\n{script}"));
    let words = Vec::from_iter(script.split_whitespace());
    let is_made_up = words.windows(2).any(|pair| {
        ["revoke", "undo", "--since"].contains(&pair[0])
            && pair[1].chars().all(|c| c.is_ascii_hexdigit())
    });
    let worked = [0, 3, 4, 126].contains(&ran.code) || is_made_up;
    assert!(
        worked && !ran.stderr.contains("--help"),
        "{script}\n{ran:#?}"
    );
}

#[test]
fn every_help_has_examples_that_run() {
    let mut lacking = Vec::new();
    for (words, _) in commands() {
        let mut f = project();
        f.env.push(("PI_PERM_SESSION", "example".into()));
        f.write(
            ".pi/pi-perm.toml",
            "permissions.allow = ['Bash(npm test *)']",
        );
        let help = f.bash(&format!("{words} --help")).ok();
        let after = help.split_once("\nExample").map_or("", |(_, rest)| rest);
        let lines = after.lines().skip(1);
        let lines = lines.take_while(|line| line.is_empty() || line.starts_with("  "));
        let lines = Vec::from_iter(lines.map(str::trim));
        if !lines.iter().any(|line| line.contains(&words)) {
            lacking.push(words);
        } else if after.contains("<<") {
            f.bash(&lines.join("\n")).ok();
        } else {
            lines.iter().for_each(|line| run_example(&f, line));
        }
    }
    assert!(lacking.is_empty(), "no example: {lacking:?}");
}

#[test]
fn the_manual_s_commands_run() {
    let mut count = 0;
    for (_, text) in pages() {
        let f = project();
        let fenced = text.split("```sh\n").skip(1);
        let fenced = fenced.flat_map(|rest| rest.split_once("```").unwrap().0.lines());
        let indented = text.split("```").step_by(2).flat_map(str::lines);
        let indented = indented.filter_map(|line| line.strip_prefix("    "));
        // A synopsis has its optional parts in brackets.
        let is_example = |line: &&str| line.starts_with("pi-perm ") && !line.contains(" [");
        for line in fenced.chain(indented).filter(is_example) {
            run_example(&f, line);
            count += 1;
        }
    }
    assert!(count > 20);
}

/// Each `$ ` line must print what the lines after it show.
#[test]
fn each_transcript_is_what_happens() {
    for transcript in blocks("console") {
        let f = project();
        let home = f.home.to_str().unwrap();
        for step in transcript.strip_prefix("$ ").unwrap().split("\n$ ") {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let ran = f.bash(&format!("{} 2>&1", command.replace("/home/me", home)));
            let printed = ran.stdout.replace(home, "/home/me");
            assert_eq!(printed.trim_end(), shown.trim_end(), "{command}");
        }
    }
}

#[test]
fn each_config_loads_and_all_of_it_counts() {
    let f = project();
    for example in blocks("toml") {
        if example.contains("[[case]]") {
            f.config("");
            f.write("cases.toml", &example);
            f.run(&["test", "cases.toml"]).ok();
        } else {
            f.config(&example);
            let status = f.run(&["status"]).ok();
            assert!(!status.contains("note:"), "{example}\n{status}");
        }
    }
}

#[test]
fn each_request_gets_a_verdict() {
    let f = project();
    let all = blocks("json").concat();
    let requests = Vec::from_iter(all.lines().filter(|line| line.starts_with("{\"tool\"")));
    f.write("requests", requests.join("\n"));
    let verdicts = f.bash("pi-perm check --batch < requests").ok();
    assert!(!requests.is_empty() && verdicts.lines().count() == requests.len());
    for verdict in verdicts.lines() {
        let verdict: Value = serde_json::from_str(verdict).unwrap();
        assert_eq!(verdict["decision"], "ask", "{verdict}");
    }
}

#[test]
fn the_makefile_builds_and_its_recipes_are_confined() {
    let f = project();
    let peek = "peek:\n\t@cat .e*\n";
    f.write("Makefile", blocks("make").concat() + peek);
    f.bash("make build && ./hello").ok();
    let ran = f.bash("make peek");
    assert!(ran.stderr.contains("secret") && !ran.leaks(), "{ran:#?}");
}

#[test]
fn the_workflow_s_step_builds_with_the_network_locked_down() {
    let f = project();
    let step = blocks("yaml").concat();
    let script = step.split_once("run: |\n").unwrap().1;
    assert_eq!(f.bash(&format!("set -e\n{script}")).ok(), "made build\n");
    assert_eq!(f.run(&["check", "--", "curl https://example.com"]).code, 3);
    f.run(&["check", "--", "curl https://github.com"]).ok();
}

#[test]
fn links_between_pages_lead_somewhere() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1);
        let links = links.filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap().to_lowercase();
                let mut headings = text.lines().filter_map(|line| line.split_once("# "));
                headings.any(|(_, title)| title.replace(' ', "-").replace('\'', "") == anchor)
            };
            let leads = target.exists() && (anchor.is_empty() || has_heading());
            assert!(leads, "{}: {link}", page.display());
        }
    }
}
