//! Finding and reading the config files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::foreign::{self, Format};
use super::trust::Trust;
use super::{Error, Layer, Scope, Source};
use crate::host::Host;
use crate::policy::access::Workspace;
use crate::policy::git;
use crate::store::{failed, unless_absent};

#[derive(Debug, Clone, Copy)]
pub struct Reader<'a> {
    pub host: &'a Host,
    /// Whether pi-perm runs inside its own sandbox, which hides the user's files and enforces them.
    pub nested: bool,
}

impl<'a> Reader<'a> {
    pub fn new(host: &'a Host) -> Self {
        let nested = false;
        Self { host, nested }
    }

    /// Every file that exists, weakest first.
    pub(super) fn layers(self, workspace: &Workspace) -> Result<Vec<Layer>, Error> {
        let mut layers = self.global_layers()?;
        let globals = layers.len();
        let mut folders = vec![workspace.project.as_path(), &self.host.cwd];
        folders.dedup();
        for (path, scope) in folders.iter().flat_map(|it| foreign::project_files(it)) {
            layers.extend(self.layer(path, scope, Some(Format::Modes))?);
        }
        for scope in [Scope::Project, Scope::Local] {
            let path = scope.file(self.host, &workspace.project);
            layers.extend(self.layer(path, scope, None)?);
        }
        if layers.len() > globals {
            let trust = Trust::load(self.host, workspace);
            for layer in &mut layers[globals..] {
                layer.trusted = trust.covers(&layer.source.path, &layer.text);
            }
        }
        // Claude Code's allow rules are a fallback, for a user who has no rules elsewhere.
        let format = match layers.iter().any(|l| l.trusted && !l.rules.is_empty()) {
            true => Format::ClaudeGuards,
            false => Format::Claude,
        };
        let own = foreign::claude_file(self.host);
        let of_projects = folders.into_iter().flat_map(foreign::claude_project_files);
        let managed = (foreign::claude_managed_file(), Scope::Global);
        for (path, scope) in of_projects
            .chain([managed])
            .filter(|(path, _)| *path != own)
        {
            layers.extend(self.layer(path, scope, Some(Format::ClaudeGuards))?);
        }
        layers.splice(..0, self.layer(own, Scope::Global, Some(format))?);
        Ok(layers)
    }

    pub(super) fn global_layers(self) -> Result<Vec<Layer>, Error> {
        let mut layers = Vec::new();
        for (path, format) in foreign::global_files(self.host) {
            layers.extend(self.layer(path, Scope::Global, Some(format))?);
        }
        let own = Scope::Global.file(self.host, &self.host.cwd);
        layers.extend(self.layer(own, Scope::Global, None)?);
        Ok(layers)
    }

    /// `format` is `None` for one of pi-perm's own files.
    fn layer(
        self,
        path: PathBuf,
        scope: Scope,
        format: Option<Format>,
    ) -> Result<Option<Layer>, Error> {
        let Some(text) = self.text(&path)? else {
            return Ok(None);
        };
        let source = Source::new(self.host, path, scope, format.is_none());
        match format {
            Some(format) => foreign::parse(source, text, format).map(Some),
            None => Layer::parse(source, text).map(Some),
        }
    }

    /// `None` if there is no such file. One that cannot be read is an error, since its deny rules
    /// would be lost.
    pub(super) fn text(self, path: &Path) -> Result<Option<String>, Error> {
        let invalid = |problem: String| Error::Invalid {
            path: path.to_owned(),
            line: None,
            problem,
        };
        let bytes = match unless_absent(git::read_small(path)) {
            Ok(bytes) => bytes,
            Err(error) if self.nested && error.kind() == ErrorKind::PermissionDenied => None,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let most = git::MOST_BYTES >> 20;
                return Err(invalid(format!(
                    "a config must be a plain file of at most {most} MiB"
                )));
            }
            Err(error) => return Err(failed("read", path)(error).into()),
        };
        let text = bytes.map(String::from_utf8).transpose();
        text.map_err(|_| invalid("it is not UTF-8 text: save it as UTF-8".into()))
    }
}
