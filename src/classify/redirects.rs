//! Redirects. One that writes is a part of its own, so that a rule for the program does not
//! approve the file.

use super::arg::Arg;
use super::call::Call;
use super::program::Role;
use super::reader::{Input, Reader};
use super::{Class, Error};
use crate::shell::{Redirect, Target};

impl Reader<'_> {
    /// Adds the files that `redirects` read to `call`, and sets the standard input.
    pub fn redirects(&mut self, redirects: &[Redirect], call: &mut Call) -> Result<(), Error> {
        for redirect in redirects {
            let input = match &redirect.target {
                Target::Text(body) => {
                    let pieces = body.get().map_or(&[][..], |body| &body.pieces);
                    let text = self.value(pieces)?;
                    self.text.extend([&text.text, "\n"]);
                    call.part.spellings.input = Some(text.text.clone());
                    Input::Text(text)
                }
                Target::Read(word) | Target::Write(word) | Target::Copy(word) => {
                    let mut input = Input::File;
                    for target in self.arguments(std::slice::from_ref(word))? {
                        self.open(redirect, &target, call);
                        if target.downloaded {
                            input = Input::Pipe {
                                downloaded: true,
                                printed: None,
                                text: 0..0,
                            };
                        } else if target.is("/dev/null") {
                            input = Input::Text(Arg::literal(""));
                        }
                    }
                    input
                }
            };
            if redirect.stdin {
                self.input = input;
            }
        }
        Ok(())
    }

    fn open(&mut self, redirect: &Redirect, target: &Arg, call: &mut Call) {
        if let Target::Copy(_) = redirect.target {
            let descriptor = target.exact().map(|text| text.trim_end_matches('-'));
            if target.number || descriptor.is_some_and(|text| Arg::literal(text).number) {
                return;
            }
            if descriptor.is_none_or(|text| text.contains(['$', '`', '(', '\\', '\'', '"', '~'])) {
                self.doubt("bash expands the word after >& twice");
            }
        }
        let mut own = Call::new(call.folder.clone());
        let start = target.start();
        if let Some(address) = (start.strip_prefix("/dev/tcp/")).or(start.strip_prefix("/dev/udp/"))
        {
            own.raise(Class::Other, || "the redirect opens a connection".into());
            if let Some((host, port)) = address.split_once('/') {
                own.part.hosts.push(match target.exact() {
                    Some(_) => format!("{host}:{port}"),
                    None => host.to_owned(),
                });
            }
        } else if let Target::Read(_) = redirect.target {
            self.path(&file(target), Role::Read, "the redirect", call);
        } else {
            self.path(&file(target), Role::Write, "the redirect", &mut own);
            own.part.only_redirects = target.exact().is_some() && !own.part.paths.is_empty();
        }
        if own.part.class > Class::ReadOnly {
            if let Target::Write(word) | Target::Copy(word) = &redirect.target {
                let appends = redirect.text.contains(">>").then_some(">>");
                for operator in [">"].into_iter().chain(appends) {
                    own.also_spelled([operator, &word.text]);
                    own.also_spelled([operator, &target.text]);
                }
            }
            self.effects.parts.push(own.finish(redirect.text.clone()));
        }
    }
}

/// After a redirect, `-` is a file like any other.
fn file(target: &Arg) -> Arg {
    match target.is("-") {
        true => Arg::literal("./-"),
        false => target.clone(),
    }
}
