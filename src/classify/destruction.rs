//! Commands that destroy data where no sandbox reaches: in a database, a cloud or a container.

use std::mem;

use super::arg::Arg;
use super::call::Call;
use super::invoke::Use;
use super::lists::LISTS;
use super::program::Language;
use super::reader::{Input, Reader};
use super::{Class, Error, statements};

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
        let words = program.destroys.split_whitespace().flat_map(|word| {
            let usual = (word == "*").then(|| LISTS.destroying_words.iter());
            usual.into_iter().flatten().chain([word])
        });
        let words = Vec::from_iter(words);
        let mut operands = parsed.operands.iter().map(|arg| arg.text.as_str());
        let mut harm = operands
            .find(|text| has_word(text, &words))
            .map(str::to_owned);
        if let Some(language) = program.language {
            harm = harm.or(self.destroying_statement(language, args, call)?);
        }
        if let Some(harm) = harm {
            call.raise(Class::Risky, || {
                format!("{name} {harm} destroys data outside the sandbox")
            });
        }
        match program.launches {
            true => self.as_risky_as_named(&parsed.operands, call),
            false => Ok(()),
        }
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
        call: &Call,
    ) -> Result<Option<String>, Error> {
        let fed = match &self.input {
            Input::Text(text) => &text.text,
            Input::Pipe { text, .. } => &self.text[text.clone()],
            Input::Inherited | Input::File => "",
        };
        let own = self.text.get(call.text_from..).unwrap_or_default();
        // Whichever flag takes the statement, it may be joined to it.
        let values = args.iter().map(|arg| match arg.text.strip_prefix('-') {
            Some(long) if long.starts_with('-') => {
                long.split_once('=').map_or("", |(_, value)| value)
            }
            Some(short) => short.get(1..).unwrap_or_default(),
            None => &arg.text,
        });
        let commented = args
            .iter()
            .map(|arg| arg.text.as_str())
            .filter(|text| text.contains('\n'));
        let mut texts = Vec::from_iter(values.chain(commented).map(str::to_owned));
        if language == Language::Redis {
            texts = vec![texts.join("\n")];
        }
        texts.extend([fed, own].map(str::to_owned));
        texts.dedup();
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
        let name = first.text.rsplit('/').next().unwrap_or_default();
        match self.entry(name) {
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
            call.raise(Class::Risky, || risky.reason);
        }
        call.leeway.obeys_input |= inner.leeway.obeys_input;
        read
    }
}

/// Whether one of `words` is the operand, or a part of it between joints.
fn has_word(operand: &str, words: &[&str]) -> bool {
    if words.is_empty() || operand.contains([' ', '/', '=']) {
        return false;
    }
    let operand = operand.to_ascii_lowercase();
    words.iter().any(|word| {
        operand.match_indices(word).any(|(at, _)| {
            let (before, after) = (&operand[..at], &operand[at + word.len()..]);
            (before.is_empty() || before.ends_with(JOINTS))
                && (after.is_empty() || after.starts_with(JOINTS))
        })
    })
}
