//! One simple command: its assignments, then its program.

use super::arg::{Arg, Shape};
use super::call::Call;
use super::lists::LISTS;
use super::reader::Reader;
use super::variables::function_key;
use super::{Class, Error};
use crate::shell::{Assignment, Simple};

impl Reader<'_> {
    pub fn simple(&mut self, simple: &Simple) -> Result<(), Error> {
        self.spend(simple.text.len() + 256)?;
        let text_from = self.text.len();
        let args = self.arguments(&simple.words)?;
        let mut call = Call::new(self.variables.folder());
        call.text_from = text_from;
        call.moved = call.folder.as_ref() != Some(&self.context.host.cwd);
        call.part.spellings.stage = self.stage;
        let weighty = self.assignments(&simple.assignments, &args, &mut call)?;

        let written = simple.words.iter().map(|word| word.text.as_str());
        let assignments = simple.assignments.iter().map(|a| a.value.text.as_str());
        call.also_spelled(assignments.chain(written.clone()));
        call.also_spelled(written);

        let (position, outer) = (self.effects.parts.len(), self.input.clone());
        self.redirects(&simple.redirects, &mut call)?;
        self.printed = None;
        match args.first().and_then(Arg::exact) {
            Some(name) if self.defining.iter().any(|function| function == name) => {
                call.raise(Class::Other, || format!("{name} may call itself"));
                self.invoke(&args, &mut call)?;
            }
            // Its body was read where it was defined.
            Some(name) if self.variables.get(&function_key(name)).is_some() => {
                call.part.reason = format!("{name} is a function of this script");
            }
            _ => self.invoke(&args, &mut call)?,
        }
        self.input = outer;

        call.spell(&weighty, &simple.words);
        let part = call.finish(simple.text.clone());
        self.effects.parts.insert(position, part);
        Ok(())
    }

    /// Applies assignments, and returns the text of those that are not harmless.
    fn assignments<'s>(
        &mut self,
        assignments: &'s [Assignment],
        args: &[Arg],
        call: &mut Call,
    ) -> Result<Vec<&'s str>, Error> {
        let mut weighty = Vec::new();
        for Assignment {
            name,
            value: word,
            partial,
        } in assignments
        {
            let mut value = self.value(&word.pieces)?;
            if *partial {
                (value.shape, value.known) = (Shape::Text, 0);
            }
            let harmless = match args.first() {
                None => self.assign(name, value, call),
                Some(program) if name == "IFS" && program.is("read") => true,
                Some(_) => {
                    // It outlasts the command in POSIX mode, or if the program's name is empty.
                    if self.variables.get(name).is_some() && name != "HOME" {
                        self.variables.set(name, None);
                    }
                    call.environment.push((name.clone(), value.clone()));
                    self.export(name, &value, call)
                }
            };
            if !harmless {
                weighty.push(word.text.as_str());
            }
        }
        Ok(weighty)
    }

    /// Sets a variable of the shell, and says whether that is harmless.
    pub fn assign(&mut self, name: &str, value: Arg, call: &mut Call) -> bool {
        let reaches_programs = self
            .context
            .host
            .vars
            .contains_key(std::ffi::OsStr::new(name));
        let steers = LISTS.steering_variables.has(name) || LISTS.code_variables.has(name);
        self.variables.note(name, value.number);
        let harmless = !(reaches_programs || steers) || self.export(name, &value, call);
        // Bash may overwrite these at any time.
        self.variables.set(
            name,
            Some(value).filter(|_| !LISTS.text_variables.has(name)),
        );
        harmless
    }

    /// Passes a variable to programs, and says whether that is harmless.
    pub fn export(&mut self, name: &str, value: &Arg, call: &mut Call) -> bool {
        self.variables.note(name, value.number);
        if LISTS.code_variables.has(name) {
            self.doubt(&format!("bash runs what it finds in {name}"));
        }
        let harmless = LISTS.harmless_variables.has(name)
            || (LISTS.helper_variables.has(name)
                && matches!(value.exact(), Some("" | "cat" | "true")));
        if !harmless {
            call.raise(Class::Other, || {
                format!("setting {name} can change what a program does")
            });
        }
        harmless
    }
}
