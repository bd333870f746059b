//! Builtins that change the shell itself, or evaluate their arguments.

use super::arg::{self, Arg, Shape};
use super::call::Call;
use super::invoke::Use;
use super::lists::LISTS;
use super::reader::Reader;
use super::variables::{FOLDER, function_key};
use super::{Class, Error, paths};
use crate::shell::{self, Word};

const COMPARISONS: &[&str] = &["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

impl Reader<'_> {
    pub fn builtin(&mut self, used: &Use<'_>, args: &[Arg], call: &mut Call) -> Result<(), Error> {
        let (name, operands) = (used.name.as_str(), &used.parsed.operands[..]);
        if matches!(name, "echo" | "printf") {
            self.note_printed(operands);
        }
        match name {
            "cd" | "pushd" | "popd" => self.change_folder(used, call),
            "export" | "local" | "declare" | "typeset" | "readonly" => self.declare(used, call),
            "unset" => operands.iter().for_each(|name| self.unset(name, call)),
            "read" | "mapfile" | "readarray" | "getopts" => {
                for name in ["REPLY", "MAPFILE", "OPTARG", "OPTIND"] {
                    self.variables.set(name, None);
                }
            }
            "let" => {
                for arg in args {
                    self.evaluate(arg.exact().unwrap_or("$"));
                }
            }
            "eval" => self.inner_script(&arg::join(operands), name, call)?,
            "trap" => {
                if let [handler, _, ..] = operands
                    && !handler.is("-")
                {
                    self.deferred(|reader| reader.inner_script(handler, name, call))?;
                } else if operands.iter().any(|arg| arg.several) {
                    self.doubt("the script for trap is not known until it runs");
                }
            }
            "source" | "." => self.variables.forget_most(),
            // Without a flag, it only looks programs up.
            "hash" if !used.parsed.uncertain && used.parsed.unlisted.is_empty() => {}
            "alias" | "enable" | "hash" | "fc" | "compgen" | "bind" if !args.is_empty() => {
                self.doubt(&format!("{name} can change what a command's name runs"));
            }
            "set" | "shopt" if used.parsed.uncertain || !used.parsed.unlisted.is_empty() => {
                self.doubt(&format!(
                    "a flag of {name} may change how the script is read"
                ));
            }
            "bash" | "sh" if !used.parsed.unlisted.is_empty() => {
                self.doubt(&format!(
                    "a flag of {name} may change how its script is read"
                ));
            }
            "printf" if operands.len() > 1 && operands[0].text.contains("%n") => {
                self.doubt("printf %n sets a variable");
            }
            "test" | "[" => self.test(args, call),
            _ => {}
        }
        Ok(())
    }

    /// `-v 'a[$(command)]'` runs the command, and either half may come from a variable.
    fn test(&mut self, args: &[Arg], call: &mut Call) {
        let mut may_evaluate = args.iter().any(Arg::splits)
            || (args.iter().any(|arg| arg.several) && self.has_dashed_file(call));
        for (flag, name) in args.iter().zip(args.iter().skip(1)) {
            let may_be_flag = flag.is("-v") || (flag.known == 0 && flag.shape >= Shape::Name);
            if flag.is("-v") && name.text.contains('[') {
                self.doubt("a variable's name is evaluated");
            }
            may_evaluate |= may_be_flag && (name.text.contains('[') || name.exact().is_none());
        }
        if may_evaluate {
            call.evident = false;
            call.raise(Class::Other, || {
                "test may evaluate an unknown or unquoted argument".into()
            });
        }
    }

    /// `[[ ... ]]`, whose numeric comparisons and `-v` evaluate their operands.
    pub fn conditional(&mut self, words: &[Word]) -> Result<(), Error> {
        let operator = |at: Option<usize>| at.and_then(|at| words.get(at)?.bare());
        for (at, word) in words.iter().enumerate() {
            let sides = [operator(at.checked_sub(1)), operator(Some(at + 1))];
            if sides.iter().flatten().any(|o| COMPARISONS.contains(o)) {
                self.arithmetic(&word.pieces)?;
                continue;
            }
            let value = self.value(&word.pieces)?;
            if sides[0] == Some("-v") && !value.exact().is_some_and(shell::is_name) {
                self.doubt("a variable's name is evaluated");
            }
        }
        Ok(())
    }

    fn change_folder(&mut self, used: &Use<'_>, call: &Call) {
        let known = |name| self.variables.get(name).cloned();
        let target = match (used.name.as_str(), &used.parsed.operands[..]) {
            ("cd", []) => known("HOME"),
            ("cd", [target]) if target.is("-") => known("OLDPWD"),
            ("cd" | "pushd", [target]) if !target.text.starts_with('+') => Some(target.clone()),
            _ => None,
        };
        let folder = target
            .filter(|_| used.parsed.unlisted.is_empty())
            .and_then(|target| paths::absolute(&target, call))
            .and_then(|folder| paths::without_dots(&folder).to_str().map(Arg::literal));
        let previous = known("PWD");
        self.variables.set("OLDPWD", previous);
        self.variables.set("PWD", folder.clone());
        self.variables.set(FOLDER, folder);
    }

    fn declare(&mut self, used: &Use<'_>, call: &mut Call) {
        let Use { name, parsed, .. } = used;
        if !parsed.unlisted.is_empty() {
            self.doubt(&format!("{name} may make a variable evaluate its value"));
        }
        // A rule such as `export *` would approve any variable.
        call.named = None;
        let exports = name == "export" || parsed.has("-x");
        let array = parsed.has("-a") || parsed.has("-A");
        for operand in &parsed.operands {
            let (variable, value) = match operand.start().split_once('=') {
                Some((variable, _)) => (variable, Some(operand.after(variable.len() + 1))),
                None => (operand.exact().unwrap_or_default(), None),
            };
            // A string in parentheses is expanded again as an array's elements.
            let reread = value.as_ref().is_some_and(|value| {
                let literal = value.text == "()" && value.exact().is_none();
                let unknown = value.known == 0 && value.shape >= Shape::Name && !literal;
                value.start().starts_with('(') || (array && unknown)
            });
            if !shell::is_name(variable) || reread || operand.several {
                self.doubt(&format!("{name} may evaluate its argument"));
                continue;
            }
            let unknown = || Arg::unknown(format!("${variable}"), Shape::Text);
            if exports {
                let current = value.as_ref().or(self.variables.get(variable));
                self.export(variable, &current.cloned().unwrap_or_else(unknown), call);
            }
            match value {
                Some(value) => _ = self.assign(variable, value, call),
                None if exports => {}
                None => self.unset(operand, call),
            }
            // A later assignment to a read-only variable fails, and so does `local` at the top.
            let fails = name == "local" && self.defining.is_empty();
            if fails || name == "readonly" || parsed.has("-r") {
                self.variables.stop_tracking(variable);
            }
        }
    }

    fn unset(&mut self, name: &Arg, call: &mut Call) {
        let Some(name) = name.exact().filter(|name| shell::is_name(name)) else {
            return self.doubt("a variable's name is evaluated");
        };
        if LISTS.steering_variables.has(name) {
            call.raise(Class::Other, || {
                format!("unsetting {name} can change what a program does")
            });
        }
        self.variables.set(name, None);
        self.variables.set(&function_key(name), None);
    }
}
