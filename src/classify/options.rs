//! The one argument parser: sorts a program's arguments into flags and operands by its entry.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::arg::{Arg, Shape};
use super::program::{Flag, Program, Role, Style};
use super::{Class, FlagUse, Invocation};

static SWITCH: LazyLock<Flag> = LazyLock::new(Flag::default);
static VALUE: LazyLock<Flag> = LazyLock::new(|| Flag {
    value: Some(Role::Text),
    ..Flag::default()
});

/// A listed flag that was given.
pub struct Given<'p> {
    /// As the entry spells it.
    pub name: &'p str,
    pub flag: &'p Flag,
    pub values: Vec<Arg>,
}

pub struct Parsed<'p> {
    program: &'p Program,
    pub flags: Vec<Given<'p>>,
    /// The flags that the entry does not list.
    pub unlisted: BTreeSet<String>,
    pub operands: Vec<Arg>,
    /// How many operands came before `--`.
    dashes_at: Option<usize>,
    /// Something whose value is unknown may be a flag.
    pub uncertain: bool,
    /// The roles that flags have given the operands.
    roles: Option<&'p [Role]>,
    /// A flag stands in for the first operand.
    pub shifted: bool,
    /// A flag that lowers the class follows an operand, and so may be one.
    pub late: bool,
    /// A `--no-...` flag undoes one that lowers the class.
    cancelled: bool,
}

/// Parses `args`. With `until_operand`, everything from the first operand on is left as operands.
/// `globs_to_flag` says whether a pattern matches a file whose name starts with a dash.
pub fn parse<'p>(
    program: &'p Program,
    args: &[Arg],
    until_operand: bool,
    globs_to_flag: &dyn Fn(&Arg) -> bool,
) -> Parsed<'p> {
    let mut parsed = Parsed {
        program,
        flags: Vec::new(),
        unlisted: BTreeSet::new(),
        operands: Vec::new(),
        dashes_at: None,
        uncertain: false,
        roles: None,
        shifted: false,
        late: false,
        cancelled: false,
    };
    let may_be_flag = |arg: &Arg| match arg.shape {
        Shape::Words => true,
        Shape::Text => arg.known == 0,
        Shape::Glob | Shape::Name => arg.known == 0 && globs_to_flag(arg),
        Shape::Exact | Shape::Solid => false,
    };
    let mut rest = args;
    // After a flag that is not listed, `--` may be that flag's value.
    let mut after_unlisted = false;
    while let Some(arg) = rest.split_off_first() {
        let first = rest.len() + 1 == args.len();
        let before = rest;
        let start = arg.start();
        if arg.is("--") {
            parsed.dashes_at.get_or_insert(parsed.operands.len());
            if after_unlisted || program.style == Style::SingleDash {
                after_unlisted = false;
                continue;
            }
            break;
        } else if start.starts_with('-') && !arg.is("-") {
            after_unlisted = !parsed.flag(arg, &mut rest);
        } else if program.strict && start.starts_with('+') && parsed.role(0) != Role::Format {
            // Shells and pagers take flags and commands after a plus.
            parsed.unlisted.insert(start.to_owned());
        } else if first && program.style == Style::Tar {
            after_unlisted = !parsed.letters(arg, 0, &mut rest);
        } else {
            after_unlisted = false;
            parsed.uncertain |= may_be_flag(arg);
            let punctuation = matches!(arg.exact(), Some("(" | ")" | "!" | ","));
            if !(punctuation && program.style == Style::SingleDash) {
                parsed.operands.push(arg.clone());
            }
            if until_operand
                || program.flags_first
                || parsed.roles().iter().any(|role| role.ends_flags())
            {
                break;
            }
        }
        let values = &before[..before.len() - rest.len()];
        parsed.uncertain |= arg.shape == Shape::Words
            || (arg.splits() && start.starts_with('-'))
            || (values.iter()).any(|v| v.several && (may_be_flag(v) || v.text.starts_with('-')));
    }
    parsed.operands.extend_from_slice(rest);
    parsed
}

impl<'p> Parsed<'p> {
    /// The operands' roles, by position.
    pub fn roles(&self) -> &'p [Role] {
        match self.roles.unwrap_or(&self.program.operands) {
            [_, rest @ ..] if self.shifted && !rest.is_empty() => rest,
            roles => roles,
        }
    }

    pub fn role(&self, position: usize) -> Role {
        let is_last = position > 0 && position + 1 == self.operands.len();
        let last = self
            .program
            .last
            .filter(|_| is_last && self.roles.is_none());
        let roles = self.roles();
        last.or(roles.get(position).or(roles.last()).copied())
            .unwrap_or(Role::Text)
    }

    /// The command `name` as rules that name flags see it, if it has any.
    pub fn invocation(&self, name: &str) -> Option<Invocation> {
        let flags = Some(self.every_flag()).filter(|flags| !flags.is_empty())?;
        let mut words = vec![name];
        words.extend(self.operands.iter().map(|arg| arg.text.as_str()));
        let with_dashes = |at: usize| {
            [&words[..=at], &["--"], &words[at + 1..]]
                .concat()
                .join(" ")
        };
        Some(Invocation {
            words: words.join(" "),
            with_dashes: self.dashes_at.map(with_dashes),
            flags,
            shorthands: self.program.shorthands.clone(),
        })
    }

    fn every_flag(&self) -> Vec<FlagUse> {
        let shorthands = &self.program.shorthands;
        let listed = self
            .flags
            .iter()
            .map(|given| (given.name, given.values.first()));
        let unlisted = self.unlisted.iter().flat_map(|name| {
            let meaning = shorthands.get(name).unwrap_or(name);
            meaning.split(' ').map(|name| (name, None))
        });
        let marked = self.operands.iter().filter_map(|arg| {
            let meaning = shorthands.get(arg.start().get(..1)?)?;
            Some((meaning.as_str(), None))
        });
        let spelled = |(name, value): (&str, Option<&Arg>)| {
            let means =
                |full: &str| full == name || (name.starts_with("--") && full.starts_with(name));
            let mut synonyms = self.program.synonyms.iter();
            let synonyms = synonyms.find(|names| names.split(' ').any(means));
            FlagUse {
                names: synonyms.map_or(name, String::as_str).to_owned(),
                value: value.map(|value| value.text.clone()),
            }
        };
        listed.chain(unlisted).chain(marked).map(spelled).collect()
    }

    /// The class that a flag such as `--dry-run` asks for, unless another flag undoes it.
    pub fn lowered(&self) -> Option<Class> {
        let asked = self.flags.iter().filter_map(|given| given.flag.lowers);
        asked.max().filter(|_| !self.cancelled)
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|given| given.name == name)
    }

    /// The values that flags give in `role`.
    pub fn values(&self, role: Role) -> impl Iterator<Item = &Arg> {
        let flags = self.flags.iter();
        flags.filter_map(move |given| {
            given
                .values
                .first()
                .filter(|_| given.flag.value == Some(role))
        })
    }

    /// The flags' values and the operands that are in `role`.
    pub fn all(&self, role: Role) -> impl Iterator<Item = &Arg> {
        let operands = self.operands.iter().enumerate();
        let operands = operands.filter_map(move |(at, arg)| (self.role(at) == role).then_some(arg));
        self.values(role).chain(operands)
    }

    fn listed(&self) -> impl Iterator<Item = (&'p str, &'p Flag)> + use<'p> {
        let Program {
            flags,
            values,
            switches,
            ..
        } = self.program;
        let plain = [(values, &*VALUE), (switches, &*SWITCH)];
        let groups = flags.iter().chain(plain);
        groups.flat_map(|(names, flag)| names.split_ascii_whitespace().map(move |n| (n, flag)))
    }

    /// Reads an argument that starts with a dash, and says whether its last flag is listed.
    fn flag(&mut self, arg: &Arg, rest: &mut &[Arg]) -> bool {
        let start = arg.start();
        let single_dash = self.program.style == Style::SingleDash;
        if !single_dash && !start.starts_with("--") {
            return self.letters(arg, 1, rest);
        }
        let (name, joined) = match start.split_once('=') {
            Some((name, _)) => (name, Some(arg.after(name.len() + 1))),
            None => (start, None),
        };
        self.uncertain |= joined.is_none() && arg.exact().is_none();
        if let Some(negated) = name.strip_prefix("--no-") {
            let cancels = |name: &str| name.trim_start_matches('-').starts_with(negated);
            self.cancelled |= self
                .listed()
                .any(|(name, flag)| flag.lowers.is_some() && cancels(name));
        }
        let same = |listed: &str| match single_dash {
            true => listed.trim_start_matches('-') == name.trim_start_matches('-'),
            false => listed == name,
        };
        let abbreviated = || {
            let longer = |(listed, _): &(&str, _)| !single_dash && listed.starts_with(name);
            // `flags` come first, so a flag that matters wins over a harmless one.
            self.listed()
                .find(longer)
                .filter(|(_, f)| f.lowers.is_none())
        };
        let found = self.listed().find(|(listed, _)| same(listed));
        let Some(found) = found.or_else(abbreviated) else {
            self.unlisted.insert(name.to_owned());
            return joined.is_some();
        };
        self.take(found, joined, rest);
        true
    }

    /// Reads a bundle of letters, and says whether the last is listed.
    fn letters(&mut self, arg: &Arg, skip: usize, rest: &mut &[Arg]) -> bool {
        let mut listed = true;
        for (at, letter) in arg.start().char_indices().skip(skip) {
            let end = at + letter.len_utf8();
            let spelled = |name: &str| name.strip_prefix('-') == Some(&arg.text[at..end]);
            let Some(found) = self.listed().find(|(name, _)| spelled(name)) else {
                // A count, as in `head -20`.
                listed = letter.is_ascii_digit();
                if !listed {
                    self.unlisted.insert(format!("-{letter}"));
                }
                continue;
            };
            listed = true;
            if found.1.value.is_some() && skip > 0 {
                // If the unknown end is empty, the flag takes the next argument instead.
                self.uncertain |= end == arg.known && arg.shape >= Shape::Name;
                self.take(found, (end < arg.text.len()).then(|| arg.after(end)), rest);
                return true;
            }
            self.take(found, None, rest);
        }
        self.uncertain |= arg.exact().is_none();
        listed
    }

    fn take(&mut self, (name, flag): (&'p str, &'p Flag), joined: Option<Arg>, rest: &mut &[Arg]) {
        let count = match flag.value {
            None => 0,
            Some(Role::Exec) => exec_length(rest),
            Some(_) if joined.is_some() => 0,
            Some(Role::Suffix) => {
                usize::from(rest.first().is_some_and(is_suffix) && rest.len() > 2)
            }
            Some(_) if flag.optional => 0,
            Some(_) => 1 + usize::from(flag.second.is_some()),
        };
        let (taken, left) = rest.split_at(count.min(rest.len()));
        *rest = left;
        if flag.value == Some(Role::Exec) {
            // An unknown word may be the `;` that ends the command, with more flags after it.
            let mut after = taken
                .iter()
                .skip_while(|a| a.known > 0 || a.shape < Shape::Name);
            self.uncertain |= after.any(|arg| arg.start().starts_with('-'));
        }
        self.roles = self.roles.max(flag.operands.as_deref());
        self.late |= flag.lowers.is_some() && !self.operands.is_empty();
        self.shifted |= flag.instead;
        let values = joined.into_iter().chain(taken.iter().cloned()).collect();
        self.flags.push(Given { name, flag, values });
    }
}

/// Whether this is the `''` or `.bak` of BSD's `sed -i`. Neither would be a script for GNU's.
fn is_suffix(arg: &Arg) -> bool {
    let ending = arg.exact().and_then(|text| text.strip_prefix('.'));
    arg.is("") || ending.is_some_and(|text| text.chars().all(|c| c.is_ascii_alphanumeric()))
}

/// How many arguments `find -exec` takes, with the `;` or `+` that ends them.
fn exec_length(args: &[Arg]) -> usize {
    let ends =
        |at: &usize| args[*at].is(";") || (*at > 0 && args[*at].is("+") && args[at - 1].is("{}"));
    (0..args.len()).find(ends).map_or(args.len(), |at| at + 1)
}
