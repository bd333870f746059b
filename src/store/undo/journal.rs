//! Keeping what is at a path before it changes.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::draft::Draft;
use super::look::{Looker, identity};
use super::snapshot::{BEFORE, Before, Header, VERSION};
use super::state::{self, State};
use super::{Limits, Notice, Outside, Terrain, room};
use crate::host::Host;
use crate::store::redact::headline;
use crate::store::{self, Error, Time, failed, unless_absent};

/// Inside a workspace, a larger file is linked or gets a copy of its own. Copying a smaller one is
/// quicker than linking it, and lets the file's watchers hear that it is gone.
const MOST_BYTES_APPENDED: u64 = 64 << 10;

/// How many bytes are hashed for one snapshot inside a workspace, before and again after the command.
pub(super) const HASH_BUDGET: u64 = 4 << 20;

/// What the user should be told about a path that is now safe to change.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kept {
    pub notices: Vec<Notice>,
    /// The files beneath it that have other names.
    pub linked: Vec<PathBuf>,
}

/// What is about to happen to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Its mode, owner, times or extended attributes change.
    Attributes,
    /// It is made, written or moved away, with all that is beneath it.
    Contents,
    /// It is removed or replaced, at once. A folder must be empty for that.
    Removal,
}

/// Writes the snapshots of one command.
///
/// Outside the workspace, what could be lost is on disk before it changes. Inside, a snapshot
/// survives a killed command but not a power cut, and a file that cannot be copied is only noted.
pub struct Journal {
    pub(super) host: Host,
    pub(super) terrain: Arc<dyn Terrain>,
    pub(super) draft: Option<Draft>,
    header: Header,
    limits: Limits,
    hash_budget: u64,
    /// Whether it holds what an undo replaces.
    pub(super) is_of_undo: bool,
    is_pulse_deferred: bool,
}

impl Journal {
    /// A journal of the outside. It touches no file until something is kept.
    pub fn new(host: &Host, description: impl Into<String>) -> Self {
        Self {
            host: host.clone(),
            terrain: Arc::new(Outside),
            draft: None,
            header: Header {
                version: VERSION,
                time: Time::now(),
                session: host.session().map(str::to_owned),
                description: description.into(),
                undoes: None,
                workspace: None,
            },
            limits: Limits::default(),
            hash_budget: u64::MAX,
            is_of_undo: false,
            is_pulse_deferred: false,
        }
    }

    /// Makes it a journal of the inside of a workspace.
    pub fn inside(mut self, project: &Path, terrain: Arc<dyn Terrain>) -> Self {
        self.header.workspace = Some(project.into());
        Self {
            terrain,
            hash_budget: HASH_BUDGET,
            ..self
        }
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Spares a short command a thread. The caller must call [`beat`](Self::beat) within a
    /// fiftieth of a second of keeping something.
    pub fn with_deferred_pulse(self) -> Self {
        Self {
            is_pulse_deferred: true,
            ..self
        }
    }

    /// Makes it a journal of what an undo replaces. That evicts nothing, since what it would evict
    /// may be next to be undone. Nothing is sure to be on disk before [`sync`](Self::sync).
    pub(super) fn of_undo(mut self, undoes: Option<u64>) -> Self {
        self.header.undoes = undoes;
        Self {
            is_of_undo: true,
            ..self
        }
    }

    /// The number of the snapshot being written, once something has been kept.
    #[cfg(feature = "internals")]
    pub fn id(&self) -> Option<u64> {
        self.draft.as_ref().map(|draft| draft.id)
    }

    /// Whether the snapshot already tells all about a path.
    pub fn has(&self, real: &Path) -> bool {
        self.draft
            .as_ref()
            .is_some_and(|draft| draft.has(real, true))
    }

    /// Whether the snapshot tells of something that was at a path.
    pub fn had(&self, real: &Path) -> bool {
        let kept = self
            .draft
            .as_ref()
            .and_then(|it| it.kept.get(real.as_os_str()));
        kept.is_some_and(|it| !it.was.is_absent())
    }

    /// Makes the snapshot's files ahead of the first change, while there is nothing else to do.
    pub fn get_ready(&mut self) {
        let _ = self.draft(&mut Vec::new()).map(Draft::make_files);
    }

    /// Starts the thread that shows, should this process be killed, how long it lived.
    pub fn beat(&mut self) {
        let _ = self.draft.as_mut().map(Draft::start_pulse);
    }

    /// [`before`](Self::before) for a change to contents. For a rename, call it on both ends.
    pub fn before_change(&mut self, real: &Path) -> Result<Kept, Error> {
        self.before(real, Change::Contents)
    }

    #[cfg(feature = "internals")]
    pub fn before_attributes(&mut self, real: &Path) -> Result<Kept, Error> {
        self.before(real, Change::Attributes)
    }

    /// Keeps what is at a real path. The first call for a path wins.
    pub fn before(&mut self, real: &Path, change: Change) -> Result<Kept, Error> {
        if let Some(draft) = &mut self.draft {
            draft
                .detach_last()
                .map_err(|error| failed("write", &draft.folder)(error))?;
            if draft.has(real, change != Change::Attributes) {
                return Ok(Kept::default());
            }
        }
        let terrain = self.terrain.clone();
        let mut looker = Looker::new(&*terrain, self.hash_budget);
        let found = unless_absent(real.symlink_metadata()).map_err(failed("look at", real))?;
        let is_full = || fs::read_dir(real).is_ok_and(|mut all| all.next().is_some());
        let (was, may_link) = match found {
            None => Ok((State::Absent, false)),
            Some(found) if found.is_dir() && change == Change::Removal && is_full() => {
                return Ok(Kept::default());
            }
            Some(found) => {
                let may_link = change == Change::Removal
                    && found.is_file()
                    && found.nlink() == 1
                    && found.len() > MOST_BYTES_APPENDED
                    && !terrain.is_open(real, false);
                looker.describe(real, &found).map(|was| (was, may_link))
            }
        }
        .map_err(failed("look at", real))?;
        let mut kept = Kept::default();
        let mut entries = Vec::new();
        let mut whole = change != Change::Attributes;
        match was {
            State::Special => return Ok(kept),
            State::Folder { .. } if change == Change::Contents => {
                whole = self.tree(&mut looker, real, &mut entries, &mut kept.notices)?;
            }
            _ => {}
        }
        self.hash_budget = looker.budget;
        let linked = entries
            .iter()
            .filter(|it| it.was.file().is_some_and(|file| file.links > 1));
        kept.linked.extend(linked.map(|it| it.path.to_path()));
        // It comes last, so that after a kill it is never taken for whole when it is not.
        entries.push(self.entry(real, was, whole, may_link, &mut kept.notices)?);
        self.commit(entries).map(|()| kept)
    }

    /// Notes where a rebuildable folder is before it is moved, so that undo can move it back.
    pub fn before_moving_rebuildable(&mut self, real: &Path) -> Result<(), Error> {
        let found = real.symlink_metadata().map_err(failed("look at", real))?;
        self.commit(vec![Before::skipped(real, identity(&found))])
    }

    /// Notes a file that is moved, and so needs no copy.
    pub(super) fn note(&mut self, real: &Path, was: State) -> Result<(), Error> {
        self.commit(vec![Before::new(real, was, true)])
    }

    /// Keeps a path whose state is known. `whole` is as in [`Before`].
    pub(super) fn keep(
        &mut self,
        real: &Path,
        was: State,
        whole: bool,
        may_link: bool,
    ) -> Result<Kept, Error> {
        let mut kept = Kept::default();
        let entry = self.entry(real, was, whole, may_link, &mut kept.notices)?;
        self.commit(vec![entry]).map(|()| kept)
    }

    /// Waits until all that was kept outside the workspace is on disk.
    pub(super) fn sync(&self) -> Result<(), Error> {
        let mut drafts = self.draft.iter().filter(|_| !self.is_inside());
        drafts.try_for_each(|draft| draft.sync().map_err(failed("write", &draft.folder)))
    }

    /// Removes the snapshot, since the change will not be made after all.
    pub(super) fn abandon(&mut self) -> Result<(), Error> {
        let Some(draft) = self.draft.take() else {
            return Ok(());
        };
        // Without its list it is no snapshot. The next eviction removes the empty rest.
        if draft.size == 0 {
            return store::remove(&draft.folder.join(BEFORE));
        }
        let _held = store::lock(&super::folder(&self.host))?;
        room::discard(&draft.folder)
    }

    pub(super) fn is_inside(&self) -> bool {
        self.header.workspace.is_some()
    }

    fn draft(&mut self, notices: &mut Vec<Notice>) -> Result<&mut Draft, Error> {
        let draft = match self.draft.take() {
            Some(draft) => draft,
            None => self
                .begin(notices)
                .or_else(|error| match error.source.kind() {
                    ErrorKind::StorageFull if !self.is_of_undo => {
                        room::evict(
                            &super::folder(&self.host),
                            self.limits,
                            room::OVERHEAD_BYTES,
                            notices,
                        )?;
                        self.begin(notices)
                    }
                    _ => Err(error),
                })?,
        };
        Ok(self.draft.insert(draft))
    }

    fn begin(&self, notices: &mut Vec<Notice>) -> Result<Draft, Error> {
        let root = super::folder(&self.host);
        let description = headline(&self.host, &self.header.description);
        let header = Header {
            time: Time::now(),
            description,
            ..self.header.clone()
        };
        let mut place = room::reserve(&root, self.limits)?;
        place.free = Some(match place.free {
            _ if self.is_of_undo => self.limits.total_bytes,
            Some(free) => free,
            None => room::evict(&root, self.limits, 0, notices)?,
        });
        let create = || {
            let mut draft = Draft::create(place, &header)?;
            if !self.is_inside() {
                draft.sync()?;
            }
            if !self.is_pulse_deferred {
                draft.start_pulse()?;
            }
            Ok(draft)
        };
        create().map_err(failed("write in", &root))
    }

    /// Adds the entries for all beneath a folder, and says whether those are complete.
    fn tree(
        &mut self,
        looker: &mut Looker<'_>,
        folder: &Path,
        entries: &mut Vec<Before>,
        notices: &mut Vec<Notice>,
    ) -> Result<bool, Error> {
        let most = if self.is_inside() {
            usize::MAX
        } else {
            self.limits.folder_paths
        };
        let terrain = looker.terrain;
        let tree = looker.beneath(folder, most, &|path, _| terrain.is_rebuildable(path))?;
        if tree.entries.len() > most {
            notices.push(Notice::TooBig(folder.to_owned()));
            return Ok(false);
        }
        for (path, was) in tree.entries {
            if !self.draft(notices)?.has(&path, !was.is_folder()) {
                let whole = !was.is_folder();
                entries.push(self.entry(&path, was, whole, false, notices)?);
            }
        }
        entries.extend(
            tree.skipped
                .iter()
                .map(|(path, identity)| Before::skipped(path, *identity)),
        );
        let is_complete = tree.closed.is_empty();
        notices.extend(tree.closed.into_iter().map(Notice::Unreadable));
        Ok(is_complete)
    }

    fn entry(
        &mut self,
        path: &Path,
        now: State,
        whole: bool,
        may_link: bool,
        notices: &mut Vec<Notice>,
    ) -> Result<Before, Error> {
        let size = now.file().map(|file| file.size).filter(|_| whole);
        // Its attributes may have been kept before, without its contents.
        let first = self.draft(notices)?.kept.get(path.as_os_str());
        let mut entry = Before::new(path, first.map_or(now, |first| first.was.clone()), whole);
        if let Some(size) = size {
            let unkept = self.keep_contents(&mut entry, path, size, may_link, notices)?;
            notices.extend(unkept.map(|notice| notice(path.to_owned())));
        }
        Ok(entry)
    }

    /// Gives the reason if they are not kept.
    fn keep_contents(
        &mut self,
        entry: &mut Before,
        path: &Path,
        size: u64,
        may_link: bool,
        notices: &mut Vec<Notice>,
    ) -> Result<Option<Unkept>, Error> {
        let (limits, is_inside, is_of_undo) = (self.limits, self.is_inside(), self.is_of_undo);
        let root = super::folder(&self.host);
        let draft = self.draft(notices)?;
        if size
            > if may_link {
                limits.total_bytes
            } else {
                limits.file_bytes
            }
            || draft.size + size > limits.total_bytes
        {
            return Ok(Some(Notice::TooBig));
        }
        if size > draft.free && size < draft.too_many && !is_of_undo {
            draft.free = room::evict(&root, limits, size, notices)?;
            if size > draft.free {
                draft.too_many = size;
            }
        }
        if size > draft.free {
            return Ok(Some(Notice::NoRoom));
        }
        entry.file = may_link.then(|| draft.link(path).ok()).flatten();
        if let Some(name) = entry.file {
            draft.last_linked = (!is_of_undo).then(|| draft.folder.join(name.to_string()));
        } else if size > limits.file_bytes {
            return Ok(Some(Notice::TooBig));
        } else {
            let copied = state::open(path).and_then(|source| {
                match is_inside && size > MOST_BYTES_APPENDED {
                    true => draft.copy(source).map(|name| entry.file = Some(name)),
                    false => draft
                        .append_copy(source, size)
                        .map(|part| entry.bytes = Some(part)),
                }
            });
            match copied {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Ok(Some(Notice::Unreadable));
                }
                Err(_) if is_inside && !is_of_undo => return Ok(Some(Notice::NoRoom)),
                copied => copied.map_err(failed("keep a copy, for undo, of", path))?,
            }
        }
        (draft.size, draft.free) = (draft.size + size, draft.free - size);
        Ok(None)
    }

    fn commit(&mut self, entries: Vec<Before>) -> Result<(), Error> {
        // If a power cut takes the note of a new file, undo leaves that file, and nothing is lost.
        let is_precious = !entries.iter().all(|entry| entry.was.is_absent());
        let durably = is_precious && !self.is_of_undo && !self.is_inside();
        let draft = self.draft(&mut Vec::new())?;
        draft
            .commit(entries, durably)
            .map_err(|error| failed("write", &draft.folder)(error))
    }
}

type Unkept = fn(PathBuf) -> Notice;
