//! Changing pi-perm's own config files. Comments and layout survive, a reader sees the old file or
//! the new one, and writers take turns.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::trust::Trust;
use super::{Config, Error, Layer, Reader, Scope, Source, foreign};
use crate::host::Host;
use crate::host::paths::{resolve, within};
use crate::policy::Decision;
use crate::policy::access::{Workspace, Zone};
use crate::policy::rule::Rule;
use crate::store::{self, failed};

/// What an edit came to.
#[derive(Debug, Clone, Serialize)]
pub struct Edited {
    pub path: PathBuf,
    pub changed: bool,
    /// When false, the file can only tighten the policy until the user runs `pi-perm trust`.
    pub trusted: bool,
}

/// The file to edit.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub scope: Scope,
}

impl Target<'_> {
    /// Adds the rules that the list does not hold yet.
    pub fn add_rules(self, decision: Decision, rules: &[String]) -> Result<Edited, Error> {
        let source = Source::new(self.host, self.path(), self.scope, true);
        let parsed = rules
            .iter()
            .map(|rule| Rule::parse(decision, rule, &source));
        let parsed = parsed.collect::<Result<Vec<_>, _>>()?;
        let _turn = lock(self.host)?;
        self.keep_claude_rules()?;
        self.apply(|document| {
            for rule in &parsed {
                append(document, &decision.to_string(), &rule.text);
            }
        })
    }

    /// Removes a rule from every list.
    pub fn remove_rule(self, rule: &str) -> Result<Edited, Error> {
        let _turn = lock(self.host)?;
        self.apply(|document| {
            let permissions = document.get_mut("permissions");
            let lists = permissions.and_then(Item::as_table_like_mut);
            for (_, list) in lists.into_iter().flat_map(|lists| lists.iter_mut()) {
                if let Some(list) = list.as_array_mut() {
                    remove(list, rule.trim());
                }
            }
        })
    }

    /// Chooses a mode. That mends a file whose only fault is an unknown mode.
    pub fn set_mode(self, typed: &str) -> Result<Edited, Error> {
        let _turn = lock(self.host)?;
        let mut layers = self.layers()?;
        for layer in &mut layers {
            layer.file.mode = None;
            layer.trusted = true;
        }
        let catalog = Config::from_layers(layers)?.catalog;
        let name = catalog.mode_name(typed)?;
        self.apply(|document| set(document.as_table_mut(), "mode", name.into()))
    }

    /// Gives a zone another profile in one mode.
    pub fn set_zone(self, mode: &str, zone: Zone, profile: &str) -> Result<Edited, Error> {
        let _turn = lock(self.host)?;
        self.apply(|document| {
            if let Some(table) = table(document, &["modes", mode]) {
                set(table, zone.name(), profile.into());
            }
        })
    }

    /// Claude Code's allow rules count only while there are no other rules, so the first one that is
    /// saved or trusted would switch them off. They move to the global config first.
    fn keep_claude_rules(self) -> Result<(), Error> {
        let claude = foreign::claude_file(self.host);
        let layers = Reader::new(self.host).layers(self.workspace)?;
        let is_fallback = |layer: &&Layer| layer.source.path == claude && !layer.only_guards;
        let Some(layer) = layers.iter().find(is_fallback) else {
            return Ok(());
        };
        let global = Self {
            scope: Scope::Global,
            ..self
        };
        global.apply(|document| super::import::copy_allowing(self.host, layer, document))?;
        Ok(())
    }

    /// Rewrites the file. The caller holds the lock.
    pub(super) fn apply(self, change: impl FnOnce(&mut DocumentMut)) -> Result<Edited, Error> {
        let path = self.path();
        let source = Source::new(self.host, path.clone(), self.scope, true);
        let old = Reader::new(self.host).text(&path)?;
        let mut trust = Trust::load(self.host, self.workspace);
        let global = self.scope == Scope::Global;
        let trusted = global || old.as_ref().is_none_or(|text| trust.covers(&path, text));

        let old = Layer::parse(source.clone(), old.unwrap_or_default())?.text;
        let parsed = old.parse::<DocumentMut>();
        let mut document = parsed.map_err(|error| source.invalid(None, error.message()))?;
        let before = document.to_string();
        change(&mut document);
        let mut text = document.to_string();
        let changed = text != before;
        if changed {
            if old.contains("\r\n") {
                text = text.replace("\r\n", "\n").replace('\n', "\r\n");
            }
            let new = Layer {
                trusted,
                ..Layer::parse(source, text)?
            };
            self.check(&new)?;
            self.write(&new)?;
            if trusted && !global {
                trust.accept(&path, &new.text);
                trust.save()?;
            }
        }
        Ok(Edited {
            path,
            changed,
            trusted,
        })
    }

    /// The files that this one may rely on: a global one must load in any project.
    fn layers(self) -> Result<Vec<Layer>, Error> {
        match self.scope {
            Scope::Global => Reader::new(self.host).global_layers(),
            _ => Reader::new(self.host).layers(self.workspace),
        }
    }

    /// Makes sure that the new file loads.
    fn check(self, new: &Layer) -> Result<(), Error> {
        let mut layers = self.layers()?;
        layers.retain(|layer| layer.source.path != new.source.path);
        layers.push(new.clone());
        Config::from_layers(layers).map(drop)
    }

    /// Writes through a symlink, but not through one that a cloned project aims out of itself.
    fn write(self, new: &Layer) -> Result<(), Error> {
        let real = resolve(&new.source.path).real;
        let leaves = self.scope != Scope::Global && !within(&real, &self.workspace.project);
        if leaves && !(new.trusted && real.exists()) {
            let problem = "it is a link out of the project: read it, then run `pi-perm trust`";
            return Err(new.source.invalid(None, problem));
        }
        Ok(replace(&real, &new.text).map_err(failed("write", &real))?)
    }

    fn path(self) -> PathBuf {
        self.scope.file(self.host, &self.workspace.project)
    }
}

/// Trusts the project's files as they are now, and gives them.
pub fn trust(host: &Host, workspace: &Workspace) -> Result<Vec<Layer>, Error> {
    let _turn = lock(host)?;
    let mut layers = Config::load(Reader::new(host), workspace)?.layers;
    layers.retain(|layer| layer.source.scope != Scope::Global && !layer.only_guards);
    if layers.iter().any(|layer| !layer.rules.is_empty()) {
        let scope = Scope::Global;
        let global = Target {
            host,
            workspace,
            scope,
        };
        global.keep_claude_rules()?;
    }
    let mut trust = Trust::load(host, workspace);
    for layer in &layers {
        trust.accept(&layer.source.path, &layer.text);
    }
    trust.save()?;
    Ok(layers)
}

/// Trusts none of the project's files any more.
pub fn distrust(host: &Host, workspace: &Workspace) -> Result<(), Error> {
    let _turn = lock(host)?;
    let mut trust = Trust::load(host, workspace);
    trust.clear();
    trust.save()
}

/// Held until dropped. It lies in the state folder, where no command can hold it for ever.
pub(super) fn lock(host: &Host) -> Result<File, Error> {
    Ok(store::lock(&host.state_dir().join("trust"))?)
}

/// Unlike a file in the state folder, a config keeps its permissions, or gets the usual ones.
fn replace(real: &Path, text: &str) -> io::Result<()> {
    let folder = real.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(folder)?;
    let usual = fs::Permissions::from_mode(0o644);
    let mut file = (tempfile::Builder::new().permissions(usual)).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(real) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(real)?;
    Ok(())
}

/// The table at `keys`, made if need be.
pub(super) fn table<'a>(
    document: &'a mut DocumentMut,
    keys: &[&str],
) -> Option<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in keys {
        let mut new = Table::new();
        new.set_implicit(true);
        let entry = table.entry(key).or_insert(Item::Table(new));
        table = entry.as_table_like_mut()?;
    }
    Some(table)
}

/// Sets a value, and keeps the comment beside the old one.
pub(super) fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

/// Adds to a list under `[permissions]`, on a line of its own unless the list is on one line.
pub(super) fn append(document: &mut DocumentMut, key: &str, text: &str) {
    let list = table(document, &["permissions"]).and_then(|permissions| {
        let list = permissions.entry(key).or_insert(Array::new().into());
        list.as_array_mut()
    });
    let Some(list) = list.filter(|list| position(list, text).is_none()) else {
        return;
    };
    if !list.is_empty() && !list.to_string().trim().contains('\n') {
        return list.push(text);
    }
    // A comment after the last entry stays on that entry's line.
    let mut after = list.trailing().as_str().unwrap_or_default().to_owned();
    if let Some(last) = list.iter_mut().last() {
        let suffix = last.decor().suffix().and_then(|raw| raw.as_str());
        after.insert_str(0, suffix.unwrap_or_default());
        last.decor_mut().set_suffix("");
    }
    list.push_formatted(Value::from(text).decorated(format!("{}\n    ", after.trim_end()), ""));
    list.set_trailing_comma(true);
    list.set_trailing("\n");
}

/// Removes an entry, and hands the comments before it to whatever follows.
fn remove(list: &mut Array, text: &str) {
    let prefix = |value: &Value| {
        let prefix = value.decor().prefix().and_then(|raw| raw.as_str());
        prefix.unwrap_or_default().to_owned()
    };
    while let Some(at) = position(list, text) {
        let before = prefix(&list.remove(at));
        let joined = |after: &str| match (before.contains('#'), after.contains('\n')) {
            (true, true) => format!("{}{after}", before.trim_end()),
            (false, true) => after.to_owned(),
            (_, false) => before.clone(),
        };
        match list.get_mut(at) {
            Some(next) => {
                let moved = joined(&prefix(next));
                next.decor_mut().set_prefix(moved);
            }
            None if before.contains('\n') => {
                list.set_trailing(joined(list.trailing().as_str().unwrap_or_default()));
            }
            None => {}
        }
    }
}

fn position(list: &Array, text: &str) -> Option<usize> {
    let mut entries = list.iter();
    entries.position(|entry| entry.as_str().is_some_and(|entry| entry.trim() == text))
}
