//! Commands that destroy data where no sandbox reaches: in a database, a cloud or a container.

use std::mem;

use super::arg::Arg;
use super::call::Call;
use super::invoke::Use;
use super::lists::LISTS;
use super::program::{Language, Program, Role};
use super::reader::{Input, Reader};
use super::{Class, Error, statements, table};

/// What joins the words of an operand such as `pg:reset`, `ecto.drop` or `batch-delete-image`.
const JOINTS: [char; 4] = [':', '.', '-', '_'];

impl Reader<'_> {
    /// Applies an entry's `destroys`, `language` and `launches`.
    pub fn destruction(
        &mut self,
        used: &Use<'_>,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<(), Error> {
        let Use {
            name,
            program,
            parsed,
        } = used;
        if parsed.lowered().is_some() {
            return Ok(());
        }
        let mut harm = destroying_operand(&program.destroys, &parsed.operands).map(str::to_owned);
        let task =
            (parsed.operands.first()).filter(|_| program.launches || parsed.role(0) == Role::Task);
        if let Some(task) = task.filter(|task| LISTS.destroying_tasks.has(&task.text)) {
            // A rule for the runner, such as `npm run *`, was not written with this in mind.
            call.part.spellings.exact_only = true;
            harm = Some(task.text.clone());
        }
        if let Some(language) = program.language {
            harm = harm.or(self.destroying_statement(language, args, call)?);
        }
        if let Some(harm) = harm {
            call.raise(Class::Risky, || {
                format!("{name} {harm} destroys data outside the sandbox")
            });
        }
        self.past_unknown_flags(used, args, call)?;
        match program.launches {
            true => self.as_risky_as_named(&parsed.operands, call),
            false => Ok(()),
        }
    }

    /// In `docker compose --ansi never down -v`, the value of a flag that is not listed stands where
    /// the subcommand should. So the first later word that is a subcommand counts for its risk.
    fn past_unknown_flags(
        &mut self,
        used: &Use<'_>,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<(), Error> {
        let is_flag = |arg: &Arg| arg.start().starts_with('-');
        let may_be_value = |at: &usize| is_flag(&args[*at]) || (*at > 0 && is_flag(&args[at - 1]));
        let (name, programs) = (&used.name, self.context.programs);
        if used.parsed.unlisted.is_empty() || !table::has_subcommands(programs, name) {
            return Ok(());
        }
        let is_listed =
            |at: &usize| table::find(programs, &format!("{name} {}", args[*at].text)).is_some();
        let first = (0..args.len()).find(|at| !may_be_value(at));
        let Some((at, program)) = first
            .filter(|at| *at > 0 && is_listed(at))
            .zip(table::find(programs, name))
        else {
            return Ok(());
        };
        self.as_risky_as(call, |reader, inner| {
            reader.listed(name, program, &args[at..], inner)
        })
    }

    /// Likewise for the program that a runner starts, as in `php -d x=y artisan migrate:fresh`.
    pub fn past_unknown_values(
        &mut self,
        role: Role,
        args: &[Arg],
        used: &Use<'_>,
        call: &mut Call,
    ) -> Result<(), Error> {
        const MOST_SKIPPED: usize = 8;
        let starts_program = matches!(role, Role::Program | Role::Command | Role::RemoteCommand);
        if self.remote || !starts_program || used.parsed.unlisted.is_empty() {
            return Ok(());
        }
        for at in 1..args.len().min(MOST_SKIPPED) {
            self.as_risky_as_named(&args[at..], call)?;
        }
        Ok(())
    }

    /// Notes what `echo` or `printf` prints, since a later command may run it.
    pub fn note_printed(&mut self, args: &[Arg]) {
        for arg in args {
            self.text.extend([&arg.text.replace("\\n", "\n"), "\n"]);
        }
    }

    fn destroying_statement(
        &mut self,
        language: Language,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<Option<String>, Error> {
        let fed = match &self.input {
            Input::Text(text) => &text.text,
            Input::Pipe { text, .. } => &self.text[text.clone()],
            Input::Inherited | Input::File => "",
        };
        let own = self.text.get(call.text_from..).unwrap_or_default();
        let input = match own.contains(fed) {
            true => own.to_owned(),
            false => [fed, own].join("\n;"),
        };
        let mut texts = Vec::from_iter(
            args.iter()
                .flat_map(|arg| statements_in(&arg.text))
                .map(str::to_owned),
        );
        if language == Language::Redis {
            texts = vec![texts.join("\n")];
        }
        let spellings = &mut call.part.spellings;
        (spellings.input, spellings.runs_input) = (Some(input.clone()), true);
        texts.push(input);
        // Reading statements costs many times what reading the script does.
        self.spend(4 * texts.iter().map(String::len).sum::<usize>())?;
        Ok(texts
            .iter()
            .find_map(|text| statements::destroying(language, text)))
    }

    /// [`as_risky_as`](Self::as_risky_as) the listed program that the first argument names, if it does.
    pub fn as_risky_as_named(&mut self, args: &[Arg], call: &mut Call) -> Result<(), Error> {
        let Some((first, rest)) = args.split_first() else {
            return Ok(());
        };
        let name = first.text.rsplit(['/', ':']).next().unwrap_or_default();
        let name = name.split('@').next().unwrap_or_default();
        // A script that is merely called `shutdown` or `sudo` is not that program.
        let is_telling = |it: &&Program| it.class() < Class::Risky || !it.destroys.is_empty();
        match self.entry(name).filter(is_telling) {
            Some(program) => self.as_risky_as(call, |reader, inner| {
                reader.listed(name, program, rest, inner)
            }),
            None => Ok(()),
        }
    }

    /// Makes `call` risky if what `read` finds is. Nothing else of that counts, since its paths and
    /// credentials may be another machine's.
    pub fn as_risky_as(
        &mut self,
        call: &mut Call,
        read: impl FnOnce(&mut Self, &mut Call) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (outer, printed) = (mem::take(&mut self.effects), self.printed);
        let was_remote = mem::replace(&mut self.remote, true);
        let mut inner = Call::new(None);
        inner.text_from = call.text_from;
        let read = self.nested(|reader| reader.subshell(|reader| read(reader, &mut inner)));
        (self.remote, self.printed) = (was_remote, printed);
        let mut parts = mem::replace(&mut self.effects, outer).parts;
        parts.push(inner.part);
        if let Some(risky) = parts.into_iter().find(|part| part.class == Class::Risky) {
            // A rule for the outer program, such as `docker exec *`, was not written with this in mind.
            call.part.spellings.exact_only = true;
            call.may_be(risky);
        }
        call.leeway.obeys_input |= inner.leeway.obeys_input;
        call.leeway.has_force_flag |= inner.leeway.has_force_flag;
        read
    }
}

/// An argument, and what may be the value of the flag that it starts with, as in `-Atc'drop table t'`.
fn statements_in(argument: &str) -> Vec<&str> {
    let joined = match argument.strip_prefix('-') {
        Some(long) if long.starts_with('-') => long.split_once('=').map(|(_, value)| value),
        Some(short) => short
            .split_once(['c', 'e', 'q', 'Q'])
            .map(|(_, value)| value),
        None => None,
    };
    [argument].into_iter().chain(joined).collect()
}

/// The first operand that an entry's `destroys` lists. After a verb such as `show` or `new`, the rest
/// are names, which may be anything.
fn destroying_operand<'a>(destroys: &str, operands: &'a [Arg]) -> Option<&'a str> {
    let words = Vec::from_iter(destroys.split_whitespace());
    for operand in operands.iter().filter(|_| !words.is_empty()) {
        let text = operand.text.to_ascii_lowercase();
        if text.contains([' ', '/', '=']) {
            continue;
        }
        let is_named = |word: &&str| {
            format!(":{}:", text.trim_end_matches(',')).contains(&format!(":{word}:"))
        };
        let mut pieces = text
            .split(JOINTS)
            .filter(|it| LISTS.destroying_words.has(it) || LISTS.harmless_verbs.has(it));
        let verb = pieces.next();
        if words.iter().any(is_named)
            || (words.contains(&"*") && verb.is_some_and(|it| LISTS.destroying_words.has(it)))
        {
            return Some(&operand.text);
        } else if verb.is_some_and(|it| LISTS.harmless_verbs.has(it)) {
            break;
        }
    }
    None
}
