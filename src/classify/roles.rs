//! What a command's flags and operands add to it, by their roles.

use super::arg::{Arg, Shape};
use super::call::Call;
use super::invoke::Use;
use super::lists::LISTS;
use super::options::Given;
use super::program::{Flag, Program, Role};
use super::reader::{Input, Reader};
use super::{Class, Error, awk, network, paths, sed};
use crate::shell;

const MAX_SEARCHED_BYTES: usize = 8 << 10;

impl Reader<'_> {
    pub fn flags(&mut self, used: &Use<'_>, call: &mut Call) -> Result<(), Error> {
        let Use { name, parsed, .. } = used;
        if let Some(flag) = parsed.unlisted.first().filter(|_| used.program.strict) {
            call.raise(Class::Other, || {
                format!("{name} {flag} is not known to be harmless")
            });
        }
        for given in &parsed.flags {
            let flag = given.flag;
            call.part.spellings.exact_only |= flag.exact;
            if flag.class.is_none()
                && flag.value.is_none_or(|role| role == Role::Text)
                && flag.second.is_none()
            {
                continue;
            }
            let subject = format!("{name} {}", given.name);
            if let Some(class) = flag.class {
                let why = flag.why.as_deref().unwrap_or(match class {
                    Class::Edit => "changes files",
                    _ => "does more than read",
                });
                call.raise(class, || format!("{subject} {why}"));
            }
            if flag.value == Some(Role::Exec) {
                self.exec(&given.values, call)?;
                continue;
            }
            for (value, role) in given
                .values
                .iter()
                .zip(flag.value.iter().chain(&flag.second))
            {
                self.argument(value, *role, &subject, used, call)?;
            }
        }
        if parsed.uncertain {
            if !used.program.lenient || self.hints_at_a_flag(used.program) {
                call.raise(used.program.ceiling(), || {
                    format!("an argument of {name} is unknown and may be a flag")
                });
            }
            // A rule for the program's name would approve the flag that it may hide.
            call.named = call.named.filter(|_| used.program.class() >= Class::Other);
            let sets = |flag: &Flag| flag.value == Some(Role::Variable);
            call.evident &= !used.program.flags.values().any(sets);
        }
        Ok(())
    }

    fn hints_at_a_flag(&self, program: &Program) -> bool {
        // Searching a long script again for each of its commands would take quadratic time.
        let text = self
            .script_text
            .filter(|text| text.len() <= MAX_SEARCHED_BYTES);
        text.is_none_or(|text| program.is_hinted_at(text))
    }

    pub fn operands(&mut self, used: &Use<'_>, call: &mut Call) -> Result<(), Error> {
        let Use { name, parsed, .. } = used;
        for folder in parsed.values(Role::ArchiveFolder) {
            call.folder = paths::absolute(folder, call);
        }
        if parsed.roles() == [Role::Code] || (used.program.runs_code() && parsed.shifted) {
            call.named = None;
            let code = parsed.operands.first().filter(|_| !parsed.shifted);
            if code.is_some_and(|code| code.downloaded && code.known == 0) {
                call.runs_download(name);
            }
        }
        let mut names_a_path = false;
        for (position, arg) in parsed.operands.iter().enumerate() {
            let role = parsed.role(position);
            if role >= Role::Program {
                self.request(used, call);
                return self.run(role, &parsed.operands[position..], used, call);
            }
            names_a_path |= position + 1 >= parsed.roles().len();
            if arg.several {
                // It may spill into the next position, as in `uniq *.txt`.
                let next = parsed.role(position + 1);
                let class = if next == role {
                    Class::ReadOnly
                } else {
                    next.ceiling()
                };
                call.raise(class, || {
                    format!("{name} may get more operands than it shows")
                });
                call.transparent &= class == Class::ReadOnly;
            }
            if role == Role::Task && position == 0 {
                call.named = Some(arg.word);
            }
            self.argument(arg, role, name, used, call)?;
        }
        let default = parsed
            .flags
            .iter()
            .filter_map(|given| given.flag.default)
            .max();
        // `rg x` searches the folder only when it has no input.
        let piped = self.input != Input::Inherited;
        let own = used
            .program
            .default
            .filter(|role| !(piped && *role == Role::Read));
        if let Some(role) = default.or(own).filter(|_| !names_a_path) {
            self.argument(&Arg::literal("."), role, name, used, call)?;
        }
        self.embedded_scripts(used, call);
        self.request(used, call);
        match parsed.role(parsed.operands.len()) {
            role if role >= Role::Program => self.run(role, &[], used, call),
            _ => Ok(()),
        }
    }

    fn argument(
        &mut self,
        arg: &Arg,
        role: Role,
        subject: &str,
        used: &Use<'_>,
        call: &mut Call,
    ) -> Result<(), Error> {
        match role {
            Role::Format if arg.start().starts_with('+') && !arg.several => {}
            Role::PsLetters if arg.number || arg.exact().is_some_and(|t| !t.contains('e')) => {}
            Role::PsLetters => call.raise(Class::Other, || {
                format!("{subject} may show other processes' variables")
            }),
            Role::ConfigKey if arg.start().contains('.') => {}
            Role::Format | Role::Change | Role::ConfigKey => call.raise(Class::Other, || {
                format!("{subject} changes something when given such an operand")
            }),
            Role::Setting
                if arg
                    .exact()
                    .is_some_and(|s| LISTS.harmless_settings.has(&s.to_ascii_lowercase())) => {}
            Role::Setting => call.raise(Class::Other, || {
                format!("{subject} can make git run a program")
            }),
            Role::Variable => match arg.exact().filter(|name| shell::is_name(name)) {
                Some(name) => {
                    let other_input =
                        used.name != "read" || used.parsed.has("-u") || used.parsed.has("-a");
                    let shape = match self.reads_names() && !other_input {
                        true => Shape::Name,
                        false => Shape::Text,
                    };
                    self.assign(name, Arg::unknown(format!("${name}"), shape), call);
                }
                None => self.doubt("a variable's name is evaluated"),
            },
            Role::List | Role::Read | Role::MaybeRead | Role::Write | Role::Update => {
                self.path(arg, role, subject, call);
            }
            Role::Create | Role::Remove | Role::Discard => self.path(arg, role, subject, call),
            Role::Prune => {
                // With no test to narrow it, `find . -delete` removes everything.
                let mut flags = used.parsed.flags.iter();
                let narrowed = flags.any(narrows) || !used.parsed.unlisted.is_empty();
                call.removes = true;
                let role = if narrowed { Role::Write } else { Role::Remove };
                self.path(arg, role, subject, call);
            }
            Role::Verb => {
                let verb = arg.start().split('-').next().unwrap_or_default();
                if LISTS.changing_verbs.has(verb) {
                    call.raise(Class::Risky, || {
                        format!("{subject} {verb} changes a service")
                    });
                }
            }
            Role::ShellOption if arg.exact().is_some_and(|o| LISTS.harmless_options.has(o)) => {}
            Role::ShellOption => self.doubt(&format!("{subject} may change how a script is read")),
            Role::Dd => match arg.start().split_once('=') {
                Some(("if", _)) => self.path(&arg.after(3), Role::Read, subject, call),
                Some(("of", _)) => self.path(&arg.after(3), Role::Write, subject, call),
                _ => {}
            },
            // tar takes `host:file` for a file on another machine.
            Role::Archive if arg.text.contains(':') => {
                call.raise(Class::Other, || format!("{subject} may use the network"));
            }
            Role::Archive if used.parsed.roles() == [Role::Read] => {
                self.path(arg, Role::Write, subject, call);
            }
            Role::Archive => self.path(arg, Role::Read, subject, call),
            Role::Into => self.copy_into(arg, used, call),
            Role::Folder => call.folder = paths::absolute(arg, call),
            Role::Url | Role::Host | Role::Source | Role::Destination => {
                self.address(arg, role, subject, call);
            }
            Role::Upload => self.path(arg, Role::Read, subject, call),
            Role::Data => {
                if let Some(file) = network::attached_file(arg) {
                    self.path(&file, Role::Read, subject, call);
                }
            }
            _ if role >= Role::Program => self.run(role, std::slice::from_ref(arg), used, call)?,
            // The rest are text, or are weighed together with the command's other arguments.
            _ => {}
        }
        Ok(())
    }

    fn embedded_scripts(&mut self, used: &Use<'_>, call: &mut Call) {
        let name = &used.name;
        for role in [Role::Sed, Role::Awk] {
            let mut script = String::new();
            for arg in used.parsed.all(role) {
                match arg.up_to_numbers() {
                    Some(text) => script += text,
                    None => call.raise(Class::Other, || {
                        format!("{name}'s script is not known until it runs")
                    }),
                }
                script.push('\n');
            }
            let files = match role {
                _ if script.is_empty() => continue,
                Role::Sed => sed::files(&script),
                _ => awk::only_prints(&script).then(Vec::new),
            };
            let Some(files) = files else {
                call.raise(Class::Other, || {
                    format!("{name}'s script may run a command or write a file")
                });
                continue;
            };
            for (file, role) in files {
                self.path(&Arg::literal(file), role, name, call);
            }
        }
    }
}

/// Whether a flag of `find` keeps it from matching nearly every file.
fn narrows(given: &Given<'_>) -> bool {
    let every_file = given.name == "-type" && given.values.iter().all(|kind| kind.is("f"));
    !(given.flag.exact
        || every_file
        || matches!(given.name, "-mindepth" | "-depth" | "-print" | "-xdev"))
}
