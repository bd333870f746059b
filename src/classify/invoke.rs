//! Judges a program and its arguments by the program's entry.

use super::arg::Arg;
use super::call::Call;
use super::lists::LISTS;
use super::options::{self, Parsed};
use super::program::{Login, Prints, Program, Role};
use super::reader::Reader;
use super::suggestion::Leeway;
use super::{Class, Error, PathOp, table};

/// A program or subcommand with its entry and its own arguments.
pub struct Use<'a> {
    /// Such as `git stash drop`.
    pub name: String,
    pub program: &'a Program,
    pub parsed: Parsed<'a>,
}

impl<'a> Reader<'a> {
    pub fn invoke(&mut self, args: &[Arg], call: &mut Call) -> Result<(), Error> {
        let Some((first, rest)) = args.split_first() else {
            return Ok(());
        };
        // Any argument may become a path that starts with the folder.
        let prefix = call.folder.as_ref().map_or(0, |f| f.as_os_str().len());
        self.spend(args.iter().map(|arg| arg.text.len() + prefix + 8).sum())?;
        let (folder, name) = match first.text.rsplit_once('/') {
            Some((folder, name)) => (Some(folder), name),
            None => (None, first.text.as_str()),
        };
        call.also_spelled(texts(args));
        call.named = Some(first.word);

        if first.exact().is_none() {
            // `"$root"/bin/tool` is some file called tool, and only `$tool` could be anything.
            if first.several || folder.is_none() || name.contains('$') {
                self.doubt("a program's name is not known until it runs");
            }
        }
        call.leeway = Leeway::default();
        if first.downloaded || (folder.is_some() && self.is_download(first, call)) {
            call.runs_download("it");
        }
        let trusted = first.exact().is_some() && folder.is_none_or(|f| LISTS.system_folders.has(f));
        if trusted && let Some(program) = self.entry(name) {
            return self.listed(name, program, rest, call);
        }

        call.raise(Class::Other, || {
            format!("{} is not a known program", first.text)
        });
        if folder.is_some() && !trusted {
            self.program_file(first, name, call);
        }
        self.works_in_folder(Role::Read, name, call);
        call.also_spelled([name].into_iter().chain(texts(rest)));
        let is_subcommand = |text: &str| {
            text.len() <= 16 && text.chars().all(|c| c.is_ascii_lowercase() || c == '-')
        };
        let second = rest.first().filter(|arg| !arg.text.starts_with('-'));
        if let Some(second) = second.filter(|arg| is_subcommand(&arg.text)) {
            call.named = Some(second.word);
        }
        // Some file systems find `git` under the name `Git`, and `npx` takes `prisma@latest`.
        let name = name.split('@').next().unwrap_or(name).to_ascii_lowercase();
        call.also_spelled([name.as_str()].into_iter().chain(texts(rest)));
        let entry = self.entry(&name);
        entry.map_or(Ok(()), |program| self.namesake(&name, program, rest, call))
    }

    /// A name with a space in it would find a subcommand's entry.
    pub fn entry(&self, name: &str) -> Option<&'a Program> {
        table::find(self.context.programs, name).filter(|_| !name.contains(' '))
    }

    /// A program that only shares a listed one's name gains nothing by it, but is held to the same
    /// deny rules and is as risky.
    fn namesake(
        &mut self,
        name: &str,
        program: &'a Program,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<(), Error> {
        let mut supposed = Call::new(call.folder.clone());
        self.subshell(|reader| reader.listed(name, program, args, &mut supposed))?;
        self.printed = None;
        call.named = supposed
            .named
            .or(call.named.filter(|_| !program.runs_code()));
        call.leeway = supposed.leeway;
        call.may_be(supposed.part);
        Ok(())
    }

    /// Judges a program by its entry, or by that of its subcommand.
    pub fn listed(
        &mut self,
        name: &str,
        program: &'a Program,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<(), Error> {
        call.also_spelled([name].into_iter().chain(texts(args)));
        if let [only] = args
            && program
                .about
                .split(' ')
                .any(|about| !about.is_empty() && only.is(about))
        {
            return Ok(());
        }
        if name == "git" && self.through_alias(program, args, call)? {
            return Ok(());
        }
        let (mut name, mut program, mut args) = (name.to_owned(), program, args);
        let (mut login, mut folder) = (program.login.as_ref(), program.folder);
        while let Some((parent, subcommand, entry)) = self.subcommand(&name, program, args, call) {
            self.flags(&parent, call)?;
            let (before, rest) = args.split_at(args.len() - parent.parsed.operands.len());
            // In `git stash -m list` and `git stash -- list`, the word is no subcommand.
            if !parent.parsed.unlisted.is_empty() || before.iter().any(|arg| arg.is("--")) {
                call.raise(Class::Other, || {
                    format!("{name} has a flag that is not known")
                });
            }
            (name, program, args) = (subcommand, entry, &rest[1..]);
            login = program.login.as_ref().or(login);
            folder = program.folder.or(folder);
            call.also_spelled([name.as_str()].into_iter().chain(texts(args)));
        }
        respell(&name, args, call);

        let wants_help = match args {
            [only] => only.is("--help"),
            // The word is a subcommand that has no entry, as in `gh pr view --help`.
            [word, last] => {
                last.is("--help")
                    && !word.text.starts_with('-')
                    && login.is_some()
                    && table::has_subcommands(self.context.programs, &name)
            }
            _ => false,
        };
        if wants_help && program.class() >= Class::Other {
            call.leeway.worst = Class::Risky;
            call.raise(Class::Other, || {
                format!("{name} may run a pager for its help")
            });
            return Ok(());
        }
        if let Some(login) = login {
            self.log_in(login, call);
        }
        let used = Use {
            parsed: self.parse(program, args, false, call),
            name,
            program,
        };
        let invocations = &mut call.part.spellings.invocations;
        invocations.extend(used.parsed.invocation(&used.name));
        let lacks_subcommand = used.parsed.operands.is_empty()
            && table::has_subcommands(self.context.programs, &used.name);
        call.leeway = Leeway::of(program, lacks_subcommand);
        self.judge(&used, args, folder, call)
    }

    /// Applies the entry of the last subcommand. `folder` is its own or an inherited one.
    fn judge(
        &mut self,
        used: &Use<'_>,
        args: &[Arg],
        folder: Option<Role>,
        call: &mut Call,
    ) -> Result<(), Error> {
        let Use { name, program, .. } = used;
        let mut class = base_class(used);
        // To be root in a container or on a server is no harm in itself.
        if self.remote && program.runs_code() {
            class = class.min(Class::Other);
        }
        call.raise(class, || match (&program.why, class) {
            (Some(why), _) if class == program.class() => format!("{name} {why}"),
            (_, Class::Edit) => format!("{name} changes files"),
            (_, Class::Risky) => format!("{name} is listed as risky"),
            _ => format!("{name} may run code, write files or use the network"),
        });
        if call.part.class == Class::ReadOnly {
            call.part.reason = format!("{name} is read-only");
        }
        self.flags(used, call)?;
        self.printed = self.prints(used, call);
        if program.prints == Some(Prints::Download) {
            self.downloads += 1;
            let written = call
                .part
                .paths
                .iter()
                .filter(|used| used.action == PathOp::Write);
            self.downloaded_files
                .extend(written.map(|used| used.path.clone()));
        }
        self.builtin(used, args, call)?;
        self.destruction(used, args, call)?;
        self.operands(used, call)?;
        let role = match folder {
            Some(Role::Write) if call.part.class == Class::ReadOnly => Role::Read,
            Some(role) => role,
            None if class >= Class::Other => Role::Read,
            None => Role::Text,
        };
        self.works_in_folder(role, name, call);
        Ok(())
    }

    pub fn parse(
        &self,
        program: &'a Program,
        args: &[Arg],
        until_operand: bool,
        call: &Call,
    ) -> Parsed<'a> {
        options::parse(program, args, until_operand, &|_| {
            program.ceiling() > program.class() && self.has_dashed_file(call)
        })
    }

    /// The program's own flags, and the name and entry of the listed subcommand that follows them.
    fn subcommand(
        &self,
        name: &str,
        program: &'a Program,
        args: &[Arg],
        call: &mut Call,
    ) -> Option<(Use<'a>, String, &'a Program)> {
        if !table::has_subcommands(self.context.programs, name) {
            return None;
        }
        // `cargo +nightly build` names a toolchain first.
        let skip = usize::from(args.first().is_some_and(|arg| arg.start().starts_with('+')));
        if skip > 0 {
            call.raise(Class::Other, || format!("{name} may install a toolchain"));
        }
        let parsed = self.parse(program, &args[skip..], true, call);
        call.also_spelled([name].into_iter().chain(texts(&parsed.operands)));
        let named = call.named.take();
        let Some(next) = parsed.operands.first() else {
            call.named = named.filter(|_| name.contains(' ') || args.is_empty());
            return None;
        };
        let Some(word) = next.exact().filter(|word| !word.contains(' ')) else {
            if !next.start().contains(['.', '/', ' ']) {
                call.raise(Class::Other, || {
                    format!("{name}'s subcommand is not known until it runs")
                });
            }
            return None;
        };
        call.named = Some(next.word);
        let subcommand = format!("{name} {word}");
        let entry = table::find(self.context.programs, &subcommand)?;
        let name = name.to_owned();
        let parent = Use {
            name,
            program,
            parsed,
        };
        Some((parent, subcommand, entry))
    }

    fn log_in(&self, login: &Login, call: &mut Call) {
        let place = |places: &Vec<String>| places.iter().find_map(|p| self.context.host.expand(p));
        let part = &mut call.part;
        (part.credential_files).extend(login.files.iter().filter_map(place));
        (part.settings_files).extend(login.settings.iter().filter_map(place));
        part.credential_vars.extend_from_slice(&login.vars);
    }
}

pub fn texts(args: &[Arg]) -> impl Iterator<Item = &str> + Clone {
    args.iter().map(|arg| arg.text.as_str())
}

/// Spells a command with its flags first and without `--`, so that a rule against
/// `git push --force *` also catches `git push origin --force`.
fn respell(name: &str, args: &[Arg], call: &mut Call) {
    let words = texts(args).filter(|word| *word != "--");
    let (flags, others): (Vec<_>, Vec<_>) = words.clone().partition(|w| w.starts_with('-'));
    if !flags.is_empty() || others.len() < args.len() {
        call.also_spelled([name].into_iter().chain(words));
        call.also_spelled([name].into_iter().chain(flags).chain(others));
    }
}

/// The entry's class, unless a flag such as `--dry-run` certainly replaces it.
fn base_class(used: &Use<'_>) -> Class {
    let parsed = &used.parsed;
    match parsed.lowered() {
        Some(class) if parsed.late || parsed.uncertain || !parsed.unlisted.is_empty() => {
            class.max(Class::Other)
        }
        Some(class) => class,
        None => used.program.class(),
    }
}
