//! Walks a script in the order that bash would, collecting its parts.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use super::arg::{Arg, Shape};
use super::call::Call;
use super::program::Prints;
use super::variables::{self, FOLDER, Variables};
use super::{Class, Command, Context, Effects, Error};
use crate::shell::{self, Each, Link, Node};

/// How many bytes a script's words may add up to, counting each pass through a loop.
pub const MAX_WORK: usize = 16 << 20;
/// A `for` loop is followed value by value only while both of these hold.
const MAX_PASSES: usize = 64;
const MAX_WORK_FOR_PASSES: usize = 256 << 10;

/// What a command finds on its standard input.
#[derive(Clone, PartialEq)]
pub enum Input {
    Inherited,
    File,
    Pipe {
        downloaded: bool,
        printed: Option<Prints>,
        /// What the earlier stages spell out, as a range of [`Reader::text`].
        text: Range<usize>,
    },
    Text(Arg),
}

pub struct Reader<'a> {
    pub context: Context<'a>,
    /// The whole script, if that is what is being read.
    pub script_text: Option<&'a str>,
    pub effects: Effects,
    pub variables: Variables,
    pub input: Input,
    /// How many commands so far print what they fetch from the network.
    pub downloads: usize,
    /// The files that those commands write.
    pub downloaded_files: BTreeSet<PathBuf>,
    /// What the last command prints, if that is known.
    pub printed: Option<Prints>,
    /// The functions whose bodies are being read.
    pub defining: Vec<String>,
    /// The git aliases whose meanings are being read.
    pub aliases: Vec<String>,
    /// How many folders have been listed to match patterns.
    pub listings: Cell<usize>,
    /// The heredocs, here-strings and arguments of `echo` and `printf` so far, a line apart.
    pub text: String,
    /// The number of the innermost pipeline, and the stage in it.
    pub stage: Option<(usize, usize)>,
    /// Whether the commands that are being read have other files than this machine's.
    pub remote: bool,
    pipelines: usize,
    depth: usize,
    work: usize,
}

impl<'a> Reader<'a> {
    pub fn new(context: Context<'a>, command: &'a Command) -> Self {
        Self {
            context,
            script_text: match command {
                Command::Script(script) => script.to_str(),
                Command::Argv(_) => None,
            },
            downloaded_files: BTreeSet::new(),
            aliases: Vec::new(),
            effects: Effects::default(),
            variables: Variables::new(context.host),
            input: Input::Inherited,
            downloads: 0,
            printed: None,
            defining: Vec::new(),
            listings: Cell::new(0),
            text: String::new(),
            stage: None,
            remote: false,
            pipelines: 0,
            depth: 0,
            work: 0,
        }
    }

    pub fn finish(mut self) -> Effects {
        if self.variables.evaluates_text() {
            self.doubt("arithmetic evaluates a variable that may hold a command");
        }
        self.effects
    }

    /// Marks the script as opaque.
    pub fn doubt(&mut self, why: &str) {
        self.effects.opaque.get_or_insert_with(|| why.to_owned());
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.work += bytes + 32;
        match self.work > MAX_WORK {
            true => Err(Error::Work),
            false => Ok(()),
        }
    }

    /// Runs `read` one level deeper.
    pub fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.depth += 1;
        if self.depth > shell::MAX_DEPTH {
            return Err(shell::Error::Depth.into());
        }
        let found = read(self);
        self.depth -= 1;
        found
    }

    /// Runs `read` in a copy of the shell.
    pub fn subshell<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let saved = self.variables.save();
        let found = read(self);
        self.variables.restore(saved);
        found
    }

    /// Reads code that may run at any later time, from any folder.
    pub fn deferred<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let saved = self.variables.save();
        self.variables.forget_most();
        for name in [FOLDER, "PWD", "OLDPWD"] {
            self.variables.set(name, None);
        }
        let entered = self.variables.save();
        let found = read(self);
        self.variables.defer(saved, &entered);
        found
    }

    pub fn script(&mut self, text: &str) -> Result<(), Error> {
        self.spend(text.len())?;
        let script = shell::parse(text, self.depth)?;
        if let Some(why) = script.opaque {
            self.doubt(why);
        }
        self.node(&script.body)
    }

    pub fn node(&mut self, node: &Node) -> Result<(), Error> {
        self.spend(0)?;
        match node {
            Node::Simple(simple) => return self.simple(simple),
            Node::Pipeline(stages) => return self.pipeline(stages),
            Node::Test(words) => self.conditional(words)?,
            Node::Expand(words) => {
                for word in words {
                    self.value(&word.pieces)?;
                }
            }
            Node::Group(nodes) => nodes.iter().try_for_each(|node| self.node(node))?,
            Node::Maybe(body) => _ = self.maybe(|reader| reader.node(body))?,
            Node::Subshell(body) => self.subshell(|reader| reader.node(body))?,
            Node::Background(body) => {
                self.effects.background = true;
                self.subshell(|reader| reader.node(body))?;
            }
            Node::Chain(first, rest) => self.chain(first, rest)?,
            Node::Loop(None, body) => {
                self.effects.polls = true;
                self.repeat(|reader| reader.node(body))?;
            }
            Node::Loop(Some(each), body) => self.each(each, body)?,
            Node::Function(name, body) => {
                self.defining.push(name.clone());
                self.deferred(|reader| reader.node(body))?;
                self.defining.pop();
                let key = variables::function_key(name);
                self.variables.note(&key, false);
                self.variables.set(&key, Some(Arg::default()));
            }
            Node::Redirected(body, redirects) => {
                let outer = self.input.clone();
                let mut call = Call::new(self.variables.folder());
                self.redirects(redirects, &mut call)?;
                if !call.part.paths.is_empty() {
                    let texts: Vec<_> = redirects.iter().map(|r| r.text.as_str()).collect();
                    self.effects.parts.push(call.finish(texts.join(" ")));
                }
                self.node(body)?;
                self.input = outer;
            }
        }
        self.printed = None;
        Ok(())
    }

    /// Reads commands that may not run, and says whether they change something that was known.
    fn maybe(&mut self, read: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<bool, Error> {
        let before = self.variables.save();
        read(self)?;
        Ok(self.variables.forget_since(&before, |_| false))
    }

    fn chain(&mut self, first: &Node, rest: &[(Link, Node)]) -> Result<(), Error> {
        self.node(first)?;
        // A `cd` after `&&` is taken to happen, as the script's author expects.
        let mut unsettled = self.variables.save();
        for (link, node) in rest {
            if *link == Link::Or {
                self.variables
                    .forget_since(&unsettled, variables::is_folder);
                self.maybe(|reader| reader.node(node))?;
                unsettled = self.variables.save();
            } else {
                self.node(node)?;
            }
        }
        self.variables
            .forget_since(&unsettled, variables::is_folder);
        Ok(())
    }

    fn pipeline(&mut self, stages: &[Node]) -> Result<(), Error> {
        let (outer, before) = (self.input.clone(), self.downloads);
        let (around, number, start) = (self.stage, self.pipelines, self.text.len());
        self.pipelines += 1;
        for (place, stage) in stages.iter().enumerate() {
            self.stage = Some((number, place));
            self.subshell(|reader| reader.node(stage))?;
            self.input = Input::Pipe {
                downloaded: self.downloads > before,
                printed: self.printed,
                text: start..self.text.len(),
            };
        }
        self.stage = around;
        self.input = outer;
        Ok(())
    }

    /// Reads a loop's body. If it changes what was known, a second pass would differ from the
    /// first, so it is read again without that knowledge.
    fn repeat(&mut self, read: impl Fn(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        let parts = self.effects.parts.len();
        if self.maybe(&read)? {
            self.effects.parts.truncate(parts);
            self.maybe(&read)?;
        }
        Ok(())
    }

    fn each(&mut self, each: &Each, body: &Node) -> Result<(), Error> {
        let mut values = self.arguments(&each.words)?;
        if values.is_empty() || values.len() > MAX_PASSES || self.work > MAX_WORK_FOR_PASSES {
            values = vec![match values.iter().all(|value| value.number) {
                true => Arg::number(format!("${}", each.name)),
                false => Arg::unknown(format!("${}", each.name), Shape::Text),
            }];
        }
        let (first, pipelines) = (self.effects.parts.len(), self.pipelines);
        for value in values {
            // Each pass numbers its pipelines alike, so that repeated parts are equal.
            self.pipelines = pipelines;
            let earlier = self.effects.parts.len();
            self.repeat(|reader| {
                let mut call = Call::new(None);
                reader.assign(&each.name, value.clone().single(), &mut call);
                if call.part.class > Class::ReadOnly {
                    let part = call.finish(format!("for {}", each.name));
                    reader.effects.parts.push(part);
                }
                reader.node(body)
            })?;
            if self.work <= MAX_WORK_FOR_PASSES {
                let mut latest = self.effects.parts.split_off(earlier);
                latest.retain(|part| !self.effects.parts[first..].contains(part));
                self.effects.parts.append(&mut latest);
            }
        }
        Ok(())
    }
}
