//! A model of Seatbelt, for the SBPL that pi-perm writes.
//!
//! - Among filtered rules on one operation, the last match wins.
//! - They beat a rule with no filter, wherever it stands.
//! - Only if no rule on an operation matches is its wildcard asked, and last of all `default`.
//! - Several filters in a rule mean any of them.
//! - Paths are real, and compared in their letter case, which is the worse of the two readings.
//!
//! It refuses to load what Seatbelt rejects, and what Seatbelt would load and get wrong.

use std::cell::RefCell;
use std::collections::HashMap;
use std::iter::Peekable;
use std::path::Path;
use std::rc::Rc;
use std::str::Chars;

use regex_lite::Regex;

const OPERATIONS: &str = "default file-read* file-read-data file-read-metadata file-read-xattr \
    file-write* file-write-create file-write-data file-write-flags file-write-mode \
    file-write-owner file-write-unlink file-write-xattr file-write-acl file-link file-clone file-ioctl \
    file-map-executable process-exec process-fork process-info* signal pseudo-tty sysctl-read \
    sysctl-write mach-lookup mach-priv-task-port ipc-posix-sem ipc-posix-shm \
    ipc-sysv-sem ipc-sysv-shm ipc-sysv-msg \
    ipc-posix-shm-read-data iokit-open iokit-get-properties system-socket system-fcntl \
    user-preference-read network-bind network-inbound network-outbound";

/// Allowed unless a rule names them, whatever the default is.
const BEYOND_DEFAULT: [&str; 3] = ["file-link", "file-clone", "file-map-executable"];

/// Filters that compare a word of the request with their arguments.
const BY_WORD: &str = "target sysctl-name global-name preference-domain ipc-posix-name \
    iokit-registry-entry-class socket-domain socket-protocol fcntl-command ioctl-command extension";
const BY_PREFIX: &str = "sysctl-name-prefix ipc-posix-name-prefix xpc-service-name-prefix";

#[derive(Debug, Clone, PartialEq)]
enum Form {
    Symbol(String),
    Text(String),
    List(Vec<Form>),
}

#[derive(Debug)]
enum Filter {
    Subpath(String),
    Literal(String),
    Regex(Rc<Pattern>),
    Word(String, Vec<String>),
    Prefix(String, String),
    /// Its side, `ip` or `udp`, host and port.
    Address([String; 4]),
    Socket(Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
}

/// A regex and its answers so far. Profiles share most of theirs, and matching is the slow part.
#[derive(Debug)]
struct Pattern(Regex, RefCell<HashMap<String, bool>>);

impl Pattern {
    fn of(text: String) -> Result<Rc<Self>, String> {
        thread_local!(static KNOWN: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            if !known.contains_key(&text) {
                known.insert(text.clone(), Self(regex(&text)?, RefCell::default()).into());
            }
            Ok(Rc::clone(&known[&text]))
        })
    }

    fn matches(&self, path: &str) -> bool {
        let mut answers = self.1.borrow_mut();
        *answers
            .entry(path.into())
            .or_insert_with(|| self.0.is_match(path))
    }
}

#[derive(Debug)]
struct Rule {
    allows: bool,
    operations: Vec<String>,
    filters: Vec<Filter>,
}

/// What an operation is done to.
#[derive(Debug, Default, Clone)]
pub struct Target {
    path: Option<String>,
    /// By the name of the filter that asks about it.
    words: HashMap<&'static str, String>,
    /// Its side, protocol, host and port.
    address: Option<[String; 4]>,
}

impl Target {
    /// A real path of this machine, as a Mac would have it, with its type. An absent one is a file.
    pub fn path(real: impl AsRef<Path>) -> Self {
        let real = real.as_ref();
        let linked = ["/tmp", "/var", "/etc"]
            .iter()
            .any(|top| real.starts_with(top));
        let start = if linked { "/private" } else { "" };
        let target = Self {
            path: Some(format!("{start}{}", real.display())),
            ..Self::default()
        };
        target.of_type(match real.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => "DIRECTORY",
            Ok(metadata) if metadata.is_symlink() => "SYMLINK",
            _ => "REGULAR-FILE",
        })
    }

    pub fn of_type(self, name: &str) -> Self {
        self.with("vnode-type", name)
    }

    pub fn word(filter: &'static str, word: &str) -> Self {
        Self::default().with(filter, word)
    }

    pub fn with(mut self, filter: &'static str, word: &str) -> Self {
        self.words.insert(filter, word.into());
        self
    }

    pub fn tcp(side: &str, host: &str, port: u16) -> Self {
        Self {
            address: Some([side, "tcp", host, &port.to_string()].map(String::from)),
            ..Self::default()
        }
    }
}

#[derive(Debug)]
pub struct Seatbelt {
    rules: Vec<Rule>,
}

impl Seatbelt {
    /// Loads what `pi-perm profile --os macos` prints.
    pub fn load(printed: &str) -> Result<Self, String> {
        let definitions = printed.lines().filter_map(|line| line.strip_prefix("; -D"));
        let parameters = HashMap::from_iter(definitions.filter_map(|line| line.split_once('=')));
        let forms = read(&mut printed.chars().peekable(), false)?;
        let (version, forms) = forms.split_first().ok_or("it is empty")?;
        if *version != Form::List(["version", "1"].map(|s| Form::Symbol(s.into())).into()) {
            return Err("it does not start with (version 1)".into());
        }
        let rules = forms.iter().map(|form| rule(form, &parameters));
        Ok(Self {
            rules: rules.collect::<Result<_, _>>()?,
        })
    }

    pub fn allows(&self, operation: &str, target: &Target) -> bool {
        let family = operation
            .rsplit_once('-')
            .map(|(family, _)| format!("{family}*"));
        let default = (!BEYOND_DEFAULT.contains(&operation)).then_some("default");
        let mut names = [Some(operation), family.as_deref(), default]
            .into_iter()
            .flatten();
        let answer = names.find_map(|name| {
            let rules = self.rules.iter().rev();
            let mut rules = rules.filter(|rule| rule.operations.iter().any(|op| op == name));
            let matches = |rule: &&Rule| rule.filters.iter().any(|f| f.matches(target));
            (rules.clone().find(matches)).or_else(|| rules.find(|rule| rule.filters.is_empty()))
        });
        answer.is_none_or(|rule| rule.allows)
    }

    pub fn reads(&self, path: impl AsRef<Path>) -> bool {
        self.allows("file-read-data", &Target::path(path))
    }

    /// Whether it can be changed or, if absent, made.
    pub fn writes(&self, path: impl AsRef<Path>) -> bool {
        let exists = path.as_ref().symlink_metadata().is_ok();
        let operation = if exists {
            "file-write-data"
        } else {
            "file-write-create"
        };
        self.allows(operation, &Target::path(path))
    }

    /// Whether it can be removed, or renamed.
    pub fn moves(&self, path: impl AsRef<Path>) -> bool {
        self.allows("file-write-unlink", &Target::path(path))
    }
}

impl Filter {
    fn matches(&self, target: &Target) -> bool {
        let path = target.path.as_deref();
        match self {
            Self::Subpath(top) => path.is_some_and(|path| {
                let rest = path.strip_prefix(top.trim_end_matches('/'));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }),
            Self::Literal(only) => path == Some(only),
            Self::Regex(regex) => path.is_some_and(|path| regex.matches(path)),
            Self::Word(name, words) => target.words.get(&**name).is_some_and(|w| words.contains(w)),
            Self::Prefix(name, start) => target
                .words
                .get(&**name)
                .is_some_and(|w| w.starts_with(start)),
            Self::Address(ours) => target.address.as_ref().is_some_and(|theirs| {
                let fits =
                    |(ours, theirs): (&String, _)| ours == theirs || ours == "*" || ours == "ip";
                ours.iter().zip(theirs).all(fits)
            }),
            Self::Socket(inner) => inner.matches(target),
            Self::All(filters) => filters.iter().all(|filter| filter.matches(target)),
            Self::Any(filters) => filters.iter().any(|filter| filter.matches(target)),
            Self::Not(inner) => !inner.matches(target),
        }
    }

    fn has_local_address(&self) -> bool {
        match self {
            Self::Address([side, ..]) => side == "local",
            Self::All(filters) | Self::Any(filters) => filters.iter().any(Self::has_local_address),
            _ => false,
        }
    }
}

fn rule(form: &Form, parameters: &HashMap<&str, &str>) -> Result<Rule, String> {
    let (action, rest) = call(form)?;
    let mut rule = Rule {
        allows: action == "allow",
        operations: Vec::new(),
        filters: Vec::new(),
    };
    for part in rest {
        match part {
            Form::Symbol(name) if rule.filters.is_empty() && listed(OPERATIONS, name) => {
                rule.operations.push(name.clone());
            }
            Form::Symbol(name) => return Err(format!("unknown operation {name}")),
            _ if call(part)?.0 == "with" => {}
            _ => rule.filters.push(filter(part, parameters)?),
        }
    }
    let outbound = rule.allows && rule.operations.iter().any(|op| op == "network-outbound");
    if !["allow", "deny"].contains(&action) || rule.operations.is_empty() {
        Err(format!("not a rule: {form:?}"))
    } else if outbound && rule.filters.is_empty() {
        Err("network-outbound with no filter opens every Unix socket".into())
    } else if outbound && rule.filters.iter().any(Filter::has_local_address) {
        Err("a local address on network-outbound admits every connection".into())
    } else {
        Ok(rule)
    }
}

fn filter(form: &Form, parameters: &HashMap<&str, &str>) -> Result<Filter, String> {
    let inner = |form| filter(form, parameters);
    let string = |form: &Form| {
        let text = match form {
            Form::Text(text) => text.as_str(),
            _ => match call(form)? {
                ("param", [Form::Text(name)]) => parameters
                    .get(name.as_str())
                    .ok_or(format!("undefined parameter {name}"))?,
                _ => return Err(format!("not a string: {form:?}")),
            },
        };
        let fits = text.len() <= 1025;
        fits.then(|| text.to_owned())
            .ok_or("a string is too long".to_owned())
    };
    Ok(match call(form)? {
        ("subpath", [path]) => Filter::Subpath(real(&string(path)?)?),
        ("literal" | "path-literal", [path]) => Filter::Literal(real(&string(path)?)?),
        ("regex", [text @ Form::Text(_)]) => Filter::Regex(Pattern::of(string(text)?)?),
        ("require-not", [only]) => Filter::Not(inner(only)?.into()),
        ("require-all", all @ [_, ..]) => {
            Filter::All(all.iter().map(inner).collect::<Result<_, _>>()?)
        }
        ("require-any", any @ [_, ..]) => {
            Filter::Any(any.iter().map(inner).collect::<Result<_, _>>()?)
        }
        ("local" | "remote", [Form::Symbol(kind), path]) if kind == "unix-socket" => {
            Filter::Socket(inner(path)?.into())
        }
        (side @ ("local" | "remote"), [Form::Symbol(kind), Form::Text(address)]) => {
            let (host, port) = address.split_once(':').ok_or("an address has no port")?;
            if !["localhost", "*"].contains(&host)
                || !(port == "*" || port.parse().is_ok_and(|p: u16| p > 0))
            {
                return Err(format!("invalid address {address}"));
            }
            Filter::Address([side, kind, host, port].map(String::from))
        }
        ("vnode-type", [Form::Symbol(kind)]) if listed("DIRECTORY SYMLINK SOCKET", kind) => {
            Filter::Word("vnode-type".into(), vec![kind.clone()])
        }
        (name, [Form::Text(start)]) if listed(BY_PREFIX, name) => {
            Filter::Prefix(name.trim_end_matches("-prefix").into(), start.clone())
        }
        (name, words @ [_, ..]) if listed(BY_WORD, name) => {
            let word = |form: &Form| match form {
                Form::Symbol(word) => Ok(word.clone()),
                text => string(text),
            };
            Filter::Word(
                name.into(),
                words.iter().map(word).collect::<Result<_, _>>()?,
            )
        }
        _ => return Err(format!("unknown filter {form:?}")),
    })
}

fn real(path: &str) -> Result<String, String> {
    let linked = ["/tmp", "/var", "/etc"]
        .iter()
        .any(|top| Path::new(path).starts_with(top));
    let odd = path
        .split('/')
        .skip(1)
        .any(|name| ["", ".", ".."].contains(&name));
    match !path.starts_with('/') || linked || (odd && path != "/") {
        true => Err(format!("{path} is not a real path, so it never matches")),
        false => Ok(path.into()),
    }
}

fn regex(text: &str) -> Result<Regex, String> {
    let classes = Regex::new(r"\\[\[\]^\\]|\[\^?[^\]\[\\^]+\]").unwrap();
    let rest = classes.replace_all(text, "c");
    let unsupported = ["(?", "*?", "+?", "()", "(|", "|)", "\\", "{", "[", "]"];
    if !text.starts_with('^') {
        Err(format!("the regex {text} is not anchored"))
    } else if let Some(sign) = unsupported.iter().find(|sign| rest.contains(**sign)) {
        Err(format!(
            "the regex {text} holds {sign}, and may silently match nothing"
        ))
    } else {
        Regex::new(text).map_err(|error| error.to_string())
    }
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn call(form: &Form) -> Result<(&str, &[Form]), String> {
    if let Form::List(list) = form
        && let [Form::Symbol(head), rest @ ..] = &list[..]
    {
        return Ok((head, rest));
    }
    Err(format!("not a call: {form:?}"))
}

/// Reads forms to the end of the text or, if `nested`, of the list.
fn read(input: &mut Peekable<Chars<'_>>, nested: bool) -> Result<Vec<Form>, String> {
    let mut forms = Vec::new();
    loop {
        match input.next() {
            None if !nested => return Ok(forms),
            Some(')') if nested => return Ok(forms),
            None | Some(')') => return Err("unbalanced parentheses".into()),
            Some('(') => forms.push(Form::List(read(input, true)?)),
            Some(';') => while input.next_if(|c| *c != '\n').is_some() {},
            Some('"') => forms.push(text(input, false)?),
            Some('#') if input.next_if_eq(&'"').is_some() => forms.push(text(input, true)?),
            Some(c) if c.is_whitespace() => {}
            Some(first) => {
                let more = || input.next_if(|c| !c.is_whitespace() && !"()\";".contains(*c));
                let symbol = [first].into_iter().chain(std::iter::from_fn(more));
                forms.push(Form::Symbol(symbol.collect()));
            }
        }
    }
}

fn text(input: &mut Peekable<Chars<'_>>, raw: bool) -> Result<Form, String> {
    let mut text = String::new();
    loop {
        match input.next().ok_or("a string does not end")? {
            '"' => return Ok(Form::Text(text)),
            '\\' if !raw => text.push(
                input
                    .next_if(|c| "\\\"".contains(*c))
                    .ok_or("a backslash is not doubled")?,
            ),
            c => text.push(c),
        }
    }
}
