//! Turning the gitignore patterns of `Read(...)` and `Edit(...)` into [`PathRule`]s.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::{Rule, Subject};
use crate::host::Host;
use crate::host::paths::{resolve, resolve_from};
use crate::policy::Decision;
use crate::policy::access::{Access, Op, Workspace};
use crate::policy::config::Scope;
use crate::policy::path_rule::{Glob, PathRule};

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// What a pattern starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Start {
    /// `//p`
    Root,
    /// `~/p`
    Home,
    /// `/p`
    Source,
    /// `./p`
    Here,
    /// `p`
    Bare,
}

fn start_of(pattern: &str) -> (Start, &str) {
    let prefixes = [
        ("//", Start::Root),
        ("~/", Start::Home),
        ("/", Start::Source),
        ("./", Start::Here),
    ];
    let prefixed = |(prefix, start): (&str, _)| Some((start, pattern.strip_prefix(prefix)?));
    match pattern {
        "~" => (Start::Home, ""),
        "." | ".." => (Start::Here, pattern),
        _ => (prefixes.into_iter().find_map(prefixed)).unwrap_or((Start::Bare, pattern)),
    }
}

/// Says how to mend a pattern that would quietly match nothing.
pub fn validate(pattern: &str) -> Result<(), String> {
    match pattern.strip_prefix("$HOME/") {
        Some(rest) => Err(format!("variables are not expanded: write ~/{rest}")),
        None => Ok(()),
    }
}

/// The rule that names one real path and what lies beneath it.
pub fn for_path(op: Op, real: &Path) -> String {
    let mut rule = String::from(if op == Op::Read { "Read(/" } else { "Edit(/" });
    for c in real.to_string_lossy().chars() {
        if SPECIAL.contains(&c) {
            rule.push('\\');
        }
        rule.push(c);
    }
    // Blanks at the end of a specifier are dropped, and a last slash changes nothing.
    if rule.ends_with(char::is_whitespace) {
        rule.push('/');
    }
    rule + ")"
}

/// The folders that patterns are relative to.
#[derive(Debug, Clone, Copy)]
pub struct Anchors<'a> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
}

impl Anchors<'_> {
    /// The path rules among `rules`, with each `!` rule folded into those that it carves out of.
    pub fn anchor_all<'r>(self, rules: impl Iterator<Item = &'r Rule>) -> Vec<Anchored<'r>> {
        let mut made: Vec<Anchored> = Vec::new();
        for rule in rules {
            let Subject::Path(op, pattern) = &rule.subject else {
                continue;
            };
            let Some(carved) = pattern.strip_prefix('!') else {
                made.extend(self.anchor_each_form(rule, *op, pattern));
                continue;
            };
            let exceptions = self.anchor_each_form(rule, *op, carved);
            for earlier in made.iter_mut().filter(|e| carves(rule, e.written)) {
                (earlier.rule.except).extend(exceptions.iter().map(|e| e.rule.clone()));
            }
        }
        made
    }

    /// An accent is part of its letter or a character of its own, and the two look alike. A rule
    /// that guards holds for a name in either form.
    fn anchor_each_form<'r>(self, rule: &'r Rule, op: Op, pattern: &str) -> Vec<Anchored<'r>> {
        let mut made = self.anchor(rule, op, pattern);
        if rule.decision != Decision::Allow && !pattern.is_ascii() {
            let forms: [String; 2] = [pattern.nfc().collect(), pattern.nfd().collect()];
            for form in forms.iter().filter(|form| *form != pattern) {
                made.extend(self.anchor(rule, op, form));
            }
        }
        made
    }

    fn anchor<'r>(self, rule: &'r Rule, op: Op, pattern: &str) -> Vec<Anchored<'r>> {
        let allows = rule.decision == Decision::Allow;
        let (start, rest) = start_of(pattern);
        let trimmed = rest.trim_end_matches('/');
        let stem = trimmed.strip_suffix("/**").filter(|_| !allows);
        let any_depth = start == Start::Bare && !stem.unwrap_or(trimmed).contains('/');

        let mut shapes = Vec::new();
        match Shape::of(trimmed, allows) {
            Some(shape) if any_depth => {
                // The glob finds the name at any depth; the plain path follows a link of that name.
                shapes.extend((shape.glob.is_none() || stem.is_some()).then_some(shape));
                shapes.extend(Shape::of(&format!("**/{trimmed}"), allows));
            }
            Some(shape) => shapes.push(shape),
            None if allows => {}
            None => shapes.push(Shape {
                fixed: trimmed.into(),
                glob: None,
                contents: false,
            }),
        }

        let mut made = Vec::new();
        for folder in self.folders(rule, start) {
            for shape in &shapes {
                let found = resolve_from(&folder, &shape.fixed);
                let whole = shape.contents && shape.glob.is_none();
                made.push(Anchored {
                    written: rule,
                    links: found.links,
                    rule: PathRule {
                        decision: rule.decision,
                        op,
                        base: found.real,
                        glob: shape.glob.clone(),
                        exact: shape.glob.is_none() && !whole && rule.source.own,
                        contents: whole,
                        except: Vec::new(),
                        spares_git: !allows && !rule.source.own,
                        text: rule.to_string(),
                    },
                });
            }
        }
        made
    }

    /// A rule that guards holds from every folder that its writer may have meant.
    fn folders(self, rule: &Rule, start: Start) -> Vec<PathBuf> {
        let (root, project) = (PathBuf::from("/"), self.workspace.project.clone());
        let (meant, also) = match start {
            Start::Root => (root, None),
            Start::Home => (self.host.home.clone(), None),
            Start::Source if rule.source.scope != Scope::Global => (project, None),
            Start::Source => {
                let folder = rule.source.path.parent().unwrap_or(&root);
                (resolve(folder).real, rule.source.own.then_some(root))
            }
            Start::Here | Start::Bare => (self.host.cwd.clone(), Some(project)),
        };
        let also = also.filter(|also| rule.decision != Decision::Allow && *also != meant);
        [meant].into_iter().chain(also).collect()
    }
}

/// A rule at one of its anchors.
#[derive(Debug)]
pub struct Anchored<'r> {
    written: &'r Rule,
    rule: PathRule,
    /// The symlinks on the way to its base.
    links: Vec<PathBuf>,
}

/// Hands `access` the rules that reach the kernel, and gives back the allow rules from other tools'
/// files, which do not.
///
/// Whoever can make a symlink on an allow rule's path chooses what the rule opens. So a rule is
/// dropped if a command could, and opens a secret through a link only if the link is itself guarded.
pub fn install(mut anchored: Vec<Anchored>, access: &mut Access) -> Vec<PathRule> {
    // Without its link, a deny or ask rule would lose sight of what it guards.
    for guarding in anchored
        .iter_mut()
        .filter(|a| a.rule.decision != Decision::Allow)
    {
        access.secrets.links.append(&mut guarding.links);
    }
    let mut for_tools = Vec::new();
    let mut put = |anchored: Anchored, access: &mut Access| match anchored.rule.decision
        == Decision::Allow
        && !anchored.written.source.own
    {
        true => for_tools.push(anchored.rule),
        false => access.rules.push(anchored.rule),
    };
    let (direct, mut linked): (Vec<_>, Vec<_>) =
        anchored.into_iter().partition(|a| a.links.is_empty());
    for anchored in direct {
        put(anchored, access);
    }
    let guarded = |link: &PathBuf| access.anchored_beneath(link).is_some();
    let writable = Vec::from_iter(
        linked
            .iter()
            .map(|a| a.rule.clone())
            .filter(|r| r.op == Op::Write),
    );
    let may_be_planted = |link: &PathBuf| {
        let opened =
            access.check(link, Op::Write).is_ok() || writable.iter().any(|r| r.matches(link));
        access.places.region(link).allows(Op::Write) || (opened && !guarded(link))
    };
    linked.retain_mut(|anchored| {
        anchored.rule.exact &= anchored.links.iter().all(guarded);
        !anchored.links.iter().any(may_be_planted)
    });
    for anchored in linked {
        put(anchored, access);
    }
    for_tools
}

/// Whether `exception`, a `!` rule, carves out of `earlier`.
fn carves(exception: &Rule, earlier: &Rule) -> bool {
    let (Subject::Path(op, _), Subject::Path(its_op, pattern)) =
        (&exception.subject, &earlier.subject)
    else {
        return false;
    };
    op == its_op
        && exception.decision == earlier.decision
        && Arc::ptr_eq(&exception.source, &earlier.source)
        && matches!(start_of(pattern).0, Start::Here | Start::Bare)
}

/// A pattern, cut after its last plain component.
struct Shape {
    fixed: PathBuf,
    glob: Option<Glob>,
    /// Whether it ended in `/**`.
    contents: bool,
}

impl Shape {
    /// `None` when the pattern is unusable.
    fn of(pattern: &str, allows: bool) -> Option<Self> {
        let mut fixed = PathBuf::new();
        let mut names = pattern.split('/').filter(|n| !n.is_empty()).peekable();
        while let Some(name) = names.peek().and_then(|name| literal(name)) {
            fixed.push(name);
            names.next();
        }
        let rest = names.collect::<Vec<_>>().join("/");
        let glob = match rest.as_str() {
            "" | "**" => None,
            _ if cfg!(target_os = "macos") && !allows => Some(Glob::ignoring_case(&rest).ok()?),
            _ => Some(Glob::new(&rest).ok()?),
        };
        Some(Self {
            fixed,
            glob,
            contents: rest.ends_with("**"),
        })
    }
}

/// The one name that a component of a pattern stands for, if it has no wildcard.
fn literal(component: &str) -> Option<String> {
    let (mut name, mut chars) = (String::new(), component.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => name.push(chars.next()?),
            c if SPECIAL.contains(&c) => return None,
            c => name.push(c),
        }
    }
    Some(name)
}
