//! Programs that run other code: wrappers, shells and interpreters.

use super::arg::{self, Arg, Shape};
use super::call::Call;
use super::expand::name_length;
use super::invoke::Use;
use super::program::{Role, Wrapper};
use super::reader::{Input, Reader};
use super::variables::FOLDER;
use super::{Class, Error, paths};

/// Syntax that `sh` may read differently from bash.
const BASH_ONLY: &[&str] = &["$'", "$\"", "[[", "&>", "<<<", "(("];

impl Reader<'_> {
    /// Follows `args`, which are code in one of the roles from [`Role::Program`] on.
    pub fn run(
        &mut self,
        role: Role,
        args: &[Arg],
        used: &Use<'_>,
        call: &mut Call,
    ) -> Result<(), Error> {
        call.part.spellings.exact_only |= used.program.wrapper == Wrapper::Exact;
        self.past_unknown_values(role, args, used, call)?;
        match (role, args) {
            (Role::Program | Role::ShellFile, _) => {
                self.interpret(role, args.first(), used, call)?;
                // `php artisan` and `python manage.py` are known by the script's name.
                self.as_risky_as_named(args, call)
            }
            (Role::ShellInput, _) => self.interpret(Role::ShellFile, None, used, call),
            (_, []) => Ok(()),
            (Role::RemoteCommand, _) => {
                self.as_risky_as(call, |reader, inner| reader.invoke(args, inner))
            }
            (Role::RemoteWords, _) => {
                self.as_risky_as(call, |reader, _| reader.script(&arg::join(args).text))
            }
            (Role::DashedCommand, _) => {
                let tools = args.iter().position(|arg| arg.is("--"));
                let tools = tools.filter(|_| args[0].text.contains('@')).unwrap_or(0);
                self.wrapped(&args[tools..], used, call)
            }
            (Role::Shell, [script, ..]) => self.shell(script, used, call),
            (Role::ShellWords, _) => self.shell(&arg::join(args), used, call),
            (Role::InputCommand, _) => {
                let args = self.with_input(args, used);
                self.wrapped(&args, used, call)?;
                call.has_hidden_arguments |= call.allow_from >= args[0].word;
                Ok(())
            }
            (Role::EnvCommand, _) => {
                let args = self.past_assignments(args, call);
                self.wrapped(args, used, call)
            }
            _ => self.wrapped(args, used, call),
        }
    }

    /// The command that `xargs` runs, with unknown arguments where it puts its input.
    fn with_input(&mut self, args: &[Arg], used: &Use<'_>) -> Vec<Arg> {
        let parsed = &used.parsed;
        let mut flags = parsed.flags.iter();
        let placeholder = flags.rfind(|given| given.flag.value == Some(Role::Placeholder));
        let mark = placeholder.map(|given| given.values.first().map_or(Some("{}"), Arg::exact));
        let (one, several) = match self.reads_names() && parsed.values(Role::Read).next().is_none()
        {
            true => (Shape::Name, Shape::Name),
            false => (Shape::Text, Shape::Words),
        };
        let mut args = match mark {
            Some(Some(mark)) => args.iter().map(|a| a.filled(mark, one)).collect(),
            Some(None) => {
                self.doubt("the text that xargs replaces is not known until it runs");
                args.to_vec()
            }
            None => args.to_vec(),
        };
        // A limit on the number of arguments can cancel the placeholder.
        if mark.is_none() || ["-n", "-L", "--max-args"].iter().any(|f| parsed.has(f)) {
            args.push(Arg {
                word: usize::MAX,
                several: true,
                ..Arg::unknown("$@", several)
            });
        }
        args
    }

    /// Applies the `NAME=value` arguments that `env` takes first, and returns the rest.
    fn past_assignments<'s>(&mut self, mut args: &'s [Arg], call: &mut Call) -> &'s [Arg] {
        while let [first, rest @ ..] = args
            && let Some(length) = name_length(first.start())
        {
            let (name, value) = (&first.text[..length], first.after(length + 1));
            call.transparent &= self.export(name, &value, call);
            if value.splits() {
                call.transparent = false;
                call.raise(Class::Other, || {
                    format!("{name}'s value may hold a command")
                });
            }
            call.environment.push((name.to_owned(), value.single()));
            args = rest;
        }
        args
    }

    /// The command of `find -exec`, with the word that ends it.
    pub fn exec(&mut self, args: &[Arg], call: &mut Call) -> Result<(), Error> {
        let Some((end, command)) = args.split_last() else {
            return Ok(());
        };
        let fill = |arg: &Arg| {
            let mut filled = arg.filled("{}", Shape::Solid);
            filled.several |= end.is("+") && arg.is("{}");
            filled
        };
        let command: Vec<_> = command.iter().map(fill).collect();
        call.transparent = false;
        let folder = call.folder.clone();
        self.nested(|reader| reader.subshell(|reader| reader.invoke(&command, call)))?;
        call.folder = folder;
        Ok(())
    }

    fn wrapped(&mut self, args: &[Arg], used: &Use<'_>, call: &mut Call) -> Result<(), Error> {
        // In `flock FILE -- COMMAND`, the `--` follows an operand.
        let args = match args.split_first() {
            Some((first, rest)) if first.is("--") => rest,
            Some(_) => args,
            None => return Ok(()),
        };
        let parsed = &used.parsed;
        let plain = !parsed.uncertain && parsed.unlisted.is_empty();
        let mut flags = parsed.flags.iter();
        call.transparent &= match used.program.wrapper {
            Wrapper::Transparent => plain && flags.all(|given| given.flag.class.is_none()),
            Wrapper::TransparentIfBare => plain && parsed.flags.is_empty(),
            Wrapper::Whole | Wrapper::Exact => false,
        };
        if let Some(first) = args.first().filter(|_| call.transparent) {
            call.allow_from = first.word;
        }
        let outer = call.part.class;
        self.nested(|reader| match used.name.as_str() {
            "command" | "builtin" => reader.invoke(args, call),
            _ => reader.subshell(|reader| reader.invoke(args, call)),
        })?;
        // A rule for a runner, such as `mise exec *`, was not written with a push in mind.
        let turned_risky = outer < Class::Risky && call.part.class == Class::Risky;
        call.part.spellings.exact_only |= turned_risky && !call.transparent;
        Ok(())
    }

    /// An interpreter or shell that runs a file, or else its standard input.
    fn interpret(
        &mut self,
        role: Role,
        file: Option<&Arg>,
        used: &Use<'_>,
        call: &mut Call,
    ) -> Result<(), Error> {
        let name = &used.name;
        call.raise(Class::Other, || format!("{name} runs a script"));
        let file = file.filter(|file| !file.is("-") && !file.is("/dev/stdin"));
        call.named = file.map(|file| file.word);
        call.part.spellings.runs_input |= file.is_none();
        let downloaded = match (file, self.input.clone()) {
            (Some(file), _) => {
                self.program_file(file, name, call);
                file.downloaded || self.is_download(file, call)
            }
            (None, Input::Text(script)) if role == Role::ShellFile => {
                self.input = Input::File;
                return self.shell(&script, used, call);
            }
            (None, Input::Text(_) | Input::File) => false,
            (None, input) => {
                if role == Role::ShellFile {
                    self.doubt(&format!("{name} runs whatever it reads"));
                }
                matches!(
                    input,
                    Input::Pipe {
                        downloaded: true,
                        ..
                    }
                )
            }
        };
        if downloaded {
            call.runs_download(name);
        }
        Ok(())
    }

    /// Whether this file is a URL, as `deno run` and `uv run` take, or an earlier command fetched it.
    pub fn is_download(&self, file: &Arg, call: &Call) -> bool {
        let scheme = file.start().split_once("://").map(|(scheme, _)| scheme);
        scheme.is_some_and(|it| matches!(&*it.to_ascii_lowercase(), "http" | "https"))
            || paths::absolute(file, call).is_some_and(|path| self.downloaded_files.contains(&path))
    }

    /// A script that a new shell runs.
    fn shell(&mut self, script: &Arg, used: &Use<'_>, call: &mut Call) -> Result<(), Error> {
        let text = script.text.replace("$((", "");
        if used.name != "bash" && BASH_ONLY.iter().any(|syntax| text.contains(syntax)) {
            self.doubt(&format!(
                "{} may read its script differently from bash",
                used.name
            ));
        }
        self.subshell(|reader| {
            reader.variables.forget_most();
            let folder = call.folder.as_ref().and_then(|folder| folder.to_str());
            for name in [FOLDER, "PWD"] {
                reader.variables.set(name, folder.map(Arg::literal));
            }
            for (name, value) in &call.environment {
                reader.variables.set(name, Some(value.clone()));
            }
            reader.inner_script(script, &used.name, call)
        })
    }

    /// A script that `name` is given as an argument.
    pub fn inner_script(&mut self, script: &Arg, name: &str, call: &mut Call) -> Result<(), Error> {
        call.named = None;
        if script.exact().is_none() {
            self.doubt(&format!("the script for {name} is not known until it runs"));
        }
        if script.downloaded && script.known == 0 {
            call.runs_download(name);
        }
        self.nested(|reader| reader.script(&script.text))?;
        self.printed = None;
        Ok(())
    }
}
