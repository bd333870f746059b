//! Git's aliases, from its config or from `git -c`.

use super::arg::Arg;
use super::call::Call;
use super::invoke::texts;
use super::options::Parsed;
use super::program::{Program, Role};
use super::reader::Reader;
use super::{Class, Error, paths, table};
use crate::text::quoted;

impl<'a> Reader<'a> {
    /// Judges `git ALIAS` as what the alias stands for, and says whether that settles it.
    pub fn through_alias(
        &mut self,
        git: &'a Program,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<bool, Error> {
        let parsed = self.parse(git, args, true, call);
        let subcommand = parsed.operands.first().and_then(Arg::exact);
        // An alias cannot replace one of git's own subcommands.
        if subcommand
            .is_none_or(|word| table::find(self.context.programs, &format!("git {word}")).is_some())
        {
            return Ok(false);
        }
        call.also_spelled(["git"].into_iter().chain(texts(&parsed.operands)));
        let outer = self.aliases.len();
        let expanded = self.expand_alias(&parsed, args, call)?;
        if let Some(args) = &expanded {
            self.nested(|reader| reader.listed("git", git, args, call))?;
        }
        self.aliases.truncate(outer);
        Ok(expanded.is_some())
    }

    /// Git's arguments with the alias among them expanded, if there is one that stands for another
    /// subcommand. `parsed` ends at the subcommand, which has no entry.
    fn expand_alias(
        &mut self,
        parsed: &Parsed<'_>,
        args: &[Arg],
        call: &mut Call,
    ) -> Result<Option<Vec<Arg>>, Error> {
        let Some((alias, rest)) = parsed.operands.split_first() else {
            return Ok(None);
        };
        let name = alias.exact().map(str::to_ascii_lowercase);
        let name = name.filter(|name| !self.aliases.contains(name));
        let Some(meaning) = name.as_ref().and_then(|n| self.meaning(n, parsed, call)) else {
            return Ok(None);
        };
        self.aliases.extend(name);
        if let Some(script) = meaning.strip_prefix('!') {
            return self.shell_alias(script, rest, call).map(|()| None);
        }
        let word = |text| Arg {
            word: alias.word,
            ..Arg::literal(text)
        };
        let before = &args[..args.len() - parsed.operands.len()];
        let words = shell_words::split(&meaning).ok();
        Ok(
            words
                .map(|words| [before, &Vec::from_iter(words.into_iter().map(word)), rest].concat()),
        )
    }

    fn meaning(&self, name: &str, parsed: &Parsed<'_>, call: &Call) -> Option<String> {
        let settings = parsed.values(Role::Setting);
        let given = settings.filter_map(|setting| setting.exact()?.split_once('='));
        let keys = [format!("alias.{name}"), format!("alias.{name}.command")];
        let defines = |key: &str| keys.iter().any(|it| it.eq_ignore_ascii_case(key));
        if let Some((_, meaning)) = given.filter(|(key, _)| defines(key)).last() {
            return Some(meaning.to_owned());
        }
        let mut moved = Call::new(call.folder.clone());
        for folder in parsed.values(Role::Folder) {
            moved.folder = paths::absolute(folder, &moved);
        }
        let host = self.context.host;
        (self.context.git_alias)(host, moved.folder.as_ref().unwrap_or(&host.cwd), name)
    }

    /// The script adds no part of its own, so that a rule for the alias is enough to allow it.
    fn shell_alias(&mut self, script: &str, args: &[Arg], call: &mut Call) -> Result<(), Error> {
        call.raise(Class::Other, || "the git alias runs a script".into());
        let script = args
            .iter()
            .fold(script.to_owned(), |s, arg| s + " " + &quoted(&arg.text));
        let (first, opaque) = (self.effects.parts.len(), self.effects.opaque.take());
        self.nested(|reader| reader.subshell(|reader| reader.script(&script)))?;
        self.effects.opaque = opaque;
        self.effects
            .parts
            .drain(first..)
            .for_each(|part| call.may_be(part));
        Ok(())
    }
}
